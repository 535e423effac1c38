"""The figures of named memories. Each is an axis, whose name is the memory's and the figure's: `mram size`."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, NamedTuple

from compiler.support import units
from compiler.support.errors import InputError
from compiler.support.quick_classes import replace
from compiler.support.text import choose, quoted
from compiler.target.named_memory import DeviceKind, NamedMemory, typical_memory
from compiler.target.vela_ini.settings import KEYS, Part
from dse.spec.metrics import BYTES, BYTES_PER_SECOND, MILLIWATTS, SQUARE_MM

_LONGEST_BURST_BYTES = 4096  # no AXI transaction crosses such a boundary


class Figure(NamedTuple):
    field: str  # of NamedMemory
    parse: Callable[[str], Any]
    show: Callable[[Any], str]
    unit: str  # ends its column's name
    meaning: str


def _parse_kind(text: str) -> DeviceKind:
    return DeviceKind(choose(text, DeviceKind, "kind of memory"))


def _parse_burst(text: str) -> int:
    size_bytes = units.parse_size_bytes(text)
    if size_bytes > _LONGEST_BURST_BYTES:
        raise InputError(f"{quoted(text)} is more than the longest burst, {_LONGEST_BURST_BYTES} bytes")
    return size_bytes


_parse_energy = partial(units.parse_number, allow_zero=True)

FIGURES = {
    "kind": Figure("kind", _parse_kind, str, "", "Gives the figures that are left out. Default: the memory's name."),
    "size": Figure("size_bytes", units.parse_size_bytes, BYTES.show, "_bytes", "Default: as large as is needed."),
    "bandwidth": Figure(
        "bytes_per_s", BYTES_PER_SECOND.parse, BYTES_PER_SECOND.show, "_bytes_per_s", "Such as 400 MB/s."
    ),
    "latency": Figure("latency", units.parse_delay, str, "", "Of a read: a time, or NPU cycles."),
    "burst": Figure("burst_bytes", _parse_burst, BYTES.show, "_bytes", "A shorter read costs as much as this."),
    "reads_in_flight": Figure(
        "reads_in_flight", units.parse_count, str, "", "Default: the most that the NPU asks for."
    ),
    "longest_burst": Figure(
        "longest_burst_bytes", KEYS[Part.SYSTEM]["Dram_max_burst"], BYTES.show, "_bytes", "Default: 8 beats."
    ),
    "pj_per_byte": Figure("pj_per_byte", _parse_energy, "{:g}".format, "", "The energy of a read or a write."),
    "standby": Figure("standby_mw", MILLIWATTS.parse, MILLIWATTS.show, "_mw", "The power that it always draws."),
    "area": Figure("area_mm2", SQUARE_MM.parse, SQUARE_MM.show, "_mm2", "What it, or its interface, costs of the die."),
}


def axis_name(memory: str, figure: str) -> str:
    return f"{memory} {figure}"


def memory_and_figure(axis: str) -> tuple[str, str] | None:
    """None for an axis of anything else."""
    memory, _, figure = axis.rpartition(" ")
    return (memory, figure) if memory and figure in FIGURES else None


def by_memory(values: Mapping[str, Any]) -> dict[str, dict[str, Any]]:
    """The entries of the memories' axes, by memory and figure."""
    memories: dict[str, dict[str, Any]] = {}
    for axis, value in values.items():
        if found := memory_and_figure(axis):
            memories.setdefault(found[0], {})[found[1]] = value
    return memories


def memories_at(values: Mapping[str, Any]) -> tuple[NamedMemory, ...]:
    """Given one value of each axis."""
    return tuple(
        replace(typical_memory(name, figures["kind"]), **{FIGURES[key].field: figures[key] for key in figures})
        for name, figures in by_memory(values).items()
    )
