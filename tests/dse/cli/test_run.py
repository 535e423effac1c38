import json
from collections import Counter
from pathlib import Path

import numpy as np
import optuna
import pytest
import yaml
from optuna.storages.journal import JournalFileBackend

from compiler.formats.tflite.builder import ModelBuilder
from dse.engine.backend import Compiled
from dse.engine.native import NativeBackend
from tests.support.cli import cli
from tests.support.shared import MLPERF_TINY, shared_model, shared_path
from tests.support.sweeps import TINY, rows_of

ROOT = Path(__file__).resolve().parents[3]
REQUIRED_COLUMNS = """design workload compiler accelerator system memory_mode sram_budget_bytes strategy status reason
    cycles latency_ms sram_bytes min_sram_bytes flash_bytes dram_bytes sram_read_bytes sram_write_bytes
    flash_read_bytes dram_read_bytes dram_write_bytes mac_count mac_utilisation npu_ops cpu_ops cpu_ms"""


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run_spec(*flags, space=None, **document):
        document = {"name": "t", "workloads": [TINY], "space": {"accelerator": "u55-64", **(space or {})}, **document}
        Path("spec.yaml").write_text(yaml.safe_dump(document))
        return cli("run", "spec.yaml", "--jobs", 0, *flags)

    return run_spec


def mixed_model(path, *, with_npu=True):
    builder = ModelBuilder()
    value = builder.input((1, 4, 4, 8), scale=0.1)
    if with_npu:
        value = builder.conv(value, np.ones((8, 1, 1, 8), np.int8), 0.01, scale=0.1)
    Path(path).write_bytes(builder.to_bytes(builder.operator("L2_NORMALIZATION", [value], (1, 4, 4, 8), scale=1 / 128)))
    return str(path)


def test_the_starter_runs_as_it_is(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COLUMNS", "80")
    assert cli("init").status == 0
    for name in ("u55.yaml", "spec.schema.json"):
        assert Path("sweeps", name).read_bytes() == (ROOT / "sweeps" / name).read_bytes()
    status, out, err = cli("run", "sweeps/u55.yaml", "--jobs", 0)
    assert (status, "synthetic weights" in err) == (0, True)
    assert max(map(len, out.splitlines())) <= 80
    points, designs, layers = (rows_of(f"results/u55/{name}.csv") for name in ("points", "designs", "layers"))
    assert set(REQUIRED_COLUMNS.split()) <= points[0].keys()
    assert (designs[0]["rank"], designs[0]["design"] in out) == ("1", True)
    unfit = [point for point in points if point["status"] == "does_not_fit"]
    assert f"{len(unfit):,} points did not fit" in out
    assert f"{min(int(point['min_sram_bytes']) for point in unfit):,} bytes" in out
    totals = Counter()
    for layer in layers:
        totals[layer["program"], "cycles"] += int(layer["cycles"])
        for part in ("feature_map", "weight", "command"):
            totals[layer["program"], "flash_read_bytes"] += int(layer[f"flash_{part}_read_bytes"])
    for point in (point for point in points if point["status"] == "ok"):
        assert all(totals[point["program"], column] == int(point[column]) for column in ("cycles", "flash_read_bytes"))
        assert 0 < float(point["mac_utilisation"]) <= 1
        if point["memory_mode"] == "Sram_Only":
            parts = sum(int(point[f"{part}_bytes"]) for part in ("arena", "runtime", "flash"))
            assert int(point["sram_bytes"]) == parts
            assert int(point["flash_bytes"]) > int(point["constant_bytes"]) + int(point["command_bytes"])
    manifest = json.loads(Path("results/u55/run.json").read_text())
    assert (manifest["format_version"], manifest["partial"], manifest["command"][1]) == (3, False, "run")
    assert {point["system_hash"] for point in points} == manifest["systems"].keys()


def test_init_keeps_an_edited_spec(tmp_path):
    cli("init", tmp_path)
    (tmp_path / "sweeps" / "u55.yaml").write_text("mine")
    assert cli("init", tmp_path).status == 2
    assert (tmp_path / "sweeps" / "u55.yaml").read_text() == "mine"


@pytest.mark.parametrize("name", ["u55", "u65", "u85", "families"])
def test_a_dry_run_of_a_shipped_spec_writes_nothing(name, tmp_path):
    status, out, _ = cli("run", ROOT / "sweeps" / f"{name}.yaml", "--dry-run", "--out", tmp_path / "out")
    assert (status, "hardware variants" in out, "invalid" in out, (tmp_path / "out").exists()) == (
        0,
        True,
        False,
        False,
    )


def test_mlperf_tiny_stays_on_the_npu(run):
    flags = [part for name in MLPERF_TINY for part in ("--model", shared_model(name))]
    assert run(*flags, steps=2).status == 0
    assert {(row["workload"], row["status"], row["cpu_ops"]) for row in rows_of("results/t/points.csv")} == {
        (name, "ok", "0") for name in MLPERF_TINY
    }


def test_a_budget_too_small_for_shared_sram_is_met_by_dedicated_sram(run):
    space = {"system": "Ethos_U65_High_End", "memory_mode": ["Shared_Sram", "Dedicated_Sram"], "sram": "16 KiB"}
    assert run("--model", shared_path("models/vww_96_int8.tflite"), space=space).status == 0
    dedicated, shared = rows_of("results/t/designs.csv")
    assert (shared["feasible"], shared["rank"], shared["status"]) == ("false", "", "does_not_fit")
    least = int(shared["min_sram_bytes"])
    assert shared["reason"] == f"needs {least} bytes of SRAM and has 16384: {least - 16384} too few"
    assert (dedicated["rank"], int(dedicated["sram_bytes"]) <= 16384, int(dedicated["dram_bytes"]) > 27_648) == (
        "1",
        True,
        True,
    )


def test_when_nothing_fits_it_says_so_and_exits_0(run):
    status, out, _ = run(space={"sram": 16})
    assert (status, "No design meets the requirements" in out) == (0, True)


def test_cpu_work_is_costed_flagged_and_can_be_forbidden(run):
    model = mixed_model("mixed.tflite")
    status, _, err = run(workloads=model, cpu={"clock": "100 MHz", "cycles": {"l2_normalization": 200_000, "TYPO": 1}})
    point = rows_of("results/t/points.csv")[0]
    assert (status, point["cpu_ops"], point["cpu_ms"]) == (0, "1", "2")
    assert float(point["latency_ms"]) == pytest.approx(2 + int(point["cycles"]) / 500e3)
    assert "mixed: 1 of 2 operators run on the CPU" in err
    assert "no operator on the CPU is called TYPO" in err
    status, out, _ = run(workloads=model, cpu={"allow_fallback": False})
    assert (status, "which the spec forbids" in " ".join(out.split())) == (1, True)


def test_a_model_with_nothing_for_the_npu_is_never_ranked(run):
    assert run(workloads=mixed_model("cpu.tflite", with_npu=False)).status == 0
    assert {(row["rank"], row["reason"]) for row in rows_of("results/t/designs.csv")} == {
        ("", "cpu has nothing for the NPU")
    }


def test_float_edges_can_be_left_out(run):
    builder = ModelBuilder()
    value = builder.operator(
        "QUANTIZE", [builder.input((1, 4, 4, 8), np.float32, None)], (1, 4, 4, 8), scale=0.1, dtype=np.int8
    )
    Path("edges.tflite").write_bytes(
        builder.to_bytes(builder.conv(value, np.ones((8, 1, 1, 8), np.int8), 0.01, scale=0.1))
    )
    for keep, cpu_ops in ((True, "1"), (False, "0")):
        assert run("--verify", workloads="edges.tflite", cpu={"keep_float_edges": keep}).status == 0
        assert rows_of("results/t/points.csv")[0]["cpu_ops"] == cpu_ops


def test_names_stay_text(run):
    name = "=1+1 [bold]<b>"
    assert name in run(workloads=[TINY | {"name": name}]).out
    assert {row["workload"] for file in ("points", "layers") for row in rows_of(f"results/t/{file}.csv")} == {
        f"'{name}"
    }


@pytest.mark.parametrize(
    ("document", "cause"),
    [
        ({"workloads": "missing.tflite"}, "spec.yaml:4: workloads: no file matches missing.tflite"),
        ({"workloads": "spec.yaml"}, "error: spec.yaml: "),
        ({"space": {"memory_mode": "Dedicated_Sram"}}, "no design of this space can exist"),
        (
            {"space": {"sram": {"from": 1, "to": 99999, "step": 1}, "sram_latency": list(range(60))}},
            "limit is 5,000,000",
        ),
    ],
)
def test_bad_input_exits_2_and_writes_nothing(run, document, cause):
    status, _, err = run(**document)
    assert (status, "Traceback" in err, Path("results").exists()) == (2, False, False)
    assert cause in err


def test_a_fault_of_ours_exits_3_and_the_rest_is_saved(run, monkeypatch):
    real = NativeBackend.compile
    monkeypatch.setattr(
        NativeBackend, "compile", lambda *given: real(*given) if "64" in given[1].accelerator else 1 / 0
    )
    status, out, _ = run("--no-cache", space={"accelerator": ["u55-64", "u55-128"], "sram": "64K"})
    assert (status, "ZeroDivisionError" in out) == (3, True)
    assert [row["status"] for row in rows_of("results/t/points.csv")] == ["ok", "error"]


def test_verify_passes_our_programs_and_catches_a_wrong_one(run, monkeypatch):
    assert run("--verify").status == 0
    checks = rows_of("results/t/verify.csv")
    assert {check["program_hash"] for check in checks} == {
        row["program_hash"] for row in rows_of("results/t/points.csv")
    }
    assert {(check["passed"], check["values_compared"]) for check in checks} == {("true", "true")}
    assert cli("compile", "zoo:autoencoder", "--output-dir", "other").status == 0
    real, other = NativeBackend.compile, Path("other/autoencoder_vela.tflite").read_bytes()
    monkeypatch.setattr(NativeBackend, "compile", lambda *given: Compiled(real(*given).staircase, lambda _: other))
    assert run("--verify", workloads=[{"model": "zoo:autoencoder", "seed": 1}], steps=2).status == 1
    assert "differ" in rows_of("results/t/verify.csv")[0]["finding"]
    run()
    assert not Path("results/t/verify.csv").exists()


def test_optuna_opens_the_study_and_sees_the_constraints(run):
    assert run("--study", space={"accelerator": ["u55-32", "u55-256"]}, constraints={"macs": "<= 32"}).status == 0
    study = optuna.load_study(
        study_name="t", storage=optuna.storages.JournalStorage(JournalFileBackend("results/t/optuna.log"))
    )
    designs = rows_of("results/t/designs.csv")
    assert len(study.trials) == len(designs)
    assert {trial.user_attrs["design"] for trial in study.best_trials} == {
        row["design"] for row in designs if row["rank"] == "1"
    }


def test_the_listing_shows_resolved_figures_and_sources():
    status, out, _ = cli("list")
    assert status == 0
    assert "400 MHz, SRAM 3.2 GB/s (40 ns), flash 50 MB/s (160 ns)\n    HimaxWiseEyePlus" in out
    assert all(name in out for name in ("ethos-u65-512", "Dedicated_Sram_384KB", "zoo:resnet8"))
