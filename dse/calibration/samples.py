"""Each measurement with its decoded command streams and the system to start from."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from compiler.formats.tflite.calls import once_per_run
from compiler.formats.tflite.compiled import npu_operators
from compiler.formats.tflite.reader import read_tflite
from compiler.pipeline.replay import stream_work, with_banks_of, work_cycles
from compiler.simulator.timing.streams import StreamWork
from compiler.support.errors import InputError, InvalidTargetError
from compiler.support.quick_classes import dataclass, replace
from compiler.support.text import quoted, read_bytes
from compiler.target.accelerator import BUSES, Accelerator
from compiler.target.catalogue import Catalogue, read_catalogue
from compiler.target.hardware import Memory
from compiler.target.platform import Platform, build_platform
from compiler.target.resolve import Target, hardware_of, target_in
from compiler.target.vela_ini.settings import Part
from dse.calibration.table import Row, read_rows
from dse.engine.models import MAX_MODEL_BYTES


@dataclass(frozen=True, slots=True, eq=False, kw_only=True)
class Sample:
    name: str
    path: Path
    cycles: float
    work: tuple[StreamWork, ...]
    cpu_operators: int
    target: Target
    second_memory: Memory | None  # of the system, even if the memory mode leaves it idle
    placements: tuple[tuple[int, int], ...] = ()  # of its banks, as in `Hardware`

    def cycles_on(self, platform: Platform) -> float:
        """Without the platform's overhead."""
        hardware = replace(hardware_of(self.target.accelerator, platform), placements=self.placements)
        return work_cycles(self.work, hardware)


class Program(NamedTuple):
    path: Path
    compiled: bytes
    accelerator: Accelerator
    work: tuple[StreamWork, ...]
    cpu_operators: int


def read_samples(
    path: Path,
    system: str | None = None,
    memory_mode: str | None = None,
    config_files: Sequence[Path] = (),
    data: bytes | None = None,
) -> tuple[Sample, ...]:
    """`system` replaces the table's column; `memory_mode` is for the rows that name none. A pipe is read only once."""
    samples: list[Sample] = []
    rows, catalogue = read_rows(path, data), read_catalogue(config_files)
    for row in rows:
        try:
            program = read_program(_model_path(row, path.parent))
        except InputError as error:
            raise InputError(f"{quoted(row.compiled)}: {error.cause}", path, row.line) from None
        try:
            names = system or row.system or None, row.memory_mode or memory_mode
            target = target_in(catalogue, program.accelerator, *names)
            _check_one_system(target, samples[0].target if samples else target)
        except InputError as error:
            if not (samples or row.system or row.memory_mode):
                raise
            raise InputError(error.cause, path, row.line) from None
        samples.append(sample_of(program, row.cycles, target, catalogue))
    return tuple(samples)


def sample_of(program: Program, cycles: float, target: Target, catalogue: Catalogue) -> Sample:
    return Sample(
        name=program.path.name,
        path=program.path.resolve(),
        cycles=cycles,
        work=program.work,
        cpu_operators=program.cpu_operators,
        target=target,
        second_memory=_second_memory(catalogue, target),
        placements=with_banks_of(program.compiled, target.hardware).placements,
    )


def _second_memory(catalogue: Catalogue, target: Target) -> Memory | None:
    system = catalogue.section(Part.SYSTEM, target.system)
    try:
        return build_platform(BUSES[target.accelerator.family], system, catalogue.both_ports)[0].external
    except InvalidTargetError:
        return None


def _model_path(row: Row, folder: Path) -> Path:
    """Beside the table, or else from the working directory; a table written on Windows works too."""
    spellings = [Path(text) for text in (row.compiled, row.compiled.replace("\\", "/"))]
    candidates = [base / spelling for base in (folder, Path()) for spelling in spellings]
    try:
        return next((candidate for candidate in candidates if candidate.is_file()), candidates[0])
    except OSError as error:
        raise InputError(f"cannot be read: {error.strerror}") from None


def read_program(path: Path) -> Program:
    compiled = read_bytes(path, MAX_MODEL_BYTES)
    model = read_tflite(compiled)
    operators = npu_operators(model)
    if not operators:
        raise InputError("has no ethos-u operator; name the compiled file that ran on the board, NAME_vela.tflite")
    accelerator = operators[0].accelerator
    work = tuple(stream_work(operator.words, accelerator) for operator in once_per_run(model, operators))
    cpu_operators = sum(len(subgraph.operators) for subgraph in model.subgraphs) - len(operators)
    return Program(path, compiled, accelerator, work, cpu_operators)


def _check_one_system(target: Target, first: Target) -> None:
    if target.accelerator.family is not first.accelerator.family:
        raise InputError(f"is for {target.accelerator.name}, but the first row for {first.accelerator.name}")
    if target.system != first.system:
        raise InputError(f"is on {target.system}, but the first row on {first.system}; calibrate one system at a time")
