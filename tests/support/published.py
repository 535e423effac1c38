"""The published measurements, and the fit of the timing model's constants to them."""

import csv
import functools
from dataclasses import dataclass

import numpy as np

from compiler.npu.u55_u65.decode.timing import timing_model
from compiler.npu.u55_u65.throughput.constants import FITTED, Constants
from compiler.pipeline.replay import command_streams, replay, stream_work
from compiler.simulator.timing.streams import total_cycles
from compiler.target.hardware import Hardware
from compiler.target.resolve import resolve_target
from dse.calibration.least_squares import minimise

# Round figures to start from. Starting at the fitted constants would leak the network that is left out.
GUESSES = Constants(
    launch_cycles=20.0,
    pipeline_cycles=40.0,
    job_cycles=4.0,
    turnaround_cycles=4.0,
    word_cycles=2.0,
    command_bytes_in_flight=128.0,
    weight_bytes_in_flight=1024.0,
    decode_weights_per_cycle=8.0,
    input_bytes_per_cycle=8.0,
    unit_contention=0.1,
)
RATES = ("decode_weights_per_cycle", "input_bytes_per_cycle")  # known from the width of their data paths, as a ceiling
NOISE = 0.02
COUNTERS = ("axi0_read_beats", "axi0_write_beats", "axi1_read_beats")


@dataclass(frozen=True, eq=False)
class PublishedRow:
    id: str
    group: str
    kind: str
    network: str
    cycles: float
    vela_ratio: float
    beats: tuple  # as COUNTERS; empty if they were not published
    hardware: Hardware
    streams: list
    work: list


@functools.cache
def published_rows(folder):
    with (folder / "measurements.csv").open(newline="") as file:
        return tuple(_row(cells, folder) for cells in csv.DictReader(file))


def _row(cells, folder):
    names = (cells[column] for column in ("accelerator", "system", "memory_mode"))
    hardware = resolve_target(*names, [folder / "systems.ini"]).hardware
    streams = command_streams((folder / cells["compiled"]).read_bytes(), hardware.accelerator)
    return PublishedRow(
        *(cells[column] for column in ("id", "group", "kind", "network")),
        cycles=float(cells["cycles"]),
        vela_ratio=float(cells["vela_ratio"]),
        beats=tuple(int(cells[counter]) for counter in COUNTERS if cells[counter]),
        hardware=hardware,
        streams=streams,
        work=[stream_work(words, hardware.accelerator) for words in streams],
    )


def cycle_ratios(rows, constants):
    return np.array([total_cycles(row.work, row.hardware, timing_model(constants)) / row.cycles for row in rows])


def fit_constants(rows):
    """On the FVP rows only: those from silicon include the driver's time, and their systems are not measured."""
    rows = [row for row in rows if row.kind == "fvp"]
    is_rate = np.isin(Constants._fields, RATES)

    def constants_at(coordinates):
        return Constants(*(np.array(GUESSES) * np.exp(coordinates * np.where(is_rate, 0.1, 0.5))).tolist())

    def residuals(coordinates):
        return np.log(cycle_ratios(rows, constants_at(coordinates))) / NOISE

    start = np.zeros(len(GUESSES))
    return constants_at(minimise(residuals, start, start - 6, np.where(is_rate, 0.0, 6.0)))


def drift_from_source(rows, constants):
    """The most that any row's cycles differ between these constants and those in the source."""
    return np.abs(cycle_ratios(rows, constants) / cycle_ratios(rows, FITTED) - 1).max()


def left_out_ratios(rows):
    """Each row's estimate over its measurement, from constants that never saw its network."""
    fitted_on = {row.network for row in rows if row.kind == "fvp"}
    fits = {network: fit_constants([row for row in rows if row.network != network]) for network in fitted_on}
    for_others = fit_constants(rows)
    return np.array([cycle_ratios([row], fits.get(row.network, for_others))[0] for row in rows])


def bandwidth_floor_cycles(timing, hardware):
    pairs = zip(timing.traffic, hardware.memories, strict=True)
    return max((traffic.read_bytes + traffic.write_bytes) / memory.bytes_per_cycle for traffic, memory in pairs)


def bus_errors(rows):
    errors = []
    for row in rows:
        if row.beats:
            sram, external = replay(row.streams, row.hardware).traffic
            beats = (
                np.array([sram.read_bytes, sram.write_bytes, external.read_bytes]) / row.hardware.accelerator.beat_bytes
            )
            errors.append(np.abs(beats / row.beats - 1))
    return dict(zip(COUNTERS, np.transpose(errors), strict=True))
