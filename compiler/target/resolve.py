"""From the names that a user gives to the hardware that the compiler sees."""

from __future__ import annotations

from collections.abc import Iterable
from os import PathLike

from compiler.support.quick_classes import dataclass
from compiler.target.accelerator import BUSES, Accelerator, accelerator_named
from compiler.target.catalogue import Catalogue, read_catalogue
from compiler.target.hardware import Hardware, MemoryMode
from compiler.target.platform import Platform, build_platform
from compiler.target.vela_ini.reader import names_in
from compiler.target.vela_ini.settings import SRAM_LIMIT_KEY, Part, Section


@dataclass(frozen=True, slots=True, kw_only=True)
class Target:
    accelerator: Accelerator
    platform: Platform
    system: str
    memory_mode: str
    arena_cache_size: int | None  # bytes, if the memory mode gives a size
    sram_limit_bytes: int | None  # if the system is a chip that has only so much
    stated_cache_bytes: int | None  # if the SRAM is dedicated, and one of the user's files gives its size
    notes: tuple[str, ...]  # the defaults that were assumed, and warnings

    @property
    def clock_hz(self) -> float:
        return self.platform.clock_hz

    @property
    def hardware(self) -> Hardware:
        return hardware_of(self.accelerator, self.platform)

    @property
    def most_sram_bytes(self) -> int | None:
        """For a caller that gives no budget, and wants every program that the hardware can hold."""
        return min(
            (size for size in (self.sram_limit_bytes, self.stated_cache_bytes) if size is not None), default=None
        )


def hardware_of(accelerator: Accelerator, platform: Platform) -> Hardware:
    sram_ports, external_ports = (group.ports for group in accelerator.port_groups)
    return Hardware(
        accelerator=accelerator,
        sram=platform.sram,
        external=platform.external,
        mode=platform.mode,
        further=platform.further,
        lacks=platform.lacks,
        ports_used=(min(platform.ports_used[0], sram_ports), min(platform.ports_used[1], external_ports)),
    )


def resolve_target(
    accelerator: str,
    system: str | None = None,
    memory_mode: str | None = None,
    config_files: Iterable[str | PathLike[str]] = (),
) -> Target:
    """Raises InputError, or InvalidTargetError if no such hardware exists."""
    npu = accelerator_named(accelerator)
    return target_in(read_catalogue(config_files), npu, system, memory_mode)


def target_in(catalogue: Catalogue, npu: Accelerator, system: str | None, memory_mode: str | None) -> Target:
    system_section = catalogue.chosen(Part.SYSTEM, system, npu.family)
    mode_section = catalogue.chosen(Part.MODE, memory_mode, npu.family)
    platform, notes = platform_with_notes(npu.family, system_section, mode_section)
    if memory_mode is None:
        notes += default_mode_notes(catalogue, mode_section.name)
    is_dedicated = platform.mode is MemoryMode.DEDICATED_SRAM
    return Target(
        accelerator=npu,
        platform=platform,
        system=system_section.name,
        memory_mode=mode_section.name,
        arena_cache_size=mode_section.settings.get("arena_cache_size"),
        sram_limit_bytes=system_section.settings.get(SRAM_LIMIT_KEY),
        stated_cache_bytes=catalogue.stated_cache_bytes(system_section, mode_section) if is_dedicated else None,
        notes=catalogue.warnings + notes,
    )


def platform_with_notes(family: str, system: Section, mode: Section) -> tuple[Platform, tuple[str, ...]]:
    bus = BUSES[family]
    platform, assumptions = build_platform(bus, system, mode)
    notes = list(assumptions)
    notes += [
        f"{system.name}: its {memory.kind} gives {memory.bytes_per_cycle:g} bytes a cycle, "
        f"but an Ethos-{family.upper()}'s port moves only {bus.beat_bytes}"
        for memory in platform.memories
        if not bus.joins_ports and memory.bytes_per_cycle > bus.beat_bytes
    ]
    if not bus.writes_externally and platform.mode is MemoryMode.DEDICATED_SRAM:
        notes.append(
            f"{mode.name}: an Ethos-{family.upper()} cannot write through its second port; "
            "DRAM must be behind the first"
        )
    if platform.mode is MemoryMode.SRAM_ONLY and "only" not in mode.name.casefold():
        notes.append(f"{mode.name}: its ports put everything in SRAM, the constants too")
    return platform, tuple(notes)


def default_mode_notes(catalogue: Catalogue, mode: str) -> tuple[str, ...]:
    """For a user whose files define several modes, and who named none."""
    names = names_in(catalogue.from_files.items(), Part.MODE)
    if not names or mode in names:
        return ()
    return (f"no {Part.MODE} was named, so the built-in {mode} is used and not {' or '.join(names[:3])}",)
