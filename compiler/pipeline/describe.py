"""A schedule in the words of the reports: what was chosen for each source operator, and what lies where."""

from __future__ import annotations

from collections.abc import Iterator
from functools import lru_cache
from itertools import count, pairwise

import numpy as np

from compiler.ir.passes import CpuPass, NpuPass, StartupPass
from compiler.npu.family import Family
from compiler.pipeline.results import Allocation, Decision, Piece, Step
from compiler.schedule.cuts import held_bytes
from compiler.schedule.graph.dataflow import OFM, Dataflow
from compiler.schedule.graph.views import row_bytes
from compiler.schedule.memory.lives import stage_of_each_pass, stage_spans
from compiler.schedule.records import NONE
from compiler.schedule.schedule import Buffering, Schedule
from compiler.simulator.measurement import Timing
from compiler.support.arithmetic import round_up
from compiler.support.quick_classes import replace
from compiler.target.hardware import Region

_REMEMBERED = 4096  # records of each kind


class Describer:
    """Holds what all schedules of one order of passes have in common. Equal records of theirs are one object."""

    def __init__(self, flow: Dataflow, family: Family) -> None:
        self._flow, self._family = flow, family
        self._sources = [-1 if isinstance(each, StartupPass) else each.source for each in flow.passes]
        largest: dict[int, int] = {}
        elements = flow.ofm_shapes.prod(axis=1).tolist()
        for index, each in enumerate(flow.passes):
            if isinstance(each, NpuPass) and elements[index] >= elements[largest.get(each.source, index)]:
                largest[each.source] = index
        self._largest_passes = np.array([largest[source] for source in sorted(largest)], dtype=np.int64)
        self._ofm_rows = flow.ofm_rows.tolist()
        self._decision, self._allocation = (
            lru_cache(_REMEMBERED)(self._make_decision),
            lru_cache(_REMEMBERED)(self._make_allocation),
        )
        self._weight_buffer = lru_cache(_REMEMBERED)(self._make_weight_buffer)

    def described(self, step: Step, schedule: Schedule, timing: Timing) -> Step:
        stages = schedule.stages
        stage_of_tick = [at for at, stage in enumerate(stages) for _ in range(stage.first_tick, stage.last_tick + 1)]
        live = schedule.live_bytes
        spans = (self._sources[stage.first_pass : stage.last_pass + 1] for stage in stages)
        return replace(
            step,
            timing=timing,
            decisions=tuple(self._decisions(schedule)),
            allocations=(*self._allocations(schedule), *self._weight_buffers(schedule, stage_of_tick)),
            peak_live_bytes=int(live.max()),
            peak_stage=stage_of_tick[live.argmax()],
            stage_sources=tuple((min(span), max(span)) for span in spans),
        )

    def _decisions(self, schedule: Schedule) -> Iterator[Decision]:
        placement, passes, stages = schedule.placement, self._largest_passes, schedule.stages
        outputs = self._flow.operands[passes, OFM]
        columns = (
            passes,
            stage_of_each_pass(schedule.stage_table)[passes],
            schedule.blocks[passes],
            outputs,
            placement.region[outputs] == Region.CACHE.value,
            (placement.rolling_rows + placement.held_channels)[outputs],
            placement.bricks[outputs],
        )
        rows = zip(*(column.tolist() for column in columns), strict=True)
        for index, stage_index, block, output, in_cache, rolls, bricks in rows:
            stage = stages[stage_index]
            cascade = self._sources[stage.first_pass] if stage.last_pass > stage.first_pass else None
            sharing = " rolling" if rolls else " overlapped" if output == stage.overwriting_output else ""
            place, buffering = ("cache" if in_cache else "arena") + sharing, schedule.buffering[index]
            yield self._decision(index, tuple(block), stage.stripe_rows, cascade, bricks, buffering, place, stage_index)

    def _make_decision(
        self,
        index: int,
        block: tuple[int, ...],
        stripe_rows: int,
        cascade: int | None,
        bricks: bool,
        buffering: Buffering,
        place: str,
        stage: int,
    ) -> Decision:
        rows = self._ofm_rows[index]
        return Decision(
            source=self._sources[index],
            block="x".join(map(str, block[:3])),
            stripe_rows=min(stripe_rows or rows, rows),
            cascade=cascade,
            layout="NHCWB16" if bricks else "NHWC",
            weight_format=self._family.weight_format(block),
            buffering=buffering.value,
            placement=place,
            stage=stage,
        )

    def _allocations(self, schedule: Schedule) -> Iterator[Allocation]:
        placement, spans = schedule.placement, stage_spans(self._flow, schedule.stage_table)
        columns = (placement.region, placement.address, placement.size_bytes, placement.rolling_rows, *spans)
        return map(self._allocation, count(), *(column.tolist() for column in columns))

    def _make_allocation(
        self, number: int, region: int, address: int, size_bytes: int, rolling_rows: int, first: int, last: int
    ) -> Allocation:
        storage = self._flow.storages[number]
        used_bytes = rolling_rows * row_bytes(storage, bricks=False) if rolling_rows else storage.size_bytes
        return Allocation(
            name=storage.name,
            region=region,
            address=address,
            size_bytes=size_bytes,
            padding_bytes=max(size_bytes - used_bytes, 0),
            first_stage=first,
            last_stage=last,
        )

    def _weight_buffers(self, schedule: Schedule, stage_of_tick: list[int]) -> Iterator[Allocation]:
        pass_of = dict(zip(schedule.operations.loads.tolist(), schedule.operations.passes.tolist(), strict=True))
        loads, buffered = schedule.loads, set(schedule.loads.buffered.tolist())
        rows = np.array([loads.region, loads.address, loads.size_bytes, loads.first_tick, loads.last_tick]).T.tolist()
        for load, index in pass_of.items():
            if load in buffered:
                region, address, size_bytes, first, last = rows[load]
                yield self._weight_buffer(index, region, address, size_bytes, stage_of_tick[first], stage_of_tick[last])

    def _make_weight_buffer(
        self, index: int, region: int, address: int, size_bytes: int, first: int, last: int
    ) -> Allocation:
        return Allocation(
            name=f"weights of operator {self._sources[index]}",
            region=region,
            address=address,
            size_bytes=size_bytes,
            padding_bytes=0,
            first_stage=first,
            last_stage=last,
            holds_weights=True,
        )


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
    last_stages = [*stage_of_each_pass(schedule.stage_table)[last_passes[:-1]].tolist(), len(schedule.stages) - 1]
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
