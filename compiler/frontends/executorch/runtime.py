"""What ExecuTorch's Cortex-M runtime adds to its delegates: bytes, CPU kernels and copies."""

from __future__ import annotations

import math

from compiler.formats.executorch.model import DelegateCall, KernelCall, Method
from compiler.formats.raw.blocks import most_frame_bytes
from compiler.frontends.source_operator import SourceOperator

# What loading a method allocates, reckoned from the runtime's records on a 32-bit CPU and rounded up. Not measured.
_METHOD_BYTES, _VALUE_BYTES, _TENSOR_BYTES, _AXIS_BYTES, _CALL_BYTES, _ARGUMENT_BYTES = 256, 16, 48, 12, 64, 4
_SEGMENT_ALIGNMENT_BYTES = 128
_SPEC_BYTES = 1024  # a compiled delegate's flags and settings, which its TOSA lacks


def runtime_bytes(method: Method) -> int:
    """The planned buffers, the edges that the plan leaves to the application, and the method's own records."""
    unplanned = sum(edge.size_bytes for edge in method.edges if not edge.is_planned and not edge.is_constant)
    records = (
        _METHOD_BYTES
        + _VALUE_BYTES * method.value_count
        + sum(_TENSOR_BYTES + _AXIS_BYTES * len(tensor.shape) for tensor in method.tensors)
        + _CALL_BYTES * len(method.calls)
        + _ARGUMENT_BYTES * method.argument_count
    )
    return method.planned_bytes + unplanned + records


def cpu_constant_bytes(method: Method) -> int:
    return sum(tensor.size_bytes for tensor in method.tensors if tensor.is_constant)


def stored_bytes(method: Method) -> int:
    """The file, with the constants that lie in .ptd files."""
    return method.file_bytes + sum(tensor.size_bytes for tensor in method.tensors if tensor.is_external)


def frame_bytes(method: Method) -> int:
    """Of a method with TOSA delegates: the most that its compiled file holds besides their commands and constants."""
    calls = method.delegate_calls
    around = sum(most_frame_bytes(len(call.arguments)) + _SEGMENT_ALIGNMENT_BYTES + _SPEC_BYTES for call in calls)
    return max(stored_bytes(method) - sum(map(len, {call.delegate.blob for call in calls})), 0) + around


def copied_bytes(call: DelegateCall) -> int:
    """Each call copies its inputs into the scratch, and its outputs out of it."""
    return sum(tensor.size_bytes for tensor in call.arguments)


def kernel_operator(call: KernelCall, index: int) -> SourceOperator:
    computed = [tensor for tensor in call.inputs if not tensor.is_constant]
    return SourceOperator(
        index=index,
        kind=call.name,
        name=f"{call.name.rpartition(':')[2]}_{index}",
        mac_count=_mac_count(call),
        cpu_reason="ExecuTorch left it out of its delegates",
        input_elements=sum(tensor.elements for tensor in computed),
        output_elements=sum(tensor.elements for tensor in call.outputs[:1]),  # any other holds indices or statistics
        constant_bytes=sum(tensor.size_bytes for tensor in call.inputs if tensor.is_constant),
        is_8_bit=False,  # the portable kernels are not those that were profiled
    )


def _mac_count(call: KernelCall) -> int:
    if len(call.inputs) < 2 or not call.outputs:
        return 0
    results = call.outputs[0].elements
    match call.name:
        case "aten::convolution":
            return results * math.prod(call.inputs[1].shape[1:])
        case "aten::mm" | "aten::bmm" | "aten::linear":
            return results * math.prod(call.inputs[0].shape[-1:])
        case "aten::addmm":
            return results * math.prod(call.inputs[1].shape[-1:])
    return 0
