"""Windows, products, reductions and data movement, against the reference model."""

import numpy as np
import pytest

from tests.support.graphs.tosa_cases import ROUNDINGS, check, random_constant, scale_by
from tests.support.tosa import TosaBuilder

SEEDS = range(8)


def zero_point(rng, type_name):
    return int(rng.integers(-128, 128)) if type_name == "INT8" else 0


def random_window(rng, most_stride, most_dilation, overhang=0):
    """TOSA wants the last window to end where the padded input does."""
    while True:
        taps, count = rng.integers(1, 5, 2), rng.integers(1, 7, 2)
        stride, dilation = rng.integers(1, most_stride + 1, 2), rng.integers(1, most_dilation + 1, 2)
        span = (taps - 1) * dilation + 1
        pad = rng.integers(0, np.repeat(span, 2) + overhang)
        size = (count - 1) * stride + span - pad[::2] - pad[1::2]
        if size.min() > 0:
            return (values.tolist() for values in (taps, stride, dilation, pad, size, count))


def weighted(graph, rng, name, source, weight_shape, shape, *attributes):
    accumulator = "INT32" if source.type == "INT8" else "INT48"
    operands = [
        source,
        random_constant(graph, rng, weight_shape),
        random_constant(graph, rng, rng.choice([1, shape[3], shape[3]]), accumulator, 5000),
        graph.constant(zero_point(rng, source.type), source.type),
        graph.constant(rng.choice([0, 0, -128, 5]), "INT8"),
    ]
    return graph.operator(name, operands, *attributes, False, accumulator, shape=shape, to=accumulator)


def finished(graph, rng, result, type_name, real):
    """Rescaled, per channel or not, and clamped."""
    reals = real * rng.uniform(0.2, 2, result.shape[-1] if rng.integers(2) else None)
    scaled = scale_by(graph, result, type_name, reals, (0, zero_point(rng, type_name)), rounding=rng.choice(ROUNDINGS))
    return graph.clamp(scaled, -100, 120) if type_name == "INT8" else graph.clamp(scaled, -20000, 30000)


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("name", ["CONV2D", "DEPTHWISE_CONV2D"])
@pytest.mark.parametrize("type_name", ["INT8", "INT16"])
def test_convolution(name, type_name, seed):
    rng, graph, is_native = np.random.default_rng(seed), TosaBuilder(), seed < 3
    taps, stride, dilation, pad, size, count = random_window(rng, *((3, 2) if is_native else (5, 4, 2)))
    batch, multiplier = (1, 1) if is_native else rng.integers(1, 4, 2)
    depth = int(rng.integers(1, 20))
    weights = (depth * multiplier, *taps, depth) if name == "CONV2D" else (*taps, depth, multiplier)
    source = graph.input((batch, *size, depth), type_name)
    result = weighted(graph, rng, name, source, weights, (batch, *count, depth * multiplier), pad, stride, dilation)
    passes = check(graph, finished(graph, rng, result, type_name, 1e-3))
    assert passes == 1 or not is_native


@pytest.mark.parametrize("seed", range(16))
def test_transposed_convolution(seed):
    rng, graph = np.random.default_rng(seed), TosaBuilder()
    taps, size = rng.integers(1, 5, 2), rng.integers(4, 7, 2)
    stride, pad = rng.integers(1, 4, 2) if seed % 2 else np.array([2, 2]), rng.integers(1 - np.repeat(taps, 2), 3)
    shape = (1, *((size - 1) * stride + pad[::2] + pad[1::2] + taps), 5)
    source = graph.input((1, *size, 3), "INT16" if seed % 4 == 3 else "INT8")
    result = weighted(graph, rng, "TRANSPOSE_CONV2D", source, (5, *taps, 3), shape, pad.tolist(), stride.tolist())
    check(graph, finished(graph, rng, result, source.type, 1e-3))


def test_an_accumulator_that_two_operators_read_is_stored():
    rng, graph = np.random.default_rng(0), TosaBuilder()
    shape = (1, 5, 4, 9)
    result = weighted(graph, rng, "CONV2D", graph.input(shape), (9, 3, 3, 9), shape, [1] * 4, [1, 1], [1, 1])
    check(graph, result, scale_by(graph, result, "INT8", rng.uniform(1e-4, 2e-3, 9), (0, 7)))


def test_four_bit_weights():
    rng, graph = np.random.default_rng(0), TosaBuilder()
    operands = [graph.input((1, 3, 3, 5)), random_constant(graph, rng, (3, 1, 1, 5), "INT4", 7)]
    operands += [graph.constant(0, type_name) for type_name in ("INT32", "INT8", "INT4")]
    attributes = [0] * 4, [1, 1], [1, 1], False, "INT32"
    assert check(graph, graph.operator("CONV2D", operands, *attributes, shape=(1, 3, 3, 3), to="INT32")) == 1


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("type_name", ["INT8", "INT16"])
def test_pools(type_name, seed):
    rng, graph = np.random.default_rng(seed), TosaBuilder()
    taps, stride, _, pad, size, count = random_window(rng, 3, 1)
    source, shape = graph.input((1, *size, 21), type_name), (1, *count, 21)
    zero_points = [graph.constant(zero_point(rng, type_name), type_name) for _ in range(2)]
    largest = graph.operator("MAX_POOL2D", [source], taps, stride, pad, "PROPAGATE", shape=shape)
    average = graph.operator("AVG_POOL2D", [source, *zero_points], taps, stride, pad, "INT32", shape=shape)
    check(graph, largest, average)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize(("type_name", "is_constant"), [("INT8", False), ("INT8", True), ("INT16", True)])
def test_matrix_product(type_name, is_constant, seed):
    rng, graph = np.random.default_rng(seed), TosaBuilder()
    batch, rows, depth, columns = rng.integers(1, (4, 8, 30, 8))
    left = graph.input((batch, rows, depth), type_name)
    shape = (batch, depth, columns)
    right = random_constant(graph, rng, shape, type_name) if is_constant else graph.input(shape, type_name)
    zero_points = [graph.constant(zero_point(rng, type_name), type_name) for _ in range(2)]
    accumulator = "INT32" if type_name == "INT8" else "INT48"
    result = graph.operator("MATMUL", [left, right, *zero_points], shape=(batch, rows, columns), to=accumulator)
    if type_name == "INT8":
        result = graph.reshape(result, batch * rows, columns)
    check(graph, finished(graph, rng, result, type_name, 1e-3) if seed or type_name == "INT16" else result)


@pytest.mark.parametrize(("depth", "columns", "is_rescaled"), [(19, 23, False), (70, 17, False), (70, 17, True)])
def test_matrix_product_on_the_mac_array(depth, columns, is_rescaled):
    rng, graph = np.random.default_rng(depth), TosaBuilder()
    operands = [graph.input(shape, "INT8") for shape in ((2, 15, depth), (2, depth, columns))]
    operands += [graph.constant(value, "INT8") for value in (-128, 127)]
    result = graph.operator("MATMUL", operands, shape=(2, 15, columns), to="INT32")
    result = finished(graph, rng, result, "INT8", 1e-4) if is_rescaled else result
    assert check(graph, result) > 20  # most of them write the weights


def reduced(graph, name, source, axis):
    shape = (*source.shape[:axis], *(() if name == "ARGMAX" else (1,)), *source.shape[axis + 1 :])
    attributes = (axis, "PROPAGATE") if name.endswith(("MAX", "MIN")) else (axis,)
    return graph.operator(name, [source], *attributes, shape=shape, to="INT32" if name == "ARGMAX" else None)


@pytest.mark.parametrize(
    ("name", "type_name"),
    [
        *((name, type_name) for name in ("REDUCE_MAX", "REDUCE_MIN") for type_name in ("INT8", "INT16", "INT32")),
        ("REDUCE_SUM", "INT32"),
        ("REDUCE_ALL", "BOOL"),
        ("REDUCE_ANY", "BOOL"),
        ("ARGMAX", "INT8"),
    ],
)
def test_reduction_along_every_axis(name, type_name):
    graph = TosaBuilder()
    source = graph.input((2, 7, 1, 6, 5), type_name)
    check(graph, *(reduced(graph, name, source, axis) for axis in range(5)), most=10**8)


@pytest.mark.parametrize("axes", [(1, 2), (2, 1), (1,), (2,), (3,), (2, 3), (0, 1)])
@pytest.mark.parametrize("type_name", ["INT8", "INT16"])
def test_a_mean_is_one_pass(type_name, axes):
    rng, graph = np.random.default_rng(len(axes)), TosaBuilder()
    source = graph.input((1, 7, 5, 19), type_name)
    total = scale_by(graph, source, "INT32", 1.0, (zero_point(rng, type_name), 0))
    for axis in axes:
        total = reduced(graph, "REDUCE_SUM", total, axis)
    assert check(graph, scale_by(graph, total, type_name, 0.03, (0, zero_point(rng, type_name)))) == 1


@pytest.mark.parametrize(
    ("source_type", "result_type", "shape", "real", "passes"),
    [
        ("INT8", "INT16", (1, 7, 5, 19), 0.7, 1),
        ("INT8", "INT16", (1, 70, 5, 19), 0.7, 2),
        ("INT8", "INT16", (1, 60, 70, 3), 0.05, 2),
        ("INT16", "INT8", (1, 7, 5, 19), 0.001, 2),
        ("INT16", "INT8", (1, 7, 5, 19), 0.7, 2),
    ],
)
@pytest.mark.parametrize("rounding", ROUNDINGS)
def test_a_sum_to_another_type_is_no_pool_that_changes_type(source_type, result_type, shape, real, passes, rounding):
    rng, graph = np.random.default_rng(0), TosaBuilder()
    total = scale_by(graph, graph.input(shape, source_type), "INT32", 1.0, (zero_point(rng, source_type), 0))
    total = reduced(graph, "REDUCE_SUM", reduced(graph, "REDUCE_SUM", total, 1), 2)
    result = scale_by(graph, total, result_type, real, (0, zero_point(rng, result_type)), rounding=rounding)
    assert check(graph, result) == passes


@pytest.mark.parametrize("type_name", ["BOOL", "INT8", "INT16", "INT32"])
@pytest.mark.parametrize("is_constant", [False, True])
def test_data_movement(type_name, is_constant):
    rng, graph = np.random.default_rng(1), TosaBuilder()
    source = random_constant(graph, rng, (2, 5, 6), type_name) if is_constant else graph.input((2, 5, 6), type_name)
    part = graph.operator("SLICE", [source, graph.shape(1, 2, 1), graph.shape(1, 3, 4)], shape=(1, 3, 4))
    padding = [part, graph.shape(1, 0, 0, 2, 1, 2), graph.constant(1, type_name)]
    padded = graph.operator("PAD", padding, shape=(2, 5, 7))
    joined = graph.operator("CONCAT", [padded, source, padded], 2, shape=(2, 5, 20))
    turned = graph.operator("TRANSPOSE", [joined], [2, 0, 1], shape=(20, 2, 5))
    mirrored = graph.operator("REVERSE", [graph.reshape(turned, 4, 50)], 0)
    tiled = graph.operator("TILE", [part, graph.shape(2, 1, 3)], shape=(2, 3, 12))
    check(graph, mirrored, tiled, graph.operator("IDENTITY", [source]), part, inputs=[] if is_constant else None)


@pytest.mark.parametrize("indices", [[[4, 0, 0, 2]] * 2, [[1, 2, 3], [4, 4, 0]]])
@pytest.mark.parametrize("is_constant", [False, True])
def test_gather_by_constant_indices(indices, is_constant):
    graph = TosaBuilder()
    source = random_constant(graph, np.random.default_rng(0), (2, 5, 3)) if is_constant else graph.input((2, 5, 3))
    check(graph, graph.operator("GATHER", [source, graph.constant(indices, "INT32")], shape=(2, len(indices[0]), 3)))


@pytest.mark.parametrize("shape", [(2, 5, 3, 4), (10, 12)])
def test_gather_from_flattened_data(shape):
    graph = TosaBuilder()
    operands = [graph.reshape(graph.input(shape), 2, 5, 12), graph.constant([[3, 1]] * 2, "INT32")]
    check(graph, graph.operator("GATHER", operands, shape=(2, 2, 12)))


def test_a_converted_channel_shuffle_stays_a_view():
    graph = TosaBuilder()
    planes = graph.operator("TRANSPOSE", [graph.input((1, 5, 3, 8))], [0, 3, 1, 2], shape=(1, 8, 5, 3))
    halves = graph.operator("TRANSPOSE", [graph.reshape(planes, 4, 2, 15)], [1, 0, 2], shape=(2, 4, 15))
    odd = graph.operator("GATHER", [graph.reshape(halves, 1, 2, 60), graph.constant([[1]], "INT32")], shape=(1, 1, 60))
    result = graph.operator("TRANSPOSE", [graph.reshape(odd, 1, 4, 5, 3)], [0, 2, 3, 1], shape=(1, 5, 3, 4))
    assert check(graph, result) == 1


RESIZES = {
    "doubled, half-pixel": ((4, 2, 4, 2), (-1, -1), (1, 1)),
    "doubled, corner": ((2, 1, 2, 1), (0, 0), (1, 1)),
    "4 by 3, half-pixel": ((8, 2, 6, 2), (-3, -2), (3, 2)),
    "aligned corners": ((11, 4, 7, 3), (0, 0), (0, 0)),
    "shrunk": ((2, 4, 2, 3), (1, 0), (1, 0)),
}


@pytest.mark.parametrize("geometry", RESIZES)
@pytest.mark.parametrize("mode", ["NEAREST", "BILINEAR"])
@pytest.mark.parametrize("type_name", ["INT8", "INT16"])
def test_resize(type_name, mode, geometry):
    rng, graph, (scale, offset, border) = np.random.default_rng(2), TosaBuilder(), RESIZES[geometry]
    sizes = [
        ((size - 1) * scale[2 * i] - offset[i] + border[i]) // scale[2 * i + 1] + 1 for i, size in enumerate((5, 4))
    ]
    operands = [graph.input((1, 5, 4, 3), type_name), graph.shape(*scale), graph.shape(*offset), graph.shape(*border)]
    to = type_name if mode == "NEAREST" else {"INT8": "INT32", "INT16": "INT48"}[type_name]
    result = graph.operator("RESIZE", operands, mode, shape=(1, *sizes, 3), to=to)
    if mode == "BILINEAR":
        result = finished(graph, rng, result, type_name, 1 / (scale[0] * scale[2]))
    passes = check(graph, result)
    assert passes == 1 or (mode, geometry) != ("NEAREST", "doubled, half-pixel")
