"""The block search: for each pass, stripe height and placement, the cheapest block and what it costs."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cache, partial
from itertools import product
from typing import NamedTuple

import numpy as np

from compiler.ir.passes import NpuPass
from compiler.schedule.family import Npu, OperandPlaces, WeightEncoding
from compiler.schedule.graph.dataflow import NO_STORAGE, can_slice, constant_operand
from compiler.schedule.graph.views import ALIGNMENT_BYTES
from compiler.schedule.memory.constants import WeightSizes, WeightSlice
from compiler.schedule.memory.layouts import COMPACT, FAST, Forms
from compiler.schedule.records import CHANNELS, ROWS
from compiler.schedule.stages.candidates import STRIPE_ROWS, WHOLE, Stages
from compiler.support.arithmetic import FloatArray, IntArray, ceil_div, round_up
from compiler.target.hardware import COMMAND_STREAM, Hardware, Region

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

_LEAST_EXPOSED_FILL = 0.1  # neighbours are not known when a block is chosen
_PORT_WEIGHT = 0.05


class Shortlists(NamedTuple):
    """The best few blocks of each pass, the best first. Which of them wins depends on the passes beside it."""

    column_of: IntArray  # [pass, context]; the first column is for what never runs on the NPU
    figures: FloatArray  # [column, cut, rank, figure]
    blocks: IntArray  # [column, cut, rank, the block's columns]


class Entries(NamedTuple):
    """Each pass's entry in the tables."""

    cut: IntArray
    context: IntArray


@dataclass(frozen=True, slots=True, eq=False)
class CostTables:
    cycles: FloatArray  # [pass, cut, context, figure], with the best block
    shortlists: Shortlists
    descriptions: IntArray  # [pass, context, column], as the family describes it
    constant_bytes: IntArray  # of each pass: its weights or its constant operand
    load_bytes: IntArray  # the same, where it could buffer them

    def least_cycles(self) -> FloatArray:
        """The cycles of each whole pass, in its best context."""
        whole = self.cycles[:, WHOLE, :, CYCLES]
        least: FloatArray = whole.min(axis=1, where=whole > 0, initial=whole.max())
        return least


def cost_tables(
    stages: Stages, forms: Forms, npu: Npu, sizes: WeightSizes, buffering: bool, resident: bool, regions: IntArray
) -> CostTables:
    """`regions` hold the constants of each pass."""
    flow, count = stages.flow, len(stages.flow.passes)
    descriptions = np.zeros((count, 2 * BUFFERED, npu.description_columns), dtype=np.int64)
    figures = [np.zeros((1, CUTS, SHORTLIST, FIGURES))]
    blocks = [np.ones((1, CUTS, SHORTLIST, npu.block_columns), dtype=np.int64)]
    load_bytes, column_of = np.zeros(count, dtype=np.int64), np.zeros((count, 2 * BUFFERED), dtype=np.int64)
    wanted = np.zeros((count, len(STRIPE_ROWS)), dtype=bool)
    wanted[stages.member_pass, stages.height[stages.member_stage]] = True
    searched: dict[object, range] = {}
    columns = range(1)
    for index, each in enumerate(flow.passes):
        if not isinstance(each, NpuPass):
            continue
        load_bytes[index] = size_bytes = _load_bytes(each, npu, sizes)
        may_be_in_sram = (buffering or resident) and size_bytes > 0
        contexts, places = _contexts(each, flow.operands[index].tolist(), forms, may_be_in_sram, regions[index])
        rows = npu.describe(each, places, partial(_encoded_bytes, each, sizes))
        axis = int(flow.stripe_axes[index])
        key = (rows.tobytes(), *contexts, axis, wanted[index].tobytes())
        if key not in searched:
            found = _search_blocks(each, rows, axis, np.flatnonzero(wanted[index]).tolist(), npu)
            searched[key] = columns = range(columns.stop, columns.stop + len(contexts))
            figures.append(found[0].swapaxes(0, 1))
            blocks.append(found[1].swapaxes(0, 1))
        descriptions[index, contexts], column_of[index, contexts] = rows, searched[key]
    shortlists = Shortlists(column_of, np.concatenate(figures), np.concatenate(blocks))
    cycles = shortlists.figures[:, :, 0][column_of].swapaxes(1, 2)
    return CostTables(cycles, shortlists, descriptions, load_bytes, load_bytes * buffering)


def operation_figures(descriptions: IntArray, blocks: IntArray, tile_shapes: IntArray, npu: Npu) -> FloatArray:
    """[operation, figure], given a row of each table for each operation. `descriptions` may be overwritten."""
    costs = npu.operation_costs(descriptions, blocks, tile_shapes)
    figures = np.empty((len(blocks), FIGURES))
    figures[:, CYCLES], figures[:, FILL_CYCLES] = costs.cycles, costs.fill_cycles
    figures[:, SRAM_CYCLES], figures[:, EXTERNAL_CYCLES] = costs.sram_cycles, costs.external_cycles
    # A reader's first job needs the first channels of the first block, and usually a halo from the block beside it.
    count, depth_count = costs.block_count, ceil_div(tile_shapes[:, CHANNELS], blocks[:, CHANNELS])
    unread = np.maximum(count - 2 * depth_count, 0) + depth_count - 1
    figures[:, BLOCK_CYCLES] = block_cycles = costs.cycles / count
    for figure, last_blocks in ((OVERLAP_CYCLES, unread), (FREE_OVERLAP_CYCLES, count)):
        figures[:, figure] = np.minimum(last_blocks, npu.largest_block_dependency) * block_cycles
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


def command_port_figure(hardware: Hardware) -> int:
    """The figure of the port that commands are fetched through."""
    return EXTERNAL_CYCLES if hardware.port_index(COMMAND_STREAM) else SRAM_CYCLES


@cache
def slice_cut(slice_depth: int) -> int:
    return len(STRIPE_ROWS) + max(index for index, unit in enumerate(SLICE_UNITS) if slice_depth % unit == 0)


def _encoded_bytes(each: NpuPass, sizes: WeightSizes, encoding: WeightEncoding) -> int:
    if each.weights is None:
        return 0
    return sizes.sized(WeightSlice(each.weights, 0, each.ofm.shape.depth, encoding)).layout.size_bytes


def _load_bytes(each: NpuPass, npu: Npu, sizes: WeightSizes) -> int:
    if each.weights is not None:
        return _encoded_bytes(each, sizes, npu.weight_encoding(each, None))
    slot = constant_operand(each)
    return 0 if slot is None else round_up(each.operands[slot].storage.size_bytes, ALIGNMENT_BYTES)


def _contexts(
    each: NpuPass, storages: list[int], forms: Forms, may_buffer: bool, source_region: int
) -> tuple[list[int], OperandPlaces]:
    """The contexts that the pass can meet, and where its operands lie in each."""
    choices = [(COMPACT, FAST) if s != NO_STORAGE and forms.differ[s] else (COMPACT,) for s in storages]
    combinations = np.array(list(product(*choices, range(1 + may_buffer))))
    chosen_forms, buffered = combinations[:, :-1], combinations[:, -1]
    stored, load_regions = np.array(storages) != NO_STORAGE, np.where(buffered, forms.sram_region, source_region)
    regions = np.where(stored, forms.region[storages, chosen_forms], Region.CONSTANTS)
    if (slot := constant_operand(each)) is not None:
        regions[:, slot] = load_regions
    places = OperandPlaces((forms.bricks[storages, chosen_forms] & stored).astype(np.int64), regions, load_regions)
    return (combinations @ (*CONTEXT_BITS, BUFFERED)).tolist(), places


def _search_blocks(
    each: NpuPass, contexts: IntArray, axis: int, heights: list[int], npu: Npu
) -> tuple[FloatArray, IntArray]:
    """Cost every legal block of every stripe height in every context, all in one table."""
    ofm = each.ofm.shape
    sizes = [min(STRIPE_ROWS[height] or ofm[axis], ofm[axis]) for height in heights]
    shapes = [ofm._replace(height=size) if axis == ROWS else ofm._replace(width=size) for size in sizes]
    candidates = npu.legal_blocks(each, shapes)
    counts = [len(blocks) for blocks in candidates]
    blocks, tile_shapes = np.concatenate(candidates), np.repeat(shapes, counts, axis=0)
    descriptions, copies = np.repeat(contexts, len(blocks), axis=0), (len(contexts), 1)
    totals = operation_figures(descriptions, np.tile(blocks, copies), np.tile(tile_shapes, copies), npu)
    totals, rows = totals.reshape(len(contexts), len(blocks), FIGURES), tile_shapes[:, axis]
    stripes = full_stripes(ofm[axis], rows, ceil_div(ofm[axis], rows))
    scores = stripes * (totals[..., CYCLES] + exposed_fill(totals, OVERLAP_CYCLES) + port_penalty(totals))

    best = np.zeros((CUTS, len(contexts), SHORTLIST), dtype=np.int64)
    ranking = np.argsort(scores, axis=1, kind="stable")
    cut_of = np.repeat(heights, counts)
    eligible = {height: cut_of == height for height in heights}
    if can_slice(each):
        eligible |= {
            slice_cut(unit): eligible[WHOLE] & (unit % blocks[:, CHANNELS] == 0)
            for unit in SLICE_UNITS
            if unit < ofm.depth
        }
    for cut, allowed in eligible.items():
        ranked = ranking[allowed[ranking]].reshape(len(contexts), -1)
        best[cut] = ranked[:, np.arange(SHORTLIST) % ranked.shape[1]]
    return totals[np.arange(len(contexts))[:, None], best], blocks[best]
