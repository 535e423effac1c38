"""The registers of every launch of a schedule, as one table. An operation takes a launch for each link of its chain."""

from __future__ import annotations

import numpy as np

from compiler.formats.command_stream import UNSET, Action
from compiler.ir.passes import FeatureMap, Kind, NpuPass, Sampling
from compiler.npu.emit.lineup import Lineup
from compiler.npu.emit.registers import PART_KERNEL, Link, Rows, Templates
from compiler.npu.u85 import pass_traits as traits
from compiler.npu.u85.blocks import CODING, MICROBLOCK, TABLE_MEMORY, Coding
from compiler.npu.u85.commands import COLUMN, CommandTable
from compiler.npu.u85.emit.fixed_registers import fixed_registers, inputs_of
from compiler.npu.u85.geometry import geometry_of
from compiler.npu.u85.registers import MICROBLOCK_PLANES, Reg
from compiler.npu.u85.throughput.units import FAST_DECODER, SPARSE
from compiler.schedule.graph.dataflow import IFM, IFM2, OFM, Dataflow
from compiler.schedule.records import CHANNELS, COLUMNS, NONE, ROWS, Records
from compiler.support.arithmetic import BoolArray, IntArray
from compiler.target.accelerator import Accelerator

_TABLE_SHIFT = 5  # in ACTIVATION
_BLOCK = (Reg.OFM_BLK_HEIGHT_M1, Reg.OFM_BLK_WIDTH_M1, Reg.OFM_BLK_DEPTH_M1)
_CHOSEN = np.array([COLUMN[each] for each in (*_BLOCK, Reg.ACC_FORMAT, Reg.WEIGHT_FORMAT, Reg.KERNEL_STRIDE)])
_RESIZED_AXES = (
    (ROWS, "Y", Reg.KERNEL_HEIGHT_M1, Reg.IFM_PAD_TOP, Reg.IFM_PAD_BOTTOM),
    (COLUMNS, "X", Reg.KERNEL_WIDTH_M1, Reg.IFM_PAD_LEFT, Reg.IFM_PAD_RIGHT),
)


class Launches:
    """Holds what all schedules of one order of passes have in common."""

    def __init__(self, flow: Dataflow) -> None:
        passes = {index: each for index, each in enumerate(flow.passes) if isinstance(each, NpuPass)}
        self.templates = Templates(flow, CommandTable.command_set, {at: _links(each) for at, each in passes.items()})
        self._resizes = self.templates.links["action"] == Action.RESIZE
        self._is_wide, self._transposes, self._convolves = np.zeros((3, len(flow.passes)), bool)
        self._strides = np.zeros(len(flow.passes), np.int64)
        self._samplings = np.zeros((len(flow.passes), 2, len(Sampling._fields)), np.int64)
        for (index, each), head in zip(passes.items(), self.templates.passes["first_link"][[*passes]], strict=True):
            self._is_wide[index], self._transposes[index] = traits.needs_48_bits(each), traits.transpose_code(each)
            self._convolves[index] = each.kind in (Kind.CONV, Kind.DEPTHWISE, Kind.MATMUL)
            self._strides[index] = self.templates.registers[head, COLUMN[Reg.KERNEL_STRIDE]]
            if resampling := each.window.resampling:
                self._samplings[index] = resampling.y, resampling.x

    def rows(self, lineup: Lineup, operands: Records, accelerator: Accelerator) -> Rows:
        if self._transposes.any():
            _transpose_outputs(lineup.operations, operands[:, OFM], self._transposes[lineup.operations["passes"]])
        rows = self.templates.rows(lineup, operands, _CHOSEN, self._chosen(lineup.blocks, accelerator))
        if self._resizes.any():
            _set_resizing(rows, np.flatnonzero(self._resizes[rows.links]), lineup, operands, self._samplings)
        return rows

    def _chosen(self, blocks: IntArray, accelerator: Accelerator) -> IntArray:
        planes = np.array([MICROBLOCK_PLANES.index(block[:2]) for block in geometry_of(accelerator).microblocks])
        part_kernel, fast, sparse = ((blocks[..., CODING] & flag.value) > 0 for flag in Coding)
        chosen = np.empty((*blocks.shape[:2], len(_CHOSEN)), np.int64)
        chosen[..., :3] = blocks[..., :3] - 1
        chosen[..., 3] = self._is_wide | planes[blocks[..., MICROBLOCK]] << 8
        chosen[..., 4] = np.where(self._convolves, fast * FAST_DECODER | sparse * SPARSE, UNSET)
        chosen[..., 5] = np.where(self._convolves, self._strides | part_kernel * PART_KERNEL, UNSET)
        return chosen


def _links(each: NpuPass) -> list[Link]:
    links = traits.links_of(each)
    return [
        Link(*traits.launch_of(link), _table_slots(link), _TABLE_SHIFT, _slots(each, at), fixed_registers(links, at))
        for at, link in enumerate(links)
    ]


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


def _transpose_outputs(operations: Records, ofm: Records, transposes: BoolArray) -> None:
    """In memory, the channels of a transposed OFM are its columns."""
    ofm["shape"][transposes, COLUMNS] = ofm["before_wrap"][transposes, COLUMNS] = ofm["shape"][transposes, CHANNELS]
    ofm["stride_x"][transposes], ofm["stride_c"][transposes] = ofm["stride_c"][transposes], ofm["stride_x"][transposes]
    # The order in which it reaches memory is not established, so nothing starts before its end.
    operations["dependencies"][np.roll(transposes, 1)] = 0


def _set_resizing(rows: Rows, launches: IntArray, lineup: Lineup, operands: Records, samplings: IntArray) -> None:
    """A stripe is a resize of its own. Its kernel is the part that it reads, and its offset starts there."""
    operations, ifm = lineup.operations[rows.operations[launches]], operands[rows.operations[launches], IFM]
    blocks = lineup.blocks[operations["schedule"], operations["passes"]]
    for axis, letter, kernel, *pads in _RESIZED_AXES:
        step, offset, denominator = samplings[operations["passes"], axis].T
        whole, rest = np.divmod(step, denominator)
        block_whole, block_rest = np.divmod((blocks[:, axis] - 1) * step, denominator)
        offset = offset + operations["start"][:, axis] * step - ifm["start"][:, axis] * denominator
        for register, values in (
            (Reg[f"RESIZE_{letter}_SCALE_N_M1"], denominator - 1),
            (Reg[f"RESIZE_{letter}_OFFSET"], offset & 0xFFF),
            (Reg[f"RESIZE_{letter}_STEP"], rest | block_rest << 16 | whole << 32 | block_whole << 36),
            (kernel, ifm["shape"][:, axis] - 1),
            *((pad, 0) for pad in pads),
        ):
            rows.registers[launches, COLUMN[register]] = values
