"""The axes of a design space: how each is typed, shown and written to a column."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any

from compiler.schedule.options import Allocator
from compiler.support import units
from compiler.support.errors import InputError
from compiler.support.quick_classes import dataclass
from compiler.support.text import choose, folded, quoted
from compiler.support.units import Delay
from compiler.target.accelerator import ACCELERATORS
from compiler.target.hardware import MemoryKind
from compiler.target.vela_ini.settings import AREA_KEYS, CHIP_KEYS, KEYS, MEMORY_KINDS, PORT_KEYS, Part
from dse.spec.memories import FIGURES, memory_and_figure
from dse.spec.metrics import BYTES, BYTES_PER_SECOND, HERTZ, SHARE
from dse.spec.sweep import Compiler, Strategy

ACCELERATOR_NAMES = tuple(ACCELERATORS)
# These only pick a step from a staircase. The values of all the other axes make a hardware variant.
PICK_AXES = ("sram", "strategy")
SWITCHES = ("cascading", "overlap", "weight_buffering")
_TRUTH = {"true": True, "yes": True, "on": True, "1": True, "false": False, "no": False, "off": False, "0": False}


def exact_text(value: Any) -> str:
    """Parses back to the same value."""
    match value:
        case bool():
            return str(value).lower()
        case float():
            return f"{value:.15g}"
        case Compiler():
            return value.name
    return str(value)


@dataclass(frozen=True, slots=True)
class Axis:
    name: str
    parse: Callable[[str], Any]
    meaning: str
    show: Callable[[Any], str] = exact_text
    column: str = ""  # if it is not the name
    resource: str | None = None  # the metric that becomes a default objective when this axis varies
    takes_ranges: bool = False
    neutral: Any = None  # the value that means the same as leaving the axis out

    def column_for(self, value: Any) -> str:
        unit = ("_ns" if value.seconds else "_cycles") if isinstance(value, Delay) else ""
        return (self.column or self.name) + unit


def cell_of(value: Any) -> str:
    """An axis value in the unit of its column."""
    return exact_text(units.tidy(value.seconds * 1e9) or value.cycles if isinstance(value, Delay) else value)


def npu_order(name: str) -> tuple[str, int]:
    """By family, and then by size."""
    return ACCELERATORS[name].family.value, ACCELERATORS[name].macs


def parse_switch(text: str) -> bool:
    if folded(text) not in _TRUTH:
        raise InputError(f"{quoted(text)} should be true or false")
    return _TRUTH[folded(text)]


def _parse_accelerator(text: str) -> str:
    spelling = folded(text)
    short = spelling.removeprefix("arm_").removeprefix("ethos").removeprefix("_")
    return choose(
        f"ethos-{short.replace('_', '-')}" if short.startswith("u") else text, ACCELERATOR_NAMES, "accelerator"
    )


def _parse_sram(text: str) -> int | None:
    return None if folded(text) == "auto" else units.parse_size_bytes(text, allow_zero=True)


def _parse_compiler(text: str) -> Compiler:
    if "/" in text or "\\" in text:
        raise InputError(f"give the executable a name, as in {{old_vela: {text}}}")
    return Compiler(choose(text, ("native", "vela"), "compiler"))


def _memory_axes() -> Iterator[Axis]:
    for kind in MemoryKind:
        rate, delay = f"{kind}_bandwidth", f"{kind}_latency"
        column = f"{rate}_bytes_per_s"
        yield Axis(rate, BYTES_PER_SECOND.parse, "bytes a second", BYTES_PER_SECOND.show, column, rate, True)
        yield Axis(delay, units.parse_delay, "NPU cycles, or a time", resource=delay, takes_ranges=True)


def _ini_axes() -> Iterator[Axis]:
    resources = {"core_clock": "clock"}
    for memory, kind in MEMORY_KINDS.items():
        resources |= {f"{memory}_clock_scale": f"{kind}_bandwidth", f"{memory}_ports_used": f"{kind}_bandwidth"}
        resources[f"{memory}_read_latency"] = f"{kind}_latency"
    for key, parse in KEYS[Part.SYSTEM].items():
        if key in CHIP_KEYS:
            continue
        unit = "_hz" if key == "core_clock" else "_bytes" if "burst" in key else ""
        takes_ranges = key not in PORT_KEYS.values() and not key.endswith("max_burst")
        yield Axis(key, parse, "as in a vela.ini", exact_text, key + unit, resources.get(key), takes_ranges)
    for key in AREA_KEYS:
        yield Axis(key, KEYS[Part.MODE][key], "as in a vela.ini")


class _Axes(dict[str, Axis]):
    """It lists the axes of `space`, and also knows those of any named memory."""

    def __missing__(self, name: str) -> Axis:
        if (found := memory_and_figure(name)) is None:
            raise KeyError(name)
        memory, key = found
        figure, resource = FIGURES[key], "memory_size" if key == "size" else None
        column = f"memory_{memory}_{key}{figure.unit}"
        return Axis(name, figure.parse, figure.meaning, figure.show, column, resource, takes_ranges=key != "kind")

    def __contains__(self, name: object) -> bool:
        return super().__contains__(name) or memory_and_figure(str(name)) is not None


AXES = _Axes(
    (axis.name, axis)
    for axis in (
        Axis(
            "compiler", _parse_compiler, "native, vela, {NAME: PATH} of a Vela, or {NAME: {path: PATH, flags: FLAGS}}"
        ),
        Axis("accelerator", _parse_accelerator, "the NPU", lambda name: name[len("ethos-") :].upper(), resource="macs"),
        Axis("system", str, "a built-in memory system, or one from `config`"),
        Axis("memory_mode", str, "a built-in memory mode, or one from `config`"),
        Axis("sram", _parse_sram, "the SRAM's size, or auto", BYTES.show, "sram_budget_bytes", takes_ranges=True),
        Axis("strategy", lambda text: Strategy(choose(text, Strategy, "strategy")), "which schedule to pick"),
        Axis("chip", str, "a chip's name, or all; it fixes the NPU, the clock, the SRAM and the memories"),
        Axis("clock", HERTZ.parse, "of the NPU and its SRAM", HERTZ.show, "clock_hz", "clock", True),
        *_memory_axes(),
        Axis("bus_share", SHARE.parse, "what other masters leave", SHARE.show, "", "bus_share", True, neutral=1.0),
        Axis(
            "allocator",
            lambda text: Allocator(choose(text, Allocator, "allocator")),
            "how tensors get their addresses",
            neutral=Allocator.HILL_CLIMB,
        ),
        *(Axis(switch, parse_switch, "a switch of the scheduler", neutral=True) for switch in SWITCHES),
        Axis("resident_weights", parse_switch, "spare SRAM holds constants for good", neutral=False),
        *_ini_axes(),
    )
)
DEFAULT_SPACE: dict[str, tuple[Any, ...]] = {
    "compiler": (Compiler("native"),),
    "accelerator": tuple(name for name in ACCELERATORS if "u55" in name),
    "system": (None,),
    "memory_mode": (None,),
    "sram": (None,),
    "strategy": (Strategy.PERFORMANCE,),
}
AXIS_ALIASES = {
    "accelerator_config": "accelerator",
    "system_config": "system",
    "arena_cache_size": "sram",
    "optimise": "strategy",
    "tensor_allocator": "allocator",
}
