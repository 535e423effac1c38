"""Decides which named memories hold each workload's constants, from how it runs with all of them in each.

The decision belongs to the hardware and the workloads, and is the same for every SRAM size.
"""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence

from compiler.pipeline.provision import memory_parts
from compiler.pipeline.results import Footprint, Staircase, Step
from compiler.schedule.memory.banks import MOST_STORES
from compiler.schedule.options import Store
from compiler.support.quick_classes import dataclass, replace
from compiler.support.units import tidy
from compiler.target.hardware import MemoryKind, MemoryMode
from dse.designs.figures import counted_footprint, tensor_offsets
from dse.designs.sharing import Shares, cheapest_shares
from dse.engine.engine import Result
from dse.spec.sweep import Spec, Workload
from dse.spec.triggers import mean_rates_hz
from dse.spec.variants import Variant

_COST_UNITS = 10**12  # costs are whole numbers, so that sums of them are exact
_LATE_FACTOR, _MOST_ROUNDS = 16, 8
_ARENA_FIELDS = ("arena_bytes", "cache_bytes", "persistent_bytes", "runtime_bytes", "handover_bytes")
_AMPLE, _AMPLE_BYTES = 1.25, 4096  # with so much more room than its plain programs need, no program lacks any


@dataclass(frozen=True, slots=True, kw_only=True)
class Tenant:
    """A workload that needs room for its constants."""

    workload: Workload
    staircases: Mapping[int, Staircase]  # with all its constants in one memory, by index in `Platform.memories`
    can_be_split: bool

    @property
    def steps(self) -> list[Step]:
        return [step for staircase in self.staircases.values() for step in staircase.steps]

    @property
    def footprints(self) -> list[Footprint]:
        return [step.footprint for step in self.steps]

    @property
    def least_bytes(self) -> int:
        return min(footprint.stored_bytes for footprint in self.footprints)

    @property
    def most_bytes(self) -> int:
        return max(footprint.stored_bytes for footprint in self.footprints)

    @property
    def file_bytes(self) -> int:
        """The most that cannot leave its file: the commands, the tables and the constants of CPU operators."""
        operators = next(iter(self.staircases.values())).operators
        cpu_bytes = sum(operator.constant_bytes for operator in operators if operator.cpu_reason is not None)
        return cpu_bytes + max(footprint.stored_bytes - footprint.constant_bytes for footprint in self.footprints)

    def cycles_in(self, memory: int) -> float:
        """Halfway between its smallest program and its fastest."""
        staircase = self.staircases[memory]
        return (staircase.steps[0].timing.cycles + staircase.least_cycles) / 2


def allowed_memories(variant: Variant, workload: Workload) -> list[int]:
    """As indices in `Platform.memories`."""
    names = [memory.name for memory in variant.memories]
    return [index for index, name in enumerate(names, 1) if name in (workload.weights_in or names)]


def placed(spec: Spec, variant: Variant, tenants: Sequence[Tenant]) -> Variant:
    """With the stores of each workload. If they cannot all have room, it says so, and each is whole in one memory."""
    stores: dict[str, tuple[Store, ...]] = {}
    for group in [tenants] if spec.together and tenants else [[tenant] for tenant in tenants]:
        capacities = _capacities_bytes(spec, variant, group)
        shares = _shares(spec, variant, group, [tenant.most_bytes for tenant in group], capacities)
        if any(row[-1] for row in shares):
            shares = _shares(spec, variant, group, [tenant.least_bytes for tenant in group], capacities)
        if any(row[-1] for row in shares):
            whole = {tenant.workload.name: (Store(min(tenant.staircases)),) for tenant in tenants}
            return replace(variant, stores=whole, why_too_small=_no_room(spec, variant, group, shares))
        stores |= _stores(group, shares, capacities)
    return replace(variant, stores=stores)


def within_memories(spec: Spec, variant: Variant, results: list[list[Result]]) -> tuple[Variant, list[list[Result]]]:
    """Checks the programs against the sizes of the memories. Further steps that found no room are left out."""
    if variant.why_too_small or not any(memory.size_bytes for memory in variant.memories):
        return variant, results
    kept = [[each for each in own if not _is_further_without_room(each)] for own in results]
    staircases = ([each.outline.staircase for each in own if each.outline.staircase] for own in kept)
    reason = _overflow(spec, variant, [[step for each in own for step in each.steps] for own in staircases if own])
    return replace(variant, why_too_small=reason) if reason else variant, kept


def _is_further_without_room(result: Result) -> bool:
    options, staircase = result.compiler_job.job.options, result.outline.staircase
    is_further = options.resident_weights or options.frugal
    held = staircase.steps[0].footprint.stored_bytes_by_memory() if staircase and is_further else {}
    return any(
        store.room_bytes is not None and held.get(store.memory, 0) > store.room_bytes for store in options.stores
    )


def _overflow(spec: Spec, variant: Variant, steps: Sequence[Sequence[Step]]) -> str:
    """Why the named memories cannot hold every choice among these steps of each workload; empty if they can."""
    for group in [steps] if spec.together else [[each] for each in steps]:
        for index, memory in enumerate(variant.memories, 1):
            if memory.size_bytes is not None:
                held = sum(max(each.footprint.stored_bytes_by_memory().get(index, 0) for each in own) for own in group)
                needed = _with_headroom(spec, held) + (_arena_bytes(spec, variant, group) if index == 1 else 0)
                if needed > memory.size_bytes:
                    return _shortfall(spec, needed, memory.size_bytes, memory.name)
    return ""


def _arena_bytes(spec: Spec, variant: Variant, steps: Sequence[Sequence[Step]]) -> int:
    """The most that any choice among the steps keeps in the first memory besides its files."""
    assert variant.platform is not None
    if variant.platform.mode is not MemoryMode.DEDICATED_SRAM:
        return 0
    is_whole, largest = len(steps) == len(spec.workloads), []
    for workload, own in enumerate(steps):
        counted = [counted_footprint(each.footprint, spec, workload if is_whole else None) for each in own]
        sizes = {name: max(getattr(each, name) for each in counted) for name in _ARENA_FIELDS}
        largest.append(replace(counted[0], **sizes))
    if is_whole:
        largest = [each.raised(*at) for each, at in zip(largest, tensor_offsets(steps, spec), strict=True)]
    parts = memory_parts(largest, variant.platform)[MemoryKind.DRAM] if largest else {}
    return sum(parts.get(name, 0) for name in ("activations", "state", "runtime", "handover"))


def _capacities_bytes(spec: Spec, variant: Variant, group: Sequence[Tenant]) -> list[int | None]:
    """What each memory has for constants, after the arena and the headroom."""
    taken = [_arena_bytes(spec, variant, [tenant.steps for tenant in group])] + [0] * len(variant.memories)
    return [
        None if memory.size_bytes is None else int(max(memory.size_bytes - size_bytes, 0) / (1 + spec.headroom.flash))
        for memory, size_bytes in zip(variant.memories, taken, strict=False)
    ]


def _shares(
    spec: Spec, variant: Variant, group: Sequence[Tenant], sizes_bytes: Sequence[int], capacities: Sequence[int | None]
) -> Shares:
    """The least load on the NPU. A workload that is late only for want of a faster memory gains weight."""
    assert variant.platform is not None
    weights = [_urgency_hz(spec, tenant.workload) for tenant in group]
    for _ in range(_MOST_ROUNDS):
        shares = _whole_where_needed(group, weights, sizes_bytes, capacities)
        cycles_a_second = variant.platform.clock_hz / (1 + spec.headroom.time)
        late = [_is_needlessly_late(*pair, cycles_a_second) for pair in zip(group, shares, strict=True)]
        if not any(late) or all(late):
            break
        weights = [weight * _LATE_FACTOR if is_late else weight for weight, is_late in zip(weights, late, strict=True)]
    return shares


def _urgency_hz(spec: Spec, workload: Workload) -> float:
    """How often it runs, or would if it ran once in each of its deadlines; once a second if nothing says."""
    deadlines_s = [workload.deadline_s, *(chain.deadline_s for chain in spec.chains if workload.name in chain.path)]
    rate_hz = mean_rates_hz(spec.workloads)[spec.workloads.index(workload)]
    return max([rate_hz, *(1 / each for each in deadlines_s if each)]) or 1.0


def _is_needlessly_late(tenant: Tenant, share: Sequence[int], cycles_a_second: float) -> bool:
    workload, fastest = tenant.workload, {key: each.least_cycles for key, each in tenant.staircases.items()}
    deadline_s = workload.deadline_s or (workload.rate_hz and 1 / workload.rate_hz)
    if not deadline_s or share[-1]:
        return False
    cycles = sum(share[memory - 1] * count for memory, count in fastest.items()) / sum(share)
    return min(fastest.values()) <= deadline_s * cycles_a_second < cycles


def _whole_where_needed(
    group: Sequence[Tenant], weights: Sequence[float], sizes_bytes: Sequence[int], capacities: Sequence[int | None]
) -> Shares:
    """A workload that cannot be split, and would be, takes the fastest memory in which it fits beside its like."""
    costs = _costs(group, weights, len(capacities))
    pinned_bytes = [0] * len(capacities)
    while True:
        shares = cheapest_shares(sizes_bytes, costs, capacities)
        split = [at for at, row in enumerate(shares) if not group[at].can_be_split and sum(map(bool, row[:-1])) > 1]
        if not split:
            return shares
        at = split[0]
        free = {
            memory: _free_bytes(capacities[memory - 1], pinned_bytes[memory - 1]) for memory in group[at].staircases
        }
        fitting = [memory for memory in free if free[memory] >= sizes_bytes[at]] or [max(free, key=free.__getitem__)]
        chosen = min(fitting, key=group[at].cycles_in) - 1
        costs[at] = [cost if memory == chosen else None for memory, cost in enumerate(costs[at])]
        pinned_bytes[chosen] += sizes_bytes[at]


def _free_bytes(capacity_bytes: int | None, used_bytes: int) -> float:
    return math.inf if capacity_bytes is None else capacity_bytes - used_bytes


def _costs(group: Sequence[Tenant], weights: Sequence[float], count: int) -> list[list[int | None]]:
    """The NPU's time for each byte in each memory. Of two that are as fast, the one named first is cheaper."""
    loads = [
        {memory: weight * tenant.cycles_in(memory) / tenant.most_bytes for memory in tenant.staircases}
        for tenant, weight in zip(group, weights, strict=True)
    ]
    unit = max(max(row.values()) for row in loads) / _COST_UNITS or 1.0
    return [[round(row[at] / unit) + at if at in row else None for at in range(1, count + 1)] for row in loads]


def _stores(group: Sequence[Tenant], shares: Shares, capacities: Sequence[int | None]) -> dict[str, tuple[Store, ...]]:
    """Each has its shares, and an equal part of what is free in the same memories."""
    free = [_free_bytes(capacity, sum(row[at] for row in shares)) for at, capacity in enumerate(capacities)]
    used = [_memories_used(tenant, row, free) for tenant, row in zip(group, shares, strict=True)]
    stores = {}
    for tenant, row, memories in zip(group, shares, used, strict=True):
        rooms = {at: row[at - 1] + free[at - 1] / sum(at in each for each in used) for at in memories}
        holds_file = [memory for memory in memories if rooms[memory] >= tenant.file_bytes]
        home = min(holds_file, key=tenant.cycles_in) if holds_file else max(memories, key=rooms.__getitem__)
        ample_bytes = _AMPLE * tenant.most_bytes + _AMPLE_BYTES
        stores[tenant.workload.name] = tuple(
            Store(memory, None if rooms[memory] >= ample_bytes else int(rooms[memory]))
            for memory in sorted(memories, key=lambda memory: memory != home)
        )
    return stores


def _memories_used(tenant: Tenant, share: Sequence[int], free_bytes: Sequence[float]) -> list[int]:
    """Layers do not fill a memory to the byte, so one that is split also gets the emptiest memory for what is left."""
    used = sorted((memory for memory in tenant.staircases if share[memory - 1]), key=lambda at: -share[at - 1])
    spare = max(tenant.staircases, key=lambda memory: (free_bytes[memory - 1], -tenant.cycles_in(memory)))
    if len(used) > 1 and free_bytes[spare - 1] > max(free_bytes[memory - 1] for memory in used):
        used = [*used[: MOST_STORES - 1], spare]
    return sorted(used[:MOST_STORES])


def _no_room(spec: Spec, variant: Variant, group: Sequence[Tenant], shares: Shares) -> str:
    """Names the memories that the workloads without room may use, all of which are full."""
    full = sorted(
        {memory for tenant, row in zip(group, shares, strict=True) if row[-1] for memory in tenant.staircases}
    )
    held = sum(row[-1] + sum(row[memory - 1] for memory in full) for row in shares)
    arena_bytes = _arena_bytes(spec, variant, [tenant.steps for tenant in group]) * (1 in full)
    memories = [variant.memories[memory - 1] for memory in full]
    size_bytes = sum(memory.size_bytes or 0 for memory in memories)
    names = "+".join(memory.name for memory in memories)
    if (needed := _with_headroom(spec, held) + arena_bytes) > size_bytes:
        return _shortfall(spec, needed, size_bytes, names)
    whole = next(tenant for tenant, row in zip(group, shares, strict=True) if row[-1])
    return f"needs {whole.least_bytes} bytes of one memory for {whole.workload.name}, and none of {names} has them left"


def _with_headroom(spec: Spec, size_bytes: int) -> int:
    return math.ceil(tidy(size_bytes * (1 + spec.headroom.flash)))


def _shortfall(spec: Spec, needed_bytes: int, size_bytes: int, names: str) -> str:
    names += ", with headroom," * bool(spec.headroom.flash)
    return f"needs {needed_bytes} bytes of {names} and has {size_bytes}: {needed_bytes - size_bytes} too few"
