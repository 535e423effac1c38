"""The Ethos-U85 as the simulator runs it."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from enum import IntEnum
from functools import partial

import numpy as np

from compiler.formats.command_stream import Action
from compiler.npu.u85.commands import decode_commands
from compiler.npu.u85.decode.chains import Chain, KeptAccumulators, touched_bytes
from compiler.npu.u85.decode.datapath import execute
from compiler.npu.u85.decode.decode import Decoder
from compiler.npu.u85.decode.filters import read_filters
from compiler.npu.u85.decode.legality import operation_faults
from compiler.npu.u85.decode.operations import Operand
from compiler.npu.u85.decode.transfers import TABLE_MEMORY, TransferDecoder, transfer_faults
from compiler.npu.u85.decode.uses import own_uses
from compiler.npu.u85.geometry import TABLE_MEMORY_BYTES
from compiler.npu.u85.registers import LOST_AROUND_CHAINS, Reg, Storage
from compiler.simulator.execution.fields import bits, illegal, map_registers
from compiler.simulator.execution.filters import FilterCache
from compiler.simulator.execution.launches import Transfer, check_size
from compiler.simulator.execution.machine import Execution, Machine, Observer
from compiler.simulator.faults import CommandError, Fault, FaultKind
from compiler.simulator.memory import Array, Memory, RegionView, Window
from compiler.target.accelerator import Accelerator

_OUTSIDE_CHAINS = (Action.DMA_START, Action.KERNEL_WAIT, Action.STOP)
_MAPS = [map_registers(Reg, name) for name in ("IFM", "IFM2", "OFM")]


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
        tables = RegionView(TABLE_MEMORY, internal.part(0, TABLE_MEMORY_BYTES))
        self._filters = filters
        self._decoder = Decoder(accelerator, self._regions, tables, self._registers)
        self._transfer_decoder = TransferDecoder(accelerator, self._regions, tables, self._registers)
        self._chain = Chain()
        self._kept = KeptAccumulators()
        self._sent: list[IntEnum] = []  # since the last launch, in order

    def _set_registers(self, registers: Sequence[IntEnum], values: Sequence[int]) -> None:
        super()._set_registers(registers, values)
        self._sent += registers

    def _issue(self, action: int, parameter: int, offset: int) -> Iterator[Fault]:
        if action == Action.BRANCH:
            raise illegal("BRANCH cannot be simulated, since it is not known what decides whether it is taken")
        if self._chain.members and action in _OUTSIDE_CHAINS:
            raise illegal(f"{Action(action).name} stands inside the chain from byte {self._chain.offset_bytes}")
        return super()._issue(action, parameter, offset)

    def _launch(self, action: int, parameter: int, offset: int) -> Iterator[Fault]:
        chain, sent, self._sent = self._chain, self._sent, []
        goes_on = bits(self._registers[Reg.OFM_PRECISION], 14, 2) == Storage.CHAINED
        is_member = goes_on or bool(chain.members)
        if is_member:
            self._forget(set(LOST_AROUND_CHAINS).difference(sent), "for this member of a chain")
            yield from _sending_faults(sent, is_head=not chain.members)
        operation = self._decoder.operation(action, parameter)
        if is_member:
            self._forget(LOST_AROUND_CHAINS, f"after the chain member at byte {offset}")
        faults = operation_faults(operation, self._accelerator)
        for fault in faults:
            if fault.kind is FaultKind.ILLEGAL_OPERATION:
                raise CommandError(fault.kind, fault.message)
        yield from faults
        check_size("OFM", operation.shape)
        chain.add(operation, offset)
        yield from self._check_accesses(touched_bytes(operation, offset))
        if not goes_on:
            self._chain = Chain()
            yield from self._in_flight.start_operation(*chain.as_one_operation())

        inputs = [self._values(operand, chain) for operand in operation.operands]
        filters = read_filters(operation, self._accelerator, self._memory, self._filters) if operation.weights else None
        executed = execute(operation, inputs, filters, self._kept.take(operation), self._memory)
        result = self._shown(operation, executed)
        if goes_on:
            chain.keep(result)
        elif operation.accumulators.has_output:
            operation.ofm.store(self._memory, result)
        else:
            self._kept.keep(operation, result)

    def _forget(self, registers: Iterable[Reg], when: str) -> None:
        self._registers.forget(registers, f"was not sent again {when}")

    def _values(self, operand: Operand, chain: Chain) -> Array:
        if operand.storage is Storage.CHAINED:
            return chain.values(operand)
        if operand.storage is Storage.NONE:
            return np.full((1, 1, 1), operand.scalar or 0)
        return operand.map.load(self._memory)

    def _transfer(self) -> tuple[Transfer, Iterable[Fault]]:
        transfer = self._transfer_decoder.transfer(self._memory)
        return transfer, transfer_faults(transfer)


def _sending_faults(sent: Sequence[IntEnum], is_head: bool) -> Iterator[Fault]:
    """For a member of a chain, whose maps' storage decides where their other registers go."""
    for own in _MAPS:
        first = next((register for register in sent if register in own), own.precision)
        if first is not own.precision and own.precision in sent:
            yield Fault(FaultKind.UNSET_REGISTER, f"in a chain, {first.name} must be sent after {own.precision.name}")
    if not is_head and Reg.IFM_DEPTH_M1 in sent:
        yield Fault(FaultKind.ILLEGAL_OPERATION, "IFM_DEPTH_M1 is written after the head of a chain")


EXECUTION = Execution(
    internal_bytes=TABLE_MEMORY_BYTES,
    decode_commands=decode_commands,
    new_factory=lambda: partial(Npu, filters=FilterCache()),
    own_uses=own_uses,
)
