"""Whole `ethosu-dse` commands, start-up included and the result cache empty, beside Vela.

python -m benchmarks.sweep_speed [rate | compile | workers | scale | stop | first | coordinator] ...

The grid is 4 MAC counts, 2 systems, 2 memory modes and some SRAM sizes. Vela is timed on a seeded sample of the same
points, and is charged only for the calls of its C++ core. `workers`, `scale`, `stop` and `first` need idle cores.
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

from benchmarks.coordinator import seconds_per_staircase
from dse.engine.cache import FOLDER_VARIABLE
from tests.support.shared import MLPERF_TINY, SHARED
from tests.support.vela import system_flags

MODES = ["Shared_Sram", "Sram_Only"]
HARDWARE = {
    "U55": {
        "accelerator": [f"ethos-u55-{macs}" for macs in (32, 64, 128, 256)],
        "system": ["Ethos_U55_Deep_Embedded", "Ethos_U55_High_End_Embedded"],
        "memory_mode": MODES,
    },
    "U85": {
        "accelerator": [f"ethos-u85-{macs}" for macs in (128, 256, 512, 1024)],
        "system": ["Ethos_U85_SYS_Flash_Low", "Ethos_U85_SYS_Flash_High"],
        "memory_mode": MODES,
    },
}
OURS, VELA = [sys.executable, "-m", "dse"], [sys.executable, "-m", "ethosu.vela"]
MIB = 1 << 20
CORES = 200  # that one run should keep busy
REPEATS = 5  # of what is short or goes by the clock on the wall; the median counts


class Workloads(NamedTuple):
    name: str
    models: list[Path]
    largest_sram_bytes: int  # enough for the fastest schedule with the constants in SRAM
    vela_samples: int  # for each model
    target_ratios: dict[int, float]  # by the number of SRAM sizes


TINY = Workloads(
    "MLPerf Tiny", [SHARED / f"models/{name}.tflite" for name in MLPERF_TINY], 2 * MIB, 16, {1: 0.8, 8: 6, 64: 40}
)
MOBILENET = Workloads("MobileNetV2", [SHARED / "models/mobilenet_v2_224_int8.tflite"], 6 * MIB, 16, {8: 15})
MILLION_MODELS = ("ad01_int8", "kws_dscnn_int8", "resnet8_int8", "vww_96_int8")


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

    def __init__(self, scratch, workloads, sizes, hardware=HARDWARE["U55"]):
        self.folder = Path(tempfile.mkdtemp(dir=scratch))
        self.points = len(workloads.models) * len(list(itertools.product(*hardware.values()))) * sizes
        space = {**hardware, "sram": sram_sizes(workloads, sizes), "strategy": "Performance"}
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


def vela_core_seconds(workloads, hardware, scratch):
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
    grid, rng = list(itertools.product(*hardware.values(), sram_sizes(workloads, 64))), random.Random(0)
    for model in workloads.models:
        for accelerator, system, mode, size in rng.sample(grid, workloads.vela_samples):
            flags = ["--accelerator-config", accelerator, *system_flags(system, mode), "--arena-cache-size", str(size)]
            main([str(model), "--output-dir", str(scratch / "vela"), *flags])
    return statistics.mean(seconds)


def report(what, figure, met=None):
    print(f"{what:58}{figure}{'' if met is None else '   met' if met else '   MISSED'}", flush=True)


def rate(scratch):
    for family, workloads in itertools.product(HARDWARE, (TINY, MOBILENET)):
        name, hardware = f"{family}, {workloads.name}", HARDWARE[family]
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            vela_s = pool.submit(vela_core_seconds, workloads, hardware, scratch).result()
        report(f"{name}: Vela's core", f"{1 / vela_s:8.1f} points/s")
        for sizes, target_ratio in workloads.target_ratios.items():
            sweep = Sweep(scratch, workloads, sizes, hardware)
            cpu_s = sweep.run().cpu_s
            ratio = sweep.points * vela_s / cpu_s
            report(
                f"{name}: {sweep.points} points, {sizes} SRAM sizes, {cpu_s:.1f} s",
                f"{sweep.points / cpu_s:8.1f} points/s, {ratio:.1f} times Vela's",
                ratio >= target_ratio,
            )


def compile_once(scratch):
    for accelerator, model in itertools.product(("ethos-u55-128", "ethos-u85-256"), TINY.models + MOBILENET.models):
        flags = [model, "--accelerator-config", accelerator, "--output-dir", scratch / "compiled"]
        ours, velas = [], []
        for _ in range(REPEATS):
            cache = {FOLDER_VARIABLE: tempfile.mkdtemp(dir=scratch)}
            ours.append(run_command([*OURS, "compile", *flags], **cache).cpu_s)
            velas.append(run_command([*VELA, *flags], OPENBLAS_NUM_THREADS="1").cpu_s)
        ours, velas = statistics.median(ours), statistics.median(velas)
        figure = f"{ours:8.2f} s, Vela {velas:.2f} s: {ours / velas:.2f} times as long"
        report(f"compile {model.stem}, {accelerator}", figure, ours <= 1.3 * velas)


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
    """Each variant has a flash of its own speed, so no two share a staircase."""
    workloads, costs = TINY._replace(models=[SHARED / f"models/{name}.tflite" for name in MILLION_MODELS]), []
    for variants in (25, 250):
        hardware = {
            "accelerator": ["ethos-u55-128"],
            "flash_bandwidth": [f"{100 + 1000 * step // variants} MB/s" for step in range(variants)],
        }
        sweep = Sweep(scratch, workloads, 1000, hardware)
        cost = sweep.run(jobs=2)
        costs.append((cost, sum(path.stat().st_size for path in (sweep.folder / "out").glob("*.*"))))
    (few, few_bytes), (many, many_bytes) = costs
    report(f"{sweep.points} points, wall time", f"{many.wall_s:8.1f} s", many.wall_s < 120)
    report(f"{sweep.points} points, memory", f"{many.peak_bytes / MIB:8.0f} MiB", many.peak_bytes < 1024 * MIB)
    for what, ratio in (
        ("time", many.wall_s / few.wall_s),
        (f"disk, {many_bytes / MIB:.0f} MiB", many_bytes / few_bytes),
    ):
        report(f"ten times the variants: {what}", f"{ratio:8.1f} times", ratio <= 11)


def coordinator(scratch):
    """The slower of the run's process and Dask's scheduler sets the pace."""
    os.environ[FOLDER_VARIABLE] = str(scratch / "coordinated")
    for workloads, staircases in ((TINY, 12_000), (MOBILENET, 2000)):
        seconds = seconds_per_staircase(scratch, workloads.models, sram_sizes(workloads, 8), staircases, CORES)
        slowest_s = max(seconds.taking_in, seconds.scheduling)
        cores = seconds.compiling / slowest_s
        figure = f"{1 / slowest_s:8.0f} staircases/s, which {cores:.0f} cores make at {seconds.compiling:.3f} s each"
        report(f"{workloads.name}: one run takes in", figure, cores >= CORES)
        report(f"{workloads.name}: and then writes its files", f"{1 / seconds.reporting:8.0f} staircases/s")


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
    cold, warm = (Sweep(scratch, TINY, 64).run(2, NUMBA_CACHE_DIR=str(scratch / "numba")).wall_s for _ in range(2))
    report("MLPerf Tiny: the first sweep after installing", f"{cold:8.1f} s, {cold - warm:.1f} s more than the next")


PARTS = {
    "rate": rate,
    "compile": compile_once,
    "workers": workers,
    "scale": scale,
    "stop": stop,
    "first": first,
    "coordinator": coordinator,
}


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
        for hardware in HARDWARE.values():
            Sweep(name, TINY._replace(models=TINY.models[:2]), 1, hardware).run()
        for part in parts:
            PARTS[part](Path(name))


if __name__ == "__main__":
    main()
