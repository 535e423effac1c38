"""Tells a checker which of a program's results are tensors of the source model."""

from __future__ import annotations

from compiler.codegen.streams import Program
from compiler.formats.tflite.model import Metadata
from compiler.lowering.lower import Lowered
from compiler.schedule.schedule import Schedule


def layer_map_metadata(lowered: Lowered, schedule: Schedule, program: Program) -> tuple[Metadata, ...]:
    return ()


def layer_map_bytes(lowered: Lowered) -> int:
    """The most that the entries add to the file, with their names and tables, apart from the operations."""
    return 0


def layer_map_launch_bytes(lowered: Lowered, operation_count: int) -> int:
    """What the operations of one schedule add to `layer_map_bytes`."""
    return 0
