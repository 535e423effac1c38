import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from compiler.formats.tflite.builder import ModelBuilder
from compiler.lowering.rules.convolution import multiply_by_computed_weights
from compiler.lowering.rules.matmul import (
    constant_as_weights,
    scale_product,
    sum_products_by_channel,
    sum_products_by_window,
)
from compiler.lowering.rules.operations import keep_pool_type
from tests.support.graphs.passes import RandomModel, assert_lowers_exactly, cpu_reasons, lowered_graph, seeded

BATCHES = st.sampled_from([((), ()), ((3,), (3,)), ((2,), ()), ((1,), (2,)), ((2, 1), (1, 3))])
SIZES = st.tuples(*[st.sampled_from([1, 2, 7, 19, 33])] * 3)


def product(batches, sizes, flips, constant=None, seed=0, dtype="int8", zero_points=None):
    generator, model = np.random.default_rng(seed), ModelBuilder()
    rows, terms, columns = sizes
    operands = []
    for side, (batch, matrix, flip) in enumerate(zip(batches, ((rows, terms), (terms, columns)), flips, strict=True)):
        shape = (*batch, *(matrix[::-1] if flip else matrix))
        scale, zero_point = (
            generator.uniform(0.01, 0.02),
            zero_points[side] if zero_points else generator.integers(-128, 128),
        )
        if side == constant:
            operands.append(model.constant(generator.integers(-128, 128, shape, dtype), scale, zero_point))
        else:
            operands.append(model.input(shape, dtype, scale, zero_point))
    shape = (*np.broadcast_shapes(*batches), rows, columns)
    # Zero points far from the middle move every sum, which must not saturate.
    drift = terms * np.prod([abs(operand.zero_point) * operand.scale for operand in operands]) / 60
    options = {"scale": 0.03 * terms**0.75 + drift, "zero_point": 0, "adj_x": flips[0], "adj_y": flips[1]}
    return model.to_bytes(model.operator("BATCH_MATMUL", operands, shape, **options))


@pytest.mark.parametrize("constant", [None, 0, 1])
@settings(max_examples=5)
@given(BATCHES, SIZES, st.tuples(st.booleans(), st.booleans()), st.integers(0, 99))
def test_products_are_exact(constant, batches, sizes, flips, seed):
    assert_lowers_exactly(
        product(batches, sizes, flips, constant, seed),
        rewrite=scale_product if constant is None else constant_as_weights,
        seed=seed,
    )


@pytest.mark.parametrize("zero_points", [(53, -53), (-128, 0), (-128, 1), (127, -128)])
@pytest.mark.parametrize(("columns", "rewrite"), [(17, sum_products_by_window), (3, sum_products_by_channel)])
def test_products_at_the_edge_of_16_bits(columns, rewrite, zero_points):
    assert_lowers_exactly(product(((), ()), (3, 40, columns), (False, False), zero_points=zero_points), rewrite=rewrite)


@pytest.mark.parametrize("sizes", [(1, 20, 3), (3, 40, 17), (2, 300, 9), (12, 16, 40), (10, 70, 12)])
def test_fully_connected_with_computed_weights(sizes):
    m, (rows, terms, columns) = RandomModel(sum(sizes), ("int8",)), sizes
    data, weights = m.data((1, rows, terms)), m.data((columns, terms))
    bias = m.constant(m.values(columns, "int16").astype(np.int32), data.scale * weights.scale)
    options = {"fused_activation_function": m.pick("NONE", "RELU"), **m.quantisation(30 * terms**0.75)}
    output = m.operator("FULLY_CONNECTED", [data, weights, bias], (rows, columns), **options)
    m.check(output, rewrite=multiply_by_computed_weights)


def test_sums_that_could_overflow_are_refused():
    words = product(((), ()), (2, 3, 2), (False, False), dtype="int16", zero_points=(0, 0))
    assert "int16" in cpu_reasons(lowered_graph(words))[0]
    assert "40000" in cpu_reasons(lowered_graph(product(((), ()), (1, 40000, 1), (False, False))))[0]


def test_the_scales_are_multiplied_in_double_precision():
    """With these scales, single precision is off for some products."""
    model = ModelBuilder()
    operands = [model.input((600, 1), "int8", 0.0313 + 113e-5), model.input((1, 600), "int8", 0.0171)]
    assert_lowers_exactly(model.to_bytes(model.operator("BATCH_MATMUL", operands, (600, 600), scale=0.07)))


@seeded
def test_16_bit_products_are_pooled_in_their_own_type(seed):
    m = RandomModel(seed, ("int8",))
    left, right = (m.input(shape, "int8", 0.03, m.size(0, 20)) for shape in ((1, 5, 12), (1, 12, 16)))
    m.check(m.operator("BATCH_MATMUL", [left, right], (1, 5, 16), **m.quantisation(60)), rewrite=keep_pool_type)
