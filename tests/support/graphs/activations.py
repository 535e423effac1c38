"""Whether a model's activations are alive: a saturated or constant tensor would hide a compiler's errors."""

from dataclasses import replace

import numpy as np

from compiler.formats.tflite.reader import read_tflite
from compiler.formats.tflite.writer import write_tflite
from compiler.simulator.reference import run_reference


def lifeless_tensors(model, inputs, fewest_elements=1):
    """Describes each operator whose output, under the reference kernels, is mostly clipped or takes few values."""
    parsed = read_tflite(model, "model")
    operators = [operator for operator in parsed.main.operators if operator.name != "SOFTMAX"]
    exposed = replace(parsed.main, outputs=tuple(operator.outputs[0] for operator in operators))
    outputs = run_reference(write_tflite(replace(parsed, subgraphs=(exposed,))), inputs)
    for number, (operator, values) in enumerate(zip(operators, outputs, strict=True)):
        top, bottom, levels = (values == 127).mean(), (values == -128).mean(), len(np.unique(values))
        if values.size >= fewest_elements and (top > 0.25 or bottom > 0.8 or levels < min(8, values.size // 2)):
            yield f"{operator.name} {number}: {top:.0%} at the top, {bottom:.0%} at the bottom, {levels} levels"
