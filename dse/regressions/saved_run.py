"""A run, as far as its text files tell it. One whose files do not agree is refused."""

from __future__ import annotations

import json
import math
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from compiler.support.errors import InputError
from compiler.support.quick_classes import dataclass
from compiler.support.text import read_bytes
from compiler.target.hardware import MemoryKind, MemoryMode
from dse.engine.record import Status
from dse.regressions.measures import MEASURES
from dse.regressions.tables import read_columns
from dse.runs.journal import current_file
from dse.runs.schema.store import FORMAT_VERSION, MANIFEST_NAME, TOOL_NAME

POINTS_NAME, LAYERS_NAME, CHECKS_NAME = "points.csv", "layers.csv", "verify.csv"
BUDGET_COLUMN = "sram_budget_bytes"
NO_BUDGET = -1  # under `sram: auto`, where nothing compiled
WRONG = "wrong"  # a status: the simulator rejected the point's program

_MOST_MANIFEST_BYTES = 1 << 28
_TEXT_COLUMNS = ("design", "workload", "status", "reason", "program", "program_hash", "system_hash", "estimator")
_FIGURE_COLUMNS = tuple(column for measure in MEASURES for column in measure.columns)
_PART_COLUMNS = ("arena_bytes", "cache_bytes", "persistent_bytes", "constant_bytes", "command_bytes")
_CHECK_COLUMNS = ("workload", "program_hash", "passed", "finding")
_SETTINGS = ("sram_reserve", "steps")
_UNSAID_IN_FORMAT_1 = {"together": True, "runtime": "none"}
_REMEDY = "restore it, or run the sweep again"


class Parts(NamedTuple):
    """The parts of a program's bytes. The bare ones leave out the runtime and the file's tables."""

    shared_sram_bytes: float = math.nan  # which other workloads may use between its inferences
    bare_sram_bytes: float = math.nan
    bare_flash_bytes: float = math.nan
    constant_bytes: float = math.nan
    command_bytes: float = math.nan


class SavedPoint(NamedTuple):
    design: str
    workload: str
    status: str
    reason: str
    program: str
    program_hash: str
    system_hash: str
    estimator: str
    axes: tuple[str, ...]  # as `SavedRun.axes`
    budget_bytes: int
    figures: tuple[float, ...]  # as MEASURES; NaN where unknown
    parts: Parts
    least_budget_bytes: float  # of its design
    uncounted_bytes: int = 0  # of the budget, which are taken but were left out of the figures to compare them

    @property
    def is_ok(self) -> bool:
        return self.status == Status.OK

    @property
    def has_compiled(self) -> bool:
        return self.status not in (Status.INVALID, Status.ERROR)


@dataclass(frozen=True, kw_only=True, eq=False)
class SavedRun:
    folder: Path
    format_version: int
    created: str
    commit: str
    is_partial: bool  # it was interrupted
    is_exhaustive: bool
    is_automatic: bool  # its budgets are its own steps
    has_resident_weights: bool  # in some of its designs
    is_recounted: bool = False  # its bytes are bare, to be compared with a run of format 1
    timing_hash: str
    codegen_hash: str
    compilers: Mapping[str, str]  # versions, by name
    model_hashes: Mapping[str, str]
    kept_inputs: Mapping[str, bool]  # `preserve_inputs`, by workload
    systems: Mapping[str, Mapping[str, Any]]  # by hash
    settings: Mapping[str, Any]  # of the spec, beside the axes, that change results
    axes: tuple[str, ...]  # columns, without the budget
    points: Sequence[SavedPoint]

    @property
    def is_shared(self) -> bool:
        """Whether several workloads share each design's SRAM."""
        return self.settings["together"] and len(self.model_hashes) > 1

    def neighbours_of(self, point: SavedPoint) -> dict[str, SavedPoint]:
        """The other points of its design, by workload."""
        return {other.workload: other for other in self._by_design[point.design] if other.workload != point.workload}

    def has_program(self, point: SavedPoint) -> bool:
        """Whether this workload runs the same command stream at any point of this run."""
        return (point.workload, point.program_hash) in self._programs

    @cached_property
    def _by_design(self) -> Mapping[str, Sequence[SavedPoint]]:
        points = defaultdict(list)
        for point in self.points:
            points[point.design].append(point)
        return points

    @cached_property
    def _programs(self) -> set[tuple[str, str]]:
        return {(point.workload, point.program_hash) for point in self.points if point.is_ok}

    def values_of(self, axis: str) -> set[str]:
        index = self.axes.index(axis)
        return {axes[index] for axes in {point.axes for point in self.points}}

    def value_at(self, point: SavedPoint, axis: str) -> str:
        return point.axes[self.axes.index(axis)]


def read_saved_run(folder: Path) -> SavedRun:
    """Also takes the path of one of the run's files."""
    folder = folder.parent if folder.is_file() and folder.name in (POINTS_NAME, MANIFEST_NAME) else folder
    path = current_file(folder, MANIFEST_NAME)
    if not path.is_file():
        raise InputError(f"holds no {MANIFEST_NAME}; give a folder that `ethosu-dse run` wrote", folder)
    data = read_bytes(path, _MOST_MANIFEST_BYTES)
    try:
        return _saved_run(folder, json.loads(data))
    except InputError:
        raise
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        raise InputError(f"is damaged, or was not written by {TOOL_NAME}: {error!r}", path) from None


def _saved_run(folder: Path, manifest: Mapping[str, Any]) -> SavedRun:
    if (version := manifest["format_version"]) > FORMAT_VERSION:
        raise InputError(f"holds a run of format {version}; this {TOOL_NAME} reads up to {FORMAT_VERSION}", folder)
    spec = manifest["spec"]
    axes = tuple(column for column in manifest["axis_columns"] if column != BUDGET_COLUMN)
    settings = {key: spec[key] for key in _SETTINGS} | {"keep_float_edges": spec["cpu"]["keep_float_edges"]}
    settings |= {key: spec[key] if version > 1 else meant for key, meant in _UNSAID_IN_FORMAT_1.items()}
    systems = {key: dict(system) for key, system in manifest["systems"].items()}
    points, operators = _read_points(current_file(folder, POINTS_NAME), axes, systems)
    _check_points(current_file(folder, POINTS_NAME), points, manifest)
    _check_layers(current_file(folder, LAYERS_NAME), operators)
    return SavedRun(
        folder=folder,
        format_version=version,
        created=str(manifest["created"]),
        commit=str(manifest["commit"] or ""),
        is_partial=bool(manifest["partial"]),
        is_exhaustive=bool(manifest["search"]["exhaustive"]),
        is_automatic="auto" in spec["space"]["sram"],
        has_resident_weights=any(spec["space"].get("resident_weights", ())),
        timing_hash=manifest["timing_hash"],
        codegen_hash=manifest["codegen_hash"],
        compilers=dict(manifest["compilers"]),
        model_hashes={name: str(model["sha256"]) for name, model in manifest["models"].items()},
        kept_inputs={load["name"]: load["preserve_inputs"] for load in spec["workloads"]},
        systems=systems,
        settings=settings,
        axes=axes,
        points=_with_verdicts(current_file(folder, CHECKS_NAME), points),
    )


def _read_points(
    path: Path, axes: tuple[str, ...], systems: Mapping[str, Mapping[str, Any]]
) -> tuple[list[SavedPoint], dict[tuple[str, str], int]]:
    """Also gives the number of source operators, by workload and program."""
    numbers = (*_FIGURE_COLUMNS, *_PART_COLUMNS, "npu_ops")
    first_number = len(_TEXT_COLUMNS) + 2
    first_axis = first_number + len(numbers)
    # Most rows repeat the figures and the axes of others, which are then parsed and held only once.
    known_figures: dict[tuple[str, ...], tuple[tuple[float, ...], Parts, int]] = {}
    known_axes: dict[tuple[str, ...], tuple[str, ...]] = {}
    points, operators = [], {}
    for line, cells in read_columns(path, (*_TEXT_COLUMNS, BUDGET_COLUMN, "min_sram_bytes", *numbers, *axes)):
        design, workload, status, reason, program, program_hash, system, estimator, budget, least = cells[:first_number]
        workload, reason = workload.removeprefix("'"), reason.removeprefix("'")
        texts, values = cells[first_number:first_axis], cells[first_axis:]
        if system not in systems and (system or status == Status.OK):
            raise InputError(f"names a system that {MANIFEST_NAME} lacks; {_REMEDY}", path, line)
        try:
            budget_bytes, least_bytes = int(budget or NO_BUDGET), float(least or math.nan)
            if (key := (status, system, *texts)) not in known_figures:
                known_figures[key] = _figures(dict(zip(numbers, texts, strict=True)), status, systems.get(system, {}))
        except ValueError as error:
            raise InputError(f"has a figure that is no number: {error}", path, line) from None
        figures, parts, operator_count = known_figures[key]
        if status == Status.OK:
            operators[workload, program] = operator_count
        values = known_axes.get(values) or known_axes.setdefault(values, tuple(v.removeprefix("'") for v in values))
        names = (design, workload, status, reason, program, program_hash, system, estimator)
        points.append(SavedPoint(*names, values, budget_bytes, figures, parts, least_bytes))
    return points, operators


def _figures(texts: Mapping[str, str], status: str, system: Mapping[str, Any]) -> tuple[tuple[float, ...], Parts, int]:
    """The measures, the parts and the number of operators."""
    cells = {column: float(text) if text else math.nan for column, text in texts.items()}
    if any(number < 0 or number == math.inf for number in cells.values()):
        raise ValueError("it is negative or infinite")
    figures = tuple(sum(cells[column] for column in measure.columns) for measure in MEASURES)
    if status != Status.OK:
        return figures, Parts(), 0
    if blank := [column for column, number in cells.items() if math.isnan(number)]:
        raise ValueError(f"{blank[0]} is empty")
    return figures, _parts(cells, system), int(cells["npu_ops"] + cells["cpu_ops"])


def _parts(cells: Mapping[str, float], system: Mapping[str, Any]) -> Parts:
    arena, cache, persistent, constants, commands = (cells[column] for column in _PART_COLUMNS)
    has_flash = bool(system["external"]) and system["external"]["kind"] == MemoryKind.FLASH
    in_sram = (constants + commands) * (system["mode"] == MemoryMode.SRAM_ONLY)
    shared, own = (cache, 0.0) if system["mode"] == MemoryMode.DEDICATED_SRAM else (arena, persistent + in_sram)
    return Parts(shared, shared + own, (constants + commands) * has_flash, constants, commands)


def _check_points(path: Path, points: Sequence[SavedPoint], manifest: Mapping[str, Any]) -> None:
    """Each design has one row for each workload, with the statuses that the manifest counts."""
    stated, found = Counter(manifest["points"]), Counter(point.status for point in points)
    if manifest["partial"] and len(points) > stated.total():
        return  # an interrupted run writes a sample of its points, and `report` then writes them all
    if len(points) != stated.total():
        raise InputError(f"has {len(points):,} points, and {MANIFEST_NAME} counts {stated.total():,}; {_REMEDY}", path)
    rows = {(point.design, point.workload) for point in points}
    is_each_once = len(rows) == len(points) and len({design for design, _ in rows}) == manifest["designs"]
    if found != stated or not is_each_once or not {workload for _, workload in rows} <= manifest["models"].keys():
        raise InputError(f"holds other points than {MANIFEST_NAME} describes; {_REMEDY}", path)


def _check_layers(path: Path, operators: Mapping[tuple[str, str], int]) -> None:
    """Each program has a row for each source operator."""
    rows = {cells for _, cells in read_columns(path, ("workload", "program", "source"))}
    found = Counter((name.removeprefix("'"), program) for name, program, source in rows if not source.startswith("-"))
    if not found.keys() <= operators.keys():
        raise InputError(f"holds programs that {POINTS_NAME} lacks; {_REMEDY}", path)
    for (workload, program), count in operators.items():
        if (rows_found := found[workload, program]) < count:
            raise InputError(f"has {rows_found:,} of the {count:,} layers of a program of {workload}; {_REMEDY}", path)


def _with_verdicts(path: Path, points: list[SavedPoint]) -> list[SavedPoint]:
    """Only `false` is a wrong answer. An empty verdict means that no values could be compared."""
    if not path.exists():
        return points
    checked, wrong = set(), {}
    for _, (name, program_hash, passed, finding) in read_columns(path, _CHECK_COLUMNS):
        checked.add(key := (name.removeprefix("'"), program_hash))
        if passed == "false":
            wrong[key] = finding.removeprefix("'")
    for index, point in enumerate(points):
        if (key := (point.workload, point.program_hash)) in wrong:
            points[index] = point._replace(status=WRONG, reason=wrong[key])
        elif point.is_ok and point.estimator == "replay" and key not in checked:
            raise InputError(f"lacks a program of {point.workload}; {_REMEDY}", path)
    return points
