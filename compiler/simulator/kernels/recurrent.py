"""The integer layers with state."""

from __future__ import annotations

import math

import numpy as np

from compiler.formats.tflite.model import TensorType
from compiler.simulator.kernels.call import SIGNED_TYPES, Call, Operand
from compiler.simulator.kernels.fixed_point import times, wide_times
from compiler.simulator.kernels.layers import dot_rows
from compiler.simulator.kernels.squashing import logistic_q15, tanh_q15
from compiler.simulator.memory import Array
from compiler.support.arithmetic import IntArray

# Positions among an LSTM's inputs. The gates are in the order input, forget, cell, output.
_INPUT_WEIGHTS, _HIDDEN_WEIGHTS, _BIASES, _HIDDEN, _CELL = 1, 5, 12, 18, 19
_PLAIN_LSTM_INPUTS = [*range(9), *range(_BIASES, _BIASES + 4), _HIDDEN, _CELL]
_GATE_SCALE, _Q15_SCALE = 2.0**-12, 2.0**-15
_SVDF_STATE = 4


def lstm(call: Call) -> Array | None:
    """Micro has no peepholes, projection or layer normalisation."""
    present = [position for position, operand in enumerate(call.inputs) if operand]
    if call[0].type not in SIGNED_TYPES or present != _PLAIN_LSTM_INPUTS:
        return None
    time_axis = 0 if call.options["time_major"] else 1
    hidden, cell = call[_HIDDEN], call[_CELL]
    outputs = []
    for features in np.moveaxis(call[0].values, time_axis, 0):
        hidden, cell = _lstm_step(call, call[0]._replace(values=features), hidden, cell)
        outputs.append(hidden.values)
    call.new_state.update({_HIDDEN: hidden.values, _CELL: cell.values})
    return np.stack(outputs, time_axis)


def _lstm_step(call: Call, features: Operand, hidden: Operand, cell: Operand) -> tuple[Operand, Operand]:
    multiply = wide_times if features.type is TensorType.INT16 else times

    def term(data: Operand, weights: Operand, bias: Array | int) -> IntArray:
        sums = dot_rows(data.centred, weights.centred) + bias
        return _int16(multiply(sums, data.scale * weights.scale / _GATE_SCALE))

    def gate(number: int) -> IntArray:
        fed = term(features, call[_INPUT_WEIGHTS + number], call[_BIASES + number].values)
        return 3 * _int16(fed + term(hidden, call[_HIDDEN_WEIGHTS + number], 0))

    kept = times(logistic_q15(gate(1)) * cell.values.reshape(len(features.values), -1), _Q15_SCALE)
    added = times(logistic_q15(gate(0)) * tanh_q15(gate(2)), _Q15_SCALE**2 / cell.scale)
    memory = _int16(_int16(kept) + _int16(added))
    if call.options["cell_clip"] > 0:
        limit = int(min(call.options["cell_clip"] / cell.scale, 32767))
        memory = np.clip(memory, -limit, limit)
    places = -12 - round(math.log2(cell.scale))
    steps = (3 * memory + (1 << places >> 1)) >> places if places > 0 else 3 * memory << -places
    shown = times(logistic_q15(gate(3)) * tanh_q15(steps), _Q15_SCALE**2 / hidden.scale)
    return hidden._replace(values=hidden.stored(shown)), cell._replace(values=memory.astype(np.int16))


def _int16(values: IntArray) -> IntArray:
    return np.clip(values, -32768, 32767)


def svdf(call: Call) -> Array | None:
    """Micro applies no fused activation to int8, and lets the state wrap round when it adds the zero point."""
    if call[0].type is not TensorType.INT8:
        return None
    data, feature_weights, time_weights, bias, state = call[0], call[1], call[2], call.optional(3), call[_SVDF_STATE]
    limits, (filters, length) = np.iinfo(state.values.dtype), time_weights.values.shape
    features = times(dot_rows(data.centred, feature_weights.values), _factor(data, feature_weights, state))
    newest = (np.clip(features, limits.min, limits.max) + state.zero_point).astype(state.values.dtype)
    history = np.concatenate([state.values.reshape(-1, filters, length)[..., 1:], newest[..., None]], axis=2)
    call.new_state[_SVDF_STATE] = history
    products = (history.astype(np.int64) - state.zero_point) * time_weights.values
    sums = products.reshape(len(history), filters // call.options["rank"], -1).sum(axis=2)
    sums = (sums + bias.values if bias else sums).astype(np.int32).astype(np.int64)
    return call.output.stored(times(sums, _factor(state, time_weights, call.output)))


def _factor(data: Operand, weights: Operand, output: Operand) -> float:
    return float(np.float32(data.scale) * np.float32(weights.scale) / np.float32(output.scale))
