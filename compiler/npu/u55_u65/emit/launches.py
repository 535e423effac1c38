"""The registers of every operation of a schedule, as one table."""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from compiler.formats.command_stream import UNSET, Action
from compiler.ir.passes import NpuPass
from compiler.npu.emit.lineup import Lineup
from compiler.npu.emit.operands import Operand
from compiler.npu.emit.registers import MAP_NAMES, set_addresses, set_extents, set_weights
from compiler.npu.u55_u65 import pass_traits as traits
from compiler.npu.u55_u65.blocks import BufferNeeds, shram_layout
from compiler.npu.u55_u65.commands import COLUMN, CommandTable
from compiler.npu.u55_u65.emit.fixed_registers import fixed_registers
from compiler.npu.u55_u65.registers import PoolMode, Reg
from compiler.schedule.graph.dataflow import IFM2, OFM, Dataflow, sums_channels
from compiler.support.arithmetic import IntArray
from compiler.support.batches import distinct_rows
from compiler.target.accelerator import Accelerator

_OPERATIONS_IN_FLIGHT = 2
_PADS = [COLUMN[pad] for pad in (Reg.IFM_PAD_TOP, Reg.IFM_PAD_LEFT, Reg.IFM_PAD_RIGHT, Reg.IFM_PAD_BOTTOM)]
_BLOCK = [COLUMN[size] for size in (Reg.OFM_BLK_HEIGHT_M1, Reg.OFM_BLK_WIDTH_M1, Reg.OFM_BLK_DEPTH_M1)]
_BANKS = [COLUMN[bank] for bank in (Reg.IFM_IB_END, Reg.IFM2_IB_START, Reg.AB_START)]


class Launches:
    """Holds what all schedules of one order of passes have in common."""

    def __init__(self, flow: Dataflow) -> None:
        self._fixed = np.full((len(flow.passes), len(Reg)), UNSET)
        self._actions = np.zeros((len(flow.passes), 2), dtype=np.int64)
        self._sums_channels = np.array([isinstance(each, NpuPass) and sums_channels(each) for each in flow.passes])
        self._computed = np.array([isinstance(each, NpuPass) and each.has_computed_weights for each in flow.passes])
        self._needs: dict[int, BufferNeeds] = {}
        for index, each in enumerate(flow.passes):
            if isinstance(each, NpuPass):
                registers = fixed_registers(each)
                self._fixed[index, [COLUMN[register] for register in registers]] = [*registers.values()]
                self._actions[index], self._needs[index] = traits.launch_of(each), traits.buffer_needs(each)

    def table(self, lineup: Lineup, operands: Sequence[Operand], accelerator: Accelerator) -> CommandTable:
        passes, slots = lineup.operations.passes, lineup.operations.table_slots
        actions, parameters = self._actions[passes].T
        table = CommandTable(actions, parameters, self._fixed[passes])
        table.registers[:, _BLOCK], table.registers[:, _BANKS] = lineup.blocks - 1, self._banks(lineup, accelerator)
        (ifm, ifm2, ofm), computed = operands, self._computed[passes]
        for name, operand in zip(MAP_NAMES, (ifm, ifm2._replace(present=ifm2.present & ~computed), ofm), strict=True):
            set_addresses(table, name, operand)
        set_extents(table, lineup, self._sums_channels[passes])
        _divide_padded_averages(table)
        set_weights(table, lineup)
        _point_at_computed_weights(table, lineup, ifm2, np.flatnonzero(computed))
        table[Reg.ACTIVATION][:] += np.maximum(slots, 0)
        table[Reg.BLOCKDEP][:] = lineup.operations.dependencies
        return table

    def waits_for_weights(self, lineup: Lineup) -> list[tuple[int, int]]:
        """The operations whose weights may still be being written, each with how many others may go on running.

        BLOCKDEP holds back only the fetch of feature maps.
        """
        passes, storages, waits = lineup.operations.passes, lineup.storages, []
        for reader in np.flatnonzero(self._computed[passes]).tolist():
            running = storages[max(reader - _OPERATIONS_IN_FLIGHT, 0) : reader, OFM].tolist()[::-1]
            if (streams := storages[reader, IFM2]) in running:
                waits.append((reader, running.index(streams)))
        return waits

    def _banks(self, lineup: Lineup, accelerator: Accelerator) -> IntArray:
        """Of each operation. Most have the pass and the block of another."""
        choices = np.column_stack([lineup.operations.passes, lineup.blocks])
        firsts, inverse = distinct_rows(choices)
        banks = [_banks(accelerator, self._needs[index], *block) for index, *block in choices[firsts].tolist()]
        return np.array(banks)[inverse]


def _point_at_computed_weights(table: CommandTable, lineup: Lineup, streams: Operand, readers: IntArray) -> None:
    table[Reg.WEIGHT_REGION][readers] = streams.region[readers]
    offsets = lineup.loads.weight_ranges[lineup.operations.loads[readers], :, 0]
    for register, own in zip((Reg.WEIGHT_BASE, Reg.WEIGHT1_BASE), offsets.T, strict=False):
        table[register][readers] = streams.base[readers] + own


def _divide_padded_averages(table: CommandTable) -> None:
    """With padding the hardware divides by the number of real elements; without, it scales the sum."""
    averages = (table.actions == Action.POOL) & (table.parameters == PoolMode.AVERAGE)
    table[Reg.OFM_SCALE][averages & table.registers[:, _PADS].any(axis=1)] = 1


@lru_cache(maxsize=4096)
def _banks(accelerator: Accelerator, needs: BufferNeeds, *block: int) -> tuple[int, int, int]:
    layout = shram_layout(accelerator, needs, np.array([block]))
    return (
        layout.input_end[0],
        layout.second_input_start[0] if needs.inputs == 2 else UNSET,
        layout.accumulator_start[0],
    )
