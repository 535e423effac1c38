"""The names that a spec or a flag may use."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from functools import partial

from compiler.support.errors import InvalidTargetError
from compiler.support.units import format_rate, format_size
from compiler.target.accelerator import ACCELERATORS, BUSES
from compiler.target.catalogue import Catalogue
from compiler.target.platform import build_platform
from compiler.target.systems import DEFAULT_NAMES
from compiler.target.vela_ini.settings import AREA_KEYS, Part, Section
from dse.report.console import open_console, printable
from dse.report.wording import describe_platform
from dse.spec.axes import ACCELERATOR_NAMES
from dse.spec.chips.chip import Chip
from dse.zoo.catalogue import ZOO


def print_listing(topics: Iterable[str], catalogue: Catalogue, chips: Iterable[Chip]) -> None:
    listings: dict[str, Callable[[Catalogue], Iterator[str]]] = {
        "chips": partial(_chips, chips),
        "accelerators": _accelerators,
        "systems": _systems,
        "modes": _modes,
        "zoo": _zoo,
    }
    console = open_console()
    for index, topic in enumerate(topics):
        console.print("\n" * bool(index) + topic.capitalize(), style="bold")
        for line in listings[topic](catalogue):
            console.print(printable(f"  {line}"))


def _chips(chips: Iterable[Chip], catalogue: Catalogue) -> Iterator[str]:
    for chip in chips:
        accelerator = ACCELERATORS[chip.accelerator]
        system = catalogue.chosen(Part.SYSTEM, chip.system, accelerator.family)
        clock_hz = chip.clock_hz or build_platform(accelerator.bus, system, catalogue.both_ports)[0].clock_hz
        yield f"{chip.name:20} {chip.description}".rstrip()
        clock, sram = format_rate(clock_hz, "Hz"), format_size(chip.sram_bytes)
        yield f"  {chip.accelerator} at {clock}, {sram} SRAM, {system.name}"
        for memory in chip.memories:
            size = f"{format_size(memory.size_bytes)} " if memory.size_bytes else ""
            yield f"  {memory.name}: {size}{memory.kind}, {format_rate(memory.bytes_per_s, 'B/s')}"
        yield from (f"  {text}" for text in (chip.source and f"from {chip.source}", chip.caveat) if text)


def _accelerators(_: Catalogue) -> Iterator[str]:
    for name in ACCELERATOR_NAMES:
        yield f"{name:15} defaults: {', '.join(DEFAULT_NAMES[ACCELERATORS[name].family])}"


def _systems(catalogue: Catalogue) -> Iterator[str]:
    for system in _sections(catalogue, Part.SYSTEM):
        family = _likely_family(system.name)
        yield f"{system.name}, on a {family.upper()}"
        try:
            yield f"  {describe_platform(build_platform(BUSES[family], system, catalogue.both_ports)[0])}"
        except InvalidTargetError as error:
            yield f"  {error}"
        yield f"  {system.origin}"
        if system.caveat:
            yield f"  {system.caveat}"


def _likely_family(name: str) -> str:
    """Only for showing: a system gives its bandwidth as a multiple of the bus, whose width is the NPU's."""
    return next((family for family in BUSES if family in name.lower()), "u55")


def _modes(catalogue: Catalogue) -> Iterator[str]:
    for mode in _sections(catalogue, Part.MODE):
        ports = [f"{key.split('_')[0]} on {mode.settings[key]}" for key in AREA_KEYS if key in mode.settings]
        size_bytes = mode.settings.get("arena_cache_size")
        yield f"{mode.name:21} {', '.join(ports if size_bytes is None else [*ports, format_size(size_bytes)])}"


def _zoo(_: Catalogue) -> Iterator[str]:
    for name, model in ZOO.items():
        yield f"zoo:{name:13} {', '.join(f'{key} {value.default:g}' for key, value in model.parameters.items())}"
        yield f"  {model.description}"


def _sections(catalogue: Catalogue, part: Part) -> list[Section]:
    return [catalogue.section(part, name) for name in catalogue.names(part)]
