"""A kernel as an object file with one C function. This is the only module that imports Numba."""

from __future__ import annotations

from collections.abc import Callable
from types import FunctionType
from typing import Any, NamedTuple

import llvmlite.binding as llvm
import numba

from compiler.support.jit.arguments import VIEWS, Signature
from compiler.support.jit.marks import is_inlined, is_marked

# Reference counts and wrappers that nothing calls would be most of the code to compile.
_OPTIONS = {"error_model": "numpy", "_nrt": False}
_C_TYPE = numba.int64(*map(numba.types.CPointer, (numba.types.voidptr, numba.int64, numba.float64)))


class Built(NamedTuple):
    address: int  # in this process
    keep_alive: Any
    object_file: bytes | None  # None if the code calls into Numba, as it does to raise an exception


def build_kernel(function: Any, signature: Signature, symbol: str, machine: llvm.TargetMachine) -> Built:
    returned = "" if function.__annotations__["return"] in (None, "None") else "return "
    source = f"def entry({', '.join(VIEWS)}):\n    {returned}kernel({signature.expressions})\n    return 0"
    names: dict[str, Any] = {"kernel": _jitted(function, {}), "carray": numba.carray, **signature.types}
    exec(source, names)  # the text holds only our own names and numbers
    compiled = numba.cfunc(_C_TYPE)(names["entry"])
    module = _on_its_own(llvm.parse_assembly(compiled.inspect_llvm()), compiled.native_name, symbol, machine)
    needs = [each for each in (*module.functions, *module.global_variables) if each.is_declaration]
    stands_alone = all(each.name.startswith("llvm.") for each in needs)
    return Built(compiled.address, compiled, machine.emit_object(module) if stands_alone else None)


def _jitted(function: Any, modules: dict[str, dict[str, Any]]) -> Callable[..., Any]:
    """It runs in a copy of its module's names, where every marked function is Numba's."""
    if function.__module__ not in modules:
        names = modules[function.__module__] = dict(function.__globals__)
        names |= {name: _jitted(value, modules) for name, value in names.items() if is_marked(value)}
    copy = FunctionType(function.__code__, modules[function.__module__])
    options = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True, "forceinline": is_inlined(function)}
    jitted: Callable[..., Any] = numba.njit(**options, **_OPTIONS)(copy)
    return jitted


def _on_its_own(module: llvm.ModuleRef, entry: str, symbol: str, machine: llvm.TargetMachine) -> llvm.ModuleRef:
    """Once nothing else can call the inner functions, LLVM sees that they never fail, and drops the error handling."""
    for each in (*module.functions, *module.global_variables):
        if each.name == entry:
            each.name = symbol
        elif not each.is_declaration:
            each.linkage = llvm.Linkage.internal
    passes = llvm.create_new_module_pass_manager()
    passes.add_ipsccp_pass()
    passes.add_simplify_cfg_pass()
    passes.add_global_dead_code_eliminate_pass()
    passes.run(module, llvm.create_pass_builder(machine, llvm.create_pipeline_tuning_options()))
    return module
