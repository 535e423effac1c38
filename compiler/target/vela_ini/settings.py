"""The keys of a vela.ini, and the named sections that hold them."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from enum import StrEnum
from functools import partial
from typing import Any

from compiler.support.errors import InputError
from compiler.support.quick_classes import dataclass
from compiler.support.text import choose, quoted
from compiler.support.units import parse_clock_hz, parse_count, parse_delay, parse_number, parse_size_bytes
from compiler.target.hardware import MemoryKind, MemoryMode
from compiler.target.named_memory import DeviceKind
from compiler.target.uses import parse_uses

MEMORY_KINDS = {
    "Sram": MemoryKind.SRAM,
    "Dram": MemoryKind.DRAM,
    "OnChipFlash": MemoryKind.FLASH,
    "OffChipFlash": MemoryKind.FLASH,
}
PORT_KEYS = {"Axi0": "axi0_port", "Axi1": "axi1_port"}
AREA_KEYS = ("const_mem_area", "arena_mem_area", "cache_mem_area")
SRAM_LIMIT_KEY = "sram_limit"  # ours: all the SRAM that a chip gives its NPU
BUS_WIDTH_KEY = "bus_width"  # ours: the bytes that the clock scales multiply, if not those of the NPU's port
DEVICE_KEY = "axi1_device"  # ours: what the second memory is, for its energy and its cost
LACKS_KEY = "lacks"  # ours: the uses of the hardware that programs must do without
CHIP_KEYS = (SRAM_LIMIT_KEY, BUS_WIDTH_KEY, DEVICE_KEY, LACKS_KEY)  # facts about a chip, which no sweep varies
# Arm's name for each mode, and the port of each area.
STANDARD_MODES = {
    MemoryMode.SRAM_ONLY: ("Sram_Only", ("Axi0", "Axi0", "Axi0")),
    MemoryMode.SHARED_SRAM: ("Shared_Sram", ("Axi1", "Axi0", "Axi0")),
    MemoryMode.DEDICATED_SRAM: ("Dedicated_Sram", ("Axi1", "Axi1", "Axi0")),
}

Settings = Mapping[str, Any]  # by key as Vela spells it; the values are what the key's parser returns
Parser = Callable[[str], Any]


class Part(StrEnum):
    SYSTEM = "System_Config"
    MODE = "Memory_Mode"


@dataclass(frozen=True, slots=True, kw_only=True)
class Section:
    """With everything that it inherits."""

    name: str
    settings: Settings
    origin: str  # file and line, or the source of a built-in one
    caveat: str = ""  # of a built-in one: what does not come from its source


def _within(parse: Parser, least: float, most: float) -> Parser:
    """Far beyond any hardware, but near enough for a count of cycles to fit in 64 bits."""

    def checked(text: str) -> Any:
        value = parse(text)
        if not least <= value <= most:
            raise InputError(f"{quoted(text)} is out of range; it must lie from {least:g} to {most:,}")
        return value

    return checked


def _parse_longest_burst(text: str) -> int:
    burst_bytes = parse_size_bytes(text)
    if burst_bytes not in (64, 128, 256):
        raise InputError(f"the driver's longest burst is 64, 128 or 256 bytes, not {burst_bytes}")
    return burst_bytes


def _memory_keys(memory: str) -> dict[str, Parser]:
    read_only = MEMORY_KINDS[memory] is MemoryKind.FLASH
    return {
        f"{memory}_clock_scale": _within(parse_number, 1e-9, 10_000),
        f"{memory}_ports_used": _within(parse_count, 1, 64),
        f"{memory}_burst_length": _within(parse_size_bytes, 1, 65_536),
        f"{memory}_read_latency": parse_delay,
        f"{memory}_write_latency": parse_delay,
        f"{memory}_max_reads": parse_count,
        f"{memory}_max_writes": partial(parse_count, allow_zero=read_only),
        f"{memory}_max_burst": _parse_longest_burst,  # ours
    }


KEYS: Mapping[Part, Mapping[str, Parser]] = {
    Part.SYSTEM: {
        "core_clock": parse_clock_hz,
        **{key: partial(choose, names=MEMORY_KINDS, what="memory") for key in PORT_KEYS.values()},
        **{key: parser for memory in MEMORY_KINDS for key, parser in _memory_keys(memory).items()},
        # Ours: the time that the driver adds to each inference. Vela ignores keys that it does not know.
        "inference_overhead": parse_delay,
        SRAM_LIMIT_KEY: parse_size_bytes,
        LACKS_KEY: parse_uses,
        BUS_WIDTH_KEY: _within(parse_size_bytes, 1, 128),
        DEVICE_KEY: lambda text: DeviceKind(choose(text, DeviceKind, "device")),
    },
    Part.MODE: {
        **{key: partial(choose, names=PORT_KEYS, what="port") for key in AREA_KEYS},
        "arena_cache_size": partial(parse_size_bytes, allow_zero=True),
    },
}
