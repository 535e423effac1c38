"""Runs Vela's programs through the simulator, and compares them with the reference kernels.

python -m benchmarks.simulator [--accelerator NAME]... [--memory-mode NAME]... [--vela-flags FLAGS] [--only PATTERN]
python -m benchmarks.simulator --u85-tiny | --u85-operators SEEDS | --published
"""

import argparse
import fnmatch
import shlex
import time
from collections import Counter
from itertools import product

import numpy as np

from compiler.formats.tflite.compiled import is_compiled
from compiler.formats.tflite.reader import read_tflite
from compiler.npu.u85.decode.operations import Operation as U85Operation
from compiler.npu.u85.registers import Storage
from compiler.pipeline.simulate import CompiledModel, verify_compiled
from compiler.simulator.comparison.inputs import random_inputs
from compiler.support.errors import InputError
from compiler.target.accelerator import ACCELERATORS, FamilyName
from tests.support.graphs.u85_cases import CASES, u85_case
from tests.support.shared import MLPERF_TINY, SHARED
from tests.support.vela import VelaError, system_flags, vela_compile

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
MODES = ("Sram_Only", "Shared_Sram", "Dedicated_Sram")
U85S = [name for name, accelerator in ACCELERATORS.items() if accelerator.family is FamilyName.U85]
SYSTEMS = {"u55": "Ethos_U55_High_End_Embedded", "u65": "Ethos_U65_High_End", "u85": "Ethos_U85_SYS_DRAM_Mid"}


def published(pattern):
    for path in sorted((SHARED / "measurements").glob(f"**/compiled/{pattern}.tflite")):
        names = [name for glob, name in ORIGINALS.items() if fnmatch.fnmatch(path.stem, glob)]
        yield path.stem, path.read_bytes(), (SHARED / f"models/{names[0]}.tflite").read_bytes() if names else None


def compiled_by_vela(name, original, accelerator, mode, flags):
    memories = system_flags(SYSTEMS[ACCELERATORS[accelerator].family], mode) if mode else ()
    try:
        yield f"{name} {accelerator} {mode}", vela_compile(original, accelerator, *memories, *flags), original
    except (InputError, VelaError):
        print(f"{name}: not compiled")


def shared_models(patterns, accelerators, modes, flags):
    paths = sorted(path for pattern in patterns for path in (SHARED / "models").rglob(f"{pattern}.tflite"))
    for path, accelerator, mode in product(paths, accelerators, modes):
        yield from compiled_by_vela(path.stem, path.read_bytes(), accelerator, mode, flags)


def u85_operators(pattern, seeds, flags):
    """The seeds go round the sizes, the memory modes and the two types, so 30 of them meet every combination."""
    for name, seed in product(fnmatch.filter(CASES, pattern), range(seeds)):
        yield from compiled_by_vela(f"{name} {seed}", u85_case(name, seed), U85S[seed % 5], MODES[seed % 3], flags)


def uses_of(operation):
    """A pass proves only what the programs used."""
    yield operation.kind.value
    if not isinstance(operation, U85Operation):
        return
    output = operation.output
    uses = {
        "chain": operation.result.storage is Storage.CHAINED,
        "fast decoder": operation.has_fast_weights,
        "2:4 sparsity": operation.has_sparse_weights,
        "48-bit accumulators": operation.accumulators.bits == 48,
        f"accumulators {operation.accumulators.start.name}": operation.accumulators.start,
        f"table {output.function.name}": output.function,
        f"transpose {output.axes}": output.axes != (0, 1, 2),
        f"reverse {output.reversed_axis}": output.reversed_axis is not None,
    }
    yield from (name for name, is_used in uses.items() if is_used)
    if operation.elementwise is not None:
        yield operation.elementwise.name


def report(name, compiled, original, uses):
    if compiled == original or not is_compiled(read_tflite(compiled)):
        return "nothing for the NPU"
    try:
        verdict = verify_compiled(compiled, original, input_count=1)
    except InputError as error:
        print(f"{name}: {error}")
        return "refused"
    if verdict.faults:
        print(f"{name}: {verdict.faults[0]}")
        return "faults"
    model, operations = CompiledModel(compiled), []
    model.observers = [lambda operation, _: operations.append(operation)]
    started = time.process_time()
    model.run(random_inputs(model.model, np.random.default_rng(0)))
    seconds = time.process_time() - started
    if verdict.passed:
        uses.update({use for operation in operations for use in uses_of(operation)})
    outcome = "mismatch" if verdict.failed else "exact" if verdict.passed else "not compared"
    logits = {None: "", True: " with the logits", False: " without the logits"}[verdict.scope.has_logits]
    outcome += logits * (outcome == "exact")
    detail = next(iter(verdict.mismatches), verdict.not_compared or "")
    print(f"{name:62} {len(operations):6} operations {seconds:6.2f} s  {outcome} {detail}", flush=True)
    return outcome


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--accelerator", action="append", choices=ACCELERATORS, help="default: ethos-u55-128")
    parser.add_argument("--memory-mode", action="append", choices=MODES, help="default: Vela's")
    parser.add_argument("--vela-flags", default="")
    parser.add_argument("--only", default="*", help="a pattern for the names of the files or operators")
    suite = parser.add_mutually_exclusive_group()
    suite.add_argument("--published", action="store_true", help="the programs behind the published measurements")
    suite.add_argument("--u85-tiny", action="store_true", help="MLPerf Tiny on each U85, in each memory mode")
    suite.add_argument("--u85-operators", type=int, metavar="SEEDS", help="small models for what the U85 adds")
    options = parser.parse_args()
    flags = shlex.split(options.vela_flags)
    if options.published:
        cases = published(options.only)
    elif options.u85_tiny:
        cases = shared_models(fnmatch.filter(MLPERF_TINY, options.only), U85S, MODES, flags)
    elif options.u85_operators:
        cases = u85_operators(options.only, options.u85_operators, flags)
    else:
        accelerators = options.accelerator or ["ethos-u55-128"]
        cases = shared_models([options.only], accelerators, options.memory_mode or [""], flags)
    uses = Counter()
    outcomes = Counter(report(*case, uses) for case in cases)
    print("exact programs that use:", ", ".join(f"{name} {count}" for name, count in sorted(uses.items())))
    print(", ".join(f"{count} {outcome}" for outcome, count in outcomes.most_common()))


if __name__ == "__main__":
    main()
