import json

import pytest

from dse.runs.run import open_run
from tests.support.cli import cli
from tests.support.shared import shared_path
from tests.support.sweeps import spec_of, swept

SMALL = {"model": "zoo:mobilenet_v1", "name": "vww", "input_size": 64, "rate": "5 Hz"}
SPACE = {"accelerator": "u55-256", "sram": ["16 KiB", "24 KiB", "64 KiB"], "strategy": ["Performance", "Energy"]}


def figures(run, strategy, *metrics):
    return [[each.metrics[name] for name in metrics] for each in run.designs if each.strategy == strategy]


def test_it_trades_a_little_time_for_much_traffic():
    space = {**SPACE, "accelerator": "u55-128", "sram": "112 KiB"}
    with swept(spec_of(workloads=[str(shared_path("models/mobilenet_v2_035_160_int8.tflite"))], space=space)) as run:
        fast, frugal = (design.metrics for design in run.designs)
    assert frugal["traffic"] < 0.75 * fast["traffic"]
    assert frugal["cycles"] < 1.08 * fast["cycles"]
    assert frugal["energy"] < 0.85 * fast["energy"]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("run")
    with swept(spec_of(workloads=[SMALL], space=SPACE, steps=6, weights={"power": 1}), folder):
        return folder


def test_it_never_takes_more_and_changes_no_other_design(folder):
    with open_run(folder) as run:
        fast, frugal = (figures(run, strategy, "energy", "cycles") for strategy in ("Performance", "Energy"))
    assert all(least <= most for (least, _), (most, _) in zip(frugal, fast, strict=True))
    assert frugal != fast
    with swept(spec_of(workloads=[SMALL], space={**SPACE, "strategy": "Performance"}, steps=6)) as alone:
        assert figures(alone, "Performance", "energy", "cycles") == fast


def test_a_deadline_comes_first(folder):
    with open_run(folder) as run:
        fast, frugal = max(
            zip(run.designs[::2], run.designs[1::2], strict=True),
            key=lambda pair: pair[1].metrics["latency"] / pair[0].metrics["latency"],
        )
    deadline_ms = 1.2 * (fast.metrics["latency"] + frugal.metrics["latency"]) / 2
    space = {**SPACE, "sram": fast.sram_budget_bytes, "strategy": "Energy"}
    with swept(spec_of(workloads=[SMALL | {"deadline": f"{deadline_ms:.9f}1 ms"}], space=space, steps=6)) as run:
        assert (run.ranking[0].rank, run.designs[0].metrics["latency"] < frugal.metrics["latency"]) == (1, True)


def test_its_programs_are_exported_and_checked(folder, tmp_path):
    with open_run(folder) as run:
        design = next(each for each in run.designs if each.programs[0].compiler_job.job.options.frugal)
    assert cli("explain", folder, design.id).status == cli("export", folder, design.id, "--out", tmp_path).status == 0
    (exported,) = tmp_path.glob("*/export.json")
    assert '"compile_command": null' in json.dumps(json.loads(exported.read_text()))
    assert cli("compile", "zoo:ds_cnn", "--optimise", "Energy", "--output-dir", tmp_path).status == 2
