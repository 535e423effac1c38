"""A worker process: tasks come in on standard input, and results go out on standard output."""

from __future__ import annotations

import gc
import os
import pickle
import queue
import sys
import threading
from typing import Any, BinaryIO

from compiler.support.errors import InputError
from dse.engine.backend import ModelFile
from dse.engine.code_watch import CodeWatch

_COLLECT_EVERY_OBJECTS = 50_000


def _receive(source: BinaryIO, inbox: queue.SimpleQueue[bytes]) -> None:
    """The input ends when the parent does, however it dies, and the worker then stops in mid-task."""
    try:
        while True:
            inbox.put(pickle.load(source))
    finally:
        os._exit(0)


def serve(expected_hash: str) -> None:
    watch = CodeWatch(expected_hash)
    results = os.fdopen(os.dup(sys.stdout.fileno()), "wb")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # a stray print must not land among the results
    # A stream of its own, since Python cannot shut down while a thread is reading sys.stdin.
    source = os.fdopen(os.dup(sys.stdin.fileno()), "rb")
    inbox: queue.SimpleQueue[bytes] = queue.SimpleQueue()
    threading.Thread(target=_receive, args=(source, inbox), daemon=True).start()
    # Compiling makes many small values and few cycles.
    gc.set_threshold(_COLLECT_EVERY_OBJECTS)
    models: dict[str, ModelFile] = {}
    while True:
        function, argument, sha256, model = pickle.loads(inbox.get())
        result: Any = function(argument, models.setdefault(sha256, model))
        try:
            watch.check()
        except InputError as refusal:
            result = refusal
        try:
            pickle.dump(result, results)
            results.flush()
        except OSError:
            os._exit(0)


if __name__ == "__main__":
    serve(sys.argv[1])
