"""Whatever happens to a file, reading it gives a usable model or an InputError."""

from dataclasses import replace

import numpy as np
import pytest

from compiler.formats.driver_payload import pack_payload
from compiler.formats.tflite.builder import ModelBuilder
from compiler.formats.tflite.compiled import arena_plan, arena_plan_metadata, npu_operators
from compiler.formats.tflite.model import Signature
from compiler.formats.tflite.reader import read_tflite
from compiler.formats.tflite.writer import write_tflite
from compiler.formats.tosa.reader import read_tosa
from compiler.support.errors import InputError
from tests.support.accelerators import U55_U65_ACCELERATORS
from tests.support.damage import damaged_copies
from tests.support.tosa import TosaBuilder


def small_tflite():
    """Nearly all structure, so that damage rarely lands in weights."""
    builder = ModelBuilder()
    features = builder.conv(builder.input((1, 4, 4, 1), scale=0.1), np.ones((2, 1, 1, 1), np.int8), [0.1, 0.2])
    builder.append("VAR_HANDLE", [], [builder.tensor((), "int32")], shared_name="state")
    builder.append("CALL_ONCE", [], [], init_subgraph_index=0)
    payload = np.frombuffer(pack_payload([0xFFFF0000], U55_U65_ACCELERATORS["ethos-u55-32"]), np.uint8)
    output = builder.operator(
        "ethos-u", [payload, payload, features, features, builder.reshape(features, (1, 32))], (1,)
    )
    model = builder.to_model(output)
    plan = arena_plan_metadata([[0] * len(model.main.tensors)])
    return write_tflite(replace(model, metadata=(plan,), signatures=(Signature("main", 0, (("in", 0),), ()),)))


def small_tosa():
    graph = TosaBuilder()
    graph.constant([1, 2, 3], "INT4"), graph.constant([1, 2], "INT48")
    pooled = graph.operator("MAX_POOL2D", [graph.input((1, 2, 2, 1))], [1, 1], [1, 1], [0] * 4, "PROPAGATE")
    return graph.to_bytes(graph.reshape(graph.clamp(graph.rescale(pooled, "INT8", 1 << 30, 31), -5, 5), 4))


def use_tflite(data):
    model = read_tflite(data)
    assert len(read_tflite(write_tflite(model)).main.tensors) == len(model.main.tensors)
    for tensor in model.main.tensors:
        assert tensor.data is None or tensor.type.dtype is None or tensor.array().shape == tensor.shape
    return npu_operators(model), arena_plan(model)


@pytest.mark.parametrize(("make", "use"), [(small_tflite, use_tflite), (small_tosa, read_tosa)])
def test_damage_raises_nothing_but_input_error(make, use):
    data, refused = make(), 0
    use(data)
    for copy in damaged_copies(data, 1000):
        try:
            use(copy)
        except InputError:
            refused += 1
    assert 200 < refused < 1000


@pytest.mark.parametrize(("make", "read"), [(small_tflite, read_tflite), (small_tosa, read_tosa)])
def test_a_file_that_is_cut_short_is_refused(make, read):
    data = make()
    # The last bytes may be padding, or a name that nobody needs.
    for length in range(0, len(data) - 32, 7):
        with pytest.raises(InputError, match=r"truncated|empty"):
            read(data[:length])
