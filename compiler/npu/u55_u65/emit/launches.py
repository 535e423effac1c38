"""The registers of every operation of a schedule, as one table."""

from __future__ import annotations

import numpy as np

from compiler.formats.command_stream import UNSET, Action
from compiler.ir.passes import NpuPass
from compiler.npu.emit.lineup import Lineup
from compiler.npu.emit.registers import Link, Rows, Templates
from compiler.npu.emit.waits import OPERATIONS_IN_FLIGHT
from compiler.npu.u55_u65 import pass_traits as traits
from compiler.npu.u55_u65.blocks import NEEDS, shram_layout
from compiler.npu.u55_u65.commands import COLUMN, CommandTable
from compiler.npu.u55_u65.emit.fixed_registers import fixed_registers
from compiler.npu.u55_u65.geometry import Geometry, geometry_of
from compiler.npu.u55_u65.registers import PoolMode, Reg
from compiler.schedule.graph.dataflow import IFM, IFM2, OFM, Dataflow
from compiler.schedule.records import NONE, Records
from compiler.support.arithmetic import IntArray
from compiler.support.jit.kernels import jit_entry
from compiler.target.accelerator import Accelerator

_PADS = [COLUMN[pad] for pad in (Reg.IFM_PAD_TOP, Reg.IFM_PAD_LEFT, Reg.IFM_PAD_RIGHT, Reg.IFM_PAD_BOTTOM)]
_BLOCK = (Reg.OFM_BLK_HEIGHT_M1, Reg.OFM_BLK_WIDTH_M1, Reg.OFM_BLK_DEPTH_M1)
_CHOSEN = np.array([COLUMN[each] for each in (*_BLOCK, Reg.IFM_IB_END, Reg.IFM2_IB_START, Reg.AB_START)])


class Launches:
    """Holds what all schedules of one order of passes have in common. Each operation is one launch."""

    def __init__(self, flow: Dataflow) -> None:
        passes = {index: each for index, each in enumerate(flow.passes) if isinstance(each, NpuPass)}
        self.templates = Templates(flow, CommandTable.command_set, {at: [_link(each)] for at, each in passes.items()})
        links = self.templates.links
        self._averages = (links["action"] == Action.POOL) & (links["parameter"] == PoolMode.AVERAGE)
        self._computed = np.array([isinstance(each, NpuPass) and each.has_computed_weights for each in flow.passes])
        self._passes = np.array([*passes], np.int64)
        self._needs = np.array([traits.buffer_needs(each) for each in passes.values()], NEEDS)

    def rows(self, lineup: Lineup, operands: Records, accelerator: Accelerator) -> Rows:
        chosen = np.empty((*lineup.blocks.shape[:2], len(_CHOSEN)), np.int64)
        _choose(geometry_of(accelerator), self._passes, self._needs, lineup.blocks, chosen)
        rows = self.templates.rows(lineup, operands, _CHOSEN, chosen)
        _divide_padded_averages(rows.registers, np.flatnonzero(self._averages[rows.links]))
        if len(readers := self._readers_of_computed_weights(lineup)):
            _point_at_computed_weights(rows.registers, lineup, operands[readers, IFM2], readers)
        return rows

    def waits_for_weights(self, lineup: Lineup) -> list[tuple[int, int]]:
        """The operations whose weights may still be being written, each with how many others may go on running.

        BLOCKDEP holds back only the fetch of feature maps.
        """
        storages, waits = lineup.geometry.flow.operands, []
        for reader in self._readers_of_computed_weights(lineup).tolist():
            own, *others = lineup.operations[max(reader - OPERATIONS_IN_FLIGHT, 0) : reader + 1][::-1]
            running = [storages[each["passes"], OFM] for each in others if each["schedule"] == own["schedule"]]
            if (streams := storages[own["passes"], IFM2]) in running:
                waits.append((reader, running.index(streams)))
        return waits

    def _readers_of_computed_weights(self, lineup: Lineup) -> IntArray:
        return np.flatnonzero(self._computed[lineup.operations["passes"]])


def _link(each: NpuPass) -> Link:
    reads_ifm2 = len(each.operands) > IFM2 and not each.has_computed_weights
    slots = IFM, IFM2 if reads_ifm2 else NONE, OFM
    return Link(*traits.launch_of(each), int(bool(each.activation.table)), 0, slots, fixed_registers(each))


def _point_at_computed_weights(registers: IntArray, lineup: Lineup, streams: Records, readers: IntArray) -> None:
    registers[readers, COLUMN[Reg.WEIGHT_REGION]] = streams["region"]
    offsets = lineup.weight_ranges[lineup.operations["loads"][readers], :, 0]
    for register, own in zip((Reg.WEIGHT_BASE, Reg.WEIGHT1_BASE), offsets.T, strict=False):
        registers[readers, COLUMN[register]] = streams["base"] + own


def _divide_padded_averages(registers: IntArray, averages: IntArray) -> None:
    """With padding the hardware divides by the number of real elements; without, it scales the sum."""
    registers[averages[registers[averages[:, None], _PADS].any(axis=1)], COLUMN[Reg.OFM_SCALE]] = 1


@jit_entry
def _choose(geometry: Geometry, passes: IntArray, needs: Records, blocks: IntArray, chosen: IntArray) -> None:
    """The registers that follow from the block of each of these passes, in each schedule."""
    for schedule in range(len(blocks)):
        for at in range(len(passes)):
            index = passes[at]
            height, width, depth = blocks[schedule, index, 0], blocks[schedule, index, 1], blocks[schedule, index, 2]
            banks = shram_layout(geometry, needs[at], (height, width, depth))
            second_start = banks.second_input_start if needs[at].inputs == 2 else UNSET
            values = height - 1, width - 1, depth - 1, banks.input_end, second_start, banks.accumulator_start
            for column, value in enumerate(values):
                chosen[schedule, index, column] = value
