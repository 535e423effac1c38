"""The rewrites that only the Ethos-U85 has. `ALSO_ON_U85=1` runs the tests of all the others on it."""

import numpy as np
import pytest

from compiler.ir.passes import Kind
from compiler.lowering.rules import softmax
from compiler.npu.u85.rules import operations, reduction
from compiler.npu.u85.rules.matmul import native_product, product_of_words
from compiler.npu.u85.rules.resize import native_bilinear, native_nearest
from tests.support.accelerators import U85
from tests.support.graphs.passes import RandomModel, npu_passes, seeded
from tests.support.graphs.tosa_cases import check, scale_by
from tests.support.tosa import TosaBuilder


def kinds(graph):
    return [[link.kind for link in each.chain or (each,)] for each in npu_passes(graph)]


def image(model, most=9):
    return model.data((1, *model.sizes(2, 3, most), model.size(2, 24)))


@seeded
@pytest.mark.parametrize(
    ("name", "rewrite"), [("RESIZE_BILINEAR", native_bilinear), ("RESIZE_NEAREST_NEIGHBOR", native_nearest)]
)
def test_a_resize_by_any_ratio_is_one_operation(name, rewrite, seed):
    model = RandomModel(seed, ("int8", "int16") if rewrite is native_nearest else ("int8",))
    data, options = image(model), ({}, {"align_corners": True}, {"half_pixel_centers": True})[seed % 3]
    size = [side + model.size(2, 20) for side in data.shape[1:3]]
    output = model.operator(name, [data, size], (1, *size, data.shape[3]), **options)
    assert kinds(model.check(output, rewrite=rewrite, family=U85)) == [[Kind.RESIZE]]


@seeded
@pytest.mark.parametrize("name", ["ARG_MAX", "ARG_MIN"])
def test_the_place_of_an_extremum(name, seed):
    model = RandomModel(seed, ("int8", "uint8"))
    data, axis, is_long = image(model), 3 - seed % 3, seed % 2
    output = model.tensor([size for at, size in enumerate(data.shape) if at != axis], "int64" if is_long else "int32")
    model.append(name, [data, np.int32(axis)], [output], output_type=4 if is_long else 2)
    assert kinds(model.check(output, rewrite=reduction.native_argmax, family=U85))[-1] == [Kind.ARG_MAX]


def test_a_minimum_is_one_pool():
    model = RandomModel(0)
    data = image(model)
    output = model.operator("REDUCE_MIN", [data, [1, 2]], (1, data.shape[3]))
    assert kinds(model.check(output, rewrite=reduction.minimum_by_pooling, family=U85)) == [[Kind.MIN_POOL]]


@pytest.mark.parametrize("depth", [31, 32, 137])
def test_the_largest_of_many_channels(depth):
    model = RandomModel(depth)
    output = model.operator("REDUCE_MAX", [model.data((1, 7, 6, depth)), [3]], (1, 7, 6))
    graph = model.check(output, rewrite=reduction.halve_between_bricks, family=U85)
    assert all(each.ifm2.offset % 16 == 0 for each in npu_passes(graph) if each.ifm.storage.shape.depth >= 32)


def test_extrema_of_int32():
    model = RandomModel(0)
    larger = model.operator("MAXIMUM", [model.input((3, 7, 5), "int32") for _ in range(2)])
    model.check(model.operator("REDUCE_MIN", [larger, [1]], (3, 5)), rewrite=reduction.wide_extremum, family=U85)


@seeded
def test_a_layer_writes_the_matrix_of_a_product_transposed(seed):
    model = RandomModel(seed, ("int8", "int16"))
    rows, inner, columns = model.sizes(3, 2, 70)
    right = model.layer(model.data((1, 1, inner, 8)), columns)
    operands = [model.data((1, 1, rows, inner)), right]
    output = model.operator("BATCH_MATMUL", operands, (1, 1, rows, columns), **model.quantisation(100))
    graph = model.check(output, rewrite=product_of_words if seed % 2 else native_product, family=U85)
    assert kinds(graph) == [[Kind.CONV], [Kind.MATMUL]]
    assert npu_passes(graph)[0].ofm.channel_stride != 1


@pytest.mark.parametrize("constant", [0, 1])
def test_a_batch_of_products_of_words_with_a_constant(constant):
    model = RandomModel(constant, ("int16",))
    operands = [(model.known if at == constant else model.data)(shape) for at, shape in enumerate([(3, 9, 5), (9, 7)])]
    output = model.operator("BATCH_MATMUL", operands, (3, 5, 7), adj_x=True, **model.quantisation(100))
    model.check(output, rewrite=product_of_words, family=U85)


def test_a_residual_block_ends_in_a_chain_of_at_most_four():
    model = RandomModel(1, ("int16",))
    data = image(model)
    value = model.operator("ADD", [model.layer(data, data.shape[3]), data], **model.quantisation(16))
    for name in ("MUL", "SUB", "MUL"):
        value = model.operator(name, [value, model.known((), span=2)], **model.quantisation(16))
    assert kinds(model.check(value, family=U85)) == [[Kind.CONV, Kind.ADD, Kind.MUL, Kind.SUB], [Kind.MUL]]


def test_a_result_that_something_else_reads_is_not_chained():
    model = RandomModel(0)
    data = image(model)
    layer = model.layer(data, data.shape[3])
    total = model.operator("ADD", [layer, data], **model.quantisation(16))
    assert kinds(model.check(total, layer, family=U85)) == [[Kind.CONV], [Kind.ADD]]


@seeded
def test_operands_of_one_scale(seed):
    model = RandomModel(seed)
    first = image(model)
    second = model.input(first.shape, first.dtype, first.scale, first.zero_point)
    output = model.operator("SUB", [first, second], **model.quantisation(16))
    model.check(output, rewrite=operations.add_whole_factors, family=U85)


@seeded
def test_an_average_over_an_odd_window(seed):
    model = RandomModel(seed)
    output = model.pool("AVERAGE_POOL_2D", image(model), (3, 3))
    model.check(output, rewrite=operations.shorten_multipliers, family=U85)


@pytest.mark.parametrize(("name", "scale"), [("TANH", 2**-15), ("LOGISTIC", 2**-15)])
def test_squashing_words(name, scale):
    model = RandomModel(0, ("int16",))
    output = model.operator(name, [model.data((1, 64, 64, 8), span=24)], scale=scale)
    model.check(output, rewrite=operations.tabulate_squashing, family=U85)


def test_a_softmax_whose_reciprocal_saturates(monkeypatch):
    monkeypatch.setattr(softmax, "_doubling_is_harmless", lambda *_: False)
    model = RandomModel(0)
    model.check(model.softmax(model.data((50, 3), 400)), rewrite=operations.double_without_overflow, family=U85)


@pytest.mark.parametrize(
    ("mode", "scale", "offset", "border"),
    [
        ("NEAREST", (4, 2, 4, 2), (-1, -1), (1, 1)),
        ("NEAREST", (11, 4, 7, 3), (0, 0), (0, 0)),
        ("BILINEAR", (4, 2, 8, 2), (-1, -3), (1, 3)),
    ],
)
def test_a_tosa_resize_is_one_operation(mode, scale, offset, border):
    graph = TosaBuilder()
    sizes = [((n - 1) * scale[2 * i] - offset[i] + border[i]) // scale[2 * i + 1] + 1 for i, n in enumerate((5, 4))]
    operands = [graph.input((1, 5, 4, 3), "INT8"), graph.shape(*scale), graph.shape(*offset), graph.shape(*border)]
    result = graph.operator("RESIZE", operands, mode, shape=(1, *sizes, 3), to="INT8" if mode == "NEAREST" else "INT32")
    if mode == "BILINEAR":
        result = scale_by(graph, result, "INT8", 1 / 32, rounding="SINGLE_ROUND")
    assert check(graph, result, on_u85=True) == 1


def test_a_tosa_sum_of_any_two_scales_is_one_operation():
    """By add_both_rescaled."""
    graph = TosaBuilder()
    shifted = [scale_by(graph, graph.input((1, 9, 9, 16), "INT8"), "INT32", 2**20, (7, 0)) for _ in range(2)]
    terms = [scale_by(graph, each, "INT32", real) for each, real in zip(shifted, (0.1017, 0.3113), strict=True)]
    total = scale_by(graph, graph.operator("ADD", terms), "INT8", 2**-19, (0, -3))
    assert check(graph, total, on_u85=True) == 1


def test_unsigned_words_of_tosa():
    """Their zero point of 32768 takes centre_wide_inputs on the way in, and add_far_zero_point on the way out."""
    graph = TosaBuilder()
    signed = scale_by(graph, graph.input((1, 9, 9, 16), "INT16"), "INT16", 0.9, (-32768, 0), unsigned=(1, 0))
    check(graph, scale_by(graph, signed, "INT16", 1.1, (0, -32768), unsigned=(0, 1)), on_u85=True)


@pytest.mark.parametrize("name", ["BITWISE_AND", "BITWISE_OR", "BITWISE_XOR", "EQUAL", "GREATER", "GREATER_EQUAL"])
def test_tosa_logic(name):
    graph = TosaBuilder()
    operands = [graph.input(shape, "INT32") for shape in ((6, 1), (1, 6))]
    values = np.array([-(2**31), -5, 0, 5, 0x5555, 2**31 - 1], np.int32)
    result = graph.operator(name, operands, shape=(6, 6), to="INT32" if "BITWISE" in name else "BOOL")
    check(graph, result, inputs=[values.reshape(each.shape) for each in operands], on_u85=True)


def test_tosa_division_choice_and_shift():
    graph = TosaBuilder()
    data, flags = graph.input((4, 6), "INT32"), graph.input((4, 6), "BOOL")
    quotients = graph.operator("INTDIV", [data, graph.constant([[-9, -2, 1, 2, 3, 1000]], "INT32")])
    amounts = graph.constant([[0, 1, 2, 15, 30, 31]], "INT32")
    shifted = graph.operator("ARITHMETIC_RIGHT_SHIFT", [data, amounts], False)
    check(graph, graph.operator("SELECT", [flags, quotients, shifted], to="INT32"), on_u85=True)
