"""The delegates of networks exported from PyTorch: our smallest arena and fewest cycles beside Vela's.

python -m benchmarks.pytorch [--folder DIR] [--models NAME ...] [--targets u55 u65 u85] [--keep-vela DIR]

One replay times both compilers. Our smallest and fastest programs are also compared with the TOSA reference. The exit
status is 1 if one is refused or wrong, or if Vela's is smaller or faster on a U55 or a U65.
"""

import argparse
from pathlib import Path

from benchmarks.schedules import Vela, sram_bytes
from compiler.pipeline.model import load_model
from compiler.pipeline.replay import replay_compiled
from compiler.pipeline.simulate import verify_compiled
from compiler.pipeline.staircase import compile_staircase
from compiler.support.errors import InputError
from compiler.target.hardware import MemoryMode
from compiler.target.resolve import resolve_target
from tests.support.shared import SHARED
from tests.support.vela import VelaError

TARGETS = {
    "u55": ("ethos-u55-128", "Ethos_U55_High_End_Embedded", "Shared_Sram"),
    "u65": ("ethos-u65-256", "Ethos_U65_High_End", "Dedicated_Sram_384KB"),
    "u85": ("ethos-u85-256", "Ethos_U85_SYS_DRAM_Mid", "Shared_Sram"),
}
CACHE_BYTES = 384 * 1024


def figures(files, hardware):
    """The least SRAM and the fewest cycles of any of them."""
    cycles = min(replay_compiled(file, hardware).cycles for file in files)
    return min(sram_bytes(file, hardware.mode) for file in files), cycles


def our_files(model, hardware):
    compilation = compile_staircase(model, hardware)
    sizes = [step.footprint.arena_cache_bytes(hardware.mode) for step in compilation.staircase.steps]
    if hardware.mode is MemoryMode.DEDICATED_SRAM:
        sizes = [size for size in sizes if size <= CACHE_BYTES]
    return [compilation.export(step) for step in {0, len(sizes) - 1}]


def compare(path, model, target, vela):
    """A line of the table, whether our programs are right, and whether they are as good as Vela's."""
    hardware = resolve_target(*target).hardware
    try:
        files = our_files(model, hardware)
    except InputError as error:
        return f"refused: {error}", False, False
    is_exact = not any(verify_compiled(file, path.read_bytes(), input_count=3).failed for file in files)
    ours, note = figures(files, hardware), "" if is_exact else "  WRONG"
    try:
        theirs = figures([vela.compile(path, target, strategy) for strategy in ("Size", "Performance")], hardware)
    except (VelaError, InputError, KeyError):
        return f"{ours[0]:11,}{'':18}{ours[1]:11,}{'':18}{note}  Vela gives no program", is_exact, True
    pairs = list(zip(ours, theirs, strict=True))
    cells = "".join(f"{mine:11,}{other:11,}{mine / max(other, 1):7.2f}" for mine, other in pairs)
    wins = all(mine <= other for mine, other in pairs)
    return cells + note + "  loses" * (not wins), is_exact, wins


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--folder", type=Path, default=SHARED / "models/executorch", help="of .tosa files")
    parser.add_argument("--models", nargs="+", metavar="NAME", default=[""], help="parts of file names")
    parser.add_argument("--targets", nargs="+", choices=TARGETS, default=list(TARGETS))
    parser.add_argument("--keep-vela", type=Path, metavar="DIR", help="reuse Vela's compiled files between runs")
    arguments = parser.parse_args()
    print(f"{'model':34}{'':4}{'least SRAM':>11}{'Vela':>11}{'ratio':>7}{'cycles':>11}{'Vela':>11}{'ratio':>7}")
    failures = 0
    for path in sorted(arguments.folder.glob("*.tosa")):
        if any(name in path.stem for name in arguments.models):
            model = load_model(path.read_bytes(), path.name)
            for family in arguments.targets:
                line, is_exact, wins = compare(path, model, TARGETS[family], Vela(arguments.keep_vela))
                failures += not (is_exact and (wins or family == "u85"))
                print(f"{path.stem:34}{family:4}{line}", flush=True)
    raise SystemExit(bool(failures))


if __name__ == "__main__":
    main()
