"""Runs Vela in a process and a folder of its own, so that neither its state nor its crashes reach ours."""

from __future__ import annotations

import ctypes
import importlib
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import traceback
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path

from compiler.support.errors import InputError
from compiler.support.quick_classes import dataclass

_PR_SET_PDEATHSIG = 1
_IS_LINUX = sys.platform == "linux"


@dataclass(frozen=True, slots=True)
class VelaRun:
    status: int  # below 0 for a signal
    log: str
    files: Mapping[str, bytes]  # all that it wrote, by name

    def text(self, prefix: str) -> str:
        """The text of the file whose name begins so. Empty if there is none."""
        found = (data for name, data in self.files.items() if name.startswith(prefix))
        return next(found, b"").decode(errors="replace")


def run_vela(executable: str | None, arguments: Sequence[str], inputs: Mapping[str, bytes]) -> VelaRun:
    """`inputs` are files, by name. An argument that equals such a name becomes that file's path."""
    with tempfile.TemporaryDirectory(prefix="ethosu-dse-") as name:
        folder = Path(name)
        for file_name, data in inputs.items():
            (folder / file_name).write_bytes(data)
        arguments = [str(folder / argument) if argument in inputs else argument for argument in arguments]
        arguments += ["--output-dir", str(folder / "output")]
        with (folder / "log").open("wb") as log:
            if executable is None and _IS_LINUX and _loaded_code_is_current():
                status = _run_forked(arguments, log.fileno())
            else:
                command = [str(located(executable))] if executable else [sys.executable, "-P", "-m", "ethosu.vela"]
                status = _run_command([*command, *arguments], environment_for(executable), log.fileno())
        files = {path.name: path.read_bytes() for path in folder.glob("output/*") if path.is_file()}
        return VelaRun(status, (folder / "log").read_text(errors="replace"), files)


def located(executable: str) -> Path:
    found = shutil.which(executable)
    if found is None:
        raise InputError("is not an executable file; give the path of a `vela` command", executable)
    return Path(found).absolute()


def environment_for(executable: str | None) -> dict[str, str]:
    """The installed Vela is the one on our own path. Another installation must import its own packages."""
    environment = {key: value for key, value in os.environ.items() if key != "PYTHONPATH"}
    if executable is None:
        environment["PYTHONPATH"] = os.pathsep.join(folder or os.curdir for folder in sys.path)
    return environment


def _loaded_code_is_current() -> bool:
    """A notebook or a Dask worker may outlive an edit of the Vela that it has loaded."""
    return all(_changed_ns(path) == changed_ns for path, changed_ns in _loaded_files().items())


@cache
def _loaded_files() -> dict[str, int | None]:
    importlib.import_module("ethosu.vela.vela")
    modules = [module for name, module in sys.modules.copy().items() if name.startswith("ethosu.")]
    return {path: _changed_ns(path) for module in modules if (path := getattr(module, "__file__", None))}


def _changed_ns(path: str) -> int | None:
    try:
        return Path(path).stat().st_ctime_ns
    except OSError:
        return None


def _run_command(command: Sequence[str], environment: Mapping[str, str], log: int) -> int:
    before = _end_with_parent if _IS_LINUX else None
    return subprocess.call(
        command, stdin=subprocess.DEVNULL, stdout=log, stderr=log, env=environment, preexec_fn=before
    )


def _run_forked(arguments: list[str], log: int) -> int:
    """Starting Vela takes ten times as long as compiling a small model. A fork pays for that once."""
    from ethosu.vela.vela import main

    child = os.fork()
    if child == 0:
        status = 1
        try:
            _end_with_parent()
            os.dup2(log, 1)
            os.dup2(log, 2)
            sys.stdout = sys.stderr = os.fdopen(log, "w", buffering=1, errors="replace")
            status = main(arguments) or 0
        except SystemExit as refusal:  # of a flag, whose cause is the last line of the log
            status = refusal.code if isinstance(refusal.code, int) else 1
            if isinstance(refusal.code, str):
                sys.stderr.write(f"{refusal.code}\n")
        except BaseException:
            traceback.print_exc()
        finally:
            os._exit(status)
    try:
        return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    except BaseException:
        os.kill(child, signal.SIGKILL)
        os.waitpid(child, 0)
        raise


def _end_with_parent() -> None:
    """A worker that is killed for hanging must not leave its Vela running."""
    ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
