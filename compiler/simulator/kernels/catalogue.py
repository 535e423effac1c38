"""Which operators have a kernel of ours."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from compiler.formats.tflite.model import ABSENT, Operator, Subgraph
from compiler.simulator.faults import NoReferenceError
from compiler.simulator.kernels import functions, layers, recurrent, squashing
from compiler.simulator.kernels.call import Call, Kernel, Operand
from compiler.simulator.memory import Array
from compiler.support.quick_classes import replace

KERNELS: Mapping[str, Kernel] = {
    "ADD": functions.sum_or_difference(np.add),
    "BROADCAST_TO": functions.broadcast,
    "CEIL": functions.rounded(np.ceil),
    "CONV_2D": layers.convolution,
    "COS": functions.rounded(np.cos),
    "DEPTHWISE_CONV_2D": layers.depthwise_convolution,
    "DIV": functions.division,
    "FLOOR": functions.rounded(np.floor),
    "FULLY_CONNECTED": layers.fully_connected,
    "LOGISTIC": squashing.logistic,
    "MUL": functions.saturating(np.multiply),
    "NEG": functions.negation,
    "QUANTIZE": functions.quantisation,
    "RELU6": functions.relu6,
    "RESHAPE": functions.same_values,
    "ROUND": functions.rounded(np.rint),
    "RSQRT": functions.inverse_root,
    "SIN": functions.rounded(np.sin),
    "SOFTMAX": functions.softmax,
    "SQUARE": functions.rounded(np.square),
    "SQUARED_DIFFERENCE": functions.squared_difference,
    "SUB": functions.sum_or_difference(np.subtract),
    "SVDF": recurrent.svdf,
    "TANH": squashing.tanh,
    "UNIDIRECTIONAL_SEQUENCE_LSTM": recurrent.lstm,
}


def run_own_kernel(subgraph: Subgraph, operator: Operator, computed: Mapping[int, Array]) -> dict[int, Array] | None:
    """The new values of the operator's output and variables, by tensor. None if the operator is left to LiteRT."""
    if operator.name not in KERNELS or len(operator.outputs) != 1:
        return None
    tensors, output = subgraph.tensors, subgraph.tensors[operator.outputs[0]]
    if output.type.dtype is None:
        return None
    try:
        call = _call(subgraph, operator, computed, np.empty(output.shape, output.type.dtype))
        with np.errstate(all="ignore"):
            result = KERNELS[operator.name](call)
        if result is None:
            return None
        written = {operator.inputs[position]: values for position, values in call.new_state.items()}
        written[operator.outputs[0]] = result
        return {index: values.reshape(tensors[index].shape) for index, values in written.items()}
    except (ArithmeticError, IndexError, ValueError) as error:
        raise NoReferenceError(f"its operands do not fit together ({error})") from None


def unclamped_result(subgraph: Subgraph, operator: Operator, computed: Mapping[int, Array]) -> Array | None:
    """Of a layer with weights that has run: its output in int32, without the activation."""
    call = _call(subgraph, operator, computed, np.empty(subgraph.tensors[operator.outputs[0]].shape, np.int32))
    return KERNELS[operator.name](replace(call, options=call.options | {"fused_activation_function": 0}))


def _call(subgraph: Subgraph, operator: Operator, computed: Mapping[int, Array], placeholder: Array) -> Call:
    tensors = subgraph.tensors
    inputs = [
        None if at == ABSENT else Operand(tensors[at], computed[at] if at in computed else tensors[at].array())
        for at in operator.inputs
    ]
    return Call(inputs, Operand(tensors[operator.outputs[0]], placeholder), operator.option_values())
