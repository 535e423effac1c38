"""The Ethos-U85's timing replay against published measurements, beside Vela's own estimates.

    python -m benchmarks.accuracy_u85 [--rows]

Fits the model's constants on the FVP rows, and scores each network, and each kind of single operator, with a fit that
left it out. Exits with 1 if reports quote other errors than these, or the source has other constants.
"""

import argparse
import sys

import numpy as np

from benchmarks.accuracy import print_bus_errors, print_constants, print_errors, print_rows
from compiler.simulator.timing.accuracy import U85_FVP_ERROR
from tests.support.published import fit_constants, left_out_ratios, published_rows
from tests.support.shared import SHARED


def groups_of(rows):
    networks = np.array([row.kind == "fvp" and not row.is_single_operator for row in rows])
    groups = {"whole networks on the FVP": networks, "single operators": [row.is_single_operator for row in rows]}
    for label in ("group", "network"):
        for name in dict.fromkeys(getattr(row, label) for row in rows):
            groups[f"  {name}"[:27]] = [getattr(row, label) == name for row in rows]
    return groups


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", action="store_true", help="list every row, not only the worst")
    arguments = parser.parse_args()
    rows = published_rows(SHARED / "measurements" / "u85")
    ours, groups = left_out_ratios(rows), groups_of(rows)
    print_errors(groups, rows, ours)
    print_rows(rows, ours, len(rows) if arguments.rows else 12)
    print_bus_errors(rows)
    drift = print_constants(rows, fit_constants(rows))
    percents = 100 * np.abs(ours[groups["whole networks on the FVP"]] - 1)
    measured = len(percents), np.median(percents), percents.max()
    return int(drift > 0.005 or not np.allclose(measured, U85_FVP_ERROR, atol=0.15))


if __name__ == "__main__":
    sys.exit(main())
