"""How well `probe` and `calibrate` predict MLPerf Tiny on simulated boards whose memories they are not told.

The probe's firmware is built for the host, and runs with our simulator as its NPU. It needs gcc.
"""

import argparse
import statistics
import tempfile
from pathlib import Path

from compiler.target.resolve import resolve_target
from tests.support.cli import cli
from tests.support.host_board import HostBoard
from tests.support.probed import MLPERF_TINY, calibrated, prediction_errors, unknown_board
from tests.support.shared import shared_model

TARGETS = (
    ("ethos-u55-32", "Ethos_U55_Deep_Embedded", "Shared_Sram"),
    ("ethos-u55-128", "Ethos_U55_High_End_Embedded", "Shared_Sram"),
    ("ethos-u55-256", "Ethos_U55_High_End_Embedded", "Sram_Only"),
    ("ethos-u65-256", "Ethos_U65_High_End", "Dedicated_Sram"),
    ("ethos-u85-256", "Ethos_U85_SYS_Flash_High", "Shared_Sram"),
    ("ethos-u85-1024", "Ethos_U85_SYS_DRAM_Mid", "Dedicated_Sram"),
)
DRIVER_CYCLES = 6000


def measure(names, folder, boards, other_bursts):
    start, flags = resolve_target(*names), ("--accelerator-config", "--system-config", "--memory-mode")
    assert (
        cli("probe", *(word for pair in zip(flags, names, strict=True) for word in pair), "--out", folder).status == 0
    )
    before, after = [], []
    for seed in range(boards):
        board = unknown_board(start.hardware, seed, other_bursts=other_bursts)
        _, target = calibrated(HostBoard(folder / "firmware", board, DRIVER_CYCLES).self_test(), folder, board)
        for errors, system in ((before, start), (after, target)):
            for name in MLPERF_TINY:
                errors += map(abs, prediction_errors(shared_model(name).read_bytes(), system, board, DRIVER_CYCLES))
    return statistics.fmean(before), statistics.fmean(after), max(after)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--boards", type=int, default=4, help="for each target")
    parser.add_argument("--same-bursts", action="store_true", help="keep the system's bursts and reads in flight")
    given = parser.parse_args()
    print("| Target | Mean error before | Calibrated | Worst |\n|---|--:|--:|--:|")
    for names in TARGETS:
        with tempfile.TemporaryDirectory() as folder:
            before, after, worst = measure(names, Path(folder), given.boards, not given.same_bursts)
        print(f"| {', '.join(names)} | {before:.0%} | {after:.1%} | {worst:.1%} |", flush=True)


if __name__ == "__main__":
    main()
