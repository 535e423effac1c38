"""`size` gives one verdict, in which each part of the time has its own uncertainty."""

import csv
import json
import statistics
from dataclasses import replace

import pytest

from dse import api
from dse.designs.estimate_errors import VELA_U85_ERROR
from dse.report.wording import accuracy_notes
from dse.runs.run import open_run
from dse.sizing.decision import size_run
from dse.spec.sweep import Constraint
from tests.support.cli import cli
from tests.support.shared import shared_model, shared_path
from tests.support.sweeps import TINY, MadeUp, spec_of, swept


def sweep_of(folder, model, deadline, **document):
    space = {"accelerator": "u55-128", "strategy": "Size", "sram": "1 MiB", "clock": ["100 MHz", "1 GHz"]}
    workloads = [{"model": str(shared_model(model)), "deadline": deadline}]
    with swept(spec_of(workloads=workloads, space=space, steps=2, **document), folder):
        return folder


@pytest.fixture(scope="module")
def svdf(tmp_path_factory):
    return sweep_of(tmp_path_factory.mktemp("svdf"), "keyword_scrambled_svdf_int8", "2.5 ms", headroom="none")


@pytest.fixture(scope="module")
def custom(tmp_path_factory):
    return sweep_of(tmp_path_factory.mktemp("custom"), "awkward/signal_custom_ops_audio_preprocessor", "1 h")


def answer(folder, *flags):
    return json.loads(cli("size", folder, "--json", *flags).out)


def words(folder, *flags):
    return " ".join(cli("size", folder, *flags).out.split())


def with_cpu_cycles(folder, cycles):
    with open_run(folder, amend=lambda spec: replace(spec, cpu=replace(spec.cpu, cycles=cycles))) as run:
        return size_run(run)


def test_a_choice_that_rests_on_a_guess_for_the_cpu_is_not_safe(svdf):
    found = answer(svdf)
    (workload,), timing = found["choice"]["workloads"], found["timing_error"]
    assert workload["cpu_ms"] > 0.9 * workload["latency_ms"] and found["choice"]["margin"] > 0.4
    assert (timing["verdict"], timing["tolerated_slowdown"]) == ("at_risk", 0)
    npu_ms = workload["latency_ms"] - workload["cpu_ms"]
    assert timing["workloads"][0]["longest_ms"] == pytest.approx(npu_ms / (1 - 0.281) + 4 * workload["cpu_ms"])
    assert timing["safer_design"] == answer(svdf, "--constraint", "clock>=1GHz")["design"] != found["design"]
    sizing = api.size(svdf)
    assert (sizing.timing_verdict, sizing.safer_design.id) == ("at_risk", timing["safer_design"])
    for text in (words(svdf), (svdf / "report.html").read_text(encoding="utf-8")):
        assert text.count("NOT assured") == 1 and "It is safe" not in text and "survives" not in text


def test_the_verdict_turns_where_the_longest_time_meets_the_deadline(svdf):
    longest_ms = answer(svdf)["timing_error"]["workloads"][0]["longest_ms"]
    below, above = (answer(svdf, "--deadline", f"{longest_ms * by:.6f}ms")["timing_error"] for by in (0.999, 1.001))
    assert below["verdict"] == "at_risk" and below["tolerated_slowdown"] < 0.39
    assert above["verdict"] == "safe" and above["tolerated_slowdown"] > 0.39 and above["safer_design"] is None
    assert "It is safe" in words(svdf, "--deadline", "10ms") and "assured" not in words(svdf, "--deadline", "10ms")


@pytest.mark.parametrize("limit", ["latency<=2.5ms", "load<=25%"])
def test_limits_that_follow_the_time_get_the_same_verdict(svdf, limit):
    assert answer(svdf, "--deadline", "1s", "--rate", "100Hz")["timing_error"]["verdict"] == "safe"
    assert (
        answer(svdf, "--deadline", "1s", "--rate", "100Hz", "--constraint", limit)["timing_error"]["verdict"] != "safe"
    )


def test_the_users_own_cycles_carry_no_error(svdf):
    sizing = with_cpu_cycles(svdf, {"SVDF": 30_000})
    assert sizing.choice.metrics["latency"] > 0.85 * 2.5 and sizing.timing_verdict == "safe"
    assert sizing.tolerated_slowdown == pytest.approx(2.5 / sizing.choice.metrics["latency"] - 1, rel=1e-3)


def test_an_operator_of_unknown_cost_is_never_safe(custom):
    timing = answer(custom)["timing_error"]
    assert (timing["verdict"], timing["tolerated_slowdown"], timing["safer_design"]) == ("unknown", 0, None)
    assert timing["workloads"][0]["longest_ms"] is None
    for text in (words(custom), (custom / "report.html").read_text(encoding="utf-8")):
        assert text.count("NOT assured") == 1
        assert not any(phrase in text for phrase in ("It is safe", "survives", "thousand times"))


def test_an_unknown_cost_matters_only_until_it_is_given_and_only_to_times(custom):
    with open_run(custom) as run:
        kinds = {operator.kind for operator in run.designs[0].points[0].cpu.unknown}
    assert with_cpu_cycles(custom, dict.fromkeys(kinds, 1000)).timing_verdict == "safe"
    assert answer(custom, "--deadline", "none", "--constraint", "macs<=128")["timing_error"]["verdict"] == "safe"


@pytest.mark.parametrize(
    ("accelerator", "system", "factor"),
    [
        ("u55-128", "Himax_WE2", 1 / 0.719),
        ("u55-256", "Ethos_U65_Mid_End", 1 / 0.493),
        ("u85-256", "Alif_U85_MRAM", 1 / 0.719),
    ],
)
def test_each_estimate_of_the_npu_has_its_own_error(accelerator, system, factor):
    space = {
        "accelerator": accelerator,
        "system": system,
        "memory_mode": "Shared_Sram",
        "compiler": "vela",
        "sram": "64 KiB",
    }
    with swept(spec_of(workloads=[TINY], space=space), backend=MadeUp()) as run:
        for by, verdict in ((0.99, "at_risk"), (1.01, "safe")):
            limit = Constraint("latency", "<=", run.designs[0].metrics["latency"] * factor * by)
            assert size_run(replace(run, spec=replace(run.spec, constraints=(limit,)))).timing_verdict == verdict


def test_velas_error_is_that_of_the_published_measurements():
    with shared_path("measurements/u85/measurements.csv").open(encoding="utf-8", newline="") as file:
        percents = [abs(float(row["vela_ratio"]) - 1) * 100 for row in csv.DictReader(file)]
    assert (len(percents), round(statistics.median(percents)), round(max(percents))) == VELA_U85_ERROR


def test_families_on_one_system_share_one_note_on_accuracy():
    space = {"accelerator": ["u55-128", "u85-128"], "system": "Ethos_U85_SYS_Flash_High", "sram": "64 KiB"}
    with swept(spec_of(workloads=[TINY], space=space | {"memory_mode": "Shared_Sram"}), backend=MadeUp()) as run:
        (note,) = accuracy_notes(run.designs)
        assert "Ethos-U85" in note
        assert "Ethos-U85" not in accuracy_notes(run.designs[:1])[0]
