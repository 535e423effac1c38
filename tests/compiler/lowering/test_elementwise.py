import numpy as np
import pytest

from compiler.ir.passes import Scalar
from compiler.lowering.rules import elementwise
from compiler.npu.u55_u65.rules import addition
from tests.support.graphs.passes import RandomModel, npu_passes, seeded


def broadcasting_shapes(m, rank=4):
    """Either side may lack axes, or have size 1 along some."""
    full = m.sizes(m.size(1, rank), 2, 7)
    return [tuple(m.pick(size, size, 1) for size in full)[m.pick(0, 0, 1) * (len(full) > 1) :] for _ in range(2)]


def operands(m, rank=4):
    first, second = broadcasting_shapes(m, rank)
    return [m.data(first), m.pick(m.data, m.known)(second)][:: m.pick(1, -1)]


@seeded
@pytest.mark.parametrize(
    ("name", "rewrite"),
    [("ADD", addition.add_rescaled), ("SUB", addition.add_rescaled), ("MUL", elementwise.native_mul)],
)
def test_arithmetic(seed, name, rewrite):
    m = RandomModel(seed)
    activation = m.pick("NONE", "RELU", "RELU6")
    output = m.operator(name, operands(m), fused_activation_function=activation, **m.quantisation(24))
    m.check(output, rewrite=rewrite if name == "MUL" or m.dtype.itemsize == 2 else elementwise.scale_operands)


def every_pair_of_bytes(m, name, first, second, result):
    """Among 4,096 random bytes, each value is all but sure to occur."""
    limits = np.iinfo(m.dtype)
    every_byte = m.constant(np.arange(limits.min, limits.max + 1, dtype=m.dtype), **second)
    pair = [m.input((1, 64, 64, 1), m.dtype, **first), every_byte][:: m.pick(1, -1)]
    return m.operator(name, pair, (1, 64, 64, 256), **result)


@seeded
@pytest.mark.parametrize("name", ["ADD", "SUB"])
def test_factors_are_exact_for_every_pair_of_bytes(seed, name):
    m = RandomModel(seed, ("int8", "uint8"))
    output = every_pair_of_bytes(m, name, m.quantisation(), m.quantisation(), m.quantisation(12))
    m.check(output, rewrite=addition.add_by_factors if seed < 3 else None)


def test_factors_are_not_used_where_halves_would_round_another_way():
    m = RandomModel(0)
    # With such round scales many sums are a half, give or take the scales' last bits.
    scales = ({"scale": scale, "zero_point": 0} for scale in (0.011, 0.031, 0.05))
    m.check(every_pair_of_bytes(m, "ADD", *scales), rewrite=addition.add_rescaled)


@pytest.mark.parametrize("name", ["ADD", "SUB", "MUL"])
@seeded
def test_many_pairs_of_values(seed, name):
    """Enough for a multiplier that is off in its last bit to show."""
    m = RandomModel(seed)
    m.check(m.operator(name, [m.data((1, 50, 40, 32)), m.data((1, 50, 40, 32))], **m.quantisation(24)), passes=1)


@seeded
@pytest.mark.parametrize("name", ["ADD", "SUB"])
def test_equal_scales(seed, name):
    m = RandomModel(seed)
    first = m.data((1, 30, 30, 17))
    second = m.input(first.shape, m.dtype, first.scale, m.quantisation()["zero_point"])
    output = m.operator(name, [first, second], **m.quantisation(16))
    m.check(output, rewrite=addition.add_whole_factors if seed < 3 else None)


@seeded
@pytest.mark.parametrize("name", ["ADD", "SUB", "MUL"])
def test_int32(seed, name):
    m = RandomModel(seed)
    inputs = [m.input(shape, "int32") for shape in broadcasting_shapes(m)]
    m.check(m.operator(name, inputs), rewrite=elementwise.plain_integers)


@seeded
@pytest.mark.parametrize("name", ["MINIMUM", "MAXIMUM"])
def test_extremum(seed, name):
    m = RandomModel(seed)
    quantisation = m.quantisation()
    inputs = [m.input(shape, m.dtype, **quantisation) for shape in broadcasting_shapes(m)]
    m.check(m.operator(name, inputs), rewrite=elementwise.native_extremum)


@seeded
def test_squared_difference(seed):
    m = RandomModel(seed, ("int8", "int16"))
    output = m.operator("SQUARED_DIFFERENCE", operands(m), **m.quantisation(100))
    m.check(output, rewrite=elementwise.square_the_difference)


@seeded
def test_prelu(seed):
    m = RandomModel(seed)
    data = m.data((1, *m.sizes(3, 5, 12)))
    dtype = "uint8" if m.dtype == np.uint8 else "int8"
    slopes = m.constant(m.values((1, 1, data.shape[3]), dtype), **m.quantisation(1, dtype))
    m.check(m.operator("PRELU", [data, slopes], **m.quantisation()), rewrite=elementwise.prelu_by_halves)


def test_a_uniform_constant_travels_in_a_register():
    m = RandomModel(1)
    constant = m.constant(np.full((3, 5), 77, m.dtype), **m.quantisation())
    (step,) = npu_passes(m.check(m.operator("SUB", [constant, m.data((3, 5))], **m.quantisation(16))))
    assert step.ifm2 == Scalar(step.ifm.element, 0, 77)
    assert step.swap_operands


@pytest.mark.parametrize("shape", [(70_001,), (70_001, 1), (70_001, 1, 1)])
def test_an_axis_longer_than_any_map(shape):
    m = RandomModel(0)
    m.check(m.operator("ADD", [m.data(shape), m.data(shape)], **m.quantisation(16)), passes=2)


@seeded
def test_five_dimensions(seed):
    m = RandomModel(seed, ("int8",))
    m.check(m.operator("ADD", [m.data((2, 1, 3, 1, 5)), m.data((1, 4, 1, 3, 5))], **m.quantisation(16)))
