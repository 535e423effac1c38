"""Compiles the kernels that a command will need on the other cores, while it compiles the first one itself."""

from __future__ import annotations

import gc
import json
import os
import sys
import threading
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING

from compiler.support.cores import available_cores
from compiler.support.jit.arguments import signature_of
from compiler.support.jit.examples import example_of
from compiler.support.jit.loading import Kernel, expect, make_unless_taken, on_first_miss
from compiler.support.jit.storage import lock_for

if TYPE_CHECKING:
    import subprocess

_COLLECT_EVERY_OBJECTS = 400_000
_helpers: list[subprocess.Popen[bytes]] = []  # each ends when its pipe does, and so with this process


@cache
def compile_ahead(listing: Path) -> None:
    """It looks at the listing only once a kernel is missing, so that later commands pay nothing."""
    on_first_miss.append(partial(compile_at_once, listing))


@cache
def compile_at_once(listing: Path) -> None:
    """`listing` is a JSON file of examples, which a test keeps up to date. If it is not, that only costs time."""
    missing = [kernel for kernel in _kernels(listing) if kernel.object_file() is None]
    expect(missing)
    for number in range(min(available_cores() - 1, len(missing))):
        with lock_for(listing, f"{listing.stem}.helper{number}", wait=False) as is_free:
            pass
        if is_free:
            import subprocess

            command = [sys.executable, "-P", "-m", __name__, str(listing), str(number)]
            search_path = os.pathsep.join([str(Path(__file__).parents[3]), *filter(None, sys.path)])
            environment = {"OPENBLAS_NUM_THREADS": "1", **os.environ, "PYTHONPATH": search_path}
            _helpers.append(
                subprocess.Popen(
                    command, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL, env=environment, start_new_session=True
                )
            )


def _kernels(listing: Path) -> list[Kernel]:
    examples = map(example_of, json.loads(listing.read_bytes()))
    return [Kernel(each.function, signature_of(each.arguments)) for each in examples]


def _end_with_the_parent() -> None:
    os.read(sys.stdin.fileno(), 1)
    os._exit(0)


def _help(listing: Path, number: str) -> None:
    """From the last kernel back, since the command itself goes through them in order."""
    gc.set_threshold(_COLLECT_EVERY_OBJECTS)
    threading.Thread(target=_end_with_the_parent, daemon=True).start()
    with lock_for(listing, f"{listing.stem}.helper{number}", wait=False) as is_ours:
        missing = [kernel for kernel in _kernels(listing) if kernel.object_file() is None] if is_ours else []
        expect(missing)
        for kernel in reversed(missing):
            make_unless_taken(kernel)


if __name__ == "__main__":
    _help(Path(sys.argv[1]), sys.argv[2])
