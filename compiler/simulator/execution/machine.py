"""Issues a stream's commands in order: checks each one, then carries it out. A family supplies the operations."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from enum import IntEnum
from itertools import pairwise
from typing import Protocol, TypeAlias

import numpy as np
from numpy.typing import NDArray

from compiler.formats.command_stream import LAUNCHES, Action, DecodedStream, RegisterTable
from compiler.simulator.execution.hazards import InFlight, TouchedBytes
from compiler.simulator.execution.launches import Executed, Launch, Transfer, check_size
from compiler.simulator.faults import CommandError, Fault, FaultKind
from compiler.simulator.memory import Access, Array, ByteState, Memory, RegionView, Window
from compiler.support.quick_classes import dataclass, replace
from compiler.target.accelerator import Accelerator
from compiler.target.hardware import Region
from compiler.target.uses import HardwareUse

MOST_FAULTS = 20  # one mistake in a layer repeats in each of its stripes

# Is shown an operation with its values, and may give other values to take the OFM's place.
Observer: TypeAlias = Callable[[Launch, Executed], Array | None]


class Registers(dict[IntEnum, int]):
    """Holds those that have been set."""

    def __init__(self) -> None:
        self._stories: dict[IntEnum, str] = {}

    def __missing__(self, register: IntEnum) -> int:
        story = self._stories.get(register, "was never set")
        raise CommandError(FaultKind.UNSET_REGISTER, f"{register.name} is needed but {story}")

    def forget(self, registers: Iterable[IntEnum], story: str) -> None:
        for register in registers:
            if self.pop(register, None) is not None:
                self._stories[register] = story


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
        """Decodes an operation, checks its accesses, puts it in flight, computes it, and stores what is `_shown`."""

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
        table = stream.table
        registers = [table.command_set.registers[column] for column in stream.write_columns.tolist()]
        values = table.registers[stream.write_rows, stream.write_columns].tolist()
        writes = pairwise(np.searchsorted(stream.write_rows, np.arange(len(table) + 1)).tolist())
        commands = zip(
            table.actions.tolist(), table.parameters.tolist(), (4 * stream.word_offsets).tolist(), strict=True
        )
        for (first, stop), command in zip(writes, commands, strict=True):
            self._set_registers(registers[first:stop], values[first:stop])
            yield command

    def _set_registers(self, registers: Sequence[IntEnum], values: Sequence[int]) -> None:
        self._registers.update(zip(registers, values, strict=True))

    def _issue(self, action: int, parameter: int, offset: int) -> Iterator[Fault]:
        if action in LAUNCHES:
            yield from self._launch(action, parameter, offset)
        elif action == Action.DMA_START:
            yield from self._start_transfer(offset)
        elif action == Action.KERNEL_WAIT:
            self._in_flight.wait_for_operations(parameter)
        elif action == Action.DMA_WAIT:
            self._in_flight.wait_for_transfers(parameter)

    def _check_accesses(self, touched: TouchedBytes) -> Iterator[Fault]:
        """Of an operation: they stay in their regions, meet no transfer, and read valid bytes."""
        _check_places(touched)
        yield from self._in_flight.races_with_transfers(touched)
        yield from self._unwritten_reads(touched.reads)

    def _unwritten_reads(self, reads: Iterable[Access]) -> Iterator[Fault]:
        for read in reads:
            address = self._memory.first_invalid_byte(read)
            if address is not None:
                story = ByteState(self._memory.states[address]).story
                yield Fault(FaultKind.UNWRITTEN_READ, f"{read.place(address)}, read as {read.name}, {story}")

    def _shown(self, operation: Launch, executed: Executed) -> Array:
        """The OFM, or what an observer puts in its place."""
        result = executed.ofm
        for observer in self._observers:
            if (substitute := observer(operation, executed)) is not None:
                result = substitute
        return result

    def _start_transfer(self, offset: int) -> Iterator[Fault]:
        (source, destination, indices), faults = self._transfer()
        yield from faults
        touched = TouchedBytes(offset, [source] if indices is None else [source, indices], [destination])
        _check_places(touched)
        yield from self._in_flight.start_transfer(touched)
        yield from self._unwritten_reads(touched.reads[1:])
        for boxes in zip(source.boxes, destination.boxes, strict=True):
            self._memory.copy(*boxes)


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
    own_uses: Callable[[Launch], Iterable[HardwareUse]]  # those that only the family can see in an operation


ExecutionLookup: TypeAlias = Callable[[Accelerator], Execution]


def check_bounds(access: Access) -> None:
    window = access.region.window
    if access.start < window.start or access.end > window.end:
        first, last = access.start - window.start, access.end - 1 - window.start
        message = f"{access.name}: bytes {first} to {last} of {access.region.name}, which has {window.size_bytes}"
        raise CommandError(FaultKind.OUTSIDE_REGION, message)
    # Strides of 0 let a huge map pass that check.
    check_size(access.name, *(box.shape for box in access.boxes))


def _check_places(touched: TouchedBytes) -> None:
    for access in (*touched.reads, *touched.writes):
        check_bounds(access)
    for written in touched.writes:
        if written.region.name == f"region {Region.CONSTANTS}":
            message = f"the {written.name} is at {written.place(written.start)}"
            raise CommandError(FaultKind.WRITE_TO_CONSTANTS, message)
