"""Linux stands in for a system without `fork`: each place that would use it has another way."""

import re
import subprocess
import sys
from pathlib import Path

from tests.support.sweeps import rows_of

ROOT = Path(__file__).resolve().parents[1]
POSIX_ONLY = re.compile(r"^\s*(?:import|from) (?:fcntl|grp|posix|pty|pwd|resource|termios|tty)\b", re.MULTILINE)
SPEC = """
workloads: {model: "zoo:autoencoder", width: 0.1, input_size: 8}
space: {accelerator: u55-64, compiler: [native, vela], sram: 64 KiB}
steps: 2
"""
WITHOUT_FORK = """
import multiprocessing, os
from dse.cli.main import main
from dse.engine.vela import runner

multiprocessing.set_start_method("spawn")
runner._IS_LINUX = False
del os.fork, os.sched_getaffinity
main()
"""


def test_no_module_imports_what_only_posix_has():
    sources = [path for package in ("compiler", "dse") for path in (ROOT / package).rglob("*.py")]
    texts = {path: path.read_text(encoding="utf-8") for path in sources}
    with_one_branch = {path: text for path, text in texts.items() if 'if sys.platform == "win32":' not in text}
    assert [path for path, text in with_one_branch.items() if POSIX_ONLY.search(text)] == []
    assert POSIX_ONLY.search("def lock():\n    import fcntl")


def test_both_compilers_and_the_reference_kernels_run_without_fork(tmp_path):
    (tmp_path / "spec.yaml").write_text(SPEC)
    arguments = ["run", "spec.yaml", "--out", "run", "--verify", "--no-cache", "--jobs", "0"]
    done = subprocess.run(
        [sys.executable, "-c", WITHOUT_FORK, *arguments], cwd=tmp_path, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    assert {row["compiler"]: row["status"] for row in rows_of(tmp_path / "run/points.csv")} == {
        "native": "ok",
        "vela": "ok",
    }
    assert {row["values_compared"] for row in rows_of(tmp_path / "run/verify.csv")} == {"true"}
