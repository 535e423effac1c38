"""Whole `ethosu-dse` commands, start-up included and the result cache empty, beside Vela.

python -m benchmarks.sweep_speed [rate | compile | workers | scale | stop | first] ...

The grid is 4 MAC counts, 2 systems, 2 memory modes and some SRAM sizes. Vela is timed on a seeded sample of the same
points, and is charged only for the calls of its C++ core. `workers` and `stop` take wall times: they need idle cores.
"""

import argparse
import contextlib
import csv
import itertools
import json
import multiprocessing
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import NamedTuple

from dse.engine.cache import FOLDER_VARIABLE
from tests.support.shared import MLPERF_TINY, SHARED
from tests.support.vela import system_flags

HARDWARE = {
    "accelerator": [f"ethos-u55-{macs}" for macs in (32, 64, 128, 256)],
    "system": ["Ethos_U55_Deep_Embedded", "Ethos_U55_High_End_Embedded"],
    "memory_mode": ["Shared_Sram", "Sram_Only"],
}
OURS, VELA = [sys.executable, "-m", "dse"], [sys.executable, "-m", "ethosu.vela"]
MIB = 1 << 20
REPEATS = 5  # of what is short or goes by the clock on the wall; the median counts


class Workloads(NamedTuple):
    name: str
    models: list[Path]
    largest_sram_bytes: int  # enough for the fastest schedule with the constants in SRAM
    vela_samples: int  # for each model
    target_ratio: int


TINY = Workloads("MLPerf Tiny", [SHARED / f"models/{name}.tflite" for name in MLPERF_TINY], 2 * MIB, 16, 5)
MOBILENET = Workloads("MobileNetV2", [SHARED / "models/mobilenet_v2_224_int8.tflite"], 6 * MIB, 16, 10)


class Cost(NamedTuple):
    cpu_s: float
    wall_s: float
    peak_bytes: int  # each process's own peak, added up


def run_command(command, **environment):
    with tempfile.TemporaryFile() as log:
        start, peaks = time.perf_counter(), {}
        process = subprocess.Popen(list(map(str, command)), stdout=log, stderr=log, env=os.environ | environment)
        while not (ended := os.wait4(process.pid, os.WNOHANG))[0]:
            peaks |= memory_peaks(process.pid)
            time.sleep(0.02)
        process.returncode, usage = os.waitstatus_to_exitcode(ended[1]), ended[2]
        if process.returncode:
            log.seek(0)
            raise SystemExit(f"{' '.join(process.args)} failed:\n{log.read().decode()}")
    peak_bytes = max(sum(peaks.values()), 1024 * usage.ru_maxrss)
    return Cost(usage.ru_utime + usage.ru_stime, time.perf_counter() - start, peak_bytes)


def memory_peaks(pid):
    """Of a process and its descendants, by process."""
    peaks = {}
    with contextlib.suppress(OSError, IndexError):
        peaks[pid] = 1024 * int(Path(f"/proc/{pid}/status").read_text().split("VmHWM:")[1].split()[0])
        for children in Path(f"/proc/{pid}/task").glob("*/children"):
            for child in children.read_text().split():
                peaks |= memory_peaks(int(child))
    return peaks


def sram_sizes(workloads, count):
    return [workloads.largest_sram_bytes * (index + 1) // count for index in range(count)]


class Sweep:
    """A spec in a new folder, with a result cache of its own."""

    def __init__(self, scratch, workloads, sizes):
        self.folder = Path(tempfile.mkdtemp(dir=scratch))
        self.points = len(workloads.models) * len(list(itertools.product(*HARDWARE.values()))) * sizes
        space = {**HARDWARE, "sram": sram_sizes(workloads, sizes), "strategy": "Performance"}
        spec = {"workloads": list(map(str, workloads.models)), "space": space, "search": {"sampler": "grid"}}
        (self.folder / "spec.yaml").write_text(json.dumps(spec))

    def command(self, jobs, out="out"):
        return [*OURS, "run", str(self.folder / "spec.yaml"), "--out", str(self.folder / out), "--jobs", str(jobs)]

    def run(self, jobs=1, out="out", **environment):
        cost = run_command(self.command(jobs, out), **{FOLDER_VARIABLE: str(self.folder / "cache")}, **environment)
        with (self.folder / out / "points.csv").open(encoding="utf-8-sig") as file:
            answered = sum(row["status"] in ("ok", "does_not_fit") for row in csv.DictReader(file))
        if answered != self.points:
            raise SystemExit(f"the sweep answered {answered} of its {self.points} points")
        return cost


def vela_core_seconds(workloads, scratch):
    """The mean CPU time of a point. It runs in a process of its own, because Vela prints and this patches it."""
    from ethosu import regor
    from ethosu.vela.vela import main

    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
    seconds, core = [], regor.compile

    def timed_core(*arguments, **keywords):
        start = time.process_time()
        compiled = core(*arguments, **keywords)
        seconds.append(time.process_time() - start)
        return compiled

    regor.compile = timed_core
    grid, rng = list(itertools.product(*HARDWARE.values(), sram_sizes(workloads, 64))), random.Random(0)
    for model in workloads.models:
        for accelerator, system, mode, size in rng.sample(grid, workloads.vela_samples):
            flags = ["--accelerator-config", accelerator, *system_flags(system, mode), "--arena-cache-size", str(size)]
            main([str(model), "--output-dir", str(scratch / "vela"), *flags])
    return statistics.mean(seconds)


def report(what, figure, met=None):
    print(f"{what:58}{figure}{'' if met is None else '   met' if met else '   MISSED'}", flush=True)


def rate(scratch):
    for workloads in (TINY, MOBILENET):
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            vela_s = pool.submit(vela_core_seconds, workloads, scratch).result()
        report(f"{workloads.name}: Vela's core", f"{1 / vela_s:8.1f} points/s")
        for sizes in (64, 8):
            sweep = Sweep(scratch, workloads, sizes)
            cpu_s = sweep.run().cpu_s
            ratio = sweep.points * vela_s / cpu_s
            report(
                f"{workloads.name}: {sweep.points} points, {sizes} SRAM sizes, {cpu_s:.1f} s",
                f"{sweep.points / cpu_s:8.1f} points/s, {ratio:.1f} times Vela's",
                ratio >= workloads.target_ratio if sizes == 64 else None,
            )


def compile_once(scratch):
    for model in TINY.models + MOBILENET.models:
        flags = [model, "--accelerator-config", "ethos-u55-128", "--output-dir", scratch / "compiled"]
        ours, velas = [], []
        for _ in range(REPEATS):
            cache = {FOLDER_VARIABLE: tempfile.mkdtemp(dir=scratch)}
            ours.append(run_command([*OURS, "compile", *flags], **cache).cpu_s)
            velas.append(run_command([*VELA, *flags], OPENBLAS_NUM_THREADS="1").cpu_s)
        ours, velas = statistics.median(ours), statistics.median(velas)
        figure = f"{ours:8.2f} s, Vela {velas:.2f} s: {ours / velas:.1f} times as long"
        report(f"compile {model.stem}", figure, ours <= 3 * velas if model in TINY.models else None)


def workers(scratch):
    for workloads in (TINY, MOBILENET):
        ones, twos = [], []
        for _ in range(REPEATS):
            ones.append(Sweep(scratch, workloads, 64).run(jobs=1).wall_s)
            twos.append((sweep := Sweep(scratch, workloads, 64)).run(jobs=2).wall_s)
        one, two = statistics.median(ones), statistics.median(twos)
        ratios = sorted(slow / quick for slow, quick in zip(ones, twos, strict=True))
        figure = f"{two:8.1f} s, one {one:.1f} s: {one / two:.2f} times as fast ({ratios[0]:.2f} to {ratios[-1]:.2f})"
        report(f"{workloads.name}: two workers", figure, one >= 1.7 * two)
        for what, out in (("in its folder", "out"), ("in a new folder", "again")):
            wall_s = sweep.run(jobs=2, out=out).wall_s
            report(f"{workloads.name}: repeated {what}", f"{wall_s:8.1f} s", wall_s < 3)


def scale(scratch):
    """With one workload every point is a design, which is the harder case."""
    for workloads, sizes in ((TINY, 105), (TINY._replace(name="VWW alone", models=TINY.models[-1:]), 630)):
        small, large = (Sweep(scratch, workloads, count) for count in (sizes, 10 * sizes))
        few, many = small.run(jobs=2), large.run(jobs=2)
        what = f"{workloads.name}: {large.points} points"
        report(f"{what}, memory", f"{many.peak_bytes / MIB:8.0f} MiB", many.peak_bytes < 1024 * MIB)
        figure = f"{many.cpu_s:8.1f} s, {many.cpu_s / few.cpu_s:.1f} times that of {small.points}"
        report(f"{what}, CPU time", figure, many.cpu_s <= 12 * few.cpu_s)


def stop(scratch):
    """Ctrl-C at moments from the first staircases to the last report."""
    for workloads, sizes in ((MOBILENET, 6300), (TINY, 1050)):
        whole_s, waits_s = Sweep(scratch, workloads, sizes).run(jobs=2).wall_s, []
        for share in (0.3, 0.45, 0.6, 0.75, 0.9):
            sweep = Sweep(scratch, workloads, sizes)
            waits_s += filter(None, [seconds_to_stop(sweep, share * whole_s)])
        figure = f"{max(waits_s):8.2f} s at worst, of {len(waits_s)}"
        report(f"{workloads.name}: {sweep.points} points, from Ctrl-C to exit", figure, max(waits_s) <= 2)


def seconds_to_stop(sweep, after_s):
    """None if the report was whole by then. SIGTERM stands for Ctrl-C, which a background job would ignore."""
    environment = os.environ | {FOLDER_VARIABLE: str(sweep.folder / "cache")}
    with subprocess.Popen(
        sweep.command(2), stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, env=environment
    ) as run:
        time.sleep(after_s)
        start = time.perf_counter()
        run.terminate()
    waited_s = time.perf_counter() - start
    return waited_s if json.loads((sweep.folder / "out" / "run.json").read_text())["partial"] else None


def first(scratch):
    """Numba compiles the kernels once for each installation."""
    cold, warm = (Sweep(scratch, TINY, 64).run(NUMBA_CACHE_DIR=str(scratch / "numba")).cpu_s for _ in range(2))
    report("MLPerf Tiny: the first sweep after installing", f"{cold:8.1f} s, {cold - warm:.1f} s more than the next")


PARTS = {"rate": rate, "compile": compile_once, "workers": workers, "scale": scale, "stop": stop, "first": first}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("parts", nargs="*", metavar="PART")
    parts = parser.parse_args().parts or PARTS
    if unknown := set(parts) - set(PARTS):
        parser.error(f"unknown part {unknown.pop()}")
    with tempfile.TemporaryDirectory() as name:
        # An installed package has its bytecode, so a checkout gets it too, whatever the environment says.
        os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
        os.environ["PYTHONPYCACHEPREFIX"] = str(Path(name) / "bytecode")
        # Untimed: these write the bytecode and let Numba compile, which `first` measures.
        for command in ([*OURS, "compile"], VELA):
            run_command([*command, TINY.models[1], "--output-dir", name], **{FOLDER_VARIABLE: name})
        Sweep(name, TINY._replace(models=TINY.models[1:2]), 1).run()
        for part in parts:
            PARTS[part](Path(name))


if __name__ == "__main__":
    main()
