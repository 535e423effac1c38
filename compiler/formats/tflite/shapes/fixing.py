"""A model with the shapes that LiteRT would give it when it runs.

Keras leaves the batch open by default. The converter then writes 1 for every size that depends on it, even on the way
through a layer where the size is 197, and adds operators that compute the true ones.
"""

from __future__ import annotations

import math

import numpy as np

from compiler.formats.tflite.model import ABSENT, Operator, Subgraph, Tensor, TensorType, TfliteModel
from compiler.formats.tflite.reader import read_tflite
from compiler.formats.tflite.shapes.inference import INFERENCES, MOST_KNOWN_ELEMENTS, Array, blank, is_known
from compiler.support.quick_classes import replace

_OPEN = -1  # in a shape's signature
_COUNTING_TYPES = (TensorType.INT32, TensorType.INT64, TensorType.BOOL)


def read_source(data: bytes) -> TfliteModel:
    """A model that is yet to be compiled, as the compiler and its checkers see it."""
    return with_fixed_shapes(read_tflite(data))


def with_fixed_shapes(model: TfliteModel) -> TfliteModel:
    """Open sizes follow from the inputs' own, and operators read constants in place of what was computed from shapes.

    Operators and tensors keep their numbers. The same object comes back if there is nothing to do, or if an input has
    no real size in the file, as an image of any width has none.
    """
    main = model.main
    if any(_lacks_a_size(main.tensors[index]) for index in main.inputs):
        return model
    fixer = _Fixer(main)
    operators = tuple(map(fixer.fixed, main.operators))
    if not fixer.has_changes:
        return model
    main = replace(main, operators=operators, tensors=tuple(fixer.tensors))
    return replace(model, subgraphs=(main, *model.subgraphs[1:]))


def _lacks_a_size(tensor: Tensor) -> bool:
    return (_OPEN, 1) in zip(tensor.shape_signature[1:], tensor.shape[1:], strict=False)


def _counts(tensor: Tensor) -> bool:
    is_plain = tensor.type in _COUNTING_TYPES and not (tensor.quantization and tensor.quantization.scales)
    return is_plain and math.prod(tensor.shape) <= MOST_KNOWN_ELEMENTS


def _allows(tensor: Tensor, shape: tuple[int, ...]) -> bool:
    """A tensor of unknown rank looks like a scalar."""
    stated = tensor.shape_signature or tensor.shape
    if len(stated) != len(shape):
        return not stated and not tensor.has_rank
    return all(size in (_OPEN, found) for size, found in zip(stated, shape, strict=True))


class _Fixer:
    def __init__(self, graph: Subgraph) -> None:
        self.tensors = list(graph.tensors)
        self._constants: dict[int, int] = {}  # that hold the values of computed tensors
        self._resized: set[int] = set()

    @property
    def has_changes(self) -> bool:
        return bool(self._constants or self._resized)

    def fixed(self, operator: Operator) -> Operator:
        is_affected = any(index in self._constants or index in self._resized for index in operator.inputs)
        if is_affected:
            operator = replace(operator, inputs=tuple(self._constants.get(index, index) for index in operator.inputs))
        if is_affected or operator.name in ("SHAPE", "RANK") or self._has_open_sizes(operator):
            for index, result in zip(operator.outputs, self._results(operator), strict=False):
                self._record(index, result)
        return operator

    def _has_open_sizes(self, operator: Operator) -> bool:
        return any(_OPEN in self.tensors[index].shape_signature for index in operator.outputs)

    def _results(self, operator: Operator) -> list[Array]:
        """Nothing, if they cannot be told. The file's shapes then stand, and are checked like any others."""
        tensors = [self.tensors[index] for index in operator.inputs if index != ABSENT]
        options = operator.option_values()
        try:
            operands = [t.array() if t.data is not None and _counts(t) else blank(t.shape) for t in tensors]
            with np.errstate(all="raise"):
                results = INFERENCES[operator.name](options, *operands)
        except (ArithmeticError, LookupError, TypeError, ValueError):
            return []
        results = results if isinstance(results, list) else [results]
        return [blank(each.shape) for each in results] if options.get("fused_activation_function") else results

    def _record(self, index: int, result: Array) -> None:
        tensor = self.tensors[index]
        if tensor.data is not None or not _allows(tensor, result.shape):
            return
        if result.shape != tensor.shape:
            tensor = self.tensors[index] = replace(tensor, shape=result.shape)
            self._resized.add(index)
        if is_known(result) and _counts(tensor) and result.size:
            self._constants[index] = len(self.tensors)
            data = result.astype(tensor.type.dtype).tobytes()
            self.tensors.append(replace(tensor, name=f"{tensor.name}/fixed", data=data, shape_signature=()))
