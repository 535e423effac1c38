"""What a log says of a board: the uses that work, the driver's time, and samples for the fit."""

from __future__ import annotations

import hashlib
from collections.abc import Iterator, Mapping, Sequence
from enum import StrEnum
from pathlib import Path
from statistics import median_low
from typing import NamedTuple

from compiler.pipeline.uses import uses_in
from compiler.support.errors import InputError
from compiler.support.quick_classes import dataclass, replace
from compiler.support.text import read_bytes
from compiler.target.catalogue import Catalogue, read_catalogue
from compiler.target.resolve import Target, target_in
from compiler.target.uses import HardwareUse, uses_of
from compiler.target.vela_ini.settings import SRAM_LIMIT_KEY, STANDARD_MODES, Part
from dse.calibration.log import Log, Result
from dse.calibration.program_names import CONTROL, THIN_STRIPES, WHOLE_LAYERS, check_name, checked_use, timing_name
from dse.calibration.samples import Sample, read_program, sample_of
from dse.engine.models import MAX_MODEL_BYTES

_INI_NAMES = ("exact.ini", "vela.ini")  # as `probe` and `export` write them
_DEEPEST_FOLDER = 2
_SAME_ESTIMATE = 0.02
_NOT_THE_NPUS_FAULT = {
    "constants": "its stored constants are damaged; check the linker script and the flashing",
    "copy": "a copy of its constants is damaged; check that nothing else uses that RAM",
    "start": "the runtime did not start it; check the arena and the driver",
    "offset": "the runtime put a tensor in another place than planned",
    "not_run": "it did not run, since another program could not start",
}


class UseVerdict(StrEnum):
    WORKS = "works"
    FAILED = "failed"
    NOT_CHECKED = "not_checked"  # the probe was made without it


class StripeCost(NamedTuple):
    """The same layers, whole and in thin stripes."""

    whole: Sample
    thin: Sample


@dataclass(frozen=True, slots=True, kw_only=True)
class Board:
    samples: tuple[Sample, ...]  # the cycles for which the NPU was active
    uses: Mapping[HardwareUse, UseVerdict]  # empty for a self-test
    start_overhead_cycles: float
    driver_cycles: int | None  # None if every program has other work between its jobs
    stripes: StripeCost | None
    notes: tuple[str, ...]


class Start(NamedTuple):
    """The user's flags."""

    programs: Path | None = None
    system: str | None = None
    config_files: Sequence[Path] = ()


def failures(log: Log, programs: Path | None) -> list[str]:
    """Those that no system can do away with. Nothing is calibrated from a log that has any."""
    failed = [result for result in log.results if result.causes and not _shows_a_lack(result)]
    causes = [result for result in failed if result.causes != ("not_run",)] or failed
    files = _files(log, programs) if causes else {}
    return [f"{log.path}:{each.line}: {each.program} failed: {_explanation(each, files)}" for each in causes]


def _shows_a_lack(result: Result) -> bool:
    """A region that goes to the wrong place may damage its own copy."""
    is_check = checked_use(result.program) is not None
    return is_check and not set(result.causes) & (set(_NOT_THE_NPUS_FAULT) - {"copy"})


def _explanation(result: Result, files: Mapping[str, Path]) -> str:
    if known := [_NOT_THE_NPUS_FAULT[cause] for cause in result.causes if cause in _NOT_THE_NPUS_FAULT]:
        return known[0]
    found = f"its check of {' and '.join(result.causes)} did not pass"
    if result.digest in files and (uses := uses_in(read_bytes(files[result.digest], MAX_MODEL_BYTES))):
        return f"{found}. It relies on {', '.join(sorted(uses))}; `ethosu-dse probe` tells whether the board lacks one"
    return f"{found}. Check the data cache's hooks, and that the NPU can reach the arena and the constants"


def read_board(log: Log, start: Start) -> Board:
    is_probe = any(result.program == CONTROL for result in log.results)
    timed = [each for each in log.results if not (is_probe and (each.program == CONTROL or checked_use(each.program)))]
    files = _files(log, start.programs)
    found = [result for result in timed if result.digest in files]
    if not found:
        where = f"are not in {start.programs}" if start.programs else "are not beside it or in the working directory"
        cause = f"is from firmware whose programs {where}; give the folder of `probe` or `export` with --programs"
        raise InputError(cause, log.path, timed[0].line if timed else None)
    own = _own_target(log, files[found[0].digest].parent)
    catalogue, target = _start_target(log, start, own)
    uses = _verdicts(log) if is_probe else {}
    lacks = {use for use in target.platform.lacks if use not in uses}
    lacks |= {use for use, verdict in uses.items() if verdict is not UseVerdict.WORKS}
    bare = replace(target, platform=replace(target.platform, overhead_cycles=0, lacks=tuple(sorted(lacks))))
    named = replace(bare, system=log.system) if own and catalogue is own[0] else bare

    samples, driver_cycles, notes = {}, [], list(log.notes)
    for result in timed:
        if result not in found:
            notes.append(f"left out {result.program}, which is split among memories or has no file in the folder")
            continue
        if result.active_cycles <= 0 or result.total_cycles < result.active_cycles:
            cause = f"{result.program} has no valid count of cycles; the firmware needs the NPU's counters to itself"
            raise InputError(cause, log.path, result.line)
        program = read_program(files[result.digest])
        sample = sample_of(program, result.active_cycles, bare, catalogue)
        if own and abs(sample.cycles_on(own[1].platform) / result.estimated_cycles - 1) > _SAME_ESTIMATE:
            notes.append(f"left out {result.program}, which does not run from the memory that the folder's ini has")
            continue
        samples[result.program] = replace(sample, name=result.program, cpu_operators=0, target=named)
        if len(program.work) == 1 and not program.cpu_operators:
            driver_cycles.append(result.total_cycles - result.active_cycles)
    thin, whole = samples.pop(timing_name(THIN_STRIPES), None), samples.get(timing_name(WHOLE_LAYERS))
    if not samples:
        cause = "has no program that runs from one memory behind the second port; time each with `probe --memory`"
        raise InputError(cause, log.path, timed[0].line)
    return Board(
        samples=tuple(samples.values()),
        uses=uses,
        start_overhead_cycles=target.platform.overhead_cycles,
        driver_cycles=median_low(driver_cycles) if driver_cycles else None,
        stripes=StripeCost(whole, thin) if whole and thin else None,
        notes=tuple(notes),
    )


def _verdicts(log: Log) -> dict[HardwareUse, UseVerdict]:
    ran = {result.program: UseVerdict.FAILED if result.causes else UseVerdict.WORKS for result in log.results}
    return {use: ran.get(check_name(use), UseVerdict.NOT_CHECKED) for use in uses_of(log.accelerator.family)}


def _files(log: Log, programs: Path | None) -> dict[str, Path]:
    """By digest, from the one folder that has the most of them."""
    if programs and not programs.is_dir():
        raise InputError("is no folder; give the one that `probe` or `export` wrote", programs)
    digests = {result.digest for result in log.results}
    folders: dict[Path, dict[str, Path]] = {}
    for path in _compiled_files([programs] if programs else [log.path.parent, Path()]):
        whole = hashlib.sha256(read_bytes(path, MAX_MODEL_BYTES)).hexdigest()
        own = folders.setdefault(path.parent, {})
        own |= {digest: path for digest in digests if whole.startswith(digest)}
        if len(own) == len(digests):
            return own
    return max(folders.values(), key=len, default={})


def _compiled_files(roots: Sequence[Path]) -> Iterator[Path]:
    """A user in the folder of sources has them one level up."""
    for root in roots:
        root = root.resolve().parent if root.resolve().name == "firmware" else root
        for depth in range(_DEEPEST_FOLDER + 1):
            yield from sorted(path for path in root.glob("*/" * depth + "*_vela.tflite") if path.is_file())


def _own_target(log: Log, folder: Path) -> tuple[Catalogue, Target] | None:
    """What the firmware was made for."""
    ini = next((folder / name for name in _INI_NAMES if (folder / name).is_file()), None)
    if ini is None:
        return None
    catalogue = read_catalogue([ini])
    return catalogue, target_in(catalogue, log.accelerator, None, STANDARD_MODES[log.mode][0])


def _start_target(log: Log, start: Start, own: tuple[Catalogue, Target] | None) -> tuple[Catalogue, Target]:
    catalogue = read_catalogue(start.config_files)
    if start.system or start.config_files or own is None:
        system = start.system or (None if start.config_files else log.system)
        return catalogue, target_in(catalogue, log.accelerator, system, STANDARD_MODES[log.mode][0])
    limit_bytes = own[1].sram_limit_bytes
    if limit_bytes is None and log.system in catalogue.names(Part.SYSTEM):
        limit_bytes = catalogue.section(Part.SYSTEM, log.system).settings.get(SRAM_LIMIT_KEY)
    return own[0], replace(own[1], sram_limit_bytes=limit_bytes)
