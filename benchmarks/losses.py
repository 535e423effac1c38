"""Every model on which Vela wins: in operators on the CPU, in the smallest arena, or in cycles at its own two sizes.

python -m benchmarks.losses [--family u85] [--models NAME ...] [--random N] [--keep-vela DIR]
"""

import argparse
import tempfile
from pathlib import Path

from benchmarks.schedules import TARGETS, Vela
from compiler.formats.tflite.compiled import UNPLANNED, arena_plan, is_npu_operator
from compiler.formats.tflite.reader import read_tflite
from compiler.formats.tflite.writer import BUFFER_ALIGNMENT
from compiler.pipeline.footprint import footprint_of
from compiler.pipeline.model import load_model
from compiler.pipeline.replay import replay_compiled
from compiler.pipeline.staircase import compile_staircase
from compiler.support.arithmetic import round_up
from compiler.support.errors import InputError
from compiler.target.resolve import resolve_target
from tests.support.graphs.random_graphs import random_model
from tests.support.shared import SHARED
from tests.support.vela import VelaError

MOST_CYCLES_RATIO = 1.02


def cpu_operators(file):
    return sum(not is_npu_operator(each) for graph in read_tflite(file).subgraphs for each in graph.operators)


def arena_bytes(file):
    """With state and scalars, whoever places them. Vela leaves those to the runtime."""
    model = read_tflite(file)
    footprint, offsets = footprint_of(model, len(file), has_cache=False), (arena_plan(model) or [()])[0]
    written = (
        index for each in model.main.operators for index in each.outputs if offsets and offsets[index] == UNPLANNED
    )
    scalar_bytes = sum(round_up(model.main.tensors[index].size_bytes, BUFFER_ALIGNMENT) for index in written)
    return footprint.arena_bytes + footprint.persistent_bytes + scalar_bytes


def losses(path, vela, target):
    """NPU cycles are compared only where both leave as much to the CPU."""
    hardware = resolve_target(*target).hardware
    files = [vela.compile(path, target, strategy) for strategy in ("Size", "Performance")]
    compilation = compile_staircase(load_model(path.read_bytes(), str(path)), hardware)
    smallest, steps = compilation.export(0), compilation.staircase.steps
    ours, theirs = cpu_operators(smallest), cpu_operators(files[0])
    if ours > theirs:
        yield f"{ours} on the CPU against {theirs}"
    if arena_bytes(smallest) > (least_bytes := min(map(arena_bytes, files))):
        yield f"an arena of {arena_bytes(smallest):,} against {least_bytes:,}"
    slack_bytes = arena_bytes(smallest) - steps[0].footprint.arena_cache_bytes(hardware.mode)
    for file in dict.fromkeys(files) if ours == theirs else ():
        budget_bytes, their_cycles = arena_bytes(file), replay_compiled(file, hardware).cycles
        fitting = [s for s in steps if s.footprint.arena_cache_bytes(hardware.mode) + slack_bytes <= budget_bytes]
        if fitting and (cycles := fitting[-1].timing.cycles) > MOST_CYCLES_RATIO * their_cycles:
            yield f"{cycles:,} cycles against {their_cycles:,} in {budget_bytes:,} bytes"


def report(title, paths, vela, target):
    compared = lost = 0
    for path in paths:
        try:
            found = list(losses(path, vela, target))
        except VelaError:
            continue
        except InputError as error:
            print(f"{path.name:40} is not compared, since we refuse it: {error.cause}", flush=True)
            continue
        compared, lost = compared + 1, lost + bool(found)
        if found:
            print(f"{path.name:40} {'; '.join(found)}", flush=True)
    print(f"{title}: Vela wins on {lost} of the {compared} that it compiles")


def random_paths(folder, seeds):
    for seed in seeds:
        path = Path(folder, f"random_{seed}.tflite")
        path.write_bytes(random_model(seed, extended=seed % 2 == 1))
        yield path


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--family", choices=TARGETS, default="u55")
    parser.add_argument("--models", nargs="*", default=[""], metavar="NAME", help="parts of paths in ../shared/models")
    parser.add_argument("--random", type=int, default=500, metavar="N", help="so many seeded graphs")
    parser.add_argument("--keep-vela", type=Path, metavar="DIR", help="reuse Vela's compiled files between runs")
    arguments = parser.parse_args()
    vela, target, models = Vela(arguments.keep_vela), TARGETS[arguments.family].sizing, SHARED / "models"
    paths = sorted(models.rglob("*.tflite"))
    paths = [path for path in paths if any(name in str(path.relative_to(models)) for name in arguments.models)]
    report("models", paths, vela, target)
    with tempfile.TemporaryDirectory() as folder:
        report("random graphs", random_paths(folder, range(arguments.random)), vela, target)


if __name__ == "__main__":
    main()
