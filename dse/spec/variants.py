"""Hardware variants: one value of every axis but the SRAM's size and the strategy."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from itertools import product
from typing import Any

from compiler.schedule.options import Options, Store
from compiler.support.errors import InvalidTargetError
from compiler.support.quick_classes import dataclass, replace
from compiler.support.units import tidy
from compiler.target.accelerator import ACCELERATORS, Bus
from compiler.target.hardware import Memory, MemoryKind, MemoryMode
from compiler.target.named_memory import NamedMemory, in_port_order, with_memories
from compiler.target.platform import Platform
from compiler.target.resolve import platform_with_notes
from compiler.target.uses import HardwareUse
from compiler.target.vela_ini.settings import KEYS, MEMORY_KINDS, SRAM_LIMIT_KEY, Part, Section
from dse.spec.axes import PICK_AXES, SWITCHES
from dse.spec.chips.chip import Chip
from dse.spec.memories import FIGURES, axis_name, memories_at
from dse.spec.sweep import Compiler, Spec

Position = tuple[int, ...]  # an index into each of `variant_axes`


@dataclass(frozen=True, slots=True, kw_only=True, eq=False)
class Variant:
    position: Position
    values: Mapping[str, Any]  # by axis, with the default system and memory mode filled in
    platform: Platform | None  # what the NPU gets of it; None if no such hardware exists
    memories: tuple[NamedMemory, ...] = ()  # as `platform.memories[1:]`; empty if it has the system's one
    chip: Chip | None = None
    why_invalid: str
    sram_limit_bytes: int | None  # no program may need more, whatever the budget
    options: Options
    notes: tuple[str, ...]
    # With named memories, once the constants are placed: those of each workload, by its name.
    stores: Mapping[str, tuple[Store, ...]] | None = None
    why_too_small: str = ""  # if the named memories cannot hold the constants
    estimator: str = "replay"  # whose count of cycles the designs have; "vela" for a U85 in a run of an early release

    @property
    def has_resident_weights(self) -> bool:
        """With everything in SRAM, there is nothing left to copy there."""
        is_asked = bool(self.values.get("resident_weights"))
        return is_asked and self.has_further_regions and self.platform is not None and bool(self.platform.external)

    @property
    def has_further_regions(self) -> bool:
        """Without them, a model's constants are neither split among memories nor resident."""
        return self.platform is not None and HardwareUse.FURTHER_REGIONS not in self.platform.lacks

    @property
    def compiler(self) -> Compiler:
        compiler: Compiler = self.values["compiler"]
        return compiler

    @property
    def accelerator(self) -> str:
        return str(self.values["accelerator"])

    @property
    def family(self) -> str:
        return ACCELERATORS[self.accelerator].family.value

    @property
    def macs(self) -> int:
        return ACCELERATORS[self.accelerator].macs

    def usable_sram_bytes(self, budget_bytes: int) -> int:
        return budget_bytes if self.sram_limit_bytes is None else min(budget_bytes, self.sram_limit_bytes)


def variant_axes(spec: Spec) -> dict[str, tuple[Any, ...]]:
    return {name: values for name, values in spec.space.items() if name not in PICK_AXES}


def listed_budgets_bytes(spec: Spec, variant: Variant) -> tuple[int, ...]:
    """The SRAM's sizes, as the spec or the chip gives them. There are none under `sram: auto`."""
    if spec.space["sram"] != (None,):
        return spec.space["sram"]
    return (variant.chip.sram_bytes,) if variant.chip and spec.chips else ()


def count_variants(spec: Spec) -> int:
    return math.prod(len(values) for values in variant_axes(spec).values())


def every_variant(spec: Spec) -> Iterator[Variant]:
    for position in product(*(range(len(values)) for values in variant_axes(spec).values())):
        yield variant_at(spec, position)


def variant_at(spec: Spec, position: Position) -> Variant:
    axes = variant_axes(spec)
    return variant_of(spec, {name: axes[name][index] for name, index in zip(axes, position, strict=True)}, position)


def variant_of(spec: Spec, values: Mapping[str, Any], position: Position = ()) -> Variant:
    """The values need not lie in the spec's space. Where they name a chip, it gives what they leave open."""
    chip = spec.chips.get(values.get("chip", ""))
    if chip:
        values = {**values, **{name: value for name, value in chip.axis_values.items() if values[name] is None}}
    accelerator = ACCELERATORS[values["accelerator"]]
    family = accelerator.family.value
    system = _section(spec, Part.SYSTEM, values["system"], values)
    mode = _section(spec, Part.MODE, values["memory_mode"], values)
    platform: Platform | None = None
    notes: tuple[str, ...] = ()
    memories: tuple[NamedMemory, ...] = ()
    why_invalid = ""
    try:
        named, notes = platform_with_notes(family, system, mode)
        memories = _memories(spec, values, chip, named.mode)
        _check_compiler(values, memories, named)
        clock = {"clock": chip.clock_hz} if chip and chip.clock_hz else {}
        platform = overridden(named, {**clock, **values}, memories, accelerator.bus)
    except InvalidTargetError as error:
        why_invalid = str(error)
    return Variant(
        position=position,
        values={**values, "system": system.name, "memory_mode": mode.name},
        platform=platform,
        memories=memories if platform else (),
        chip=chip,
        why_invalid=why_invalid,
        sram_limit_bytes=_sram_limit_bytes(spec, system, mode, platform),
        options=Options(steps=spec.steps, **{key: values[key] for key in ("allocator", *SWITCHES) if key in values}),
        notes=(*notes, f"{chip.name}: {chip.caveat}") if chip and chip.caveat else notes,
    )


def with_figure(spec: Spec, variant: Variant, index: int, figure: str, value: Any) -> Variant:
    """With another bandwidth, latency or number of reads in flight in one of `Platform.memories`.

    Constants stay where they were placed.
    """
    assert variant.platform is not None
    platform, kind = variant.platform, variant.platform.memories[index].kind
    if not variant.memories:
        reads = [f"{name}_max_reads" for name in MEMORY_KINDS if MEMORY_KINDS[name] is kind]
        axes = reads if figure == "reads_in_flight" else [f"{kind}_{figure}"]
        return variant_of(spec, {**variant.values, **dict.fromkeys(axes, value)})
    memories = list(variant.memories)
    memories[index - 1] = replace(memories[index - 1], **{FIGURES[figure].field: value})
    values = {**variant.values, axis_name(memories[index - 1].name, figure): value}
    changed = overridden(platform, values, memories, ACCELERATORS[variant.accelerator].bus)
    return replace(variant, values=values, memories=tuple(memories), platform=replace(changed, sram=platform.sram))


def _memories(spec: Spec, values: Mapping[str, Any], chip: Chip | None, mode: MemoryMode) -> tuple[NamedMemory, ...]:
    """Vela knows one memory behind the second port, so of a chip's it gets the one asked for, or the first."""
    if chip is None:
        return in_port_order(memories_at(values), mode)
    memories = in_port_order(chip.memories, mode)
    if values["compiler"].is_native:
        return memories
    asked = {name for workload in spec.workloads for name in workload.weights_in}
    return in_port_order([memory for memory in memories if memory.name in asked], mode) or memories[:1]


def _check_compiler(values: Mapping[str, Any], memories: Sequence[NamedMemory], platform: Platform) -> None:
    if values["compiler"].is_native or platform.external is None:
        return
    if values.get("resident_weights"):
        raise InvalidTargetError("only our own compiler keeps weights resident")
    if len(memories) > 1:
        raise InvalidTargetError("only our own compiler places constants among several memories")


def _sram_limit_bytes(spec: Spec, system: Section, mode: Section, platform: Platform | None) -> int | None:
    """Sizes that the spec lists take the place of a file's arena_cache_size, but never of the system's limit."""
    limits = [system.settings.get(SRAM_LIMIT_KEY)]
    if platform and platform.mode is MemoryMode.DEDICATED_SRAM and spec.has_auto_sram:
        limits.append(spec.catalogue.stated_cache_bytes(system, mode))
    return min((limit for limit in limits if limit is not None), default=None)


def _section(spec: Spec, part: Part, name: str | None, values: Mapping[str, Any]) -> Section:
    section = spec.catalogue.chosen(part, name, ACCELERATORS[values["accelerator"]].family.value)
    return replace(section, settings={**section.settings, **{key: values[key] for key in values if key in KEYS[part]}})


def overridden(platform: Platform, values: Mapping[str, Any], memories: Sequence[NamedMemory], bus: Bus) -> Platform:
    clock_hz = values.get("clock", platform.clock_hz)
    external = platform.external and _retimed(platform.external, clock_hz / platform.clock_hz)
    platform = with_memories(replace(platform, clock_hz=clock_hz, external=external), memories, bus)
    return replace(
        platform,
        sram=_adjusted(platform.sram, values, clock_hz),
        external=platform.external and _adjusted(platform.external, values, clock_hz),
        further=tuple(_adjusted(memory, values, clock_hz) for memory in platform.further),
    )


def _retimed(memory: Memory, speed_up: float) -> Memory:
    """Keeps its bytes a second and its nanoseconds under another NPU clock."""
    return replace(
        memory,
        bytes_per_cycle=memory.bytes_per_cycle / speed_up,
        read_latency_cycles=tidy(memory.read_latency_cycles * speed_up),
        write_latency_cycles=tidy(memory.write_latency_cycles * speed_up),
    )


def _adjusted(memory: Memory, values: Mapping[str, Any], clock_hz: float) -> Memory:
    if (delay := values.get(f"{memory.kind}_latency")) is not None:
        cycles = delay.in_cycles(clock_hz)
        writes = memory.write_to_read_latency  # so that naming a system's own latency changes nothing
        memory = replace(memory, read_latency_cycles=cycles, write_latency_cycles=tidy(cycles * writes))
    rate = values.get(f"{memory.kind}_bandwidth")
    bytes_per_cycle = rate / clock_hz if rate else memory.bytes_per_cycle
    return replace(memory, bytes_per_cycle=tidy(bytes_per_cycle * values.get("bus_share", 1.0)))


def resources_of(variant: Variant) -> dict[str, float]:
    """The metrics that the hardware alone sets. A memory that is neither used nor on an axis counts as zero.

    Several of one kind add up their bandwidths, and have their mean latency.
    """
    platform, values = variant.platform, variant.values
    if platform is None:
        return {"macs": variant.macs}
    share = values.get("bus_share", 1.0)
    resources = {"macs": variant.macs, "clock": platform.clock_hz, "bus_share": share}
    resources["memory_size"] = sum(memory.size_bytes or 0 for memory in variant.memories)
    for kind in MemoryKind:
        memories = [memory for memory in platform.memories if memory.kind is kind]
        # Nine digits, so that the rounding of bytes per cycle does not tell equal memories apart.
        rate = float(f"{sum(memory.bytes_per_cycle for memory in memories) * platform.clock_hz / share:.9g}")
        resources[f"{kind}_bandwidth"] = values.get(f"{kind}_bandwidth", rate)
        delay = values.get(f"{kind}_latency")
        cycles = sum(memory.read_latency_cycles for memory in memories) / max(len(memories), 1)
        cycles = delay.in_cycles(platform.clock_hz) if delay else cycles
        resources[f"{kind}_latency"] = float(f"{cycles / platform.clock_hz * 1e9:.9g}")
    return resources
