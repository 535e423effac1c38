"""Stands in for Vela inside ExecuTorch's Arm back end, which has no setting for another compiler.

The back end calls `main` of its module global `vela`, ignores the result, and packs whatever file it then finds.
"""

from __future__ import annotations

import os
import re
import subprocess
import sys
from collections.abc import Callable, Sequence
from functools import wraps
from importlib import import_module
from inspect import unwrap
from pathlib import Path
from typing import Any

from compiler.formats.tosa.reader import read_tosa
from compiler.support.errors import InputError
from compiler.support.quick_classes import dataclass
from dse.shadowing import worker_search_path
from dse.vela_compat.single import DoesNotFitError

# The back end joins its arguments with spaces and splits them there again, so paths arrive in pieces.
_ARGUMENTS = re.compile(
    r"(?P<flags>.*?)--output-dir=(?P<out>(?P<folder>.*)output) (?P<model>(?P=folder)\S+\.tosa)(?P<more>( --\S+)*)",
    re.DOTALL,
)
_SHORTFALL = re.compile(r"does not fit: needs (\d+) bytes of SRAM and has (\d+)")


@dataclass(frozen=True)
class StandIn:
    """`flags` come last, and so overrule those of the compile spec."""

    flags: tuple[str, ...] = ()

    def main(self, arguments: Sequence[str]) -> int:
        """Runs `ethosu-dse compile` in a process of its own, which needs none of torch's memory or threads."""
        if not (found := _ARGUMENTS.fullmatch(" ".join(arguments))):
            raise InputError(f"this ExecuTorch calls its compiler in an unknown way: {' '.join(arguments)}")
        out, model = Path(found["out"]), Path(found["model"]).absolute()
        (out / f"{model.stem}_vela.npz").unlink(missing_ok=True)
        flags = [*_flags(found["flags"] + found["more"]), *self.flags, f"--output-dir={out}"]
        finished = subprocess.run(
            [sys.executable, "-P", "-m", "dse", "compile", *flags, str(model)],
            env=os.environ | {"PYTHONPATH": worker_search_path(), "PYTHONUTF8": "1"},
            capture_output=True,
            encoding="utf-8",
            errors="replace",
        )
        sys.stdout.write(finished.stdout)
        if finished.returncode == 0:
            sys.stderr.write(finished.stderr)
            return 0
        if shortfall := _SHORTFALL.search(finished.stderr):
            raise DoesNotFitError(int(shortfall[1]), int(shortfall[2]))
        cause = finished.stderr.strip() or f"it ended with the status {finished.returncode}"
        raise InputError(f"ethosu-dse could not compile a delegate: {cause}")


def _flags(text: str) -> list[str]:
    """Both `--flag=a b` and `--flag a b` become the first."""
    return ["--" + re.sub(r"^([\w-]+) +", r"\1=", word.strip()) for word in f" {text}".split(" --") if word.strip()]


def stand_in_for_vela(flags: Sequence[str]) -> None:
    try:
        arm_vela: Any = import_module("executorch.backends.arm.arm_vela")
        backend: Any = import_module("executorch.backends.arm.tosa.backend").TOSABackend
    except ImportError as error:
        raise ImportError(f"ExecuTorch's Arm back end is needed: install 'executorch[ethos-u]' ({error})") from error
    if not hasattr(arm_vela, "has_vela") or not hasattr(backend, "_preprocess"):
        raise ImportError("this ExecuTorch calls its compiler in an unknown way; version 1.5.1 is known to work")
    arm_vela.vela, arm_vela.has_vela = StandIn(tuple(flags)), True
    backend._preprocess = staticmethod(_with_every_input(unwrap(backend._preprocess)))


def _with_every_input(to_tosa: Callable[..., Any]) -> Callable[..., Any]:
    """ExecuTorch drops an unused input from the TOSA, but not from the call. The runtime binds them by position."""

    @wraps(to_tosa)
    def checked(program: Any, *arguments: Any, **settings: Any) -> Any:
        passed = len(program.graph_signature.user_inputs)
        result = to_tosa(program, *arguments, **settings)
        if (taken := len(read_tosa(result.processed_bytes).inputs)) != passed:
            raise InputError(
                f"a delegate takes {taken} inputs but would be called with {passed}, so the runtime would mix them up; "
                "remove the input that the model does not use"
            )
        return result

    return checked
