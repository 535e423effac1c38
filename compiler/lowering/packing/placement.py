"""Gives every tensor a view, and makes a pass of each node that costs something."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

import numpy as np

from compiler.ir.graph import Graph, Node
from compiler.ir.operators import Operator, Reshape
from compiler.ir.passes import CpuPass, MemoryPass, NpuPass, Pass, PassGraph, StartupPass, Storage, Window
from compiler.ir.primitives import Assemble, Bitcast, Compute, OnCpu, Select, Store
from compiler.ir.tensors import Tensor
from compiler.lowering.packing.abilities import PassAbilities
from compiler.lowering.packing.homes import Waiting, choose_homes, exposed_tensors, new_view, view_of_part
from compiler.lowering.packing.operations import Operand, can_write_transposed, compute_passes, copy_passes, is_planar
from compiler.lowering.packing.views import Buffer, View
from compiler.support.errors import InputError
from compiler.support.quick_classes import dataclass

MAX_PASSES = 20_000
_MAX_PASSES_WITH_STREAMS = 40_000  # a weight stream takes dozens of short passes to write


class TooManyPassesError(InputError):
    """Another lowering may take fewer."""


@dataclass(frozen=True, slots=True)
class Packed:
    graph: PassGraph
    storages: dict[Tensor, Storage]  # of the tensors that the application and the CPU kernels touch
    views: dict[Tensor, View]  # of every tensor


def pack(graph: Graph, abilities: PassAbilities, waiting: Waiting) -> Packed:
    """`graph` holds primitives only."""
    return _Packer(graph, abilities, waiting).run()


def _within_limit(steps: Iterable[NpuPass | Node[Operator]], most: int) -> Iterator[NpuPass | Node[Operator]]:
    """One operator takes a pass for each entry of a batch, so a tiny file could ask for millions."""
    count = 0
    for step in steps:
        count += isinstance(step, NpuPass)
        if count > most:
            raise TooManyPassesError(
                f"operator {step.source} takes the model past the limit of {most:,} NPU operations; "
                "convert it with a smaller batch"
            )
        yield step


def _is_image(view: View) -> bool:
    return len(view.shape) == 4 and view.shape[0] == 1 and view.shape[1] > 1


class _Packer:
    def __init__(self, graph: Graph, abilities: PassAbilities, waiting: Waiting) -> None:
        self._graph, self._abilities = graph, abilities
        self._homes = choose_homes(graph, abilities.transposes, waiting)
        self._exposed = set(exposed_tensors(graph))
        self._views = {tensor: new_view(tensor) for tensor in graph.inputs}
        self._taken = {view.buffer for view in self._views.values()}  # no further output may share these
        self._state = {view.buffer for tensor, view in self._views.items() if tensor.is_variable}
        self._constants: dict[tuple[bytes, tuple[int, ...]], Buffer] = {}
        self._transposed_by: dict[Tensor, int] = {}  # the source operator, while no copy has paid for it
        self._dense_copies: dict[View, View] = {}  # by the view that was copied, without its axes of size 1
        # Passes are made last, and lazily: the first to see a storage fixes its shape, and kernels have first say.
        self._steps: list[Iterator[NpuPass] | Node[Operator]] = []

    def run(self) -> Packed:
        graph = self._graph
        for node in graph.nodes:
            self._place(node)
            for tensor in node.outputs:
                if tensor in self._exposed:
                    self._expose(tensor, node.source)
        work = self._passes()
        on_cpu = (tensor for node in graph.nodes if isinstance(node.op, OnCpu) for tensor in node.inputs + node.outputs)
        variables = [tensor for tensor in self._views if tensor.is_variable]
        storages = {t: self._view(t).buffer.storage for t in (*graph.inputs, *graph.outputs, *on_cpu, *variables)}
        inputs, outputs, persistent = (
            tuple(storages[tensor] for tensor in tensors) for tensors in (graph.inputs, graph.outputs, variables)
        )
        passes = (StartupPass(writes=inputs), *work)
        return Packed(
            PassGraph(passes=passes, inputs=inputs, outputs=outputs, persistent=persistent), storages, self._views
        )

    def _place(self, node: Node[Operator]) -> None:
        match node.op:
            case Compute() as op:
                self._compute(node, op)
                return
            case Reshape():
                self._views[node.output] = self._reshaped(node)
            case Select() as select:
                self._views[node.output] = self._selected(node, select)
                self._pass_on_blame(node)
                if list(select.axes) != sorted(select.axes):
                    self._transposed_by[node.output] = node.source
            case Assemble(places):
                whole = self._views[node.output] = self._homes[node.output]
                for part, place in zip(node.inputs, places, strict=True):
                    self._copy(part, view_of_part(whole, place, part), node.source)
            case Bitcast() if node.output.dtype.size_bytes <= node.input.dtype.size_bytes:
                self._views[node.output] = self._view(node.input).in_units_of(node.output.dtype.size_bytes)
            case Bitcast():
                whole = self._views[node.output] = new_view(node.output)
                self._copy(node.input, whole.in_units_of(node.input.dtype.size_bytes), node.source)
            case Store():
                self._copy(node.input, self._view(node.inputs[1]), node.source)
            case OnCpu():
                self._views |= {tensor: self._view(tensor) for tensor in node.inputs + node.outputs}
            case op:
                raise TypeError(f"{op} is no primitive")
        self._steps.append(node)

    def _view(self, tensor: Tensor) -> View:
        """Constants, variables and what the CPU writes get theirs when first asked."""
        if tensor not in self._views:
            self._views[tensor] = self._constant_view(tensor) if tensor.is_constant else new_view(tensor)
            if tensor.is_variable:
                self._taken.add(self._views[tensor].buffer)
                self._state.add(self._views[tensor].buffer)
        return self._views[tensor]

    def _constant_view(self, tensor: Tensor) -> View:
        """Rows and columns that only repeat are stored once, and so are equal constants."""
        values = np.atleast_1d(tensor.values)
        values = values[tuple(slice(None if stride else 1) for stride in values.strides[:-1])]
        data = values.tobytes()
        buffer = Buffer(tensor.name, values.shape, tensor.dtype.size_bytes, data)
        view = View.dense(self._constants.setdefault((data, values.shape), buffer), values.shape)
        return view.broadcast(tensor.shape) if tensor.shape else view.walked((), ())

    def _copy(self, tensor: Tensor, target: View, source: int) -> None:
        if (origin := self._view(tensor)) != target:
            source = self._transposed_by.get(tensor, source)
            self._steps.append(copy_passes(origin, target, tensor.dtype, source, self._abilities.transposes))

    def _selected(self, node: Node[Operator], select: Select) -> View:
        """Patches of planes would be gathered element by element, so the planes are interleaved first."""
        data = self._view(node.input)
        view = data.selected(select, node.output.shape)
        if len(view.shape) > len(data.shape) and is_planar(data) and not view.has_adjacent_channels:
            return self._made_dense(node.input, node.source).selected(select, node.output.shape)
        return view

    def _pass_on_blame(self, node: Node[Operator]) -> None:
        if node.input in self._transposed_by and not self._view(node.input).is_whole:
            self._transposed_by[node.output] = self._transposed_by[node.input]

    def _made_dense(self, tensor: Tensor, source: int) -> View:
        """Tensors that differ only by axes of size 1 share one. State may have changed in between."""
        view = self._view(tensor)
        key = view.permuted([axis for axis, size in enumerate(view.shape) if size > 1])
        if key not in self._dense_copies or view.buffer in self._state:
            self._dense_copies[key] = new_view(tensor)
            self._copy(tensor, self._dense_copies[key], source)
        self._transposed_by.pop(tensor, None)
        self._views[tensor] = View.dense(self._dense_copies[key].buffer, tensor.shape)
        return self._views[tensor]

    def _reshaped(self, node: Node[Operator]) -> View:
        if view := self._view(node.input).reshaped(node.output.shape):
            self._pass_on_blame(node)
            return view
        view = self._homes.get(node.output)
        if view is None or not view.has_adjacent_channels or not view.reshaped(node.input.shape):
            view = new_view(node.output)
        view.suggest_shape()
        target = view.reshaped(node.input.shape)
        assert target is not None
        self._copy(node.input, target, node.source)
        return view

    def _expose(self, tensor: Tensor, source: int) -> None:
        view, is_output = self._views[tensor], tensor in self._graph.outputs
        is_shared = (view.buffer in self._state and not tensor.is_variable) or (
            is_output and view.buffer in self._taken
        )
        if not view.is_whole or view.buffer.data is not None or is_shared:
            self._copy(tensor, self._homes[tensor], source)
            self._views[tensor] = self._homes[tensor]
        if is_output:
            self._taken.add(self._views[tensor].buffer)

    def _compute(self, node: Node[Operator], op: Compute) -> None:
        operands = [self._operand(node, op, at) for at in range(len(node.inputs))]
        home = self._homes.get(node.output)
        if not (
            home and (home.has_adjacent_channels or (self._abilities.transposes and can_write_transposed(op, home)))
        ):
            home = new_view(node.output)
        target = self._views[node.output] = home
        if isinstance(data := operands[0][0], View) and (op.window != Window() or (op.weights and _is_image(data))):
            data.lend_shape()
            target.lend_shape()
        self._steps.append(compute_passes(op, operands, target, (node.source, *node.fused_sources)))

    def _operand(self, node: Node[Operator], op: Compute, position: int) -> Operand:
        tensor, other = node.inputs[position], node.inputs[position - 1]
        other_is_full = other.elements == node.output.elements and (position == 1 or not other.is_constant)
        is_narrow = tensor.dtype.size_bytes <= self._abilities.scalar_bytes
        may_be_scalar = op.kind.is_elementwise and len(node.inputs) == 2 and other_is_full and is_narrow
        if may_be_scalar and (value := tensor.uniform_value) is not None:
            return value, tensor.dtype.element
        view = self._view(tensor)
        if not view.has_adjacent_channels or (view.repeats and not op.kind.is_elementwise):
            view = self._made_dense(tensor, node.source)
        return view, tensor.dtype.element

    def _passes(self) -> list[Pass]:
        """A source operator that needed no pass of its own is shown as one MemoryPass."""
        weights = (node.op.weights for node in self._graph.nodes if isinstance(node.op, Compute))
        most = _MAX_PASSES_WITH_STREAMS if any(each and each.computed for each in weights) else MAX_PASSES
        made = (each for step in self._steps for each in ([step] if isinstance(step, Node) else step))
        steps = list(_within_limit(made, most))
        shown = {n for step in steps if isinstance(step, NpuPass) for n in (step.source, *step.fused_sources)}
        shown |= {step.source for step in steps if isinstance(step, Node) and isinstance(step.op, OnCpu)}
        passes: list[Pass] = []
        for step in steps:
            if isinstance(step, NpuPass):
                passes.append(step)
            elif isinstance(step.op, OnCpu):
                state = [tensor for tensor in step.inputs if tensor.is_variable]
                reads, writes = self._storages(*step.inputs), self._storages(*step.outputs, *state)
                passes.append(
                    CpuPass(
                        source=step.source,
                        reason=step.op.reason,
                        reads=reads,
                        writes=writes,
                        has_effects=step.op.has_effects,
                    )
                )
            elif step.source not in shown:
                shown.add(step.source)
                passes.append(MemoryPass(source=step.source, reads=self._storages(*step.inputs)))
        return passes

    def _storages(self, *tensors: Tensor) -> tuple[Storage, ...]:
        return tuple(dict.fromkeys(self._view(tensor).buffer.storage for tensor in tensors))
