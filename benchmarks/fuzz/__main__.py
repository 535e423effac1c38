"""Fuzzes one of our readers with atheris, under a memory cap. Anything but a result or an InputError is a finding.

python -m benchmarks.fuzz {tflite,tosa,pte,npz,stream,ini,spec} [--cpu-seconds 600] [--folder build/fuzz]

It needs Linux and the extra `fuzz`. The folder keeps the corpus, so a second run goes on from the first, and the first
input of each kind of finding. `--replay FILE` gives one input to the reader and shows the traceback.
"""

import argparse
import contextlib
import os
import resource
import signal
import sys
import time
import traceback
import warnings
from functools import partial
from pathlib import Path

import atheris

from benchmarks.fuzz import comparisons

ROOT = Path(__file__).resolve().parents[2]
MEMORY_CAP_BYTES = 3 << 30  # of address space, of which the imports take about a third
INPUT_CPU_SECONDS = 10
NATIVE_HANG_SECONDS = 300  # of wall time: no Python signal handler runs inside native code


class OutOfTime(BaseException):
    """No handler of ours takes it for an error of the input, as one for OSError would take a TimeoutError."""


class Campaign:
    """Goes on after a finding, and counts CPU time, which libFuzzer cannot."""

    def __init__(self, read, folder, cpu_seconds):
        self.read, self.folder, self.cpu_seconds = read, folder, cpu_seconds
        self.started = time.process_time()
        self.inputs, self.accepted, self.findings = 0, 0, set()

    def try_input(self, data):
        if not self.inputs:
            comparisons.trace_plain_comparisons_only()
        self.inputs += 1
        signal.setitimer(signal.ITIMER_PROF, INPUT_CPU_SECONDS)
        try:
            self.accepted += self.read(data)
        except (Exception, OutOfTime) as error:
            self.record(error, data)
        signal.setitimer(signal.ITIMER_PROF, 0)
        if (spent := time.process_time() - self.started) >= self.cpu_seconds:
            counts = f"{self.inputs} inputs, {self.accepted} accepted, {len(self.findings)} kinds of finding"
            peak_mib = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024
            print(f"{self.folder.name}: {spent:.0f} CPU seconds, {peak_mib} MiB at most, {counts}", flush=True)
            os._exit(bool(self.findings))  # libFuzzer takes any other way out for a crash

    def record(self, error, data):
        driver = (__file__, comparisons.__file__)
        frames = [frame for frame in traceback.extract_tb(error.__traceback__) if frame.filename not in driver]
        frame = [frame for frame in frames if ".venv" not in frame.filename and str(ROOT) in frame.filename][-1]
        kind = f"{type(error).__name__}-{Path(frame.filename).stem}-{frame.lineno}"
        if kind not in self.findings:
            self.findings.add(kind)
            (self.folder / kind).write_bytes(data)
            print(f"finding: {self.folder / kind}: {str(error)[:200]}", flush=True)


def time_out(*_):
    raise OutOfTime(f"one input took {INPUT_CPU_SECONDS} CPU seconds")


def instrumented_imports():
    """Numba cannot compile instrumented code."""
    jitted = [path for path in ROOT.glob("compiler/**/*.py") if b"compiler.support.jit" in path.read_bytes()]
    names = [".".join(path.relative_to(ROOT).with_suffix("").parts) for path in jitted]
    return atheris.instrument_imports(include=["compiler", "dse"], exclude=names)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("reader", choices=("tflite", "tosa", "pte", "npz", "stream", "ini", "spec"))
    parser.add_argument("--cpu-seconds", type=float, default=600)
    parser.add_argument("--folder", type=Path, default=ROOT / "build" / "fuzz")
    parser.add_argument("--replay", type=Path, metavar="FILE")
    arguments = parser.parse_args()

    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    resource.setrlimit(resource.RLIMIT_AS, (MEMORY_CAP_BYTES, MEMORY_CAP_BYTES))
    warnings.simplefilter("error", RuntimeWarning)  # an overflow in NumPy is a wrong number
    signal.signal(signal.SIGPROF, time_out)
    with contextlib.nullcontext() if arguments.replay else instrumented_imports():
        from benchmarks.fuzz.harnesses import accepts, warm_up
        from benchmarks.fuzz.mutators import mutate
        from benchmarks.fuzz.seeds import SEEDS
    warm_up()
    if arguments.replay:
        signal.setitimer(signal.ITIMER_PROF, INPUT_CPU_SECONDS)
        print("accepted" if accepts(arguments.reader, arguments.replay.read_bytes()) else "refused")
        return

    folder = arguments.folder / arguments.reader
    if not (folder / "corpus").exists():
        seeds = SEEDS[arguments.reader]()
        (folder / "corpus").mkdir(parents=True)
        for number, seed in enumerate(seeds):
            (folder / "corpus" / f"seed-{number}").write_bytes(seed)
    campaign = Campaign(partial(accepts, arguments.reader), folder, arguments.cpu_seconds)
    flags = [f"-timeout={NATIVE_HANG_SECONDS}", f"-artifact_prefix={folder}/", "-verbosity=0", "-rss_limit_mb=0"]
    mutator = partial(mutate, arguments.reader)
    atheris.Setup([sys.argv[0], str(folder / "corpus"), *flags], campaign.try_input, custom_mutator=mutator)
    atheris.Fuzz()


main()
