"""A design's worst cases as they play out: what runs when, who waits for whom, and the SRAM in use."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from compiler.pipeline.results import Step
from compiler.support.quick_classes import dataclass
from compiler.target.hardware import MemoryKind, MemoryMode
from dse.designs.design import Design
from dse.designs.tasks import tasks_of
from dse.designs.timeline import Slot, worst_scenario
from dse.runs.run import Run
from dse.sizing.memory import mode_of, occupied_bytes_by_stage, provision
from dse.sizing.verdicts import Verdict, tightest, verdicts_of

_SHARED_PARTS = ("activations", "staging", "interruption")


class Turn(NamedTuple):
    """One piece on the NPU."""

    slot: Slot
    own_bytes: int  # the most of the shared SRAM that it uses
    held_bytes: int  # by the workloads that stand at a cut meanwhile


class Wait(NamedTuple):
    task: int
    behind: int  # the task that has the NPU
    start_ms: float
    end_ms: float


@dataclass(frozen=True, slots=True, kw_only=True)
class Timeline:
    """Times count from the request that waits longest. Tasks are indices in `names`."""

    verdict: Verdict
    names: tuple[str, ...]
    response_ms: float  # in this play; the verdict's bound may be longer
    turns: tuple[Turn, ...]
    waits: tuple[Wait, ...]
    fixed_bytes: int  # of SRAM, always in use
    sram_bytes: int  # that the design has

    @property
    def start_ms(self) -> float:
        return self.turns[0].slot.start_ms

    def bytes_in_use(self, turn: Turn) -> int:
        return self.fixed_bytes + turn.held_bytes + turn.own_bytes

    def waiting_ms(self, task: int) -> dict[int, float]:
        """In all, behind each other task; the longest first."""
        totals: dict[int, float] = defaultdict(float)
        for wait in self.waits:
            if wait.task == task:
                totals[wait.behind] += wait.end_ms - wait.start_ms
        return dict(sorted(totals.items(), key=lambda entry: -entry[1]))


def timelines_of(run: Run, design: Design) -> list[Timeline]:
    """Of the tightest deadline, and of each chain. There are none unless workloads share the NPU."""
    spec, verdicts = run.spec, verdicts_of(design, run.spec)
    if not spec.together or len(verdicts) < 2:
        return []
    bounded = [each for each in verdicts if math.isfinite(each.response_ms)]
    first = tightest(bounded) or max(bounded, key=lambda each: each.response_ms, default=None)
    shown = [each for each in bounded if each is first or each.is_chain]

    mode, steps = mode_of(design), [run.step(program) for program in design.programs]
    sizes = [_piece_bytes(step, mode) for step in steps]
    parts = provision(run, design)[MemoryKind.SRAM]
    timelines = []
    for verdict in sorted(shown, key=lambda each: each is not first):
        slots, response_ms = worst_scenario(tasks_of(spec), [each.pieces_ms for each in design.programs], verdict.path)
        if turns := tuple(turn for turn in _turns(slots, sizes) if turn.slot.end_ms > 0):
            timeline = Timeline(
                verdict=verdict,
                names=tuple(workload.name for workload in spec.workloads),
                response_ms=response_ms,
                turns=turns,
                waits=tuple(_waits([turn.slot for turn in turns])),
                fixed_bytes=sum(size for part, size in parts.items() if part not in _SHARED_PARTS),
                sram_bytes=round(design.metrics["sram"]),
            )
            timelines.append(timeline)
    return timelines


def _piece_bytes(step: Step, mode: MemoryMode) -> list[tuple[int, int]]:
    """Of the shared SRAM: the most that each piece uses, and what it holds afterwards."""
    if not step.pieces:
        return [(0 if step.footprint.state_is_pinned else step.footprint.shared_sram_bytes(mode), 0)]
    occupied = occupied_bytes_by_stage(step, mode)
    firsts = [0, *(piece.last_stage for piece in step.pieces)]
    return [
        (max(occupied[first : piece.last_stage + 1]), piece.held_sram_bytes(mode))
        for first, piece in zip(firsts, step.pieces, strict=False)
    ]


def _turns(slots: Sequence[Slot], sizes: Sequence[Sequence[tuple[int, int]]]) -> Iterator[Turn]:
    held = [0] * len(sizes)
    for slot in slots:
        own_bytes, held[slot.task] = sizes[slot.task][slot.piece]
        yield Turn(slot, own_bytes, sum(held) - held[slot.task])


def _waits(slots: Sequence[Slot]) -> Iterator[Wait]:
    """A task waits from its request, or from the end of its last turn, until its next turn."""
    for number, slot in enumerate(slots):
        for earlier in (slots[at] for at in reversed(range(number))):
            if earlier.task == slot.task or earlier.end_ms <= slot.asked_ms:
                break
            yield Wait(slot.task, earlier.task, max(earlier.start_ms, slot.asked_ms), earlier.end_ms)
