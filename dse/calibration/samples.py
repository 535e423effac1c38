"""Each measurement with its decoded command streams and the system to start from."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from compiler.formats.tflite.compiled import npu_operators
from compiler.formats.tflite.reader import read_tflite
from compiler.pipeline.replay import stream_work
from compiler.simulator.timing.streams import StreamWork
from compiler.support.errors import InputError, InvalidTargetError
from compiler.support.text import quoted, read_bytes
from compiler.target.accelerator import BUSES, Accelerator
from compiler.target.catalogue import Catalogue, read_catalogue
from compiler.target.hardware import Memory
from compiler.target.platform import build_platform
from compiler.target.resolve import Target, target_in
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


def read_samples(
    path: Path, system: str | None = None, memory_mode: str | None = None, config_files: Sequence[Path] = ()
) -> tuple[Sample, ...]:
    """`system` replaces the table's column; `memory_mode` is for the rows that name none."""
    samples: list[Sample] = []
    rows, catalogue = read_rows(path), read_catalogue(config_files)
    for row in rows:
        try:
            model_path = _model_path(row, path.parent)
            accelerator, work, cpu_operators = _read_model(model_path)
        except InputError as error:
            raise InputError(f"{quoted(row.compiled)}: {error.cause}", path, row.line) from None
        try:
            target = target_in(catalogue, accelerator, system or row.system or None, row.memory_mode or memory_mode)
            _check_one_system(target, samples[0].target if samples else target)
        except InputError as error:
            if not (samples or row.system or row.memory_mode):
                raise
            raise InputError(error.cause, path, row.line) from None
        samples.append(
            Sample(
                name=model_path.name,
                path=model_path.resolve(),
                cycles=row.cycles,
                work=work,
                cpu_operators=cpu_operators,
                target=target,
                second_memory=_second_memory(catalogue, target),
            )
        )
    return tuple(samples)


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


def _read_model(path: Path) -> tuple[Accelerator, tuple[StreamWork, ...], int]:
    model = read_tflite(read_bytes(path, MAX_MODEL_BYTES))
    operators = npu_operators(model)
    if not operators:
        raise InputError("has no ethos-u operator; name the compiled file that ran on the board, NAME_vela.tflite")
    accelerator = operators[0].accelerator
    work = tuple(stream_work(operator.words, accelerator) for operator in operators)
    return accelerator, work, sum(len(subgraph.operators) for subgraph in model.subgraphs) - len(operators)


def _check_one_system(target: Target, first: Target) -> None:
    if target.accelerator.family is not first.accelerator.family:
        raise InputError(f"is for {target.accelerator.name}, but the first row for {first.accelerator.name}")
    if target.system != first.system:
        raise InputError(f"is on {target.system}, but the first row on {first.system}; calibrate one system at a time")
