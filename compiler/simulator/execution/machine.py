"""Issues a stream's commands in order: checks each one, then carries it out. A family supplies the operations."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from enum import IntEnum
from math import prod
from typing import Protocol, TypeAlias

import numpy as np
from numpy.typing import NDArray

from compiler.formats.command_stream import LAUNCHES, Action, DecodedStream, RegisterTable
from compiler.simulator.execution.hazards import InFlight, TouchedBytes
from compiler.simulator.execution.launches import Executed, Launch, Transfer
from compiler.simulator.faults import CommandError, Fault, FaultKind
from compiler.simulator.memory import Array, ByteState, Memory, RegionView, Window
from compiler.target.accelerator import Accelerator
from compiler.target.hardware import Region

MOST_FAULTS = 20  # one mistake in a layer repeats in each of its stripes

# Is shown an operation with its values, and may give other values to take the OFM's place.
Observer: TypeAlias = Callable[[Launch, Executed], Array | None]

_MOST_ELEMENTS = 1 << 30


class Registers(dict[IntEnum, int]):
    """Holds those that have been set."""

    def __missing__(self, register: IntEnum) -> int:
        raise CommandError(FaultKind.UNSET_REGISTER, f"{register.name} is needed but was never set")


class Machine(ABC):
    """One job of the driver: it starts with no register set and nothing in the NPU's internal memory."""

    def __init__(
        self,
        accelerator: Accelerator,
        memory: Memory,
        regions: Mapping[int, Window],
        internal: Window,
        observers: Sequence[Observer],
    ) -> None:
        memory.states[internal.span] = ByteState.NEVER_WRITTEN
        self._accelerator = accelerator
        self._memory = memory
        self._regions = {number: RegionView(f"region {number}", window) for number, window in regions.items()}
        self._observers = observers
        self._registers = Registers()
        self._in_flight = InFlight(accelerator, memory)
        self.reached_stop = False

    @abstractmethod
    def _launch(self, action: int, parameter: int, offset: int) -> Iterator[Fault]:
        """Decodes an operation, passes it to `_start_operation`, computes it, and passes it to `_show`."""

    @abstractmethod
    def _transfer(self) -> tuple[Transfer, Iterable[Fault]]:
        """The transfer that the registers describe, and the family's rules that it breaks."""

    def run(self, stream: DecodedStream[RegisterTable]) -> list[Fault]:
        """Goes on after a fault if the command still has a meaning."""
        faults: list[Fault] = []
        for action, parameter, offset in self._commands(stream):
            try:
                for fault in self._issue(action, parameter, offset):
                    faults.append(replace(fault, offset_bytes=offset))
            except CommandError as error:
                return [*faults, replace(error.fault, offset_bytes=offset)]
            if len(faults) >= MOST_FAULTS:
                return faults
        self.reached_stop = True
        return faults

    def _commands(self, stream: DecodedStream[RegisterTable]) -> Iterator[tuple[int, int, int]]:
        """Each action with its parameter and byte offset, once the registers are as it finds them."""
        table, registers = stream.table, self._registers
        changed = np.diff(table.registers, axis=0, prepend=-1) != 0
        offsets = (4 * stream.word_offsets).tolist()
        for row, command in enumerate(zip(table.actions.tolist(), table.parameters.tolist(), offsets, strict=True)):
            columns = changed[row].nonzero()[0]
            for column, value in zip(columns.tolist(), table.registers[row, columns].tolist(), strict=True):
                registers[table.command_set.registers[column]] = value
            yield command

    def _issue(self, action: int, parameter: int, offset: int) -> Iterator[Fault]:
        if action in LAUNCHES:
            yield from self._launch(action, parameter, offset)
        elif action == Action.DMA_START:
            yield from self._start_transfer(offset)
        elif action == Action.KERNEL_WAIT:
            self._in_flight.wait_for_operations(parameter)
        elif action == Action.DMA_WAIT:
            self._in_flight.wait_for_transfers(parameter)

    def _start_operation(self, operation: Launch, touched: TouchedBytes) -> Iterator[Fault]:
        _check_bounds(touched)
        yield from self._in_flight.start_operation(operation, touched)
        for read in touched.reads:
            address = self._memory.first_invalid_byte(read)
            if address is not None:
                story = ByteState(self._memory.states[address]).story
                yield Fault(FaultKind.UNWRITTEN_READ, f"{read.place(address)}, read as {read.name}, {story}")

    def _show(self, operation: Launch, executed: Executed) -> None:
        for observer in self._observers:
            if (substitute := observer(operation, executed)) is not None:
                operation.ofm.store(self._memory, substitute)

    def _start_transfer(self, offset: int) -> Iterator[Fault]:
        transfer, faults = self._transfer()
        yield from faults
        touched = TouchedBytes(offset, [transfer.source], [transfer.destination])
        _check_bounds(touched)
        yield from self._in_flight.start_transfer(touched)
        self._memory.copy(transfer.source.boxes[0], transfer.destination.boxes[0])


class MachineFactory(Protocol):
    def __call__(
        self,
        accelerator: Accelerator,
        memory: Memory,
        regions: Mapping[int, Window],
        internal: Window,
        *,
        observers: Sequence[Observer],
    ) -> Machine: ...


@dataclass(frozen=True, slots=True, kw_only=True)
class Execution:
    """What a family supplies so that its streams can be run."""

    internal_bytes: int  # of the memory inside its largest NPU
    decode_commands: Callable[[NDArray[np.uint32]], DecodedStream[RegisterTable]]
    new_factory: Callable[[], MachineFactory]  # called once for a model, whose jobs may then share decoded weights


ExecutionLookup: TypeAlias = Callable[[Accelerator], Execution]


def _check_bounds(touched: TouchedBytes) -> None:
    for access in (*touched.reads, *touched.writes):
        window = access.region.window
        if access.start < window.start or access.end > window.end:
            first, last = access.start - window.start, access.end - 1 - window.start
            message = f"{access.name}: bytes {first} to {last} of {access.region.name}, which has {window.size_bytes}"
            raise CommandError(FaultKind.OUTSIDE_REGION, message)
        # Strides of 0 let a huge map pass that check.
        if sum(prod(box.shape) for box in access.boxes) > _MOST_ELEMENTS:
            raise CommandError(FaultKind.ILLEGAL_OPERATION, f"the {access.name} has over 2^30 elements to simulate")
    written = touched.writes[0]
    if written.region.name == f"region {Region.CONSTANTS}":
        raise CommandError(FaultKind.WRITE_TO_CONSTANTS, f"the {written.name} is at {written.place(written.start)}")
