"""Is a compiled model right? Legal, free of hazards, and bit for bit with the reference kernels."""

import numpy as np

from compiler.formats.tflite.reader import read_tflite
from compiler.formats.tflite.writer import write_tflite
from compiler.pipeline.simulate import verify_compiled
from compiler.simulator.comparison.inputs import random_inputs
from compiler.simulator.excerpts import cut_model
from tests.support.micro import HAS_MICRO, assert_reference_equals_micro


def assert_bit_exact(compiled, original, seed=0, tolerance=0):
    """`tolerance` is for the operators that the hardware cannot do exactly, in steps of the output."""
    verdict = verify_compiled(compiled, original, seed, input_count=2)
    assert not verdict.faults, str(verdict)
    assert verdict.compared, str(verdict)
    assert all(mismatch.largest_error <= tolerance for mismatch in verdict.mismatches), str(verdict)
    if HAS_MICRO:  # so that every model of the suite also tests the reference
        inputs = random_inputs(read_tflite(original), np.random.default_rng(seed))
        assert_reference_equals_micro(original, [inputs], must_run=False)


def assert_exact_but_for_custom_operators(compiled, original):
    """No reference kernel runs those, so the outputs are not compared. Every other layer is."""
    verdict = verify_compiled(compiled, original, input_count=1)
    assert verdict.passed is None and "no reference kernel runs" in verdict.not_compared, str(verdict)
    assert verdict.scope.is_every_layer and verdict.scope.layers > 1


def cut_at_logits(original):
    """The model without a final softmax, which hides errors. Takes and gives the bytes of a .tflite file."""
    model = read_tflite(original)
    producers = {index: operator for operator in model.main.operators for index in operator.outputs}

    def logits(output):
        index = output
        while index in producers and producers[index].name in ("RESHAPE", "QUANTIZE", "DEQUANTIZE"):
            index = producers[index].inputs[0]
        return producers[index].inputs[0] if index in producers and producers[index].name == "SOFTMAX" else output

    outputs = tuple(map(logits, model.main.outputs))
    return original if outputs == model.main.outputs else write_tflite(cut_model(model, model.main.inputs, outputs))
