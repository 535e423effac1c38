"""Reads chains of plans: the stages, what each pass does with its weights, and the form and life of each storage."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from compiler.schedule.cost.tables import BUFFERED, slice_cut
from compiler.schedule.graph.dataflow import OFM
from compiler.schedule.graph.views import ALIGNMENT_BYTES
from compiler.schedule.records import CHANNELS, NONE, Records
from compiler.schedule.schedule import CHOICE, STAGE, STORAGE, Buffering
from compiler.schedule.search.frontier import Candidate
from compiler.schedule.search.outline import SLICE_DEPTHS
from compiler.schedule.search.plans import Plan, Plans
from compiler.schedule.stages.candidates import STRIPE_ROWS, WHOLE, Stages
from compiler.support.arithmetic import BoolArray, FloatArray, IntArray
from compiler.support.jit.kernels import jit_entry, jit_inner

_CANDIDATE, _SLICE_DEPTH, _SLICE_BUFFERS, _RESIDENT_SHARE = map(
    int, (Plan.STAGE, Plan.SLICE_DEPTH, Plan.SLICE_BUFFERS, Plan.RESIDENT_SHARE)
)
_RESIDENT, _KEPT, _PERMANENT = map([*Buffering].index, (Buffering.RESIDENT, Buffering.KEPT, Buffering.PERMANENT))
_DEPTH_UNIT = SLICE_DEPTHS[0]
_CUT_OF_DEPTH = np.array([slice_cut(depth) for depth in range(0, max(SLICE_DEPTHS) + 1, _DEPTH_UNIT)])
_ROWS_OF_HEIGHT = np.array(STRIPE_ROWS)


class Drafts(NamedTuple):
    """Several schedules of one problem. Each table has a row for each."""

    stage_counts: IntArray
    stages: Records  # [schedule, stage]; those beyond the count are all zeros, which is the start-up
    choices: Records  # [schedule, pass]
    storages: Records  # [schedule, storage]


class _Possible(NamedTuple):
    """Columns of `Stages`."""

    first: IntArray
    last: IntArray
    height: IntArray
    slice_depth: IntArray
    overwritten_input: IntArray
    overwriting_output: IntArray
    first_member: IntArray
    member_rolling_rows: IntArray


class _Flow(NamedTuple):
    """Columns of `Dataflow`."""

    island: IntArray
    operands: IntArray
    ofm_shapes: IntArray
    born: IntArray
    dies: IntArray
    exposed: BoolArray


class _Forms(NamedTuple):
    """Columns of `Forms`."""

    region: IntArray
    bricks: BoolArray
    row_bytes: IntArray
    size_bytes: IntArray
    channel_bytes: IntArray


class _Memory(NamedTuple):
    """Columns of `StageMemory`."""

    policy: IntArray
    member_forms: IntArray
    sram_bytes: IntArray
    shares_bytes: BoolArray
    input_after_bytes: IntArray
    output_after_bytes: IntArray


class _Weights(NamedTuple):
    member_context: IntArray
    member_share: FloatArray
    fixed_buffering: IntArray  # of each pass; 0 if its plan decides
    further_depths: IntArray  # of each pass; 0 if its plan decides


class Drafter:
    def __init__(self, stages: Stages) -> None:
        self._possible = _Possible._make(_columns(stages, _Possible._fields))
        self._flow = _Flow._make(_columns(stages.flow, _Flow._fields))

    def draft(self, candidates: Sequence[Candidate], slice_depths: Mapping[int, int]) -> Drafts:
        """`slice_depths` are for passes that read their weights in place, which the search never slices."""
        problem, count = candidates[0].problem, len(candidates)
        pass_count, storage_count = len(self._flow.island), len(self._flow.born)
        stage_counts = np.array([len(each.chain) for each in candidates])
        drafts = Drafts(
            stage_counts,
            np.zeros((count, stage_counts.max()), STAGE),
            np.zeros((count, pass_count), CHOICE),
            np.zeros((count, storage_count), STORAGE),
        )
        depths = np.zeros(pass_count, dtype=np.int64)
        depths[[*slice_depths]] = [*slice_depths.values()]
        fixed = np.where(problem.sources.is_resident, _PERMANENT, problem.sources.is_kept * _KEPT)
        forms, alignment_bytes = _columns(problem.forms, _Forms._fields), problem.options.cpu_tensor_alignment_bytes
        by_plans: dict[Plans, list[int]] = {}
        for number, each in enumerate(candidates):
            by_plans.setdefault(each.plans, []).append(number)
        for plans, numbers in by_plans.items():
            _draft_each(
                drafts,
                np.array(numbers),
                np.concatenate([candidates[number].chain for number in numbers]),
                self._possible,
                self._flow,
                _Forms._make(forms),
                _Memory._make(_columns(plans.memory, _Memory._fields)),
                _Weights(plans.member_context, plans.member_share, fixed, depths),
                alignment_bytes,
            )
        return drafts


def _columns(table: object, names: Sequence[str]) -> list[IntArray]:
    return [np.ascontiguousarray(getattr(table, name)) for name in names]


@jit_entry
def _draft_each(
    drafts: Drafts,
    numbers: IntArray,
    chains: FloatArray,
    possible: _Possible,
    flow: _Flow,
    forms: _Forms,
    memory: _Memory,
    weights: _Weights,
    exposed_alignment_bytes: int,
) -> None:
    row = 0
    for number in numbers:
        stages, choices, storages = drafts.stages[number], drafts.choices[number], drafts.storages[number]
        for storage in range(len(storages)):
            storages[storage].form = memory.policy[storage]
        tick = 0
        for at in range(drafts.stage_counts[number]):
            plan, stage, candidate = chains[row + at], stages[at], int(chains[row + at, _CANDIDATE])
            _read_stage(stage, tick, candidate, int(plan[_SLICE_DEPTH]), possible, flow, memory, weights)
            tick = stage.last_tick + 1
            for index in range(stage.first_pass, stage.last_pass + 1):
                member = possible.first_member[candidate] + index - stage.first_pass
                choices[index].stage = at
                _read_choice(choices[index], index, member, plan, possible.height[candidate], weights)
                held_channels = possible.slice_depth[candidate] * (index == stage.first_pass)
                if possible.member_rolling_rows[member] or held_channels:
                    output = storages[flow.operands[index, OFM]]
                    output.form, output.rolling_rows = (
                        memory.member_forms[member, OFM],
                        possible.member_rolling_rows[member],
                    )
                    output.held_channels = held_channels
        row += drafts.stage_counts[number]
        _size_storages(storages, forms)
        _time_storages(storages, stages, choices, flow, exposed_alignment_bytes)


@jit_inner
def _read_stage(
    stage: Records,
    tick: int,
    candidate: int,
    slice_depth: int,
    possible: _Possible,
    flow: _Flow,
    memory: _Memory,
    weights: _Weights,
) -> None:
    first, shares = possible.first[candidate], memory.shares_bytes[candidate]
    stage.first_pass, stage.last_pass = first, possible.last[candidate]
    stage.stripe_rows = _ROWS_OF_HEIGHT[possible.height[candidate]]
    stage.slice_depth = weights.further_depths[first] or slice_depth
    stage.first_tick = stage.last_tick = tick
    if stage.slice_depth and flow.island[first] >= 0:
        stage.last_tick += (flow.ofm_shapes[first, CHANNELS] - 1) // stage.slice_depth
    stage.overwritten_input = possible.overwritten_input[candidate] if shares else NONE
    stage.overwriting_output = possible.overwriting_output[candidate] if shares else NONE
    stage.input_after_bytes = memory.input_after_bytes[candidate]
    stage.output_after_bytes = memory.output_after_bytes[candidate]
    stage.feature_map_bytes = memory.sram_bytes[candidate]


@jit_inner
def _read_choice(choice: Records, index: int, member: int, plan: FloatArray, height: int, weights: _Weights) -> None:
    is_resident = weights.member_share[member] <= plan[_RESIDENT_SHARE]
    planned = _RESIDENT if is_resident else int(plan[_SLICE_BUFFERS])
    choice.buffering = weights.fixed_buffering[index] or planned
    choice.context = weights.member_context[member] | (BUFFERED if planned else 0)
    choice.cut = _CUT_OF_DEPTH[int(plan[_SLICE_DEPTH]) // _DEPTH_UNIT] if plan[_SLICE_DEPTH] else height


@jit_inner
def _size_storages(storages: Records, forms: _Forms) -> None:
    for number in range(len(storages)):
        storage = storages[number]
        storage.region, storage.bricks = forms.region[number, storage.form], forms.bricks[number, storage.form]
        rolling_bytes = storage.rolling_rows * forms.row_bytes[number, storage.form]
        part_bytes = -(-rolling_bytes // ALIGNMENT_BYTES) * ALIGNMENT_BYTES
        part_bytes += storage.held_channels * forms.channel_bytes[number]
        storage.size_bytes = part_bytes or forms.size_bytes[number, storage.form]


@jit_inner
def _time_storages(
    storages: Records, stages: Records, choices: Records, flow: _Flow, exposed_alignment_bytes: int
) -> None:
    """The output of a pass in place lives on in the buffer of its input."""
    for number in range(len(storages)):
        storage, last_pass = storages[number], min(flow.dies[number], len(choices) - 1)
        storage.first_tick = stages[choices[flow.born[number]].stage].first_tick
        storage.last_tick = stages[choices[last_pass].stage].last_tick
        storage.alignment_bytes = exposed_alignment_bytes if flow.exposed[number] else ALIGNMENT_BYTES
        storage.owner = number
    for at in range(choices[len(choices) - 1].stage + 1):
        if stages[at].overwritten_input != NONE and stages[at].stripe_rows == WHOLE:
            output = storages[stages[at].overwriting_output]
            output.owner = storages[stages[at].overwritten_input].owner
            owner = storages[output.owner]
            owner.last_tick = output.last_tick
            owner.alignment_bytes = max(owner.alignment_bytes, output.alignment_bytes)
