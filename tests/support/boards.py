"""The measurements on boards, and the fit of the built-in systems to them."""

import csv
import functools
from collections import defaultdict
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from compiler.pipeline.replay import command_streams, stream_work, work_cycles
from compiler.simulator.timing.accuracy import CHECKED_SYSTEMS, LINUX, UNCHECKED, UNCHECKED_DRAM
from compiler.support.text import folded
from compiler.support.units import Delay
from compiler.target.accelerator import Accelerator, accelerator_named
from compiler.target.platform import build_platform
from compiler.target.resolve import hardware_of
from compiler.target.systems import builtin_sections, published_sections
from compiler.target.vela_ini.settings import Part
from dse.calibration.least_squares import minimise

NOISE = 0.04  # about what the replay misses where the memories are known
FLASH, HYPERRAM, RZG3E, IMX93 = "Nuvoton_M55M1", "Nuvoton_M55M1_HyperRAM", "Renesas_RZG3E", "NXP_iMX93_U65"
BUILT_IN_NAMES = {
    "Ethos_U55_Alif_HE_Mram": "Alif_HE_MRAM",
    "Ethos_U55_Nuvoton_M55M1": FLASH,
    "Ethos_U55_Renesas_RA8P1": "Renesas_RA8P1",
}
LINUX_DRIVER = Delay(seconds=150e-6)
BUILT_IN, PUBLISHED = builtin_sections(), published_sections()


class Unknown(NamedTuple):
    """A physical constant of a chip. Its guess is the vendor's value, or a round figure."""

    systems: tuple
    guesses: dict  # by key; they change in proportion
    spread: float  # the logarithm of a plausible factor


UNKNOWNS = (
    Unknown((FLASH, HYPERRAM), {"Sram_clock_scale": 0.9}, 0.5),  # at 1, the port's limit, there is no slope
    Unknown((FLASH, HYPERRAM), {"inference_overhead": Delay(5000.0)}, 1.0),
    Unknown((FLASH,), {"OffChipFlash_clock_scale": 0.125}, 0.5),
    Unknown((HYPERRAM,), {"OffChipFlash_clock_scale": 0.125}, 0.5),
    Unknown((RZG3E,), {"Sram_read_latency": Delay(100.0), "Sram_write_latency": Delay(100.0)}, 0.5),
    # Arm's examples give DRAM 500 and 1,000 ns.
    Unknown((RZG3E,), {"Dram_read_latency": Delay(750.0), "Dram_write_latency": Delay(375.0)}, 0.3),
    Unknown((RZG3E,), {"inference_overhead": LINUX_DRIVER}, 0.7),
    Unknown((IMX93,), {"Dram_read_latency": Delay(500.0), "Dram_write_latency": Delay(250.0)}, 0.3),
    Unknown((IMX93,), {"inference_overhead": LINUX_DRIVER}, 0.7),
)


@dataclass(frozen=True, eq=False)
class BoardRow:
    id: str
    accelerator: Accelerator
    system: str  # a built-in one
    memory_mode: str
    cycles: float
    work: list


@functools.cache
def board_rows(measurements):
    rows = []
    for folder in (measurements, measurements / "boards"):
        with (folder / "measurements.csv").open(newline="") as file:
            rows += [_row(cells, folder) for cells in csv.DictReader(file) if cells.get("kind") != "fvp"]
    return tuple(rows)


def _row(cells, folder):
    accelerator = accelerator_named(cells["accelerator"])
    system = HYPERRAM if cells["weights_in"] == "HyperRAM" else BUILT_IN_NAMES.get(cells["system"], cells["system"])
    streams = command_streams((folder / cells["compiled"]).read_bytes(), accelerator)
    work = [stream_work(words, accelerator) for words in streams]
    return BoardRow(cells["id"], accelerator, system, cells["memory_mode"], float(cells["cycles"]), work)


def platform_of(row, section=None):
    system = section or BUILT_IN[Part.SYSTEM, folded(row.system)]
    return build_platform(row.accelerator.bus, system, BUILT_IN[Part.MODE, folded(row.memory_mode)])[0]


def ratio(row, section=None):
    """The estimate, with the driver's time, over the measurement."""
    platform = platform_of(row, section)
    return (work_cycles(row.work, hardware_of(row.accelerator, platform)) + platform.overhead_cycles) / row.cycles


def published_ratio(row):
    """With the vendor's settings as they stand, which is all that a system without measurements has."""
    return ratio(row, PUBLISHED[Part.SYSTEM, folded(FLASH if row.system == HYPERRAM else row.system)])


def settings_at(coordinates, system):
    def scaled(value, factor):
        return Delay(value.cycles * factor, value.seconds * factor) if isinstance(value, Delay) else value * factor

    return {
        key: scaled(guess, float(np.exp(coordinate * unknown.spread)))
        for unknown, coordinate in zip(UNKNOWNS, coordinates, strict=True)
        if system in unknown.systems
        for key, guess in unknown.guesses.items()
    }


def fitted_ratio(row, coordinates):
    section = BUILT_IN[Part.SYSTEM, folded(row.system)]
    return ratio(row, replace(section, settings={**section.settings, **settings_at(coordinates, row.system)}))


def chip_of(system):
    return FLASH if system == HYPERRAM else system


def fit_chip(rows, system):
    """The coordinates of UNKNOWNS, from the rows of that system's chip."""
    rows = [row for row in rows if chip_of(row.system) == chip_of(system)]
    reach = np.array([4.0 * (chip_of(unknown.systems[0]) == chip_of(system)) for unknown in UNKNOWNS])

    def residuals(coordinates):
        return np.log(np.array([fitted_ratio(row, coordinates) for row in rows])) / NOISE

    return minimise(residuals, np.zeros(len(UNKNOWNS)), -reach, reach)


def left_out_ratio(row, rows):
    """From a fit that never saw this row."""
    return fitted_ratio(row, fit_chip([other for other in rows if other is not row], row.system))


def measured_errors(rows):
    """By `Accuracy`. The unchecked kinds take the rows with the vendors' settings, as an unmeasured system would."""
    percents = defaultdict(list)
    for row in rows:
        checked = CHECKED_SYSTEMS[row.system][2]
        percents[checked].append(100 * abs(left_out_ratio(row, rows) - 1))
        percents[UNCHECKED_DRAM if checked is LINUX else UNCHECKED].append(100 * abs(published_ratio(row) - 1))
    return percents
