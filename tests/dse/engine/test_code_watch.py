"""No result is stored under a hash that the code no longer has."""

import os
import shutil
import subprocess
import sys
from importlib import metadata
from pathlib import Path

import pytest

from dse.engine import fingerprint

ROOT = Path(fingerprint.__file__).resolve().parents[2]
SWEEP_WITH_AN_EDIT = """
import sys
from pathlib import Path
from compiler.support.errors import InputError
from dse.sweep.watcher import Watcher
from tests.support.sweeps import MadeUp, spec_of, swept

class Editor(Watcher):
    def started(self, plan):
        with Path("compiler/api.py").open("a") as file:
            file.write(sys.argv[2])

try:
    with swept(spec_of(), backend=MadeUp(), watcher=Editor(), jobs=int(sys.argv[1]), use_cache=True):
        print("finished")
except InputError as error:
    print(error)
"""


@pytest.mark.parametrize("jobs", ["0", "1"])
def test_an_edit_during_a_sweep_stops_it_and_nothing_is_cached(tmp_path, jobs):
    for folder in ("compiler", "dse", "tests/support"):
        shutil.copytree(ROOT / folder, tmp_path / folder, ignore=shutil.ignore_patterns("__pycache__"))
    cache = tmp_path / "cache"
    environment = {**os.environ, "PYTHONPATH": str(tmp_path), "ETHOSU_DSE_CACHE_DIR": str(cache)}

    def sweep(edit):
        command = [sys.executable, "-c", SWEEP_WITH_AN_EDIT, jobs, edit]
        done = subprocess.run(command, cwd=tmp_path, env=environment, check=True, capture_output=True, text=True)
        return done.stdout, [path for path in cache.rglob("*") if path.is_file()]

    output, cached_after_edit = sweep("# edited\n")
    assert "changed while it was running" in output
    output, cached = sweep("")
    assert output == "finished\n"
    assert len(cached) > len(cached_after_edit) == 0


@pytest.mark.parametrize("library", ["numpy", "numba", "llvmlite", "flatbuffers"])
def test_another_version_of_a_library_is_another_compiler(monkeypatch, library):
    before, version = fingerprint.current_compiler_hash(), fingerprint.installed_version
    assert version(library) == metadata.version(library)
    monkeypatch.setattr(fingerprint, "installed_version", lambda name: "0" if name == library else version(name))
    assert fingerprint.current_compiler_hash() != before
