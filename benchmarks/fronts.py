"""Whether our own non-dominated sort pays beside moocore's, on costs shaped like a large sweep's.

python -m benchmarks.fronts [--rows N]
"""

import argparse
import time

import moocore
import numpy as np

from dse.designs.fronts import front_numbers

SRAM_SIZES = (1000, 25_000)  # few wide fronts, and many narrow ones


def sweep_costs(rows, sram_sizes, objectives):
    """Distinct rows of latency, SRAM, MACs and energy. Latency stops falling once the model fits well."""
    random = np.random.default_rng(0)
    sram_kib = random.integers(32, 32 + sram_sizes, rows)
    macs = 32 << random.integers(0, 4, rows)
    slowness = 1 + random.integers(0, max(1, rows // sram_sizes), rows) / 100
    latency = slowness * (1 + 256 / macs) * (1 + 32 / np.minimum(sram_kib, 256))
    energy = latency * (macs + sram_kib / 8)
    return np.unique(np.column_stack([latency, sram_kib, macs, energy][:objectives]), axis=0)


def timed(sort, costs):
    start_s = time.process_time()
    return sort(costs), time.process_time() - start_s


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=100_000)
    rows = parser.parse_args().rows
    front_numbers(sweep_costs(10, 10, 2))  # makes the machine code, if this is its first use
    print("| Rows | Objectives | Fronts | moocore, s | Ours, s |\n|---|---|---|---|---|")
    for sram_sizes in SRAM_SIZES:
        for objectives in (2, 3, 4):
            costs = sweep_costs(rows, sram_sizes, objectives)
            (expected, theirs_s), (found, ours_s) = timed(moocore.pareto_rank, costs), timed(front_numbers, costs)
            if not np.array_equal(found, expected):
                raise SystemExit(f"the two sorts disagree on {len(costs)} rows of {objectives} objectives")
            print(f"| {len(costs):,} | {objectives} | {found.max() + 1:,} | {theirs_s:.2f} | {ours_s:.2f} |")


if __name__ == "__main__":
    main()
