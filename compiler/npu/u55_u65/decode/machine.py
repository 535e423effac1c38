"""The Ethos-U55 and U65 as the simulator runs them."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import partial

from compiler.npu.u55_u65.commands import decode_commands
from compiler.npu.u55_u65.decode.datapath import execute
from compiler.npu.u55_u65.decode.decode import TABLE_AREA_BYTES, Decoder
from compiler.npu.u55_u65.decode.filters import read_filters
from compiler.npu.u55_u65.decode.legality import operation_faults, transfer_faults
from compiler.npu.u55_u65.decode.uses import own_uses
from compiler.npu.u55_u65.geometry import GEOMETRIES, geometry_of
from compiler.simulator.execution.filters import FilterCache
from compiler.simulator.execution.hazards import TouchedBytes
from compiler.simulator.execution.launches import Transfer
from compiler.simulator.execution.machine import Execution, Machine, Observer
from compiler.simulator.faults import CommandError, Fault, FaultKind
from compiler.simulator.memory import ByteState, Memory, RegionView, Window, linear_access
from compiler.target.accelerator import Accelerator

SHRAM_BYTES = 1024 * max(geometry.shram_banks for geometry in GEOMETRIES.values())


class Npu(Machine):
    def __init__(
        self,
        accelerator: Accelerator,
        memory: Memory,
        regions: Mapping[int, Window],
        internal: Window,
        filters: FilterCache,
        observers: Sequence[Observer] = (),
    ) -> None:
        super().__init__(accelerator, memory, regions, internal, observers)
        self._geometry = geometry_of(accelerator)
        shram = RegionView("SHRAM", internal.part(0, 1024 * self._geometry.shram_banks))
        self._filters = filters
        self._decoder = Decoder(accelerator, self._regions, shram, self._registers)
        self._table_area = linear_access("working buffers", shram, self._geometry.lut_address, TABLE_AREA_BYTES)

    def _launch(self, action: int, parameter: int, offset: int) -> Iterator[Fault]:
        operation = self._decoder.operation(action, parameter)
        destroys_table = operation.output.table is None and not self._geometry.lut_always_reserved
        touched = TouchedBytes(
            offset,
            [*(feature_map.read_access() for feature_map in operation.inputs), *operation.constants],
            [operation.ofm.write_access(), *[self._table_area] * destroys_table],
        )
        illegal = operation_faults(operation, self._accelerator)
        for fault in illegal:
            if fault.kind is FaultKind.ILLEGAL_OPERATION:
                raise CommandError(fault.kind, fault.message)
        yield from illegal
        yield from self._check_accesses(touched)
        yield from self._in_flight.start_operation(operation, touched)
        filters = read_filters(operation, self._accelerator, self._memory, self._filters) if operation.weights else None
        operation.ofm.store(self._memory, self._shown(operation, execute(operation, self._memory, filters)))
        if destroys_table:
            self._memory.set_state(self._table_area.boxes, ByteState.DESTROYED_TABLE)

    def _transfer(self) -> tuple[Transfer, Iterable[Fault]]:
        transfer = self._decoder.transfer()
        return transfer, transfer_faults(transfer, self._accelerator)


EXECUTION = Execution(
    internal_bytes=SHRAM_BYTES,
    decode_commands=decode_commands,
    new_factory=lambda: partial(Npu, filters=FilterCache()),
    own_uses=own_uses,
)
