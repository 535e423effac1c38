"""Worst responses of tasks and chains that share one NPU, under fixed priorities, with no pre-emption in a piece.

A response is found in the busy period at the priority of its least urgent task. That period holds one piece of a less
urgent task, and then only work that is at least as urgent, so a whole chain waits for such a piece only once. Every
request of the period is examined, as Davis, Burns, Bril and Lukkien do for the CAN bus (Real-Time Systems 35, 2007).
Where a chain grows more urgent, it is followed in stages, after González Harbour, Klein and Lehoczky (IEEE Transactions
on Software Engineering 20, 1994).
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from compiler.support.arithmetic import FloatArray
from compiler.support.jit.kernels import jit_entry, jit_inner
from dse.designs.tasks import Path, TaskSet

DURATION, LONGEST, HEAD = range(3)  # the columns of a table of times, as in `Times`
_MOST_ROUNDS = 2000  # only a load very near 1 needs more, and it gets an upper bound
_NONE = -1

_Records: TypeAlias = Any  # an array of one of these dtypes, or one of its rows
_TASK = np.dtype([("period_ms", np.float64), ("root", np.int64), ("lineage_path", np.int64)])
_PATH = np.dtype([("deadline_ms", np.float64), ("root", np.int64), ("stages", np.int64)])  # no root after a blocker
# What one task does in the busy period of one path.
_ROLE = np.dtype(
    [
        ("blocker", np.int64),  # the less urgent task that it is, or that asks for it
        ("from_stage", np.int64),  # from which it runs once for the path's own request
        ("ends_stage", np.int64),
        ("until_stage", np.int64),  # up to which it runs for each further request of its root
        ("runs_earlier", np.int64),  # 1 if it runs for each earlier request of the path's root
        ("precedes", np.int64),  # 1 if it leads to the path's first task
    ]
)


class Times(NamedTuple):
    """Of one inference."""

    duration_ms: float
    longest_ms: float  # of a piece
    head_ms: float  # before its last piece begins

    @staticmethod
    def of(pieces_ms: Sequence[float]) -> Times:
        return Times(sum(pieces_ms), max(pieces_ms), sum(pieces_ms[:-1]))


class Analysis(NamedTuple):
    """What does not depend on the times, and room to work in."""

    tasks: _Records
    paths: _Records  # the lineages of the tasks that have triggers, and then `TaskSet.paths`
    roles: _Records  # [path, task]
    responses_ms: FloatArray  # of each path
    blocking_ms: FloatArray  # of each task, with the urgent work that its end asks for
    further_ms: FloatArray  # of each task: its work for further requests

    def with_new_room(self) -> Analysis:
        """For one caller, since machine code runs without the interpreter's lock."""
        return Analysis(*self[:3], np.zeros(len(self.paths)), np.zeros(len(self.tasks)), np.zeros(len(self.tasks)))


def worst_responses_ms(tasks: TaskSet, times: Sequence[Times], factor: float = 1.0) -> tuple[float, ...]:
    """For each of `tasks.paths`, with every time `factor` times as long. Infinite if requests pile up."""
    if not tasks.together or len(times) == 1:
        alone = [each.duration_ms * factor for each in times]
        alone = [ms if ms <= task.period_ms else math.inf for task, ms in zip(tasks.tasks, alone, strict=True)]
        return tuple(sum(alone[index] for index in path.tasks) for path in tasks.paths)
    analysis = analysis_of(tasks).with_new_room()
    _respond(analysis, np.array(times, dtype=np.float64) * factor)
    return tuple(analysis.responses_ms[-len(tasks.paths) :].tolist())


@lru_cache(maxsize=16)
def analysis_of(tasks: TaskSet) -> Analysis:
    """A lineage's response uses only those of less urgent tasks, so these come first."""
    triggered = [index for index, task in enumerate(tasks.tasks) if task.after is not None]
    triggered.sort(key=tasks.ranks.__getitem__, reverse=True)
    paths = [*(Path(tasks.lineages[index], math.inf) for index in triggered), *tasks.paths]
    task_rows = [
        (task.period_ms, tasks.lineages[index][0], triggered.index(index) if index in triggered else _NONE)
        for index, task in enumerate(tasks.tasks)
    ]
    path_rows, roles = zip(*(_busy_period(tasks, path) for path in paths), strict=True)
    tables = np.array(task_rows, _TASK), np.array(list(path_rows), _PATH), np.array(list(roles), _ROLE)
    return Analysis(*tables, np.zeros(0), np.zeros(0), np.zeros(0))


def _busy_period(tasks: TaskSet, path: Path) -> tuple[tuple[float, int, int], list[tuple[int, ...]]]:
    """A row of `_PATH`, and a `_ROLE` for each task."""
    ranks, lineage = tasks.ranks, tasks.lineages[path.tasks[-1]]
    level = max(ranks[task] for task in path.tasks)

    def blocker_of(task: int) -> int:
        return next((each for each in reversed(tasks.lineages[task]) if ranks[each] > level), _NONE)

    # If a less urgent task leads to the path, the busy period is that one's last piece and what follows.
    opener = blocker_of(lineage[-1])
    own = lineage[lineage.index(opener) + 1 :] if opener != _NONE else lineage
    ends = [task for at, task in enumerate(own) if ranks[task] == max(ranks[each] for each in own[at:])]

    def from_stage(task: int) -> int:
        """A branch runs before the path's end if it is more urgent than a task of the path that is still to come."""
        if blocker_of(task) != opener or tasks.lineages[task][0] != lineage[0] or ranks[task] > level:
            return _NONE
        branch = [each for each in tasks.lineages[task] if each not in lineage]
        place = len(tasks.lineages[task]) - len(branch) - (not branch)
        stage = next((at for at, end in enumerate(ends) if lineage.index(end) >= place), _NONE)
        return stage if all(ranks[each] < ranks[ends[stage]] for each in branch) else _NONE

    def until_stage(task: int) -> int:
        return sum(all(ranks[each] < ranks[end] for each in tasks.lineages[task]) for end in ends) - 1

    roles: list[tuple[int, ...]] = [
        (
            blocker_of(task) if opener == _NONE else opener if task == opener else _NONE,
            from_stage(task),
            ends.index(task) if task in ends else _NONE,
            until_stage(task),
            tasks.lineages[task][0] == lineage[0] and blocker_of(task) == opener == _NONE,
            task in own and task not in path.tasks,
        )
        for task in range(len(ranks))
    ]
    return (path.deadline_ms, lineage[0] if opener == _NONE else _NONE, len(ends)), roles


@jit_entry
def _respond(analysis: Analysis, times: FloatArray) -> None:
    for path in range(len(analysis.paths)):
        analysis.responses_ms[path] = _worst_response_ms(analysis, times, path)


@jit_inner
def meets_deadlines(analysis: Analysis, times: FloatArray) -> bool:
    load = 0.0
    for task in range(len(analysis.tasks)):
        load += times[task, DURATION] / analysis.tasks[task].period_ms
    if load > 1:
        return False
    for path in range(len(analysis.paths)):
        analysis.responses_ms[path] = _worst_response_ms(analysis, times, path)
        if analysis.responses_ms[path] > analysis.paths[path].deadline_ms:
            return False
    return True


@jit_inner
def _worst_response_ms(analysis: Analysis, times: FloatArray, path: int) -> float:
    """The worst over all blockers. Those without a trigger differ only in their length."""
    roles, blocking_ms = analysis.roles[path], analysis.blocking_ms
    for task in range(len(roles)):
        blocking_ms[task] = times[task, LONGEST]
    for task in range(len(roles)):
        if roles[task].blocker != _NONE and roles[task].blocker != task:
            blocking_ms[roles[task].blocker] += times[task, DURATION]
    worst_ms, longest = 0.0, _NONE
    for task in range(len(roles)):
        if roles[task].blocker != task:
            continue
        if analysis.tasks[task].lineage_path != _NONE:
            worst_ms = max(worst_ms, _blocked_response_ms(analysis, times, path, task))
        elif longest == _NONE or blocking_ms[task] > blocking_ms[longest]:
            longest = task
    if longest != _NONE or analysis.paths[path].root != _NONE:
        worst_ms = max(worst_ms, _blocked_response_ms(analysis, times, path, longest))
    return worst_ms


@jit_inner
def _blocked_response_ms(analysis: Analysis, times: FloatArray, path: int, blocker: int) -> float:
    """The first request of a busy period need not be the worst: it can push urgent work into the next one's way."""
    tasks, roles, root = analysis.tasks, analysis.roles[path], analysis.paths[path].root
    piece_ms = times[blocker, LONGEST] if blocker != _NONE else 0.0
    ahead_ms = analysis.blocking_ms[blocker] if blocker != _NONE else 0.0  # and the path's earlier requests
    late_root, late_ms = _NONE, 0.0
    if blocker != _NONE and tasks[blocker].lineage_path != _NONE:
        # The blocker ends in good time after its root's last request, so the next one is still some way off.
        late_root, late_ms = tasks[blocker].root, math.inf
        if tasks[blocker].period_ms < math.inf:
            late_ms = max(piece_ms + tasks[blocker].period_ms - analysis.responses_ms[tasks[blocker].lineage_path], 0.0)

    earlier_ms = preceding_ms = load = further_load = spare_ms = last_piece_ms = 0.0
    for task in range(len(roles)):
        role, duration_ms = roles[task], times[task, DURATION]
        earlier_ms += role.runs_earlier * duration_ms
        preceding_ms += role.precedes * duration_ms
        if role.until_stage != _NONE:
            further_load += duration_ms / tasks[task].period_ms
        if role.until_stage != _NONE or role.runs_earlier:
            load += duration_ms / tasks[task].period_ms
        if role.until_stage != _NONE or role.runs_earlier or role.from_stage != _NONE:
            spare_ms += duration_ms
        if role.ends_stage == analysis.paths[path].stages - 1:
            last_piece_ms = duration_ms - times[task, HEAD]
    if further_load >= 1 or load > 1:
        return math.inf

    worst_ms = start_ms = idle_ms = 0.0
    arrival_ms = late_ms if root == late_root and root != _NONE else 0.0
    stage, earlier = _NONE, 0  # stage -1 finds whether the busy period lasts until the request
    for _ in range(_MOST_ROUNDS):
        if math.isinf(arrival_ms):
            return worst_ms
        busy_ms = ahead_ms + _work_ms(analysis, times, path, stage, earlier, start_ms, late_root, late_ms)
        if busy_ms > start_ms:
            start_ms = busy_ms
            continue
        if stage == _NONE:
            if start_ms < arrival_ms:
                return worst_ms
            idle_ms = start_ms
        stage += 1
        if stage == analysis.paths[path].stages:
            is_asked_by_a_task = root == _NONE or preceding_ms > 0
            request_ms = max(arrival_ms, piece_ms) + preceding_ms if is_asked_by_a_task else arrival_ms
            worst_ms = max(worst_ms, start_ms + last_piece_ms - request_ms)
            arrival_ms += tasks[root].period_ms if root != _NONE else math.inf
            stage, earlier, start_ms, ahead_ms = _NONE, earlier + 1, idle_ms, ahead_ms + earlier_ms

    for task in range(len(roles)):
        if roles[task].until_stage != _NONE and roles[task].runs_earlier:
            ahead_ms -= earlier * times[task, DURATION]  # the load of further requests counts these
    return max(worst_ms, (ahead_ms + spare_ms - last_piece_ms) / (1 - further_load) + last_piece_ms - arrival_ms)


@jit_inner
def _work_ms(
    analysis: Analysis,
    times: FloatArray,
    path: int,
    stage: int,
    earlier: int,
    start_ms: float,
    late_root: int,
    late_ms: float,
) -> float:
    """What runs before the last piece of a stage, if that starts at `start_ms`. The caller adds what lies ahead."""
    work_ms = 0.0
    for task in range(len(analysis.tasks)):
        role, root = analysis.roles[path, task], analysis.tasks[task].root
        if role.from_stage != _NONE and role.from_stage <= stage:
            work_ms += times[task, HEAD if role.ends_stage == stage else DURATION]
        if role.until_stage == _NONE:
            continue
        if role.until_stage >= stage:
            since_ms = start_ms - late_ms if root == late_root else start_ms
            requests = since_ms // analysis.tasks[task].period_ms + 1 if since_ms >= 0 else 0.0
            counted = earlier + 1 if root == analysis.paths[path].root else 0
            analysis.further_ms[task] = max(requests - counted, 0.0) * times[task, DURATION]
        work_ms += analysis.further_ms[task]
    return work_ms
