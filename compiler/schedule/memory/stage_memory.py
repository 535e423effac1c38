"""The SRAM that each candidate stage needs for feature maps, under one policy of forms."""

from __future__ import annotations

import numpy as np

from compiler.schedule.graph.dataflow import NO_STORAGE, OFM
from compiler.schedule.graph.views import ALIGNMENT_BYTES
from compiler.schedule.memory.layouts import FAST, Forms
from compiler.schedule.stages.candidates import WHOLE, Stages
from compiler.support.arithmetic import BoolArray, IntArray, round_up
from compiler.support.quick_classes import dataclass
from compiler.target.hardware import Region


@dataclass(frozen=True, slots=True, eq=False)
class StageMemory:
    policy: IntArray  # each storage's form, unless it rolls
    member_forms: IntArray  # [member, IFM | IFM2 | OFM]
    sram_bytes: IntArray  # of each stage: all that is live, less what overlaps
    shares_bytes: BoolArray  # whether the stage's output overwrites its input
    input_after_bytes: IntArray  # top-down: how far after the output the input must start
    output_after_bytes: IntArray  # bottom-up: the reverse
    overhang_bytes: IntArray  # [stage, input | output]: how far each sticks out from under the other


def stage_memory(stages: Stages, forms: Forms, policy: IntArray) -> StageMemory:
    flow, numbers = stages.flow, np.arange(len(policy))
    sram_bytes, bricks = forms.sram_bytes[numbers, policy], forms.bricks[numbers, policy]
    operands = flow.operands[stages.member_pass]
    member_forms = policy[operands] * (operands != NO_STORAGE)
    if forms.sram_region is Region.CACHE:
        member_forms[stages.member_rolling] = FAST
    in_slices = stages.member_rolling & (stages.slice_depth[stages.member_stage, None] > 0)
    member_forms[in_slices] = forms.differ[operands[in_slices]] * FAST  # a slice fills its bricks

    born_before, dead_before = (np.zeros(len(flow.passes) + 2, dtype=np.int64) for _ in range(2))
    np.add.at(born_before, flow.born + 1, sram_bytes)
    np.add.at(dead_before, flow.dies + 1, sram_bytes)
    whole_bytes = born_before.cumsum()[stages.last + 1] - dead_before.cumsum()[stages.first]
    outputs, rows = operands[:, OFM], stages.member_rolling_rows
    rolling_bytes = round_up(rows * forms.row_bytes[outputs, member_forms[:, OFM]], ALIGNMENT_BYTES)
    rolling_change = np.add.reduceat(rolling_bytes - sram_bytes[outputs] * (rows > 0), stages.first_member[:-1])
    between = flow.operands[stages.first, OFM]
    slice_change = (stages.slice_depth * forms.channel_bytes[between] - sram_bytes[between]) * (stages.slice_depth > 0)

    overwritten_input, overwriting_output = stages.overwritten_input, stages.overwriting_output
    shapes = np.array([storage.shape for storage in flow.storages], dtype=np.int64).reshape(-1, 3)
    exact_bytes, spread = forms.exact_bytes[numbers, policy], forms.spread[numbers, policy]
    top_down, bottom_up = stages.lead_bytes[
        np.arange(len(overwritten_input)), :, 1 * bricks[overwritten_input], 1 * bricks[overwriting_output]
    ].T
    input_after = round_up(top_down, ALIGNMENT_BYTES)
    output_after = round_up(
        bottom_up + exact_bytes[overwritten_input] - exact_bytes[overwriting_output], ALIGNMENT_BYTES
    )
    input_bytes, output_bytes = sram_bytes[overwritten_input], sram_bytes[overwriting_output]
    span_bytes = np.minimum(
        np.maximum(output_bytes, np.maximum(input_after, 0) + input_bytes),
        np.maximum(input_bytes, np.maximum(output_after, 0) + output_bytes),
    )
    in_place = stages.height == WHOLE
    same_bricks = (
        bricks[overwritten_input]
        & bricks[overwriting_output]
        & (shapes[overwritten_input] == shapes[overwriting_output]).all(axis=1)
    )
    same_layout = same_bricks | ~(bricks[overwritten_input] | bricks[overwriting_output])
    suits = np.where(in_place, same_layout, ~(spread[overwritten_input] | spread[overwriting_output]))
    shares = (overwritten_input != NO_STORAGE) & (input_bytes > 0) & (output_bytes > 0) & suits
    saved_bytes = np.where(in_place, input_bytes, np.maximum(input_bytes + output_bytes - span_bytes, 0)) * shares
    total_bytes = whole_bytes + rolling_change + slice_change - saved_bytes
    overhang_bytes = np.column_stack([input_bytes, output_bytes]) - saved_bytes[:, None]
    return StageMemory(policy, member_forms, total_bytes, saved_bytes > 0, input_after, output_after, overhang_bytes)


def least_peak_bytes(stages: Stages, sram_bytes: IntArray) -> int:
    """The lowest peak of any way to cover the passes with stages."""
    count = len(stages.flow.passes)
    bounds = np.searchsorted(stages.last, np.arange(count + 1)).tolist()
    peak_before = np.zeros(count + 1, dtype=np.int64)
    for last in range(count):
        ending = slice(bounds[last], bounds[last + 1])
        peak_before[last + 1] = np.maximum(peak_before[stages.first[ending]], sram_bytes[ending]).min()
    return int(peak_before[count])
