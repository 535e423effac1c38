"""Parts of a run's files that its workers have made already."""

from __future__ import annotations

from dataclasses import field

from compiler.support.quick_classes import dataclass
from dse.spec.variants import Position

ProgramName = tuple[str, str, str, int]  # its workload, its id, the key of its record, and its step there


@dataclass(frozen=True, slots=True, kw_only=True)
class ReadyRows:
    """They hold for the spec that was swept, and for whole variants. What is not here is made when it is needed.

    The lines are compressed, since those of a million points take 400 MiB.
    """

    entries: dict[Position, str] = field(default_factory=dict)  # of the summary, as JSON
    points: dict[Position, bytes] = field(default_factory=dict)  # lines of points.csv
    layers: dict[ProgramName, bytes] = field(default_factory=dict)  # of layers.csv

    def update(self, more: ReadyRows) -> None:
        self.entries.update(more.entries)
        self.points.update(more.points)
        self.layers.update(more.layers)
