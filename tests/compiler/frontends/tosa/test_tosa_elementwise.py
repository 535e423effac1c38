"""Elementwise operators and what fuses with them, against the reference model."""

import numpy as np
import pytest

from tests.support.graphs.tosa_cases import ROUNDINGS, check, every_pair, every_value, random_constant, scale_by
from tests.support.tosa import DTYPES, TosaBuilder

WIDTHS = {"INT8": 8, "INT16": 16, "INT32": 32}
SHAPE = (1, 6, 5, 19)
PAIRS = (1, 256, 16, 16)


def binary(graph, name, first, second, *attributes, shift=0, to=None):
    operands = [first, second, *([graph.constant(shift, "INT8")] if name == "MUL" else [])]
    attributes = ("PROPAGATE",) if name in ("MINIMUM", "MAXIMUM") else attributes
    return graph.operator(name, operands, *attributes, shape=np.broadcast_shapes(first.shape, second.shape), to=to)


def converted_sum(graph, name, sources, scales, rounding="DOUBLE_ROUND"):
    """As converters spell TensorFlow Lite's ADD and SUB."""
    type_name = sources[0].type
    headroom, zero_points = (20, (-7, 100, 12)) if type_name == "INT8" else (15, (0, 0, 0))
    terms = []
    for source, scale, zero_point in zip(sources, scales, zero_points, strict=False):
        is_largest = scale == max(scales)
        term = scale_by(graph, source, "INT32", 2.0 ** (headroom - is_largest), (zero_point, 0))
        terms.append(term if is_largest else scale_by(graph, term, "INT32", scale / max(scales) / 2, rounding=rounding))
    total = binary(graph, name, *terms)
    return scale_by(graph, total, type_name, 1.3 / 2**headroom, (0, zero_points[2]), rounding=rounding)


@pytest.mark.parametrize("name", ["ADD", "SUB"])
@pytest.mark.parametrize("scales", [(0.3, 0.7), (0.9, 0.011), (0.4, 0.4), (0.25, 1.0)])
@pytest.mark.parametrize("type_name", ["INT8", "INT16"])
def test_a_quantised_sum_is_one_pass(name, scales, type_name):
    graph = TosaBuilder()
    inputs, shape, limit = (every_pair(), PAIRS, 120) if type_name == "INT8" else (None, SHAPE, 15000)
    total = converted_sum(graph, name, [graph.input(shape, type_name) for _ in scales], scales)
    # TOSA leaves the widening of a larger int16 undefined.
    assert check(graph, graph.clamp(total, -limit, limit), inputs=inputs, most=2**14 - 1) == 1


@pytest.mark.parametrize("shape", [(1, 1, 1, 19), (1, 6, 1, 1), (1, 1, 1, 1)])
@pytest.mark.parametrize("is_constant", [False, True])
@pytest.mark.parametrize("order", [1, -1])
def test_a_quantised_sum_broadcasts_either_operand(shape, is_constant, order):
    graph = TosaBuilder()
    small = random_constant(graph, np.random.default_rng(0), shape) if is_constant else graph.input(shape)
    assert check(graph, converted_sum(graph, "SUB", [graph.input(SHAPE), small][::order], (0.3, 0.7))) == 1


def test_a_sum_is_fused_across_the_reshape_that_gives_an_operand_its_rank():
    graph = TosaBuilder()
    large = scale_by(graph, graph.input(SHAPE, "INT16"), "INT32", 2.0**14)
    widened = graph.operator("CAST", [graph.input((19,), "INT16")], to="INT32")
    shifted = binary(graph, "LOGICAL_LEFT_SHIFT", widened, graph.constant(15, "INT32"))
    small = graph.reshape(scale_by(graph, shifted, "INT32", 0.0037), 1, 1, 1, 19)
    assert check(graph, scale_by(graph, binary(graph, "SUB", large, small), "INT16", 8e-5)) == 1


@pytest.mark.parametrize(("above", "most_passes"), [(1.0, 1), (1.3, 4)])
def test_a_16_bit_leaky_relu_stays_in_16_bits(above, most_passes):
    graph, values = TosaBuilder(), every_value("INT16")
    source = graph.input(values.shape, "INT16")
    larger = binary(graph, "MAXIMUM", *(scale_by(graph, source, "INT32", real) for real in (above, 0.3)))
    assert check(graph, scale_by(graph, larger, "INT16", 1.0), inputs=[values]) <= most_passes


@pytest.mark.parametrize("name", ["MUL", "MINIMUM", "MAXIMUM"])
@pytest.mark.parametrize("rounding", ROUNDINGS)
@pytest.mark.parametrize("type_name", ["INT8", "INT16"])
def test_a_quantised_product_or_extremum_is_one_pass(name, rounding, type_name):
    graph, zero_points = TosaBuilder(), (-7, 100, 12) if type_name == "INT8" else (0, 0, 0)
    first, second = (
        scale_by(graph, graph.input(shape, type_name), "INT32", 1.0, (zero_point, 0))
        for shape, zero_point in zip((SHAPE, (1, 1, 5, 19)), zero_points, strict=False)
    )
    real = 0.7 / 2 ** WIDTHS[type_name] if name == "MUL" else 1.0
    result = scale_by(
        graph, binary(graph, name, first, second), type_name, real, (0, zero_points[2]), rounding=rounding
    )
    assert check(graph, result) == 1


@pytest.mark.parametrize("source_type", WIDTHS)
@pytest.mark.parametrize("to", WIDTHS)
@pytest.mark.parametrize("channels", [None, 19])
def test_rescale(source_type, to, channels):
    rng, graph = np.random.default_rng(3), TosaBuilder()
    source = graph.input(SHAPE, source_type)
    zero_points = [-9 if name == "INT8" else 0 for name in (source_type, to)]
    reals = 2.0 ** (min(WIDTHS[to], 24) - WIDTHS[source_type]) * rng.uniform(0.05, 1.5, channels)
    outputs = [scale_by(graph, source, to, reals, zero_points, rounding=rounding) for rounding in ROUNDINGS]
    check(graph, *outputs, most=2**28)


@pytest.mark.parametrize(
    ("types", "zero_points", "unsigned"),
    [
        (("INT8", "INT8"), (-128, 5), (True, False)),
        (("INT8", "INT8"), (3, -56), (False, True)),
        (("INT8", "INT16"), (100, 0), (True, False)),
        (("INT16", "INT8"), (0, -128), (False, True)),
        (("INT16", "INT16"), (-32768, 0), (True, False)),
        (("INT16", "INT16"), (0, -32768), (False, True)),
    ],
)
def test_unsigned_rescale(types, zero_points, unsigned):
    graph, values = TosaBuilder(), every_value("INT8") if types[0] == "INT8" else with_extremes("INT16", SHAPE)
    real = 1.1 * 2.0 ** (WIDTHS[types[1]] - WIDTHS[types[0]])
    source = graph.input(values.shape, types[0])
    reals = (real, real * np.linspace(0.5, 1, values.shape[-1]))
    check(
        graph,
        *(scale_by(graph, source, types[1], each, zero_points, unsigned=unsigned) for each in reals),
        inputs=[values],
    )


def test_32_bit_arithmetic():
    graph = TosaBuilder()
    first, second = graph.input((1, 6, 1, 19), "INT32"), graph.input((1, 6, 5, 1), "INT32")
    outputs = [binary(graph, name, first, second) for name in ("ADD", "SUB", "MINIMUM", "MAXIMUM")]
    outputs += [binary(graph, "MUL", first, second, shift=shift) for shift in (29, 31, 45)]
    outputs += [graph.operator(name, [first]) for name in ("ABS", "CLZ", "BITWISE_NOT")]
    check(graph, *outputs, most=2**29)


@pytest.mark.parametrize("type_name", WIDTHS)
def test_product_and_negation_in_each_width(type_name):
    graph = TosaBuilder()
    first, second = graph.input(SHAPE, type_name), graph.input(SHAPE, type_name)
    zero_points = [graph.constant(value * (type_name == "INT8"), type_name) for value in (-20, 31)]
    outputs = [binary(graph, "MUL", first, second, to="INT32"), graph.operator("NEGATE", [first, *zero_points])]
    assert check(graph, *outputs, most=40000) == (31 if type_name == "INT32" else 2)


def test_comparisons_and_logic():
    graph = TosaBuilder()
    first, second = graph.input(SHAPE, "INT32"), graph.input((1, 6, 1, 19), "INT32")
    flags = [binary(graph, name, first, second, to="BOOL") for name in ("EQUAL", "GREATER", "GREATER_EQUAL")]
    other = graph.input(SHAPE, "BOOL")
    flags += [binary(graph, f"LOGICAL_{name}", flags[1], other) for name in ("AND", "OR", "XOR")]
    flags += [graph.operator("LOGICAL_NOT", [other]), graph.operator("CAST", [first], to="BOOL")]
    choices = [[graph.input(SHAPE, type_name) for _ in range(2)] for type_name in ("BOOL", *WIDTHS)]
    chosen = [graph.operator("SELECT", [flags[1], *pair], to=pair[0].type) for pair in choices]
    check(graph, *flags, *chosen, most=2)


def with_extremes(type_name, shape):
    info = np.iinfo(DTYPES[type_name])
    values = np.random.default_rng(4).integers(info.min, info.max, shape, info.dtype, endpoint=True)
    values[..., :6] = info.min, info.min + 1, -1, 0, 1, info.max
    return values


@pytest.mark.parametrize("type_name", WIDTHS)
def test_casts_keep_the_low_bits(type_name):
    graph = TosaBuilder()
    source = graph.input(SHAPE, type_name)
    casts = [graph.operator("CAST", [source], to=to) for to in ("BOOL", *WIDTHS) if to != type_name]
    check(graph, *casts, graph.operator("CAST", casts[:1], to=type_name), inputs=[with_extremes(type_name, SHAPE)])


@pytest.mark.parametrize("type_name", WIDTHS)
@pytest.mark.parametrize("is_constant", [False, True])
def test_shifts_by_every_amount(type_name, is_constant):
    graph, bits = TosaBuilder(), WIDTHS[type_name]
    amounts = np.arange(bits, dtype=DTYPES[type_name]).reshape(bits, 1)
    source = graph.input((bits, 40), type_name)
    amount = graph.constant(amounts, type_name) if is_constant else graph.input(amounts.shape, type_name)
    outputs = [binary(graph, "ARITHMETIC_RIGHT_SHIFT", source, amount, rounds) for rounds in (False, True)]
    outputs += [binary(graph, f"LOGICAL_{side}_SHIFT", source, amount) for side in ("LEFT", "RIGHT")]
    check(graph, *outputs, inputs=[with_extremes(type_name, source.shape), amounts][: 2 - is_constant])


@pytest.mark.parametrize(("spare_bits", "is_one_pass"), [(1, True), (0, False)])
def test_a_shift_that_only_normalises_needs_no_guard(spare_bits, is_one_pass):
    graph = TosaBuilder()
    source = graph.input((1, 31), "INT32")
    amount = binary(graph, "SUB", graph.operator("CLZ", [source]), graph.constant([[spare_bits]], "INT32"))
    passes = check(
        graph, binary(graph, "LOGICAL_LEFT_SHIFT", source, amount), inputs=[1 << np.arange(31, dtype=np.int32)[None]]
    )
    assert (passes == 3) == is_one_pass


def test_a_32_bit_product_that_overflows_keeps_its_low_bits():
    edges = [0, 1, -1, 32767, 32768, -32768, -32769, 46341, 65535, 65536, 2**31 - 32768, 2**31 - 1, -(2**31)]
    values = np.array([*edges, *np.random.default_rng(0).integers(-(2**31), 2**31, 19)], np.int32)
    rows, columns = values.reshape(1, 1, -1, 1), values.reshape(1, 1, 1, -1)
    graph = TosaBuilder()
    first, second = graph.input(rows.shape, "INT32"), graph.input(columns.shape, "INT32")
    constants = [graph.constant(each, "INT32") for each in (columns, np.full((1, 1, 1, 1), 77777))]
    check(graph, *(binary(graph, "MUL", first, other) for other in (second, *constants)), inputs=[rows, columns])


@pytest.mark.parametrize(("factor", "overflows"), [(64.0, False), (256.0, True)])
def test_only_a_product_that_can_overflow_takes_more_passes(factor, overflows):
    graph = TosaBuilder()
    first, second = (scale_by(graph, graph.input(PAIRS), "INT32", factor) for _ in range(2))
    total = binary(graph, "ADD", first, second)
    assert (check(graph, binary(graph, "MUL", total, total), inputs=every_pair()) > 4) == overflows


def test_a_function_of_one_byte_is_one_table_whatever_it_is_made_of():
    rng, graph, values = np.random.default_rng(5), TosaBuilder(), every_value("INT8")
    source = graph.input(values.shape)

    def scalar(value):
        return graph.constant(np.full((1, 1, 1, 1), value), "INT32")

    looked_up = graph.operator("TABLE", [source, random_constant(graph, rng, 256)])
    wide = scale_by(graph, looked_up, "INT32", 300.7, (5, 0))
    mixed = binary(graph, "BITWISE_XOR", binary(graph, "INTDIV", wide, scalar(-7)), scalar(0x155))
    masked = binary(graph, "BITWISE_AND", binary(graph, "BITWISE_OR", mixed, scalar(9)), graph.operator("ABS", [wide]))
    negative = binary(graph, "GREATER", scalar(0), wide, to="BOOL")
    chosen = graph.operator("SELECT", [negative, masked, graph.operator("CLZ", [mixed])], to="INT32")
    assert check(graph, graph.operator("CAST", [chosen], to="INT8"), inputs=[values]) == 1


def test_tables_agree_with_the_reference_on_every_operator():
    """These have a table's arithmetic in NumPy, apart from that on the NPU."""
    graph, values = TosaBuilder(), every_value("INT8")
    wide = scale_by(graph, graph.input(values.shape), "INT32", 77777.7, (5, 0))
    three, zero = graph.constant(np.full((1, 1, 1, 1), 3), "INT32"), graph.constant(0, "INT32")
    names = ("ADD", "SUB", "MUL", "MINIMUM", "MAXIMUM", "LOGICAL_LEFT_SHIFT", "LOGICAL_RIGHT_SHIFT")
    outputs = [binary(graph, name, wide, three) for name in names]
    outputs += [binary(graph, "ARITHMETIC_RIGHT_SHIFT", wide, three, rounds) for rounds in (False, True)]
    negated = graph.operator("BITWISE_NOT", [graph.operator("NEGATE", [wide, zero, zero])])
    outputs.append(binary(graph, "MUL", wide, negated, shift=20))
    flags = [binary(graph, name, wide, outputs[4], to="BOOL") for name in ("EQUAL", "GREATER_EQUAL")]
    flags.append(graph.operator("LOGICAL_NOT", [graph.operator("CAST", [outputs[-1]], to="BOOL")]))
    outputs += [binary(graph, f"LOGICAL_{name}", *flags[1:]) for name in ("AND", "OR", "XOR")]
    assert check(graph, *outputs, flags[0], inputs=[values]) == len(outputs) + 1


@pytest.mark.parametrize(("rounding", "is_fused"), [("SINGLE_ROUND", True), ("DOUBLE_ROUND", False), (None, False)])
def test_a_16_bit_table_is_one_pass_only_where_that_is_exact(rounding, is_fused):
    graph, values = TosaBuilder(), every_value("INT16")
    table = graph.constant(np.sin(np.arange(513) / 9) * 30000, "INT16")
    result = graph.operator("TABLE", [graph.input(values.shape, "INT16"), table], to="INT32")
    if rounding:
        result = graph.rescale(result, "INT16", 1 << 30, 37, rounding=rounding)
    assert (check(graph, result, inputs=[values]) == 1) == is_fused
