"""The timing replay against published measurements, beside Vela's own estimates.

    python -m benchmarks.accuracy [--rows]

Fits the model's constants on the FVP rows, and scores each network with a fit that left it out.
"""

import argparse
from dataclasses import replace

import numpy as np

from compiler.npu.u55_u65.throughput.constants import FITTED
from compiler.pipeline.replay import replay
from tests.support import boards
from tests.support.published import (
    bandwidth_floor_cycles,
    bus_errors,
    cycle_ratios,
    drift_from_source,
    fit_constants,
    left_out_ratios,
    published_rows,
)
from tests.support.shared import SHARED

# This run beat its stated bandwidth. The rate is what the FVP passes if it finishes the burst that crosses its limit.
THROTTLED_ROW, THROTTLED_BYTES_PER_CYCLE = "knob-rnn-u55-256-extcap25-lat64", 0.64


def print_groups(rows, ours):
    groups = {"FVP": [row.kind == "fvp" for row in rows]}
    for label in ("group", "network"):
        for name in dict.fromkeys(getattr(row, label) for row in rows if row.kind == "fvp"):
            groups[f"  {name}"] = [row.kind == "fvp" and getattr(row, label) == name for row in rows]
    print_errors(groups, rows, ours)


def print_errors(groups, rows, ours):
    velas = np.array([row.vela_ratio for row in rows])
    print(f"{'network left out':28}{'rows':>5}{'median':>9}{'worst':>8}{'Vela median':>13}{'Vela worst':>12}")
    for name, members in groups.items():
        our, vela = (np.abs(ratios[members] - 1) for ratios in (ours, velas))
        print(f"{name:28}{len(our):5}{np.median(our):9.1%}{our.max():8.1%}{np.median(vela):13.1%}{vela.max():12.1%}")


def print_rows(rows, ours, count):
    """The floor is the busiest port's bytes over its bandwidth: no estimate may be lower."""
    print(f"\n{'row':36}{'cycles':>12}{'ours':>9}{'Vela':>9}{'floor':>9}")
    for index in np.argsort(-np.abs(ours - 1), kind="stable")[:count]:
        row = rows[index]
        floor = bandwidth_floor_cycles(replay(row.streams, row.hardware), row.hardware) / row.cycles
        print(f"{row.id:36}{row.cycles:12,.0f}{ours[index] - 1:+9.1%}{row.vela_ratio - 1:+9.1%}{floor - 1:+9.1%}")


def errors_with(rows, **changes):
    """If the memory behind the second port were otherwise."""
    changed = [
        replace(row, hardware=replace(row.hardware, external=replace(row.hardware.external, **changes))) for row in rows
    ]
    return np.abs(cycle_ratios(changed, FITTED) - 1)


def print_assumptions(rows):
    errors = errors_with([row for row in rows if row.kind == "silicon"], longest_burst_bytes=64)
    print(f"\nSilicon with bursts of 64 bytes from all flash: median {np.median(errors):.1%}, worst {errors.max():.1%}")
    (error,) = errors_with([row for row in rows if row.id == THROTTLED_ROW], bytes_per_cycle=THROTTLED_BYTES_PER_CYCLE)
    print(f"{THROTTLED_ROW} at {THROTTLED_BYTES_PER_CYCLE} bytes a cycle: {error:.1%}")


def print_boards(rows):
    print(f"\n{'board row':30}{'cycles':>12}{'vendor settings':>17}{'left out':>10}{'built in':>10}")
    for row in rows:
        vendors, left_out, built_in = boards.published_ratio(row), boards.left_out_ratio(row, rows), boards.ratio(row)
        print(f"{row.id:30}{row.cycles:12,.0f}{vendors - 1:+17.1%}{left_out - 1:+10.1%}{built_in - 1:+10.1%}")
    for accuracy, percents in boards.measured_errors(rows).items():
        print(f"{accuracy.kind:28}{len(percents):5}{np.median(percents):8.1f}%{max(percents):7.1f}%")
    for system in (boards.FLASH, boards.HYPERRAM, boards.RZG3E, boards.IMX93):
        fitted = boards.settings_at(boards.fit_chip(rows, system), system)
        print(f"{system}: {', '.join(f'{key}={value}' for key, value in fitted.items())}")


def print_bus_errors(rows):
    print(f"\n{'bus counter':28}{'rows':>5}{'median':>9}{'worst':>8}")
    for counter, errors in bus_errors(rows).items():
        print(f"{counter:28}{len(errors):5}{np.median(errors):9.1%}{errors.max():8.1%}")


def print_constants(rows, refitted):
    """Gives the most by which the two sets differ on any row."""
    in_source, drift = rows[0].model.in_source, drift_from_source(rows, refitted)
    print(f"\n{'constant':28}{'refitted':>10}{'in source':>11}")
    for name, new, old in zip(in_source._fields, refitted, in_source, strict=True):
        print(f"{name:28}{new:10.4g}{old:11.4g}")
    print(f"The two sets differ by at most {drift:.2%} on any row.")
    return drift


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", action="store_true", help="list every row, not only the worst")
    arguments = parser.parse_args()
    rows = published_rows(SHARED / "measurements")
    ours = left_out_ratios(rows)
    print_groups(rows, ours)
    print_rows(rows, ours, len(rows) if arguments.rows else 6)
    print_assumptions(rows)
    print_boards(boards.board_rows(SHARED / "measurements"))
    print_bus_errors(rows)
    print_constants(rows, fit_constants(rows))


if __name__ == "__main__":
    main()
