import json

from tests.support.cli import cli
from tests.support.sweeps import TINY, rows_of


def test_layers_are_written_once_for_all_clocks(tmp_path):
    space = {
        "accelerator": "ethos-u55-32",
        "memory_mode": "Sram_Only",
        "clock": ["100 MHz", "200 MHz", "400 MHz"],
        "strategy": "Size",
    }
    (tmp_path / "spec.yaml").write_text(json.dumps({"workloads": [TINY], "space": space, "steps": 2}))
    assert cli("run", tmp_path / "spec.yaml", "--out", tmp_path / "run", "--jobs", 0).status == 0
    points, layers = (rows_of(tmp_path / "run" / name) for name in ("points.csv", "layers.csv"))
    assert len({row["latency_ms"] for row in points}) == 3
    assert len({row["program"] for row in points + layers}) == 1
    assert sum(int(row["cycles"]) for row in layers) == int(points[0]["cycles"])
