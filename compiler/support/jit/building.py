"""A kernel as an object file with one C function. This is the only module that imports Numba."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from types import FunctionType
from typing import Any, NamedTuple, cast

import llvmlite.binding as llvm
import numba
from numba.core.codegen import JITCodeLibrary, JITCPUCodegen
from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import cpu_target
from numba.core.runtime import rtsys

from compiler.support.jit.arguments import RAISED, VIEWS, Signature
from compiler.support.jit.marks import is_inlined, is_marked

# Reference counts and wrappers that nothing calls would be most of the code to compile.
_OPTIONS = {"error_model": "numpy", "_nrt": False}
_C_TYPE = numba.int64(*map(numba.types.CPointer, (numba.types.voidptr, numba.int64, numba.float64)))
# In the place of Numba's own, which would print an exception through Python and carry on.
_C_FUNCTION = """
declare i32 @"{entry}"(ptr, ptr, ptr, ptr, ptr)

define i64 @{symbol}(ptr %addresses, ptr %integers, ptr %reals) {{
  %result = alloca i64
  %exception = alloca ptr
  %status = call i32 @"{entry}"(ptr %result, ptr %exception, ptr %addresses, ptr %integers, ptr %reals)
  %is_fine = icmp eq i32 %status, 0
  %value = load i64, ptr %result
  %answer = select i1 %is_fine, i64 %value, i64 {raised}
  ret i64 %answer
}}
"""


class InProcess(NamedTuple):
    """Code that calls into Numba, and so cannot be kept."""

    address: int
    keep_alive: Any


def build_kernel(function: Any, signature: Signature, symbol: str, machine: llvm.TargetMachine) -> bytes | InProcess:
    """Gives the object file, if the code stands alone."""
    returned = "" if function.__annotations__["return"] in (None, "None") else "return "
    source = f"def entry({', '.join(VIEWS)}):\n    {returned}kernel({signature.expressions})\n    return 0"

    def compile_entry() -> Any:
        names: dict[str, Any] = {"kernel": _jitted(function, {}), "carray": numba.carray, **signature.types}
        exec(source, names)  # the text holds only our own names and numbers
        return numba.cfunc(_C_TYPE)(names["entry"])

    with _only_translating():
        translated = compile_entry()
    entry = translated.native_name.removeprefix("cfunc.")
    module = _on_its_own(llvm.parse_assembly(translated.inspect_llvm()), entry, symbol, machine)
    needs = [each for each in (*module.functions, *module.global_variables) if each.is_declaration]
    if all(each.name.startswith("llvm.") for each in needs):
        return bytes(machine.emit_object(module))
    compiled = compile_entry()
    return InProcess(compiled.address, compiled)


@contextmanager
def _only_translating() -> Iterator[None]:
    """Numba would optimise every function and make its machine code, and then again inside each of its callers."""
    skipped: dict[tuple[type, str], Any] = {
        (JITCodeLibrary, "_optimize_functions"): lambda *_: None,
        (JITCodeLibrary, "_optimize_final_module"): lambda _: None,
        (JITCodeLibrary, "_finalize_final_module"): lambda library: setattr(library, "_finalized", True),
        (JITCPUCodegen, "set_env"): lambda *_: None,
    }
    with global_compiler_lock, ExitStack() as restore:
        rtsys.initialize(cpu_target.target_context)  # other users of Numba in this process need that part to run
        for (owner, name), stand_in in skipped.items():
            restore.callback(setattr, owner, name, getattr(owner, name))
            setattr(owner, name, stand_in)
        yield


def _jitted(function: Any, modules: dict[str, dict[str, Any]]) -> Callable[..., Any]:
    """It runs in a copy of its module's names, where every marked function is Numba's."""
    if function.__module__ not in modules:
        names = modules[function.__module__] = dict(function.__globals__)
        names |= {name: _jitted(value, modules) for name, value in names.items() if is_marked(value)}
    copy = FunctionType(function.__code__, modules[function.__module__])
    options = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True, "forceinline": is_inlined(function)}
    jitted = numba.njit(**options, **_OPTIONS)(copy)
    jitted.get_call_template = partial(_without_literals, jitted.get_call_template)
    return cast(Callable[..., Any], jitted)


def _without_literals(template_for: Callable[..., Any], arguments: Sequence[Any], keywords: Any) -> Any:
    """Numba would compile a function again for each constant that it is called with. LLVM folds those anyway."""
    try:
        return template_for(tuple(map(numba.types.unliteral, arguments)), keywords)
    except numba.TypingError:  # it needs the constant, such as to index a tuple of several types
        return template_for(arguments, keywords)


def _on_its_own(module: llvm.ModuleRef, entry: str, symbol: str, machine: llvm.TargetMachine) -> llvm.ModuleRef:
    """With one C function that calls `entry`, and without all that this does not need."""
    caller = llvm.parse_assembly(_C_FUNCTION.format(entry=entry, symbol=symbol, raised=RAISED))
    caller.triple, caller.data_layout = module.triple, module.data_layout
    module.link_in(caller)
    for each in (*module.functions, *module.global_variables):
        if each.name != symbol and not each.is_declaration:
            each.linkage = llvm.Linkage.internal
    tuning = llvm.create_pipeline_tuning_options(speed_level=3)
    tuning.loop_vectorization, tuning.slp_vectorization = True, False
    builder = llvm.create_pass_builder(machine, tuning)
    builder.getModulePassManager().run(module, builder)
    passes = llvm.create_new_module_pass_manager()
    passes.add_ipsccp_pass()
    passes.add_simplify_cfg_pass()
    passes.add_global_dead_code_eliminate_pass()
    passes.run(module, llvm.create_pass_builder(machine, tuning))
    return module
