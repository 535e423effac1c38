"""Compiles the probe's programs for a board."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from compiler.formats.tflite.reader import read_tflite
from compiler.formats.tflite.writer import BUFFER_ALIGNMENT
from compiler.pipeline.compiled import needs_of
from compiler.pipeline.results import SharedArena
from compiler.pipeline.staircase import compile_staircase
from compiler.pipeline.uses import uses_in
from compiler.schedule.options import Options
from compiler.support.arithmetic import round_up
from compiler.support.quick_classes import replace
from compiler.target.accelerator import Accelerator
from compiler.target.hardware import Hardware, Memory, MemoryKind, MemoryMode
from compiler.target.uses import HardwareUse, HardwareUses, uses_of
from dse.calibration.program_names import CONTROL, check_name, timing_name
from dse.probe.checks import CHECKS, control
from dse.probe.timings import TIMINGS

_STEPS = 6
_AMPLE_FILE_BYTES = 8 << 10
# What a check does must not depend on the board's memories, and a program for a shared SRAM runs on any.
_SRAM = Memory(
    kind=MemoryKind.SRAM,
    bytes_per_cycle=8,
    burst_bytes=32,
    read_latency_cycles=32,
    write_latency_cycles=32,
    max_reads=4,
    max_writes=4,
)
_FLASH = replace(_SRAM, kind=MemoryKind.FLASH, bytes_per_cycle=1, burst_bytes=128, read_latency_cycles=64, max_reads=2)


class ProbeProgram(NamedTuple):
    name: str
    compiled: bytes
    tensor_offset: int = 0


def probe_programs(hardware: Hardware, without: HardwareUses = ()) -> list[ProbeProgram]:
    """The checks come last, since one that fails may hang the NPU."""
    accelerator = hardware.accelerator
    uses = [use for use in uses_of(accelerator.family) if {use, *CHECKS[use].also}.isdisjoint(without)]
    checks = (ProbeProgram(check_name(use), check_program(use, accelerator)) for use in uses)
    return [_control(accelerator), *timing_programs(hardware), *checks]


def _control(accelerator: Accelerator) -> ProbeProgram:
    """It also interrupts the check that is cut, so its tensors lie above that one's."""
    cut = check_program(HardwareUse.RESUMED_STREAMS, accelerator)
    offset = round_up(needs_of(read_tflite(cut), len(cut)).footprint.arena_bytes, BUFFER_ALIGNMENT)
    compilation = compile_staircase(control(), nominal(accelerator, ()), Options(steps=2))
    end = offset + compilation.schedules[-1].arena_bytes
    return ProbeProgram(CONTROL, compilation.export(-1, SharedArena(end, end, offset)), offset)


def timing_programs(hardware: Hardware) -> Iterator[ProbeProgram]:
    """They make none of the uses, so they time a board that fails some."""
    for name, timing in TIMINGS.items():
        compilation = compile_staircase(timing.model(), replace(hardware, lacks=_all_but(())), timing.options)
        yield ProbeProgram(timing_name(name), compilation.export(timing.step))


@cache
def check_program(use: HardwareUse, accelerator: Accelerator) -> bytes:
    """The step with the thinnest stripes that makes the use, unless its commands take much flash."""
    check = CHECKS[use]
    hardware = nominal(accelerator, (use, *check.also), _SRAM if check.needs_quick_flash else _FLASH)
    compilation = compile_staircase(check.model(), hardware, options_for(use))
    files = map(compilation.export, range(len(compilation.schedules)))
    for compiled in sorted(files, key=lambda each: max(len(each), _AMPLE_FILE_BYTES)):
        if use in uses_in(compiled):
            return compiled
    raise AssertionError(f"no program for an {accelerator.name} makes the use {use}")


def options_for(use: HardwareUse) -> Options:
    is_resident, is_cut = use is HardwareUse.FURTHER_REGIONS, use is HardwareUse.RESUMED_STREAMS
    return Options(steps=_STEPS, resident_weights=is_resident, interruptible=is_cut)


def nominal(accelerator: Accelerator, allowed: HardwareUses, flash: Memory = _FLASH) -> Hardware:
    mode = MemoryMode.SHARED_SRAM
    return Hardware(accelerator=accelerator, sram=_SRAM, external=flash, mode=mode, lacks=_all_but(allowed))


def _all_but(uses: HardwareUses) -> HardwareUses:
    return tuple(sorted(set(HardwareUse).difference(uses)))
