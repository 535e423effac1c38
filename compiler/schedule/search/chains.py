"""The fastest chain of plans under each of many SRAM budgets, by dynamic programming over stage boundaries.

DMA is a fluid here: it runs whenever the external memory is idle. So a partial chain has two merits, its cycles and the
weight bytes that it has loaded ahead. Bytes that later stages would have to wait for are converted into cycles.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from compiler.schedule.search.plans import PLAN_RECORD, Records
from compiler.support.arithmetic import FloatArray, IntArray
from compiler.support.jit.kernels import jit_entry, jit_inlined, jit_inner

AWAITED_WORTH = 0.5  # of their load time; a later stage can often make do without them
SURPLUS_WORTH = 0.01
USABLE_SPARE = 0.9  # of the free bytes; the rest lies in gaps too small for a buffer
USABLE_TIME = 0.99  # of the idle time: transfers can start only between operations

# The best chain up to a boundary between two passes.
_BOUNDARY = np.dtype(
    [
        ("plan", np.int64),  # its last
        ("score", np.float64),
        ("cycles", np.float64),
        ("ahead_bytes", np.float64),
        ("room_bytes", np.float64),  # that its last plan leaves for those
        ("forgone_bytes", np.float64),  # that would have been loaded during that plan, with more room
        ("awaited_bytes", np.float64),  # that must be loaded by then, if no later pass is to wait at its best speed
    ]
)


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
        plans, boundaries = table.view(PLAN_RECORD)[:, 0], np.zeros(passes + 1, _BOUNDARY)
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
    for budget in range(len(budgets_bytes)):
        budget_bytes, end = float(budgets_bytes[budget]), len(boundaries) - 1
        _reset(boundaries, budget_bytes, demand, channel)
        for index in range(len(plans)):
            if plans[index].sram_bytes <= budget_bytes:
                _relax(plans, index, budget_bytes, channel, boundaries)
        if boundaries[end].cycles < chains.cycles[budget]:
            chains.cycles[budget], chains.table[budget], chains.peak_bytes[budget] = boundaries[end].cycles, table, 0
            for index in range(end):
                chains.plans[budget, index] = -1
            while end:
                chains.plans[budget, end - 1] = index = boundaries[end].plan
                chains.peak_bytes[budget] = max(chains.peak_bytes[budget], int(plans[index].sram_bytes))
                end = int(plans[index].first)


@jit_inner
def _reset(boundaries: Records, budget_bytes: float, demand: Demand, channel: Channel) -> None:
    for index in range(len(boundaries) - 1, -1, -1):
        own = boundaries[index]
        own.plan, own.score, own.cycles = -1, np.inf, np.inf if index else 0.0
        if index < len(demand.island) and demand.island[index] >= 0:
            later = min(boundaries[index + 1].awaited_bytes, budget_bytes)
            later -= demand.least_cycles[index] / channel.cycles_per_byte
            own.awaited_bytes = demand.load_bytes[index] + max(later, 0.0)


@jit_inlined
def _relax(plans: Records, index: int, budget_bytes: float, channel: Channel, boundaries: Records) -> None:
    """Ends a boundary's chain with the plan, if that is better. Most lose even with no byte held up."""
    plan = plans[index]
    start, end = boundaries[int(plan.first)], boundaries[int(plan.last) + 1]
    spare = (budget_bytes - plan.sram_bytes) * channel.usable_spare
    held = min(start.ahead_bytes, spare + plan.buffer_bytes)
    duration, ahead, forgone, worth = _outcome(plan, held, spare, end.awaited_bytes, channel)
    if not start.cycles + duration - worth < end.score:
        return
    moved = start.ahead_bytes - _held_up_bytes(plans, plan, boundaries)
    if moved < held:
        duration, ahead, forgone, worth = _outcome(plan, moved, spare, end.awaited_bytes, channel)
    if start.cycles + duration - worth < end.score:
        end.plan, end.score, end.cycles = index, start.cycles + duration - worth, start.cycles + duration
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
def _held_up_bytes(plans: Records, plan: Records, boundaries: Records) -> float:
    """A transfer starts only when all of it has room. The fluid that reached it sooner never flowed.

    Where the channel rested afterwards for want of room, it catches up.
    """
    held_up = in_front = caught_up = 0.0
    boundary = boundaries[int(plan.first)]
    while plan.load_bytes and boundary.ahead_bytes > in_front:
        room = boundary.room_bytes - in_front
        if room < plan.load_bytes:
            started = np.floor(room / plan.chunk_bytes) * plan.chunk_bytes
            held_up = max(held_up, boundary.ahead_bytes - in_front - started - caught_up)
        earlier, caught_up = plans[boundary.plan], caught_up + boundary.forgone_bytes
        boundary, in_front = boundaries[int(earlier.first)], in_front + earlier.load_bytes
    return held_up
