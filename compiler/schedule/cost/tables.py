"""For each pass, stripe height and placement: the cheapest blocks, and what they cost."""

from __future__ import annotations

from functools import cache
from typing import Any, NamedTuple

import numpy as np

from compiler.schedule.family import CostColumns, Npu, Trials
from compiler.schedule.records import CHANNELS
from compiler.schedule.stages.candidates import STRIPE_ROWS, WHOLE
from compiler.support.arithmetic import FloatArray, IntArray
from compiler.support.jit.kernels import jit_entry, jit_inlined
from compiler.support.quick_classes import dataclass
from compiler.target.hardware import COMMAND_STREAM, Hardware

# A cut is a stripe height, or the whole pass with a block whose depth divides one of these slice depths.
SLICE_UNITS = (16, 32, 48, 64, 80, 96, 112, 128)
CUTS = len(STRIPE_ROWS) + len(SLICE_UNITS)
# A context has a bit for the form of the IFM, of IFM2 and of the OFM, and one for buffered weights.
CONTEXT_BITS = np.array([1, 2, 4])
BUFFERED = 8
# The figures of one operation. Its fill hides behind the last blocks of the one before: behind that one's
# OVERLAP_CYCLES if it reads its output, else behind its FREE_OVERLAP_CYCLES.
CYCLES, SRAM_CYCLES, EXTERNAL_CYCLES, FILL_CYCLES, OVERLAP_CYCLES, FREE_OVERLAP_CYCLES = range(6)
LEAD_CYCLES, BLOCK_CYCLES, FIGURES = range(6, 9)
SHORTLIST = 4

LEAST_EXPOSED_FILL = 0.1  # neighbours are not known when a block is chosen
_PORT_WEIGHT = 0.05


class Shortlists(NamedTuple):
    """The best few blocks of each pass, the best first. Which of them wins depends on the passes beside it."""

    column_of: IntArray  # [pass, context]; the first column is for what never runs on the NPU
    figures: FloatArray  # [column, cut, rank, figure]
    blocks: IntArray  # [column, cut, rank, the block's columns]


@dataclass(frozen=True, slots=True, eq=False)
class CostTables:
    shortlists: Shortlists
    descriptions: IntArray  # [pass, context, column], as the family describes it
    constant_bytes: IntArray  # of each pass: its weights or its constant operand
    load_bytes: IntArray  # the same, where it could buffer them

    def least_cycles(self) -> FloatArray:
        """The cycles of each whole pass, in its best context."""
        whole = self.shortlists.figures[:, WHOLE, 0, CYCLES][self.shortlists.column_of]
        least: FloatArray = whole.min(axis=1, where=whole > 0, initial=whole.max())
        return least


def operation_figures(descriptions: IntArray, blocks: IntArray, tile_shapes: IntArray, npu: Npu) -> FloatArray:
    """[operation, figure], given a row of each table for each operation."""
    descriptions, blocks, tile_shapes = map(np.ascontiguousarray, (descriptions, blocks, tile_shapes))
    spans = np.arange(len(blocks) + 1).repeat(2)[1:-1].reshape(-1, 2)
    return trial_figures(Trials(descriptions, tile_shapes, spans, blocks, len(blocks)), npu)


def trial_figures(trials: Trials, npu: Npu) -> FloatArray:
    """[operation, figure]"""
    figures = np.empty((trials.operation_count, FIGURES))
    _fill_figures(trials, npu.operation_costs(trials), npu.cost_columns, npu.largest_block_dependency, figures)
    return figures


@jit_entry
def _fill_figures(
    trials: Trials, costs: FloatArray, columns: CostColumns, largest_dependency: int, figures: FloatArray
) -> None:
    row = 0
    for trial in range(len(trials.spans)):
        for block in range(trials.spans[trial, 0], trials.spans[trial, 1]):
            cost, own = costs[row], figures[row]
            own[CYCLES], own[FILL_CYCLES] = cost[columns.cycles], cost[columns.fill_cycles]
            own[SRAM_CYCLES], own[EXTERNAL_CYCLES] = cost[columns.sram_cycles], cost[columns.external_cycles]
            own[LEAD_CYCLES] = cost[columns.lead_cycles] if columns.lead_cycles >= 0 else 0.0
            # A reader's first job needs the first channels of the first block, and usually a halo from the one beside.
            count = cost[columns.block_count]
            depth_count = np.ceil(trials.tile_shapes[trial, CHANNELS] / trials.blocks[block, CHANNELS])
            unread = max(count - 2 * depth_count, 0.0) + depth_count - 1
            own[BLOCK_CYCLES] = block_cycles = own[CYCLES] / count
            own[OVERLAP_CYCLES] = min(unread, float(largest_dependency)) * block_cycles
            own[FREE_OVERLAP_CYCLES] = min(count, float(largest_dependency)) * block_cycles
            row += 1


@jit_inlined
def full_stripes(rows: Any, stripe_rows: Any, count: Any) -> Any:
    """The number of full stripes, or slices, that cost as much. A short one costs less, but more than its share."""
    return (rows / stripe_rows + count) / 2


@jit_inlined
def exposed_fill(figures: FloatArray, overlap: int) -> FloatArray:
    """The fill cycles that are not hidden when an operation follows one like itself."""
    fill = figures[..., FILL_CYCLES]
    return np.maximum(fill - figures[..., overlap], fill * LEAST_EXPOSED_FILL)


@jit_inlined
def port_penalty(figures: FloatArray) -> FloatArray:
    """Among blocks about as fast, the one that leaves the ports to DMA is better."""
    return _PORT_WEIGHT * (figures[..., SRAM_CYCLES] + figures[..., EXTERNAL_CYCLES])


def command_port_figure(hardware: Hardware) -> int:
    """The figure of the port that commands are fetched through."""
    return EXTERNAL_CYCLES if hardware.port_index(COMMAND_STREAM) else SRAM_CYCLES


@cache
def slice_cut(slice_depth: int) -> int:
    return len(STRIPE_ROWS) + max(index for index, unit in enumerate(SLICE_UNITS) if slice_depth % unit == 0)
