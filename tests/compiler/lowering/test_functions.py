import numpy as np
import pytest

from compiler.api import compile_steps
from compiler.lowering.rules import functions, softmax
from compiler.pipeline.model import load_model
from compiler.pipeline.simulate import run_compiled
from compiler.pipeline.staircase import compile_staircase
from compiler.schedule.options import Options
from compiler.simulator.reference import run_reference
from compiler.target.resolve import resolve_target
from tests.support.graphs.passes import RandomModel, rewrites_used, seeded
from tests.support.micro import assert_reference_equals_micro, run_on_micro

SHAPE = (1, 9, 11, 31)  # enough to meet all 256 values


def positive(m, span=8.0):
    return m.input(SHAPE, m.dtype, m.quantisation(span)["scale"], np.iinfo(m.dtype).min * (m.dtype.itemsize == 1))


@seeded
@pytest.mark.parametrize(
    "types",
    ["int8 int8", "int8 uint8", "uint8 int8", "int8 int16", "int16 int8", "int16 int16", "int16 int32", "int32 int16"],
)
def test_requantise(seed, types):
    source, target = types.split()
    m = RandomModel(seed)
    data = m.input(SHAPE, source, **m.quantisation(8 if source != "int32" else 2**24, source))
    output = m.operator("QUANTIZE", [data], dtype=target, **m.quantisation(8 if target != "int32" else 2**15, target))
    m.check(output, rewrite=functions.requantise, passes=1)


@seeded
@pytest.mark.parametrize("name", ["RELU", "RELU6", "RELU_N1_TO_1", "RELU_0_TO_1"])
def test_relu_between_scales(seed, name):
    m = RandomModel(seed, ("int8", "uint8") if "TO" in name else ("int8", "int16", "uint8"))
    output = m.operator(name, [m.data(SHAPE, 20)], **m.quantisation())
    m.check(output, rewrite=functions.rescale_and_clamp, passes=1)


@seeded
def test_leaky_relu_of_one_scale(seed):
    m = RandomModel(seed, ("int16",))
    output = m.operator("LEAKY_RELU", [m.data(SHAPE)], alpha=m.rng.uniform(0, 1.5))
    m.check(output, rewrite=functions.native_leaky_relu, passes=1)


@seeded
def test_leaky_relu_between_scales(seed):
    m = RandomModel(seed)
    output = m.operator("LEAKY_RELU", [m.data(SHAPE)], alpha=m.rng.uniform(-1, 1.5), **m.quantisation())
    m.check(output, rewrite=functions.leaky_relu_by_halves, passes=4 if m.dtype == np.int16 else 1)


@pytest.mark.parametrize("name", ["RELU", "LEAKY_RELU", "ABS", "SOFTMAX"])
def test_int16_multipliers_to_the_last_bit(name):
    """A scale worked out in single precision is off in about one output of ten thousand."""
    m = RandomModel(1)
    data = m.data((1, 100, 100, 16))
    options = {"alpha": 0.37} if name == "LEAKY_RELU" else {}
    m.check(m.softmax(data, 0.6) if name == "SOFTMAX" else m.operator(name, [data], **m.quantisation(), **options))


@seeded
def test_abs(seed):
    m = RandomModel(seed, ("int8", "int16"))
    m.check(m.operator("ABS", [m.data(SHAPE)], **m.quantisation()), rewrite=functions.native_abs, passes=1)


@seeded
@pytest.mark.parametrize("name", ["LOGISTIC", "TANH"])
@pytest.mark.parametrize("span", [2, 12, 100])
def test_squashing(seed, name, span):
    m = RandomModel(seed)
    lowest = np.iinfo(m.dtype).min
    if m.dtype == np.int16:
        quantisation, rewrite = {"scale": 2**-15, "zero_point": 0}, functions.native_squashing
    else:
        scale, zero_point = (1 / 256, lowest) if name == "LOGISTIC" else (1 / 128, lowest + 128)
        quantisation, rewrite = {"scale": scale, "zero_point": zero_point}, functions.byte_table
    m.check(m.operator(name, [m.data(SHAPE, span)], **quantisation), rewrite=rewrite, passes=1)


@pytest.mark.parametrize("name", ["LOGISTIC", "TANH"])
@pytest.mark.parametrize("scale", [2**-12, 2**-11, 2**-10, 1.0003 * 2**-12, 1 / 12288, 0.9])
def test_squashing_int16_of_special_scales(name, scale):
    m = RandomModel(1)
    m.check(m.operator(name, [m.input(SHAPE, "int16", scale)], scale=2**-15), passes=1)


@seeded
def test_hard_swish(seed):
    m = RandomModel(seed, ("int8", "uint8"))
    span = m.pick(1, 8, 60)
    m.check(m.operator("HARD_SWISH", [m.data(SHAPE, span)], **m.quantisation(span)), rewrite=functions.byte_table)


@seeded
def test_rsqrt_of_every_word(seed):
    m = RandomModel(seed, ("int16",))
    data = m.data((128, 256))
    model = m.to_bytes(m.operator("RSQRT", [data], scale=m.quantisation(4 * 10**seed)["scale"]))
    inputs = [np.arange(2**15, dtype=np.int16).reshape(data.shape)]
    assert functions.rsqrt_by_newton in rewrites_used(load_model(model, "model.tflite").container.main)
    compiled = compile_steps(model, "ethos-u55-256")[-1].to_tflite()
    assert np.array_equal(run_compiled(compiled, inputs)[0], run_reference(model, inputs)[0])
    assert_reference_equals_micro(model, [inputs])


@seeded
def test_rsqrt(seed):
    m = RandomModel(seed, ("int8",))
    m.check(m.operator("RSQRT", [positive(m)], scale=m.quantisation(3)["scale"]), rewrite=functions.byte_table)


@seeded
@pytest.mark.parametrize("name", ["EXP", "LOG", "GELU", "ELU", "SQRT"])
def test_real_function_of_bytes(seed, name):
    m = RandomModel(seed, ("int8",))
    options = {"approximate": bool(seed % 2)} if name == "GELU" else {}
    data = positive(m) if name in ("LOG", "SQRT") else m.data(SHAPE)
    m.check(m.operator(name, [data], **m.quantisation(), **options), rewrite=functions.byte_table, passes=1)


@seeded
@pytest.mark.parametrize("name", ["EXP", "LOG", "GELU"])
def test_real_function_of_words(seed, name):
    m = RandomModel(seed, ("int16",))
    options = {"approximate": bool(seed % 2)} if name == "GELU" else {}
    output = m.operator(name, [m.data(SHAPE)], **m.quantisation(20), **options)
    m.check(output, rewrite=functions.word_table, passes=1)


@seeded
def test_negation(seed):
    """Neither Micro nor LiteRT negates the real value, so plain arithmetic is the oracle."""
    m = RandomModel(seed, ("int16", "int8"))
    data = m.data(SHAPE)
    output = m.operator("NEG", [data], **m.quantisation())
    model, values, limits = load_model(m.to_bytes(output), "model.tflite"), m.values(SHAPE), np.iinfo(m.dtype)
    compiled = compile_staircase(model, resolve_target("ethos-u55-128").hardware, Options(steps=1)).export(0)
    exact = (data.zero_point - values.astype(int)) * data.scale / output.scale + output.zero_point
    assert np.abs(run_compiled(compiled, [values])[0] - np.clip(exact, limits.min, limits.max)).max() <= 0.75
    m.check(output)
    assert (functions.negate_words in rewrites_used(model.container.main)) == (m.dtype == np.int16)


@pytest.mark.parametrize("name", ["LOGISTIC", "TANH"])
def test_squashing_of_a_huge_scale_differs_only_where_micro_overflows(name):
    m = RandomModel(1)
    data = m.to_bytes(m.operator(name, [m.input((256, 256), "int16", 16.93)], scale=2**-15))
    values = np.arange(-32768, 32768, dtype="int16").reshape(256, 256)
    hardware = resolve_target("ethos-u55-128").hardware
    (ours,) = run_compiled(compile_staircase(load_model(data, ""), hardware, Options(steps=1)).export(0), [values])
    assert np.all(np.diff(ours.ravel().astype(int)) >= 0)
    assert np.array_equal(ours, run_reference(data, [values])[0])
    [[wrapped]] = run_on_micro(data, [[values]])
    assert np.abs(values[ours != wrapped] * 16.93).min() > 174_762


def test_softmax_of_one_class():
    m = RandomModel(0)
    m.check(m.softmax(m.data((1, 5, 7, 1))), rewrite=softmax.softmax_of_one, passes=1)


@seeded
@pytest.mark.parametrize(("span", "passes"), [(3, 3), (60, 1)])
def test_softmax_of_two_classes(seed, span, passes):
    m = RandomModel(seed, ("int8", "uint8"))
    m.check(m.softmax(m.data((1, 60, 50, 2), span)), rewrite=softmax.softmax_of_two, passes=passes)


@seeded
@pytest.mark.parametrize("rows", [(1,), (3, 5), (1, 23, 19), (2, 3, 40)])
def test_softmax(seed, rows):
    m = RandomModel(seed)
    output = m.softmax(m.data((*rows, m.size(3, 40)), m.pick(2, 10, 40)), beta=m.pick(1.0, 0.6))
    m.check(output, rewrite=softmax.softmax_of_words if m.dtype == np.int16 else softmax.softmax_of_bytes)


@seeded
def test_softmax_from_bytes_to_words(seed):
    m = RandomModel(seed, ("int8",))
    data = m.data((200, m.size(1, 6)), m.pick(10, 200))
    m.check(m.operator("SOFTMAX", [data], dtype="int16", scale=2**-16, zero_point=-32768, beta=1.0))


def test_the_largest_class_of_many_rows_ends_in_pools():
    m = RandomModel(0)
    m.check(m.softmax(m.data((1, 6, 8, 20))), rewrite=softmax.halve_and_pool)


@pytest.mark.parametrize(("seed", "classes"), list(enumerate([40, 49, 65, 75, 137])))
def test_the_terms_of_many_classes_are_summed_in_groups(seed, classes):
    m = RandomModel(seed, ("int8", "uint8"))
    m.check(m.softmax(m.data((1, 12, 6, classes), 3)), rewrite=softmax.sum_in_groups)


def test_the_terms_of_few_rows_are_summed_at_once():
    m = RandomModel(0)
    m.check(m.softmax(m.data((4, 100))), rewrite=softmax.sum_at_once)


def test_softmax_with_the_reference_doubling(monkeypatch):
    monkeypatch.setattr(softmax, "_doubling_is_harmless", lambda *_: False)
    m = RandomModel(0)
    m.check(m.softmax(m.data((50, 3), 400)))
