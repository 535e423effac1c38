"""What converters leave unfolded in a transformer: arithmetic on constant masks, and functions in floating point."""

import numpy as np
import pytest

from tests.support.graphs.passes import RandomModel, seeded


def truth(model, name, operands, shape):
    output = model.tensor(shape, "bool")
    model.append(name, operands, [output])
    return output


def choice(model, condition, chosen, other):
    output = model.tensor(condition.shape, model.dtype, chosen.scale, chosen.zero_point)
    model.append("SELECT_V2", [condition, chosen, other], [output])
    return output


@seeded
def test_a_constant_mask_is_made_at_compile_time(seed):
    model = RandomModel(seed, ("int8",))
    flags = truth(model, "BROADCAST_TO", [model.rng.random((9, 1)) < 0.5, [9, 12]], (9, 12))
    low, high = (model.constant(model.values(shape), 0.05, 3) for shape in ((), (9, 12)))
    mask = choice(model, flags, low, high)
    again = choice(model, truth(model, model.pick("LESS", "NOT_EQUAL"), [mask, model.known((12,))], (9, 12)), mask, low)
    model.check(model.operator("ADD", [model.data((9, 12)), again], **model.quantisation(16)), passes=1)


def test_a_folded_truth_value_reaches_the_cpu():
    model = RandomModel(0)
    flags = truth(model, "BROADCAST_TO", [model.rng.random((9, 1)) < 0.5, [9, 12]], (9, 12))
    both = [model.input((9, 12), scale=0.1) for _ in range(2)]
    model.check(choice(model, flags, *both), on_cpu=1)


def real(model, data):
    return model.operator("DEQUANTIZE", [data], dtype="float32")


def stored(model, data):
    return model.operator("QUANTIZE", [data], dtype=model.dtype, **model.quantisation())


@seeded
def test_a_gelu_spelt_out_in_floating_point_is_one_table(seed):
    model = RandomModel(seed, ("int8",))
    data = real(model, model.data((8, 64)))
    cubes = model.operator("MUL", [model.operator("POW", [data, 3.0]), 0.044715])
    curve = model.operator("TANH", [model.operator("DIV", [model.operator("ADD", [data, cubes]), 1.2533])])
    one = real(model, model.constant(np.int8(100), 0.01))
    model.check(stored(model, model.operator("MUL", [data, model.operator("ADD", [curve, one])])), passes=1)


@pytest.mark.parametrize("other", ["input", "vector", "transposed"])
def test_an_island_with_a_second_operand_is_no_table(other):
    model = RandomModel(0)
    data = real(model, model.data((8, 1)))
    second = {
        "input": lambda: real(model, model.data((8, 1))),
        "vector": lambda: model.constant(np.linspace(0, 1, 8, dtype=np.float32)[:, None]),
        "transposed": lambda: model.reshape(data, (1, 8)),
    }[other]()
    model.check(stored(model, model.operator("MUL", [data, second])), on_cpu=3 + (other == "input"))
