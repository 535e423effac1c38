"""Runs a compiled model on one arena, laid out by the model's own plan."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from compiler.formats.tflite.compiled import NpuOperator, npu_operators
from compiler.formats.tflite.model import ABSENT, Operator
from compiler.formats.tflite.reader import read_tflite
from compiler.simulator.arena import lay_out
from compiler.simulator.execution.machine import ExecutionLookup, Observer
from compiler.simulator.faults import Fault, FaultKind, SimulationError
from compiler.simulator.interpreter import Interpreter, Place, initial_value, operator_label
from compiler.simulator.memory import Array, ByteState, Memory, Tensors
from compiler.support.errors import InputError
from compiler.support.quick_classes import replace

_ALIGNMENT_BYTES = 16  # that the driver asks of a stream and of each region
_WORKS_IN_PLACE = ("RESHAPE", "SQUEEZE", "EXPAND_DIMS", "IF", "WHILE")


class Runtime(Interpreter):
    """Remembers each tensor as it was produced, and expects to find it so in the arena whenever it is read."""

    def __init__(self, compiled: bytes, execution_of: ExecutionLookup) -> None:
        super().__init__(read_tflite(compiled))
        self.observers: list[Observer] = []  # see each NPU operation of the main subgraph
        self.after_island: Callable[[], None] | None = None  # of the main subgraph
        self._compiled = compiled
        self._islands = {(each.subgraph, each.index): each for each in npu_operators(self.model)}
        self._executions = {each.accelerator: execution_of(each.accelerator) for each in self._islands.values()}
        self._factories = {accelerator: each.new_factory() for accelerator, each in self._executions.items()}
        internal_bytes = max((each.internal_bytes for each in self._executions.values()), default=0)
        self._layout = lay_out(self.model, list(self._islands.values()), internal_bytes)
        self._memory = Memory(self._layout.size_bytes)
        self._faults: list[Fault] = []
        self._holes: dict[Place, Array] = {}  # the byte states of tensors that a later island has yet to complete
        self._variables = [place for place in self._layout.tensors if self._tensor(place).is_variable]
        for place in self._variables:
            self._write(place, initial_value(self._tensor(place)))

    def run(self, inputs: Tensors) -> list[Array]:
        """Raises `SimulationError` with all faults of this inference."""
        self._faults = []
        self._forget_last_inference()
        outputs = super().run(inputs)
        for place in self._variables:
            self._read(place, "the next inference")
        if self._faults:
            raise SimulationError(self._faults)
        return outputs

    @property
    def shared_bytes(self) -> tuple[Array, Array]:
        """Views of the arena and the cache, which other models use too."""
        return self._memory.data[self._layout.arena.span], self._memory.data[self._layout.cache.span]

    def reset_npu(self) -> None:
        """Another model has used the NPU's own memory."""
        self._memory.states[self._layout.internal.span] = ByteState.NEVER_WRITTEN

    def _is_whole(self, place: Place) -> bool:
        return place not in self._holes

    def _forget_last_inference(self) -> None:
        """Other models may use the arena between inferences: only the variables survive."""
        self._memory.states.fill(ByteState.NEVER_WRITTEN)
        for place, window in self._layout.tensors.items():
            tensor = self._tensor(place)
            if tensor.is_variable:
                self._memory.states[window.span] = ByteState.VALID
            elif tensor.data is not None:
                self._memory.store(window, tensor.data[: window.size_bytes])

    def _write(self, place: Place, values: Array) -> None:
        window = self._layout.tensors.get(place)
        if window is None or values.nbytes != window.size_bytes:
            raise InputError(f"tensor {self._tensor(place).name!r} cannot hold a result of shape {list(values.shape)}")
        self._memory.store(window, values.tobytes())
        self._remember(place)

    def _remember(self, place: Place) -> None:
        tensor, span = self._tensor(place), self._layout.tensors[place].span
        values = np.frombuffer(self._memory.data[span].tobytes(), dtype=tensor.type.dtype or np.uint8)
        self._values[place] = values if tensor.type.dtype is None else values.reshape(tensor.shape)
        self._holes.pop(place, None)
        if self._memory.states[span].any():
            self._holes[place] = self._memory.states[span].copy()

    def _read(self, place: Place, reader: str) -> Array:
        if place in self._holes:
            byte = int((self._holes[place] != ByteState.VALID).argmax())
            message = f"byte {byte} of tensor {self._tensor(place).name!r} {ByteState(self._holes[place][byte]).story}"
            self._faults.append(Fault(FaultKind.UNWRITTEN_READ, f"{message}, and {reader} reads it"))
        return self._kept_values(place, reader)

    def _kept_values(self, place: Place, reader: str) -> Array:
        values = super()._read(place, reader)
        if place in self._values:
            span = self._layout.tensors[place].span
            changed = self._memory.data[span] != np.frombuffer(values.tobytes(), dtype=np.uint8)
            changed |= self._memory.states[span] != ByteState.VALID
            if place in self._holes:
                changed &= self._holes[place] == ByteState.VALID
            if changed.any():
                message = f"byte {changed.argmax()} of tensor {self._tensor(place).name!r} was overwritten"
                self._faults.append(Fault(FaultKind.ARENA_PLAN, f"{message} before {reader} read it"))
        return values

    def _run_operator(self, place: Place, operator: Operator) -> None:
        if place in self._islands:
            faults = self._run_island(self._islands[place])
            if self.after_island and not place[0]:
                self.after_island()
        else:
            faults = self._in_place_faults(place[0], operator)
            super()._run_operator(place, operator)
        self._faults += [replace(fault, operator=operator_label(place)) for fault in faults]

    def _in_place_faults(self, number: int, operator: Operator) -> list[Fault]:
        """A CPU kernel may write any of its output before it has read all of its input."""
        windows = self._layout.tensors
        faults = []
        for output in operator.outputs:
            for source in set(operator.inputs) - {ABSENT, output}:
                own, other = windows.get((number, output)), windows.get((number, source))
                if own is None or other is None or (own == other and operator.name in _WORKS_IN_PLACE):
                    continue
                if max(own.start, other.start) < min(own.end, other.end):
                    names = " and ".join(repr(self._tensor((number, index)).name) for index in (source, output))
                    faults.append(Fault(FaultKind.ARENA_PLAN, f"{names} of a {operator.name} on the CPU share bytes"))
        return faults

    def _run_island(self, island: NpuOperator) -> list[Fault]:
        number, label = island.subgraph, operator_label((island.subgraph, island.index))
        for index in island.inputs:
            self._kept_values((number, index), f"operator {label} (ethos-u)")
        regions = {region: self._layout.tensors[number, index] for region, index in enumerate(island.regions)}
        if separate := self._layout.separate.get((number, island.index)):
            regions = separate.load(self._memory, self._layout.tensors)
        observers = () if number else self.observers
        accelerator = island.accelerator
        npu = self._factories[accelerator](
            accelerator, self._memory, regions, self._layout.internal, observers=observers
        )
        faults = self._driver_faults(island) + npu.run(self._executions[accelerator].decode_commands(island.words))
        if not npu.reached_stop:
            raise SimulationError([*self._faults, *(replace(fault, operator=label) for fault in faults)])
        if separate:
            separate.store(self._memory, self._layout.tensors)
        faults += self._overwritten_banks(island)
        state = [index for index in island.inputs if self._tensor((number, index)).is_variable]
        for index in (*island.outputs, *state):
            self._remember((number, index))
        return faults

    def _overwritten_banks(self, island: NpuOperator) -> list[Fault]:
        """A resident bank lies in SRAM, where a write would succeed, and spoil every later inference."""
        faults = []
        for region, tensor in island.banks.items():
            window = self._layout.tensors[island.subgraph, island.regions[region]]
            changed = self._memory.data[window.span] != np.frombuffer(tensor.data or b"", np.uint8, window.size_bytes)
            if changed.any():
                message = f"byte {changed.argmax()} of region {region}, tensor {tensor.name!r}, was overwritten"
                faults.append(Fault(FaultKind.WRITE_TO_CONSTANTS, message))
        return faults

    def _driver_faults(self, island: NpuOperator) -> list[Fault]:
        """The driver refuses a stream or a region that is not aligned. Constants are used in place."""
        contents = [("command stream", island.words.tobytes()), ("constants", island.constants)]
        contents += [(f"constants of region {region}", tensor.data or b"") for region, tensor in island.banks.items()]
        faults = [
            Fault(FaultKind.MISALIGNED, f"the {name} must lie at a multiple of 16 bytes in the file")
            for name, content in contents
            if not _lies_aligned(content, self._compiled)
        ]
        for region, index in enumerate(island.regions):
            offset = self._layout.tensors[island.subgraph, index].start - self._layout.arena.start
            if offset % _ALIGNMENT_BYTES:
                name = self._tensor((island.subgraph, index)).name
                message = f"region {region}, tensor {name!r}, is at arena offset {offset}, which is no multiple of 16"
                faults.append(Fault(FaultKind.MISALIGNED, message))
        return faults


def _lies_aligned(content: bytes, file: bytes) -> bool:
    position = file.find(content)
    while position > 0 and position % _ALIGNMENT_BYTES:
        position = file.find(content, position + 1)
    return position >= 0
