"""A kernel's machine code in this process: from disk if it is there, and else from Numba."""

from __future__ import annotations

import ctypes
import hashlib
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import llvmlite
import llvmlite.binding as llvm

from compiler.support.jit.arguments import VIEWS, Signature
from compiler.support.jit.marks import source_digest
from compiler.support.jit.storage import read_object_file, write_object_file

_C_FUNCTION = ctypes.CFUNCTYPE(ctypes.c_int64, *[ctypes.c_char_p] * len(VIEWS))


def load_kernel(function: Any, signature: Signature) -> Callable[[bytes, bytes, bytes], int]:
    source = Path(function.__code__.co_filename)
    variant = hashlib.sha256(repr((signature.text, _host())).encode()).hexdigest()[:16]
    name, version = f"{source.stem}.{function.__name__}.{variant}", source_digest(function) + _own_digest()
    symbol = f"kernel_{hashlib.sha256(name.encode() + version).hexdigest()[:32]}"
    if (object_file := read_object_file(source, name, version)) is None:
        from compiler.support.jit.building import build_kernel

        built = build_kernel(function, signature, symbol, _new_machine())
        if (object_file := built.object_file) is None:
            call = _C_FUNCTION(built.address)
            call.keep_alive = built.keep_alive  # type: ignore[attr-defined]
            return call
        write_object_file(source, name, version, object_file)
    if not _engine().get_function_address(symbol):
        _engine().add_object_file(llvm.ObjectFileRef.from_data(object_file))
        _engine().finalize_object()
    return _C_FUNCTION(_engine().get_function_address(symbol))


@cache
def _host() -> tuple[str, str, str]:
    """Machines of several kinds may share one installation."""
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    try:
        features = llvm.get_host_cpu_features().flatten()
    except RuntimeError:  # LLVM cannot list them on every system
        features = ""
    return llvm.get_process_triple(), llvm.get_host_cpu_name(), features


def _new_machine() -> llvm.TargetMachine:
    triple, cpu, features = _host()
    return llvm.Target.from_triple(triple).create_target_machine(cpu, features, opt=3, jit=True)


@cache
def _engine() -> llvm.ExecutionEngine:
    return llvm.create_mcjit_compiler(llvm.parse_assembly(""), _new_machine())


@cache
def _own_digest() -> bytes:
    sources = (path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))
    return hashlib.sha256(b"".join((llvmlite.__version__.encode(), *sources))).digest()
