"""The constants that can be placed one by one, and the order in which they deserve a faster memory."""

from __future__ import annotations

from collections.abc import Hashable, Sequence

import numpy as np

from compiler.ir.passes import NpuPass
from compiler.schedule.problem import Problem
from compiler.schedule.records import NONE
from compiler.support.arithmetic import BoolArray, FloatArray, IntArray
from compiler.support.quick_classes import dataclass
from compiler.target.ports import command_cycles, command_port_cycles, dma_cycles

WORD_BYTES = 4
_KNAPSACK_UNITS = 8192  # in all the constants of a model
_HIDDEN_LOAD_WORTH = 0.1  # of its time: a load that its pass hides still takes the port from later ones


@dataclass(frozen=True, slots=True, eq=False, kw_only=True)
class ConstantGroups:
    """A group is what the passes with equal filters, or with an equal constant operand, read."""

    of_pass: IntArray  # NONE for a pass with nothing to place
    size_bytes: IntArray
    saved_cycles: FloatArray  # in one inference, if it lay in SRAM
    command_bytes: int  # of a schedule without stripes
    command_saved_cycles: float

    @property
    def ranking(self) -> list[int]:
        """The most cycles saved for a byte first."""
        return [*np.argsort(-self.saved_cycles / self.size_bytes, kind="stable").tolist()]

    def passes_of(self, chosen: BoolArray) -> BoolArray:
        return np.append(chosen, False)[self.of_pass]


def constant_groups(problem: Problem, slowest_region: int) -> ConstantGroups:
    """A pass hides as much of its load as it takes to compute, so the least work for a byte saves the most."""
    passes, hardware, words = problem.stages.flow.passes, problem.hardware, problem.npu.command_words
    numbers: dict[Hashable, int] = {}
    keys = [_key(each) if isinstance(each, NpuPass) else None for each in passes]
    of_pass = np.array([NONE if key is None else numbers.setdefault(key, len(numbers)) for key in keys], dtype=np.int64)
    grouped, on_npu, pass_bytes = of_pass != NONE, problem.stages.flow.island >= 0, problem.costs.constant_bytes

    work_cycles = problem.costs.least_cycles()
    load_cycles = dma_cycles(pass_bytes.astype(float), slowest_region, problem.forms.sram_region, hardware) * grouped
    saved = np.maximum(load_cycles - work_cycles, 0) + _HIDDEN_LOAD_WORTH * load_cycles
    size_bytes = np.ones(len(numbers), dtype=np.int64)
    np.maximum.at(size_bytes, of_pass[grouped], pass_bytes[grouped])

    fetch_cycles = command_cycles(float(words.new_pass), hardware)
    port_cycles = command_port_cycles(float(words.new_pass), hardware)
    late = np.clip(np.maximum(load_cycles + port_cycles, fetch_cycles) - work_cycles, 0, fetch_cycles)
    return ConstantGroups(
        of_pass=of_pass,
        size_bytes=size_bytes,
        saved_cycles=np.bincount(of_pass[grouped], saved[grouped], len(numbers)).astype(float),
        command_bytes=max(WORD_BYTES * words.new_pass * int(on_npu.sum()), 1),
        command_saved_cycles=float((late + _HIDDEN_LOAD_WORTH * fetch_cycles)[on_npu].sum()),
    )


def _key(each: NpuPass) -> Hashable | None:
    """A pass with two kinds of constant leaves both in the file."""
    held: list[Hashable] = [view.storage.data for view in each.operands if view.storage.data is not None]
    held += [] if each.weights is None else [each.weights.filters_digest]
    return held[0] if len(held) == 1 else None


def best_within(saved_cycles: FloatArray, size_bytes: IntArray, shares: Sequence[float]) -> list[BoolArray]:
    """For each share of all bytes, the groups that save the most: a knapsack, with sizes rounded up to fine units."""
    units = -(-size_bytes // -(-int(size_bytes.sum()) // _KNAPSACK_UNITS))
    total = int(units.sum())
    best, is_taken = np.zeros(total + 1), []
    for size, saved in zip(units.tolist(), saved_cycles.tolist(), strict=True):
        with_it = best[: total + 1 - size] + saved
        is_taken.append(with_it >= best[size:])
        best[size:] = np.maximum(best[size:], with_it)
    rooms = (np.array(shares) * total).astype(np.int64)
    chosen = np.zeros((len(shares), len(units)), dtype=bool)
    for group in reversed(range(len(units))):
        chosen[:, group] = (rooms >= units[group]) & is_taken[group][np.maximum(rooms - units[group], 0)]
        rooms -= units[group] * chosen[:, group]
    return list(chosen | (np.array(shares) >= 1)[:, None])


def fill_stores(groups: ConstantGroups, is_resident: BoolArray, rooms_bytes: Sequence[float]) -> IntArray:
    """A store for each group, given their rooms from the fastest to the slowest.

    What is resident is read only at start-up, so it takes the slowest. Where that leaves a large group no room, the
    largest go first. One that still has none goes where it overflows least.
    """
    sizes = groups.size_bytes.tolist()
    by_worth = sorted(groups.ranking, key=is_resident.__getitem__)
    stores = np.zeros(len(sizes), dtype=np.int64)
    for order in (by_worth, sorted(by_worth, key=lambda group: -sizes[group])):
        left = list(rooms_bytes)
        for group in order:
            fitting = [store for store, room in enumerate(left) if sizes[group] <= room] or [left.index(max(left))]
            stores[group] = fitting[-1 if is_resident[group] else 0]
            left[stores[group]] -= sizes[group]
        if min(left) >= 0:
            break
    return stores
