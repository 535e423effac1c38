"""This machine as LLVM sees it, and LLVM's own loader for object files."""

from __future__ import annotations

from functools import cache

import llvmlite.binding as llvm


@cache
def host() -> tuple[str, str, str]:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    try:
        features = llvm.get_host_cpu_features().flatten()
    except RuntimeError:  # LLVM cannot list them on every system
        features = ""
    return llvm.get_process_triple(), llvm.get_host_cpu_name(), features


def new_machine() -> llvm.TargetMachine:
    triple, cpu, features = host()
    return llvm.Target.from_triple(triple).create_target_machine(cpu, features, opt=3, jit=True)


def loaded_address(object_file: bytes, symbol: str) -> int:
    if not _engine().get_function_address(symbol):
        _engine().add_object_file(llvm.ObjectFileRef.from_data(object_file))
        _engine().finalize_object()
    return int(_engine().get_function_address(symbol))


@cache
def _engine() -> llvm.ExecutionEngine:
    return llvm.create_mcjit_compiler(llvm.parse_assembly(""), new_machine())
