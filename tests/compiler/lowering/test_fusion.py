import numpy as np
import pytest

from compiler.ir.passes import Function, MemoryPass
from tests.support.graphs.passes import RandomModel, npu_passes, seeded


def padded(m, data, amounts, *value):
    amounts = np.array(amounts, "int32")
    return m.operator("PADV2" if value else "PAD", [data, amounts, *value], data.shape + amounts.sum(axis=1))


def image(m):
    return m.data((1, *m.sizes(2, 6, 12), m.size(1, 20)))


@seeded
@pytest.mark.parametrize("depthwise", [False, True])
def test_pad_folds_into_a_convolution(seed, depthwise):
    m = RandomModel(seed)
    data = padded(m, image(m), [(0, 0), m.sizes(2, 0, 2), m.sizes(2, 0, 2), (0, 0)])
    output = m.layer(
        data, data.shape[3], m.sizes(2, 3, 5), depthwise=depthwise, stride=m.sizes(2, 1, 3), padding="VALID"
    )
    m.check(output, passes=1)


@seeded
@pytest.mark.parametrize("zero_point", [-128, 3])
def test_pad_folds_into_a_max_pool_only_if_it_is_the_lowest_value(seed, zero_point):
    m = RandomModel(seed, ("int8",))
    data = padded(m, m.input((1, 9, 7, 5), "int8", 0.1, zero_point), [(0, 0), (1, 1), (1, 2), (0, 0)])
    graph = m.check(m.pool("MAX_POOL_2D", data, 3, stride=m.size(1, 2)))
    assert (len(npu_passes(graph)) == 1) == (zero_point == -128)


@seeded
def test_other_pads_are_written_out(seed):
    m = RandomModel(seed)
    data = m.layer(image(m), m.size())
    wide = padded(m, data, [m.sizes(2, 0, 2) for _ in range(4)])
    filled = padded(m, data, [(0, 0), (2, 2), (3, 0), (0, 0)], m.constant(m.values(()), data.scale, data.zero_point))
    m.check(
        wide,
        m.layer(filled, 3, (2, 2)),
        m.pool("AVERAGE_POOL_2D", padded(m, data, [(0, 0), (1, 1), (1, 1), (0, 0)]), 3),
    )


@seeded
def test_spelt_out_prelu_becomes_the_convolutions_table(seed):
    m = RandomModel(seed, ("int8",))
    data = m.layer(image(m), 19, (3, 3))
    below = m.operator("SUB", [data, m.operator("ABS", [data], **m.quantisation())], **m.quantisation(16))
    sloped = m.operator("MUL", [below, m.known((), 1)], **m.quantisation())
    output = m.operator("ADD", [m.operator("RELU", [data], **m.quantisation()), sloped], **m.quantisation())
    (step,) = npu_passes(m.check(output))
    assert (step.source, step.fused_sources) == (0, (1, 2, 3, 4, 5))


@seeded
@pytest.mark.parametrize("slope", [-1, 0.25, 0.3])
def test_mul_and_max_are_one_pass(seed, slope):
    m = RandomModel(seed, ("int8", "int16"))
    data = image(m)
    factor = m.constant(np.array(np.sign(slope), m.dtype), abs(slope))
    m.check(m.operator("MAXIMUM", [data, m.operator("MUL", [data, factor])][:: m.pick(1, -1)]), passes=1)


def test_mul_and_max_that_are_no_rectifier_stay_apart():
    m = RandomModel(0, ("int16",))
    data = image(m)
    output = m.operator("MAXIMUM", [data, m.operator("MUL", [data, m.constant(np.array(-1, m.dtype), 0.5)])])
    assert len(npu_passes(m.check(output))) == 2


@seeded
def test_a_value_with_another_reader_is_kept(seed):
    m = RandomModel(seed, ("int8",))
    data = m.layer(image(m), 7)
    squashed = m.operator("TANH", [data], scale=1 / 128, zero_point=0)
    m.check(m.layer(data, 3), m.operator("ABS", [squashed], **m.quantisation(2)), squashed, passes=4)


@seeded
def test_activation_moves_across_reshapes(seed):
    m = RandomModel(seed)
    data = m.layer(image(m), 6)
    flat = m.reshape(m.reshape(data, (np.prod(data.shape) // 2, 2)), (1, np.prod(data.shape)))
    (step,) = npu_passes(m.check(m.operator("RELU", [flat])))
    assert step.activation.function is Function.CLAMP


@seeded
@pytest.mark.parametrize("producer", ["CONV_2D", "MAX_POOL_2D", "AVERAGE_POOL_2D", "ADD", "SOFTMAX"])
def test_requantisation_joins_its_producer(seed, producer):
    m = RandomModel(seed, ("int8",))
    data = m.data((1, 7, 6, 9))
    if "POOL" in producer:
        data = m.pool(producer, data, 3, padding="SAME")
    else:
        data = {"CONV_2D": lambda: m.layer(data, 5), "SOFTMAX": lambda: m.softmax(data)}.get(
            producer, lambda: m.operator("ADD", [data, m.data(data.shape)])
        )()
    quantisation = (
        {"scale": data.scale, "zero_point": data.zero_point + 128} if seed % 2 else m.quantisation(8, "uint8")
    )
    graph = m.check(m.operator("QUANTIZE", [data], dtype="uint8", **quantisation))
    shifts_a_pool = "POOL" in producer and seed % 2
    assert {step.source for step in npu_passes(graph)} == ({0, 1} if shifts_a_pool else {0})


@seeded
def test_a_convolution_reads_uint8_without_converting_it(seed):
    m = RandomModel(seed, ("int8",))
    data = m.input((1, 8, 9, 3), "uint8", **m.quantisation(8, "uint8"))
    signed = m.operator("QUANTIZE", [data], dtype="int8", scale=data.scale, zero_point=data.zero_point - 128)
    m.check(m.layer(signed, 5, (3, 3)), passes=1)


@seeded
@pytest.mark.parametrize("name", ["SQRT", "NEG", "SQUARE", "EXP", "SIN", "FLOOR", "TANH", "LOGISTIC", "ABS", "RELU6"])
def test_float_island_is_one_table(seed, name):
    m = RandomModel(seed, ("int8",))
    data = m.input((40, 50), "int8", 0.03, -128) if name == "SQRT" else m.data((40, 50))
    real = m.reshape(m.operator(name, [m.operator("DEQUANTIZE", [data], dtype="float32")]), (2000,))
    m.check(m.operator("QUANTIZE", [real], dtype="int8", **m.quantisation(4)), passes=1)


def test_a_dequantise_with_another_reader_stays():
    m = RandomModel(0)
    real = m.operator("DEQUANTIZE", [m.data((5, 7))], dtype="float32")
    m.check(m.operator("QUANTIZE", [m.operator("NEG", [real])], dtype="int8", **m.quantisation()), real, on_cpu=1)


@seeded
def test_constants_fold_and_dead_code_goes(seed):
    m = RandomModel(seed, ("int8",))
    data = m.data((3, 4))
    m.operator("TANH", [data], scale=1 / 128, zero_point=0)
    shape = m.operator("SHAPE", [data], (2,), dtype="int32", out_type=2)
    value = m.known(())
    filled = m.operator("FILL", [shape, value], (3, 4), dtype="int8", scale=value.scale, zero_point=value.zero_point)
    product = m.operator(
        "MUL", [filled, m.operator("TRANSPOSE", [m.known((4, 3)), [1, 0]], (3, 4))], **m.quantisation(30)
    )
    graph = m.check(m.operator("ADD", [data, product], **m.quantisation(30)), passes=1)
    assert sorted(step.source for step in graph.passes if isinstance(step, MemoryPass)) == [0, 1, 2, 3, 4]
