"""Our reference kernels against TensorFlow Lite Micro. `assert_bit_exact` does the same for every model it sees."""

import os
from dataclasses import replace

import numpy as np
import pytest

from compiler.formats.tflite.builder import ModelBuilder
from compiler.formats.tflite.reader import read_tflite
from compiler.formats.tflite.writer import write_tflite
from compiler.pipeline.simulate import verify_compiled
from compiler.simulator.comparison.inputs import random_inputs, varied_inputs
from compiler.simulator.faults import NoReferenceError
from compiler.simulator.kernels import catalogue, litert
from compiler.simulator.reference import run_reference
from tests.support.graphs.operator_cases import CASES, operator_case
from tests.support.micro import assert_reference_equals_micro
from tests.support.packages import smallest_compilation
from tests.support.shared import shared_model

EVERY_INT16 = np.arange(-32768, 32768, dtype=np.int16).reshape(256, 256)


def with_every_result_as_output(data):
    model = read_tflite(data)
    results = tuple(index for operator in model.main.operators for index in operator.outputs)
    return write_tflite(replace(model, subgraphs=(replace(model.main, outputs=results),)))


@pytest.mark.parametrize(
    "name",
    [
        "ad01_int8",
        "ds_cnn_s_int16x8",
        "dtln_int8",
        "har_attention_int8",
        "keyword_scrambled_svdf_int8",
        "resnet8_int8",
        "rnnoise_int8",
        "vww_96_int8",
    ],
)
def test_every_layer_of_a_real_model_equals_micro(name):
    data = with_every_result_as_output(shared_model(name).read_bytes())
    assert_reference_equals_micro(data, varied_inputs(read_tflite(data), np.random.default_rng(0), 3))


@pytest.mark.parametrize("name", CASES)
def test_each_kind_of_arithmetic_equals_micro(name):
    """REFERENCE_SEEDS=200 makes it a longer search. Odd seeds are int16, which Micro lacks for some."""
    for seed in range(int(os.environ.get("REFERENCE_SEEDS", "4"))):
        data = operator_case(name, seed)
        inputs = random_inputs(read_tflite(data), np.random.default_rng(seed))
        assert_reference_equals_micro(data, [inputs], must_run=seed == 0)


@pytest.mark.parametrize("power", range(-10, 4))
@pytest.mark.parametrize(("name", "scale", "zero_point"), [("LOGISTIC", 2**-8, -128), ("TANH", 2**-7, 0)])
def test_squashing_of_every_int8_equals_micro_near_ties(name, scale, zero_point, power):
    model = ModelBuilder()
    output = model.operator(name, [model.input((256,), "int8", 2.0**power, -1)], scale=scale, zero_point=zero_point)
    assert_reference_equals_micro(model.to_bytes(output), [[np.arange(-128, 128, dtype=np.int8)]])


def test_the_oracle_sees_that_litert_rounds_a_layer_otherwise(monkeypatch):
    monkeypatch.delitem(catalogue.KERNELS, "FULLY_CONNECTED")
    with pytest.raises(AssertionError, match="Mismatched"):
        test_every_layer_of_a_real_model_equals_micro("ad01_int8")


@pytest.mark.parametrize("dtype", ["int8", "int16"])
def test_a_layer_s_factor_has_all_of_micro_s_bits(dtype):
    """Sums near 2**30 that lie about a tie show the last bits of the factor."""
    model = ModelBuilder()
    source = model.input((256, 1), dtype, 0.0673)
    weights, scale = model.constant(np.ones((16, 1), np.int8), 0.0343), float(np.float32(23_100))
    ties = (np.arange(100, 116) + 0.5) * scale / source.scale / weights.scale
    bias = model.constant(ties.astype(np.int32), source.scale * weights.scale)
    data = model.to_bytes(model.operator("FULLY_CONNECTED", [source, weights, bias], (256, 16), scale=scale))
    assert_reference_equals_micro(data, [[np.arange(-128, 128, dtype=dtype)[:, None]]])


@pytest.mark.parametrize("scale", [2**-15, 2**-12, 2**-11, 0.00037, 0.9])
@pytest.mark.parametrize("name", ["LOGISTIC", "TANH", "RELU6", "SOFTMAX"])
def test_functions_of_every_int16_equal_micro(name, scale):
    model = ModelBuilder()
    options = {"beta": 1.0} if name == "SOFTMAX" else {}
    output = model.operator(name, [model.input(EVERY_INT16.shape, "int16", scale)], scale=2**-15, **options)
    shuffled = np.random.default_rng(0).permutation(EVERY_INT16.ravel()).reshape(EVERY_INT16.shape)
    assert_reference_equals_micro(model.to_bytes(output), [[EVERY_INT16], [shuffled]])


@pytest.mark.parametrize("name", ["CEIL", "COS", "FLOOR", "NEG", "ROUND", "SIN", "SQUARE"])
def test_a_function_that_neither_runtime_has_on_8_bits_is_the_rounded_real_one(name):
    model, values = ModelBuilder(), np.arange(-128, 128, dtype=np.int8)
    data = model.to_bytes(model.operator(name, [model.input((256,), "int8", 0.017, 5)], scale=0.031, zero_point=-9))
    reals = getattr(np, name.lower().replace("neg", "negative"))((values.astype(int) - 5) * 0.017)
    assert np.abs(run_reference(data, [values])[0] - np.clip(reals / 0.031 - 9, -128, 127)).max() < 0.501
    assert verify_compiled(smallest_compilation(data).export(0), data).passed


def test_operands_that_do_not_fit_are_named():
    model = ModelBuilder()
    operands = [model.input((1, 5), scale=0.1), model.constant(np.ones((2, 3), np.int8), 0.1)]
    with pytest.raises(NoReferenceError, match=r"operator 0 \(FULLY_CONNECTED\): its operands do not fit"):
        run_reference(model.to_bytes(model.operator("FULLY_CONNECTED", operands, (1, 2))), [np.ones((1, 5), np.int8)])


def test_an_abort_of_litert_is_an_answer_and_the_next_call_works(monkeypatch, tmp_path):
    model = ModelBuilder()
    data, inputs = model.to_bytes(model.operator("ABS", [model.input((1,), scale=1)])), [np.int8([-3])]
    (tmp_path / "dies.py").write_text("import os, sys\nsys.stdin.buffer.read(1)\nos._exit(134)")
    litert._stop_child()
    with monkeypatch.context() as patch, pytest.raises(NoReferenceError, match="it aborted"):
        patch.setattr(litert, "_SCRIPT", tmp_path / "dies.py")
        run_reference(data, inputs)
    assert run_reference(data, inputs)[0].tolist() == [3]
