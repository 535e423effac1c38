"""Runs Vela in a process and a folder of its own, so that neither its state nor its crashes reach ours."""

from __future__ import annotations

import ctypes
import hashlib
import importlib.metadata
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import traceback
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from compiler.errors import InputError
from compiler.extras import install_command

_VERSION_TIMEOUT_S = 60
_PR_SET_PDEATHSIG = 1
_IS_LINUX = sys.platform == "linux"


@dataclass(frozen=True, slots=True)
class VelaRun:
    status: int  # below 0 for a signal
    log: str
    files: Mapping[str, bytes]  # all that it wrote, by name

    def text(self, prefix: str) -> str:
        """Of the file whose name begins so. Empty if there is none."""
        found = (data for name, data in self.files.items() if name.startswith(prefix))
        return next(found, b"").decode(errors="replace")


def vela_version(executable: str | None) -> str:
    """None is the Vela installed beside us. An executable's hash tells apart two installations of one release."""
    if executable is None:
        try:
            return f"vela {importlib.metadata.version('ethos-u-vela')}"
        except importlib.metadata.PackageNotFoundError:
            raise InputError(f"`compiler: vela` needs Vela; run {install_command('vela')}") from None
    path = _located(executable)
    try:
        answer = subprocess.run(
            [path, "--version"], stdin=subprocess.DEVNULL, capture_output=True, timeout=_VERSION_TIMEOUT_S, check=True
        )
        digest = hashlib.sha256(path.read_bytes()).hexdigest()[:8]
    except (OSError, subprocess.SubprocessError) as error:
        raise InputError(f"cannot be run as Vela: {error}", executable) from None
    version = answer.stdout.decode(errors="replace").strip().rpartition("\n")[2]
    if not version[:1].isdigit():
        raise InputError(f"is not Vela: its --version is {version[:60]!r}", executable)
    return f"vela {version} ({digest})"


def run_vela(executable: str | None, arguments: Sequence[str], inputs: Mapping[str, bytes]) -> VelaRun:
    """`inputs` are files, by name. An argument that equals such a name becomes that file's path."""
    with tempfile.TemporaryDirectory(prefix="ethosu-dse-") as name:
        folder = Path(name)
        for file_name, data in inputs.items():
            (folder / file_name).write_bytes(data)
        arguments = [str(folder / argument) if argument in inputs else argument for argument in arguments]
        arguments += ["--output-dir", str(folder / "output")]
        with (folder / "log").open("wb") as log:
            if executable is None and _IS_LINUX:
                status = _run_forked(arguments, log.fileno())
            else:
                command = [str(_located(executable))] if executable else [sys.executable, "-m", "ethosu.vela"]
                status = _run_command([*command, *arguments], log.fileno())
        files = {path.name: path.read_bytes() for path in folder.glob("output/*") if path.is_file()}
        return VelaRun(status, (folder / "log").read_text(errors="replace"), files)


def _located(executable: str) -> Path:
    found = shutil.which(executable)
    if found is None:
        raise InputError("is not an executable file; give the path of a `vela` command", executable)
    return Path(found).absolute()


def _run_command(command: Sequence[str], log: int) -> int:
    # Another installation of Vela must import its own packages, not those on our workers' path.
    environment = {key: value for key, value in os.environ.items() if key != "PYTHONPATH"}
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
