"""The registers of every launch of a schedule, as one table. An operation takes a launch for each link of its chain."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from compiler.formats.command_stream import UNSET, Action
from compiler.ir.passes import FeatureMap, Kind, NpuPass, Sampling
from compiler.npu.emit.lineup import Lineup
from compiler.npu.emit.operands import Operand
from compiler.npu.emit.registers import MAP_NAMES, PART_KERNEL, set_addresses, set_extents, set_weights
from compiler.npu.u85 import pass_traits as traits
from compiler.npu.u85.blocks import CODING, MICROBLOCK, TABLE_MEMORY, Coding
from compiler.npu.u85.commands import COLUMN, CommandTable
from compiler.npu.u85.emit.fixed_registers import fixed_registers, inputs_of
from compiler.npu.u85.geometry import geometry_of
from compiler.npu.u85.registers import MICROBLOCK_PLANES, Reg
from compiler.npu.u85.throughput.units import FAST_DECODER, SPARSE
from compiler.schedule.graph.dataflow import IFM, IFM2, OFM, Dataflow, sums_channels
from compiler.schedule.graph.geometry import input_extent
from compiler.schedule.records import CHANNELS, COLUMNS, NONE, ROWS
from compiler.support.arithmetic import IntArray
from compiler.target.accelerator import Accelerator

_BLOCK = [COLUMN[size] for size in (Reg.OFM_BLK_HEIGHT_M1, Reg.OFM_BLK_WIDTH_M1, Reg.OFM_BLK_DEPTH_M1)]
# Of each map: its PRECISION, and then its region, bases, strides and tile sizes.
_PRECISIONS = [COLUMN[Reg[f"{name}_PRECISION"]] for name in MAP_NAMES]
_PLACES = [slice(COLUMN[Reg[f"{name}_REGION"]], COLUMN[Reg[f"{name}_ZERO_POINT"]]) for name in MAP_NAMES]
_SCHEDULED = slice(COLUMN[Reg.IFM_DEPTH_M1], None)
_RESIZED_AXES = (
    (ROWS, "Y", Reg.KERNEL_HEIGHT_M1, Reg.IFM_PAD_TOP, Reg.IFM_PAD_BOTTOM),
    (COLUMNS, "X", Reg.KERNEL_WIDTH_M1, Reg.IFM_PAD_LEFT, Reg.IFM_PAD_RIGHT),
)


class Launches:
    """Holds what all schedules of one order of passes have in common."""

    def __init__(self, flow: Dataflow) -> None:
        passes = {index: each for index, each in enumerate(flow.passes) if isinstance(each, NpuPass)}
        links = [(each, number) for each in passes.values() for number in range(len(traits.links_of(each)))]
        self._fixed = np.full((len(links), len(Reg)), UNSET)
        for row, (each, number) in zip(self._fixed, links, strict=True):
            registers = fixed_registers(traits.links_of(each), number)
            row[[COLUMN[register] for register in registers]] = [*registers.values()]
        self._actions = np.array([traits.launch_of(traits.links_of(each)[at]) for each, at in links], np.int64)
        self._slots = np.array([_slots(*link) for link in links], np.int64)
        self._table_slots = np.array([_table_slots(traits.links_of(each)[at]) for each, at in links], np.int64)

        self._link_counts = np.zeros(len(flow.passes), np.int64)
        self._sums_channels, self._is_wide, self._transposes, self._convolves = np.zeros((4, len(flow.passes)), bool)
        self._samplings = np.zeros((len(flow.passes), 2, len(Sampling._fields)), np.int64)
        for index, each in passes.items():
            self._link_counts[index], self._sums_channels[index] = len(traits.links_of(each)), sums_channels(each)
            self._is_wide[index], self._transposes[index] = traits.needs_48_bits(each), traits.transpose_code(each)
            self._convolves[index] = each.kind in (Kind.CONV, Kind.DEPTHWISE, Kind.MATMUL)
            if resampling := each.window.resampling:
                self._samplings[index] = resampling.y, resampling.x
        self._first_links = self._link_counts.cumsum() - self._link_counts

    def table(
        self, lineup: Lineup, operands: Sequence[Operand], accelerator: Accelerator
    ) -> tuple[CommandTable, IntArray]:
        """The launches, and the operation of each."""
        passes = lineup.operations.passes
        scheduled, counts = self._scheduled(lineup, operands, accelerator).registers, self._link_counts[passes]
        operations = np.repeat(np.arange(len(passes)), counts)
        links = np.repeat(self._first_links[passes] - counts.cumsum() + counts, counts) + np.arange(len(operations))
        registers = self._fixed[links]
        np.maximum(registers[:, _SCHEDULED], scheduled[operations, _SCHEDULED], out=registers[:, _SCHEDULED])
        for own, slot in ((IFM, IFM), (IFM, IFM2), (IFM2, IFM), (IFM2, IFM2), (OFM, OFM)):
            rows = np.flatnonzero(self._slots[links, own] == slot)
            registers[rows, _PRECISIONS[own]] |= scheduled[operations[rows], _PRECISIONS[slot]]
            registers[rows, _PLACES[own]] = scheduled[operations[rows], _PLACES[slot]]
        table = CommandTable(self._actions[links, 0], self._actions[links, 1], registers)
        rows = np.flatnonzero(self._table_slots[links])
        numbers = lineup.operations.table_slots[operations[rows]] // self._table_slots[links[rows]]
        table[Reg.ACTIVATION][rows] |= numbers << 5
        return table, operations

    def _scheduled(self, lineup: Lineup, operands: Sequence[Operand], accelerator: Accelerator) -> CommandTable:
        """For each operation: the registers that the schedule decides, with each map under the name of its slot."""
        passes = lineup.operations.passes
        heads, blocks, transposes = self._first_links[passes], lineup.blocks, self._transposes[passes]
        table = CommandTable(self._actions[heads, 0], self._actions[heads, 1], np.full((len(passes), len(Reg)), UNSET))
        table.registers[:, _PRECISIONS], table.registers[:, _BLOCK] = 0, blocks[:, :3] - 1
        ofm = operands[OFM]
        plane, before_wrap = ofm.plane.copy(), ofm.plane_before_wrap.copy()
        depths = lineup.operations.tiles.shapes[transposes, CHANNELS]
        plane[transposes, COLUMNS] = before_wrap[transposes, COLUMNS] = depths
        stored = ofm._replace(
            plane=plane,
            plane_before_wrap=before_wrap,
            stride_x=np.where(transposes, ofm.stride_c, ofm.stride_x),
            stride_c=np.where(transposes, ofm.stride_x, ofm.stride_c),
        )
        for name, operand in zip(MAP_NAMES, (*operands[:OFM], stored), strict=True):
            set_addresses(table, name, operand)
        set_extents(table, lineup, self._sums_channels[passes])
        set_weights(table, lineup)
        _set_resizing(table, lineup, self._samplings)

        planes = np.array([MICROBLOCK_PLANES.index(block[:2]) for block in geometry_of(accelerator).microblocks])
        table[Reg.ACC_FORMAT][:] = self._is_wide[passes] | planes[blocks[:, MICROBLOCK]] << 8
        # The order in which a transposed OFM reaches memory is not established, so nothing starts before its end.
        table[Reg.BLOCKDEP][:] = lineup.operations.dependencies * ~np.roll(transposes, 1)
        rows = np.flatnonzero(self._convolves[passes])
        part_kernel, fast, sparse = ((blocks[rows, CODING] & flag.value) > 0 for flag in Coding)
        table[Reg.WEIGHT_FORMAT][rows] = fast * FAST_DECODER | sparse * SPARSE
        table[Reg.KERNEL_STRIDE][rows] = self._fixed[heads[rows], COLUMN[Reg.KERNEL_STRIDE]] | part_kernel * PART_KERNEL
        return table


def _slots(each: NpuPass, number: int) -> list[int]:
    """For the IFM, IFM2 and OFM of one link: the pass's map that it is, or NONE if it is not in memory."""
    links, slots = traits.links_of(each), [NONE, NONE, NONE]
    link = links[number]
    for own, operand in enumerate(inputs_of(link)):
        if number == 0 and isinstance(operand, FeatureMap) and len(links) == 1:
            slots[own] = own ^ link.swap_operands
        elif number == 0 and not link.kind.is_elementwise:
            slots[own] = own
        elif operand in each.operands:  # a window's IFM may be the same map, but another part of it
            slots[own] = IFM2 if operand == each.ifm2 else IFM
    if number == len(links) - 1:
        slots[OFM] = OFM
    return slots


def _table_slots(link: NpuPass) -> int:
    """Tables are numbered in units of their own size."""
    return len(link.activation.table or b"") // TABLE_MEMORY.slot_bytes


def _set_resizing(table: CommandTable, lineup: Lineup, samplings: IntArray) -> None:
    """A stripe is a resize of its own. Its kernel is the part that it reads, and its offset starts there."""
    rows = np.flatnonzero(table.actions == Action.RESIZE)
    if not len(rows):
        return
    tiles, geometry = lineup.operations.tiles[rows], lineup.geometry
    windows, views = geometry.windows(IFM, tiles.passes), geometry.views(IFM, tiles.passes)
    low, high = input_extent(windows, views, tiles.start, tiles.end)
    for axis, letter, kernel, *pads in _RESIZED_AXES:
        step, offset, denominator = samplings[tiles.passes, axis].T
        whole, rest = np.divmod(step, denominator)
        block_whole, block_rest = np.divmod((lineup.blocks[rows, axis] - 1) * step, denominator)
        offset = offset + tiles.start[:, axis] * step - low[:, axis] * denominator
        table[Reg[f"RESIZE_{letter}_SCALE_N_M1"]][rows] = denominator - 1
        table[Reg[f"RESIZE_{letter}_OFFSET"]][rows] = offset & 0xFFF
        table[Reg[f"RESIZE_{letter}_STEP"]][rows] = rest | block_rest << 16 | whole << 32 | block_whole << 36
        table[kernel][rows] = (high - low)[:, axis] - 1
        table[pads[0]][rows] = table[pads[1]][rows] = 0
