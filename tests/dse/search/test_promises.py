"""On random graphs: a budget is a budget, more SRAM is never slower, and a design's result is its own."""

import os
import subprocess
import sys
from collections import defaultdict

import pytest
import yaml

from compiler.formats.tflite.reader import read_tflite
from compiler.pipeline.footprint import footprint_of
from compiler.target.hardware import MemoryMode
from dse.engine.native import loaded_model
from dse.firmware.export import artifacts_of
from dse.spec.reader import spec_from_document
from tests.support.graphs.random_graphs import random_model
from tests.support.sweeps import rows_of, swept

RESERVE_BYTES = 96
ACCELERATORS = ("u55-32", "u55-64", "u55-128", "u55-256", "u65-256", "u65-512")


def random_sweep(seed, folder):
    paths = [folder / f"net{index}.tflite" for index in range(1 + seed % 3)]
    for index, path in enumerate(paths):
        path.write_bytes(random_model(100 * seed + index))
    space = {
        "accelerator": ACCELERATORS[seed % 6],
        "system": "Ethos_U65_High_End",
        "memory_mode": ["Sram_Only", "Shared_Sram", "Dedicated_Sram"],
        "sram": {"from": 64, "to": 262144, "count": 80, "scale": "log"},
        "strategy": ["Size", "Balanced", "Performance"],
    }
    return {"workloads": [str(path) for path in paths], "sram_reserve": RESERVE_BYTES, "space": space, "steps": 8}


def sram_of_exported_files(run, design):
    """From the files that would be deployed, and not from what the compiler says of them."""
    mode = design.variant.platform.mode
    files = [artifact.data for artifact in artifacts_of(run, design)]
    prints = [footprint_of(read_tflite(file), len(file), has_cache=mode is MemoryMode.DEDICATED_SRAM) for file in files]
    if mode is MemoryMode.DEDICATED_SRAM:
        return max(each.cache_bytes for each in prints)
    own = sum(each.persistent_bytes + each.runtime_bytes for each in prints)
    own += sum(map(len, files)) * (mode is MemoryMode.SRAM_ONLY)
    return max(each.arena_bytes for each in prints) + own


@pytest.mark.parametrize("seed", range(6))
def test_a_budget_is_a_budget_and_more_is_never_slower(seed, tmp_path):
    with swept(spec_from_document(random_sweep(seed, tmp_path), "spec.yaml")) as run:
        curves, tightest = defaultdict(list), {}
        for design in run.designs:
            assert design.status == ("ok" if design.min_sram_bytes <= design.sram_budget_bytes else "does_not_fit")
            if design.status == "ok":
                assert design.min_sram_bytes <= design.metrics["sram_used"] <= design.sram_budget_bytes
                cycles = [program.step.timing.cycles for program in design.programs]
                competing = design.variant.platform.mode is MemoryMode.SRAM_ONLY
                curves[design.variant, design.strategy].append([sum(cycles)] if competing else cycles)
                if design.strategy == "Performance":
                    tightest.setdefault(design.variant, design)
        assert len(curves) == 9
        for curve in curves.values():
            for cycles in zip(*curve, strict=True):
                assert list(cycles) == sorted(cycles, reverse=True)
        for design in tightest.values():
            assert sram_of_exported_files(run, design) + RESERVE_BYTES <= design.metrics["sram_used"]


@pytest.mark.parametrize("seed", [7, 8])
def test_a_design_does_not_depend_on_the_other_designs_or_on_a_sections_name(seed, tmp_path):
    document = random_sweep(seed, tmp_path)
    with swept(
        spec_from_document(document | {"space": document["space"] | {"accelerator": ACCELERATORS[:3]}}, "s"),
        tmp_path / "all",
    ):
        among_others = rows_of(tmp_path / "all" / "points.csv")
    loaded_model.cache_clear()
    wanted = [row for row in among_others if row["status"] == "ok" and row["memory_mode"] == "Shared_Sram"][-1]
    (tmp_path / "soc.ini").write_text("[System_Config.Renamed]\ninherit=Ethos_U65_High_End\n")
    space = {key: wanted[key] for key in ("accelerator", "memory_mode", "strategy")}
    space |= {"sram": wanted["sram_budget_bytes"], "system": ["Ethos_U65_High_End", "Renamed"]}
    alone = document | {"space": space, "config": str(tmp_path / "soc.ini")}
    with swept(spec_from_document(alone, "s"), tmp_path / "alone"):
        same, renamed = (
            row for row in rows_of(tmp_path / "alone" / "points.csv") if row["workload"] == wanted["workload"]
        )
    assert same == wanted
    assert {key for key in wanted if renamed[key] != wanted[key]} == {"design", "system"}


def test_workers_the_cache_and_the_hash_seed_change_nothing(tmp_path):
    document = random_sweep(10, tmp_path)
    (tmp_path / "spec.yaml").write_text(yaml.safe_dump(document))
    with swept(spec_from_document(document, "spec.yaml"), tmp_path / "inline"):
        pass
    for name, hash_seed, source in (("parallel", "1", "6 staircases compiled"), ("cached", "2", "6 from the cache")):
        command = [sys.executable, "-m", "dse", "run", tmp_path / "spec.yaml", "--jobs", "2", "--out", tmp_path / name]
        environment = os.environ | {"PYTHONHASHSEED": hash_seed, "ETHOSU_DSE_CACHE_DIR": str(tmp_path / "cache")}
        assert source in subprocess.run(command, env=environment, check=True, capture_output=True, text=True).stderr
        for file in ("points.csv", "designs.csv", "layers.csv"):
            assert (tmp_path / name / file).read_bytes() == (tmp_path / "inline" / file).read_bytes()
