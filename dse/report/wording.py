"""Phrases that several reports share."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from compiler.simulator.timing.accuracy import MeasuredError
from compiler.support.units import format_rate
from compiler.target.hardware import MemoryKind
from compiler.target.named_memory import NamedMemory
from compiler.target.platform import Platform
from dse.designs.design import Design
from dse.designs.estimate_errors import VELA_U85_ERROR, design_accuracy

if TYPE_CHECKING:
    from dse.spec.variants import Variant

MEMORY_NAMES = {MemoryKind.SRAM: "SRAM", MemoryKind.FLASH: "flash", MemoryKind.DRAM: "DRAM"}
UNUSED = "unused"  # for a setting of a memory that a design lacks
_BYTE_COUNT = re.compile(r"(?<=needs )\d+(?= bytes)|(?<=and has )\d+|(?<=: )\d+(?= too few)")
_VELA_NOTE = (
    f"Ethos-U85 cycles are Vela's estimates: typically {VELA_U85_ERROR.median_percent:g}% off published"
    f" measurements (worst {VELA_U85_ERROR.worst_percent:g}%)."
)


def accuracy_note(design: Design) -> str:
    accuracy = design_accuracy(design)
    return accuracy.note if accuracy else _VELA_NOTE


def error_text(design: Design) -> str:
    """The typical and the worst error of times on systems like this design's."""
    error = _error_of(design)
    return f"{error.median_percent:.0f}%, {error.worst_percent:.0f}%"


def error_sentence(design: Design) -> str:
    accuracy, error = design_accuracy(design), _error_of(design)
    return (
        f"{'A' if accuracy and accuracy.is_checked else 'No'} board has checked this system. On those of its kind,"
        f" times were typically off by {error.median_percent:.0f}%, and at worst by {error.worst_percent:.0f}%."
    )


def _error_of(design: Design) -> MeasuredError:
    accuracy = design_accuracy(design)
    return accuracy.error if accuracy else VELA_U85_ERROR


def readable(reason: str) -> str:
    """With separators in its counts of bytes, which the tables and JSON leave out for the sake of programs."""
    return _BYTE_COUNT.sub(lambda found: f"{int(found[0]):,}", reason)


def accuracy_notes(designs: Iterable[Design]) -> list[str]:
    """One for each kind of system among the designs. If they differ, each begins with its systems' names."""
    names: dict[str | None, dict[str, None]] = {}
    notes: dict[str | None, str] = {}
    for design in designs:
        accuracy = design_accuracy(design)
        kind = accuracy.kind if accuracy else None
        names.setdefault(kind, {})[design.variant.values["system"]] = None
        notes[kind] = max(notes.get(kind, ""), accuracy_note(design), key=len)  # a U85's says more
    return [f"{', '.join(names[kind])}: {note}" if len(notes) > 1 else note for kind, note in notes.items()]


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def memory_labels(variant: Variant) -> list[str]:
    """In the order of `Platform.memories`."""
    assert variant.platform is not None
    return _labels(variant.platform, variant.memories)


def _labels(platform: Platform, named: Sequence[NamedMemory]) -> list[str]:
    by_kind = [MEMORY_NAMES[memory.kind] for memory in platform.memories]
    return [by_kind[0], *(memory.name for memory in named)] if named else by_kind


def describe_platform(platform: Platform, named: Sequence[NamedMemory] = ()) -> str:
    parts = [format_rate(platform.clock_hz, "Hz")]
    for memory, name in zip(platform.memories, _labels(platform, named), strict=True):
        rate = format_rate(memory.bytes_per_cycle * platform.clock_hz, "B/s")
        parts.append(f"{name} {rate} ({memory.read_latency_cycles / platform.clock_hz * 1e9:.4g} ns)")
    return ", ".join(parts)
