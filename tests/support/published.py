"""The published measurements, and the fit of the timing model's constants to them."""

import csv
import functools
import tarfile
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from compiler.npu.u55_u65.decode import timing as u55_timing
from compiler.npu.u55_u65.throughput import constants as u55
from compiler.npu.u85.decode import timing as u85_timing
from compiler.npu.u85.throughput import constants as u85
from compiler.pipeline.replay import command_streams, replay, stream_work
from compiler.simulator.timing.streams import total_cycles
from compiler.target.accelerator import ACCELERATORS, FamilyName
from compiler.target.catalogue import read_catalogue
from compiler.target.hardware import Hardware
from compiler.target.resolve import target_in
from dse.calibration.least_squares import minimise


class Model(NamedTuple):
    """A family's timing model, and how it is fitted."""

    timing: Callable
    in_source: tuple
    guesses: tuple  # round figures; starting at the fitted constants would leak the network that is left out
    rates: tuple  # known from the width of their data paths, as a ceiling
    full_weight_rows: int  # more rows of one network in one group share the weight of so many


U55_U65 = Model(
    u55_timing.timing_model,
    u55.FITTED,
    u55.Constants(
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
    ),
    ("decode_weights_per_cycle", "input_bytes_per_cycle"),
    1000,
)
U85 = Model(
    u85_timing.timing_model,
    u85.FITTED,
    u85.Constants(
        launch_cycles=20.0,
        pipeline_cycles=40.0,
        job_cycles=4.0,
        turnaround_cycles=8.0,
        word_cycles=2.0,
        command_bytes_in_flight=512.0,
        dram_paused_share=0.2,
        dma_buffer_share=0.8,
        decoder_queue_bytes=512.0,
        decode_weights_per_cycle=16.0,
        input_bytes_per_cycle=16.0,
        unit_contention=0.05,
    ),
    ("input_bytes_per_cycle",),
    8,
)
NOISE = 0.02
SINGLE_OPERATOR_NOISE = 0.05  # they are so short that it matters when a pause of the memory falls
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

    @property
    def model(self):
        return U85 if self.hardware.accelerator.family is FamilyName.U85 else U55_U65

    @property
    def is_single_operator(self):
        return "single_op" in self.group


@functools.cache
def published_rows(folder):
    catalogue, files = read_catalogue([folder / "systems.ini"]), _compiled_files(folder / "compiled")

    @functools.cache
    def decoded(name, accelerator):
        streams = command_streams(files[name.removeprefix("compiled/")], accelerator)
        return streams, [stream_work(words, accelerator) for words in streams]

    with (folder / "measurements.csv").open(newline="") as file:
        return tuple(_row(cells, catalogue, decoded) for cells in csv.DictReader(file))


def _compiled_files(folder):
    files = {path.name: path.read_bytes() for path in folder.glob("*.tflite")}
    for path in folder.glob("*.tar.xz"):
        with tarfile.open(path) as archive:
            files |= {member.name: archive.extractfile(member).read() for member in archive if member.isfile()}
    return files


def _row(cells, catalogue, decoded):
    accelerator = ACCELERATORS[cells["accelerator"]]
    streams, work = decoded(cells["compiled"], accelerator)
    is_single_operator = "single_op" in cells["group"]
    return PublishedRow(
        *(cells[column] for column in ("id", "group", "kind")),
        # All shapes of a single operator are left out together.
        network=cells["network"].partition("_")[0] if is_single_operator else cells["network"],
        cycles=float(cells["cycles"]),
        vela_ratio=float(cells["vela_ratio"]),
        beats=tuple(int(cells[counter]) for counter in COUNTERS if cells[counter]),
        hardware=target_in(catalogue, accelerator, cells["system"], cells["memory_mode"]).hardware,
        streams=streams,
        work=work,
    )


def cycle_ratios(rows, constants):
    timing = rows[0].model.timing(constants)
    return np.array([total_cycles(row.work, row.hardware, timing) / row.cycles for row in rows])


def fit_constants(rows):
    """On the FVP rows only: those from silicon include the driver's time, and their systems are not measured."""
    rows, model = [row for row in rows if row.kind == "fvp"], rows[0].model
    is_rate = np.isin(model.guesses._fields, model.rates)
    alike = Counter((row.group, row.network) for row in rows)
    noise = np.array([SINGLE_OPERATOR_NOISE if row.is_single_operator else NOISE for row in rows])
    noise *= np.sqrt([max(1, alike[row.group, row.network] / model.full_weight_rows) for row in rows])

    def constants_at(coordinates):
        factors = np.exp(coordinates * np.where(is_rate, 0.1, 0.5))
        return model.guesses._make((np.array(model.guesses) * factors).tolist())

    def residuals(coordinates):
        return np.log(cycle_ratios(rows, constants_at(coordinates))) / noise

    start = np.zeros(len(model.guesses))
    return constants_at(minimise(residuals, start, start - 6, np.where(is_rate, 0.0, 6.0)))


def drift_from_source(rows, constants):
    """The most that any row's cycles differ between these constants and those in the source."""
    return np.abs(cycle_ratios(rows, constants) / cycle_ratios(rows, rows[0].model.in_source) - 1).max()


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
            sram, *external = replay(row.streams, row.hardware).traffic
            moved = np.array([sram.read_bytes, sram.write_bytes, sum(memory.read_bytes for memory in external)])
            beats = moved / row.hardware.accelerator.beat_bytes
            errors.append(np.abs(beats - row.beats) / np.maximum(row.beats, 1))
    return dict(zip(COUNTERS, np.transpose(errors), strict=True))
