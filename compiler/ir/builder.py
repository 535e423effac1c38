"""Writes the replacement of a node, one operator at a time."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from compiler.ir import operators as ops
from compiler.ir.graph import Node, Replacement
from compiler.ir.passes import Activation, Element, Function, Kind, Scale
from compiler.ir.primitives import Assemble, Compute, Place, Select, Store
from compiler.ir.tensors import Dims, DType, Quantization, Tensor
from compiler.support.quick_classes import replace


def whole_range(element: Element) -> Activation:
    return Activation(max(element.lowest, -32768), min(element.highest, 32767))


class Builder:
    def __init__(self, node: Node[ops.Operator]) -> None:
        self._node = node
        self._nodes: Replacement = []

    def add(self, op: ops.Operator, inputs: Sequence[Tensor], like: Tensor | DType, shape: Sequence[int]) -> Tensor:
        """Any operator with one output. That has the type and quantisation of `like`, or is a plain integer."""
        name = f"{self._node.output.name}/{len(self._nodes)}"
        if isinstance(like, Tensor):
            output = Tensor(name, tuple(shape), like.dtype, like.quantization)
        else:
            output = Tensor(name, tuple(shape), like)
        self._nodes.append(replace(self._node, op=op, inputs=tuple(inputs), outputs=(output,), parameters=()))
        return output

    def work_for(self, node: Node[ops.Operator]) -> None:
        """Where several nodes are replaced together: what follows belongs to this one."""
        self._node = node

    def take_nodes(self) -> Replacement:
        """Those so far, which `finish` then leaves out."""
        nodes, self._nodes = self._nodes, []
        return nodes

    def finish(self, *results: Tensor) -> Replacement:
        """`results` hold the bytes of the node's outputs, in any shape."""
        for result, output in zip(results, self._node.outputs, strict=True):
            last = self._nodes[-1] if self._nodes else None
            if len(results) == 1 and last and last.outputs == (result,) and result.shape == output.shape:
                self._nodes[-1] = replace(last, outputs=(output,))
            else:
                self._nodes.append(
                    replace(self._node, op=ops.Reshape(), inputs=(result,), outputs=(output,), parameters=())
                )
        return self._nodes

    def constant(self, values: ArrayLike, dtype: DType, zero_point: int = 0) -> Tensor:
        quantization = Quantization.of(1.0, zero_point)
        return Tensor.constant(f"{self._node.output.name}/constant", np.asarray(values, dtype), quantization)

    def reshape(self, data: Tensor, shape: Sequence[int]) -> Tensor:
        if tuple(shape) == data.shape:
            return data
        if data.is_constant:
            return replace(data, shape=tuple(shape), data=data.values.reshape(shape), index=None)
        return self.add(ops.Reshape(), [data], data, shape)

    def transpose(self, data: Tensor, permutation: Sequence[int]) -> Tensor:
        shape, rank = [data.shape[axis] for axis in permutation], len(permutation)
        if data.is_constant:
            return replace(data, shape=tuple(shape), data=data.values.transpose(permutation), index=None)
        if list(permutation) == list(range(rank)):
            return data
        return self.add(Select((0,) * rank, tuple(permutation), (1,) * rank), [data], data, shape)

    def slice(self, data: Tensor, axis: int, start: int, count: int, step: int = 1) -> Tensor:
        """A step of 0 repeats one element."""
        if (start, count, step) == (0, data.shape[axis], 1):
            return data
        rank = len(data.shape)
        if data.is_constant and step:
            values = data.values.take(range(start, start + count * step, step), axis)
            return replace(data, shape=values.shape, data=values, index=None)
        select = Select(changed((0,) * rank, axis, start), tuple(range(rank)), changed((1,) * rank, axis, step))
        return self.add(select, [data], data, changed(data.shape, axis, count))

    def broadcast(self, data: Tensor, shape: Sequence[int]) -> Tensor:
        rank = len(shape)
        data = self.reshape(data, (1,) * (rank - len(data.shape)) + data.shape)
        if data.shape == tuple(shape):
            return data
        steps = tuple(int(size > 1) for size in data.shape)
        return self.add(Select((0,) * rank, tuple(range(rank)), steps), [data], data, shape)

    def filled(self, value: int, like: Tensor, shape: Sequence[int]) -> Tensor:
        values = np.broadcast_to(np.asarray(value, like.dtype), shape)
        return Tensor.constant(f"{self._node.output.name}/fill", values, like.quantization)

    def assemble(self, parts: Sequence[tuple[Tensor, Place]], shape: Sequence[int]) -> Tensor:
        tensors, places = zip(*parts, strict=True)
        return tensors[0] if len(parts) == 1 else self.add(Assemble(places), tensors, tensors[0], shape)

    def concat(self, parts: Sequence[Tensor], axis: int) -> Tensor:
        rank, placed, start = len(parts[0].shape), [], 0
        for part in parts:
            if part.elements:
                placed.append((part, Place(changed((0,) * rank, axis, start), (1,) * rank)))
                start += part.shape[axis]
        return self.assemble(placed, changed(parts[0].shape, axis, start))

    def store(self, data: Tensor, variable: Tensor) -> None:
        self._nodes.append(replace(self._node, op=Store(), inputs=(data, variable), outputs=(), parameters=()))

    def compute(
        self,
        kind: Kind,
        inputs: Sequence[Tensor],
        like: Tensor | DType,
        shape: Sequence[int] | None = None,
        **settings: Any,
    ) -> Tensor:
        """`settings` are fields of Compute. By default the zero points are the tensors' own, and nothing is clamped."""
        dtype, zero_point = (like.dtype, like.zero_point) if isinstance(like, Tensor) else (like, 0)
        defaults: dict[str, Any] = {
            "input_zero_points": tuple(tensor.zero_point for tensor in inputs),
            "output_zero_point": zero_point,
            "element": dtype.element,
            "activation": whole_range(dtype.element),
        }
        if shape is None:
            shape = np.broadcast_shapes(*(tensor.shape for tensor in inputs))
        return self.add(Compute(kind=kind, **(defaults | settings)), inputs, like, shape)

    def compute_raw(
        self, kind: Kind, inputs: Sequence[Tensor], like: Tensor, shape: Sequence[int] | None = None, **settings: Any
    ) -> Tensor:
        """On the stored values, with no zero point taken off or put on."""
        zero_points = (0,) * len(inputs)
        return self.compute(kind, inputs, like, shape, input_zero_points=zero_points, output_zero_point=0, **settings)

    def rescale(self, data: Tensor, scale: Scale, like: Tensor | DType, **settings: Any) -> Tensor:
        """A 1x1 average pool, from and to at most 16 bits."""
        is_one = scale.shift >= 0 and scale.multiplier == 1 << scale.shift
        return self.compute(Kind.AVERAGE_POOL, [data], like, scale=Scale() if is_one else scale, **settings)

    def look_up(self, data: Tensor, table: bytes, like: Tensor | DType) -> Tensor:
        """Entry 0 belongs to the lowest value of the data's type. The result has the data's size."""
        element = data.dtype.element
        activation = Activation(element.lowest, element.highest, Function.TABLE, table)
        return self.rescale(
            data, Scale(), like, input_zero_points=(0,), output_zero_point=0, element=element, activation=activation
        )

    def wide(self, kind: Kind, *operands: Tensor | int, **settings: Any) -> Tensor:
        """Elementwise arithmetic on plain 32-bit integers."""
        tensors = [item if isinstance(item, Tensor) else self.constant(item, DType.INT32) for item in operands]
        return self.compute(kind, tensors, DType.INT32, **settings)


def changed(values: Dims, axis: int, value: int) -> Dims:
    copy = list(values)
    copy[axis] = value
    return tuple(copy)
