"""Orders passes so that the NPU and the CPU take few turns, and keep few bytes alive for each other."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

from compiler.ir.passes import CpuPass, NpuPass, Pass, PassGraph, Storage
from compiler.lowering.packing.demand import has_too_many_dependencies, live_bytes, peak_bytes, storage_dependencies
from compiler.lowering.packing.low_peak import Step, low_peak_path


class _Turn(NamedTuple):
    """A CPU pass or an island, as the others see it."""

    reads: tuple[Storage, ...]
    writes: tuple[Storage, ...]
    passes: Sequence[NpuPass | CpuPass]


def order_islands(graph: PassGraph) -> tuple[Pass, ...]:
    """Each pass runs in the first turn of its processor that has its inputs, which makes the turns fewest.

    The given order stays where it has no more islands, and keeps no more bytes alive between them.
    """
    passes = graph.passes
    if not any(isinstance(step, CpuPass) for step in passes):
        return passes
    orders = dict.fromkeys([passes, *(_by_turns(passes, cpu_parity) for cpu_parity in (0, 1))])
    fewest = min(orders, key=lambda order: (count_islands(order), _cpu_bytes(order, graph)))
    return _with_low_peak(fewest, graph)


def _cpu_bytes(passes: Sequence[Pass], graph: PassGraph) -> list[int]:
    """Those alive during each CPU pass, the most first. No stripes can lessen them."""
    during = zip(passes, live_bytes(passes, graph), strict=True)
    return sorted((size_bytes for step, size_bytes in during if isinstance(step, CpuPass)), reverse=True)


def _with_low_peak(passes: tuple[Pass, ...], graph: PassGraph) -> tuple[Pass, ...]:
    """CPU passes and whole islands change places, if that lowers the peak on the CPU and does not raise the NPU's."""
    turns = _turns(passes, graph)
    if has_too_many_dependencies(turns, graph.persistent):
        return passes
    after = storage_dependencies(turns, graph.persistent)
    in_order = [
        at for at, turn in enumerate(turns) if isinstance(turn.passes[0], CpuPass) and turn.passes[0].has_effects
    ]
    for earlier, later in pairwise(in_order):
        after[later].add(earlier)
    steps = [Step({*turn.reads, *turn.writes}, earlier) for turn, earlier in zip(turns, after, strict=True)]
    idle = [step for step in passes if not isinstance(step, NpuPass | CpuPass)]
    found = (idle[0], *(step for at in low_peak_path(steps, graph) for step in turns[at].passes), *idle[1:])
    is_lower = _cpu_bytes(found, graph)[0] < _cpu_bytes(passes, graph)[0]
    is_no_worse = peak_bytes(found, graph) <= peak_bytes(passes, graph)
    return found if is_lower and is_no_worse else passes


def _turns(passes: Sequence[Pass], graph: PassGraph) -> list[_Turn]:
    """Without constants, and without what never leaves an island."""
    groups: list[list[NpuPass | CpuPass]] = []
    for step in passes:
        if isinstance(step, NpuPass) and groups and isinstance(groups[-1][0], NpuPass):
            groups[-1].append(step)
        elif isinstance(step, NpuPass | CpuPass):
            groups.append([step])
    users = Counter(storage for group in groups for storage in {s for step in group for s in step.reads + step.writes})
    shared = {s for s, count in users.items() if count > 1 and s.data is None}
    shared.update(graph.inputs, graph.outputs, graph.persistent)
    return [
        _Turn(
            tuple(shared.intersection(storage for step in group for storage in step.reads)),
            tuple(shared.intersection(storage for step in group for storage in step.writes)),
            group,
        )
        for group in groups
    ]


def count_islands(passes: Sequence[Pass]) -> int:
    on_npu = [isinstance(step, NpuPass) for step in passes if isinstance(step, NpuPass | CpuPass)]
    return sum(now and not before for before, now in zip([False, *on_npu], on_npu, strict=False))


def _by_turns(passes: Sequence[Pass], cpu_parity: int) -> tuple[Pass, ...]:
    last_write: dict[Storage, int] = {}
    last_use: dict[Storage, int] = {}
    turns, cpu_turn = [], 0
    for step in passes:
        waits = [last_write.get(storage, 0) for storage in step.reads]
        turn = max([0, *waits, *(last_use.get(storage, 0) for storage in step.writes)])
        if isinstance(step, CpuPass):
            turn = max(turn, cpu_turn)
            turn = cpu_turn = turn + (turn % 2 != cpu_parity)
        elif isinstance(step, NpuPass):
            turn += turn % 2 == cpu_parity
        for storage in step.reads + step.writes:
            last_use[storage] = max(turn, last_use.get(storage, 0))
        last_write |= dict.fromkeys(step.writes, turn)
        turns.append(turn)
    return tuple(passes[at] for at in sorted(range(len(passes)), key=turns.__getitem__))
