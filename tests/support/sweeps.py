"""Sweeps for tests: specs from plain values, and a back end that makes up staircases and can misbehave."""

import csv
import os
import time
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from compiler.frontends.source_operator import SourceOperator
from compiler.pipeline.results import Footprint, Staircase, Step
from compiler.simulator.measurement import LayerTiming, Limiter, Timing
from dse.engine.backend import Compiled

TINY = {"model": "zoo:autoencoder", "name": "tiny", "width": 0.1, "input_size": 8}


def spec_of(**document):
    from dse.spec.reader import spec_from_document

    return spec_from_document({"workloads": [TINY], **document}, "spec.yaml")


def rows_of(path):
    with Path(path).open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


@contextmanager
def swept(spec, folder=None, backend=None, watcher=None, **run_options):
    """In this process and with no cache, unless `run_options` say otherwise. With a folder, its files are written."""
    from dse.sweep.folder import write_folder
    from dse.sweep.runner import RunOptions, run_sweep

    backends = backend and dict.fromkeys(spec.space["compiler"], backend)
    options = RunOptions(**{"jobs": 0, "use_cache": False, **run_options})
    with run_sweep(spec, folder, options, watcher, backends) as (run, _):
        if folder:
            write_folder(run, folder, ["test"])
        yield run


def sweep_points(spec, folder, backend=None, **run_options):
    """The bytes of points.csv."""
    with swept(spec, folder, backend, **run_options):
        return (folder / "points.csv").read_bytes()


@dataclass(frozen=True)
class MadeUp:
    """Cycles fall with MACs, bandwidth and SRAM. Jobs for the accelerator `faulty` meet the `fault`."""

    fault: str = ""
    faulty: str = "ethos-u55-64"
    once: str = ""  # a path; if given, the fault strikes only while no file is there
    log: str = ""  # a file that gets a line, with the process id, as each job starts
    delay_s: float = 0.0
    has_cpu_work: bool = False
    overrun_bytes: int = 0  # beyond the budget of a request

    def version(self):
        return "made up"

    def compile(self, job, model):
        if self.log:
            with Path(self.log).open("a") as file:
                file.write(f"{os.getpid()}\n")
        time.sleep(self.delay_s)
        if self.fault and job.accelerator == self.faulty and not (self.once and Path(self.once).exists()):
            self._misbehave()
        sizes = [4096, 8192, 16384, 32768]
        if job.request:
            budget = job.request.arena_cache_bytes
            sizes = [
                4096 if job.request.optimise == "Size" else 32768 if budget is None else budget + self.overrun_bytes
            ]
        operator = SourceOperator(
            index=0, kind="CONV_2D", name="=1+1", mac_count=10**6, cpu_reason=None, input_elements=1, output_elements=1
        )
        on_cpu = [replace(operator, index=1, cpu_reason="made up")] * self.has_cpu_work
        steps = tuple(_step(job, size) for size in sizes)
        return Compiled(
            Staircase(mode=job.platform.mode, steps=steps, operators=(operator, *on_cpu), lower_bound_bytes=0), bytes
        )

    def _misbehave(self):
        if self.once:
            Path(self.once).touch()
        if self.fault == "crash":
            os._exit(9)
        if self.fault == "hang":
            time.sleep(600)
        raise {"memory": MemoryError, "bug": ZeroDivisionError, "interrupt": KeyboardInterrupt}[self.fault]


def _step(job, arena_bytes):
    weights = job.platform.memories[-1]
    cycles = round(10**7 / int(job.accelerator.split("-")[2]) + (10**4 + 10**9 / arena_bytes) / weights.bytes_per_cycle)
    return Step(
        program_hash=f"{job.accelerator}-{arena_bytes}",
        footprint=Footprint(
            arena_bytes=arena_bytes, cache_bytes=arena_bytes, persistent_bytes=0, constant_bytes=1000, command_bytes=100
        ),
        timing=Timing(
            cycles=cycles, traffic=(), layers=(LayerTiming(source=0, cycles=cycles, limiter=Limiter.MACS, traffic=()),)
        ),
        estimated_cycles=cycles,
        decisions=(),
        allocations=(),
        peak_live_bytes=arena_bytes,
        peak_stage=0,
    )
