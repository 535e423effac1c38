"""Parts of a run's files that its workers have made already."""

from __future__ import annotations

import zlib
from dataclasses import field

from compiler.support.quick_classes import dataclass
from dse.spec.variants import Position

ProgramName = tuple[str, str, str, int]  # its workload, its id, the key of its record, and its step there


@dataclass(frozen=True, slots=True, kw_only=True)
class ReadyRows:
    """They hold for the spec that was swept, and for whole variants. What is not here is made when it is needed."""

    entries: dict[Position, str] = field(default_factory=dict)  # of the summary, as JSON
    points: dict[Position, bytes] = field(default_factory=dict)  # packed lines of points.csv
    layers: dict[ProgramName, bytes] = field(default_factory=dict)  # of layers.csv

    def update(self, more: ReadyRows) -> None:
        self.entries.update(more.entries)
        self.points.update(more.points)
        self.layers.update(more.layers)


def packed(text: bytes) -> bytes:
    """A million points would otherwise take 400 MiB."""
    return zlib.compress(text, 1)


def unpacked(rows: bytes) -> bytes:
    return zlib.decompress(rows)
