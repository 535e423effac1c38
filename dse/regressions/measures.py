"""What is judged, and by how much it may worsen."""

from __future__ import annotations

import math
from collections.abc import Iterable
from typing import NamedTuple

from compiler.support.errors import InputError
from compiler.support.text import choose, folded
from compiler.support.units import parse_number


class Measure(NamedTuple):
    """A figure that is compared between runs. Less is better."""

    name: str
    label: str
    columns: tuple[str, ...]  # of points.csv, to be added up
    threshold: float = 0.01


MEASURES = (
    Measure("cycles", "cycles", ("cycles",)),
    Measure("sram", "SRAM used", ("sram_bytes",)),
    Measure("min_sram", "least SRAM", ("alone_min_sram_bytes",)),
    Measure("flash", "flash", ("flash_bytes",)),
    Measure("traffic", "off-chip traffic", ("flash_read_bytes", "dram_read_bytes", "dram_write_bytes")),
    Measure("cpu_ops", "CPU operators", ("cpu_ops",), threshold=0.0),
)
CYCLES, SRAM, MIN_SRAM, FLASH, TRAFFIC, CPU_OPS = range(len(MEASURES))
DEFAULT_THRESHOLDS = tuple(measure.threshold for measure in MEASURES)


def parse_thresholds(settings: Iterable[str]) -> tuple[float, ...]:
    """Each is `2%`, for all but CPU operators, or `cycles=2%`, which wins; `off` judges nothing."""
    names = [measure.name for measure in MEASURES]
    thresholds = list(DEFAULT_THRESHOLDS)
    for setting in sorted(settings, key=lambda text: "=" in text):
        name, _, amount = setting.rpartition("=")
        try:
            percent = math.inf if folded(amount) == "off" else parse_number(amount.rstrip("% "), allow_zero=True)
            for index in [names.index(choose(name, names, "measure"))] if name else range(CPU_OPS):
                thresholds[index] = percent / 100
        except InputError as error:
            raise InputError(f"--threshold: {error.cause}") from None
    return tuple(thresholds)


def change(before: float, after: float) -> float:
    """The relative change. Infinite from zero, and NaN if either value is unknown."""
    if before == 0:
        return math.inf if after > 0 else after
    return (after - before) / before
