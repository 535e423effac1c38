"""How many staircases a second one run takes in and ranks, from a real Dask cluster on loopback."""

import contextlib
import functools
import gc
import json
import math
import sys
import time
from dataclasses import dataclass, replace
from typing import NamedTuple
from unittest import mock

import numpy as np
import psutil

from dse.cli.main import COLLECT_EVERY_OBJECTS
from dse.designs.fronts import front_numbers
from dse.engine.backend import Compiled
from dse.engine.native import NativeBackend
from dse.runs import bundles
from dse.spec.reader import read_spec
from dse.sweep.folder import write_folder
from dse.sweep.render.progress import ProgressDisplay
from dse.sweep.runner import RunOptions, run_sweep


@functools.cache
def first_staircase(model, job):
    return NativeBackend().compile(job, model).staircase


@dataclass(frozen=True)
class Remembering:
    """Answers each job of a model with one real staircase, so that a few workers stand in for many."""

    job: object

    def version(self):
        return "remembered"

    def compile(self, job, model):
        return Compiled(first_staircase(model, replace(self.job, model_sha256=job.model_sha256)), lambda _: b"")


@contextlib.contextmanager
def cluster_on_loopback(scratch):
    """Gives the address and the scheduler's process."""
    scheduler_file = scratch / "scheduler.json"
    scheduler_file.unlink(missing_ok=True)
    common = ["--host", "127.0.0.1", "--no-dashboard", "--scheduler-file", str(scheduler_file)]
    with (scratch / "dask.log").open("w") as log:
        processes = [
            psutil.Popen([sys.executable, "-m", f"distributed.cli.dask_{role}", *common, *more], stdout=log, stderr=log)
            for role, more in (("scheduler", ["--port", "0"]), ("worker", ["--nthreads", "2", "--no-nanny"]))
        ]
    try:
        while not (scheduler_file.exists() and scheduler_file.read_text().endswith("}")):
            time.sleep(0.1)
        yield json.loads(scheduler_file.read_text())["address"], processes[0]
    finally:
        for process in processes:
            process.kill()


def spec_of(folder, models, sizes, variants):
    space = {
        "accelerator": "ethos-u55-128",
        "system": "Ethos_U55_High_End_Embedded",
        "flash_bandwidth": [f"{500 + step} MB/s" for step in range(variants)],
        "sram": sizes,
        "strategy": "Performance",
    }
    document = {"workloads": list(map(str, models)), "space": space, "search": {"sampler": "grid"}}
    (folder / "spec.yaml").write_text(json.dumps(document))
    return read_spec(folder / "spec.yaml")


def cpu_seconds(process):
    return sum(process.cpu_times()[:2])


def idle_share_of(process, over_s=10):
    start_s = cpu_seconds(process)
    time.sleep(over_s)
    return (cpu_seconds(process) - start_s) / over_s


class Seconds(NamedTuple):
    """Of CPU time, for each staircase."""

    compiling: float  # by a worker
    taking_in: float  # by the run's process, which also stores and ranks
    scheduling: float  # by Dask's scheduler
    reporting: float  # by the run's process, afterwards


def seconds_per_staircase(scratch, models, sizes, staircases, cores):
    """The bundles are no larger than so many `cores` would get, although these workers answer at once."""
    gc.set_threshold(COLLECT_EVERY_OBJECTS)  # as the command does
    front_numbers(np.eye(3))  # a kernel that is compiled once for each installation
    with run_sweep(spec_of(scratch, models, sizes, 1), None, RunOptions(jobs=0, use_cache=False)) as (run, _):
        job = run.designs[-1].programs[0].compiler_job.job
    start = time.process_time()  # the models are lowered by now, as on a worker that has been running
    with run_sweep(spec_of(scratch, models, sizes, 16), None, RunOptions(jobs=0, use_cache=False)):
        compiling_s = (time.process_time() - start) / (16 * len(models))
    spec = spec_of(scratch, models, sizes, staircases // len(models))
    backends = dict.fromkeys(spec.space["compiler"], Remembering(job))
    most_staircases = min(bundles.MOST_STAIRCASES, bundles.bundle_seconds(cores) / compiling_s)
    with (
        cluster_on_loopback(scratch) as (address, scheduler),
        mock.patch.multiple(bundles, MOST_STAIRCASES=most_staircases, bundle_seconds=lambda _: math.inf),
    ):
        options, folder = RunOptions(scheduler=address), scratch / f"run-{len(models)}"
        with run_sweep(spec_of(scratch, models, sizes, 5), None, options, backends=backends):
            idle_share = idle_share_of(scheduler)
            start, scheduler_start, wall_start = time.process_time(), cpu_seconds(scheduler), time.monotonic()
        with run_sweep(spec, folder, options, ProgressDisplay(spec), backends) as (run, evaluator):
            assert all(each.design.programs for each in run.ranking if each.rank)
            count = evaluator.engine.tally["compiled"]
            taking_s, scheduling_s = time.process_time() - start, cpu_seconds(scheduler) - scheduler_start
            # The scheduler's timers take a fixed share of its core, however many results pass through in a second.
            scheduling_s = (scheduling_s - idle_share * (time.monotonic() - wall_start)) / (1 - idle_share)
            write_folder(run, folder, [])
            reporting_s = time.process_time() - start - taking_s
    return Seconds(compiling_s, taking_s / count, scheduling_s / count, reporting_s / count)
