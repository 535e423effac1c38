"""Scales and sizes that no converter writes, as fuzzing found them. Each lowers, stays on the CPU or is refused."""

import contextlib
import itertools
import tracemalloc

import numpy as np
import pytest

from compiler.formats.tflite.builder import ModelBuilder
from compiler.frontends.tflite.translations import TRANSLATIONS
from compiler.support.errors import InputError
from tests.support.graphs.passes import cpu_reasons, lowered_graph, npu_passes
from tests.support.schedules import compiled

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


@pytest.mark.parametrize(
    ("name", "dtype"),
    [
        *((name, "int8") for name in ("QUANTIZE", "LOGISTIC", "TANH", "RSQRT", "SQRT", "EXP", "ELU", "HARD_SWISH")),
        *((name, "int16") for name in ("QUANTIZE", "LOG", "GELU")),
        ("CONCATENATION", "uint8"),
    ],
)
def test_any_pair_of_scales(name, dtype):
    for scales in itertools.product((1e-45, 2e-20, 0.1, 1e10, 3e38), repeat=2):
        builder = ModelBuilder()
        data = builder.input((1, 4), dtype, scales[0], 0)
        reasons = cpu_reasons(lowered_graph(builder.to_bytes(builder.operator(name, [data], scale=scales[1]))))
        assert any("one scale from" in reason for reason in reasons) == bool({1e-45, 3e38} & set(scales)), scales


@pytest.mark.parametrize(
    ("name", "operand"),
    [
        ("RESIZE_BILINEAR", [2**24, 2]),
        ("RESIZE_NEAREST_NEIGHBOR", [2**24, 2]),
        ("TILE", [1, 2**23, 1, 1]),
        ("MIRROR_PAD", [[0, 0], [0, 2**24 - 2], [0, 0], [0, 0]]),
    ],
)
def test_an_enormous_side_stays_on_the_cpu(name, operand):
    builder = ModelBuilder()
    output = builder.operator(name, [builder.input((1, 2, 2, 1), scale=0.1), operand], (1, 2**24, 2, 1))
    [reason] = cpu_reasons(lowered_graph(builder.to_bytes(output)))
    assert "65536" in reason


@pytest.mark.parametrize("scale", [float("nan"), float("inf"), 0.0, -1.0])
def test_a_resize_ignores_its_scales(scale):
    builder = ModelBuilder()
    output = builder.operator("RESIZE_BILINEAR", [builder.input((1, 2, 2, 1), scale=scale), [4, 4]], (1, 4, 4, 1))
    activation = npu_passes(lowered_graph(builder.to_bytes(output)))[-1].activation
    assert (activation.lowest, activation.highest) == (-128, 127)


@pytest.mark.parametrize("shape", [(0, 2, 2, 2), (1, 2, 0, 2), (0,)])
def test_an_empty_tensor_compiles_to_nothing(shape):
    builder = ModelBuilder()
    compilation = compiled(builder.to_bytes(builder.operator("RELU", [builder.input(shape, scale=0.1)])), steps=2)
    assert compilation.staircase.steps[0].footprint.arena_bytes == 0 and compilation.export(0)


def test_an_enormous_number_of_matrix_products_stays_on_the_cpu():
    builder = ModelBuilder()
    data = builder.input((2**24, 2, 2), scale=0.1)
    [reason] = cpu_reasons(lowered_graph(builder.to_bytes(builder.operator("BATCH_MATMUL", [data, data]))))
    assert "the number of matrices must be at most 4096" in reason


def test_an_operator_without_an_output_is_refused():
    builder = ModelBuilder()
    data = builder.input((1, 2, 2, 1), scale=0.1)
    builder.append("RESIZE_NEAREST_NEIGHBOR", [data, [4, 4]], [])
    with pytest.raises(InputError, match=r"operator 0 \(RESIZE_NEAREST_NEIGHBOR\) has no output"):
        lowered_graph(builder.to_bytes(data))


@pytest.mark.parametrize("name", sorted(TRANSLATIONS.keys() - {"SPLIT", "SPLIT_V", "UNPACK"}))
def test_no_second_output_is_dropped_or_crashes(name):
    for inputs in (1, 2):
        builder = ModelBuilder()
        data, *outputs = (make((1, 2, 2, 1), "int8", 0.1) for make in (builder.input, builder.tensor, builder.tensor))
        builder.append(name, [data] * inputs, outputs)
        with contextlib.suppress(InputError):
            assert len(cpu_reasons(lowered_graph(builder.to_bytes(*outputs)))) == 1


def lowered_in_little_memory(data):
    tracemalloc.start()
    try:
        graph = lowered_graph(data)
        assert tracemalloc.get_traced_memory()[1] < 16 << 20
    finally:
        tracemalloc.stop()
    return graph


@pytest.mark.parametrize("length", [32_000, 2**30])
def test_reversing_a_long_axis_stays_on_the_cpu(length):
    builder = ModelBuilder()
    output = builder.operator("REVERSE_V2", [builder.input((1, length), scale=0.1), [1]])
    assert cpu_reasons(lowered_in_little_memory(builder.to_bytes(output))) == [
        f"the number of views along one axis must be at most 20000; here it is {length}"
    ]


def test_a_slice_of_an_enormous_axis_is_checked_at_its_ends():
    def sliced(start):
        builder = ModelBuilder()
        operands = [builder.input((2**29,), scale=0.1), [start], [2**29 - 1]]
        return builder.to_bytes(builder.operator("SLICE", operands, (2**29 - 1,)))

    assert not cpu_reasons(lowered_graph(sliced(1)))
    for start in (-1, 2):
        with pytest.raises(InputError, match="cannot turn"):
            lowered_graph(sliced(start))


def test_an_enormous_fill_is_not_folded():
    builder, shape = ModelBuilder(), (1, 2**13, 2**13, 16)
    filled = builder.operator("FILL", [list(shape), builder.constant(np.int8(3), 0.1)], shape)
    graph = lowered_in_little_memory(builder.to_bytes(builder.operator("MUL", [filled, filled])))
    assert [step.ofm.shape for step in npu_passes(graph)] == [shape[1:]]


def test_widening_an_enormous_depth_stays_on_the_cpu():
    builder = ModelBuilder()
    output = builder.operator("QUANTIZE", [builder.input((2**28,), "int16", 0.1)], dtype="int32", scale=0.1)
    [reason] = cpu_reasons(lowered_in_little_memory(builder.to_bytes(output)))
    assert "must be at most 65536" in reason


def test_a_transposed_convolution_of_an_enormous_stride_stays_on_the_cpu():
    builder, shape = ModelBuilder(), (1, 4000, 4000, 1)
    operands = [list(shape), builder.constant(np.ones((1, 1, 1, 1), np.int8), 0.1), builder.input((1,) * 4, scale=0.1)]
    output = builder.operator("TRANSPOSE_CONV", operands, shape, stride_h=4000, stride_w=4000)
    [reason] = cpu_reasons(lowered_graph(builder.to_bytes(output)))
    assert "the product of the strides must be at most 4096" in reason


@pytest.mark.parametrize(
    ("name", "operands", "shape", "dtype", "cause"),
    [
        ("SHAPE", [], (3,), "int8", "gives a shape of type int8"),
        ("ARG_MAX", [[1, 2]], (300,), "int32", "cannot turn"),
        ("ARG_MIN", [np.zeros(0, np.int32)], (300, 2, 3), "int32", "cannot turn"),
    ],
)
def test_an_operator_that_no_kernel_would_take_is_refused(name, operands, shape, dtype, cause):
    builder = ModelBuilder()
    output = builder.operator(name, [builder.input((300, 2, 3), scale=0.1), *operands], shape, dtype=dtype)
    with pytest.raises(InputError, match=cause):
        lowered_graph(builder.to_bytes(output))


def test_an_enormous_batch_is_refused():
    builder = ModelBuilder()
    output = builder.pool("MAX_POOL_2D", builder.input((2**24, 2, 2, 1), scale=0.1), 2)
    with pytest.raises(InputError, match="operator 0 takes the model past the limit of 20,000 NPU operations"):
        lowered_graph(builder.to_bytes(output))


def test_a_dilation_whose_padding_no_memory_could_hold_stays_on_the_cpu():
    builder = ModelBuilder()
    data, weights = builder.input((1, 15, 3, 1), scale=0.1), np.ones((4, 2, 2, 1), np.int8)
    output = builder.conv(data, weights, 0.01, scale=0.1, padding="SAME", dilation=(2**31 - 1, 65_537))
    [reason] = cpu_reasons(lowered_in_little_memory(builder.to_bytes(output)))
    assert "must have less than 2 GiB" in reason


def test_an_enormous_batch_is_refused_without_being_listed():
    builder = ModelBuilder()
    data = builder.to_bytes(builder.pool("MAX_POOL_2D", builder.input((2**27, 2, 2, 1), scale=0.1), 2))
    tracemalloc.start()
    with pytest.raises(InputError, match=r"20,?000"):
        lowered_graph(data)
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak_bytes < 64 << 20


def test_a_resize_of_millions_of_channels_makes_no_weights():
    builder = ModelBuilder()
    data = builder.input((1, 3, 3, 1 << 22), scale=0.1)
    output = builder.operator("RESIZE_BILINEAR", [data, [24, 16]], (1, 24, 16, 1 << 22))
    [reason] = cpu_reasons(lowered_in_little_memory(builder.to_bytes(output)))
    assert "the depth must be at most 65536" in reason
