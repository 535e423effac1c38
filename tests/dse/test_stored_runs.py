"""Run folders that a release wrote open, whole, in every later one.

`stored/` has some for each format, without their reports, and with what `size --json` said. Never write them again.
"""

import json
import shutil
from pathlib import Path

import pytest

from dse.runs.render.layers import write_layers
from dse.runs.run import open_run
from tests.support.cli import cli
from tests.support.sweeps import rows_of

STORED = Path(__file__).parent / "stored"


@pytest.fixture(params=sorted(STORED.glob("format-*/*")), ids=lambda path: f"{path.parent.name}-{path.name}")
def stored(request):
    return request.param


@pytest.fixture
def copy(stored, tmp_path):
    return shutil.copytree(stored, tmp_path / "run")


def assert_holds_every_value(before, after):
    old_rows, new_rows = rows_of(before), rows_of(after)
    assert old_rows
    assert [{column: new[column] for column in old} for old, new in zip(old_rows, new_rows, strict=True)] == old_rows


def test_reporting_again_gives_every_stored_value(stored, copy):
    for table in ("points.csv", "designs.csv"):
        (copy / table).unlink()
    assert cli("report", copy).status == 0
    with open_run(copy) as run:
        write_layers(run, copy / "layers.csv")
    for table in ("points.csv", "designs.csv", "layers.csv"):
        assert_holds_every_value(stored / table, copy / table)


def test_it_keeps_its_choice_and_reading_changes_nothing(stored, copy):
    def files():
        return {path: (path.read_bytes(), path.stat().st_mtime_ns) for path in copy.iterdir()}, copy.stat().st_mtime_ns

    before, then = files(), json.loads((stored / "size.json").read_text())["choice"]
    now = json.loads(cli("size", copy, "--json").out)["choice"]
    figures = ("design", "cycles", "latency_ms", "sram_bytes", "flash_bytes", "dram_bytes", "min_sram_bytes")
    assert [now[name] for name in figures] == [then[name] for name in figures]
    status, out, _ = cli("explain", copy)
    assert (status, then["design"] in out) == (0, True)
    assert files() == before


def test_it_is_a_baseline(stored, copy):
    assert cli("compare", stored, copy).status == 0
