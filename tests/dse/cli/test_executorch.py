"""ExecuTorch's files through the commands. `make test-executorch` tries ExecuTorch itself."""

import json
import runpy
import shutil
import sys
from types import SimpleNamespace
from unittest import mock

import pytest

from compiler.formats.raw.npz import read_npz
from compiler.formats.tosa.reader import read_tosa
from dse import api
from dse.vela_compat.executorch import StandIn
from tests.support.cli import cli
from tests.support.shared import shared_model, shared_path
from tests.support.sweeps import rows_of
from tests.support.tosa import TosaBuilder

PLANNED_BYTES = 65536  # of cpu_between, by ExecuTorch's own reader


def exported(name):
    return shared_path(f"models/executorch/{name}")


def simulated(*arguments):
    status, out, err = cli("simulate", *arguments, "--json")
    assert status in (0, 1), err
    return json.loads(out)


def swept(folder, *flags, **keys):
    spec = {"workloads": str(exported("cpu_between_u55_uncompiled.pte")), "space": {"accelerator": "u55-128"}, **keys}
    (folder / "spec.yaml").write_text(json.dumps(spec))
    return cli("run", folder / "spec.yaml", "--out", folder / "run", "--jobs", 0, *flags)


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pte")
    status, out, err = swept(folder, "--verify", "--keep-programs", steps=3)
    assert status == 0 and "0 failed" in out, err
    return folder / "run"


def test_a_point_counts_the_delegates_the_kernels_and_the_planned_buffers(run):
    points, compiled = rows_of(run / "points.csv"), exported("cpu_between_u55.pte")
    fields = simulated(compiled)
    for point in points:
        assert PLANNED_BYTES < int(point["runtime_bytes"]) == fields["runtime_bytes"] < PLANNED_BYTES + 4096
        assert int(point["sram_bytes"]) == int(point["arena_bytes"]) + int(point["runtime_bytes"])
        assert (point["cpu_ops"], point["latency_is_lower_bound"]) == ("5", "false")
        assert float(point["cpu_ms"]) == pytest.approx(fields["cpu_ms"], rel=1e-3)
    layers = [row for row in rows_of(run / "layers.csv") if row["program"] == points[0]["program"]]
    assert sum(int(row["cycles"] or 0) for row in layers) == int(points[0]["cycles"])
    places = "".join(row["runs_on"][0] for row in layers if row["operator"] in ("CONV2D", "aten::sort"))
    assert places.strip("n") == "c" and places[0] == places[-1] == "n"
    assert {row["passed"] for row in rows_of(run / "verify.csv")} == {"true"}
    assert "aten::sort" in cli("explain", run).out


def test_the_exported_module_makes_the_stand_in_write_the_exported_programs(run, tmp_path):
    finished = cli("export", run, "--out", tmp_path / "my designs")
    assert finished.status == 0 and "no self-test" in finished.out and not list(tmp_path.rglob("firmware"))
    [manifest] = tmp_path.glob("*/*/export.json")
    [model] = json.loads(manifest.read_text())["models"]
    ethosu = SimpleNamespace(EthosUCompileSpec=lambda *a, **k: (*a, k), EthosUPartitioner=lambda spec: spec)
    with (
        mock.patch.dict(sys.modules, {"executorch.backends.arm.ethosu": ethosu}),
        mock.patch("dse.api.stand_in_for_vela"),
    ):
        npu, spec = runpy.run_path(str(manifest.with_name(model["build_module"])))["partitioner"]()
    folder = manifest.parent
    shutil.copy(exported("cpu_between_u55_1.tosa"), folder / "out.tosa")
    flags = [
        *spec["extra_flags"],
        f"--accelerator-config={npu}",
        f"--config={spec['config_ini']}",
        "--output-format=raw",
    ]
    flags += [f"--system-config={spec['system_config']}", f"--memory-mode={spec['memory_mode']}"]
    arguments = " ".join([*flags, f"--output-dir={folder / 'output'}", str(folder / "out.tosa")]).split(" ")
    StandIn().main(arguments)
    built, second = folder / "output/out_vela.npz", folder / model["delegates"][1]["file"]
    assert read_npz(built.read_bytes()) == read_npz(second.read_bytes())
    assert simulated(second, "--against", folder / model["source"])["passed"] is True

    with pytest.raises(api.DoesNotFitError) as caught:
        StandIn(("--arena-cache-size=16",)).main(arguments)
    assert caught.value.needed_bytes > caught.value.available_bytes == 16 and not built.exists()


def test_runtime_is_the_format_s_or_none(tmp_path):
    assert swept(tmp_path, runtime="none", steps=2).status == 0
    assert {row["runtime_bytes"] for row in rows_of(tmp_path / "run/points.csv")} == {"0"}
    assert swept(tmp_path, "--dry-run", runtime="ExecuTorch").status == 0
    assert "tflm runs no .pte file" in swept(tmp_path, runtime="tflm").err
    assert "only .pte files" in swept(tmp_path, runtime="executorch", workloads="zoo:ds_cnn").err


def test_a_pte_and_a_tflite_file_share_a_chip(tmp_path):
    models = [str(exported("cpu_between_u55_uncompiled.pte")), str(shared_model("hello_world_int8"))]
    assert swept(tmp_path, workloads=models, steps=2).status == 0
    assert cli("export", tmp_path / "run", "--out", tmp_path / "out").status == 0
    assert [len(list(tmp_path.glob(f"out/*/*_vela.{kind}"))) for kind in ("npz", "tflite")] == [2, 1]


def test_vela_s_pte_is_checked_and_totalled_on_the_target_that_it_names():
    compiled = exported("cpu_between_u55.pte")
    fields = simulated(compiled, "--against", exported("cpu_between_u55_uncompiled.pte"))
    target = (fields["accelerator"], fields["system"], fields["memory_mode"])
    assert target == ("ethos-u55-128", "Ethos_U55_High_End_Embedded", "Shared_Sram")
    assert (fields["passed"], fields["cpu_ops"], fields["flash_bytes"]) == (True, 5, compiled.stat().st_size)
    partly = simulated(compiled, "--against", exported("cpu_between_u55_1.tosa"))
    assert partly["passed"] is None and partly["not_compared"].startswith("for delegate 0,")


def test_a_wrong_weight_in_a_pte_is_found(tmp_path):
    source = exported("cpu_between_u55_uncompiled.pte").read_bytes()
    operators = read_tosa(exported("cpu_between_u55_1.tosa").read_bytes()).operators
    weights = next(each.inputs[1] for each in operators if each.name == "CONV2D").values.tobytes()
    (tmp_path / "other.pte").write_bytes(source.replace(weights, weights[::-1]))
    fields = simulated(exported("cpu_between_u55.pte"), "--against", tmp_path / "other.pte")
    assert fields["passed"] is False and "in delegate 1" in fields["reason"]


@pytest.mark.parametrize(("name", "passed"), [("hello_world_int8", True), ("dtln_int8", None)])
def test_a_raw_file_is_simulated_like_the_model_that_holds_it(name, passed, tmp_path):
    original = shared_model(name)
    for kind in ("raw", "tflite"):
        assert cli("compile", original, "--output-dir", tmp_path, "--output-format", kind, "--steps", 2).status == 0
    raw, whole = (simulated(tmp_path / f"{name}_vela.{kind}", "--against", original) for kind in ("npz", "tflite"))
    assert (raw["passed"], raw["cycles"], raw["runtime_bytes"]) == (passed, whole["cycles"], 0)
    assert raw["sram_bytes"] == whole["arena_bytes"] + whole["persistent_bytes"]


def test_a_delegate_that_only_reshapes_gets_a_program(tmp_path):
    graph, source = TosaBuilder(), tmp_path / "view.tosa"
    source.write_bytes(
        graph.to_bytes(graph.operator("TRANSPOSE", [graph.input((1, 40, 1))], [0, 2, 1], shape=(1, 1, 40)))
    )
    assert cli("compile", source, "--output-dir", tmp_path, "--output-format", "raw").status == 0
    assert simulated(tmp_path / "view_vela.npz", "--against", source)["passed"] is True


def test_an_operator_that_lowering_refuses_is_blamed_on_its_file(tmp_path):
    graph, source = TosaBuilder(), tmp_path / "bad.tosa"
    source.write_bytes(graph.to_bytes(graph.operator("INTDIV", [graph.input((2,), "INT32")] * 2)))
    status, _, err = cli("size", source, "--deadline", "10ms", "--out", tmp_path / "run", "--jobs", 0)
    assert status == 2 and "bad.tosa: TOSA operator 0, INTDIV" in err and "command line" not in err


def test_the_wrong_kind_of_file_is_told_what_to_do(tmp_path):
    compiled, source = exported("ds_cnn_u55.pte"), exported("cpu_between_u55_uncompiled.pte")
    (tmp_path / "cut.pte").write_bytes(source.read_bytes()[:-100])
    (tmp_path / "text.pte").write_text("no model at all")
    (tmp_path / "text.npz").write_text("no model at all")
    for arguments, message in [
        (("size", compiled, "--out", tmp_path / "run"), "TOSAPartitioner(TosaCompileSpec(compile_spec.tosa_spec))"),
        (("size", tmp_path / "cut.pte", "--out", tmp_path / "run"), "cut.pte: the file is truncated"),
        (("size", tmp_path / "text.pte", "--out", tmp_path / "run"), "lacks the identifier ET12"),
        (("run", source), "is a model, not a spec"),
        (("compile", source, "--output-dir", tmp_path, "--steps", 2), "use_in_executorch"),
        (("simulate", source), "use_in_executorch"),
        (("simulate", tmp_path / "text.npz"), "no whole zip archive"),
        (("simulate", compiled, "--against", source), "do not belong together"),
        (("simulate", compiled, "--against", shared_model("hello_world_int8")), "exported as TOSA"),
    ]:
        status, _, err = cli(*arguments)
        assert (status, message in err) == (2, True), err


def test_without_executorch_the_call_says_what_to_install():
    with pytest.raises(ImportError, match=r"executorch\[ethos-u\]"):
        api.use_in_executorch()
    with pytest.raises(api.InputError, match="arena_cache_bytes"):
        api.use_in_executorch(arena_cache_bytes=-1)
