"""Damages one layer's weights, compiles the model, and counts how often a check against the original notices.

python -m benchmarks.detection [--count N] [--seed N] [--without-vela]
"""

import argparse
import hashlib
import sys
import tempfile
from collections import Counter
from itertools import islice
from pathlib import Path

from compiler.pipeline.model import load_model
from compiler.pipeline.staircase import compile_staircase
from compiler.schedule.options import Options
from compiler.target.resolve import resolve_target
from dse.engine.backend import ModelFile
from dse.engine.tasks import check_program
from tests.support.cli import cli
from tests.support.commands.weight_damage import damages
from tests.support.shared import shared_model
from tests.support.vela import vela_compile

_ACCELERATORS = ("ethos-u55-32", "ethos-u55-128", "ethos-u55-256", "ethos-u65-512")


def is_caught_by_simulate(compiled, original_path, folder):
    (folder / "compiled.tflite").write_bytes(compiled)
    status, out, _ = cli("simulate", folder / "compiled.tflite", "--against", original_path)
    return status == 1 and "values differ" in out


def outcomes(damage, folder, with_vela):
    accelerator, path = _ACCELERATORS[damage.seed // 7 % len(_ACCELERATORS)], shared_model(damage.model)
    model = load_model(damage.damaged, damage.model)
    compilation = compile_staircase(model, resolve_target(accelerator).hardware, Options(steps=3))
    ours = compilation.export(damage.seed // 11 % len(compilation.staircase.steps))
    check = check_program([ours], ModelFile(hashlib.sha256(damage.original).hexdigest(), str(path), damage.original))
    yield "the check in export catches", check.failed
    yield "and names the damaged operator", f"of operator {damage.operator} (" in check.finding.split(": ")[0]
    yield "simulate --against catches, in our program", is_caught_by_simulate(ours, path, folder)
    if with_vela:
        theirs = vela_compile(damage.damaged, accelerator)
        yield "simulate --against catches, in Vela's", is_caught_by_simulate(theirs, path, folder)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=200)
    parser.add_argument("--seed", type=int, default=0, help="that of the first damage")
    parser.add_argument("--without-vela", action="store_true", help="needs no extra")
    options, totals = parser.parse_args(), Counter()
    sys.modules["tflite_micro"] = None  # as in a plain installation
    with tempfile.TemporaryDirectory() as folder:
        for damage in islice(damages(options.seed), options.count):
            for claim, holds in outcomes(damage, Path(folder), not options.without_vela):
                totals[claim] += holds
                if not holds:
                    print(f"not so for {damage[:4]}: {claim}", flush=True)
    for claim, total in totals.items():
        print(f"{claim}: {total} of {options.count}")


if __name__ == "__main__":
    main()
