import numpy as np
import pytest

from compiler.formats.tflite.builder import ModelBuilder
from compiler.lowering.numerics.products import FRACTION_BITS, find_factors
from compiler.lowering.rules import division
from compiler.pipeline.model import load_model
from compiler.pipeline.simulate import run_compiled
from compiler.pipeline.staircase import compile_staircase
from compiler.simulator.reference import run_reference
from compiler.target.resolve import resolve_target
from tests.support.graphs.passes import RandomModel, cpu_reasons, lowered_graph, npu_passes, seeded

BYTES = ("int8", "uint8")


def quotient(model, dividend, divisor, span=2.0, **options):
    return model.operator("DIV", [dividend, divisor], **model.quantisation(span), **options)


def positive(model, shape, is_constant):
    """TFLite Micro has no result for a divisor of zero."""
    lowest = np.iinfo(model.dtype).min
    least, quantisation = model.dtype.type(lowest + 1), model.quantisation(1) | {"zero_point": lowest}
    if is_constant:
        return model.constant(np.maximum(model.values(shape), least), **quantisation)
    operands = [model.input(shape, model.dtype, **quantisation), model.constant(least, **quantisation)]
    return model.operator("MAXIMUM", operands)


@seeded
@pytest.mark.parametrize("accelerator", ["ethos-u55-128", "ethos-u85-256"])
def test_every_dividend_by_every_divisor(seed, accelerator):
    model = RandomModel(seed, BYTES)
    values = np.arange(256).astype(model.dtype)
    operands = model.data((1, 256), 8), model.data((256, 1), 1)
    activation = model.pick("NONE", "RELU", "RELU_N1_TO_1")
    data = model.to_bytes(quotient(model, *operands, model.pick(0.01, 1, 4), fused_activation_function=activation))
    assert not cpu_reasons(lowered_graph(data))
    compiled = compile_staircase(load_model(data, "model"), resolve_target(accelerator).hardware).export(0)
    inputs = [values[None], values[:, None]]
    np.testing.assert_array_equal(run_compiled(compiled, inputs), run_reference(data, inputs))


@seeded
@pytest.mark.parametrize("divisors", [(1, 6, 1), (1, 6, 20), (20,)])
def test_computed_and_constant_divisors(seed, divisors):
    model = RandomModel(seed, BYTES)
    data = model.data((1, 6, 20))
    results = [quotient(model, data, positive(model, divisors, known)) for known in (False, True)]
    model.check(*results, rewrite=division.multiply_by_reciprocal)


@seeded
@pytest.mark.parametrize("order", [1, -1])
def test_one_constant_makes_a_table(seed, order):
    model = RandomModel(seed, BYTES)
    operands = (positive(model, (5, 40), False), positive(model, (1,), True))[::order]
    model.check(quotient(model, *operands, 0.5), rewrite=division.quotient_table, passes=1)


def by_scales(*scales):
    model = ModelBuilder()
    operands = [model.input((3,), scale=scale) for scale in scales[:2]]
    return model.to_bytes(model.operator("DIV", operands, scale=scales[2]))


def test_a_divisor_of_zero_saturates():
    inputs = [np.array([-1, 0, 1], np.int8), np.zeros(3, np.int8)]
    assert run_reference(by_scales(0.03, 0.005, 0.03), inputs)[0].tolist() == [-128, 0, 127]


def test_what_the_reference_leaves_undefined_stays_on_the_cpu():
    [reason] = cpu_reasons(lowered_graph(by_scales(0.1, 0.1, 0.1)))
    assert reason.endswith("here it is 19 to 34 bits")


def in_floating_point(model, dividend, divisor, **quantisation):
    """As TensorFlow's converter leaves a division by a standard deviation."""
    above, below = (model.operator("DEQUANTIZE", [each], dtype="float32") for each in (dividend, divisor))
    real = model.operator("DIV", [above, model.operator("SQRT", [below])])
    return model.to_bytes(model.operator("QUANTIZE", [real], dtype="int8", **quantisation))


@pytest.mark.parametrize("accelerator", ["ethos-u55-128", "ethos-u85-256"])
@pytest.mark.parametrize(("seed", "tables"), [(0, 1), (1, 1), (110, 2), (188, 2)])
def test_a_division_in_floating_point_of_every_byte_by_every_other(seed, tables, accelerator):
    model, values = RandomModel(seed, ("int8",)), np.arange(256).astype(np.int8)
    operands = model.data((1, 256)), model.input((256, 1), "int8", model.rng.uniform(0.002, 0.02), -128 + (seed == 1))
    data = in_floating_point(model, *operands, **model.quantisation())
    assert not cpu_reasons(graph := lowered_graph(data))
    assert sum(each.activation.table is not None for each in npu_passes(graph)) == tables
    hardware = resolve_target(accelerator).hardware
    compiled, inputs = compile_staircase(load_model(data, "model"), hardware).export(0), [values[None], values[:, None]]
    np.testing.assert_array_equal(run_compiled(compiled, inputs), run_reference(data, inputs))


def test_halves_that_go_both_ways_move_the_dividends():
    values, wanted = np.array([1, 3, 5]), np.array([[1, 1, 3], [1, 3, 5]])
    of_rows, of_columns = find_factors(wanted, values, (-128, 127))
    assert np.rint(np.outer(of_rows, of_columns) / 4.0**FRACTION_BITS).tolist() == wanted.tolist()


def test_no_factors_are_found_for_what_is_no_product():
    assert find_factors(np.array([[1, 9], [9, 1]]), np.array([1, 2]), (-128, 127)) is None
