"""The smallest passing SRAM for each NPU and each rate of the external memory."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from compiler.support.units import format_rate
from dse.designs.design import Design
from dse.designs.effects import has_effect
from dse.designs.ranking import Ranked
from dse.engine.record import Status
from dse.report.wording import memory_labels
from dse.sizing.decision import Sizing
from dse.sizing.render.phrases import design_margin, figure, setting, varied_axes
from dse.spec.axes import AXES, npu_order
from dse.spec.sweep import Spec
from dse.spec.variants import Variant

_MOST_COLUMNS = 8
_IN_THE_HEADINGS = ("accelerator", "sram", "flash_bandwidth", "dram_bandwidth", "memory_mode", "strategy")


class Cell(NamedTuple):
    style: str
    text: str
    detail: str = ""


class Grid(NamedTuple):
    columns: list[str]
    rows: dict[str, list[Cell]]


class _Supply(NamedTuple):
    """The memories that supply the weights. Sorts by rate, with SRAM last."""

    is_sram: bool
    bytes_per_s: float
    name: str


def least_sram_grid(sizing: Sizing, spec: Spec) -> Grid:
    cells: dict[tuple[str, _Supply], list[Ranked]] = defaultdict(list)
    known: dict[Variant, _Supply] = {}
    for ranked in sizing.distinct:
        if (variant := ranked.design.variant).platform:
            known[variant] = known.get(variant) or _supply(ranked.design)
            cells[variant.accelerator, known[variant]].append(ranked)
    supplies = sorted({supply for _, supply in cells})
    if len(supplies) > _MOST_COLUMNS:
        spread = {supplies[index * (len(supplies) - 1) // (_MOST_COLUMNS - 2)] for index in range(_MOST_COLUMNS - 1)}
        supplies = sorted(spread | ({_supply(sizing.choice)} if sizing.choice else set()))
    return Grid(
        [supply.name for supply in supplies],
        {
            AXES["accelerator"].show(npu): [_cell(cells.get((npu, each), ()), sizing.choice, spec) for each in supplies]
            for npu in sorted({npu for npu, _ in cells}, key=npu_order)
        },
    )


def _supply(design: Design) -> _Supply:
    platform = design.variant.platform
    if platform is None or platform.external is None:
        return _Supply(True, 0, "weights in SRAM")
    to_bytes_per_s = platform.clock_hz / design.metrics["bus_share"]
    rates = [float(f"{memory.bytes_per_cycle * to_bytes_per_s:.9g}") for memory in platform.memories[1:]]
    named = zip(memory_labels(design.variant)[1:], rates, strict=True)
    return _Supply(False, sum(rates), ", ".join(f"{name} {format_rate(rate, 'B/s')}" for name, rate in named))


def _cell(ranking: Sequence[Ranked], choice: Design | None, spec: Spec) -> Cell:
    """Infeasible designs come the nearest miss first."""
    if not ranking:
        return Cell("untried", "not tried")
    if passing := [design for design, rank, _ in ranking if rank]:
        least = min(passing, key=lambda design: (design.metrics["sram"], design is not choice))
        others = [
            setting(least, axis)
            for axis in varied_axes(spec)
            if axis not in _IN_THE_HEADINGS and has_effect(axis, least)
        ]
        margin = f"margin {shown}" if (shown := design_margin(least, spec)) else figure(least, "latency")
        style, mark = ("passes chosen", ", chosen") if least is choice else ("passes", "")
        return Cell(style, figure(least, "sram") + mark, ", ".join([margin, *others[:2]]))
    nearest = ranking[0].design
    if nearest.variant.why_too_small:
        return Cell("fails", "does not fit", "no room for the constants")
    if nearest.status is Status.DOES_NOT_FIT:
        return Cell("fails", "does not fit", f"needs {AXES['sram'].show(nearest.min_sram_bytes)}")
    margin = design_margin(nearest, spec)
    detail = f"margin {margin} at best" if margin.startswith("-") else "overloaded" * (margin == "missed")
    return Cell("fails", "fails", detail)
