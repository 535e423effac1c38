"""How much of the true Pareto front's hypervolume each sampler finds with a fifth of the staircases.

python -m benchmarks.search_quality [--folder DIR] [--samplers nsga2 random tpe] [--seeds 5]

The space is swept in full first, with the real compiler. Objectives are taken as logarithms and scaled so that the true
front spans 0 to 1 on each; the reference point is 1.1.
"""

import argparse
import statistics
import tempfile
from pathlib import Path

import moocore
import numpy as np

from dse.designs.ranking import costs_of
from dse.spec.reader import spec_from_document
from dse.sweep.runner import RunOptions, run_sweep

SPACE = {
    "accelerator": ["u55-32", "u55-64", "u55-128", "u55-256"],
    "sram": {"from": "12 KiB", "to": "96 KiB", "count": 16, "scale": "log"},
    # No two ratios of bandwidth to clock are equal, so each variant has a staircase of its own.
    "clock": ["110 MHz", "170 MHz", "230 MHz", "310 MHz", "430 MHz"],
    "flash_bandwidth": {"from": "25 MB/s", "to": "800 MB/s", "count": 6, "scale": "log"},
    "OffChipFlash_max_reads": [1, 2, 4],
    "cascading": [True, False],
    "weight_buffering": [True, False],
}
OBJECTIVES = (
    ["latency", "sram", "macs"],
    ["latency", "sram", "macs", "flash_bandwidth"],
    ["latency", "sram", "macs", "flash_bandwidth", "clock"],
)


def sweep(folder, objectives, **search):
    """The logarithms of the front's objectives, and the staircases that the run needed."""
    document = {"workloads": "zoo:resnet8", "space": SPACE, "objectives": objectives, "search": search, "steps": 8}
    with run_sweep(spec_from_document(document, "benchmark"), folder, RunOptions(jobs=0, use_cache=False)) as (
        run,
        evaluator,
    ):
        front = [ranked.design for ranked in run.ranking if ranked.rank == 1]
        return np.log(costs_of(front, objectives)), evaluator.engine.tally.total()


def report(folder, objectives, samplers, seeds):
    truth, staircases = sweep(folder, objectives, sampler="grid")
    low, span = truth.min(axis=0), np.ptp(truth, axis=0)

    def volume(logs):
        return moocore.hypervolume((logs - low) / span, ref=1.1)

    print(f"{', '.join(objectives)}: {staircases:,} staircases, {len(np.unique(truth, axis=0)):,} points on the front")
    for sampler in samplers:
        runs = [
            sweep(folder, objectives, sampler=sampler, variants=staircases // 5, seed=seed) for seed in range(seeds)
        ]
        shares = [volume(logs) / volume(truth) for logs, _ in runs]
        print(
            f"  {sampler:7} mean {statistics.mean(shares):.2%}, worst {min(shares):.2%}, best {max(shares):.2%},"
            f" with at most {max(used for _, used in runs)} staircases",
            flush=True,
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--folder", type=Path, help="keeps the staircases between runs of this benchmark")
    parser.add_argument("--samplers", nargs="*", default=["nsga2", "random"])
    parser.add_argument("--seeds", type=int, default=5)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        for objectives in OBJECTIVES:
            report(arguments.folder or Path(temporary), objectives, arguments.samplers, arguments.seeds)


if __name__ == "__main__":
    main()
