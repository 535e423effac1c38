"""A row for each real model: what we leave to the CPU beside what Vela does, and whether our values are right.

python -m benchmarks.coverage [--family u85] [--models NAME ...] [--keep-vela DIR] [--no-values] [--ends-only]

Each model is compiled for three sizes of U55 and U65, or all five of U85. Both ends of each staircase run in our
simulator against the reference kernels, layer by layer. Time and memory are those of the costliest staircase.
"""

import argparse
import multiprocessing
import resource
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from benchmarks.schedules import TARGETS, Vela
from compiler.formats.tflite.compiled import is_npu_operator
from compiler.formats.tflite.reader import read_tflite
from compiler.pipeline.model import load_model
from compiler.pipeline.simulate import verify_compiled
from compiler.pipeline.staircase import compile_staircase
from compiler.schedule.options import Options
from compiler.support.errors import InputError
from compiler.target.resolve import resolve_target
from tests.support.shared import SHARED
from tests.support.vela import VelaError

MODELS = SHARED / "models"
FAMILY_TARGETS = {
    "u55": [("ethos-u55-32",), ("ethos-u55-256",), ("ethos-u65-512",)],
    "u85": [
        ("ethos-u85-128", "Ethos_U85_SYS_Flash_Low", "Shared_Sram"),
        ("ethos-u85-256", "Ethos_U85_SYS_DRAM_Mid", "Shared_Sram"),
        ("ethos-u85-512", "Ethos_U85_SYS_Flash_High", "Sram_Only"),
        ("ethos-u85-1024", "Ethos_U85_SYS_DRAM_Mid", "Dedicated_Sram"),
        ("ethos-u85-2048", "Ethos_U85_SYS_DRAM_High", "Shared_Sram"),
    ],
}


@dataclass(frozen=True)
class Compiled:
    programs: list  # the ends of each accelerator's staircase
    cpu_seconds: float
    peak_mib: float


def compile_everywhere(data, name, options, family="u55"):
    programs, cpu_seconds = [], 0
    for target in FAMILY_TARGETS[family]:
        start = time.process_time()
        compilation = compile_staircase(load_model(data, name), resolve_target(*target).hardware, options)
        programs += map(compilation.export, sorted({0, len(compilation.staircase.steps) - 1}))
        cpu_seconds = max(cpu_seconds, time.process_time() - start)
    return Compiled(programs, cpu_seconds, peak_mib())


def peak_mib():
    """On Linux `ru_maxrss` starts from the parent's, which the process's own status file does not."""
    status = Path("/proc/self/status")
    if status.exists():
        return int(status.read_text().split("VmHWM:")[1].split()[0]) / 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20


def compile_alone(data, name, options, family):
    """In a fresh process, so that the peak memory is this model's."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(compile_everywhere, data, name, options, family).result()


def values_of(data, programs):
    verdicts = [verify_compiled(program, data, seed, input_count=1) for seed, program in enumerate(programs)]
    if failed := [verdict for verdict in verdicts if verdict.failed]:
        return str(failed[0]).splitlines()[0]
    return next((f"not compared: {each.not_compared}" for each in verdicts if not each.compared), "exact")


def cpu_operators(program):
    return sum(not is_npu_operator(operator) for operator in read_tflite(program).main.operators)


def vela_program_of(path, vela, family="u55"):
    try:
        return vela.compile(path, TARGETS[family].sizing, "Size")
    except VelaError:
        return None


@dataclass(frozen=True)
class Row:
    folder: str
    ours: int
    theirs: int | None
    values: str


def measure(path, arguments):
    """Prints a row. None if we refuse the file."""
    data, name = path.read_bytes(), str(path.relative_to(MODELS).with_suffix(""))
    try:
        load_model(data, path.name)
    except InputError as error:
        print(f"{name:<48} refused: {error.cause}", flush=True)
        return None
    compiled = compile_alone(data, path.name, Options(steps=2) if arguments.ends_only else Options(), arguments.family)
    vela_program = vela_program_of(path, Vela(arguments.keep_vela), arguments.family)
    ours, theirs = max(map(cpu_operators, compiled.programs)), vela_program and cpu_operators(vela_program)
    values = "not compared" if arguments.no_values else values_of(data, compiled.programs)
    figures = (
        f"{ours:>4} {'refuses' if theirs is None else theirs:>7} {compiled.cpu_seconds:>7.1f} {compiled.peak_mib:>5.0f}"
    )
    print(f"{name:<48} {figures}  {values}", flush=True)
    return Row(path.parent.name, ours, theirs, values)


def summarise(title, rows):
    rivals = [row for row in rows if row.theirs is not None]
    print(
        f"{title}: {len(rows)} compile, {sum(row.values == 'exact' for row in rows)} exact; CPU operators: "
        f"{sum(row.ours < row.theirs for row in rivals)} models with fewer than Vela, "
        f"{sum(row.ours > row.theirs for row in rivals)} with more; Vela refuses {len(rows) - len(rivals)}"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", nargs="+", default=[""], help="only files whose path has one of these in it")
    parser.add_argument("--keep-vela", type=Path, help="a folder to keep Vela's results in")
    parser.add_argument("--no-values", action="store_true", help="skip the simulations, which take most of the time")
    parser.add_argument("--ends-only", action="store_true", help="build no steps between the two")
    parser.add_argument("--family", choices=FAMILY_TARGETS, default="u55", help="u55 includes the U65")
    arguments = parser.parse_args()
    paths = sorted((*MODELS.rglob("*.tflite"), *MODELS.rglob("*.tosa")), key=lambda path: (path.parent, path.name))
    paths = [path for path in paths if any(part in str(path.relative_to(MODELS)) for part in arguments.models)]
    print(f"{'':<48} {'on the CPU':>12} {'compile':>13}\n{'model':<48} ours    Vela CPU s.   MiB  values")
    rows = [row for path in paths if (row := measure(path, arguments))]
    for folder in dict.fromkeys(row.folder for row in rows):
        summarise(folder, [row for row in rows if row.folder == folder])


if __name__ == "__main__":
    main()
