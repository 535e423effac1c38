"""A design is one value of every axis. A point is a design with one workload."""

from __future__ import annotations

import base64
import hashlib
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from compiler.frontends.source_operator import SourceOperator
from compiler.pipeline.results import Footprint, Step
from compiler.support.quick_classes import dataclass
from dse.engine.record import Status
from dse.spec.axes import AXES, exact_text
from dse.spec.sweep import Strategy, Workload

if TYPE_CHECKING:
    from dse.engine.engine import CompilerJob
    from dse.spec.variants import Variant

_ID_LETTERS = 10


@dataclass(frozen=True, slots=True, kw_only=True)
class CpuWork:
    operators: tuple[SourceOperator, ...]
    ms_by_operator: Mapping[int, float]  # by source index
    unknown: tuple[SourceOperator, ...]  # those whose cost we cannot estimate

    @property
    def milliseconds(self) -> float:
        return sum(self.ms_by_operator.values())

    @property
    def is_lower_bound(self) -> bool:
        return bool(self.unknown)


@dataclass(frozen=True, slots=True, kw_only=True)
class PickedProgram:
    """The step that was picked for a workload, and what it costs on the design's hardware."""

    id: str  # the same for one model, command stream and hardware
    compiler_job: CompilerJob
    record_key: str
    step_index: int
    step: Step  # without layers, decisions and allocations; `Run.step` has them
    footprint: Footprint  # the step's, as it counts in this design
    sram_bytes: int
    flash_bytes: int
    dram_bytes: int
    pieces_ms: tuple[float, ...]  # with the CPU's share and the driver's overhead; one, unless it may be interrupted

    @property
    def latency_ms(self) -> float:
        return sum(self.pieces_ms)


@dataclass(frozen=True, slots=True, kw_only=True, eq=False)
class Point:
    """One workload's result in a design. Designs that pick the same step share the object."""

    workload: Workload
    status: Status
    reason: str = ""
    is_alone: bool = False  # it has the whole chip to itself
    program: PickedProgram | None = None  # if the status is ok
    # The rest is known wherever the workload compiled, whether or not it fits.
    operators: tuple[SourceOperator, ...] = ()
    cpu: CpuWork | None = None
    alone_min_sram_bytes: int | None = None


@dataclass(frozen=True, slots=True, kw_only=True, eq=False)
class Design:
    id: str
    variant: Variant
    sram_budget_bytes: int | None  # None under `sram: auto` where there is no staircase
    strategy: Strategy
    status: Status  # ok only if every point is
    reason: str
    min_sram_bytes: int | None  # the least budget that holds all the workloads and the reserve
    points: tuple[Point, ...]
    metrics: Mapping[str, float]  # by name; all of METRICS if the status is ok, and else those of the hardware

    @property
    def values(self) -> dict[str, Any]:
        """The design's value of each axis."""
        return {**self.variant.values, "sram": self.sram_budget_bytes, "strategy": self.strategy}

    @property
    def has_schedules(self) -> bool:
        """Whether enough SRAM would make it work."""
        return self.status in (Status.OK, Status.DOES_NOT_FIT) and not self.variant.why_too_small

    @property
    def programs(self) -> list[PickedProgram]:
        return [point.program for point in self.points if point.program]

    @property
    def resident_bytes(self) -> int:
        held = ((each.program for each in group) for group in sharing_groups(self.points))
        return max(sum(program.footprint.resident_bytes for program in programs if program) for programs in held)


def sharing_groups(points: Sequence[Point]) -> list[Sequence[Point]]:
    """The points of a design, grouped by those that share the chip."""
    return [[point] for point in points] if points[0].is_alone else [points]


def variant_label(variant: Variant) -> str:
    """An axis at its neutral value is left out, so that naming a default changes no id."""
    values = sorted((name, value) for name, value in variant.values.items() if value != AXES[name].neutral)
    return ";".join(f"{name}={exact_text(value)}" for name, value in values)


def design_id(label: str, sram_budget_bytes: int | None, strategy: Strategy) -> str:
    """A short hash in base 32, since a spreadsheet takes some hexadecimal strings for numbers."""
    hashed = hashlib.sha256(f"{label};{sram_budget_bytes};{strategy}".encode()).digest()
    return base64.b32encode(hashed[:10])[:_ID_LETTERS].decode().lower()
