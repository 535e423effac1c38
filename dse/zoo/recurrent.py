"""A noise suppressor with state, after the stages of DTLN (Westhausen and Meyer, Interspeech 2020)."""

from __future__ import annotations

import numpy as np

from compiler.formats.tflite.builder import Value
from compiler.support.arithmetic import FloatArray
from dse.zoo.network import Feature, Network, quantised

_GATES = 4  # input, forget, cell and output
_HIDDEN_SCALE, _CELL_SCALE = 2.0**-7, 2.0**-11
_RECURRENT_GAIN = 1.0  # of a gate's spread over that of the state, which is well under 1


def dtln(network: Network, width: float, input_size: int) -> Value:
    """One frame's spectrum in, and a gain for each of its bins out."""
    features = network.input(1, input_size)
    for _ in range(2):
        features = _lstm(network, features, max(1, round(128 * width)))
    mask = network.dense(features, input_size, heavy_tails=True, centred=True)
    return network.builder.operator("LOGISTIC", [mask.value], scale=1 / 256, zero_point=-128)


def _lstm(network: Network, source: Feature, units: int) -> Feature:
    """One step. The probes take the cell as it settles under a steady input."""
    builder, weights, biases, gates = network.builder, [], [], []
    for _ in range(_GATES):
        filters, real, gain, bias = network.normalised_dense(source, units, heavy_tails=True, centred=True)
        weights.append(builder.constant(filters, gain / (source.value.scale or 1)))
        biases.append(builder.constant(bias.astype(np.int32), gain))
        gates.append(real)
    for gate in range(_GATES):
        filters = network.filters(units, units, heavy_tails=gate in (1, 2))  # as in the trained model
        norm = np.sqrt(np.square(filters, dtype=np.float64).sum() / units)
        weights.append(builder.constant(filters, _RECURRENT_GAIN / max(norm, 1)))

    state = builder.tensor((1, units), "int8", _HIDDEN_SCALE, is_variable=True)
    cell = builder.tensor((1, units), "int16", _CELL_SCALE, is_variable=True)
    output = builder.tensor((1, 1, units), "int8", _HIDDEN_SCALE)
    intermediates = [builder.tensor((0,), "float32") for _ in range(_GATES)]
    intermediates.append(builder.tensor((0,), "int8", _HIDDEN_SCALE))
    no_peepholes, no_projection, no_norms = [None] * 3, [None] * 2, [None] * _GATES
    operands = [source.value, *weights, *no_peepholes, *biases, *no_projection, state, cell, *no_norms]
    builder.append("UNIDIRECTIONAL_SEQUENCE_LSTM", operands, [output], intermediates, fused_activation_function="TANH")

    letting_in, keeping, _, letting_out = ((1 + _squashed(real / 2)) / 2 for real in gates)
    return quantised(output, letting_out * _squashed(letting_in * _squashed(gates[2]) / (1 - keeping)))


def _squashed(real: FloatArray) -> FloatArray:
    """Close to tanh, and the same on every machine."""
    return np.asarray(real / np.sqrt(1 + real * real))
