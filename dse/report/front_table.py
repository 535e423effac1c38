"""Ranked designs as a table that keeps each on one line, however many axes vary."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from rich.cells import cell_len
from rich.table import Table

from dse.designs.design import Design
from dse.designs.effects import has_effect
from dse.designs.ranking import Ranked
from dse.report.console import plain_table
from dse.report.wording import UNUSED
from dse.spec.axes import AXES
from dse.spec.metrics import METRICS
from dse.spec.sweep import Spec

_HEADINGS = {"accelerator": "NPU", "memory_mode": "mode", "sram": "SRAM", "sram_used": "SRAM used", "macs": "MACs"}
_HEADINGS |= {"flash_bandwidth": "flash rate", "dram_bandwidth": "DRAM rate"}
_ALWAYS_SHOWN = ("chip", "accelerator", "sram")
_GAP = 2

_Columns = dict[str, list[str]]  # by the name of an axis or a metric


def heading(name: str) -> str:
    return _HEADINGS.get(name, name.replace("_", " "))


def front_table(ranking: Sequence[Ranked], spec: Spec, width: int) -> tuple[Table, list[str]]:
    """The table and the lines below it: a key to the axes that had no room, and the values that all rows share."""
    designs = [ranked.design for ranked in ranking]
    columns: _Columns = {"design": [design.id for design in designs]}
    if any(ranked.rank != 1 for ranked in ranking):
        columns = {"rank": [str(ranked.rank) for ranked in ranking], **columns}
    common = {}
    for name, values in spec.space.items():
        cells = [_axis_text(name, design) for design in designs]
        if name in _ALWAYS_SHOWN or len(set(cells)) > 1:
            columns[name] = cells
        elif len(values) > 1:
            common[name] = cells[0]
    for name in dict.fromkeys(["latency", *spec.objectives]):
        if name != "macs" and name not in common:
            columns.setdefault(name, [_metric_text(name, design) for design in designs])
    notes = _fold(columns, spec, width)
    left = [index for index, name in enumerate(columns) if name in ("design", "setup") or _is_named_axis(name)]
    table = plain_table([heading(name) for name in columns], zip(*columns.values(), strict=True), left=left)
    return table, notes + ([f"All with {_listed(common)}."] if common else [])


def _fold(columns: _Columns, spec: Spec, width: int) -> list[str]:
    """Moves columns into one lettered `setup` column until the rest fit: names first, and objectives last."""
    foldable = [name for name in columns if name not in ("rank", "design", "latency", *_ALWAYS_SHOWN)]
    foldable.sort(key=lambda name: (name not in AXES, name in spec.objectives, not _is_named_axis(name)))
    folded: _Columns = {}
    while foldable and _width(columns) + (len("setup") + _GAP) * bool(folded) > width:
        name = foldable.pop(0)
        folded[name] = columns.pop(name)
    if not folded:
        return []
    setups = [_listed(dict(zip(folded, cells, strict=True))) for cells in zip(*folded.values(), strict=True)]
    letters = {setup: chr(ord("A") + index) for index, setup in enumerate(dict.fromkeys(setups))}
    columns["setup"] = [letters[setup] for setup in setups]
    return [f"  {letter}: {setup}" for setup, letter in letters.items()]


def _width(columns: _Columns) -> int:
    return sum(max(map(cell_len, [heading(name), *cells])) + _GAP for name, cells in columns.items()) - _GAP


def _listed(values: Mapping[str, str]) -> str:
    return ", ".join(f"{heading(name)} {value}" for name, value in values.items())


def _is_named_axis(name: str) -> bool:
    return name in AXES and not AXES[name].takes_ranges


def _axis_text(name: str, design: Design) -> str:
    return AXES[name].show(design.values[name]).removeprefix("Ethos_") if has_effect(name, design) else UNUSED


def _metric_text(name: str, design: Design) -> str:
    is_bound = name == "latency" and any(point.cpu and point.cpu.is_lower_bound for point in design.points)
    return ">" * is_bound + METRICS[name].unit.show(design.metrics[name])
