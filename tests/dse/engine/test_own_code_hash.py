"""The hash of our own source covers all of our code that a stored result depends on."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from dse.engine import fingerprint

ROOT = Path(fingerprint.__file__).resolve().parents[2]
WHAT_A_WORKER_LOADS = """
import json, sys
import dse.engine.worker, dse.engine.tasks, dse.engine.native, dse.engine.vela.backend
import compiler.pipeline.staircase
files = [module.__file__ for name, module in sys.modules.items() if name.partition(".")[0] in ("compiler", "dse")]
print(json.dumps(files))
"""


@pytest.fixture
def hashed_files(monkeypatch):
    files, read_bytes = set(), fingerprint._read
    with monkeypatch.context() as patch:
        patch.setattr(fingerprint, "_read", lambda path: files.add(Path(path)) or read_bytes(path))
        fingerprint.compiler_hash.__wrapped__()
    return files


def test_the_compiler_has_no_file_that_is_left_out(hashed_files):
    files = {path for path in (ROOT / "compiler").rglob("*") if path.is_file() and "__pycache__" not in path.parts}
    assert {path.name for path in files - hashed_files if not path.name.startswith(".")} == {"py.typed"}


def test_a_worker_loads_only_hashed_code(hashed_files):
    done = subprocess.run([sys.executable, "-c", WHAT_A_WORKER_LOADS], cwd=ROOT, check=True, capture_output=True)
    unhashed = {Path(name).resolve() for name in json.loads(done.stdout)} - hashed_files
    assert unhashed == {ROOT / "dse" / "__init__.py", ROOT / "dse" / "shadowing.py"}  # neither can change a result
