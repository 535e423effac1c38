"""The right answer for a model that has not been compiled."""

from __future__ import annotations

from collections.abc import Sequence

from compiler.formats.tflite.shapes.fixing import read_source
from compiler.simulator.faults import NoReferenceError
from compiler.simulator.interpreter import Interpreter
from compiler.simulator.memory import Array, Tensors


def run_reference(original: bytes, inputs: Tensors) -> list[Array]:
    return run_reference_sequence(original, [inputs])[0]


def run_reference_sequence(original: bytes, inferences: Sequence[Tensors]) -> list[list[Array]]:
    """The outputs of each inference, with the model's state carried along. Raises `NoReferenceError`."""
    interpreter = Interpreter(read_source(original))
    results = [interpreter.run(inputs) for inputs in inferences]
    if interpreter.gap:
        raise NoReferenceError(interpreter.gap)
    return results
