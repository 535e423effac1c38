"""Named memories and resident weights, from the spec to the exported files."""

import json
import re
from dataclasses import replace
from itertools import pairwise, product

import numpy as np
import pytest
import yaml

from compiler.support.errors import InputError
from dse.regressions.measures import CYCLES
from dse.regressions.programs import rescored
from dse.regressions.saved_run import read_saved_run
from tests.support.cli import cli
from tests.support.shared import shared_model
from tests.support.sweeps import rows_of, spec_of, swept

U55 = {"accelerator": "ethos-u55-128", "system": "Ethos_U55_High_End_Embedded"}
SLOW = {"kind": "serial_flash", "bandwidth": "50 MB/s"}


def dense(name, width=0.25, **more):
    return {"model": "zoo:autoencoder", "name": name, "width": width, "input_size": 64, **more}


def sweep(folder, workloads, space=None, flags=(), **document):
    document = {"workloads": workloads, "space": U55 | (space or {}), "steps": 4, **document}
    (folder / "spec.yaml").write_text(yaml.safe_dump(document, sort_keys=False))
    finished = cli("run", folder / "spec.yaml", "--out", folder / "run", "--jobs", 0, *flags)
    assert finished.status == 0, finished.err
    return rows_of(folder / "run" / "points.csv")


def test_the_busy_denoiser_gets_the_mram_before_the_rare_detector(tmp_path):
    rates = {"ad01_int8": "1 Hz", "dtln_int8": "100 Hz"}
    workloads = [{"model": str(shared_model(name)), "rate": rate} for name, rate in rates.items()]
    memories = {"mram": {"size": "320 KiB"}, "ospi": SLOW}
    points = sweep(tmp_path, workloads, space={"sram": "64 KiB"}, memories=memories, steps=2)
    assert [point["weights_in"] for point in points] == ["mram+ospi", "mram"]
    held = json.loads(cli("size", tmp_path / "run", "--json").out)["choice"]["memories"]
    assert 0.95 * 320 * 1024 < held["mram"]["stored_bytes"] <= 320 * 1024
    assert sum(each["stored_bytes"] for each in held.values()) == sum(int(point["flash_bytes"]) for point in points)


def test_no_placement_by_hand_loads_the_npu_less():
    def load(places):
        workloads = [
            dense(name, width, rate=rate, weights_in=place)
            for name, width, rate, place in zip("abc", (0.25, 0.5, 0.25), (10, 30, 50), places, strict=True)
        ]
        memories = {"mram": {"size": "40 KiB"}, "ospi": SLOW}
        spec = spec_of(workloads=workloads, memories=memories, space=U55 | {"sram": "32 KiB"}, steps=2)
        with swept(spec, use_cache=True) as run:
            return run.designs[0].metrics.get("load")

    by_hand = [load(places) for places in product(("mram", "ospi"), repeat=3)]
    assert None in by_hand
    assert load(["mram+ospi"] * 3) <= min(filter(None, by_hand)) < 0.6 * by_hand[-1]


def test_constants_without_room_make_the_design_infeasible_with_the_bytes_needed(tmp_path):
    [point] = sweep(tmp_path, [dense("a")], memories={"mram": {"size": "4 KiB"}})
    needed = int(re.match(r"needs (\d+) bytes of mram and has 4096", point["reason"])[1])
    sized = cli("size", tmp_path / "run")
    assert (point["status"], sized.status) == ("does_not_fit", 1)
    assert f"needs {needed:,} bytes of mram" in " ".join(sized.out.split())
    assert cli("explain", tmp_path / "run").status == cli("export", tmp_path / "run", point["design"]).status == 2
    points = sweep(
        tmp_path, [dense("a")], space={"strategy": "Size"}, memories={"mram": {"size": [needed - 1, needed]}}
    )
    assert {(int(each["memory_mram_size_bytes"]), each["status"]) for each in points} == {
        (needed - 1, "does_not_fit"),
        (needed, "ok"),
    }


def test_the_curve_falls_to_sram_only_and_counts_the_resident_bytes(tmp_path):
    space = {"memory_mode": ["Shared_Sram", "Sram_Only"], "resident_weights": True}
    points = sweep(tmp_path, [dense("a", 0.5)], space=space, steps=8)
    shared, only = ([each for each in points if each["memory_mode"] == mode] for mode in space["memory_mode"])
    cycles = [int(each["cycles"]) for each in sorted(shared, key=lambda each: int(each["sram_budget_bytes"]))]
    assert len(cycles) > 4 and all(more > fewer for more, fewer in pairwise(cycles))
    assert cycles[-1] <= 1.05 * min(int(each["cycles"]) for each in only)
    for each in shared:
        parts = sum(int(each[f"{part}_bytes"]) for part in ("arena", "runtime", "resident"))
        assert int(each["sram_bytes"]) == parts == int(each["sram_budget_bytes"])


@pytest.mark.parametrize(
    ("calm", "urgent"),
    [
        ({"rate": 1}, {"rate": 100}),
        ({"rate": 100, "deadline": "1 s", "interruptible": True}, {"rate": 1, "deadline": "0.5 ms"}),
    ],
    ids=["rate", "deadline"],
)
@pytest.mark.parametrize("order", [1, -1])
def test_workloads_compete_for_resident_bytes(tmp_path, calm, urgent, order):
    space = {"resident_weights": True, "sram": "32 KiB", "flash_bandwidth": "50 MB/s"}
    workloads = [dense("calm", 0.5, **calm), dense("urgent", 0.5, **urgent)][::order]
    held = {each["workload"]: int(each["resident_bytes"]) for each in sweep(tmp_path, workloads, space=space, steps=8)}
    if "deadline" in urgent:  # it gets what its deadline needs, and the busier one the rest
        assert min(held.values()) > 10_000
    else:
        assert held["urgent"] > 25_000 > 10 * held["calm"]


def test_of_two_designs_that_cost_the_same_size_chooses_the_one_with_plain_firmware(tmp_path):
    sweep(tmp_path, [dense("a")], space={"resident_weights": [True, False], "sram": "64 KiB"})
    sizing = json.loads(cli("size", tmp_path / "run", "--json").out)
    assert (sizing["choice"]["resident_weights"], sizing["runner_up"]["resident_weights"]) == (False, True)
    deadline = f"{sizing['choice']['latency_ms']:.6f}ms"
    assert json.loads(cli("size", tmp_path / "run", "--deadline", deadline, "--json").out)["choice"]["resident_weights"]


def test_the_exported_images_hold_every_redirected_tensor(tmp_path):
    memories, space = {"mram": {"size": "16 KiB"}, "ospi": SLOW}, {"resident_weights": True, "sram": "12 KiB"}
    [point] = sweep(tmp_path, [dense("a", 0.5)], space=space, memories=memories)
    finished = cli("export", tmp_path / "run", "--out", tmp_path / "out")
    assert finished.status == 0 and "bit for bit" in " ".join(finished.out.split())
    [path] = (tmp_path / "out").glob("*/export.json")
    [model] = json.loads(path.read_text())["models"]
    whole = (path.parent / model["file"]).read_bytes()
    images = {memory: (path.parent / name).read_bytes() for memory, name in model["images"].items()}
    assert len(images["mram"]) <= 16 * 1024 and point["weights_in"] == "mram+ospi"
    for each in model["redirects"]:
        tensor = whole[each["offset"] :][: each["size_bytes"]]
        assert images[each["stored_in"]][each["image_offset"] :].startswith(tensor)
    copied_bytes = sum(each["size_bytes"] for each in model["redirects"] if each["memory"] == "sram")
    assert 0 < copied_bytes <= int(point["resident_bytes"])


def test_explain_names_the_reads_in_flight_where_more_bandwidth_buys_nothing(tmp_path):
    memory = {"kind": "serial_flash", "bandwidth": "400 MB/s", "latency": "2 us", "reads_in_flight": 1}
    sweep(tmp_path, [dense("a")], memories={"ospi": memory})
    assert "ospi (reads in flight)" in cli("explain", tmp_path / "run").out
    document = json.loads(cli("explain", tmp_path / "run", "--json").out)
    assert document["read_limits"]["ospi"]["cause"] == "reads_in_flight"
    ratios = {
        each["change"].partition(" (")[0]: each["result"]["cycles"] / document["cycles"] for each in document["what_if"]
    }
    assert ratios["ospi twice as fast"] > 0.95
    assert max(ratios["ospi with 2 reads in flight"], ratios["ospi with half the latency"]) < 0.7


def test_size_takes_memories_and_resident_weights_for_bare_models(tmp_path):
    flags = ["--accelerator", "u55-128", "--jobs", 0, "--out", tmp_path / "run", "--json", "--resident-weights"]
    memories = ["--memory", "mram:size=8KiB", "--memory", "ospi:kind=serial_flash,bandwidth=25MB/s"]
    finished = cli("size", "zoo:ds_cnn", "--deadline", "0.7ms", *flags, *memories)
    [workload] = json.loads(finished.out)["choice"]["workloads"]
    assert workload["weights_in"] == "mram+ospi" and workload["resident_bytes"] > 0
    for wrong, cause in (("mram=1MiB", "should be like"), ("mram:size=0", "size"), ("fram", "`kind` is missing")):
        finished = cli("size", "zoo:ds_cnn", *flags, "--memory", wrong)
        assert finished.status == 2 and cause in finished.err


@pytest.mark.parametrize(
    "target",
    [
        U55 | {"memory_mode": "Shared_Sram"},
        {"accelerator": "ethos-u65-256", "system": "Ethos_U65_High_End", "memory_mode": "Dedicated_Sram"},
    ],
)
def test_simulate_times_a_resident_file_as_the_sweep_did(tmp_path, target):
    [point] = sweep(tmp_path, [dense("a")], space=target | {"resident_weights": True, "sram": "64 KiB"})
    assert int(point["resident_bytes"]) > int(point["constant_bytes"])
    assert cli("export", tmp_path / "run", "--out", tmp_path / "out").status == 0
    [path] = (tmp_path / "out").glob("*/*.tflite")
    flags = ["--system-config", target["system"], "--memory-mode", target["memory_mode"], "--json"]
    assert json.loads(cli("simulate", path, *flags).out)["cycles"] == int(point["cycles"])


def rescored_cycles(folder):
    run = replace(read_saved_run(folder), timing_hash="of an earlier release")
    return [point.figures[CYCLES] for point in rescored(run).points]


def keep_as_before(folder, points):
    """Named for the hash, and without the memories."""
    for point in points:
        path = folder / "programs" / f"{point['program']}.npz"
        with np.load(path) as kept:
            np.savez(path.with_stem(point["program_hash"]), *(kept[name] for name in kept if name != "hardware"))
        path.unlink()


def test_rescoring_reads_each_region_from_its_own_memory(tmp_path):
    memories, space = {"mram": {"size": "16 KiB"}, "ospi": SLOW}, {"resident_weights": [False, True], "sram": "12 KiB"}
    points = sweep(tmp_path, [dense("a", 0.5)], space, ["--keep-programs"], memories=memories)
    assert [(point["weights_in"], point["resident_bytes"] != "0") for point in points] == [
        ("mram+ospi", False),
        ("mram+ospi", True),
    ]
    assert rescored_cycles(tmp_path / "run") == [int(point["cycles"]) for point in points]
    keep_as_before(tmp_path / "run", points)
    with pytest.raises(InputError, match="without their memories"):
        rescored_cycles(tmp_path / "run")


def test_plain_programs_that_an_earlier_release_kept_are_rescored(tmp_path):
    points = sweep(tmp_path, [dense("a")], {"sram": "12 KiB"}, ["--keep-programs"])
    keep_as_before(tmp_path / "run", points)
    assert rescored_cycles(tmp_path / "run") == [int(point["cycles"]) for point in points]
