"""Our own nightly sweep."""

from pathlib import Path

import yaml

from tests.support.cli import cli
from tests.support.sweeps import rows_of

NIGHTLY = Path(__file__).resolve().parents[3] / "sweeps" / "nightly.yaml"


def test_it_tracks_each_models_own_smallest_schedule(tmp_path):
    spec = yaml.safe_load(NIGHTLY.read_text())
    spec["workloads"] = spec["workloads"][:3]
    spec["space"] |= {"accelerator": "ethos-u55-128", "memory_mode": "Shared_Sram"}
    (tmp_path / "spec.yaml").write_text(yaml.safe_dump(spec))
    assert cli("run", tmp_path / "spec.yaml", "--out", tmp_path / "run", "--jobs", "0").status == 0
    smallest = [row for row in rows_of(tmp_path / "run" / "points.csv") if row["strategy"] == "Size"]
    assert len({row["sram_bytes"] for row in smallest}) == 3
    assert [row["sram_bytes"] for row in smallest] == [row["alone_min_sram_bytes"] for row in smallest]
