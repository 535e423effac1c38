import json

import pytest

from dse.runs import abridged
from dse.runs.run import open_run
from dse.sweep import folder
from tests.support.cli import cli
from tests.support.sweeps import MadeUp, rows_of, spec_of, sweep_points, swept

SPACE = {"memory_mode": "Shared_Sram", "sram": [f"{size}K" for size in range(4, 44)]}
INTERRUPTED = MadeUp(fault="interrupt", faulty="ethos-u55-256")


def programs_in(table):
    return {row["program"] for row in rows_of(table)}


def manifest_in(path):
    return json.loads((path / "run.json").read_text())


@pytest.mark.parametrize(("limit", "value", "most_rows"), [("MOST_POINTS", 25, 25), ("MOST_LAYER_ROWS", 3, 20)])
def test_a_large_interrupted_run_reports_a_sample_and_loses_nothing(tmp_path, monkeypatch, limit, value, most_rows):
    monkeypatch.setattr(abridged, limit, value)
    spec, path = spec_of(space=SPACE), tmp_path / "run"
    whole = sweep_points(spec, tmp_path / "whole", MadeUp())
    sample = sweep_points(spec, path, INTERRUPTED)
    count = len(rows_of(path / "points.csv"))
    assert 3 < count <= most_rows
    assert set(sample.splitlines()) < set(whole.splitlines())
    assert programs_in(path / "layers.csv") == programs_in(path / "points.csv")
    with open_run(path) as saved:
        found = len(saved.designs)
    assert found == len(whole.splitlines()[1:]) * 3 // 4
    first, second = manifest_in(path)["notes"][:2]
    assert "PARTIAL: interrupted after 3 of 4" in first
    assert f"a random {count} of the {found} designs" in second
    assert cli("report", path).status == 0
    assert len(rows_of(path / "points.csv")) == found
    assert programs_in(path / "layers.csv") == programs_in(path / "points.csv")
    assert sweep_points(spec, path, MadeUp()) == whole


def test_a_small_interrupted_run_reports_all_that_it_found(tmp_path):
    with swept(spec_of(space=SPACE), tmp_path, INTERRUPTED) as run:
        assert len(rows_of(tmp_path / "points.csv")) == len(run.designs)
    assert not any("random" in note for note in manifest_in(tmp_path)["notes"])


def test_ctrl_c_while_the_report_is_written_gives_a_partial_one(tmp_path, monkeypatch):
    def interrupt_the_whole(run, path, write=folder.write_layers):
        if not run.sample_of:
            raise KeyboardInterrupt
        write(run, path)

    monkeypatch.setattr(abridged, "MOST_POINTS", 10)
    monkeypatch.setattr(folder, "write_layers", interrupt_the_whole)
    sweep_points(spec_of(space=SPACE), tmp_path, MadeUp())
    manifest = manifest_in(tmp_path)
    assert (manifest["partial"], manifest["designs"], manifest["search"]["exhaustive"]) == (True, 10, False)
