"""A schedule in the words of the reports: what was chosen for each source operator, and what lies where."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import lru_cache
from itertools import cycle, pairwise, repeat
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from compiler.ir.passes import CpuPass, NpuPass, StartupPass
from compiler.npu.family import Family
from compiler.pipeline.results import Allocation, Decision, Piece, Step
from compiler.schedule.cuts import held_bytes
from compiler.schedule.graph.dataflow import OFM, Dataflow
from compiler.schedule.graph.views import row_bytes
from compiler.schedule.memory.lives import stage_of_each_pass
from compiler.schedule.records import NONE, Records
from compiler.schedule.schedule import Buffering, Placement, Schedule
from compiler.simulator.measurement import Timing
from compiler.support.arithmetic import IntArray, round_up
from compiler.support.batches import from_columns, joined, offsets, split
from compiler.support.quick_classes import replace
from compiler.target.hardware import Region

_REMEMBERED = 4096  # records of each kind
_PLACES = [[region + sharing for sharing in ("", " rolling", " overlapped")] for region in ("arena", "cache")]
_ROLLING, _OVERLAPPED = 1, 2
_OF_A_BUFFER = ("region", "address", "size_bytes", "first_tick", "last_tick")


class _Stages(NamedTuple):
    """Those of several schedules, one after another."""

    table: Records
    counts: list[int]  # of each schedule
    numbers: IntArray  # of each, in its own schedule
    rows: IntArray  # [schedule, pass]
    first_ticks: IntArray  # of each schedule, in `of_tick`
    of_tick: IntArray  # a stage's number


class Describer:
    """Holds what all schedules of one order of passes have in common. Most equal records of theirs are one object."""

    def __init__(self, flow: Dataflow, family: Family) -> None:
        self._flow, self._family = flow, family
        self._sources = [-1 if isinstance(each, StartupPass) else each.source for each in flow.passes]
        largest: dict[int, int] = {}
        elements = flow.ofm_shapes.prod(axis=1).tolist()
        for index, each in enumerate(flow.passes):
            if isinstance(each, NpuPass) and elements[index] >= elements[largest.get(each.source, index)]:
                largest[each.source] = index
        self._largest_passes = np.array([largest[source] for source in sorted(largest)], dtype=np.int64)
        self._ofm_rows = flow.ofm_rows[self._largest_passes]
        self._weight_names = np.array([f"weights of operator {source}" for source in self._sources], object)
        self._row_bytes = [row_bytes(storage, bricks=False) for storage in flow.storages]
        remembered = lru_cache(_REMEMBERED)
        self._decision, self._allocation = remembered(self._make_decision), remembered(self._make_allocation)
        self._span, self._block_names = remembered(self._make_span), remembered(self._name_block)

    def described(self, steps: Sequence[Step], schedules: Sequence[Schedule], timings: Iterable[Timing]) -> list[Step]:
        stages, placement = _joined_stages(schedules), joined([each.placement for each in schedules])
        spans = tuple(map(self._span, stages.table["first_pass"].tolist(), stages.table["last_pass"].tolist()))
        peak_ticks = [each.live_bytes.argmax() for each in schedules]
        rows = zip(
            steps,
            timings,
            split(self._decisions(schedules, stages, placement), [len(self._largest_passes)] * len(steps)),
            split(self._allocations(stages, placement), [len(self._flow.storages)] * len(steps)),
            self._weight_buffers(schedules, stages),
            [int(each.live_bytes[tick]) for each, tick in zip(schedules, peak_ticks, strict=True)],
            stages.of_tick[stages.first_ticks + peak_ticks].tolist(),
            split(spans, stages.counts),
            strict=True,
        )
        return [
            replace(
                step,
                timing=timing,
                decisions=decisions,
                allocations=allocations + weight_buffers,
                peak_live_bytes=peak_bytes,
                peak_stage=peak_stage,
                stage_sources=sources,
            )
            for step, timing, decisions, allocations, weight_buffers, peak_bytes, peak_stage, sources in rows
        ]

    def _make_span(self, first_pass: int, last_pass: int) -> tuple[int, int]:
        sources = self._sources[first_pass : last_pass + 1]
        return min(sources), max(sources)

    def _decisions(self, schedules: Sequence[Schedule], stages: _Stages, placement: Placement) -> tuple[Decision, ...]:
        passes, table = self._largest_passes, stages.table
        rows, outputs = stages.rows[:, passes], self._flow.operands[passes, OFM]
        storages = outputs + len(self._flow.storages) * np.arange(len(schedules))[:, None]
        rolls = (placement.rolling_rows + placement.held_channels)[storages] > 0
        stripe_rows = table["stripe_rows"][rows]
        columns = (
            np.where(stripe_rows, np.minimum(stripe_rows, self._ofm_rows), self._ofm_rows),
            np.where(table["last_pass"] > table["first_pass"], table["first_pass"], NONE)[rows],
            placement.bricks[storages],
            placement.region[storages] == Region.CACHE.value,
            np.where(rolls, _ROLLING, _OVERLAPPED * (table["overwriting_output"][rows] == outputs)),
            stages.numbers[rows],
        )
        indices, blocks = passes.tolist(), np.array([each.blocks for each in schedules])[:, passes]
        return tuple(
            map(
                self._decision,
                indices * len(schedules),
                zip(*blocks.reshape(-1, blocks.shape[2]).T.tolist(), strict=True),
                [each.buffering[index] for each in schedules for index in indices],
                *(column.ravel().tolist() for column in columns),
            )
        )

    def _make_decision(
        self,
        index: int,
        block: tuple[int, ...],
        buffering: Buffering,
        stripe_rows: int,
        cascade_head: int,
        bricks: bool,
        in_cache: bool,
        sharing: int,
        stage: int,
    ) -> Decision:
        size, weight_format = self._block_names(block)
        return Decision(
            source=self._sources[index],
            block=size,
            stripe_rows=stripe_rows,
            cascade=None if cascade_head == NONE else self._sources[cascade_head],
            layout="NHCWB16" if bricks else "NHWC",
            weight_format=weight_format,
            buffering=buffering.value,
            placement=_PLACES[in_cache][sharing],
            stage=stage,
        )

    def _name_block(self, block: tuple[int, ...]) -> tuple[str, str]:
        return "x".join(map(str, block[:3])), self._family.weight_format(block)

    def _allocations(self, stages: _Stages, placement: Placement) -> tuple[Allocation, ...]:
        flow, of_pass = self._flow, stages.numbers[stages.rows]
        spans = of_pass[:, flow.born].ravel(), of_pass.take(flow.dies, axis=1, mode="clip").ravel()
        columns = (placement.region, placement.address, placement.size_bytes, placement.rolling_rows, *spans)
        return tuple(map(self._allocation, cycle(range(len(flow.storages))), *(column.tolist() for column in columns)))

    def _make_allocation(
        self, number: int, region: int, address: int, size_bytes: int, rolling_rows: int, first: int, last: int
    ) -> Allocation:
        storage = self._flow.storages[number]
        used_bytes = rolling_rows * self._row_bytes[number] if rolling_rows else storage.size_bytes
        return Allocation(
            name=storage.name,
            region=region,
            address=address,
            size_bytes=size_bytes,
            padding_bytes=max(size_bytes - used_bytes, 0),
            first_stage=first,
            last_stage=last,
        )

    def _weight_buffers(self, schedules: Sequence[Schedule], stages: _Stages) -> list[tuple[Allocation, ...]]:
        """Of each schedule, in the order in which they are first read."""
        own_loads, operations = [each.loads for each in schedules], [each.operations for each in schedules]
        counts, load_counts = [len(each.buffered) for each in own_loads], [*map(len, own_loads)]
        if not any(counts):
            return [()] * len(schedules)
        loads, passes = joined([each.loads for each in operations]), joined([each.passes for each in operations])
        readers = (loads != NONE).nonzero()[0]
        first_readers = np.full(sum(load_counts), len(loads))
        np.minimum.at(first_readers, (loads + offsets(load_counts, [*map(len, operations)]))[readers], readers)
        rows = joined([each.buffered for each in own_loads]) + offsets(load_counts, counts)
        rows = rows[first_readers[rows].argsort()]
        region, address, size_bytes, first, last = (
            joined([*map(attrgetter(name), own_loads)])[rows] for name in _OF_A_BUFFER
        )
        first_ticks = stages.first_ticks.repeat(counts)
        buffers = from_columns(  # few are the same in two steps
            Allocation,
            len(rows),
            name=self._weight_names[passes[first_readers[rows]]].tolist(),
            region=region.tolist(),
            address=address.tolist(),
            size_bytes=size_bytes.tolist(),
            padding_bytes=repeat(0),
            first_stage=stages.of_tick[first_ticks + first].tolist(),
            last_stage=stages.of_tick[first_ticks + last].tolist(),
            holds_weights=repeat(True),
        )
        return split(tuple(buffers), counts)


def _joined_stages(schedules: Sequence[Schedule]) -> _Stages:
    tables = [each.stage_table for each in schedules]
    table, counts = np.frombuffer(b"".join(each.tobytes() for each in tables), tables[0].dtype), [*map(len, tables)]
    rows = np.arange(len(table))
    numbers = rows - offsets(counts, counts)
    return _Stages(
        table=table,
        counts=counts,
        numbers=numbers,
        rows=stage_of_each_pass(table).reshape(len(schedules), -1),
        first_ticks=offsets([len(each.live_bytes) for each in schedules], [1] * len(schedules)),
        of_tick=numbers.repeat(table["last_tick"] - table["first_tick"] + 1),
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
    last_stages = [*stage_of_each_pass(schedule.stage_table)[last_passes[:-1]].tolist(), len(schedule.stage_table) - 1]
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
