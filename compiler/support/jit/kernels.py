"""The decorators, and the call from Python into machine code."""

from __future__ import annotations

import functools
import struct
import threading
from collections.abc import Callable
from typing import Any, TypeVar, cast

from compiler.support.jit.arguments import RAISED, flatten, signature_of
from compiler.support.jit.marks import mark

_Function = TypeVar("_Function", bound=Callable[..., Any])
_Entry = tuple[Callable[..., bytes], Callable[[bytes, bytes, bytes], int]]  # packs the words; runs the code

_LLVM_LOCK = threading.Lock()


def jit_entry(function: _Function) -> _Function:
    """For a function that Python calls, by position, with numbers, contiguous arrays and tuples of those.

    It returns an integer or nothing. It allocates nothing, so that its code stands alone.
    """
    entries: dict[tuple[Any, ...], _Entry] = {}

    @functools.wraps(function)
    def call(*arguments: Any) -> int:
        kinds: list[Any] = []
        words: list[Any] = []
        flatten(arguments, kinds, words)
        if (entry := entries.get(key := tuple(kinds))) is None:
            entry = entries[key] = _entry_for(function, arguments)
        block = entry[0](*words)
        if (result := entry[1](block, block, block)) == RAISED:
            raise RuntimeError(f"the kernel {function.__name__} raised an exception")
        return result

    mark(function, inlined=False)
    return cast(_Function, call)


def jit_inner(function: _Function) -> _Function:
    """For a function that only jitted code calls."""
    mark(function, inlined=False)
    return function


def jit_inlined(function: _Function) -> _Function:
    """As `jit_inner`, for small functions that pass tuples around in a hot loop."""
    mark(function, inlined=True)
    return function


def _entry_for(function: Any, arguments: tuple[Any, ...]) -> _Entry:
    from compiler.support.jit.loading import load_kernel

    signature = signature_of(arguments)
    with _LLVM_LOCK:
        return struct.Struct(signature.word_formats).pack, load_kernel(function, signature)
