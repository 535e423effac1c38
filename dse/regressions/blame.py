"""The source operators that moved most between two programs, and the decisions that changed there."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from difflib import SequenceMatcher
from typing import NamedTuple, TypeAlias

from compiler.simulator.measurement import NO_SOURCE
from compiler.support.errors import InputError
from compiler.support.quick_classes import dataclass, replace
from dse.regressions.measures import CPU_OPS, CYCLES, FLASH, TRAFFIC
from dse.regressions.saved_run import LAYERS_NAME, SavedRun
from dse.regressions.tables import read_columns
from dse.runs.journal import current_file
from dse.runs.render.layer_columns import LAYER_DECISIONS, LAYER_FLOWS

ProgramKey: TypeAlias = tuple[str, str]  # the workload and the program

MOST_LAYERS = 3
MOST_EDITS = 10
_LEAST_SHARE = 0.02  # of the worst layer's move, or of a file's growth
_DECISIONS = ("runs_on", *LAYER_DECISIONS)
_OF_THE_READS = ("stripe_rows", "cascade", "buffering")
_OFF_CHIP = tuple(f"{memory}_{flow}_bytes" for memory in ("flash", "dram") for flow in LAYER_FLOWS)
_WEIGHTS = ("flash_weight_read_bytes", "dram_weight_read_bytes")
_COMMANDS = tuple(f"{memory}_command_read_bytes" for memory in ("sram", "flash", "dram"))


class Layer(NamedTuple):
    operator: str = ""
    name: str = ""
    cycles: int = 0
    off_chip_bytes: int = 0
    command_bytes: int = 0
    decisions: tuple[str, ...] = ("",) * len(_DECISIONS)
    weight_bytes: int = 0  # read from outside the SRAM, which is all that a run tells of their size


class FlashGrowth(NamedTuple):
    """In bytes."""

    constants: float
    commands: float
    tables: float  # the rest of the file


class ChangedDecision(NamedTuple):
    decision: str
    before: str
    after: str


@dataclass(frozen=True, slots=True, kw_only=True)
class LayerChange:
    source: int  # in the new model, unless it was removed
    before: Layer
    after: Layer
    decisions: tuple[ChangedDecision, ...]
    flash_bytes: int | None = None  # its share of a file's growth, where that is what it is blamed for

    @property
    def layer(self) -> Layer:
        return self.after if self.after.operator else self.before

    @property
    def edit(self) -> str | None:
        if self.before.operator == self.after.operator:
            return None
        return "added" if self.after.operator else "removed"


def read_layers(run: SavedRun, wanted: Collection[ProgramKey]) -> dict[ProgramKey, dict[int, Layer]]:
    path = current_file(run.folder, LAYERS_NAME)
    columns = ("program", "workload", "source", "operator", "name", "cycles", *_DECISIONS, *_OFF_CHIP, *_COMMANDS)
    layers: dict[ProgramKey, dict[int, Layer]] = defaultdict(dict)
    for line, cells in read_columns(path, columns) if wanted else ():
        if (key := (cells[1].removeprefix("'"), cells[0])) in wanted:
            row = dict(zip(columns, cells, strict=True))
            try:
                layers[key][int(row["source"])] = Layer(
                    row["operator"].removeprefix("'"),
                    row["name"].removeprefix("'"),
                    int(row["cycles"]),
                    sum(int(row[column]) for column in _OFF_CHIP),
                    sum(int(row[column]) for column in _COMMANDS),
                    tuple(row[column] for column in _DECISIONS),
                    sum(int(row[column]) for column in _WEIGHTS),
                )
            except ValueError as error:
                raise InputError(f"has a figure that is no number: {error}", path, line) from None
    return layers


def blame(
    before: Mapping[int, Layer], after: Mapping[int, Layer], measure: int, growth: FlashGrowth
) -> tuple[LayerChange, ...]:
    """The layers that did most to worsen a measure, the worst first. Then others that were added or removed."""
    changes = list(_matched(before, after)) if before and after else []
    least = _LEAST_SHARE * max([0, *(_guilt(change, measure)[0] for change in changes)])
    if measure == FLASH:
        changes = [replace(change, flash_bytes=_flash_bytes(change, growth)) for change in changes]
        least = _LEAST_SHARE * sum(growth)
    guilty = [change for change in changes if _guilt(change, measure)[0] > least]
    worst = sorted(guilty, key=lambda change: _guilt(change, measure), reverse=True)[:MOST_LAYERS]
    return (*worst, *[change for change in changes if change.edit and change not in worst][:MOST_EDITS])


def _matched(before: Mapping[int, Layer], after: Mapping[int, Layer]) -> Iterator[LayerChange]:
    """Pairs layers by a diff of their kinds, since another export of a network numbers and names them otherwise."""
    old, new = (sorted(layers.keys() - {NO_SOURCE}) for layers in (before, after))
    yield _layer_change(NO_SOURCE, before.get(NO_SOURCE, Layer()), after.get(NO_SOURCE, Layer()))
    kinds = [before[source].operator for source in old], [after[source].operator for source in new]
    for tag, old_start, old_end, new_start, new_end in _diff(*kinds):
        gone, come = old[old_start:old_end], new[new_start:new_end]
        if tag == "equal":
            yield from (_layer_change(b, before[a], after[b]) for a, b in zip(gone, come, strict=True))
        else:
            yield from (_layer_change(source, before[source], Layer()) for source in gone)
            yield from (_layer_change(source, Layer(), after[source]) for source in come)


def _diff(old: list[str], new: list[str]) -> Sequence[tuple[str, int, int, int, int]]:
    if old == new:
        return [("equal", 0, len(old), 0, len(new))]
    return SequenceMatcher(None, old, new, autojunk=False).get_opcodes()


def _layer_change(source: int, before: Layer, after: Layer) -> LayerChange:
    # Vela reports no decisions, which is not a change of them.
    known = len(_DECISIONS) if any(before.decisions[1:]) and any(after.decisions[1:]) else 1
    decisions = list(map(ChangedDecision, _DECISIONS, before.decisions, after.decisions))[:known]
    changed = tuple(decision for decision in decisions if decision.before != decision.after)
    return LayerChange(source=source, before=before, after=after, decisions=changed)


def _flash_bytes(change: LayerChange, growth: FlashGrowth) -> int:
    """Other stripes or buffers read the same weights more or less often, which tells nothing of their size."""
    before, after = change.before, change.after
    is_read_alike = change.edit or all(each.decision not in _OF_THE_READS for each in change.decisions)
    weight_bytes = min(after.weight_bytes - before.weight_bytes, max(growth.constants, 0)) if is_read_alike else 0
    return round(after.command_bytes - before.command_bytes + weight_bytes)


def _guilt(change: LayerChange, measure: int) -> tuple[int, int]:
    before, after = change.before, change.after
    amounts = {
        CYCLES: after.cycles - before.cycles,
        TRAFFIC: after.off_chip_bytes - before.off_chip_bytes,
        FLASH: change.flash_bytes or 0,
        CPU_OPS: int(after.decisions[0] == "cpu" != before.decisions[0]),
    }
    if measure in amounts:
        return amounts[measure], len(change.decisions)
    # No layer has an SRAM figure of its own, so the suspects are those whose buffers were planned otherwise.
    return sum(decision.decision != "block" for decision in change.decisions), abs(amounts[CYCLES])
