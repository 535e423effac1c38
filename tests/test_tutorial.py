"""The tutorial's own commands print what it shows, and write what it names."""

import re
from pathlib import Path

import pytest

from tests.support.cli import cli
from tests.support.tutorial import PAGE, WRITE_MODEL, Step, tutorial_steps


def test_the_tutorial_runs_as_it_is_shown(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    exec(WRITE_MODEL, {})
    page, steps = PAGE.read_text("utf-8"), tutorial_steps()
    assert len(steps) == page.count("```sh") > 0
    for step in steps:
        status, out, err = cli(*step.arguments, *["--jobs", 0] * (step.arguments[0] == "size"))
        assert (status, step.missing_from(out)) == (0, []), out + err
    assert Path("results/needs/report.html").stat().st_size
    (model,) = Path("output").glob("*/resnet8_vela.tflite")
    headers = "".join(path.read_text() for path in model.parent.glob("firmware/*.h"))
    code = re.search(r"```c\n(.*?)```", page, re.DOTALL)[1]
    assert set(re.findall(r"(?i)\bdse_\w+", code)) <= set(re.findall(r"\w+", headers))


@pytest.mark.parametrize(
    ("printed", "missing"),
    [
        ("Choose U55-64,\n  42.5 KiB. More. It takes 1,010 cycles", []),
        ("Choose U55-65, 42.06 KiB. It takes 1,000 cycles", ["Choose U55-64, 42.06 KiB"]),
        ("Choose U55-64, 42.06 KiB. It takes 1,100 cycles", ["takes 1,000 cycles"]),
    ],
)
def test_the_checker_sees_another_choice_or_figure(printed, missing):
    assert Step([], "Choose U55-64, 42.06 KiB\n...\ntakes 1,000 cycles\n").missing_from(printed) == missing
