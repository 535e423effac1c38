"""Gives every storage and weight buffer of a chain of stages its address."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

import numpy as np

from compiler.schedule.graph.dataflow import OFM, Dataflow
from compiler.schedule.graph.views import ALIGNMENT_BYTES
from compiler.schedule.memory.allocation import Overlap, allocate
from compiler.schedule.memory.room import END, START
from compiler.schedule.memory.stage_memory import StageMemory
from compiler.schedule.problem import Problem
from compiler.schedule.records import NONE
from compiler.schedule.schedule import Placement, Stage
from compiler.schedule.stages.candidates import WHOLE
from compiler.support.arithmetic import BoolArray, IntArray, round_up
from compiler.support.quick_classes import dataclass
from compiler.target.hardware import Region

_EFFORT_WITH_PREFETCH = 0.05
_EFFORT_IN_DRAM = 0.1


@dataclass(frozen=True, slots=True, eq=False)
class Placed:
    placement: Placement  # persistent storages lie at their offset from the end of the arena
    stages: tuple[Stage, ...]  # with their directions
    occupied: IntArray  # blocks of SRAM, as a Room takes them. The weight buffers come first
    dram_bytes: int


def place(
    problem: Problem,
    memory: StageMemory,
    chosen: IntArray,
    stages: list[Stage],
    weight_buffers: IntArray,
    prefetch_buffers: Iterable[IntArray],
    goal_bytes: int,
) -> Placed:
    """`chosen` numbers the candidate behind each stage.

    `prefetch_buffers` are versions of `weight_buffers` that start earlier. The first that fits the goal is used.
    """
    flow, sram_region = problem.stages.flow, problem.forms.sram_region
    placement = _unaddressed(problem, memory, chosen)
    buffers, owner = _lifetimes(problem, placement, stages)
    has_buffer = (owner == np.arange(len(owner))) & ~flow.persistent
    in_sram = has_buffer & (placement.region == int(sram_region))
    row_of = (len(weight_buffers) - 1 + in_sram.cumsum())[owner].tolist()
    overlaps = [
        Overlap(
            row_of[s.overwritten_input],
            row_of[s.overwriting_output],
            memory.input_after_bytes[c],
            memory.output_after_bytes[c],
        )
        for c, s in zip(chosen.tolist(), stages, strict=True)
        if s.overwritten_input != NONE and s.stripe_rows != WHOLE
    ]
    feature_maps = buffers[in_sram]

    def occupy(weights: IntArray, *, is_try: bool) -> IntArray:
        together, effort_share = np.concatenate([weights, feature_maps]), _EFFORT_WITH_PREFETCH if is_try else 1.0
        addresses = allocate(
            together, overlaps, problem.options.allocator, goal_bytes, effort_share, may_give_up=is_try
        )
        sizes, first, last, _ = together.T
        return np.array([addresses, addresses + sizes, first, last]).T

    tries = (occupy(longer_lived, is_try=True) for longer_lived in prefetch_buffers)
    occupied = next((tried for tried in tries if tried[:, END].max() <= goal_bytes), None)
    occupied = occupy(weight_buffers, is_try=False) if occupied is None else occupied

    placement.address[in_sram] = occupied[len(weight_buffers) :, START]
    dram_bytes = _place_in_dram(problem, placement, buffers, has_buffer & ~in_sram, stages)
    placement.address[:] = placement.address[owner]
    state_bytes = round_up(placement.size_bytes[flow.persistent], problem.options.cpu_tensor_alignment_bytes)
    placement.address[flow.persistent] = np.cumsum(state_bytes) - state_bytes
    directed = (
        _direct(stage, placement, memory.input_after_bytes[c]) for c, stage in zip(chosen.tolist(), stages, strict=True)
    )
    return Placed(placement, tuple(directed), occupied, dram_bytes)


def live_bytes(stages: Sequence[Stage], buffers: IntArray) -> IntArray:
    """In each tick: the stage's feature maps in SRAM, and these buffers."""
    sizes, first, last, _ = buffers.T
    change = np.zeros(stages[-1].last_tick + 2, dtype=np.int64)
    np.add.at(change, first, sizes)
    np.subtract.at(change, last + 1, sizes)
    ticks = [stage.last_tick - stage.first_tick + 1 for stage in stages]
    live: IntArray = change.cumsum()[:-1] + np.array([stage.feature_map_bytes for stage in stages]).repeat(ticks)
    return live


def stage_spans(flow: Dataflow, stages: Sequence[Stage]) -> tuple[IntArray, IntArray]:
    """The first and the last stage in which each storage is alive."""
    of_pass = stage_of_each_pass(stages)
    return of_pass[flow.born], of_pass[np.minimum(flow.dies, len(flow.passes) - 1)]


def stage_of_each_pass(stages: Sequence[Stage]) -> IntArray:
    return np.arange(len(stages)).repeat([stage.last_pass - stage.first_pass + 1 for stage in stages])


def _unaddressed(problem: Problem, memory: StageMemory, chosen: IntArray) -> Placement:
    """The region, size and layout of each storage."""
    stages, forms = problem.stages, problem.forms
    members = stages.members_of(chosen)
    members = members[stages.member_rolling_rows[members] > 0]
    rolling = stages.flow.operands[stages.member_pass[members], OFM]
    form, rolling_rows = memory.policy.copy(), np.zeros_like(memory.policy)
    form[rolling], rolling_rows[rolling] = memory.member_forms[members, OFM], stages.member_rolling_rows[members]
    paired = chosen[stages.slice_depth[chosen] > 0]
    sliced, held_channels = stages.flow.operands[stages.first[paired], OFM], np.zeros_like(form)
    form[sliced], held_channels[sliced] = (
        memory.member_forms[stages.first_member[paired], OFM],
        stages.slice_depth[paired],
    )
    index = (np.arange(len(form)), form)
    part_bytes = round_up(rolling_rows * forms.row_bytes[index], ALIGNMENT_BYTES) + held_channels * forms.channel_bytes
    return Placement(
        region=forms.region[index],
        address=np.zeros_like(form),
        size_bytes=np.where(part_bytes > 0, part_bytes, forms.size_bytes[index]),
        bricks=forms.bricks[index],
        rolling_rows=rolling_rows,
        held_channels=held_channels,
    )


def _lifetimes(problem: Problem, placement: Placement, stages: list[Stage]) -> tuple[IntArray, IntArray]:
    """For each storage a `Buffer`, and the storage whose buffer it uses, which differs after an in-place pass."""
    flow = problem.stages.flow
    first_stage, last_stage = stage_spans(flow, stages)
    first_tick = np.array([stage.first_tick for stage in stages])[first_stage]
    last_tick = np.array([stage.last_tick for stage in stages])[last_stage]
    alignment = np.where(flow.exposed, problem.options.cpu_tensor_alignment_bytes, ALIGNMENT_BYTES)
    owner = np.arange(len(alignment))
    for stage in stages:
        if stage.overwritten_input != NONE and stage.stripe_rows == WHOLE:
            output = stage.overwriting_output
            owner[output] = root = owner[stage.overwritten_input]
            last_tick[root], alignment[root] = last_tick[output], max(alignment[root], alignment[output])
    return np.array([placement.size_bytes, first_tick, last_tick, alignment]).T, owner


def _place_in_dram(
    problem: Problem, placement: Placement, buffers: IntArray, chosen: BoolArray, stages: list[Stage]
) -> int:
    if problem.forms.sram_region is not Region.CACHE or not chosen.any():
        return 0
    in_dram = buffers[chosen]
    peak_bytes = int((live_bytes(stages, in_dram) - live_bytes(stages, in_dram[:0])).max())
    placement.address[chosen] = allocate(in_dram, [], problem.options.allocator, peak_bytes, _EFFORT_IN_DRAM)
    return int((placement.address + placement.size_bytes)[chosen].max())


def _direct(stage: Stage, placement: Placement, input_after_bytes: int) -> Stage:
    """Top-down, unless the allocator put the output where only bottom-up works."""
    if stage.overwritten_input == NONE or stage.stripe_rows == WHOLE:
        return stage
    distance = placement.address[stage.overwritten_input] - placement.address[stage.overwriting_output]
    return (
        stage._replace(bottom_up=True)
        if -placement.size_bytes[stage.overwritten_input] < distance < input_after_bytes
        else stage
    )
