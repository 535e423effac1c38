import pytest

from dse.runs.render.terminal import print_summary
from tests.support.sweeps import MadeUp, spec_of, swept

SPACE = {
    "accelerator": ["u55-64", "u65-512"],
    "system": ["Ethos_U55_High_End_Embedded", "Ethos_U65_Client_Server"],
    "memory_mode": ["Shared_Sram", "Sram_Only"],
    "clock": ["200 MHz", "400 MHz"],
    "bus_share": [0.5, 1],
}


@pytest.mark.parametrize("width", [80, 200])
def test_each_design_keeps_to_one_line_and_loses_no_axis(width, monkeypatch, capsys, tmp_path):
    monkeypatch.setenv("COLUMNS", str(width))
    with swept(spec_of(space=SPACE), backend=MadeUp()) as run:
        print_summary(run, tmp_path)
    out = capsys.readouterr().out
    lines = out.splitlines()
    start = next(index for index, line in enumerate(lines) if line.startswith("design ")) + 2
    assert ("setup" in lines[start - 2]) == (width == 80)
    for row in lines[start : start + 16]:
        design = run.design(row.split()[0])
        key = out.split(f"  {row.split()[-1]}: ")[1].split(":")[0] if width == 80 else ""
        assert design.values["memory_mode"] in row + key
        assert len(row) <= width
