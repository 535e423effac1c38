"""What TensorFlow Lite Micro keeps in the arena besides a compiled model's planned tensors.

The sizes are those of a 32-bit build with the reference kernels, rounded up. docs/formats.md has the measurements.
"""

from __future__ import annotations

import math
import struct
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from flatbuffers import flexbuffers

from compiler.formats.tflite.compiled import UNPLANNED, arena_plan, is_npu_operator
from compiler.formats.tflite.model import ABSENT, Operator, Subgraph, Tensor, TensorType, TfliteModel
from compiler.support.arithmetic import round_up

_ALIGNMENT_BYTES = 16
_INTERPRETER_BYTES = 224  # its allocators, its planner and its lists of inputs and outputs
_SUBGRAPH_BYTES = 16
_TENSOR_BYTES = 12
_OPERATOR_BYTES = 32
_EDGE_BYTES = 64  # a full record, for each input and output of the model
_SCRATCH_HANDLE_BYTES = 4
_RESOURCE_BYTES = 24
# While the arena is planned, it also holds a list of all tensors and scratch buffers, and one of those to be placed.
_PLANNING_BYTES = 256
_LISTED_BYTES, _PLACED_BYTES = 24, 52

# An operator's parsed options and its kernel's own record.
_KERNEL_BYTES = 144  # enough for any that is not listed
_KINDS_BY_KERNEL_BYTES = {
    0: "ASSIGN_VARIABLE READ_VARIABLE",
    16: "ARG_MAX ARG_MIN CAST GATHER PACK SHAPE SLICE SPLIT SPLIT_V TRANSPOSE UNPACK",
    48: "CALL_ONCE DEQUANTIZE IF LOGISTIC QUANTIZE RESHAPE SQUEEZE TANH VAR_HANDLE WHILE",
    80: "CONCATENATION FULLY_CONNECTED MUL SOFTMAX SVDF",
    272: "ELU",
    384: "BATCH_MATMUL",
    720: "UNIDIRECTIONAL_SEQUENCE_LSTM",
}
_KERNEL_BYTES_BY_KIND = {kind: size for size, kinds in _KINDS_BY_KERNEL_BYTES.items() for kind in kinds.split()}
_NPU_KERNEL_BYTES = 16
_WITH_FILTERS = ("CONV_2D", "DEPTHWISE_CONV_2D", "TRANSPOSE_CONV")
_REDUCTIONS = ("MEAN", "SUM", "REDUCE_MAX", "REDUCE_MIN", "REDUCE_ALL", "REDUCE_ANY", "REDUCE_PROD")
_SOFTMAX_TABLES_BYTES = 2 * 1040
_DETECTION = "TFLite_Detection_PostProcess"
_MOST_DETECTIONS = 100  # if the options do not say
# The signal library's kernels keep at most this many times their operands. Other custom kernels are taken to be alike.
_CUSTOM_STATE_FACTOR = 4
_CUSTOM_KERNEL_BYTES = 512


class RuntimeNeeds(NamedTuple):
    state_bytes: int  # variables that the plan leaves to the runtime
    structure_bytes: int  # its own records, which stay
    scratch_bytes: int  # the most that one kernel borrows above the planned tensors, with any unplanned ones
    planning_bytes: int  # at start-up only, where the tensors will lie

    def bytes_beyond(self, planned_bytes: int) -> int:
        """How much larger the arena must be than the planned tensors and the state."""
        head_bytes = max(round_up(planned_bytes, _ALIGNMENT_BYTES) + self.scratch_bytes, self.planning_bytes)
        return round_up(head_bytes + self.structure_bytes, _ALIGNMENT_BYTES) - planned_bytes


def runtime_needs(model: TfliteModel) -> RuntimeNeeds:
    plan = arena_plan(model) or [[UNPLANNED] * len(graph.tensors) for graph in model.subgraphs]
    unplanned = [
        tensor
        for graph, offsets in zip(model.subgraphs, plan, strict=True)
        for tensor, offset in zip(graph.tensors, offsets, strict=True)
        if offset == UNPLANNED and (tensor.is_variable or tensor.data is None)
    ]
    state = [tensor.size_bytes for tensor in unplanned if tensor.is_variable] + _resource_sizes(model)
    calls = [_Call.of(graph, operator) for graph in model.subgraphs for operator in graph.operators]
    scratch = [list(_scratch_sizes(call)) for call in calls]
    tensors, buffers = sum(len(graph.tensors) for graph in model.subgraphs), sum(map(len, scratch))
    placed = sum(tensor.data is None for graph in model.subgraphs for tensor in graph.tensors) + buffers
    lists_bytes = _LISTED_BYTES * (tensors + buffers) + _PLACED_BYTES * placed
    structure_bytes = (
        _INTERPRETER_BYTES
        + _SUBGRAPH_BYTES * len(model.subgraphs)
        + _TENSOR_BYTES * tensors
        + _EDGE_BYTES * len(model.main.inputs + model.main.outputs)
        + _SCRATCH_HANDLE_BYTES * buffers
        + sum(_OPERATOR_BYTES + _aligned(_kernel_sizes(call)) for call in calls)
        + _aligned(state)
        - sum(state)
    )
    return RuntimeNeeds(
        state_bytes=sum(state),
        structure_bytes=structure_bytes,
        scratch_bytes=max(map(_aligned, scratch), default=0)
        + _aligned(tensor.size_bytes for tensor in unplanned if not tensor.is_variable),
        planning_bytes=_PLANNING_BYTES + max([lists_bytes, *map(_preparing_bytes, calls)]),
    )


class _Call(NamedTuple):
    operator: Operator
    inputs: list[Tensor]  # without those that are absent
    outputs: list[Tensor]

    @staticmethod
    def of(graph: Subgraph, operator: Operator) -> _Call:
        inputs, outputs = (
            [graph.tensors[index] for index in side if index != ABSENT] for side in (operator.inputs, operator.outputs)
        )
        return _Call(operator, inputs, outputs)


def _aligned(sizes_bytes: Iterable[int]) -> int:
    return sum(round_up(size_bytes, _ALIGNMENT_BYTES) for size_bytes in sizes_bytes)


def _elements(tensors: Sequence[Tensor]) -> int:
    return sum(math.prod(tensor.shape) for tensor in tensors)


def _kernel_sizes(call: _Call) -> Iterator[int]:
    """What a kernel keeps for good."""
    operator, inputs, outputs = call
    if is_npu_operator(operator):
        yield _NPU_KERNEL_BYTES
    elif operator.is_custom:
        yield _CUSTOM_KERNEL_BYTES
        if operator.custom_code != _DETECTION:
            delayed = _custom_option(operator, "delay_length", 0) * max(_elements(inputs[:1]) // _last_side(inputs), 1)
            operand_bytes = sum(tensor.size_bytes for tensor in inputs + outputs if tensor.data is None)
            yield _CUSTOM_STATE_FACTOR * (operand_bytes + delayed)
    else:
        yield _KERNEL_BYTES_BY_KIND.get(operator.name, _KERNEL_BYTES)
    if operator.name in _WITH_FILTERS:
        yield from [4 * _last_side(outputs)] * 2  # a multiplier and a shift for each channel
    elif operator.name == "FULLY_CONNECTED":
        yield from [4 * len(each.quantization.scales) for each in inputs[1:2] if each.quantization] * 2
    elif operator.name == "SOFTMAX" and any(tensor.type is TensorType.INT16 for tensor in inputs):
        yield _SOFTMAX_TABLES_BYTES
    elif operator.name == "BATCH_MATMUL":
        options = operator.option_values()
        is_transposed = (options["adj_x"], not options["adj_y"])  # into a copy
        yield from (tensor.size_bytes * copied for tensor, copied in zip(inputs, is_transposed, strict=False))
    elif operator.name == "VAR_HANDLE":
        yield _RESOURCE_BYTES


def _scratch_sizes(call: _Call) -> Iterator[int]:
    """What a kernel borrows while it runs."""
    operator, inputs, outputs = call
    if is_npu_operator(operator):
        yield from (address_bytes * len(inputs + outputs) for address_bytes in (8, 4))
    elif operator.custom_code == _DETECTION:
        yield from _detection_scratch_sizes(call)
    elif operator.is_custom:
        yield sum(tensor.size_bytes for tensor in outputs)
    elif operator.name in _REDUCTIONS:
        yield from (4 * _elements(outputs), 64, 64)
    elif operator.name == "TRANSPOSE_CONV":
        yield from (4 * sum(tensor.size_bytes for tensor in outputs), 8 * _last_side(outputs))
    elif operator.name == "SVDF":
        filters = inputs[1].shape[0] if len(inputs) > 1 and inputs[1].shape else 0
        yield from (4 * filters * (_elements(outputs) // _last_side(outputs)), 4 * _elements(outputs))
    elif operator.name == "UNIDIRECTIONAL_SEQUENCE_LSTM":
        yield from [max((tensor.size_bytes for tensor in inputs if tensor.is_variable), default=0)] * 4
    elif operator.name in ("ADD_N", "MIRROR_PAD"):
        yield from [max(4 * len(inputs), 64)] * 2
    yield from (_elements([tensor]) for tensor in inputs if tensor.type is TensorType.INT4)  # widened to bytes


def _detection_scratch_sizes(call: _Call) -> list[int]:
    classes = _last_side(call.inputs[1:2])
    boxes = _elements(call.inputs[1:2]) // classes
    detections = _custom_option(call.operator, "max_detections", _MOST_DETECTIONS)
    words_a_box = (4, classes, 1, 1, 1, *[detections] * 4, max(classes, detections))
    return [boxes, *(4 * boxes * words for words in words_a_box)]


def _preparing_bytes(call: _Call) -> int:
    """A kernel is shown a full record of each operand, with a zero point for each channel."""
    operands = call.inputs + call.outputs
    return sum(_EDGE_BYTES + 4 * len(tensor.quantization.scales if tensor.quantization else ()) for tensor in operands)


def _last_side(tensors: Sequence[Tensor]) -> int:
    return max(tensors[0].shape[-1], 1) if tensors and tensors[0].shape else 1


def _custom_option(operator: Operator, name: str, default: int) -> int:
    try:
        return max(int(flexbuffers.GetRoot(operator.custom_options).AsMap[name].AsInt), 0)
    except (LookupError, ValueError, TypeError, ArithmeticError, struct.error):
        return default


def _resource_sizes(model: TfliteModel) -> list[int]:
    """The runtime gives each resource variable a buffer the size of what is assigned to it or read from it."""
    sizes: dict[object, int] = {}
    for graph in model.subgraphs:
        handles = (operator for operator in graph.operators if operator.name == "VAR_HANDLE")
        names = {
            index: tuple(value or "" for value in operator.option_values().values())
            for operator in handles
            for index in operator.outputs
        }
        for operator in graph.operators:
            if operator.name in ("ASSIGN_VARIABLE", "READ_VARIABLE") and names.keys() & operator.inputs[:1]:
                name, values = names[operator.inputs[0]], (*operator.inputs[1:], *operator.outputs)
                sizes[name] = max([sizes.get(name, 0), *(graph.tensors[index].size_bytes for index in values)])
    return [*sizes.values()]
