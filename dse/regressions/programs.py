"""Keeps a run's command streams, and times them again with today's replay."""

from __future__ import annotations

import io
import json
import re
import zipfile
import zlib
from collections import defaultdict
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import asdict
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from compiler.support.errors import InputError
from compiler.support.quick_classes import replace
from compiler.target.accelerator import accelerator_named
from compiler.target.hardware import Hardware, Memory, MemoryKind, MemoryMode
from dse.engine.atomic import TEMPORARY_SUFFIX, write_atomically
from dse.engine.backend import Backend, Job, ModelFile
from dse.engine.engine import CompilerJob, Engine
from dse.engine.executor import Lost
from dse.engine.fingerprint import timing_hash
from dse.regressions.measures import CYCLES, TRAFFIC
from dse.regressions.saved_run import SavedPoint, SavedRun
from dse.runs.run import Run

PROGRAMS_NAME = "programs"
# A file is named for its program's id. Earlier releases named it for the commands' hash, and kept no hardware in it.
_FILE_NAME = re.compile(r"(p[0-9a-f]{13}|[0-9a-f]{16})\.npz")
_HARDWARE = "hardware"


def keep_programs(run: Run, engine: Engine, folder: Path) -> None:
    """Compiles each distinct program again, and writes its streams and its memories to programs/ID.npz."""
    assert engine.executor is not None
    (folder / PROGRAMS_NAME).mkdir(exist_ok=True)
    for leftover in (folder / PROGRAMS_NAME).glob(f".*{TEMPORARY_SUFFIX}"):
        leftover.unlink()
    wanted: dict[CompilerJob, list[tuple[str, str]]] = defaultdict(list)
    for name, program in {each.id: each for design in run.designs for each in design.programs}.items():
        if not _path_of(folder, name).exists():
            wanted[program.compiler_job].append((name, program.step.program_hash))
    tasks = [engine.task(_pack_programs, compiler_job, tuple(names)) for compiler_job, names in wanted.items()]
    for _, result in engine.executor.run(tasks):
        if isinstance(result, Lost):
            raise InputError(f"some programs could not be kept: {result.reason}", folder)
        for name, data in result.items():
            write_atomically(_path_of(folder, name), data)


def kept_programs(folder: Path) -> list[Path]:
    """The files of the programs that a run kept, without any other file that lies among them."""
    return sorted(path for path in (folder / PROGRAMS_NAME).glob("*") if _FILE_NAME.fullmatch(path.name))


def drop_other_programs(run: Run, folder: Path) -> None:
    """Removes the programs that only an earlier run used."""
    if not (paths := kept_programs(folder)):
        return
    used = {name for design in run.designs for each in design.programs for name in (each.id, each.step.program_hash)}
    for path in paths:
        if path.stem not in used:
            path.unlink()
    with suppress(OSError):
        (folder / PROGRAMS_NAME).rmdir()


def _pack_programs(
    compiler_job: tuple[Backend, Job, tuple[tuple[str, str], ...]], model: ModelFile
) -> dict[str, bytes]:
    """Given the id and the hash of each."""
    from compiler.pipeline.replay import streams_of_a_run

    backend, job, names = compiler_job
    compiled = backend.compile(job, model)
    index_of = {step.program_hash: index for index, step in enumerate(compiled.staircase.steps)}
    packed = {}
    for name, program_hash in names:
        if (index := index_of.get(program_hash)) is not None:
            streams = [streams_of_a_run(data, job.hardware.accelerator) for data in compiled.files(index)]
            hardware = compiled.staircase.steps[index].footprint.placed_on(job.hardware)
            fields, file = json.dumps({**asdict(hardware), "accelerator": None}), io.BytesIO()
            np.savez_compressed(file, *chain.from_iterable(streams), hardware=fields)
            packed[name] = file.getvalue()
    return packed


def _path_of(folder: Path, name: str) -> Path:
    return folder / PROGRAMS_NAME / f"{Path(name).name}.npz"


def rescored(run: SavedRun) -> SavedRun:
    """The run with today's cycles and traffic. One that today's replay timed needs no kept programs."""
    if run.timing_hash == timing_hash() and not (run.folder / PROGRAMS_NAME).is_dir():
        return run
    known: dict[tuple[str, tuple[float, ...]], tuple[float, ...]] = {}
    points = []
    for point in run.points:
        if point.is_ok and point.estimator == "replay":
            key = point.program, point.figures
            point = point._replace(figures=known.get(key) or known.setdefault(key, _figures_today(run, point)))
        points.append(point)
    return replace(run, points=points, timing_hash=timing_hash())


def _figures_today(run: SavedRun, point: SavedPoint) -> tuple[float, ...]:
    from compiler.pipeline.replay import replay  # slow to import, and every run imports this module

    system = run.systems[point.system_hash]
    # Without its hardware, a file does not tell which memory each region lies in.
    is_plain = not (run.has_resident_weights or system.get("further"))
    paths = (_path_of(run.folder, name) for name in (point.program, *[point.program_hash] * is_plain))
    if (path := next(filter(Path.is_file, paths), None)) is None:
        if run.timing_hash == timing_hash():
            return point.figures
        if _path_of(run.folder, point.program_hash).is_file():
            raise InputError("kept its programs without their memories, so compare it without --rescore", run.folder)
        raise InputError("has not kept its programs; --rescore needs runs made with --keep-programs", run.folder)
    try:
        with np.load(path, allow_pickle=False) as archive:
            streams = [archive[name].astype(np.uint32) for name in archive.files if name != _HARDWARE]
            fields = json.loads(archive[_HARDWARE].item()) if _HARDWARE in archive else system
        timing = replay(streams, _hardware(run.value_at(point, "accelerator"), fields))
    except (ValueError, LookupError, TypeError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        raise InputError(f"cannot be replayed: {error}", path) from None
    figures = list(point.figures)
    figures[CYCLES] = timing.cycles
    off_chip = [port for port in timing.traffic if port.memory is not MemoryKind.SRAM]
    figures[TRAFFIC] = sum(port.read_bytes + port.write_bytes for port in off_chip)
    return tuple(figures)


def _hardware(accelerator: str, system: Mapping[str, Any]) -> Hardware:
    def memory(fields: Mapping[str, Any]) -> Memory:
        return Memory(**{**fields, "kind": MemoryKind(fields["kind"])})

    return Hardware(
        accelerator=accelerator_named(accelerator),
        sram=memory(system["sram"]),
        external=memory(system["external"]) if system["external"] else None,
        mode=MemoryMode(system["mode"]),
        further=tuple(map(memory, system.get("further", ()))),
        placements=tuple((region, index) for region, index in system.get("placements", ())),
        ports_used=tuple(system["ports_used"]),
    )
