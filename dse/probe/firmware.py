"""The probe's folder: the firmware's sources, the programs as files, and the system that they were made for."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from compiler.formats.tflite.reader import read_tflite
from compiler.pipeline.bank_files import banks_in
from compiler.pipeline.compiled import needs_of
from compiler.pipeline.provision import runtime_bytes
from compiler.pipeline.replay import command_streams, replay_compiled
from compiler.support.errors import InputError
from compiler.target.hardware import Hardware
from compiler.target.uses import HardwareUses
from compiler.target.vela_ini.writer import ini_text
from dse.engine.atomic import write_atomically
from dse.firmware.generator.description import SRAM, Deployment, Firmware, Program, Redirect
from dse.firmware.generator.expectations import expected_rounds
from dse.firmware.generator.files import sources_of
from dse.probe.programs import ProbeProgram, probe_programs
from dse.probe.subject import Subject

SOURCES_FOLDER = "firmware"
_INI_NAME, _INI_MARK = "vela.ini", "; Written by ethosu-dse probe"
_OWN_PATTERNS = ("probe_*_vela.tflite", f"{SOURCES_FOLDER}/dse_model_probe_*.c")
_README = """
## The probe

Only `dse_self_test` is needed. Save all that it prints, and run `ethosu-dse calibrate LOG --out board.ini`, with
`--programs` and the folder above this one if the log lies elsewhere.
"""


class Probe(NamedTuple):
    files: dict[str, bytes]
    programs: list[str]
    regions: dict[str, int]  # the bytes in each of the linker's regions


def probe_of(subject: Subject, without: HardwareUses = ()) -> Probe:
    target, programs = subject.target, probe_programs(subject.target.hardware, without)
    sources = sources_of(_firmware(subject, programs))
    files = {f"{SOURCES_FOLDER}/{name}": data for name, data in sources.files.items()}
    files[f"{SOURCES_FOLDER}/README.md"] += _README.encode()
    files |= {f"{each.name}_vela.tflite": each.compiled for each in programs}
    ini = ini_text(
        target.platform,
        target.accelerator.family,
        "Probed",
        whole_cycles=False,
        sram_limit_bytes=target.sram_limit_bytes,
    )
    mark = f"{_INI_MARK}: the system that calibrate starts from.\n"
    return Probe({_INI_NAME: (mark + ini).encode(), **files}, [each.name for each in programs], sources.regions)


def _firmware(subject: Subject, programs: Sequence[ProbeProgram]) -> Firmware:
    target, platform = subject.target, subject.target.platform
    footprints = [needs_of(read_tflite(each.compiled), len(each.compiled)).footprint for each in programs]
    home = subject.memory if platform.external else SRAM
    return Firmware(
        title="the probe",
        accelerator=target.accelerator.name,
        system=target.system,
        mode=platform.mode,
        clock_hz=platform.clock_hz,
        memories={name: each.kind for name, each in zip((SRAM, home), platform.memories, strict=False)},
        programs=tuple(_program(each, home, target.hardware) for each in programs),
        arena_bytes=max(each.arena_bytes for each in footprints) + runtime_bytes(footprints),
        fast_memory_bytes=max(each.cache_bytes for each in footprints),
    )


def _program(program: ProbeProgram, home: str, hardware: Hardware) -> Program:
    """The first program of the probe runs at the middle cut of one that has cuts."""
    cuts = len(command_streams(program.compiled, hardware.accelerator)) - 1
    return Program(
        name=program.name,
        deployment=_deployment(program.compiled, home),
        rounds=expected_rounds(program.compiled),
        estimated_cycles=replay_compiled(program.compiled, hardware).cycles,
        tensor_offset=program.tensor_offset,
        cuts=cuts,
        fullest_cut=max(cuts - 1, 0) // 2,
        interrupters=frozenset([0] if cuts else []),
    )


def _deployment(compiled: bytes, home: str) -> Deployment:
    """Every bank of a probe is resident."""
    banks = banks_in(compiled)
    redirects = [
        Redirect(each.region, each.offset, len(each.data), SRAM, home, each.offset, each.offset) for each in banks
    ]
    return Deployment(home, {home: compiled}, redirects)


def write_probe(probe: Probe, folder: Path) -> None:
    """Replaces an earlier probe, and no file of the user's. A log in the folder stays."""
    if folder.exists() and not folder.is_dir():
        raise InputError("is a file, not a folder", folder)
    ini = folder / _INI_NAME
    if ini.is_file() and ini.read_bytes().startswith(_INI_MARK.encode()):
        for path in [path for pattern in _OWN_PATTERNS for path in folder.glob(pattern)]:
            path.unlink()
    elif taken := [name for name in probe.files if (folder / name).exists()]:
        raise InputError(f"already has {taken[0]}, and probe did not write it; name another folder", folder)
    (folder / SOURCES_FOLDER).mkdir(parents=True, exist_ok=True)
    for name, data in probe.files.items():
        write_atomically(folder / name, data)
