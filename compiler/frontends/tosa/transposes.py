"""Cancels the transposes around work that does not care about the order of its axes.

PyTorch has its channels first and TOSA's convolutions have them last, so an exporter transposes at each change between
the two. Here each connected region of elementwise work takes the order that leaves the fewest bytes to transpose.
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import field
from typing import Any, NamedTuple

import numpy as np

from compiler.formats.tosa.model import BITS, TosaTensor
from compiler.frontends.tosa.evaluate import POINTWISE
from compiler.frontends.tosa.nodes import NARROW, RESHAPES, Node
from compiler.ir.tensors import Dims
from compiler.support.arithmetic import IntArray
from compiler.support.quick_classes import dataclass, replace

_REDUCTIONS = ("REDUCE_SUM", "REDUCE_MAX", "REDUCE_MIN", "REDUCE_ALL", "REDUCE_ANY")
_ANY_ORDER = {*POINTWISE, *_REDUCTIONS, "CONCAT", "PAD", "REVERSE", "SLICE", "TILE"}
_SWEEPS = 2


class _Alias(NamedTuple):
    """A tensor as the elements of the one that was computed, before any transposes."""

    root: TosaTensor
    axes: tuple[int | None, ...]  # the root's axis for each of its own; None for a size of 1
    transpose: Node | None = None  # the last on the way

    def order(self, permutation: Dims | None = None) -> Dims:
        """Of the root's axes in memory, if the tensor is stored with that permutation."""
        axes = self.axes if permutation is None else (self.axes[axis] for axis in permutation)
        return tuple(axis for axis in axes if axis is not None)


@dataclass(eq=False)
class _Region:
    nodes: list[Node] = field(default_factory=list)
    permutation: Dims | None = None  # of all its tensors
    transpose: Node | None = None  # one that this permutation cancels


def cancel_transposes(nodes: Sequence[Node], outputs: Sequence[TosaTensor]) -> Sequence[Node]:
    if not any(node.name == "TRANSPOSE" and node.output.values is None for node in nodes):
        return nodes
    layouts = _Layouts(nodes, outputs)
    for region in [*dict.fromkeys(layouts.regions.values())] * _SWEEPS:
        layouts.choose(region)
    return list(_into_weights(_Rewriter(layouts).rewritten(nodes, outputs)))


def _into_weights(nodes: Sequence[Node]) -> Iterator[Node]:
    """A map is flattened with its channels first. The dense layer that follows can reorder its weights instead."""
    writers = {node.output: node for node in nodes}
    for node in nodes:
        writer = writers.get(node.inputs[0]) if node.name == "CONV2D" else None
        while writer and writer.name in RESHAPES:
            writer = writers.get(writer.inputs[0])
        places = _places_in_pixel(writer, node.inputs[0].shape[-1]) if writer and writer.name == "TRANSPOSE" else None
        if writer is None or places is None:
            yield node
            continue
        flat = replace(node.inputs[0], name=f"{node.inputs[0].name}/unturned")
        yield Node(writer.source, "RESHAPE", writer.inputs, flat, {})
        yield replace(node, inputs=(flat,), parameters=node.parameters | {"weight": node["weight"][..., places]})


def _places_in_pixel(transpose: Node, depth: int) -> IntArray | None:
    """Where each of the last `depth` elements goes, if the transpose moves nothing else."""
    shape, permutation = transpose.inputs[0].shape, transpose["perms"]
    first = next((at for at, axis in enumerate(permutation) if axis != at), 0)
    block = math.prod(shape[first:])
    if depth % block or transpose.output.values is not None:
        return None
    moved = [0, *(axis - first + 1 for axis in permutation[first:])]
    return np.argsort(np.arange(depth).reshape(-1, *shape[first:]).transpose(moved), axis=None)


def _own(tensor: TosaTensor) -> _Alias:
    return _Alias(tensor, tuple(axis if size > 1 else None for axis, size in enumerate(tensor.shape)))


def _long_axes(tensor: TosaTensor) -> list[int]:
    return [size for size in tensor.shape if size > 1]


class _Layouts:
    def __init__(self, nodes: Sequence[Node], outputs: Sequence[TosaTensor]) -> None:
        self.aliases: dict[TosaTensor, _Alias] = {}
        self.regions: dict[TosaTensor, _Region] = {}  # by the tensors that they write
        # For each root: its aliases that are read, and the reader's output. None stands for the application.
        self._uses: dict[TosaTensor, list[tuple[_Alias, TosaTensor | None]]] = defaultdict(list)
        staged: set[TosaTensor] = set()
        for node in nodes:
            if node.output.values is not None:
                continue
            if alias := self._alias_made_by(node):
                self.aliases[node.output] = alias
                continue
            for alias in map(self.alias, node.inputs):
                self._uses[alias.root].append((alias, node.output))
            if _is_free(node, self.alias(node.inputs[0]), staged):
                self._join(node)
            else:
                staged.add(node.output)
        for alias in map(self.alias, outputs):
            self._uses[alias.root].append((alias, None))

    def alias(self, tensor: TosaTensor) -> _Alias:
        return self.aliases.get(tensor) or _own(tensor)

    def permutation(self, written: TosaTensor | None) -> Dims | None:
        return self.regions[written].permutation if written in self.regions else None

    def _alias_made_by(self, node: Node) -> _Alias | None:
        before = self.alias(node.inputs[0])
        if node.name == "TRANSPOSE":
            return _Alias(before.root, tuple(before.axes[axis] for axis in node["perms"]), node)
        if node.name not in RESHAPES or _long_axes(node.inputs[0]) != _long_axes(node.output):
            return None
        axes = iter(before.order())
        return before._replace(axes=tuple(next(axes) if size > 1 else None for size in node.output.shape))

    def _join(self, node: Node) -> None:
        found = dict.fromkeys(self.regions[tensor] for tensor in node.inputs if tensor in self.regions)
        region, *smaller = sorted(found, key=lambda each: -len(each.nodes)) or [_Region()]
        for member in (*(member for each in smaller for member in each.nodes), node):
            region.nodes.append(member)
            self.regions[member.output] = region

    def choose(self, region: _Region) -> None:
        """The present order stays unless another is better."""
        touched = (self.alias(tensor) for node in region.nodes for tensor in (*node.inputs, node.output))
        roots = list(dict.fromkeys(alias.root for alias in touched if alias.root.values is None))
        choices = {region.permutation: region.transpose}
        choices.update(self._cancelling(region, roots))
        last = _rowwise_axis(region.nodes)

        def transposed_bytes(permutation: Dims | None) -> float:
            region.permutation = permutation
            if permutation and last is not None and permutation[-1] != last:
                return math.inf
            return sum(math.prod(root.shape) * BITS[root.type] // 8 * self._copies(root) for root in roots)

        region.permutation = min(choices, key=transposed_bytes)
        region.transpose = choices[region.permutation]

    def _copies(self, root: TosaTensor) -> int:
        orders = {alias.order(self.permutation(reader)) for alias, reader in self._uses[root]}
        return len(orders - {_own(root).order(self.permutation(root))})

    def _cancelling(self, region: _Region, roots: Iterable[TosaTensor]) -> Iterator[tuple[Dims, Node]]:
        """For each transpose at the region's border, the permutation that does away with it."""
        for root in roots:
            for alias, reader in self._uses[root]:
                if alias.transpose and reader and self.regions.get(reader) is region:
                    yield _storing(alias, _own(root).order(self.permutation(root))), alias.transpose
                elif alias.transpose and self.regions.get(root) is region:
                    yield _storing(_own(root), alias.order(self.permutation(reader))), alias.transpose


def _storing(alias: _Alias, order: Dims) -> Dims:
    """The permutation that puts the root's axes in this order, and leaves those of size 1 where they are."""
    wanted = iter(order)
    return tuple(at if axis is None else alias.axes.index(next(wanted)) for at, axis in enumerate(alias.axes))


def _is_free(node: Node, first: _Alias, staged: set[TosaTensor]) -> bool:
    """What can become the output stage of an operation that keeps its order stays with that."""
    if node.name not in _ANY_ORDER or any(len(tensor.shape) != len(node.output.shape) for tensor in node.inputs):
        return False
    if node.name == "RESCALE" and (len(node["shift"]) > 1 or node["input_unsigned"] or node["output_unsigned"]):
        return False
    is_stage = node.name in ("CLAMP", "TABLE") or (node.name == "RESCALE" and first.root.type not in NARROW)
    keeps_width = node.output.type in NARROW or node.name == "RESCALE"
    return not (is_stage and keeps_width and first.root in staged and first.transpose is None)


def _rowwise_axis(nodes: Sequence[Node]) -> int | None:
    """The last axis, if a reduction along it is spread over it again, as in a softmax. That is quickest on channels."""
    last, reduced = len(nodes[0].output.shape) - 1, set[TosaTensor]()
    for node in nodes:
        if (node.name in _REDUCTIONS and node["axis"] == last) or reduced.intersection(node.inputs):
            if node.output.shape[last] > 1:
                return last
            reduced.add(node.output)
    return None


class _Rewriter:
    """A tensor keeps its identity wherever it keeps its order, so that the checker still finds it."""

    def __init__(self, layouts: _Layouts) -> None:
        self._layouts = layouts
        self._nodes: list[Node] = []
        self._writers: dict[TosaTensor, Node] = {}  # as in the file
        self._stored: dict[TosaTensor, TosaTensor] = {}  # each root, as its region writes it
        self._in_order: dict[tuple[TosaTensor, Dims], TosaTensor] = {}
        self._made: dict[tuple[TosaTensor, Dims | None], TosaTensor] = {}

    def rewritten(self, nodes: Sequence[Node], outputs: Sequence[TosaTensor]) -> list[Node]:
        for node in nodes:
            self._writers[node.output] = node
            if node.output.values is not None:
                self._nodes.append(node)
            elif node.output not in self._layouts.aliases:
                permutation = self._layouts.permutation(node.output)
                inputs = tuple(self._fetch(tensor, permutation, node) for tensor in node.inputs)
                output = self._stored[node.output] = self._made[node.output, permutation] = _permuted(
                    node.output, permutation
                )
                self._nodes.append(Node(node.source, node.name, inputs, output, _parameters(node, permutation)))
        for tensor in outputs:
            self._fetch(tensor, None, nodes[-1])
        return self._nodes

    def _fetch(self, tensor: TosaTensor, permutation: Dims | None, reader: Node) -> TosaTensor:
        if (tensor, permutation) not in self._made:
            make = self._variable if tensor.values is None else self._constant
            self._made[tensor, permutation] = make(tensor, permutation, reader)
        return self._made[tensor, permutation]

    def _constant(self, tensor: TosaTensor, permutation: Dims | None, reader: Node) -> TosaTensor:
        """The operator that widened it stays in sight, so that it still fuses into a sum."""
        result, writer = _permuted(tensor, permutation), self._writers.get(tensor)
        if result is not tensor and writer and writer.name == "RESCALE" and len(writer["shift"]) == 1:
            narrow = self._fetch(writer.inputs[0], permutation, reader)
            self._nodes.append(replace(writer, inputs=(narrow,), output=result))
        return result

    def _variable(self, tensor: TosaTensor, permutation: Dims | None, reader: Node) -> TosaTensor:
        alias, result = self._layouts.alias(tensor), _permuted(tensor, permutation)
        root, order = alias.root, alias.order(permutation)
        stored, written = self._stored.get(root, root), self._layouts.permutation(root)
        self._in_order.setdefault((root, _own(root).order(written)), stored)
        if (root, order) not in self._in_order:
            regions = (self._layouts.regions.get(each) for each in (root, reader.output))
            blamed = alias.transpose or next(each.transpose for each in regions if each and each.transpose)
            axes = _own(root).axes
            perms = _storing(_Alias(root, tuple(axes[axis] for axis in written or range(len(axes)))), order)
            turned = _permuted(stored, perms)
            self._in_order[root, order] = result if turned.shape == result.shape else turned
            self._nodes.append(
                Node(blamed.source, "TRANSPOSE", (stored,), self._in_order[root, order], {"perms": perms})
            )
        ordered = self._in_order[root, order]
        if ordered is result or (permutation and ordered.shape == result.shape):
            return ordered
        origin = self._writers.get(tensor, reader)
        self._nodes.append(Node(origin.source, "RESHAPE", (ordered,), result, {}))
        return result


def _permuted(tensor: TosaTensor, permutation: Dims | None) -> TosaTensor:
    if permutation is None:
        return tensor
    values = None if tensor.values is None else tensor.values.reshape(tensor.shape).transpose(permutation).copy()
    return replace(tensor, shape=tuple(tensor.shape[axis] for axis in permutation), values=values)


def _parameters(node: Node, permutation: Dims | None) -> dict[str, Any]:
    parameters = dict(node.parameters)
    if permutation is None:
        return parameters
    if "axis" in parameters:
        parameters["axis"] = permutation.index(node["axis"])
    if "padding" in parameters:
        parameters["padding"] = tuple(node["padding"][2 * axis + side] for axis in permutation for side in (0, 1))
    for name in parameters.keys() & {"start", "size", "multiples"}:
        parameters[name] = tuple(node[name][axis] for axis in permutation)
    return parameters
