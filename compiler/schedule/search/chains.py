"""The fastest chain of plans under each of many SRAM budgets, by dynamic programming over stage boundaries.

DMA is a fluid here: it runs whenever the external memory is idle. So a partial chain has two merits, its cycles and the
weight bytes that it has loaded ahead. Bytes that later stages would have to wait for are converted into cycles.

A pass that overwrites its input in stripes shifts the map. With weights beside it, a map that began at an end of the
SRAM is left midway, and the next pass must fit into the gaps on either side. Such chains are kept apart.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from compiler.schedule.records import Records
from compiler.schedule.search.plans import PLAN_RECORD
from compiler.support.arithmetic import FloatArray, IntArray
from compiler.support.jit.kernels import jit_entry, jit_inlined, jit_inner

AWAITED_WORTH = 0.5  # of their load time; a later stage can often make do without them
SURPLUS_WORTH = 0.01
USABLE_SPARE = 0.9  # of the free bytes; the rest lies in gaps too small for a buffer
USABLE_TIME = 0.99  # of the idle time: transfers can start only between operations

# The best chain up to a boundary between two passes. All come twice: the second time with the latest map midway.
_BOUNDARY = np.dtype(
    [
        ("plan", np.int64),  # its last
        ("before", np.int64),  # the boundary at which that begins
        ("score", np.float64),
        ("cycles", np.float64),
        ("ahead_bytes", np.float64),
        ("room_bytes", np.float64),  # that its last plan leaves for those
        ("forgone_bytes", np.float64),  # that would have been loaded during that plan, with more room
        ("awaited_bytes", np.float64),  # that must be loaded by then, if no later pass is to wait at its best speed
    ]
)

_MOST_STAGES_BACK = 96  # that a transfer is followed; attention has thousands in a row that load nothing


class Channel(NamedTuple):
    """The time that a weight transfer takes."""

    cycles_per_byte: float
    latency_cycles: float
    sram_cycles_per_byte: float = 0.0
    usable_time: float = USABLE_TIME
    awaited_worth: float = AWAITED_WORTH
    usable_spare: float = USABLE_SPARE
    surplus_worth: float = SURPLUS_WORTH


class Demand(NamedTuple):
    """Of each pass."""

    load_bytes: FloatArray
    least_cycles: FloatArray
    island: IntArray


class Chains(NamedTuple):
    """For each budget, of the best table so far."""

    cycles: FloatArray  # infinite if nothing fits
    peak_bytes: IntArray  # without the transfers that start early
    table: IntArray
    plans: IntArray  # [budget, pass]: the plan that ends with the pass, or -1

    def chain(self, budget: int) -> IntArray:
        ending: IntArray = self.plans[budget]
        return ending[ending >= 0]


def fastest_chains(tables: Sequence[FloatArray], budgets_bytes: IntArray, demand: Demand, channel: Channel) -> Chains:
    """A chain has the plans of one table. Each is sorted by their last pass."""
    count, passes = len(budgets_bytes), len(demand.island)
    peak_bytes, best_table = np.zeros((2, count), dtype=np.int64)
    chains = Chains(np.full(count, np.inf), peak_bytes, best_table, np.full((count, passes), -1))
    for number, table in enumerate(tables):
        plans, boundaries = table.view(PLAN_RECORD)[:, 0], np.zeros(2 * (passes + 1), _BOUNDARY)
        _search(plans, number, budgets_bytes, demand, channel, boundaries, chains)
    return chains


@jit_entry
def _search(
    plans: Records,
    table: int,
    budgets_bytes: IntArray,
    demand: Demand,
    channel: Channel,
    boundaries: Records,
    chains: Chains,
) -> None:
    passes = len(demand.island)
    for budget in range(len(budgets_bytes)):
        budget_bytes, end = float(budgets_bytes[budget]), passes
        _reset(boundaries, budget_bytes, demand, channel)
        for index in range(len(plans)):
            plan = plans[index]
            if plan.sram_bytes > budget_bytes:
                continue
            start, stop = int(plan.first), int(plan.last) + 1
            ends_midway = plan.input_overhang_bytes >= 0 and plan.buffer_bytes > 0 and stop < passes
            if ends_midway:
                _relax(plans, index, start, stop + passes + 1, budget_bytes, channel, boundaries)
            if not ends_midway or _may_begin_midway(plans, plan, boundaries[start]):
                _relax(plans, index, start, stop, budget_bytes, channel, boundaries)
            midway = start + passes + 1
            if boundaries[midway].plan >= 0 and _can_follow(plans[boundaries[midway].plan], plan, budget_bytes):
                _relax(plans, index, midway, stop, budget_bytes, channel, boundaries)
        if boundaries[end].cycles < chains.cycles[budget]:
            chains.cycles[budget], chains.table[budget], chains.peak_bytes[budget] = boundaries[end].cycles, table, 0
            for index in range(passes):
                chains.plans[budget, index] = -1
            while end:
                index, end = boundaries[end].plan, boundaries[end].before
                chains.plans[budget, int(plans[index].last)] = index
                chains.peak_bytes[budget] = max(chains.peak_bytes[budget], int(plans[index].sram_bytes))


@jit_inner
def _reset(boundaries: Records, budget_bytes: float, demand: Demand, channel: Channel) -> None:
    passes, awaited = len(demand.island), 0.0
    for index in range(passes, -1, -1):
        if index < passes:
            later = min(awaited, budget_bytes) - demand.least_cycles[index] / channel.cycles_per_byte
            awaited = (demand.load_bytes[index] + max(later, 0.0)) * (demand.island[index] >= 0)
        for own in (boundaries[index], boundaries[index + passes + 1]):
            own.plan, own.score, own.cycles, own.awaited_bytes = -1, np.inf, np.inf, awaited
    boundaries[0].cycles = 0.0


@jit_inlined
def _may_begin_midway(plans: Records, plan: Records, start: Records) -> bool:
    """A pass that shifts nothing can put its output wherever it has room."""
    return bool(plans[start.plan].input_overhang_bytes < 0 and start.room_bytes >= plan.output_overhang_bytes)


@jit_inlined
def _can_follow(earlier: Records, plan: Records, budget_bytes: float) -> bool:
    """The map between them has the earlier's input on one side and its weights on the other, which fixes two gaps."""
    least_gap = earlier.input_overhang_bytes
    most_gap, spare = least_gap + budget_bytes - earlier.sram_bytes, budget_bytes - plan.sram_bytes
    output, weights = plan.output_overhang_bytes, plan.buffer_bytes
    for in_gap in (0.0, output, weights, output + weights):
        if in_gap <= most_gap and least_gap <= in_gap + spare:
            return True
    return bool(output < 0)


@jit_inlined
def _relax(
    plans: Records, index: int, before: int, after: int, budget_bytes: float, channel: Channel, boundaries: Records
) -> None:
    """Ends a boundary's chain with the plan, if that is better. Most lose even with no byte held up."""
    plan, start, end = plans[index], boundaries[before], boundaries[after]
    spare = (budget_bytes - plan.sram_bytes) * channel.usable_spare
    held = min(start.ahead_bytes, spare + plan.buffer_bytes)
    duration, ahead, forgone, worth = _outcome(plan, held, spare, end.awaited_bytes, channel)
    if not start.cycles + duration - worth < end.score:
        return
    moved = start.ahead_bytes - _held_up_bytes(plans, plan, before, boundaries)
    if moved < held:
        duration, ahead, forgone, worth = _outcome(plan, moved, spare, end.awaited_bytes, channel)
    if start.cycles + duration - worth < end.score:
        end.plan, end.before = index, before
        end.score, end.cycles = start.cycles + duration - worth, start.cycles + duration
        end.ahead_bytes, end.room_bytes, end.forgone_bytes = ahead, spare, forgone + max(moved - held, 0.0)


@jit_inlined
def _outcome(plan: Records, held: float, spare: float, awaited: float, channel: Channel) -> tuple[float, ...]:
    """Given the bytes that are loaded ahead: the plan's cycles, the bytes ahead and forgone, and the former's worth."""
    duration, per_byte = plan.cycles, channel.cycles_per_byte
    if plan.load_bytes > held:
        if plan.first_load_bytes > held:
            duration += (plan.first_load_bytes - held) * per_byte + channel.latency_cycles
        loading = (plan.load_bytes - held) * per_byte + channel.latency_cycles
        sram_cycles = plan.sram_cycles + (plan.load_bytes - held) * channel.sram_cycles_per_byte
        duration = max(duration, sram_cycles, loading + max(plan.tail_cycles, plan.external_cycles))
    possible = max(held - plan.load_bytes + channel.usable_time * (duration - plan.external_cycles) / per_byte, 0.0)
    ahead = min(possible, spare, plan.later_load_bytes)
    worth = channel.awaited_worth * min(ahead, awaited) + channel.surplus_worth * ahead
    return duration, ahead, possible - ahead, worth * per_byte


@jit_inner
def _held_up_bytes(plans: Records, plan: Records, before: int, boundaries: Records) -> float:
    """A transfer starts only when all of it has room. The fluid that reached it sooner never flowed.

    Where the channel rested afterwards for want of room, it catches up.
    """
    held_up = in_front = caught_up = 0.0
    boundary = boundaries[before]
    for _ in range(_MOST_STAGES_BACK if plan.load_bytes else 0):
        if boundary.ahead_bytes <= in_front:
            break
        room = boundary.room_bytes - in_front
        if room < plan.load_bytes:
            started = np.floor(room / plan.chunk_bytes) * plan.chunk_bytes
            held_up = max(held_up, boundary.ahead_bytes - in_front - started - caught_up)
        in_front, caught_up = in_front + plans[boundary.plan].load_bytes, caught_up + boundary.forgone_bytes
        boundary = boundaries[boundary.before]
    return held_up
