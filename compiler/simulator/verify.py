"""Checks a compiled model: against the rules of the hardware, and against the reference kernels on its original."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

import numpy as np

from compiler.formats.tflite.compiled import npu_operators
from compiler.formats.tflite.layer_map import read_layer_map, structure_digest
from compiler.formats.tflite.model import Subgraph, TfliteModel
from compiler.formats.tflite.shapes.fixing import read_source
from compiler.formats.tosa.reader import is_tosa, read_tosa
from compiler.simulator.comparison.clamps import unclamped_pairs
from compiler.simulator.comparison.counterpart import counterpart, shared_tensors
from compiler.simulator.comparison.inputs import (
    affordable_inputs,
    awakened,
    random_inputs,
    unsaturated_inputs,
    varied_inputs,
)
from compiler.simulator.comparison.layers import LayerMapError, LayerRecorder
from compiler.simulator.comparison.logits import LogitRecorder, logit_tensors
from compiler.simulator.comparison.tosa import tosa_verdict
from compiler.simulator.comparison.verdict import Mismatch, Scope, Verdict, mismatch_of
from compiler.simulator.faults import Fault, FaultKind, SimulationError
from compiler.simulator.interpreter import Interpreter
from compiler.simulator.memory import Array, Tensors
from compiler.simulator.runtime import Runtime

_STATEFUL_INFERENCES = 3


def verify(simulated: Runtime, original: bytes | None, seed: int, input_count: int | None) -> Verdict:
    """Runs both on the same inputs, one after another. By default a small model gets more of them than a large one."""
    generator = np.random.default_rng(seed)
    fewest = _STATEFUL_INFERENCES if _has_state(simulated.model) else 1
    try:
        if original is not None and is_tosa(original):
            return tosa_verdict(simulated, read_tosa(original), generator, input_count)
        if original is not None:
            comparison = _Comparison(simulated, read_source(original))
            count = max(fewest, input_count or _affordable_inputs(comparison.source.main))
            return comparison.verdict(generator, count)
        for _ in range(fewest):
            simulated.run(random_inputs(simulated.model, generator))
    except SimulationError as error:
        return Verdict(faults=error.faults, not_compared="the program has faults")
    except LayerMapError as error:
        return Verdict(faults=(Fault(FaultKind.LAYER_MAP, error.cause),), not_compared="the program has faults")
    return Verdict(not_compared="no original model was given")


def _affordable_inputs(source: Subgraph) -> int:
    size_bytes = sum(tensor.size_bytes for tensor in source.tensors if tensor.data is None)
    return affordable_inputs(size_bytes, len(source.operators))


def _has_state(model: TfliteModel) -> bool:
    variables = any(tensor.is_variable for subgraph in model.subgraphs for tensor in subgraph.tensors)
    return variables or any(operator.name == "VAR_HANDLE" for operator in model.main.operators)


class _Comparison:
    def __init__(self, simulated: Runtime, original: TfliteModel) -> None:
        mapped = read_layer_map(simulated.model)
        digest = mapped[0].source_digest if mapped else None
        self.source = counterpart(original, simulated.model.main, digest)
        self._mapped = mapped if structure_digest(self.source.main) == digest else None
        self._simulated, self._reference = simulated, Interpreter(self.source)
        self._replaceable: list[int] = []
        self._unclamped: dict[int, Array] = {}
        self._shared = shared_tensors(simulated.model.main, self.source.main)

    def verdict(self, generator: np.random.Generator, count: int) -> Verdict:
        """Stops at the first input that shows a difference.

        With a layer map, every second inference feeds each layer made-up values in place of those before it.
        """
        choose = varied_inputs if self._mapped else unsaturated_inputs
        scope = Scope()
        for inference, inputs in enumerate(choose(self.source, generator, count)):
            tensors, last = self.source.main.tensors, self._reference.trace
            replaced = [index for index in self._replaceable if index in last] if inference % 2 else []
            self._reference.substitutes = {at: awakened(tensors[at], last[at], generator) for at in replaced}
            actual, expected = self._simulate(inputs), self._expected(inputs)
            if self._simulated.is_lost and not self._reference.is_lost:
                break
            expected = {index: values for index, values in expected.items() if index in actual}
            self._look_behind_clamps(inputs, actual, expected)
            logits = logit_tensors(self.source.main)
            scope = Scope(
                inputs=inference + 1,
                layers=len(expected),
                is_every_layer=self._mapped is not None
                and not any(each.subgraph for each in npu_operators(self._simulated.model)),
                has_logits=all(index in expected for index in logits) if logits else None,
            )
            if mismatches := tuple(_mismatches(self.source.main, inference, actual, expected)):
                return Verdict(mismatches=mismatches, scope=scope)
        return Verdict(not_compared=self._reference.gap or self._simulated.gap, scope=scope)

    def _simulate(self, inputs: Tensors) -> dict[int, Array]:
        """All that can be seen of the compiled model's results, by tensor of the source."""
        main, substitutes = self.source.main, self._reference.substitutes
        recorder = LayerRecorder(*self._mapped, main, substitutes) if self._mapped else LogitRecorder(main)
        self._simulated.observers = [recorder]
        outputs = dict(zip(main.outputs, self._simulated.run(inputs), strict=True))
        visible = {self._shared[at]: values for at, values in self._simulated.trace.items() if at in self._shared}
        layers = recorder.layers()
        if isinstance(recorder, LayerRecorder):
            self._replaceable, self._unclamped = recorder.replaceable_layers(), recorder.unclamped_layers()
        return layers | {index: values for index, values in (visible | outputs).items() if index not in substitutes}

    def _look_behind_clamps(self, inputs: Tensors, actual: dict[int, Array], expected: dict[int, Array]) -> None:
        main, reference = self.source.main, self._reference
        operands = dict(zip(main.inputs, inputs, strict=True)) | reference.trace | reference.substitutes
        for index, values, wanted in unclamped_pairs(main, self._unclamped, reference.trace, operands):
            if np.array_equal(actual[index], expected[index]):
                actual[index], expected[index] = values, wanted

    def _expected(self, inputs: Tensors) -> dict[int, Array]:
        """In the order of the source's operators, as far as the reference gets."""
        outputs = dict(zip(self.source.main.outputs, self._reference.run(inputs), strict=True))
        trace = self._reference.trace
        return trace | {at: values for at, values in outputs.items() if at not in trace and not self._reference.is_lost}


def _mismatches(
    source: Subgraph, inference: int, actual: Mapping[int, Array], expected: Mapping[int, Array]
) -> Iterator[Mismatch]:
    """The first layer that differs, and each output that does. The layers between only follow from the first."""
    writers = {index: number for number, operator in enumerate(source.operators) for index in operator.outputs}
    is_first = True
    for index, wanted in expected.items():
        values = actual[index]
        if not (is_first or index in source.outputs) or source.tensors[index].type.dtype is None:
            continue
        name, writer = source.tensors[index].name, writers.get(index)
        kind = "" if writer is None else source.operators[writer].kind
        if found := mismatch_of(values, wanted.reshape(values.shape), name, writer, kind, inference, is_first=is_first):
            yield found
            is_first = False
