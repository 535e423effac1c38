"""What resident weights buy for each model, and what they cost to compile.

python benchmarks/resident.py [--verify] [--sweep SPEC] MODEL...
"""

from __future__ import annotations

import argparse
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import yaml

from compiler.pipeline.model import load_model
from compiler.pipeline.simulate import verify_compiled
from compiler.pipeline.staircase import compile_staircase
from compiler.schedule.options import Options
from compiler.target.resolve import resolve_target

INFERENCES = 3


def curve_line(path: Path, accelerator: str, system: str | None, verify: bool) -> str:
    data = path.read_bytes()
    model = load_model(data, path.name)
    shared, only = (resolve_target(accelerator, system, mode).hardware for mode in ("Shared_Sram", "Sram_Only"))
    best = compile_staircase(model, only).staircase.steps[-1]
    compilations, seconds = [], []
    for resident_weights in (False, True):
        start = time.process_time()
        compilations.append(compile_staircase(model, shared, Options(resident_weights=resident_weights)))
        seconds.append(time.process_time() - start)
    plain, resident = (each.staircase.steps for each in compilations)
    last = min((*plain, *resident), key=lambda step: step.timing.cycles)
    line = (
        f"{path.stem:34} {plain[-1].timing.cycles:>11,} {last.timing.cycles:>11,}"
        f" {last.timing.cycles / max(best.timing.cycles, 1):8.3f} {last.footprint.sram_bytes(shared.mode):>10,}"
        f" {best.footprint.sram_bytes(only.mode):>10,} {seconds[0]:6.2f} {seconds[1]:6.2f}"
    )
    for index in sorted({len(resident) // 2, len(resident) - 1}) if verify else ():
        verdict = verify_compiled(compilations[1].export(index), data, input_count=INFERENCES)
        line += "  FAILED" if verdict.failed else "  exact" if verdict.compared else "  no fault"
    return line


def sweep_seconds(spec: Path, values: list[bool]) -> float:
    """The CPU time of a whole `run`, with no cache."""
    document = yaml.safe_load(spec.read_text(encoding="utf-8"))
    document["space"]["resident_weights"] = values
    with tempfile.TemporaryDirectory() as folder:
        changed = Path(folder) / spec.name
        changed.write_text(yaml.safe_dump(document), encoding="utf-8")
        command = [
            sys.executable,
            "-m",
            "dse",
            "run",
            str(changed),
            "--out",
            f"{folder}/run",
            "--no-cache",
            "--jobs",
            "1",
        ]
        before = resource.getrusage(resource.RUSAGE_CHILDREN)
        subprocess.run(command, check=True, capture_output=True)
        after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", type=Path)
    parser.add_argument("--accelerator", default="ethos-u55-128")
    parser.add_argument("--system")
    parser.add_argument("--verify", action="store_true", help="Run two steps of each model in the simulator.")
    parser.add_argument("--sweep", type=Path, help="A spec, whose models are from the zoo or have absolute paths.")
    given = parser.parse_args()
    if given.models:
        print(f"{'model':34} {'plain':>11} {'resident':>11} Sram_Only {'its SRAM':>10} {'Sram_Only':>10}  CPU seconds")
    for path in given.models:
        print(curve_line(path, given.accelerator, given.system, given.verify), flush=True)
    if given.sweep:
        without, both = (sweep_seconds(given.sweep, values) for values in ([False], [False, True]))
        print(f"{without:.1f} s without resident weights, {both:.1f} s with both values: {both / without:.2f} times")


if __name__ == "__main__":
    main()
