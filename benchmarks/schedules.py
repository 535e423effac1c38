"""Our staircases beside Vela's schedules. Both arenas are read from the compiled files, and one replay times both.

python -m benchmarks.schedules [smallest | cycles | doubling | quality | exact | precedent | effort] [--family u85]
"""

import argparse
import hashlib
import math
import statistics
import time
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np

from compiler.formats.tflite.compiled import UNPLANNED, arena_plan, is_npu_operator, npu_operators
from compiler.formats.tflite.reader import read_tflite
from compiler.pipeline.model import load_model
from compiler.pipeline.replay import replay_compiled
from compiler.pipeline.simulate import run_compiled
from compiler.pipeline.staircase import compile_staircase
from compiler.schedule.options import Options
from compiler.simulator.comparison.inputs import random_inputs
from compiler.simulator.reference import run_reference
from compiler.target.hardware import MemoryMode
from compiler.target.resolve import resolve_target
from tests.support.commands.precedent import objections
from tests.support.exact import cut_at_logits
from tests.support.schedules import EVERY_TARGET, hardware_for
from tests.support.shared import MLPERF_TINY, SHARED
from tests.support.vela import VelaError, system_flags, vela_compile


class Targets(NamedTuple):
    sizing: tuple[str, str, str]
    curves: tuple[tuple[str, str, str], ...]  # the last has a dedicated SRAM


TARGETS = {
    "u55": Targets(
        ("ethos-u55-128", "Ethos_U55_High_End_Embedded", "Shared_Sram"),
        (
            ("ethos-u55-32", "Ethos_U55_High_End_Embedded", "Shared_Sram"),
            ("ethos-u55-256", "Ethos_U55_High_End_Embedded", "Shared_Sram"),
            ("ethos-u65-256", "Ethos_U65_High_End", "Dedicated_Sram"),
        ),
    ),
    "u85": Targets(
        ("ethos-u85-256", "Ethos_U85_SYS_DRAM_Mid", "Shared_Sram"),
        (
            ("ethos-u85-256", "Ethos_U85_SYS_Flash_High", "Shared_Sram"),
            ("ethos-u85-256", "Ethos_U85_SYS_DRAM_Mid", "Shared_Sram"),
            ("ethos-u85-1024", "Ethos_U85_SYS_DRAM_Mid", "Dedicated_Sram"),
        ),
    ),
}
SIZING_TARGET = TARGETS["u55"].sizing  # it also decides which networks are in the set
DOUBLINGS = (
    ("ethos-u55", (32, 64, 128, 256), "Ethos_U55_High_End_Embedded", "Shared_Sram"),
    ("ethos-u55", (128, 256), "Alif_HP_OSPI", "Shared_Sram"),
    ("ethos-u65", (256, 512), "Ethos_U65_High_End", "Dedicated_Sram"),
)
ROUND_SIZES_BYTES = [factor << power for power in range(11, 26) for factor in (2, 3)]  # from 4 KiB
LEAST_VELA_ARENA_BYTES = 16_000
BUDGETS = 8


class Vela:
    """Compiles with Vela, and keeps its files in a folder if asked to."""

    def __init__(self, folder):
        self.folder = folder

    def compile(self, path, target, strategy, budget_bytes=None):
        flags = (*system_flags(*target[1:]), "--optimise", strategy)
        flags += () if budget_bytes is None else ("--arena-cache-size", budget_bytes)
        if self.folder is None:
            return vela_compile(path, target[0], *flags)
        kept = self.folder / hashlib.sha256(path.read_bytes() + repr((target[0], flags)).encode()).hexdigest()[:24]
        if not kept.exists():
            self.folder.mkdir(parents=True, exist_ok=True)
            kept.write_bytes(vela_compile(path, target[0], *flags))
        return kept.read_bytes()

    def in_the_set(self, path):
        """Networks wholly on Vela's U55, with an arena worth shrinking. DeepLab would take Vela too long."""
        if path.stem.startswith("deeplab") or path.parent.name == "single_ops":
            return False
        compiled = self.compile(path, SIZING_TARGET, "Size")
        on_npu = all(map(is_npu_operator, read_tflite(compiled).main.operators))
        return on_npu and sram_bytes(compiled, MemoryMode.SHARED_SRAM) >= LEAST_VELA_ARENA_BYTES


def sram_bytes(compiled, mode):
    """The cache of a dedicated SRAM; otherwise the end of the last tensor in the file's arena plan."""
    model = read_tflite(compiled)
    if mode is MemoryMode.DEDICATED_SRAM:
        return max(operator.fast_scratch_bytes for operator in npu_operators(model))
    placed = zip(arena_plan(model)[0], model.main.tensors, strict=True)
    return max(offset + tensor.size_bytes for offset, tensor in placed if offset != UNPLANNED)


def name_of(target):
    return " ".join(target[:2])


def models_of(paths):
    return ((path, load_model(path.read_bytes(), str(path))) for path in paths)


def smallest(paths, vela, targets):
    hardware = resolve_target(*targets.sizing).hardware
    print(f"{'model':34}{'Vela arena':>12}{'ours':>12}{'ratio':>7}{'cycles':>8}{'file':>7}  (ours over Vela's Size)")
    in_set, ratios = [], []
    for path, model in models_of(paths):
        try:
            files = (vela.compile(path, targets.sizing, "Size"), compile_staircase(model, hardware).export(0))
        except VelaError:
            print(f"{path.stem:34}Vela fails")
            continue
        theirs, ours = (sram_bytes(compiled, hardware.mode) for compiled in files)
        their_cycles, our_cycles = (replay_compiled(compiled, hardware).cycles for compiled in files)
        row = (ours / theirs, our_cycles / (their_cycles or math.nan), len(files[1]) / len(files[0]))
        ratios.append(row[0])
        in_set += [row] * (counts := vela.in_the_set(path))
        print(
            f"{path.stem:34}{theirs:12,}{ours:12,}{row[0]:7.3f}{row[1]:8.2f}{row[2]:7.2f}  {'*' * counts}", flush=True
        )
    arena, cycles, flash = map(statistics.geometric_mean, zip(*in_set, strict=True))
    print(f"* {len(in_set)} models, geometric means: arena {arena:.3f}, cycles {cycles:.2f}, file {flash:.2f}")
    print(f"largest arena ratio of all {len(ratios)} models: {max(ratios):.3f}")


def cycles(paths, vela, targets):
    print(f"{'model':30}{'target':44}our cycles over Vela's, from its smallest SRAM to its fastest")
    points = []
    for path, model in models_of(filter(vela.in_the_set, paths)):
        for target in targets.curves:
            hardware, name = resolve_target(*target).hardware, name_of(target)
            steps = compile_staircase(model, hardware).staircase.steps
            ends = [vela.compile(path, target, strategy) for strategy in ("Size", "Performance")]
            least, most = (sram_bytes(end, hardware.mode) for end in ends)
            if hardware.mode is MemoryMode.DEDICATED_SRAM:
                # Both strategies fill a cache alike, so the curve starts at the smallest arena in a shared SRAM.
                least = min(most, sram_bytes(vela.compile(path, targets.sizing, "Size"), MemoryMode.SHARED_SRAM))
                ends[0] = vela.compile(path, target, "Performance", least)
            budgets = np.linspace(least, most, BUDGETS).astype(int).tolist()
            files = [ends[0], *(vela.compile(path, target, "Performance", b) for b in budgets[1:-1]), ends[1]]
            for budget, compiled in zip(budgets, files, strict=True):
                fitting = [s.timing.cycles for s in steps if s.footprint.arena_cache_bytes(hardware.mode) <= budget]
                ratio = min(fitting, default=float("inf")) / replay_compiled(compiled, hardware).cycles
                points.append((ratio, path.stem, name, budget))
            print(f"{path.stem:30}{name:44}" + " ".join(f"{p[0]:5.2f}" for p in points[-BUDGETS:]), flush=True)
    for name in map(name_of, targets.curves):
        print(f"{name}: {statistics.geometric_mean(p[0] for p in points if p[2] == name):.3f}")
    # With both of Vela's strategies in a dedicated SRAM taken as its ends, all eight budgets there are its largest.
    largest = [point[0] for point in points[BUDGETS - 1 :: BUDGETS]]
    literal = [largest[n // BUDGETS] if p[2] == name_of(targets.curves[-1]) else p[0] for n, p in enumerate(points)]
    print(f"with only Vela's largest cache in a dedicated SRAM: {statistics.geometric_mean(literal):.3f}")
    print(f"{len(points)} points, geometric mean {statistics.geometric_mean(p[0] for p in points):.3f}")
    points.sort()
    for label, (ratio, *where) in (*(("gain", point) for point in points[:3]), ("worst", points[-1])):
        print(f"{label}: {ratio:.3f} for {where[0]} on {where[1]} in {where[2]:,} bytes")


def doubling(paths, vela, targets):
    """Where twice the MACs cost over 1% more cycles: at round sizes of SRAM, and at each step of the smaller NPU."""
    ratios = {"round sizes": [], "steps": []}
    for path, model in models_of(path for path in paths if path.parent.name != "single_ops"):
        for family, sizes, system, mode in DOUBLINGS:
            curves = {macs: curve_of(model, (f"{family}-{macs}", system, mode)) for macs in sizes}
            for (_, small), (macs, large) in pairwise(curves.items()):
                for kind, budgets in zip(ratios, (ROUND_SIZES_BYTES, small), strict=True):
                    found = [(cycles_in(large, at) / cycles_in(small, at), at) for at in budgets if at >= min(small)]
                    ratios[kind] += [ratio for ratio, _ in found]
                    ratio, at = max(found, default=(1, 0))
                    if ratio > 1.01:
                        print(f"{path.stem}, {family}-{macs}, {system}, {kind}: {ratio:.3f} in {at:,}", flush=True)
    for kind, found in ratios.items():
        print(f"{kind}: {sum(ratio > 1.01 for ratio in found)} of {len(found)} over 1.01, at worst {max(found):.3f}")


def curve_of(model, target):
    """Cycles by bytes of SRAM."""
    hardware = resolve_target(*target).hardware
    steps = compile_staircase(model, hardware).staircase.steps
    return {step.footprint.arena_cache_bytes(hardware.mode): max(step.timing.cycles, 1) for step in steps}


def cycles_in(curve, budget_bytes):
    return min((count for size_bytes, count in curve.items() if size_bytes <= budget_bytes), default=math.inf)


def quality(paths, vela, targets):
    """The allocator's waste over the set, and the scheduler's own estimate against the replay on MLPerf Tiny."""
    waste, errors = [], []
    for path, model in models_of(paths):
        for target in (targets.sizing, *targets.curves) if vela.in_the_set(path) or path.stem in MLPERF_TINY else ():
            hardware = resolve_target(*target).hardware
            for step in compile_staircase(model, hardware).staircase.steps:
                if step.peak_live_bytes and vela.in_the_set(path):
                    waste.append(step.footprint.shared_sram_bytes(hardware.mode) / step.peak_live_bytes - 1)
                if path.stem in MLPERF_TINY:
                    errors.append(abs(step.estimated_cycles / step.timing.cycles - 1))
    for label, values in (("SRAM over the peak of live bytes", waste), ("error of the scheduler's estimate", errors)):
        print(f"{label}, {len(values)} steps: median {statistics.median(values):.2%}, worst {max(values):.2%}")


def exact(paths, vela, targets):
    """Every step for MLPerf Tiny, on all accelerators in all modes; both ends on three targets for the others."""
    failures = 0
    for path in paths:
        tiny, data, programs = path.stem in MLPERF_TINY, path.read_bytes(), 0
        tried = (
            [hardware_for(*t) for t in EVERY_TARGET] if tiny else [resolve_target(*t).hardware for t in targets.curves]
        )
        for source in dict.fromkeys((data, cut_at_logits(data) if tiny else data)):
            model, inputs = load_model(source, str(path)), random_inputs(read_tflite(source), np.random.default_rng(0))
            expected = run_reference(source, inputs)
            for hardware in tried:
                compilation = compile_staircase(model, hardware, Options() if tiny else Options(steps=2))
                for step in range(len(compilation.staircase.steps)):
                    outputs = run_compiled(compilation.export(step), inputs)  # raises on any hazard
                    programs += 1
                    if not all(map(np.array_equal, outputs, expected)):
                        velas = run_compiled(vela.compile(path, targets.sizing, "Size"), inputs)
                        shared = all(map(np.array_equal, outputs, velas))
                        failures += not shared
                        print(
                            f"{path.stem}, {hardware.accelerator.name}, step {step}: differs from the reference", end=""
                        )
                        print(", just as Vela's program does" if shared else "")
        print(f"{path.stem:34}{programs:5} programs run", flush=True)
    print(f"{failures} programs gave values that neither the reference nor Vela gives")
    raise SystemExit(bool(failures))


def precedent(paths, vela, targets):
    """Every step of every model on three targets: Linux accepts it, and it has no setting of our own."""
    programs = failures = 0
    for path, model in models_of(paths):
        for target in targets.curves:
            hardware = resolve_target(*target).hardware
            for step, program in enumerate(compile_staircase(model, hardware).programs):
                reasons = objections(program.streams, hardware.accelerator)
                programs, failures = programs + 1, failures + bool(reasons)
                if reasons:
                    print(f"{path.stem}, {target[0]}, step {step}: {', '.join(sorted(reasons))}", flush=True)
    print(f"{failures} of {programs} programs are refused by Linux's rule or have a setting with no precedent")
    if failures:
        raise SystemExit(1)


def effort(paths, vela, targets):
    """The CPU time of a whole staircase, from the file on, over a U55's in a shared SRAM and a U65's in a cache."""
    pairs = zip(targets.curves[1:], TARGETS["u55"].curves[1:], strict=True)
    hardware = [[resolve_target(*target).hardware for target in pair] for pair in pairs]
    seconds = {}
    for path in filter(vela.in_the_set, paths):
        data = path.read_bytes()
        for _ in range(1 if seconds else 2):  # the very first also loads the machine code
            row = seconds[path.stem] = [[cpu_seconds(data, each) for each in pair] for pair in hardware]
        print(f"{path.stem:30}" + "".join(f"{own:8.2f} s {own / u55:5.2f}" for own, u55 in row), flush=True)
    own, u55 = np.array([*seconds.values()]).reshape(-1, 2).T
    print(f"in all {own.sum() / u55.sum():.2f}, at worst {(own / u55).max():.2f}")


def cpu_seconds(data, hardware):
    start = time.process_time()
    compile_staircase(load_model(data, "model.tflite"), hardware)
    return time.process_time() - start


def main():
    parts = {part.__name__: part for part in (smallest, cycles, doubling, quality, precedent, exact, effort)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("part", nargs="?", choices=parts, help="default: all of them")
    parser.add_argument("--family", choices=TARGETS, default="u55", help="u55 includes the U65")
    parser.add_argument("--models", nargs="+", metavar="NAME", help="parts of file names in ../shared/models")
    parser.add_argument("--keep-vela", type=Path, metavar="DIR", help="reuse Vela's compiled files between runs")
    arguments = parser.parse_args()
    paths = [path for folder in ("models", "models/single_ops") for path in sorted((SHARED / folder).glob("*.tflite"))]
    paths = [path for path in paths if any(name in path.stem for name in arguments.models or [""])]
    for part in [parts[arguments.part]] if arguments.part else parts.values():
        part(paths, Vela(arguments.keep_vela), TARGETS[arguments.family])


if __name__ == "__main__":
    main()
