"""Compares a compiled model with the TOSA model that it was made from."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping

import numpy as np

from compiler.formats.tflite.layer_map import read_layer_map, structure_digest
from compiler.formats.tflite.model import Subgraph
from compiler.formats.tosa.model import BITS, TosaModel, TosaTensor, TosaType
from compiler.formats.tosa.outline import outline
from compiler.simulator.comparison.inputs import affordable_inputs, varied_inputs
from compiler.simulator.comparison.layers import LayerRecorder
from compiler.simulator.comparison.verdict import Mismatch, Scope, Verdict, mismatch_of
from compiler.simulator.faults import NoReferenceError
from compiler.simulator.memory import Array, Tensors
from compiler.simulator.runtime import Runtime
from compiler.simulator.tosa.integers import UndefinedError
from compiler.simulator.tosa.reference import computing_operators, stored_type, tosa_results
from compiler.support.errors import InputError

_SPARE_INPUTS = 8  # in place of those for which TOSA defines no result


def tosa_verdict(
    simulated: Runtime, source: TosaModel, generator: np.random.Generator, input_count: int | None
) -> Verdict:
    """Stops at the first input that shows a difference. Edges are paired by position, as runtimes bind them."""
    _check_edges(simulated.model.main, source)
    comparison, scope, excuse = _Comparison(simulated, source), Scope(), ""
    count = input_count or _affordable_inputs(source)
    for inputs in _candidates(simulated, source, generator, count):
        try:
            expected = comparison.expected(inputs)
        except UndefinedError as error:
            excuse = f"TOSA defines no result for the inputs that were tried: {error}"
            continue
        except NoReferenceError as error:
            excuse = error.cause
            break
        mismatches = tuple(comparison.mismatches(inputs, expected, scope.inputs))
        scope = Scope(inputs=scope.inputs + 1, layers=len(expected), is_every_layer=comparison.has_layers)
        if mismatches or scope.inputs == count:
            return Verdict(mismatches=mismatches, scope=scope)
    if scope.inputs:
        return Verdict(scope=scope)
    simulated.run(inputs)
    return Verdict(not_compared=excuse)


class _Comparison:
    """Of the outputs, and of each layer if the compiled model has a layer map of this source."""

    def __init__(self, simulated: Runtime, source: TosaModel) -> None:
        self._simulated, self._source, self._operators = simulated, source, computing_operators(source)
        main, mapped = simulated.model.main, read_layer_map(simulated.model)
        inputs, outputs = ([main.tensors[index] for index in side] for side in (main.inputs, main.outputs))
        self._outline = outline(inputs, outputs, self._operators)
        self._mapped = mapped if mapped and mapped[0].source_digest == structure_digest(self._outline) else None
        self._writers = {tensor: number for number, each in enumerate(self._operators) for tensor in each.outputs}
        first = len(inputs) + len(outputs)
        places = {layer.tensor for layer in self._mapped[0].layers} if self._mapped else set()
        self._layers = {first + at: tensor for tensor, at in self._writers.items() if first + at in places}
        self.has_layers = self._mapped is not None

    def expected(self, inputs: Tensors) -> dict[TosaTensor, Array]:
        """In the order in which the source computes them."""
        wanted = {*self._layers.values(), *self._source.outputs}
        results = tosa_results(self._source, inputs)
        return {tensor: values.astype(stored_type(tensor)) for tensor, values in results if tensor in wanted}

    def mismatches(self, inputs: Tensors, expected: Mapping[TosaTensor, Array], inference: int) -> Iterator[Mismatch]:
        """The first layer that differs, and each output that does."""
        seen, is_first = self._simulate(inputs), True
        for tensor, wanted in expected.items():
            if not is_first and tensor not in self._source.outputs:
                continue
            writer = self._writers.get(tensor)
            kind = "" if writer is None else self._operators[writer].name
            for values in seen[tensor]:
                values = np.frombuffer(values.tobytes(), wanted.dtype).reshape(wanted.shape)
                is_cause = is_first and self.has_layers
                if found := mismatch_of(values, wanted, tensor.name, writer, kind, inference, is_first=is_cause):
                    yield found
                    is_first = False
                    break

    def _simulate(self, inputs: Tensors) -> dict[TosaTensor, list[Array]]:
        """An output may be seen several times: as a layer, and wherever the model lists it."""
        recorder = LayerRecorder(*self._mapped, self._outline, {}) if self._mapped else None
        self._simulated.observers = [recorder] if recorder else []
        outputs = list(zip(self._source.outputs, self._simulated.run(inputs), strict=True))
        layers = recorder.layers() if recorder else {}
        seen = defaultdict(list, {tensor: [layers[index]] for index, tensor in self._layers.items()})
        for tensor, values in outputs:
            seen[tensor].append(values)
        return seen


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


def edge_bytes(source: TosaModel) -> list[list[int]]:
    """Of each input, and of each output."""
    return [list(map(_size_bytes, side)) for side in (source.inputs, source.outputs)]


def _check_edges(compiled: Subgraph, source: TosaModel) -> None:
    sides = zip(("inputs", "outputs"), (compiled.inputs, compiled.outputs), edge_bytes(source), strict=True)
    for role, indices, wanted in sides:
        sizes = [compiled.tensors[index].size_bytes for index in indices]
        if sizes != wanted:
            raise InputError(
                f"the two models do not belong together: the {role} have {sizes} bytes, and the original's {wanted}"
            )
