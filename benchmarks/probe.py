"""`probe` and `calibrate` on simulated boards: with memories that they are not told, or with one use broken.

The probe's firmware is built for the host, and runs with our simulator as its NPU. It needs gcc.
"""

import argparse
import statistics
import tempfile
import zlib
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from compiler.pipeline.model import load_model
from compiler.pipeline.simulate import verify_compiled
from compiler.pipeline.staircase import compile_staircase
from compiler.pipeline.uses import uses_in
from compiler.target.resolve import resolve_target
from compiler.target.uses import HardwareUse, uses_of
from dse.calibration.board import Start, failures, read_board
from dse.calibration.log import read_log
from dse.probe.programs import options_for
from tests.support.cli import cli
from tests.support.commands.broken_uses import break_use
from tests.support.firmware.host_board import HostBoard
from tests.support.firmware.probed import MLPERF_TINY, calibrated, prediction_errors, unknown_board
from tests.support.shared import shared_model, shared_path

TARGETS = (
    ("ethos-u55-32", "Ethos_U55_Deep_Embedded", "Shared_Sram"),
    ("ethos-u55-128", "Ethos_U55_High_End_Embedded", "Shared_Sram"),
    ("ethos-u55-256", "Ethos_U55_High_End_Embedded", "Sram_Only"),
    ("ethos-u65-256", "Ethos_U65_High_End", "Dedicated_Sram"),
    ("ethos-u85-256", "Ethos_U85_SYS_Flash_High", "Shared_Sram"),
    ("ethos-u85-1024", "Ethos_U85_SYS_DRAM_Mid", "Dedicated_Sram"),
)
DRIVER_CYCLES = 6000
FIRST_SEED = 100  # the search was developed on lower ones
USERS = {
    HardwareUse.COLUMN_WRAP: "reported/conv1d_along_width.tflite",
    HardwareUse.STRIPE_OVERLAP: "resnet8_int8.tflite",
    HardwareUse.UNEQUAL_FACTORS: "resnet8_int8.tflite",
    HardwareUse.FURTHER_REGIONS: "kws_dscnn_int8.tflite",
    HardwareUse.SEPARATE_SCALES: "har_attention_int8.tflite",
    HardwareUse.COMPUTED_WEIGHTS: "har_attention_int8.tflite",
    HardwareUse.SINGLE_ROUNDING: "executorch/ds_cnn_u55.tosa",
    HardwareUse.RESUMED_STREAMS: "kws_dscnn_int8.tflite",
    HardwareUse.NARROW_ACCUMULATORS: "executorch/ds_cnn_16x8_u55.tosa",
    HardwareUse.CHAINING: "resnet8_int8.tflite",
    HardwareUse.FAST_DECODER: "kws_dscnn_int8.tflite",
}


class NoisyBoard(HostBoard):
    """Each program is slower or faster than our timing model has it, by a share of its own."""

    noise = 0

    def job_cycles(self, words, is_in_sram):
        error = np.random.default_rng([zlib.crc32(words), super().job_cycles(words, is_in_sram)]).normal(0, self.noise)
        return round(super().job_cycles(words, is_in_sram) * (1 + error))


def probed(names, folder):
    done = cli("probe", "--accelerator", names[0], "--system", names[1], "--memory-mode", names[2], "--out", folder)
    assert done.status == 0, done.err
    return folder


def measure(names, folder, boards, noise):
    start, before, after = resolve_target(*names), [], []
    probed(names, folder)
    for seed in range(FIRST_SEED, FIRST_SEED + boards):
        board = unknown_board(start.hardware, seed, other_bursts=True)
        firmware = NoisyBoard(folder / "firmware", board, DRIVER_CYCLES)
        firmware.noise = noise
        _, target = calibrated(firmware.self_test(), folder, board)
        for errors, system in ((before, start), (after, target)):
            for name in MLPERF_TINY:
                errors += map(abs, prediction_errors(shared_model(name).read_bytes(), system, board, DRIVER_CYCLES))
    return statistics.fmean(before), statistics.fmean(after), max(after)


def timing(given):
    print("| Target | Mean error before | Calibrated | Worst |\n|---|--:|--:|--:|")
    for names in TARGETS:
        with tempfile.TemporaryDirectory() as folder:
            before, after, worst = measure(names, Path(folder), given.boards, given.noise)
        print(f"| {', '.join(names)} | {before:.0%} | {after:.1%} | {worst:.1%} |", flush=True)


def uses(_):
    """Each use is broken in turn. The probe must name it alone, and a model that made it must then be exact."""
    print("| NPU | Broken | Named | Model | Exact | Smallest arena | Least cycles |\n|---|---|---|---|---|--:|--:|")
    for names in (TARGETS[1], TARGETS[4]):
        with tempfile.TemporaryDirectory() as scratch:
            folder, hardware = probed(names, Path(scratch)), resolve_target(*names).hardware
            firmware = HostBoard(folder / "firmware", hardware, DRIVER_CYCLES)
            for use in uses_of(hardware.accelerator.family):
                with pytest.MonkeyPatch.context() as patch:
                    break_use(patch, use)
                    log = read_log(firmware.self_test().encode(), folder / "serial.log")
                    assert not failures(log, folder), failures(log, folder)
                    named = read_board(log, Start(folder)).samples[0].target.platform.lacks
                    cells = _without(use, hardware, named) if use in USERS else [""] * 4
                print(f"| {names[0]} | {use} | {', '.join(named)} | {' | '.join(cells)} |", flush=True)


def _without(use, hardware, lacks):
    path = shared_path(f"models/{USERS[use]}")
    model, options = load_model(path.read_bytes(), path.name), replace(options_for(use), steps=3)
    before, after = (compile_staircase(model, replace(hardware, lacks=each), options) for each in ((), lacks))
    files = [[each.export(index) for index in range(len(each.schedules))] for each in (before, after)]
    if not any(use in uses_in(each) for each in files[0]):
        return [path.stem, "does not make it", "", ""]
    is_exact = all(
        use not in uses_in(each) and verify_compiled(each, path.read_bytes(), 0, 1).passed for each in files[1]
    )
    arenas = [each.schedules[0].arena_bytes for each in (before, after)]
    cycles = [each.staircase.least_cycles for each in (before, after)]
    return [path.stem, "yes" if is_exact else "NO", *(f"{new / old:.2f}" for old, new in (arenas, cycles))]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["timing", "uses"])
    parser.add_argument("--boards", type=int, default=4, help="for each target")
    parser.add_argument("--noise", type=float, default=0, help="of each program's time, such as 0.02")
    given = parser.parse_args()
    {"timing": timing, "uses": uses}[given.part](given)


if __name__ == "__main__":
    main()
