import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from compiler.formats.tflite.builder import ModelBuilder
from compiler.lowering.rules.lstm import unroll_lstm
from tests.support.graphs.passes import assert_lowers_exactly, cpu_reasons, lowered_graph


def lstm(batch=1, steps=2, depth=5, units=7, *, dtype="int8", time_major=False, cell_bits=12, clip=0.0, **extras):
    generator, model = np.random.default_rng(extras.get("seed", 0)), ModelBuilder()
    step, zero_point = (1 / 127, -9) if dtype == "int8" else (1 / 32000, 0)
    outer = (steps, batch) if time_major else (batch, steps)
    source = model.input((*outer, depth), dtype, 2 * step, -zero_point)

    def weights(width):
        scale = generator.uniform(0.01, 0.04) / width**0.5
        return model.constant(generator.integers(-127, 128, (units, width), np.int8), scale)

    matrices = [weights(width) for width in [depth] * 4 + [units] * 4]
    bias_type = np.int32 if dtype == "int8" else np.int64
    biases = [
        model.constant(generator.integers(-9000, 9000, units, bias_type), source.scale * matrix.scale)
        for matrix in matrices[:4]
    ]
    hidden = model.tensor((batch, units), dtype, step, zero_point, is_variable=True)
    cell = model.tensor((batch, units), "int16", 2.0**-cell_bits, is_variable=True)
    peepholes = [model.constant(np.ones(units, np.int16), 0.1) if extras.get("peepholes") else None] * 3
    output = model.tensor((*outer, units), dtype, step, zero_point)
    operands = [source, *matrices, *peepholes, *biases, None, None, hidden, cell, *[None] * 4]
    intermediates = [model.tensor((0,), dtype, step, zero_point) for _ in range(5)]
    options = {"fused_activation_function": "TANH", "time_major": time_major, "cell_clip": clip}
    model.append("UNIDIRECTIONAL_SEQUENCE_LSTM", operands, [output], intermediates, **options)
    return model.to_bytes(output)


@pytest.mark.parametrize("dtype", ["int8", "int16"])
@settings(max_examples=4)
@given(
    st.tuples(st.integers(1, 3), st.integers(1, 5), st.sampled_from([1, 5, 40]), st.sampled_from([1, 7, 16, 90])),
    st.fixed_dictionaries(
        {
            "time_major": st.booleans(),
            "cell_bits": st.integers(9, 15),
            "clip": st.sampled_from([0.0, 0.4, 10.0]),
            "seed": st.integers(0, 99),
        }
    ),
)
def test_sequences_are_exact(dtype, sizes, options):
    assert_lowers_exactly(lstm(*sizes, dtype=dtype, **options), rewrite=unroll_lstm)


def test_peepholes_are_refused():
    assert "peepholes" in cpu_reasons(lowered_graph(lstm(peepholes=True)))[0]


def test_too_many_steps_to_unroll_stay_on_the_cpu():
    [reason] = cpu_reasons(lowered_graph(lstm(steps=70_000)))
    assert "the number of time steps must be at most 1000" in reason
