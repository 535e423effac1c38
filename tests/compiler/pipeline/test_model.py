import hashlib
import os
from dataclasses import replace

import pytest

from compiler.formats.tflite.model import Signature
from compiler.formats.tflite.writer import write_tflite
from compiler.ir.verify_passes import pass_faults
from compiler.pipeline.model import load_model
from compiler.support.errors import InputError
from tests.support.accelerators import U55
from tests.support.damage import damaged_copies
from tests.support.graphs.passes import RandomModel, assert_lowers_exactly
from tests.support.graphs.random_graphs import random_model
from tests.support.shared import shared_model


@pytest.mark.parametrize(
    ("name", "cause", "cure"),
    [
        ("float32_resnet8", "not quantised: it computes in floating point", "full integer quantisation"),
        ("float16_weights_ssd_mobilenet_v3", "not quantised", "full integer quantisation"),
        ("hybrid_kws_dscnn", "only its weights are integers", "full integer quantisation"),
        ("vela_compiled_person_detect", "already compiled for an Ethos-U", "file that went into that compiler"),
        ("edgetpu_compiled_mobilenet_v1", "already compiled for an Edge TPU", "file that went into that compiler"),
        ("git_lfs_pointer", "Git LFS pointer", "git lfs pull"),
    ],
)
def test_a_refusal_gives_the_file_the_cause_and_the_cure(name, cause, cure):
    with pytest.raises(InputError, match=f"^given.tflite: .*{cause}.*{cure}"):
        load_model(shared_model(f"awkward/{name}").read_bytes(), "given.tflite")


def test_shapes_that_disagree_are_refused():
    m = RandomModel(0)
    with pytest.raises(InputError, match=r"operator 0 \(RESHAPE\) cannot turn \[2, 3\] into \[7\]"):
        load_model(m.to_bytes(m.reshape(m.data((2, 3)), (7,))), "model.tflite")


@pytest.mark.parametrize("seed", range(int(os.environ.get("LOWERING_SEEDS", "2"))))
def test_a_damaged_file_is_refused_or_lowers_soundly(seed):
    outcomes = set()
    for data in damaged_copies(random_model(seed, steps=4, max_side=6, extended=True), 150, seed):
        try:
            graph = load_model(data, "model.tflite").lowered(U55).graph
        except InputError:
            outcomes.add("refused")
        else:
            outcomes.add("lowered")
            if all(storage.size_bytes < 2**20 for step in graph.passes for storage in step.writes):
                assert list(pass_faults(graph)) == []
    assert outcomes == {"refused", "lowered"}


def test_operators_and_hash():
    data = shared_model("awkward/float_io_ad01").read_bytes()
    model = load_model(data, "model.tflite")
    quantise, layer, *_ = model.operators(U55)
    assert model.sha256 == hashlib.sha256(data).hexdigest()
    assert (quantise.kind, "float32" in quantise.cpu_reason) == ("QUANTIZE", True)
    assert (layer.index, layer.kind, layer.cpu_reason, layer.mac_count) == (1, "FULLY_CONNECTED", None, 640 * 128)
    assert (layer.input_elements, layer.output_elements, layer.constant_bytes) == (640, 128, 640 * 128 + 4 * 128)


def test_float_edges_go_and_signatures_follow():
    m = RandomModel(0)
    real = m.input((1, 3, 3, 2), "float32")
    layer = m.layer(m.operator("QUANTIZE", [real], dtype="int8", **m.quantisation()), 4)
    result = m.operator("DEQUANTIZE", [layer], dtype="float32")
    signature = Signature("serve", 0, (("x", real.index),), (("y", result.index),))
    model = load_model(write_tflite(replace(m.to_model(result), signatures=(signature,))), "model.tflite")
    bare = model.without_float_edges()
    main = bare.container.model.main
    assert [operator.kind for operator in bare.operators(U55)] == ["CONV_2D"]
    assert bare.container.model.signatures == (Signature("serve", 0, (("x", *main.inputs),), (("y", *main.outputs),)),)
    assert bare.without_float_edges() is bare
    assert_lowers_exactly(write_tflite(bare.container.model))


def test_a_float_input_with_another_reader_stays():
    m = RandomModel(0)
    real = m.input((4,), "float32")
    whole = m.operator("ABS", [m.operator("QUANTIZE", [real], dtype="int8", **m.quantisation())])
    model = load_model(m.to_bytes(whole, m.operator("NEG", [real])), "model.tflite")
    assert model.without_float_edges() is model
