"""The block search: for each pass, stripe height and placement, the cheapest block and what it costs."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import product
from typing import NamedTuple

import numpy as np

from compiler.ir.passes import FeatureMap, NpuPass, Upscale
from compiler.npu.u55_u65 import encodings
from compiler.npu.u55_u65 import pass_traits as traits
from compiler.npu.u55_u65.blocks import legal_blocks
from compiler.npu.u55_u65.throughput.columns import Cost, Op, blank_operations
from compiler.npu.u55_u65.throughput.operations import operation_costs
from compiler.npu.u55_u65.weights.packing import SCALE_RECORD_BYTES
from compiler.schedule.cost.block_dependency import LARGEST_DEPENDENCY
from compiler.schedule.graph.dataflow import NO_STORAGE, OFM
from compiler.schedule.graph.views import ALIGNMENT_BYTES
from compiler.schedule.memory.constants import WeightSizes, WeightSlice
from compiler.schedule.memory.layouts import COMPACT, FAST, Forms
from compiler.schedule.stages.candidates import STRIPE_ROWS, WHOLE, Stages
from compiler.support.arithmetic import FloatArray, IntArray, ceil_div, round_up
from compiler.target.hardware import Hardware, Region

# A cut is a stripe height, or the whole pass with a block whose depth divides one of these slice depths.
SLICE_UNITS = (16, 32, 48, 64, 80, 96, 112, 128)
CUTS = len(STRIPE_ROWS) + len(SLICE_UNITS)
# A context has a bit for the form of the IFM, of IFM2 and of the OFM, and one for buffered weights.
CONTEXT_BITS = np.array([1, 2, 4])
BUFFERED = 8
# The figures of one operation. Its fill hides behind the last blocks of the one before: behind that one's
# OVERLAP_CYCLES if it reads its output, else behind its FREE_OVERLAP_CYCLES.
CYCLES, SRAM_CYCLES, EXTERNAL_CYCLES, FILL_CYCLES, OVERLAP_CYCLES, FREE_OVERLAP_CYCLES, BLOCK_CYCLES, FIGURES = range(8)
SHORTLIST = 4

_TYPICAL_BLOCK_DEPTH = 32  # the depth changes an encoded size by well under a percent
_LEAST_EXPOSED_FILL = 0.1  # neighbours are not known when a block is chosen
_PORT_WEIGHT = 0.05
_MAP_COLUMNS = (
    (Op.IFM_BRICKS, Op.IFM_REGION, Op.IFM_PIXEL_STRIDE),
    (Op.IFM2_BRICKS, Op.IFM2_REGION, Op.IFM2_PIXEL_STRIDE),
    (Op.OFM_BRICKS, Op.OFM_REGION, Op.OFM_PIXEL_STRIDE),
)


class Shortlist(NamedTuple):
    """The best few blocks of one pass, the best first. Which of them wins depends on the passes beside it."""

    column_of: dict[int, int]  # by context
    figures: FloatArray  # [cut, column, rank, figure]
    blocks: IntArray  # [cut, column, rank, axis]


_OFF_THE_NPU = Shortlist({0: 0}, np.zeros((1, 1, SHORTLIST, FIGURES)), np.ones((1, 1, SHORTLIST, 3), dtype=np.int64))


class Entries(NamedTuple):
    """Each pass's entry in the tables."""

    cut: IntArray
    context: IntArray


@dataclass(frozen=True, slots=True, eq=False)
class CostTables:
    cycles: FloatArray  # [pass, cut, context, figure], with the best block
    shortlists: tuple[Shortlist, ...]  # of each pass
    descriptions: IntArray  # [pass, context, Op]: of the whole pass, without a block
    load_bytes: IntArray  # of each pass: the weights or constant operand that it could buffer

    def least_cycles(self) -> FloatArray:
        """The cycles of each whole pass, in its best context."""
        whole = self.cycles[:, WHOLE, :, CYCLES]
        least: FloatArray = whole.min(axis=1, where=whole > 0, initial=whole.max())
        return least


def cost_tables(stages: Stages, forms: Forms, hardware: Hardware, sizes: WeightSizes, buffering: bool) -> CostTables:
    flow, count = stages.flow, len(stages.flow.passes)
    cycles = np.zeros((count, CUTS, 2 * BUFFERED, FIGURES))
    descriptions = np.zeros((count, 2 * BUFFERED, len(Op)), dtype=np.int64)
    load_bytes, shortlists = np.zeros(count, dtype=np.int64), [_OFF_THE_NPU] * count
    wanted = np.zeros((count, len(STRIPE_ROWS)), dtype=bool)
    wanted[stages.member_pass, stages.height[stages.member_stage]] = True
    searched: dict[object, Shortlist] = {}
    for index, each in enumerate(flow.passes):
        if not isinstance(each, NpuPass):
            continue
        load_bytes[index] = size_bytes = _load_bytes(each, hardware, sizes)
        contexts, rows = _context_rows(each, flow.operands[index].tolist(), forms, size_bytes, buffering)
        key = (rows.tobytes(), *contexts, wanted[index].tobytes())
        if key not in searched:
            found = _search_blocks(each, rows, np.flatnonzero(wanted[index]).tolist(), hardware)
            searched[key] = Shortlist({context: column for column, context in enumerate(contexts)}, *found)
        descriptions[index, contexts], shortlists[index] = rows, searched[key]
        cycles[index][:, contexts] = searched[key].figures[:, :, 0]
    return CostTables(cycles, tuple(shortlists), descriptions, load_bytes * buffering)


def operation_figures(table: IntArray, blocks: IntArray, rows: IntArray, hardware: Hardware) -> FloatArray:
    """The figures of one operation for each description, once it is given a block and cut down to some rows."""
    inner = rows < table[..., Op.OFM_HEIGHT]
    table[inner, Op.PAD_TOP] = table[inner, Op.PAD_BOTTOM] = 0
    table[..., Op.OFM_HEIGHT], table[..., Op.BLOCK_HEIGHT : Op.BLOCK_DEPTH + 1] = rows, blocks
    costs = operation_costs(table.reshape(-1, len(Op)), hardware).reshape(*inner.shape, len(Cost))
    figures = np.empty((*inner.shape, FIGURES))
    figures[..., :OVERLAP_CYCLES] = costs[..., [Cost.CYCLES, Cost.SRAM_CYCLES, Cost.EXTERNAL_CYCLES, Cost.FILL_CYCLES]]
    # A reader's first job needs the first channels of the first block, and usually a halo from the block beside it.
    count, depth_count = costs[..., Cost.BLOCKS], ceil_div(table[..., Op.OFM_DEPTH], blocks[:, 2])
    unread = np.maximum(count - 2 * depth_count, 0) + depth_count - 1
    figures[..., BLOCK_CYCLES] = figures[..., CYCLES] / count
    for figure, last_blocks in ((OVERLAP_CYCLES, unread), (FREE_OVERLAP_CYCLES, count)):
        figures[..., figure] = np.minimum(last_blocks, LARGEST_DEPENDENCY) * figures[..., BLOCK_CYCLES]
    return figures


def full_stripes(rows: IntArray | int, stripe_rows: IntArray, count: IntArray) -> FloatArray:
    """The number of full stripes that cost as much. A short one costs less, but more than its share of the rows."""
    return (rows / stripe_rows + count) / 2


def exposed_fill(figures: FloatArray, overlap: int) -> FloatArray:
    """The fill cycles that are not hidden when an operation follows one like itself."""
    fill = figures[..., FILL_CYCLES]
    return np.maximum(fill - figures[..., overlap], fill * _LEAST_EXPOSED_FILL)


def port_penalty(figures: FloatArray) -> FloatArray:
    """Among blocks about as fast, the one that leaves the ports to DMA is better."""
    return _PORT_WEIGHT * (figures[..., SRAM_CYCLES] + figures[..., EXTERNAL_CYCLES])


def slice_cut(slice_depth: int) -> int:
    return len(STRIPE_ROWS) + max(index for index, unit in enumerate(SLICE_UNITS) if slice_depth % unit == 0)


def _load_bytes(each: NpuPass, hardware: Hardware, sizes: WeightSizes) -> int:
    if each.weights is not None:
        weight_format = traits.weight_format(each, hardware.accelerator, _TYPICAL_BLOCK_DEPTH)
        return sizes.layout(WeightSlice(each.weights, 0, each.ofm.shape.depth, weight_format)).size_bytes
    slot = traits.constant_operand(each)
    return 0 if slot is None else round_up(each.operands[slot].storage.size_bytes, ALIGNMENT_BYTES)


def _context_rows(
    each: NpuPass, storages: list[int], forms: Forms, load_bytes: int, buffering: bool
) -> tuple[list[int], IntArray]:
    """The contexts that the pass can meet, and its description in each."""
    choices = [(COMPACT, FAST) if s != NO_STORAGE and forms.differ[s] else (COMPACT,) for s in storages]
    combinations = list(product(*choices, range(1 + (buffering and load_bytes > 0))))
    rows = np.repeat(_describe(each, load_bytes), len(combinations), axis=0)
    constant_slot = traits.constant_operand(each)
    for row, (*chosen, buffered) in zip(rows, combinations, strict=True):
        load_region = forms.sram_region if buffered else Region.CONSTANTS
        row[Op.WEIGHT_REGION] = row[Op.SCALE_REGION] = load_region
        for slot, (storage, form) in enumerate(zip(storages, chosen, strict=True)):
            bricks_column, region_column, _ = _MAP_COLUMNS[slot]
            if storage != NO_STORAGE:
                row[bricks_column], row[region_column] = forms.bricks[storage, form], forms.region[storage, form]
            elif slot == constant_slot:
                row[region_column] = load_region
    return (np.array(combinations) @ (*CONTEXT_BITS, BUFFERED)).tolist(), rows


def _describe(each: NpuPass, load_bytes: int) -> IntArray:
    rows = blank_operations(1)
    row, y, x = rows[0], each.window.y, each.window.x
    row[Op.ACTION], row[Op.MODE] = traits.launch_of(each)
    row[Op.OFM_HEIGHT], row[Op.OFM_WIDTH], row[Op.OFM_DEPTH] = each.ofm.shape
    row[Op.IFM_DEPTH] = each.ifm.shape.depth
    row[Op.KERNEL_HEIGHT], row[Op.STRIDE_Y], row[Op.DILATION_Y], row[Op.PAD_TOP] = y
    row[Op.KERNEL_WIDTH], row[Op.STRIDE_X], row[Op.DILATION_X], row[Op.PAD_LEFT] = x
    upscaled = each.window.upscale is not Upscale.NONE
    row[Op.PAD_BOTTOM] = max(0, y.overhang(each.ofm.shape.height, each.ifm.shape.height << upscaled))
    row[Op.PAD_RIGHT] = max(0, x.overhang(each.ofm.shape.width, each.ifm.shape.width << upscaled))
    row[Op.UPSCALE], row[Op.PART_KERNEL] = encodings.upscale_mode(each), traits.is_part_kernel(each)
    row[Op.IFM_ELEMENT_BYTES], row[Op.OFM_ELEMENT_BYTES] = each.ifm.element.size_bytes, each.ofm.element.size_bytes
    row[Op.IFM2_BROADCAST] = traits.broadcast_bits(each)
    row[Op.OPERAND_SCALING] = encodings.operand_scaling_mode(each)
    row[Op.ACTIVATION] = encodings.activation_function(each)
    views: tuple[tuple[int, FeatureMap], ...] = (*enumerate(each.operands), (OFM, each.ofm))
    for slot, view in views:
        row[_MAP_COLUMNS[slot][2]] = view.column_stride * view.element.size_bytes
    if each.weights is not None:
        row[Op.SCALE_BYTES] = round_up(each.ofm.shape.depth * SCALE_RECORD_BYTES, ALIGNMENT_BYTES)
        row[Op.WEIGHT_BYTES] = load_bytes - row[Op.SCALE_BYTES]
    return rows


def _search_blocks(
    each: NpuPass, contexts: IntArray, heights: list[int], hardware: Hardware
) -> tuple[FloatArray, IntArray]:
    """Cost every legal block of every stripe height in every context, all in one table."""
    ofm, needs = each.ofm.shape, traits.buffer_needs(each)
    stripe_rows = [min(STRIPE_ROWS[height] or ofm.height, ofm.height) for height in heights]
    candidates = [legal_blocks(hardware.accelerator, needs, (rows, ofm.width, ofm.depth)) for rows in stripe_rows]
    counts = [len(blocks) for blocks in candidates]
    blocks, rows = np.concatenate(candidates), np.repeat(stripe_rows, counts)
    table = np.repeat(contexts[:, None], len(blocks), axis=1)
    totals = operation_figures(table, blocks, rows, hardware)
    stripes = full_stripes(ofm.height, rows, ceil_div(ofm.height, rows))
    scores = stripes * (totals[..., CYCLES] + exposed_fill(totals, OVERLAP_CYCLES) + port_penalty(totals))

    best = np.zeros((CUTS, len(contexts), SHORTLIST), dtype=np.int64)
    ranking = np.argsort(scores, axis=1, kind="stable")
    cut_of = np.repeat(heights, counts)
    eligible = {height: cut_of == height for height in heights}
    if each.weights is not None:
        eligible |= {
            slice_cut(unit): eligible[WHOLE] & (unit % blocks[:, 2] == 0) for unit in SLICE_UNITS if unit < ofm.depth
        }
    for cut, allowed in eligible.items():
        ranked = ranking[allowed[ranking]].reshape(len(contexts), -1)
        best[cut] = ranked[:, np.arange(SHORTLIST) % ranked.shape[1]]
    return totals[np.arange(len(contexts))[:, None], best], blocks[best]
