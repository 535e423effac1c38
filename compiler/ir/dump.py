"""Graphs as text, a line for each node or pass. Equal graphs give equal text."""

from __future__ import annotations

import zlib
from collections.abc import Iterable

from compiler.ir.graph import Graph, Node
from compiler.ir.operators import Opaque, Operator
from compiler.ir.passes import (
    CpuPass,
    FeatureMap,
    Function,
    NpuPass,
    OperandScaling,
    Pass,
    PassGraph,
    Rounding,
    Scalar,
    Scale,
    StartupPass,
    Storage,
    Window,
)
from compiler.ir.tensors import Tensor


def dump_graph(graph: Graph) -> str:
    numbers: dict[Tensor, int] = {}

    def text(tensors: Iterable[Tensor]) -> str:
        return ", ".join(f"%{numbers.setdefault(tensor, len(numbers))}:{_tensor_type(tensor)}" for tensor in tensors)

    lines = [f"inputs {text(graph.inputs)}"]
    lines += [f"{node.source}: {_operator(node)} {text(node.inputs)} -> {text(node.outputs)}" for node in graph.nodes]
    return "\n".join([*lines, f"outputs {text(graph.outputs)}"])


def dump_passes(graph: PassGraph) -> str:
    printer = _PassPrinter()
    lines = [printer.line(step) for step in graph.passes]
    lines.append(f"outputs {printer.storages(graph.outputs)}")
    if graph.persistent:
        lines.append(f"persistent {printer.storages(graph.persistent)}")
    return "\n".join(lines)


def _operator(node: Node[Operator]) -> str:
    """Only the model's own name tells opaque operators apart. It is quoted, so that it stays on its line."""
    return f"{node.kind!r} {node.op}" if isinstance(node.op, Opaque) else str(node.op)


def _sizes(shape: Iterable[int]) -> str:
    return "x".join(map(str, shape))


def _tensor_type(tensor: Tensor) -> str:
    text = f"{'const ' * tensor.is_constant}{'state ' * tensor.is_variable}{tensor.dtype}[{_sizes(tensor.shape)}]"
    if tensor.quantization is None:
        return text
    return text + (
        "(per channel)" if len(tensor.quantization.scales) > 1 else f"({tensor.scale:.6g}, {tensor.zero_point})"
    )


class _PassPrinter:
    def __init__(self) -> None:
        self._numbers: dict[Storage, int] = {}

    def storages(self, storages: Iterable[Storage]) -> str:
        return ", ".join(map(self._storage, storages))

    def line(self, step: Pass) -> str:
        if isinstance(step, StartupPass):
            return f"inputs {self.storages(step.writes)}"
        if isinstance(step, CpuPass):
            return f"{step.source}: CPU {self.storages(step.reads)} -> {self.storages(step.writes)} ({step.reason})"
        if not isinstance(step, NpuPass):
            return f"{step.source}: view {self.storages(step.reads)}".rstrip()
        if step.chain:
            return "\n  then ".join(map(self.line, step.chain))
        operands = [self._operand(operand) for operand in (step.ifm, step.ifm2) if operand is not None]
        flow = f"{', '.join(operands[:: -1 if step.swap_operands else 1])} -> {self._operand(step.ofm)}"
        sources = "+".join(map(str, (step.source, *step.fused_sources)))
        return " ".join([f"{sources}: {step.kind.name} {flow}", *_settings(step)])

    def _storage(self, storage: Storage) -> str:
        if storage.data is not None:
            return f"const#{zlib.crc32(storage.data):08x}[{_sizes(storage.shape)}]"
        return f"s{self._numbers.setdefault(storage, len(self._numbers))}[{_sizes(storage.shape)}]"

    def _operand(self, operand: FeatureMap | Scalar) -> str:
        meaning = f"{operand.element.name.lower()}({operand.zero_point})"
        if isinstance(operand, Scalar):
            return f"{operand.value}:{meaning}"
        text = self._storage(operand.storage)
        if operand != FeatureMap.dense(operand.storage, operand.element, operand.zero_point):
            strides = f"{operand.row_stride},{operand.column_stride}"
            strides += f",{operand.channel_stride}" * (operand.channel_stride != 1)
            text += f"<{_sizes(operand.shape)} at {operand.offset} by {strides}>"
        return f"{text}:{meaning}"


def _settings(step: NpuPass) -> Iterable[str]:
    if resampling := step.window.resampling:
        places = "; ".join(f"{a.step}/{a.denominator} from {a.offset}" for a in (resampling.y, resampling.x))
        yield f"{'bilinear' if resampling.interpolates else 'nearest'}({places})"
    elif step.window != Window():
        axes = (
            f"{a.taps} by {a.stride}, dilation {a.dilation}, pad {a.pad_before}" for a in (step.window.y, step.window.x)
        )
        yield f"window({'; '.join(axes)})"
    if step.window.upscale:
        yield f"upscale({step.window.upscale.name.lower()})"
    if step.weights:
        yield f"weights#{step.weights.digest[:4].hex()}"
    if step.operand_scaling != OperandScaling():
        rescaled, (multiplier, shift), factor, b, _ = step.operand_scaling
        how = "factors" if rescaled is None else f"rescale {'AB'[rescaled]}"
        yield f"operands({how}, {multiplier}>>{shift}, {f'{b.multiplier}>>{b.shift}' if b else factor})"
    if step.ofm_scale != Scale():
        yield f"scale({step.ofm_scale.multiplier}>>{step.ofm_scale.shift})"
    if step.rounding is not Rounding.DOUBLE:
        yield step.rounding.name.lower()
    yield f"clamp({step.activation.lowest}, {step.activation.highest})"
    if step.activation.table is not None:
        yield f"table#{zlib.crc32(step.activation.table):08x}"
    elif step.activation.function is not Function.CLAMP:
        yield step.activation.function.name.lower()
