"""Compares a compiled model with the TOSA model that it was made from."""

from __future__ import annotations

import math
from collections.abc import Iterator

import numpy as np

from compiler.formats.tflite.model import Subgraph
from compiler.formats.tosa.model import BITS, TosaModel, TosaTensor, TosaType
from compiler.simulator.comparison.inputs import affordable_inputs, varied_inputs
from compiler.simulator.comparison.verdict import Mismatch, Scope, Verdict, mismatch_of
from compiler.simulator.faults import NoReferenceError
from compiler.simulator.memory import Tensors
from compiler.simulator.runtime import Runtime
from compiler.simulator.tosa.integers import UndefinedError
from compiler.simulator.tosa.reference import computing_operators, run_tosa
from compiler.support.errors import InputError

_SPARE_INPUTS = 8  # in place of those for which TOSA defines no result


def tosa_verdict(
    simulated: Runtime, source: TosaModel, generator: np.random.Generator, input_count: int | None
) -> Verdict:
    """Stops at the first input that shows a difference. Edges are paired by position, as runtimes bind them."""
    _check_edges(simulated.model.main, source)
    count, compared, excuse = input_count or _affordable_inputs(source), 0, ""
    for inputs in _candidates(simulated, source, generator, count):
        try:
            expected = run_tosa(source, inputs)
        except UndefinedError as error:
            excuse = f"TOSA defines no result for the inputs that were tried: {error}"
            continue
        except NoReferenceError as error:
            excuse = error.cause
            break
        mismatches = tuple(_mismatches(source, compared, simulated.run(inputs), expected))
        compared += 1
        if mismatches or compared == count:
            return Verdict(mismatches=mismatches, scope=Scope(inputs=compared, layers=len(expected)))
    if compared:
        return Verdict(scope=Scope(inputs=compared, layers=len(source.outputs)))
    simulated.run(inputs)
    return Verdict(not_compared=excuse)


def _candidates(simulated: Runtime, source: TosaModel, generator: np.random.Generator, count: int) -> Iterator[Tensors]:
    """The spare ones are ever smaller, and in the end also fit a shift or an index."""
    is_flag = [tensor.type is TosaType.BOOL for tensor in source.inputs]
    for number, inputs in enumerate(varied_inputs(simulated.model, generator, count + _SPARE_INPUTS)):
        if number >= count:
            inputs = [np.asarray(x % min(2 ** (count + _SPARE_INPUTS - number), 127), x.dtype) for x in inputs]
        yield [np.asarray(x % 2, x.dtype) if flag else x for x, flag in zip(inputs, is_flag, strict=True)]


def _affordable_inputs(source: TosaModel) -> int:
    """The 32-bit results are mostly fused away, and cost the simulator nothing."""
    stored = [t for each in computing_operators(source) for t in each.outputs if t.type < TosaType.INT32]
    return affordable_inputs(sum(map(_size_bytes, stored)), len(stored))


def _size_bytes(tensor: TosaTensor) -> int:
    return math.prod(tensor.shape) * BITS.get(tensor.type, 0) // 8


def _check_edges(compiled: Subgraph, source: TosaModel) -> None:
    for role, own, others in (
        ("inputs", compiled.inputs, source.inputs),
        ("outputs", compiled.outputs, source.outputs),
    ):
        sizes, wanted = [compiled.tensors[index].size_bytes for index in own], list(map(_size_bytes, others))
        if sizes != wanted:
            raise InputError(
                f"the two models do not belong together: the {role} have {sizes} bytes, and the original's {wanted}"
            )


def _mismatches(source: TosaModel, inference: int, actual: Tensors, expected: Tensors) -> Iterator[Mismatch]:
    operators = computing_operators(source)
    for tensor, values, wanted in zip(source.outputs, actual, expected, strict=True):
        writer = next((number for number, each in enumerate(operators) if tensor in each.outputs), None)
        values = np.frombuffer(values.tobytes(), wanted.dtype).reshape(wanted.shape)
        kind = "" if writer is None else operators[writer].name
        if found := mismatch_of(values, wanted, tensor.name, writer, kind, inference, is_first=False):
            yield found
