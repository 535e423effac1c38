"""The right answer for a TOSA model."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from compiler.formats.tosa.model import BITS, TosaModel, TosaOperator, TosaTensor, TosaType
from compiler.simulator.faults import NoReferenceError
from compiler.simulator.memory import Array, Tensors
from compiler.simulator.tosa import elementwise, layout, windows
from compiler.simulator.tosa.integers import UndefinedError
from compiler.support.errors import InputError

_KERNELS = elementwise.KERNELS | layout.KERNELS | windows.KERNELS
_LARGEST_POOL_SIDE = 1 << 16


def stored_type(tensor: TosaTensor) -> np.dtype[np.signedinteger]:
    """TOSA's types have no sign, so an unsigned value is held as the signed one with its bits."""
    if tensor.type not in (TosaType.BOOL, TosaType.INT8, TosaType.INT16, TosaType.INT32):
        raise NoReferenceError(f"tensor {tensor.name!r} is {tensor.type.name}, which the NPU cannot hold")
    return np.dtype(f"<i{BITS[tensor.type] // 8}")


def computing_operators(model: TosaModel) -> list[TosaOperator]:
    """As messages and reports number them."""
    return [operator for operator in model.operators if operator.name not in ("CONST", "CONST_SHAPE")]


def run_tosa(model: TosaModel, inputs: Tensors) -> list[Array]:
    """Raises `UndefinedError` where the specification gives no result, and `NoReferenceError`."""
    values = {tensor: result for tensor, result in tosa_results(model, inputs) if tensor in model.outputs}
    return [values[tensor].astype(stored_type(tensor)) for tensor in model.outputs]


def tosa_results(model: TosaModel, inputs: Tensors) -> Iterator[tuple[TosaTensor, Array]]:
    """The constants, the inputs, and then each result that an output depends on. Inputs count only by their bytes."""
    operators = _needed(model)
    constants = (tensor for each in model.operators if each.name.startswith("CONST") for tensor in each.outputs)
    known = {tensor: tensor.values for tensor in constants if tensor.values is not None}
    for tensor, given in zip(model.inputs, inputs, strict=True):
        known[tensor] = np.frombuffer(given.tobytes(), stored_type(tensor)).reshape(tensor.shape)
    yield from list(known.items())
    last_readers = {tensor: operator for _, operator in operators for tensor in operator.inputs}
    for number, operator in operators:
        result = _result(operator, known, f"operator {number} ({operator.name})")
        known[operator.outputs[0]] = result
        yield operator.outputs[0], result
        for tensor in set(operator.inputs):
            if last_readers[tensor] is operator:
                del known[tensor]


def _needed(model: TosaModel) -> list[tuple[int, TosaOperator]]:
    computed = {*model.inputs, *(tensor for each in computing_operators(model) for tensor in each.outputs)}
    if empty := [tensor for tensor in model.outputs if tensor not in computed and tensor.values is None]:
        raise NoReferenceError(f"the constant {empty[0].name!r} holds no integers")
    wanted, needed = set(model.outputs), []
    for number, operator in reversed(list(enumerate(computing_operators(model)))):
        if wanted.intersection(operator.outputs):
            wanted.update(operator.inputs)
            needed.append((number, operator))
    return needed[::-1]


def _result(operator: TosaOperator, known: dict[TosaTensor, Array], title: str) -> Array:
    if operator.name not in _KERNELS or any(each.type.is_float for each in operator.inputs + operator.outputs):
        raise NoReferenceError(f"no reference kernel runs {title}")
    try:
        (output,) = operator.outputs
        if max(operator.attributes.get("kernel", (0,))) > _LARGEST_POOL_SIDE:
            raise NoReferenceError("its window is too large")
        with np.errstate(divide="raise"):
            result = _KERNELS[operator.name](operator, *(np.asarray(known[t], np.int64) for t in operator.inputs))
        if np.shape(result) == output.shape:
            return np.asarray(result, np.int64)
    except UndefinedError as error:
        raise UndefinedError(f"{title} {error}") from None
    except NoReferenceError as error:
        raise NoReferenceError(f"no reference kernel runs {title}: {error}") from None
    except (ArithmeticError, LookupError, MemoryError, TypeError, ValueError):
        pass  # NumPy has found what a check of each operator's shapes would
    raise InputError(f"the original is damaged: the operands, attributes and result of {title} do not fit together")
