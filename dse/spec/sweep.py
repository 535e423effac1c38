"""A checked sweep specification."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Mapping
from dataclasses import field
from enum import StrEnum
from typing import TYPE_CHECKING, Any

from compiler.support.errors import InputError
from compiler.support.quick_classes import dataclass
from compiler.support.text import choose
from compiler.target.catalogue import Catalogue

if TYPE_CHECKING:
    from dse.spec.chips.chip import Chip
    from dse.spec.technology import Technology

ZOO_PREFIX = "zoo:"
MODEL_SUFFIXES = (".tflite", ".tosa", ".pte")
COMPARISONS: Mapping[str, Callable[[float, float], bool]] = {
    "<=": operator.le,
    ">=": operator.ge,
    "<": operator.lt,
    ">": operator.gt,
}


class Strategy(StrEnum):
    SIZE = "Size"
    PERFORMANCE = "Performance"
    BALANCED = "Balanced"
    ENERGY = "Energy"


def strategy_for_one_model(text: str, what: str) -> Strategy:
    strategy = Strategy(choose(text, Strategy, what))
    if strategy is Strategy.ENERGY:
        raise InputError(f"{what}: Energy needs a whole design; use `strategy: Energy` in a spec, and then `export`")
    return strategy


class Runtime(StrEnum):
    """Whose own bytes count in the budgets."""

    TFLM = "tflm"
    EXECUTORCH = "executorch"
    NONE = "none"


class PickFor(StrEnum):
    """What decides between the schedules of workloads that compete for SRAM."""

    REQUIREMENTS = "requirements"  # and then the least load
    TIME = "time"  # the least sum of their cycles


class Sampler(StrEnum):
    AUTO = "auto"
    GRID = "grid"
    NSGA2 = "nsga2"
    TPE = "tpe"
    RANDOM = "random"


@dataclass(frozen=True, slots=True)
class Compiler:
    name: str  # native, vela, or the user's name for an executable
    executable: str | None = None  # None for the Vela installed beside us
    flags: tuple[str, ...] = ()  # for Vela, after those that the sweep gives it

    @property
    def is_native(self) -> bool:
        return self.name == "native"

    @property
    def gives_staircase(self) -> bool:
        """Whether one job gives the schedules for every budget. If not, each budget is a job of its own."""
        return self.is_native


@dataclass(frozen=True, slots=True, kw_only=True)
class Workload:
    name: str
    model: str  # a path, or zoo:NAME
    zoo_parameters: Mapping[str, float] = field(default_factory=dict, hash=False)
    rate_hz: float | None = None
    deadline_s: float | None = None
    preserve_inputs: bool = False
    after: str | None = None  # the workload whose end asks for this one
    probability: float = 1.0  # the share of those ends that do
    interruptible: bool = False
    weights_in: tuple[str, ...] = ()  # the named memories that may hold its constants; empty for any

    @property
    def is_synthetic(self) -> bool:
        return self.model.startswith(ZOO_PREFIX)


@dataclass(frozen=True, slots=True, kw_only=True)
class Chain:
    name: str
    path: tuple[str, ...]  # workloads, each of which comes `after` the one before
    deadline_s: float | None  # from the first one's request to the last one's end


@dataclass(frozen=True, slots=True, kw_only=True)
class Headroom:
    """The shares by which every time, SRAM need and file may grow, with the requirements still met."""

    time: float = 0.2  # estimates have been about this much too low on boards
    sram: float = 0.0
    flash: float = 0.0

    def needed_sram_bytes(self, used_bytes: int) -> int:
        return math.ceil(round(used_bytes * (1 + self.sram), 3))

    def usable_sram_bytes(self, sram_bytes: int) -> int:
        return math.floor(round(sram_bytes / (1 + self.sram), 6)) if self.sram else sram_bytes

    def share_of(self, metric: str) -> float:
        """By which a metric must be able to grow."""
        times = dict.fromkeys(("latency", "cycles", "load"), self.time)
        sizes = {"sram_used": self.sram, "flash": self.flash, "dram": max(self.sram, self.flash)}
        return (times | sizes).get(metric, 0.0)


NO_HEADROOM = Headroom(time=0.0)


@dataclass(frozen=True, slots=True)
class Constraint:
    metric: str
    comparison: str  # a key of COMPARISONS
    limit: float  # in the unit of the metric's column

    @property
    def is_upper_limit(self) -> bool:
        return self.comparison.startswith("<")

    def is_met_by(self, value: float) -> bool:
        return COMPARISONS[self.comparison](value, self.limit)


@dataclass(frozen=True, slots=True, kw_only=True)
class Search:
    sampler: Sampler = Sampler.AUTO
    trials: int | None = None  # distinct designs proposed
    variants: int | None = None  # distinct hardware variants compiled
    time_s: float | None = None
    seed: int = 0


@dataclass(frozen=True, slots=True, kw_only=True)
class Cpu:
    clock_hz: float | None = None  # None for the NPU's
    cycles: Mapping[str, int] = field(default_factory=dict)  # by an operator's kind or name
    allow_fallback: bool = True
    keep_float_edges: bool = True


@dataclass(frozen=True, slots=True, kw_only=True)
class Spec:
    name: str
    path: str  # for messages
    workloads: tuple[Workload, ...]
    chains: tuple[Chain, ...]
    headroom: Headroom
    pick_for: PickFor
    config_texts: Mapping[str, str]  # each vela.ini, by its path
    catalogue: Catalogue
    space: Mapping[str, tuple[Any, ...]]  # in the order of AXES; `sram: auto`, and a default system or mode, is (None,)
    chips: Mapping[str, Chip]  # those of the `chip` axis, by name
    objectives: tuple[str, ...]
    constraints: tuple[Constraint, ...]
    weights: Mapping[str, float]  # by metric; empty if the spec gives none
    technology: Technology
    search: Search
    cpu: Cpu
    sram_reserve_bytes: int
    together: bool  # False gives each workload the whole chip to itself
    runtime: Runtime | None  # None where the workloads differ, and each has its own format's
    steps: int
    compile_timeout_s: float

    @property
    def has_auto_sram(self) -> bool:
        """Whether the staircases give the SRAM's sizes. A chip has its own."""
        return self.space["sram"] == (None,) and not self.chips
