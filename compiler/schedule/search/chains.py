"""The fastest chain of plans under each of many SRAM budgets at once, by dynamic programming over stage boundaries.

DMA is a fluid here: it runs whenever the external memory is idle. So a partial chain has two merits, its cycles and the
weight bytes that it has loaded ahead. Bytes that later stages would have to wait for are converted into cycles.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from compiler.schedule.search.plans import Plan
from compiler.support.arithmetic import FloatArray, IntArray
from compiler.support.jit.kernels import jit_entry

AWAITED_WORTH = 0.7  # of their load time; a later stage can often make do without them
SURPLUS_WORTH = 0.01
USABLE_SPARE = 0.85  # of the free bytes; the rest lies in gaps too small for a buffer
USABLE_TIME = 0.85  # of the idle time: transfers can start only between operations

_COLUMNS = np.dtype([(column.name.lower(), np.float64) for column in Plan])


class Channel(NamedTuple):
    """The time that a weight transfer takes."""

    cycles_per_byte: float
    latency_cycles: float
    usable_time: float = USABLE_TIME
    awaited_worth: float = AWAITED_WORTH


def awaited_bytes(
    load_bytes: FloatArray, cycles: FloatArray, island: IntArray, budgets_bytes: IntArray, channel: Channel
) -> FloatArray:
    """[boundary, budget]: the bytes that must be loaded by then, if no later pass is to wait at its best speed."""
    awaited = np.zeros((len(cycles) + 1, len(budgets_bytes)))
    budgets, movable_bytes = budgets_bytes.astype(float), cycles / channel.cycles_per_byte
    for index in np.flatnonzero(island >= 0)[::-1].tolist() if load_bytes.any() else ():
        later = np.minimum(awaited[index + 1], budgets) - movable_bytes[index]
        awaited[index] = load_bytes[index] + np.maximum(later, 0)
    return awaited


def fastest_chains(
    plans: FloatArray, budgets_bytes: IntArray, awaited: FloatArray, channel: Channel
) -> tuple[FloatArray, IntArray]:
    """The cycles under each budget, infinite if nothing fits; and [pass, budget], the plan that ends with the pass."""
    records = np.ascontiguousarray(plans).view(_COLUMNS)[:, 0]
    cycles, score, chosen = np.full(awaited.shape, np.inf), np.full(awaited.shape, np.inf), np.full(awaited.shape, -1)
    cycles[0] = 0.0
    ahead, room = np.zeros((2, *awaited.shape))
    _relax(records, budgets_bytes.astype(float), awaited, *channel, cycles, ahead, room, score, chosen)
    return cycles[-1], chosen[1:]


def chain_of(plans: FloatArray, chosen: IntArray) -> list[int]:
    """Follow one budget's column of choices back from the last pass."""
    chain, end, endings, firsts = [], len(chosen), chosen.tolist(), plans[chosen, Plan.FIRST].tolist()
    while end:
        chain.append(endings[end - 1])
        end = int(firsts[end - 1])
    return chain[::-1]


@jit_entry
def _relax(
    plans: Any,
    budgets: FloatArray,
    awaited: FloatArray,
    per_byte: float,
    latency: float,
    usable_time: float,
    awaited_worth: float,
    cycles: FloatArray,
    ahead: FloatArray,
    room: FloatArray,
    score: FloatArray,
    chosen: IntArray,
) -> None:
    for index in range(len(plans)):
        plan = plans[index]
        start, end = int(plan.first), int(plan.last) + 1
        for budget in range(len(budgets) - 1, -1, -1):
            spare = (budgets[budget] - plan.sram_bytes) * USABLE_SPARE
            if spare < 0:
                break
            held = min(ahead[start, budget], spare + plan.buffer_bytes)
            if plan.load_bytes > room[start, budget]:
                held = min(held, np.floor(room[start, budget] / plan.chunk_bytes) * plan.chunk_bytes)
            duration = plan.cycles
            if plan.load_bytes > held:
                if plan.first_load_bytes > held:
                    duration += (plan.first_load_bytes - held) * per_byte + latency
                loading = (plan.load_bytes - held) * per_byte + latency
                duration = max(duration, loading + max(plan.tail_cycles, plan.external_cycles))
            gained = held - plan.load_bytes + usable_time * (duration - plan.external_cycles) / per_byte
            gained = max(0.0, min(gained, spare, plan.later_load_bytes))
            worth = awaited_worth * min(gained, awaited[end, budget]) + SURPLUS_WORTH * gained
            total = cycles[start, budget] + duration
            if total - worth * per_byte < score[end, budget]:
                score[end, budget], chosen[end, budget] = total - worth * per_byte, index
                cycles[end, budget], ahead[end, budget], room[end, budget] = total, gained, spare
