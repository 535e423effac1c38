"""From a chain of plans to a schedule: blocks, loads, addresses, stripes and transfers."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from compiler.ir.passes import NpuPass
from compiler.schedule.columns import NONE, Load, Operation
from compiler.schedule.cost.block_choice import choose_blocks
from compiler.schedule.cost.block_dependency import block_dependencies
from compiler.schedule.cost.tables import BUFFERED, Entries, slice_cut
from compiler.schedule.memory.constants import ConstantPool
from compiler.schedule.memory.loads import Loads, list_loads, weight_buffers
from compiler.schedule.memory.placement import live_bytes, place
from compiler.schedule.memory.room import END, FIRST_TICK, START, addressed_room, counted_room
from compiler.schedule.memory.transfers import Transfers
from compiler.schedule.problem import Problem
from compiler.schedule.schedule import Buffering, Schedule, Stage
from compiler.schedule.search.frontier import Candidate
from compiler.schedule.search.plans import Plan
from compiler.schedule.stages.candidates import STRIPE_ROWS, WHOLE
from compiler.schedule.stages.stripes import list_stripes
from compiler.support.arithmetic import FloatArray, IntArray, ceil_div, round_up
from compiler.target.hardware import Region

_PREFETCH_SHARES = (1.0, 0.85, 0.6)


def build_schedules(problem: Problem, candidates: list[Candidate]) -> Iterator[Schedule]:
    """The smallest gives up its weight buffers if they keep the allocator from reaching the floor."""
    floor, *others = candidates
    smallest = _build(problem, floor)
    if _sram_bytes(problem, smallest) > floor.budget_bytes and floor.chain[:, Plan.BUFFER_BYTES].any():
        chain = floor.chain.copy()
        chain[:, [Plan.RESIDENT_SHARE, Plan.SLICE_DEPTH, Plan.SLICE_BUFFERS]] = 0
        smallest = min(smallest, _build(problem, replace(floor, chain=chain)), key=partial(_sram_bytes, problem))
    yield smallest
    yield from (_build(problem, candidate) for candidate in others)


def _sram_bytes(problem: Problem, schedule: Schedule) -> int:
    return schedule.cache_bytes if problem.forms.sram_region is Region.CACHE else schedule.arena_bytes


def _build(problem: Problem, candidate: Candidate) -> Schedule:
    flow, pool = problem.stages.flow, ConstantPool()
    chosen = candidate.chain[:, Plan.STAGE].astype(np.int64).tolist()
    stages = _stages(problem, candidate, chosen)
    buffering, entries = _choices_per_pass(problem, candidate, chosen)
    parts = [_operations(problem, stage) for stage in stages]
    blocks = choose_blocks(problem, entries, np.concatenate(parts))
    loads = list_loads(problem, stages, blocks[:, 2].tolist(), buffering, pool)

    def linked() -> tuple[IntArray, Transfers]:
        operations = np.concatenate(parts)
        _link(problem, operations, blocks, loads)
        return operations, Transfers(problem, entries.context, blocks, operations, loads, pool)

    # Prefetching is planned twice: by counting bytes, to tell the allocator what to leave room for, and then for good.
    operations, transfers = linked()
    needed, budget_bytes = weight_buffers(loads.table), candidate.budget_bytes
    prefetch_buffers = _wishes(transfers, needed, budget_bytes - live_bytes(stages, needed))
    placed = place(problem, candidate.plans.memory, chosen, stages, needed, prefetch_buffers, budget_bytes)
    if any(stage.bottom_up for stage in placed.stages):
        parts = [_operations(problem, s) if s.bottom_up else same for s, same in zip(placed.stages, parts, strict=True)]
        operations, transfers = linked()
    limit_bytes = max(budget_bytes, int(placed.occupied[:, END].max(initial=0)))
    started, cycles = transfers.plan(addressed_room(placed.occupied, limit_bytes))
    loads.table[loads.buffered, Load.ADDRESS] = placed.occupied[: len(needed), START]
    loads.table[loads.buffered, Load.FIRST_TICK] = placed.occupied[: len(needed), FIRST_TICK]

    sram_bytes = int(placed.occupied[:, END].max(initial=0))
    dedicated = problem.forms.sram_region is Region.CACHE
    arena_bytes, placement = placed.dram_bytes if dedicated else sram_bytes, placed.placement
    if flow.persistent.any():
        arena_bytes = round_up(arena_bytes, problem.options.cpu_tensor_alignment_bytes)
    placement.address[flow.persistent] += arena_bytes
    state_end = int((placement.address + placement.size_bytes)[flow.persistent].max(initial=arena_bytes))
    return Schedule(
        flow=flow,
        geometry=problem.stages.geometry,
        stages=placed.stages,
        placement=placement,
        blocks=blocks,
        buffering=tuple(buffering),
        constant_addresses=loads.constant_addresses,
        operations=operations,
        loads=loads.table,
        transfers=transfers.table(started),
        constants=pool.finish(),
        arena_bytes=arena_bytes,
        cache_bytes=sram_bytes * dedicated,
        persistent_bytes=state_end - arena_bytes,
        estimated_cycles=cycles,
    )


def _wishes(transfers: Transfers, needed: IntArray, free_bytes: IntArray) -> Iterator[IntArray]:
    """The buffers, with the lives that they would have if transfers could use ever smaller shares of the free bytes."""
    sizes_bytes, first_ticks, last_ticks, alignments_bytes = needed.T
    for share in _PREFETCH_SHARES if len(needed) else ():
        room = counted_room(sizes_bytes, first_ticks, last_ticks, (free_bytes * share).astype(np.int64))
        transfers.plan(room)
        yield np.stack([sizes_bytes, room.occupied[:, FIRST_TICK], last_ticks, alignments_bytes], axis=1)


def _stages(problem: Problem, candidate: Candidate, chosen: list[int]) -> list[Stage]:
    candidates, memory = problem.stages, candidate.plans.memory
    shares = memory.shares_bytes[chosen]
    columns = (
        candidates.first[chosen],
        candidates.last[chosen],
        candidates.height[chosen],
        candidate.chain[:, Plan.SLICE_DEPTH].astype(np.int64),
        np.where(shares, candidates.overwritten_input[chosen], NONE),
        np.where(shares, candidates.overwriting_output[chosen], NONE),
        memory.sram_bytes[chosen],
    )
    stages, tick = [], 0
    for first, last, height, slice_depth, overwritten_input, overwriting_output, sram_bytes in np.stack(
        columns, axis=1
    ).tolist():
        each = candidates.flow.passes[first]
        ticks = ceil_div(each.ofm.shape.depth, slice_depth) if slice_depth and isinstance(each, NpuPass) else 1
        stages.append(
            Stage(
                first_pass=first,
                last_pass=last,
                first_tick=tick,
                last_tick=tick + ticks - 1,
                stripe_rows=STRIPE_ROWS[height],
                slice_depth=slice_depth,
                bottom_up=False,
                overwritten_input=overwritten_input,
                overwriting_output=overwriting_output,
                feature_map_bytes=sram_bytes,
            )
        )
        tick += ticks
    return stages


def _choices_per_pass(problem: Problem, candidate: Candidate, chosen: list[int]) -> tuple[list[Buffering], Entries]:
    """Each pass's buffering, and its entry in the cost tables."""
    candidates, plans = problem.stages, candidate.plans
    members = candidates.members_of(chosen)
    plan: FloatArray = np.repeat(candidate.chain, candidates.last[chosen] - candidates.first[chosen] + 1, axis=0)
    slice_depths, slice_buffers = (
        plan[:, Plan.SLICE_DEPTH].astype(np.int64),
        plan[:, Plan.SLICE_BUFFERS].astype(np.int64),
    )
    resident = plans.member_share[members] <= plan[:, Plan.RESIDENT_SHARE]
    cut = candidates.height[candidates.member_stage[members]]
    cut[slice_depths > 0] = [slice_cut(depth) for depth in slice_depths[slice_depths > 0].tolist()]
    context = plans.member_context[members] + BUFFERED * (resident | (slice_depths > 0))
    kinds = (Buffering.NONE, Buffering.SINGLE, Buffering.DOUBLE, Buffering.RESIDENT)
    buffering = [kinds[kind] for kind in np.where(resident, len(kinds) - 1, slice_buffers).tolist()]
    return buffering, Entries(cut, context)


def _operations(problem: Problem, stage: Stage) -> IntArray:
    """Without their loads, table slots and dependencies."""
    shapes, first_pass = problem.stages.flow.ofm_shapes, stage.first_pass
    if problem.stages.flow.island[first_pass] < 0:
        return np.empty((0, len(Operation)), dtype=np.int64)
    if stage.stripe_rows == WHOLE:
        height, _, depth = shapes[first_pass].tolist()
        width = stage.slice_depth or depth
        slices = enumerate(range(0, depth, width), stage.first_tick)
        return np.array([(first_pass, 0, height, c, min(c + width, depth), tick, 0, 0, 0) for tick, c in slices])
    cascade = problem.stages.row_graph.between(first_pass, stage.last_pass)
    members, first_rows, end_rows = list_stripes(cascade, int(stage.bottom_up), stage.stripe_rows).T
    passes = first_pass + members
    if stage.bottom_up:
        first_rows, end_rows = shapes[passes, 0] - end_rows, shapes[passes, 0] - first_rows
    operations = np.zeros((len(passes), len(Operation)), dtype=np.int64)
    operations[:, Operation.PASS], operations[:, Operation.TICK] = passes, stage.first_tick
    operations[:, Operation.FIRST_ROW], operations[:, Operation.END_ROW] = first_rows, end_rows
    operations[:, Operation.END_CHANNEL] = shapes[passes, 2]
    return operations


def _link(problem: Problem, operations: IntArray, blocks: IntArray, loads: Loads) -> None:
    """Tie each operation to its weights, and to the operation before it."""
    passes, ticks = operations[:, Operation.PASS], operations[:, Operation.TICK]
    first_tick = np.full(len(blocks), ticks.max(initial=0))
    np.minimum.at(first_tick, passes, ticks)
    operations[:, Operation.LOAD] = loads.first_of_pass[passes] + ticks - first_tick[passes]
    own = blocks[passes]
    found = block_dependencies(problem.stages.geometry, operations[:-1], own[:-1], operations[1:], own[1:])
    operations[1:, Operation.DEPENDENCY] = np.minimum(found, problem.options.max_block_dependency)
