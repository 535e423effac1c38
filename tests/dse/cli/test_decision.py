"""size, explain, export and report, on the real compiler."""

import json
import re
import shlex
import shutil
from pathlib import Path

import numpy as np
import pytest
import yaml

from compiler.formats.tflite.builder import ModelBuilder
from compiler.formats.tflite.compiled import is_compiled
from compiler.formats.tflite.reader import read_tflite
from compiler.pipeline.staircase import Compilation
from dse.engine.native import NativeBackend
from dse.spec.reader import read_spec
from tests.support.cli import cli
from tests.support.shared import shared_model
from tests.support.sweeps import TINY, rows_of
from tests.support.vela import vela_compile

SWEEPS = Path(__file__).parents[3] / "sweeps"


def chain(side=32, depth=8, on_cpu=None, seed=0):
    """Three convolutions, with an operator that the NPU lacks before the one numbered `on_cpu`."""
    builder, generator = ModelBuilder(), np.random.default_rng(seed)
    tensor, channels = builder.input((1, side, side, 3), scale=0.05, zero_point=0), 3
    for layer in range(3):
        if layer == on_cpu:
            tensor = builder.operator(
                "L2_NORMALIZATION", [tensor], (1, side, side, channels), scale=1 / 128, zero_point=0
            )
        weights = generator.integers(-127, 128, (depth, 3, 3, channels), dtype=np.int8)
        tensor, channels = builder.conv(tensor, weights, 0.001, scale=0.02, zero_point=0), depth
    return builder.to_bytes(tensor)


def run_of(folder, model, **document):
    folder.mkdir(exist_ok=True)
    (folder / "chain.tflite").write_bytes(model)
    (folder / "spec.yaml").write_text(yaml.safe_dump({"workloads": ["chain.tflite"], "steps": 6, **document}))
    finished = cli("run", folder / "spec.yaml", "--out", folder / "run", "--jobs", 0)
    assert finished.status == 0, finished.err
    return folder / "run"


def answer(*arguments, status=0):
    finished = cli(*arguments, "--json")
    assert finished.status == status, finished.err
    return json.loads(finished.out)


def words(finished):
    return " ".join(finished.out.split())


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    workloads = [{"model": "chain.tflite", "deadline": "1.2 ms"}, TINY | {"name": "[red]=1+1", "rate": "100 Hz"}]
    space = {"accelerator": ["u55-32", "u55-128", "u55-256"], "clock": "200 MHz", "sram": ["4 KiB", "12 KiB", "64 KiB"]}
    return run_of(tmp_path_factory.mktemp("job"), chain(), workloads=workloads, space=space, sram_reserve="1 KiB")


def design_of(run, accelerator, sram_bytes):
    wanted = (f"ethos-{accelerator}", str(sram_bytes))
    rows = rows_of(run / "designs.csv")
    return next(row["design"] for row in rows if (row["accelerator"], row["sram_budget_bytes"]) == wanted)


def test_size_needs_no_spec_and_leaves_a_run_to_explain(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("net.tflite").write_bytes(chain(side=8))
    found = answer("size", "net.tflite", "--deadline", "10ms", "--jobs", 0)
    assert (found["format_version"], found["choice"]["accelerator"]) == (1, "ethos-u55-32")
    assert found["choice"]["sram_budget_bytes"] == found["choice"]["min_sram_bytes"]
    assert answer("explain", found["run"])["design"] == found["design"]
    assert Path("results/size-net/report.html").exists()


def test_size_warns_that_its_flags_are_not_saved_in_an_earlier_run(run):
    assert ["the same flags" in cli("size", run, *flags).err for flags in ((), ("--deadline", "1s"))] == [False, True]


def test_export_goes_by_the_requirements_that_it_is_given(run, tmp_path):
    design = answer("size", run)["design"]
    assert cli("export", run, design, "--deadline", "chain=10us", "--out", tmp_path).status == 1
    assert list(tmp_path.iterdir()) == []


def test_the_sram_to_provision_is_one_total_with_its_parts_and_exclusions(run):
    found = answer("size", run)
    sram = found["provision"]["sram"]
    assert sram.pop("total_bytes") == sum(sram.values()) == found["choice"]["sram_bytes"]
    assert sram["reserve_bytes"] == 1024 and sram["activations_bytes"] > 0 and "staging_bytes" in sram
    assert found["provision"]["flash"]["total_bytes"] == found["choice"]["flash_bytes"]
    said = words(cli("size", run))
    assert f"SRAM {found['choice']['sram_bytes']:,} activations" in said and "Not counted:" in said
    assert "flash 500 MB/s (128 ns)" in said and "predict no absolute value" in said


def test_a_response_in_points_csv_includes_the_wait(run):
    first, second = (row for row in rows_of(run / "points.csv") if row["design"] == design_of(run, "u55-32", 65536))
    assert float(first["response_ms"]) == pytest.approx(float(first["latency_ms"]) + float(second["latency_ms"]))
    assert second["workload"] == "[red]=1+1"


def test_with_nothing_passing_size_fails_and_says_what_must_give(run):
    found = answer("size", run, "--deadline", "chain=10us", status=1)
    assert found["design"] is None
    said = words(cli("size", run, "--deadline", "chain=10us"))
    needed_ms = float(re.search(r"chain's deadline: from 0.01 ms to ([\d.]+) ms", said)[1])
    assert answer("size", run, "--deadline", f"chain={needed_ms}ms")["design"] == found["nearest_miss"]["design"]
    assert cli("size", run, "--deadline", f"chain={needed_ms * 0.99}ms").status == 1


@pytest.mark.parametrize(
    "limit", ["sram_used<=1", "flash<=1", "latency<=1us", "cycles<=1", "area<=0.01", "energy<=1nJ", "load<=0.01%"]
)
def test_a_limit_that_gives_as_far_as_size_says_is_met(run, limit):
    flags = ("--deadline", "none", "--constraint")
    needed = re.search(r"The limit on .*? to (.*?)(?: \(|\. )", words(cli("size", run, *flags, limit)))[1]
    assert cli("size", run, *flags, f"{limit.partition('=')[0]}={needed.replace(',', '')}").status == 0


@pytest.mark.parametrize("command", ["size", "explain"])
def test_names_stay_text_and_nothing_is_wider_than_the_terminal(run, monkeypatch, command):
    monkeypatch.setenv("COLUMNS", "80")
    lines = cli(command, run).out.splitlines()
    assert any(line.startswith("[red]=1+1 ") for line in lines)
    assert max(len(line) for line in lines if not line.startswith(("Next:", "Then:"))) <= 80


def test_layers_add_up_to_the_totals(run):
    found = answer("explain", run, design_of(run, "u55-128", 65536)[:6])
    assert sum(layer["cycles"] for layer in found["layers"]) == found["cycles"]
    assert sum(layer.get("flash_traffic_bytes", 0) for layer in found["layers"]) == found["external_traffic_bytes"]
    assert f"total {sum(each['cycles'] for each in found['layers'] if each['workload'] == 'chain'):,}" in words(
        cli("explain", run, found["design"], "--workload", "chain")
    )


def test_what_more_would_buy_is_what_a_sweep_of_that_hardware_finds(tmp_path):
    run = run_of(tmp_path / "small", chain(), space={"accelerator": "u55-128"})
    smallest, second, *_ = rows_of(run / "points.csv")
    step, macs, flash, *_ = (each["result"] for each in answer("explain", run, smallest["design"])["what_if"])
    assert (step["design"], step["cycles"]) == (second["design"], int(second["cycles"]))
    space = {"accelerator": ["u55-128", "u55-256"], "flash_bandwidth": ["500 MB/s", "1 GB/s"]}
    wider = run_of(tmp_path / "wide", chain(), space=space | {"sram": smallest["sram_budget_bytes"]})
    rows = rows_of(wider / "designs.csv")
    cycles = {(row["macs"], float(row["flash_bandwidth_bytes_per_s"])): int(row["cycles"]) for row in rows}
    assert (macs["cycles"], flash["cycles"]) == (cycles["256", 5e8], cycles["128", 1e9])


def test_a_model_that_does_not_fit_is_explained_by_its_tensors(tmp_path):
    run = run_of(tmp_path, chain(side=640, depth=4), space={"accelerator": "u55-64", "sram": "1 MiB"}, steps=2)
    missed = answer("size", run, status=1)["nearest_miss"]
    least = missed["min_sram_bytes"]
    assert missed["reason"] == f"needs {least} bytes of SRAM and has 1048576: {least - 1048576} too few"
    floor = answer("explain", run)["floor"]
    assert 640 * 640 * 4 == floor["lower_bound_bytes"] <= floor["peak_live_bytes"] <= floor["arena_bytes"] < least
    assert sum(tensor["size_bytes"] for tensor in floor["tensors"]) >= floor["peak_live_bytes"]
    said = words(cli("explain", run))
    assert f"{floor['tensors'][0]['name']} {floor['tensors'][0]['size_bytes']:,}" in said
    assert f"{least:,} bytes" in said and "Flash cannot hold activations" in said
    assert cli("export", run, missed["design"], "--out", tmp_path / "out").status == 2


def test_a_models_state_is_provisioned_apart_from_the_tensors_that_set_the_floor(tmp_path):
    run = run_of(tmp_path, shared_model("dtln_int8").read_bytes(), space={"accelerator": "u55-128"}, steps=2)
    found = answer("explain", run)
    parts = found["provision"]["sram"]
    assert parts["state_bytes"] == found["min_sram_bytes"] - found["floor"]["arena_bytes"] - parts["runtime_bytes"] > 0
    ends = [tensor["address"] + tensor["size_bytes"] for tensor in found["floor"]["tensors"]]
    assert 0 < max(ends) <= found["floor"]["arena_bytes"]


def test_dedicated_sram_is_offered_where_shared_does_not_fit(tmp_path):
    space = {"accelerator": "u65-256", "system": "Ethos_U65_High_End", "sram": "2 KiB"}
    found = answer("size", run_of(tmp_path, chain(), space=space | {"memory_mode": ["Shared_Sram", "Dedicated_Sram"]}))
    assert found["choice"]["memory_mode"] == "Dedicated_Sram"
    assert found["provision"]["sram"]["total_bytes"] <= 2048 < found["provision"]["dram"]["activations_bytes"]
    assert found["provision"]["dram"]["total_bytes"] == found["choice"]["dram_bytes"]
    assert "only a cache" in words(cli("explain", found["run"]))


@pytest.mark.parametrize("position", [0, 1])
def test_cpu_work_is_listed_counted_and_flagged(tmp_path, position):
    run = run_of(tmp_path, chain(side=8, on_cpu=position), space={"accelerator": "u55-128"})
    found = answer("explain", run)
    (on_cpu,) = (layer for layer in found["layers"] if layer["cpu_reason"])
    assert found["latency_ms"] == pytest.approx(found["cycles"] / 5e5 + on_cpu["cpu_ms"]) and on_cpu["cpu_ms"] > 0
    assert on_cpu["cpu_reason"] in words(cli("explain", run))
    assert "chain CPU, " in words(cli("size", run, "--deadline", "10ms"))


def exported(run, design, out):
    before = set(out.glob("*"))
    finished = cli("export", run, design, "--out", out)
    assert finished.status == 0, finished.err
    (folder,) = set(out.glob("*")) - before
    return folder, json.loads((folder / "export.json").read_text())


def test_exports_keep_apart_and_their_commands_give_the_same_bytes(run, tmp_path, monkeypatch):
    for accelerator, sram_bytes in (("u55-128", 12288), ("u55-256", 65536)):
        folder, manifest = exported(run, design_of(run, accelerator, sram_bytes), tmp_path)
        assert (manifest["format_version"], manifest["accelerator"]) == (1, f"ethos-{accelerator}")
        assert "[System_Config.Ethos_U55_" in (folder / "vela.ini").read_text()
        monkeypatch.chdir(folder)
        for model in manifest["models"]:
            data = Path(model["file"]).read_bytes()
            assert is_compiled(read_tflite(data)) and model["values_compared"]
            assert cli(*shlex.split(model["compile_command"])[1:]).status == 0
            assert Path("output", model["file"]).read_bytes() == data


def test_a_design_of_velas_is_explained_and_exported(tmp_path):
    run = run_of(tmp_path, chain(side=8), space={"compiler": "vela", "accelerator": "u55-128", "sram": "64 KiB"})
    assert "does not tell which tensors" in words(cli("explain", run))
    folder, manifest = exported(run, design_of(run, "u55-128", 65536), tmp_path / "out")
    (model,) = manifest["models"]
    _, source, *flags = shlex.split(model["compile_command"])
    flags = [str(folder / flag) if flag == "vela.ini" else flag for flag in flags[2:]]
    assert vela_compile(folder / source, "ethos-u55-128", *flags) == (folder / model["file"]).read_bytes()


def test_the_same_id_from_another_run_overwrites_nothing(tmp_path):
    space, out = {"accelerator": "u55-128", "sram": "64 KiB"}, tmp_path / "out"
    runs = [run_of(tmp_path / str(seed), chain(side=8, seed=seed), space=space) for seed in (0, 1)]
    design = design_of(runs[0], "u55-128", 65536)
    first, second = (exported(run, design, out)[0] for run in runs)
    assert (first / "chain_vela.tflite").read_bytes() != (second / "chain_vela.tflite").read_bytes()
    assert cli("export", runs[0], design, "--out", out).status == 0
    assert set(out.glob("*")) == {first, second}


def test_a_wrong_program_is_not_exported(tmp_path, monkeypatch):
    space = {"accelerator": "u55-128", "sram": "64 KiB"}
    right, other = (run_of(tmp_path / str(seed), chain(side=8, seed=seed), space=space) for seed in (0, 1))
    wrong = exported(other, design_of(other, "u55-128", 65536), tmp_path / "other")[0] / "chain_vela.tflite"
    monkeypatch.setattr(Compilation, "export", lambda *_: wrong.read_bytes())
    finished = cli("export", right, "--out", tmp_path / "out")
    assert finished.status == 1 and "values differ" in words(finished)
    assert not (tmp_path / "out").exists()


def test_report_ranks_again_compiles_nothing_and_can_be_undone(run, tmp_path, monkeypatch):
    copy = Path(shutil.copytree(run, tmp_path / "run"))
    monkeypatch.setattr(NativeBackend, "compile", None)
    assert cli("report", copy, "--objective", "energy", "--constraint", "macs<=128", "--deadline", "none").status == 0
    feasible = [row for row in rows_of(copy / "designs.csv") if row["feasible"] == "true"]
    assert {row["macs"] for row in feasible} == {"32", "128"}
    assert [row["energy_uj"] for row in feasible] == sorted((row["energy_uj"] for row in feasible), key=float)
    assert "macs&lt;=128" in (copy / "report.html").read_text()
    assert cli("report", copy).status == 0
    assert all((copy / name).read_bytes() == (run / name).read_bytes() for name in ("designs.csv", "points.csv"))


def test_a_users_technology_prices_an_earlier_run(run, tmp_path):
    (tmp_path / "node.yaml").write_text("mac_mm2: 0\nsram_mm2_per_mib: 50\n")
    found = answer("size", run, "--technology", tmp_path / "node.yaml")
    assert found["choice"]["area_mm2"] == pytest.approx(0.12 + 50 * found["choice"]["sram_budget_bytes"] / 2**20)
    assert "your technology (node.yaml)" in found["notes"][0]


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        ("size RUN --deadline 10", "--deadline: '10' is not a time"),
        ("size RUN --deadline chian=1ms", "did you mean chain"),
        ("size RUN --constraint sram", "should be like"),
        ("size RUN --weight aera=1", "did you mean area"),
        ("size RUN --accelerator u55-32", "for bare models"),
        ("size RUN zoo:ds_cnn", "or only models"),
        ("size zoo:ds_cnn --accelerator u55-33", "error: accelerator: unknown accelerator"),
        ("size missing.tflite", "no file matches"),
        ("size missing", "missing"),
        ("explain RUN 0", "no design is called"),
        ("explain RUN --workload chian", "did you mean chain"),
        ("explain missing", "holds no results.sqlite"),
        ("report RUN --objective speed", "unknown metric"),
        ("report missing", "holds no results.sqlite"),
    ],
)
def test_bad_input_is_refused_and_writes_nothing(run, tmp_path, monkeypatch, arguments, said):
    monkeypatch.chdir(tmp_path)
    finished = cli(*(run if word == "RUN" else word for word in arguments.split()))
    assert (finished.status, finished.out) == (2, "") and said in finished.err
    assert not list(tmp_path.iterdir())


def test_the_always_on_sweep_states_its_job():
    workloads = read_spec(SWEEPS / "always_on.yaml").workloads
    assert [(each.rate_hz, each.deadline_s) for each in workloads] == [(10, None), (5, None), (None, 0.005)]
