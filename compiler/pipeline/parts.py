"""A model's other subgraphs. Each has a staircase of its own, and a step of the model picks one step of each."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from compiler.frontends.container import Container, Part
from compiler.pipeline.joining import fastest_within, joined_step, repeated, thinned
from compiler.pipeline.results import SharedArena, Staircase, Step
from compiler.schedule.options import Options
from compiler.support.quick_classes import dataclass, replace

_MOST_CHOICES = 8


class CompiledPart(NamedTuple):
    part: Part
    staircase: Staircase
    export: Callable[[int, SharedArena | None], bytes]


@dataclass(frozen=True, slots=True, eq=False)
class PartChoice:
    container: Container  # of the whole model
    picks: tuple[tuple[CompiledPart, int], ...]

    def packed(self, cache_offset: int = 0) -> Container:
        """A part's tensors move with its scratch, but its addresses in a dedicated SRAM are in its commands."""
        files = {}
        for compiled, index in self.picks:
            size_bytes = compiled.staircase.steps[index].footprint.arena_bytes
            moved = SharedArena(size_bytes, size_bytes, cache_offset=cache_offset) if cache_offset else None
            files[compiled.part.number] = compiled.export(index, moved)
        return self.container.with_parts(files)

    def joined(self, main: Step) -> Step:
        """`main` has the footprint of the whole file."""
        steps = [repeated(compiled.staircase.steps[index], compiled.part.runs) for compiled, index in self.picks]
        return joined_step([main, *steps], main.footprint, [0, *(each.part.first_source for each, _ in self.picks)])


def part_options(options: Options) -> Options:
    """A part lies in the model's file, runs whole, and may overwrite its inputs, which are copies."""
    stores = tuple(replace(store, room_bytes=None) for store in options.stores[:1])
    return replace(options, stores=stores, resident_weights=False, interruptible=False, preserve_inputs=False)


def part_choices(container: Container, parts: Sequence[CompiledPart]) -> Iterator[PartChoice]:
    """From the smallest of each to the fastest of each, as one budget for all of them would pick."""
    sizes = [[step.footprint.arena_cache_bytes(each.staircase.mode) for step in each.staircase.steps] for each in parts]
    budgets = sorted({size_bytes for own in sizes for size_bytes in own})
    picks = dict.fromkeys(
        tuple(fastest_within(each.staircase, max(budget, min(own))) for each, own in zip(parts, sizes, strict=True))
        for budget in budgets
    )
    for indices in thinned(list(picks), _MOST_CHOICES):
        yield PartChoice(container, tuple(zip(parts, indices, strict=True)))
