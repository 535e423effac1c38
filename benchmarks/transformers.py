"""Transformers beside Vela, with one replay for both. Both ends of each staircase are checked against the reference.

python -m benchmarks.transformers [--models NAME ...] [--layers N] [--target ACCELERATOR SYSTEM MEMORY_MODE]
"""

import argparse
import time
from pathlib import Path

from benchmarks.schedules import TARGETS
from compiler.formats.tflite.compiled import is_npu_operator
from compiler.formats.tflite.reader import read_tflite
from compiler.pipeline.model import load_model
from compiler.pipeline.replay import replay_compiled
from compiler.pipeline.simulate import verify_compiled
from compiler.pipeline.staircase import compile_staircase
from compiler.target.resolve import resolve_target
from dse.zoo.catalogue import build_zoo_model
from tests.support.graphs.vision_transformers import SPELLINGS, deit
from tests.support.shared import SHARED
from tests.support.vela import system_flags, vela_compile

MODELS = ("har_attention_int8", "zoo:vit", "zoo:conformer", *(f"deit:{spelling}" for spelling in SPELLINGS))


def model_bytes(name, layers):
    if name.endswith(".tflite"):
        return Path(name).read_bytes()
    source, _, variant = name.partition(":")
    if source == "deit":
        return deit(variant, layers=layers)
    return build_zoo_model(variant, {}) if source == "zoo" else (SHARED / f"models/{name}.tflite").read_bytes()


def cpu_operators(compiled):
    return sum(not is_npu_operator(operator) for operator in read_tflite(compiled).main.operators)


def row(name, data, target):
    hardware, start_s = resolve_target(*target).hardware, time.process_time()
    compilation = compile_staircase(load_model(data, name), hardware)
    compile_s, steps = time.process_time() - start_s, compilation.staircase.steps
    ours = [compilation.export(step) for step in (0, len(steps) - 1)]
    is_exact = all(verify_compiled(compiled, data, input_count=1).passed for compiled in ours)
    velas = vela_compile(data, target[0], *system_flags(*target[1:]))
    cycles, vela_cycles = steps[-1].timing.cycles, replay_compiled(velas, hardware).cycles
    return (
        f"| `{name}` | {cycles:,} | {vela_cycles:,} | {cycles / vela_cycles:.3f} | {steps[0].footprint.arena_bytes:,} "
        f"| {cpu_operators(ours[-1])} / {cpu_operators(velas)} | {'yes' if is_exact else 'NO'} | {compile_s:.1f} |"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--models", nargs="+", default=MODELS, metavar="NAME", help=f"{MODELS}, or .tflite files")
    parser.add_argument("--layers", type=int, default=1, help="of DeiT-Tiny, which has 12")
    parser.add_argument("--target", nargs=3, default=TARGETS["u55"].curves[1])
    arguments = parser.parse_args()
    print("| Model | Cycles | Vela's | Ratio | Smallest arena, bytes | On the CPU: ours / Vela | Exact | Compile, s |")
    print("|---|--:|--:|--:|--:|--:|---|--:|")
    for name in arguments.models:
        print(row(name, model_bytes(name, arguments.layers), arguments.target), flush=True)


if __name__ == "__main__":
    main()
