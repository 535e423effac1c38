import io
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from compiler.formats.tflite.builder import ModelBuilder
from compiler.formats.tflite.compiled import arena_plan
from compiler.formats.tflite.reader import read_tflite
from dse.zoo.catalogue import build_zoo_model
from tests.support.cli import cli
from tests.support.exact import assert_bit_exact
from tests.support.shared import shared_model, shared_path
from tests.support.sweeps import rows_of
from tests.support.vela import vela_run

SUMMARY = "output/model_summary_Ethos_U55_High_End_Embedded.csv"


@pytest.fixture(autouse=True)
def model(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    data = build_zoo_model("resnet8", {"width": 0.5, "input_size": 16})
    Path("model.tflite").write_bytes(data)
    return data


def compile_model(*flags):
    return cli("compile", "model.tflite", "--steps", 3, *flags)


@pytest.mark.parametrize("accelerator", ["ethos-u55-128", "ethos-u65-512", "ethos-u85-256"])
def test_files_columns_and_keys_are_velas(model, accelerator):
    flags = ("--verbose-performance", "--output-format", "raw")
    theirs = vela_run(model, accelerator, *flags).files
    assert compile_model("--accelerator-config", accelerator, "--config", "Arm/vela.ini", *flags).status == 0
    assert {path.name for path in Path("output").iterdir()} == {name for name in theirs if "debug" not in name}
    for name in (name for name in theirs if name.endswith(".csv")):
        assert Path("output", name).read_text().splitlines()[0] == theirs[name].decode().splitlines()[0]
    ours, velas = (
        np.load(file, allow_pickle=True) for file in ("output/model_vela.npz", io.BytesIO(theirs["model_vela.npz"]))
    )
    assert set(ours) == set(velas)
    for key in velas:
        assert (ours[key].dtype.kind, ours[key].shape) == (velas[key].dtype.kind, velas[key].shape), key
        if key.endswith(("region", "elem_size", "put_shape", "quantization")):
            assert ours[key].tolist() == velas[key].tolist(), key
    assert ours["cmd_data"].tobytes().startswith(b"COP1")


def test_raw_output_says_as_vela_does_that_a_tosa_tensor_has_no_quantisation():
    path = shared_path("models/tosa/ad01_int8.tosa")
    assert cli("compile", path, "--output-format", "raw", "--steps", 2).status == 0
    theirs = vela_run(path, "ethos-u55-256", "--output-format", "raw").files["model_vela.npz"]
    for file in ("output/ad01_int8_vela.npz", io.BytesIO(theirs)):
        assert np.load(file, allow_pickle=True)["input_quantization"][0]["quant_type"] == "none"


def test_the_compiled_model_is_right_and_the_layers_add_up(model):
    assert compile_model("--verbose-performance").status == 0
    assert_bit_exact(Path("output/model_vela.tflite").read_bytes(), model)
    [summary] = rows_of(SUMMARY)
    assert sum(int(row["Op Cycles"]) for row in rows_of("output/model_per-layer.csv")) == int(summary["cycles_total"])


def test_a_model_that_does_not_fit_names_the_tensors_that_set_its_floor():
    status, _, err = cli("compile", shared_model("reported/too_large"), "--steps", 2, "--arena-cache-size", 1 << 20)
    needed, *held = (int(each.replace(",", "")) for each in re.findall(r"([\d,]+) bytes", err))
    assert (status, "Flash cannot help" in err) == (1, True)
    assert 0.9 * needed < sum(held) <= 2 * needed


def staging_usage(*flags):
    assert compile_model("--verbose-performance", *flags).status == 0
    rows = rows_of("output/model_per-layer.csv")
    assert max(float(row["Peak% (Staging)"]) for row in rows) == 100
    return [int(row["Staging Usage"]) for row in rows if row["Original Operator"]]


def test_staging_usage_is_the_tensors_that_are_live():
    """In a plain schedule of a chain, those are each operator's input and output."""
    builder = ModelBuilder()
    tensor, channels = builder.input((1, 8, 8, 16), scale=0.05, zero_point=0), 16
    for depth in (32, 64, 16):
        weights = np.ones((depth, 3, 3, channels), np.int8)
        tensor, channels = builder.conv(tensor, weights, 0.001, scale=0.02, zero_point=0), depth
    Path("model.tflite").write_bytes(builder.to_bytes(tensor))
    plain = ("--disable-cascading", "--disable-buffering", "--disable-ifm-reuse")
    assert staging_usage(*plain) == [64 * (16 + 32), 64 * (32 + 64), 64 * (64 + 16)]


@pytest.mark.parametrize("name", ["resnet8_int8", "dtln_int8"])
def test_staging_usage_peaks_at_the_smallest_arena_with_its_cascades_and_state(name):
    Path("model.tflite").write_bytes(shared_model(name).read_bytes())
    usage = staging_usage("--optimise", "Size")
    assert max(usage) == float(rows_of(SUMMARY)[0]["sram_memory_used"]) * 1024
    busy = [int(row["Op Cycles"]) > 0 for row in rows_of("output/model_per-layer.csv")]
    assert all(size_bytes for size_bytes, is_busy in zip(usage, busy, strict=False) if is_busy)


def test_a_budget_that_cannot_be_met_exits_1_with_the_bytes_needed():
    status, _, err = compile_model("--arena-cache-size", "1024")
    assert (status, Path("output").exists()) == (1, False)
    needed = int(re.search(r"needs (\d+) bytes of SRAM and has 1024", err)[1])
    assert compile_model("--arena-cache-size", needed - 1).status == 1
    assert compile_model(f"--arena-cache-size={needed}").status == 0
    assert float(rows_of(SUMMARY)[0]["sram_memory_used"]) * 1024 == needed


def test_the_modes_budget_holds_unless_the_flag_overrides_it():
    Path("soc.ini").write_text("[Memory_Mode.Small]\ninherit=Memory_Mode.Shared_Sram\narena_cache_size=1024\n")
    flags = ("--config", "soc.ini", "--memory-mode", "Small", "--system-config", "internal-default")
    assert (compile_model(*flags).status, compile_model(*flags, "--arena-cache-size", "1M").status) == (1, 0)


def test_size_is_smaller_and_slower_than_performance():
    found = []
    for strategy in ("Size", "performance"):
        compile_model("--optimise", strategy)
        found.append([float(rows_of(SUMMARY)[0][column]) for column in ("sram_memory_used", "cycles_total")])
    assert found[0][0] < found[1][0]
    assert found[0][1] > found[1][1]


def test_cpu_tensors_are_aligned_as_asked():
    assert (
        compile_model("--cpu-tensor-alignment", 1024, "--preserve-inputs", "--tensor-allocator", "Greedy").status == 0
    )
    compiled = read_tflite(Path("output/model_vela.tflite").read_bytes(), "compiled")
    offsets = [arena_plan(compiled)[0][index] for index in (*compiled.main.inputs, *compiled.main.outputs)]
    assert [offset % 1024 for offset in offsets] == [0, 0]


def test_flags_that_change_no_file_are_accepted_with_a_note():
    status, _, err = cli("compile", "--recursion-limit", 4000, "--timing", "model.tflite", "--cop-format=COP1")
    assert (status, err.count("is ignored")) == (0, 2)


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--ignore-ops", "ADD,SOFTMAXX"], "did you mean SOFTMAX"),
        (["--separate-io-regions"], "needs --cop-format COP2"),
        (["--optimse", "Size"], "did you mean --optimise"),
        (["--cpu-tensor-alignment", "24"], "power of two"),
        (["--arena-cache-size", "1,000"], "ambiguous"),
        (["--system-config", "Ethos_U55_Deep"], "did you mean Ethos_U55_Deep_Embedded"),
        (["--output-dir", "model.tflite"], "model.tflite: "),
        (["zoo:ds_cnn"], "one model, not 2"),
    ],
)
def test_other_flags_are_refused(flags, cause):
    status, _, err = compile_model(*flags)
    assert (status, cause in err) == (2, True), err


def test_cpu_operators_are_listed_and_can_fail_the_build():
    path = shared_model("keyword_scrambled_svdf_int8")
    status, out, _ = cli("compile", path, "--forbid-cpu-fallback")
    assert (status, out.count("SVDF"), Path("output").exists()) == (1, 7, False)
    assert "raw output cannot hold CPU work" in cli("compile", path, "--output-format", "raw").err


def test_the_operator_report():
    assert cli("compile", "--supported-ops-report").status == 0
    assert "CONV_2D" in Path("SUPPORTED_OPS.md").read_text(encoding="utf-8")


def test_help_imports_nothing_heavy():
    code = "import sys, dse.cli.main as cli; cli.run_command(['--help']); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], check=True, capture_output=True, text=True).stdout.split()
    assert {"numpy", "numba", "optuna", "rich", "yaml"}.isdisjoint(loaded)


@pytest.mark.parametrize(("flag", "name"), [("--disable-chaining", "resnet8"), ("--disable-fwd", "autoencoder")])
def test_a_u85_may_do_without_chains_or_the_fast_decoder(flag, name):
    data, files = build_zoo_model(name, {"input_size": 16}), set()
    Path("model.tflite").write_bytes(data)
    for flags in ((), (flag,)):
        assert compile_model("--accelerator-config", "u85-256", "--memory-mode", "Sram_Only", *flags).status == 0
        files.add(Path("output/model_vela.tflite").read_bytes())
    assert len(files) == 2
