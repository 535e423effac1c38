"""A kernel's machine code in this process: from disk if it is there, and else from Numba."""

from __future__ import annotations

import ctypes
import hashlib
import os
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

import llvmlite

from compiler.support.jit.arguments import VIEWS, Signature
from compiler.support.jit.linking import linked_address, linux_host
from compiler.support.jit.marks import source_digest
from compiler.support.jit.storage import lock_for, read_object_file, write_object_file

if TYPE_CHECKING:
    from compiler.support.jit.building import InProcess

_C_FUNCTION = ctypes.CFUNCTYPE(ctypes.c_int64, *[ctypes.c_char_p] * len(VIEWS))
_CODE_MAKERS = ("arguments", "building", "kernels", "llvm", "marks")  # the modules that decide what a file holds

_expected: list[Kernel] = []  # that were missing when this command began
on_first_miss: list[Callable[[], None]] = []  # each is called once, when a kernel turns out to be missing


class Kernel:
    """A function for one kind of arguments, on this machine."""

    def __init__(self, function: Any, signature: Signature) -> None:
        self.function, self.signature = function, signature
        self.source = Path(function.__code__.co_filename)
        variant = hashlib.sha256((signature.text + _host()).encode()).hexdigest()[:16]
        self.name = f"{self.source.stem}.{function.__name__}.{variant}"
        self.version = source_digest(function) + _own_digest()
        self.symbol = f"kernel_{hashlib.sha256(self.name.encode() + self.version).hexdigest()[:32]}"

    def object_file(self) -> bytes | None:
        return read_object_file(self.source, self.name, self.version)


def expect(kernels: Sequence[Kernel]) -> None:
    """Progress is shown as these are compiled."""
    _expected.extend(kernels)


def make_unless_taken(kernel: Kernel) -> None:
    with lock_for(kernel.source, kernel.name, wait=False) as is_ours:
        if is_ours and kernel.object_file() is None:
            _build(kernel)


def _build(kernel: Kernel) -> bytes | InProcess:
    if any(each.name == kernel.name for each in _expected):
        left = sum(each.object_file() is None for each in _expected)
        # Not through sys.stderr, which a caller may have redirected to collect this command's own messages.
        os.write(2, f"set-up: compiling {kernel.source.stem} for this machine, once; {left} to go\n".encode())
    from compiler.support.jit.building import build_kernel
    from compiler.support.jit.llvm import new_machine

    built = build_kernel(kernel.function, kernel.signature, kernel.symbol, new_machine())
    if isinstance(built, bytes):
        write_object_file(kernel.source, kernel.name, kernel.version, built)
    return built


def load_kernel(function: Any, signature: Signature) -> Callable[[bytes, bytes, bytes], int]:
    kernel = Kernel(function, signature)
    if (object_file := kernel.object_file()) is None:
        while on_first_miss:
            on_first_miss.pop()()
        with lock_for(kernel.source, kernel.name, wait=True):  # another process may be at it
            built = kernel.object_file() or _build(kernel)
        if not isinstance(built, bytes):
            call = _C_FUNCTION(built.address)
            call.keep_alive = built.keep_alive  # type: ignore[attr-defined]
            return call
        object_file = built
    if (address := linked_address(object_file, kernel.symbol)) is None:
        from compiler.support.jit.llvm import loaded_address

        address = loaded_address(object_file, kernel.symbol)
    return _C_FUNCTION(address)


@cache
def _host() -> str:
    """Machines of several kinds may share one installation."""
    if known := linux_host():
        return known
    from compiler.support.jit.llvm import host

    return repr(host())


@cache
def _own_digest() -> bytes:
    sources = (Path(__file__).with_name(f"{name}.py").read_bytes() for name in _CODE_MAKERS)
    return hashlib.sha256(b"".join((llvmlite.__version__.encode(), *sources))).digest()
