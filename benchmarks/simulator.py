"""Runs Vela's output for every shared model through the simulator, and compares it with the reference kernels.

python -m benchmarks.simulator [--accelerator NAME]... [--vela-flags FLAGS] [--only PATTERN] [--published]
"""

import argparse
import fnmatch
import shlex
import time
from collections import Counter

import numpy as np

from compiler.formats.command_stream import LAUNCHES
from compiler.formats.tflite.compiled import npu_operators
from compiler.npu.u55_u65.commands import decode_commands
from compiler.pipeline.simulate import CompiledModel, verify_compiled
from compiler.simulator.comparison.inputs import random_inputs
from compiler.support.errors import InputError
from tests.support.shared import SHARED
from tests.support.vela import VelaError, vela_compile

# The published programs whose originals are among the shared models.
ORIGINALS = {
    "*kws_micronet*": "micronet_kws_m_int8",
    "*rnnoise*": "rnnoise_int8",
    "*yolo*": "yolo_fastest_face_192_int8",
    "*mlperf_ad_*": "ad01_int8",
    "*mlperf_ic_*": "resnet8_int8",
    "*mlperf_ic2_*": "resnet_large_int8",
    "*mlperf_kws_*": "kws_dscnn_int8",
    "*mlperf_vww_*": "vww_96_int8",
}


def published(pattern):
    for path in sorted((SHARED / "measurements/compiled").glob(f"{pattern}.tflite")):
        names = [name for glob, name in ORIGINALS.items() if fnmatch.fnmatch(path.stem, glob)]
        yield path.stem, path.read_bytes(), (SHARED / f"models/{names[0]}.tflite").read_bytes() if names else None


def freshly_compiled(pattern, accelerators, flags):
    for path in sorted((SHARED / "models").rglob(f"{pattern}.tflite")):
        try:
            original = path.read_bytes()
            for accelerator in accelerators:
                yield f"{path.stem} {accelerator}", vela_compile(original, accelerator, *flags), original
        except (InputError, VelaError):
            print(f"{path.stem}: not compiled")


def report(name, compiled, original):
    model = CompiledModel(compiled)
    tables = [decode_commands(island.words).table for island in npu_operators(model.model)]
    operations = sum(int(np.isin(table.actions, LAUNCHES).sum()) for table in tables)
    if not operations or compiled == original:
        return "nothing for the NPU"
    try:
        verdict = verify_compiled(compiled, original, input_count=1)
    except InputError as error:
        print(f"{name}: {error}")
        return "refused"
    if verdict.faults:
        print(f"{name}: {verdict.faults[0]}")
        return "faults"
    started = time.process_time()
    model.run(random_inputs(model.model, np.random.default_rng(0)))
    outcome = "mismatch" if verdict.failed else "exact" if verdict.passed else "not compared"
    logits = {None: "", True: "with the logits", False: "without the logits"}[verdict.scope.has_logits]
    detail = next(iter(verdict.mismatches), verdict.not_compared or logits)
    print(f"{name:62} {operations:6} operations {time.process_time() - started:6.2f} s  {outcome} {detail}", flush=True)
    return outcome


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--accelerator", action="append", help="default: ethos-u55-128")
    parser.add_argument("--vela-flags", default="")
    parser.add_argument("--only", default="*", help="a pattern for the files' names")
    parser.add_argument("--published", action="store_true", help="the programs behind the published measurements")
    options = parser.parse_args()
    if options.published:
        cases = published(options.only)
    else:
        cases = freshly_compiled(
            options.only, options.accelerator or ["ethos-u55-128"], shlex.split(options.vela_flags)
        )
    outcomes = Counter(report(*case) for case in cases)
    print(", ".join(f"{count} {outcome}" for outcome, count in outcomes.most_common()))


if __name__ == "__main__":
    main()
