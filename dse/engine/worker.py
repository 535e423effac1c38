"""A worker process: tasks come in on one pipe, and results go out on another."""

from __future__ import annotations

import gc
import os
import pickle
import queue
import sys
import threading
from typing import Any, BinaryIO, NoReturn

from compiler.support.errors import InputError
from dse.engine.backend import ModelFile
from dse.engine.code_watch import CodeWatch

_COLLECT_EVERY_OBJECTS = 400_000


def _receive(source: BinaryIO, inbox: queue.SimpleQueue[bytes]) -> None:
    """The input ends when the parent does, however it dies, and the worker then stops in mid-task."""
    try:
        while True:
            inbox.put(pickle.load(source))
    finally:
        os._exit(0)


def serve(source: BinaryIO, results: BinaryIO, expected_hash: str) -> NoReturn:
    watch = CodeWatch(expected_hash)
    os.dup2(2, 1)  # a stray print must not land among the results
    inbox: queue.SimpleQueue[bytes] = queue.SimpleQueue()
    threading.Thread(target=_receive, args=(source, inbox), daemon=True).start()
    # Compiling makes many small values and few cycles.
    gc.set_threshold(_COLLECT_EVERY_OBJECTS)
    models: dict[str, ModelFile] = {}
    while True:
        function, argument, sha256, model, forgets = pickle.loads(inbox.get())
        if forgets:
            models.clear()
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
    # Streams of their own, since Python cannot shut down while a thread is reading sys.stdin.
    serve(os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb"), sys.argv[1])
