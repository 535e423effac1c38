"""LiteRT's reference kernels. They may abort, so they run in a child process, which is started once and kept."""

from __future__ import annotations

import atexit
import os
import pickle
import subprocess
import sys
import threading
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from compiler.formats.tflite.model import TfliteModel
from compiler.formats.tflite.writer import write_tflite
from compiler.simulator.faults import NoReferenceError
from compiler.simulator.memory import Array, Tensors

_SCRIPT = Path(__file__).with_name("litert_child.py")
_LOCK = threading.Lock()
_CHILDREN: dict[int, subprocess.Popen[bytes]] = {}  # by parent, so that a fork starts its own


def run_on_litert(model: TfliteModel, inferences: Sequence[Tensors]) -> list[Array]:
    """The outputs of the last inference, from a fresh state."""
    request = pickle.dumps((write_tflite(model), model.main.inputs, model.main.outputs, inferences))
    with _LOCK:
        answer = _ask(request)
    if isinstance(answer, str):
        raise NoReferenceError(f"LiteRT: {answer}")
    return answer


def _ask(request: bytes) -> list[Array] | str:
    child = _child()
    assert child.stdin is not None and child.stdout is not None
    try:
        child.stdin.write(request)
        child.stdin.flush()
        answer: list[Array] | str = pickle.load(child.stdout)
    except (EOFError, OSError, pickle.UnpicklingError):
        _stop_child()
        return "it aborted"
    except BaseException:
        _stop_child()  # or its answer would go to the next request
        raise
    return answer


def _child() -> subprocess.Popen[bytes]:
    if (child := _CHILDREN.get(os.getpid())) and child.poll() is None:
        return child
    _stop_child()
    child = _CHILDREN[os.getpid()] = subprocess.Popen(
        [sys.executable, "-P", str(_SCRIPT)],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        env=os.environ | {"OPENBLAS_NUM_THREADS": "1"},
    )
    return child


@atexit.register
def _stop_child() -> None:
    if child := _CHILDREN.pop(os.getpid(), None):
        with suppress(OSError), child:
            child.kill()
