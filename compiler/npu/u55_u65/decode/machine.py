"""Issues a stream's commands in order: checks each one, then carries it out."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from math import prod
from typing import TypeAlias

import numpy as np

from compiler.npu.u55_u65.commands import DecodedStream
from compiler.npu.u55_u65.decode.datapath import Executed, execute
from compiler.npu.u55_u65.decode.decode import TABLE_AREA_BYTES, Decoder, Registers
from compiler.npu.u55_u65.decode.filters import FilterCache
from compiler.npu.u55_u65.decode.hazards import Pipeline, Traffic
from compiler.npu.u55_u65.decode.legality import operation_faults, transfer_faults
from compiler.npu.u55_u65.decode.operations import Operation
from compiler.npu.u55_u65.geometry import GEOMETRIES, geometry_of
from compiler.npu.u55_u65.registers import LAUNCHES, Action, Reg
from compiler.simulator.faults import CommandError, Fault, FaultKind
from compiler.simulator.memory import Array, ByteState, Memory, RegionView, Window, linear_access
from compiler.target.accelerator import Accelerator
from compiler.target.hardware import Region

SHRAM_BYTES = 1024 * max(geometry.shram_banks for geometry in GEOMETRIES.values())
MOST_FAULTS = 20  # one mistake in a layer repeats in each of its stripes

# Is shown an operation with its values, and may give other values to take the OFM's place.
Observer: TypeAlias = Callable[[Operation, Executed], Array | None]

_MOST_ELEMENTS = 1 << 30
_REGISTERS = tuple(Reg)


class Npu:
    """One job of the driver: it starts with no register set and nothing in SHRAM."""

    def __init__(
        self,
        accelerator: Accelerator,
        memory: Memory,
        regions: Mapping[int, Window],
        shram: Window,
        filters: FilterCache,
        observers: Sequence[Observer] = (),
    ) -> None:
        views = {number: RegionView(f"region {number}", window) for number, window in regions.items()}
        shram_view = RegionView("SHRAM", shram.part(0, 1024 * geometry_of(accelerator).shram_banks))
        memory.states[shram.span] = ByteState.NEVER_WRITTEN
        self._accelerator = accelerator
        self._memory = memory
        self._filters = filters
        self._observers = observers
        self._decoder = Decoder(accelerator, views, shram_view, Registers())
        self._pipeline = Pipeline(accelerator, memory)
        self._table_area = linear_access(
            "working buffers", shram_view, geometry_of(accelerator).lut_address, TABLE_AREA_BYTES
        )
        self.reached_stop = False

    def run(self, stream: DecodedStream) -> list[Fault]:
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

    def _commands(self, stream: DecodedStream) -> Iterator[tuple[int, int, int]]:
        """Each action with its parameter and byte offset, once the registers are as it finds them."""
        table, registers = stream.table, self._decoder.registers
        changed = np.diff(table.registers, axis=0, prepend=-1) != 0
        offsets = (4 * stream.word_offsets).tolist()
        for row, command in enumerate(zip(table.actions.tolist(), table.parameters.tolist(), offsets, strict=True)):
            columns = changed[row].nonzero()[0]
            for column, value in zip(columns.tolist(), table.registers[row, columns].tolist(), strict=True):
                registers[_REGISTERS[column]] = value
            yield command

    def _issue(self, action: int, parameter: int, offset: int) -> Iterator[Fault]:
        if action in LAUNCHES:
            yield from self._launch(action, parameter, offset)
        elif action == Action.DMA_START:
            yield from self._transfer(offset)
        elif action == Action.KERNEL_WAIT:
            self._pipeline.wait_for_operations(parameter)
        elif action == Action.DMA_WAIT:
            self._pipeline.wait_for_transfers(parameter)

    def _launch(self, action: int, parameter: int, offset: int) -> Iterator[Fault]:
        operation = self._decoder.operation(action, parameter)
        destroys_table = operation.output.table is None and not geometry_of(self._accelerator).lut_always_reserved
        traffic = Traffic(
            offset,
            [*(feature_map.read_access() for feature_map in operation.inputs), *operation.constants],
            [operation.ofm.write_access(), *[self._table_area] * destroys_table],
        )
        illegal = operation_faults(operation, self._accelerator)
        for fault in illegal:
            if fault.kind is FaultKind.ILLEGAL_OPERATION:
                raise CommandError(fault.kind, fault.message)
        yield from illegal
        _check_bounds(traffic)
        yield from self._pipeline.start_operation(operation, traffic)
        for read in traffic.reads:
            address = self._memory.first_invalid_byte(read)
            if address is not None:
                story = ByteState(self._memory.states[address]).story
                yield Fault(FaultKind.UNWRITTEN_READ, f"{read.place(address)}, read as {read.name}, {story}")
        filters = self._filters.filters(operation, self._accelerator, self._memory) if operation.weights else None
        executed = execute(operation, self._memory, filters)
        for observer in self._observers:
            if (substitute := observer(operation, executed)) is not None:
                operation.ofm.store(self._memory, substitute)
        if destroys_table:
            self._memory.set_state(self._table_area.boxes, ByteState.DESTROYED_TABLE)

    def _transfer(self, offset: int) -> Iterator[Fault]:
        transfer = self._decoder.transfer()
        traffic = Traffic(offset, [transfer.source], [transfer.destination])
        yield from transfer_faults(transfer, self._accelerator)
        _check_bounds(traffic)
        yield from self._pipeline.start_transfer(traffic)
        self._memory.copy(transfer.source.boxes[0], transfer.destination.boxes[0])


def _check_bounds(traffic: Traffic) -> None:
    for access in (*traffic.reads, *traffic.writes):
        window = access.region.window
        if access.start < window.start or access.end > window.end:
            first, last = access.start - window.start, access.end - 1 - window.start
            message = f"{access.name}: bytes {first} to {last} of {access.region.name}, which has {window.size_bytes}"
            raise CommandError(FaultKind.OUTSIDE_REGION, message)
        # Strides of 0 let a huge map pass that check.
        if sum(prod(box.shape) for box in access.boxes) > _MOST_ELEMENTS:
            raise CommandError(FaultKind.ILLEGAL_OPERATION, f"the {access.name} has over 2^30 elements to simulate")
    written = traffic.writes[0]
    if written.region.name == f"region {Region.CONSTANTS}":
        raise CommandError(FaultKind.WRITE_TO_CONSTANTS, f"the {written.name} is at {written.place(written.start)}")
