"""A schedule in the words of the reports: what was chosen for each source operator, and what lies where."""

from __future__ import annotations

from itertools import pairwise

import numpy as np

from compiler.ir.passes import CpuPass, NpuPass, StartupPass
from compiler.npu.family import Family
from compiler.pipeline.results import Allocation, Decision, Piece
from compiler.schedule.cuts import held_bytes
from compiler.schedule.graph.dataflow import OFM
from compiler.schedule.graph.views import row_bytes
from compiler.schedule.memory.loads import weight_buffers
from compiler.schedule.memory.placement import live_bytes, stage_of_each_pass, stage_spans
from compiler.schedule.records import NONE
from compiler.schedule.schedule import Schedule
from compiler.simulator.measurement import Timing
from compiler.support.arithmetic import round_up
from compiler.target.hardware import Region


def decisions(schedule: Schedule, family: Family) -> tuple[Decision, ...]:
    flow, placement = schedule.flow, schedule.placement
    largest: dict[int, int] = {}
    elements = flow.ofm_shapes.prod(axis=1).tolist()
    for index, each in enumerate(flow.passes):
        if isinstance(each, NpuPass) and elements[index] >= elements[largest.get(each.source, index)]:
            largest[each.source] = index

    sources = sorted(largest)
    passes = [largest[source] for source in sources]
    outputs = flow.operands[passes, OFM]
    columns = (
        stage_of_each_pass(schedule.stages)[passes],
        flow.ofm_rows[passes],
        schedule.blocks[passes, :3],
        outputs,
    )
    in_parts = placement.rolling_rows + placement.held_channels
    places = (placement.region[outputs] == Region.CACHE, in_parts[outputs], placement.bricks[outputs])
    found = []
    for source, index, row in zip(sources, passes, np.column_stack(columns + places).tolist(), strict=True):
        stage_index, rows, height, width, depth, output, in_cache, rolls, bricks = row
        stage = schedule.stages[stage_index]
        leader = flow.passes[stage.first_pass]
        sharing = " rolling" if rolls else " overlapped" if output == stage.overwriting_output else ""
        found.append(
            Decision(
                source=source,
                block=f"{height}x{width}x{depth}",
                stripe_rows=min(stage.stripe_rows or rows, rows),
                cascade=leader.source if isinstance(leader, NpuPass) and stage.last_pass > stage.first_pass else None,
                layout="NHCWB16" if bricks else "NHWC",
                weight_format=family.weight_format(schedule.blocks[index]),
                buffering=schedule.buffering[index].value,
                placement=("cache" if in_cache else "arena") + sharing,
                stage=stage_index,
            )
        )
    return tuple(found)


def allocations(schedule: Schedule) -> tuple[Allocation, ...]:
    flow, placement = schedule.flow, schedule.placement
    first, last = stage_spans(flow, schedule.stages)
    columns = (placement.region, placement.address, placement.size_bytes, placement.rolling_rows, first, last)
    found = []
    for storage, row in zip(flow.storages, np.stack(columns, axis=1).tolist(), strict=True):
        region, address, size_bytes, rolling_rows, first_stage, last_stage = row
        used_bytes = min(rolling_rows * row_bytes(storage, bricks=False) or storage.size_bytes, size_bytes)
        found.append(
            Allocation(
                name=storage.name,
                region=region,
                address=address,
                size_bytes=size_bytes,
                padding_bytes=size_bytes - used_bytes,
                first_stage=first_stage,
                last_stage=last_stage,
            )
        )
    return (*found, *_weight_buffers(schedule))


def stage_sources(schedule: Schedule) -> tuple[tuple[int, int], ...]:
    sources = [-1 if isinstance(each, StartupPass) else each.source for each in schedule.flow.passes]
    spans = (sources[stage.first_pass : stage.last_pass + 1] for stage in schedule.stages)
    return tuple((min(span), max(span)) for span in spans)


def pieces(schedule: Schedule, timing: Timing, alignment_bytes: int) -> tuple[Piece, ...]:
    """One for each stream. The timing may have one more at its end, which only guards the state."""
    operations, passes = schedule.operations, schedule.flow.passes
    lasts = np.flatnonzero(np.diff(operations.streams, append=NONE))
    arena, cache = (
        [*round_up(held_bytes(schedule, operations, region)[lasts[:-1]], alignment_bytes).tolist(), 0]
        for region in (Region.ARENA, Region.CACHE)
    )
    cycles = [*timing.stream_cycles[: len(lasts) - 1], sum(timing.stream_cycles[len(lasts) - 1 :])]
    last_passes = operations.passes[lasts].tolist()
    last_stages = [*stage_of_each_pass(schedule.stages)[last_passes[:-1]].tolist(), len(schedule.stages) - 1]
    bounds = pairwise([0, *last_passes[:-1], len(passes)])
    return tuple(
        Piece(
            cycles=cycles[number],
            cpu_sources=tuple(each.source for each in passes[first:end] if isinstance(each, CpuPass)),
            held_arena_bytes=arena[number],
            held_cache_bytes=cache[number],
            last_stage=last_stages[number],
        )
        for number, (first, end) in enumerate(bounds)
    )


def peak_of_live_bytes(schedule: Schedule) -> tuple[int, int]:
    """The most bytes that SRAM holds at once, and the stage in which it does."""
    live = live_bytes(schedule.stages, weight_buffers(schedule.loads))
    return int(live.max()), _stage_of_tick(schedule)[live.argmax()]


def _stage_of_tick(schedule: Schedule) -> list[int]:
    return [
        number for number, stage in enumerate(schedule.stages) for _ in range(stage.first_tick, stage.last_tick + 1)
    ]


def _weight_buffers(schedule: Schedule) -> list[Allocation]:
    stage_of, found = _stage_of_tick(schedule), []
    pass_of = dict(zip(schedule.operations.loads.tolist(), schedule.operations.passes.tolist(), strict=True))
    pass_of.pop(NONE, None)
    loads, buffered = schedule.loads, set(schedule.loads.buffered.tolist())
    rows = np.stack([loads.size_bytes, loads.region, loads.address, loads.first_tick, loads.last_tick], axis=1).tolist()
    for load, index in pass_of.items():
        size_bytes, region, address, first_tick, last_tick = rows[load]
        each = schedule.flow.passes[index]
        if load in buffered and isinstance(each, NpuPass):
            found.append(
                Allocation(
                    name=f"weights of operator {each.source}",
                    region=region,
                    address=address,
                    size_bytes=size_bytes,
                    padding_bytes=0,
                    first_stage=stage_of[first_tick],
                    last_stage=stage_of[last_tick],
                    holds_weights=True,
                )
            )
    return found
