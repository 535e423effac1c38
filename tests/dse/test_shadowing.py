"""A user's own module named `compiler`."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

import dse

ROOT = str(Path(dse.__file__).parent.parent)
MODULES = {"compiler.py": "compiler.py", "compiler/__init__.py": "compiler"}


def python(folder, *arguments):
    environment = os.environ | {"PYTHONPATH": ROOT}
    return subprocess.run([sys.executable, *arguments], cwd=folder, env=environment, capture_output=True, text=True)


def write(path, text="raise SystemExit('the module of the user was run')"):
    path.parent.mkdir(exist_ok=True)
    path.write_text(text)


@pytest.mark.parametrize("file", MODULES)
def test_a_script_is_told_the_cause_and_the_cure(tmp_path, file):
    write(tmp_path / file)
    write(tmp_path / "script.py", "from dse import api")
    last_line = python(tmp_path, "script.py").stderr.splitlines()[-1]
    assert last_line.startswith(f"ImportError: {tmp_path / MODULES[file]} hides the package `compiler`")
    assert "rename it" in last_line


@pytest.mark.parametrize("command", [("-m", "dse"), ("ethosu-dse",)])
def test_the_command_calls_it_bad_input(tmp_path, command):
    write(tmp_path / "compiler.py")
    write(tmp_path / "ethosu-dse", "from dse.cli.main import main\nmain()")
    done = python(tmp_path, *command, "list", "zoo")
    assert done.returncode == 2
    assert done.stderr.startswith(f"error: {tmp_path / 'compiler.py'} hides")


def test_a_plain_folder_hides_nothing(tmp_path):
    write(tmp_path / "compiler" / "notes.py")
    assert python(tmp_path, "-m", "dse", "--version").returncode == 0


def test_workers_pass_over_a_module_that_came_into_reach_later(tmp_path):
    """As in a notebook, where the working folder is on the path and may change."""
    write(tmp_path / "work" / "compiler.py")
    spec = {"workloads": "zoo:ds_cnn", "space": {"accelerator": "ethos-u55-128"}}
    done = python(
        tmp_path, "-c", f"import os; from dse import api; os.chdir('work'); print(bool(api.run({spec}, jobs=1)))"
    )
    assert (done.returncode, done.stdout.strip()) == (0, "True"), done.stderr
