"""The flags that build scripts for Linux boards, and tools around Vela, pass to `compile`."""

from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest

from compiler.formats.tflite.compiled import npu_operators
from compiler.formats.tflite.reader import read_tflite
from compiler.formats.tflite.writer import write_tflite
from compiler.npu.family import family_of
from compiler.pipeline.footprint import driver_payloads
from compiler.pipeline.replay import replay
from compiler.simulator.timing.vela_sources import action_sources, debug_table
from compiler.target.resolve import resolve_target
from dse.zoo.catalogue import build_zoo_model
from tests.support.cli import cli
from tests.support.shared import shared_model
from tests.support.vela import vela_run

COP2 = ("--cop-format", "COP2")
SEPARATE = (*COP2, "--separate-io-regions")
FAMILIES = ["ethos-u55-128", "ethos-u65-256", "ethos-u85-256"]


@pytest.fixture(autouse=True)
def model(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    data = build_zoo_model("resnet8", {"width": 0.5, "input_size": 16})
    Path("model.tflite").write_bytes(data)
    return data


def compiled(*flags, suffix="tflite"):
    result = cli("compile", "model.tflite", "--steps", 2, *flags)
    assert result.status == 0, result
    return Path(f"output/model_vela.{suffix}")


def assert_exact(path):
    result = cli("simulate", path, "--against", "model.tflite")
    assert result.status == 0, result
    assert "bit for bit" in result.out


@pytest.mark.parametrize(("accelerator", "flags"), list(zip(FAMILIES, [COP2, SEPARATE, SEPARATE], strict=True)))
def test_cop2_files_of_both_compilers_are_exact_and_have_one_header(model, accelerator, flags):
    Path("theirs.tflite").write_bytes(vela_run(model, accelerator, *flags).files["model_vela.tflite"])
    paths = (compiled("--accelerator-config", accelerator, *flags), Path("theirs.tflite"))
    headers = []
    for path in paths:
        assert_exact(path)
        file = read_tflite(path.read_bytes())
        [payload], [island] = driver_payloads(file), npu_operators(file)
        words = np.frombuffer(payload, "<u4", 16).tolist()
        assert (words[2], words[5], words[13]) == (len(payload) - 16, len(payload) - 24, island.fast_scratch_bytes)
        headers.append([word for at, word in enumerate(words) if at not in (2, 5, 13)])
    assert headers[0] == headers[1]


def test_the_simulator_does_not_take_the_arena_for_a_separate_region():
    path = compiled(*COP2)
    data = path.read_bytes()
    at = data.index(b"COP2") + 48
    path.write_bytes(data[:at] + b"\2" + data[at + 1 :])
    assert cli("simulate", path).status == 1


def test_each_island_has_its_own_separate_edges():
    path = compiled(*SEPARATE, "--ignore-ops", "add")
    assert len(npu_operators(read_tflite(path.read_bytes()))) > 2
    assert_exact(path)


def test_raw_output_lists_several_separate_edges():
    data = shared_model("rnnoise_int8").read_bytes()
    Path("model.tflite").write_bytes(data)
    Path("theirs.npz").write_bytes(
        vela_run(data, "ethos-u55-256", *SEPARATE, "--output-format", "raw").files["model_vela.npz"]
    )
    path = compiled(*SEPARATE, "--output-format", "raw", suffix="npz")
    arrays = np.load(path)
    assert (arrays["input_region"].tolist(), arrays["input_offset"].tolist()) == ([3] * 4, [0, 48, 80, 128])
    assert arrays["output_region"].tolist() == [4] * 5
    assert_exact(path)
    assert cli("simulate", "theirs.npz").status == 0


def test_state_is_refused_with_separate_regions():
    Path("model.tflite").write_bytes(shared_model("dtln_int8").read_bytes())
    result = cli("compile", "model.tflite", "--steps", 2, *SEPARATE)
    assert (result.status, "cannot hold state" in result.err, Path("output").exists()) == (2, True, False)


def test_ignored_operators_stay_on_the_cpu():
    path = compiled("--ignore-ops", "softmax, averagepool2d", "--ignore-ops", "ARGMAX")
    kinds = [each.name for each in read_tflite(path.read_bytes()).main.operators if not each.is_custom]
    assert [kind for kind in kinds if kind != "RESHAPE"] == ["AVERAGE_POOL_2D", "SOFTMAX"]
    assert_exact(path)


def test_forced_symmetric_weights_compute_the_model_without_their_zero_points(model):
    source = read_tflite(model)
    tensors, index = list(source.main.tensors), source.main.operators[1].inputs[1]
    old = tensors[index].quantization
    tensors[index] = replace(tensors[index], quantization=replace(old, zero_points=(3,) * len(old.scales)))
    symmetric = npu_operators(read_tflite(compiled().read_bytes()))[0].constants
    Path("model.tflite").write_bytes(
        write_tflite(replace(source, subgraphs=(replace(source.main, tensors=tuple(tensors)),)))
    )
    assert npu_operators(read_tflite(compiled().read_bytes()))[0].constants != symmetric
    assert npu_operators(read_tflite(compiled("--force-symmetric-int-weights").read_bytes()))[0].constants == symmetric


@pytest.mark.parametrize("accelerator", FAMILIES[::2])
def test_the_debug_database_reads_like_velas_and_keeps_names_as_text(model, accelerator):
    source = read_tflite(model)
    tensors = tuple(replace(each, name=f"]]><x>\x01{at}") for at, each in enumerate(source.main.tensors))
    Path("model.tflite").write_bytes(write_tflite(replace(source, subgraphs=(replace(source.main, tensors=tensors),))))
    [island] = npu_operators(
        read_tflite(compiled("--accelerator-config", accelerator, "--enable-debug-db").read_bytes())
    )
    text = Path("output/model_debug.xml").read_text()
    assert {element.tag for element in ElementTree.fromstring(text).iter()} == {"debug", "table"}
    theirs = vela_run(model, accelerator, "--enable-debug-db").files["model_debug.xml"].decode()
    for name in ("source", "optimised", "cmdstream", "queue"):
        assert set(debug_table(text, name)[0]) <= set(debug_table(theirs, name)[0])
    sources = action_sources(text, [family_of(island.accelerator).timing.decode_commands(island.words)])
    timing = replay([island.words], resolve_target(accelerator, None, None, []).hardware, sources)
    convolutions = {at for at, each in enumerate(source.main.operators) if each.name == "CONV_2D"}
    assert convolutions <= {layer.source for layer in timing.layers if layer.cycles}
