"""No result is reused from a Vela whose code has changed, or cannot be found."""

import csv
import importlib.util
import io
import shutil
import subprocess
import sys
import sysconfig
import venv
import zipfile
from pathlib import Path

import pytest

from compiler.support.errors import InputError
from dse.engine.executor import Lost, Task
from dse.engine.vela.backend import VelaBackend
from dse.engine.vela.launcher import python_behind
from dse.engine.vela.remote import SameVela
from tests.support.cli import cli

LAUNCHER = """# -*- coding: utf-8 -*-
import re
import sys
from ethosu.vela.vela import main
if __name__ == '__main__':
    sys.argv[0] = re.sub(r'(-script\\.pyw|\\.exe)?$', '', sys.argv[0])
    sys.exit(main())
"""
TOY_VELA = {
    "ethosu/vela/__init__.py": "",
    "ethosu/vela/vela.py": "import helper\n__version__ = '9.0'\ndef main(arguments=None):\n    print(__version__)\n",
    "ethosu/vela/loaded_later.py": "",
    "ethosu/regor.so": "machine code",
    "ethosu/config_files/Arm/vela.ini": "",
    "helper.py": "",
}
SPEC = "workloads: [zoo:ds_cnn]\nspace: {compiler: [%s], accelerator: ethos-u55-128, sram: 1 MiB}\n"
NO_BUFFERING = """
def main(args=None, unedited=main):
    return unedited([*(sys.argv[1:] if args is None else args), "--disable-buffering"])
"""

needs_scripts = pytest.mark.skipif(sys.platform == "win32", reason="Windows starts no script by its #! line")


def executable(path, text):
    path.write_text(text)
    path.chmod(0o755)
    return str(path)


def append(path, text):
    path.write_text(path.read_text() + text)


def write_toy(folder):
    for name, text in TOY_VELA.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    return folder


def editable_install(folder, *search_path):
    """Gives the launcher of a new environment that imports from these folders."""
    venv.create(folder, symlinks=True)
    (next(folder.glob("lib/*/site-packages")) / "vela.pth").write_text("\n".join(map(str, search_path)))
    return executable(folder / "bin" / "vela", f"#!{folder}/bin/python\n{LAUNCHER}")


def copy_of_vela(folder):
    installed = Path(importlib.util.find_spec("ethosu.vela").origin).parents[1]
    return shutil.copytree(installed, folder / "ethosu") / "vela" / "vela.py"


@needs_scripts
def test_every_file_behind_a_launcher_counts(tmp_path):
    source = write_toy(tmp_path / "source")
    backend = VelaBackend(editable_install(tmp_path / "env", source))
    versions = [backend.version()]
    assert versions[0].startswith("vela 9.0 (")
    assert backend.version() == versions[0]
    for name in TOY_VELA:
        append(source / name, "# edited\n")
        versions.append(backend.version())
    assert len(set(versions)) == len(TOY_VELA) + 1


def test_the_installed_vela_is_hashed_too(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(write_toy(tmp_path))
    before = VelaBackend(None).version()
    assert VelaBackend(None).version() == before
    append(tmp_path / "ethosu/regor.so", "rebuilt")
    assert VelaBackend(None).version() != before
    append(tmp_path / "helper.py", "raise ValueError('half an edit')")
    with pytest.raises(InputError, match="does not start: ValueError: half an edit"):
        VelaBackend(None).version()


def test_a_worker_with_another_vela_compiles_nothing(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(write_toy(tmp_path))
    task = Task(lambda argument, model: "compiled", (VelaBackend(None),), None, "ethos-u55-128")
    first, second = (SameVela().function_of(task) for _ in range(2))
    assert first(task.argument, None) == "compiled"
    append(tmp_path / "ethosu/regor.so", "as on another machine")
    assert isinstance(second(task.argument, None), Lost)


@needs_scripts
def test_an_edited_vela_is_run_again_and_an_unedited_one_is_not(tmp_path):
    source = copy_of_vela(tmp_path / "source")
    launcher = editable_install(tmp_path / "env", tmp_path / "source", sysconfig.get_path("purelib"))
    (tmp_path / "spec.yaml").write_text(SPEC % f"{{mine: '{launcher}'}}")

    def run():
        done = cli("run", tmp_path / "spec.yaml", "--out", tmp_path / "new", "--jobs", "0")
        assert done.status == 0, done.err
        return done.err + done.out

    assert "sweep: 0 staircases compiled" not in run()
    assert cli("compare", tmp_path / "base", tmp_path / "new", "--accept").status == 0
    assert "sweep: 0 staircases compiled" in run()
    append(source, NO_BUFFERING)
    run()
    done = cli("compare", tmp_path / "base", tmp_path / "new")
    assert (done.status, "cause: a changed program" in done.out) == (1, True)


def test_a_process_that_outlives_an_edit_runs_the_edited_vela(tmp_path):
    source = copy_of_vela(tmp_path)
    (tmp_path / "spec.yaml").write_text(SPEC % "vela")
    script = f"""
import sys
sys.path.insert(0, {str(tmp_path)!r})
from dse.cli.main import run_command
for name in ("before", "after"):
    assert run_command(["run", {str(tmp_path / "spec.yaml")!r}, "--jobs", "0", "--out", sys.argv[1] + name]) == 0
    with open({str(source)!r}, "a") as file:
        file.write({NO_BUFFERING!r})
"""
    subprocess.run([sys.executable, "-c", script, tmp_path / "run-"], check=True, capture_output=True)
    before, after = (
        int(next(csv.DictReader((tmp_path / name / "points.csv").read_text().splitlines()))["cycles"])
        for name in ("run-before", "run-after")
    )
    assert after > before


@needs_scripts
@pytest.mark.parametrize(
    "wrapper",
    ['#!/bin/sh\nexec "{launcher}" "$@"\n', "#!{python}\nimport sys\nsys.path.append('patches')\n" + LAUNCHER],
    ids=["shell", "python"],
)
def test_a_wrapper_never_has_the_same_version_twice(tmp_path, wrapper):
    launcher = editable_install(tmp_path / "env", write_toy(tmp_path / "source"))
    text = wrapper.format(launcher=launcher, python=tmp_path / "env/bin/python")
    backend = VelaBackend(executable(tmp_path / "wrapper", text))
    assert backend.version() != backend.version()


def test_the_launchers_that_installers_write_are_followed(tmp_path):
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w") as file:
        file.writestr("__main__.py", LAUNCHER)
    through_the_shell = """#!/bin/sh\n'''exec' "/my env/python" "$0" "$@"\n' '''\n"""
    for data, command in (
        (f"#!/usr/bin/python3 -s\n{LAUNCHER}".encode(), ["/usr/bin/python3", "-s"]),
        ((through_the_shell + LAUNCHER).encode(), ["/my env/python"]),
        (b'MZ\xff#!\0#!"C:\\my env\\python.exe"\r\n' + archive.getvalue(), ["C:\\my env\\python.exe"]),
        (b"\x7fELF\xff\0", None),
    ):
        (tmp_path / "vela").write_bytes(data)
        assert python_behind(tmp_path / "vela") == command


@needs_scripts
def test_what_is_not_vela_is_refused(tmp_path, monkeypatch):
    with pytest.raises(InputError, match="not an executable file"):
        VelaBackend(str(tmp_path / "missing")).version()
    with pytest.raises(InputError, match="cannot be run as Vela"):
        VelaBackend(executable(tmp_path / "vela", "#!/bin/sh\nexit 2")).version()
    with pytest.raises(InputError, match="is not Vela"):
        VelaBackend(executable(tmp_path / "vela", "#!/bin/sh\necho hello")).version()
    monkeypatch.setattr(importlib.util, "find_spec", lambda name: None)
    with pytest.raises(InputError, match="pip install"):
        VelaBackend(None).version()
