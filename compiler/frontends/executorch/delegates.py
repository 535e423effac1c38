"""Checks that a method is of the kind that a command needs, and gives its delegates."""

from __future__ import annotations

from compiler.formats.executorch.model import COMPILED_BACKEND, TOSA_BACKEND, DelegateCall, Method
from compiler.formats.raw.blocks import read_blocks
from compiler.formats.raw.program import RawProgram
from compiler.formats.tosa.reader import read_tosa
from compiler.support.errors import InputError

_EXPORT_UNCOMPILED = """export it with this partitioner, where `compile_spec` is your EthosUCompileSpec:
    from executorch.backends.arm.tosa.compile_spec import TosaCompileSpec
    from executorch.backends.arm.tosa.partitioner import TOSAPartitioner
    partitioner = TOSAPartitioner(TosaCompileSpec(compile_spec.tosa_spec))
    program = to_edge_transform_and_lower(exported, partitioner=[partitioner]).to_executorch()"""

NOT_COMPILED_HERE = (
    "only ExecuTorch writes a compiled .pte: call dse.api.use_in_executorch(), and export with EthosUPartitioner. "
    "`run` and `size` take a .pte whose delegates hold TOSA"
)


def tosa_delegates(method: Method) -> list[bytes]:
    """The TOSA model of each call, in running order."""
    backends = _backends(method)
    if COMPILED_BACKEND in backends:
        cause = "the model is already compiled for an Ethos-U and holds no TOSA, so only `ethosu-dse simulate` takes it"
        raise InputError(f"{cause}. To sweep it, {_EXPORT_UNCOMPILED}")
    if not backends:
        raise InputError(
            f"the model has no delegate, so all of it runs on the CPU; quantise it, and {_EXPORT_UNCOMPILED}"
        )
    for number, call in enumerate(method.delegate_calls):
        try:
            model = read_tosa(call.delegate.blob)
        except InputError as error:
            raise in_delegate(number, error) from None
        if problem := miscount(call, len(model.inputs) + len(model.outputs)):
            raise in_delegate(number, InputError(problem))
    return [call.delegate.blob for call in method.delegate_calls]


def compiled_delegates(method: Method) -> list[RawProgram]:
    """The program of each call, in running order."""
    if _backends(method) != {COMPILED_BACKEND}:
        raise InputError(f"is not compiled for an Ethos-U; {NOT_COMPILED_HERE}")
    return [read_blocks(call.delegate.blob, method.named_data) for call in method.delegate_calls]


def recorded_flags(method: Method) -> dict[str, str]:
    """The compiler's flags that have a value, such as `--memory-mode`."""
    words = f" {method.delegate_calls[0].delegate.specs.get('compile_flags', '')}".split(" --")
    return {f"--{flag}": value for flag, _, value in (word.partition("=") for word in words) if value}


def miscount(call: DelegateCall, edge_count: int) -> str | None:
    """ExecuTorch drops an unused input from a delegate, but not from its call."""
    if len(call.arguments) == edge_count:
        return None
    return (
        f"it has {edge_count} inputs and outputs but is called with {len(call.arguments)}, so the runtime would "
        "mix them up; remove the input that the model does not use"
    )


def in_delegate(number: int, error: InputError) -> InputError:
    return InputError(f"delegate {number}: {error.cause}", error.path)


def _backends(method: Method) -> set[str]:
    backends = {call.delegate.backend for call in method.delegate_calls}
    if others := backends - {COMPILED_BACKEND, TOSA_BACKEND}:
        raise InputError(f"the model has a delegate for {min(others)!r}, not for an Ethos-U; {_EXPORT_UNCOMPILED}")
    return backends
