"""TensorFlow Lite Micro, as the oracle that our reference kernels are held to."""

import faulthandler
import importlib
import importlib.util
import multiprocessing
import platform
import sys

import numpy as np
import pytest

from compiler.formats.tflite.model import ABSENT, TensorType
from compiler.formats.tflite.reader import read_tflite
from compiler.simulator.reference import run_reference_sequence
from tests.support.shared import skip_or_fail

HAS_MICRO = importlib.util.find_spec("tflite_micro") is not None
_TAKES_UINT8 = ("QUANTIZE", "DEQUANTIZE", "CAST")


def micro_runtime():
    """Call it inside a test, which is skipped where Micro is missing."""
    if (sys.platform, platform.machine()) != ("linux", "x86_64"):
        pytest.skip("tflite-micro has wheels only for x86-64 Linux")
    if not HAS_MICRO:
        skip_or_fail("needs tflite-micro")
    return importlib.import_module("tflite_micro.python.tflite_micro.runtime")


def run_on_micro(data, inferences):
    """The outputs of each inference, or None if Micro cannot run the model. It runs in a fork, since it may abort."""
    runtime, model = micro_runtime(), read_tflite(data)
    for subgraph in model.subgraphs:
        for operator in subgraph.operators:
            types = {subgraph.tensors[index].type for index in operator.inputs + operator.outputs if index != ABSENT}
            if TensorType.UINT8 in types and operator.name not in _TAKES_UINT8:
                return None
            if operator.name == "SPACE_TO_BATCH_ND":  # its kernel pads with a value that it never sets
                return None
    receiver, sender = multiprocessing.Pipe(duplex=False)
    child = multiprocessing.get_context("fork").Process(target=_serve, args=(sender, runtime, data, inferences))
    child.start()
    sender.close()
    try:
        return receiver.recv()
    except EOFError:
        return None
    finally:
        receiver.close()
        child.join()


def _serve(sender, runtime, data, inferences):
    faulthandler.disable()
    model = read_tflite(data)
    tensor_bytes = sum(tensor.size_bytes for subgraph in model.subgraphs for tensor in subgraph.tensors)
    interpreter = runtime.Interpreter.from_bytes(data, arena_size=min(8 * tensor_bytes + (8 << 20), 2**31 - 1))
    results = []
    for inputs in inferences:
        for index, values in enumerate(inputs):
            interpreter.set_input(values, index)
        interpreter.invoke()
        results.append([interpreter.get_output(index).copy() for index in range(len(model.main.outputs))])
    sender.send(results)


def assert_reference_equals_micro(data, inferences, must_run=True):
    theirs = run_on_micro(data, inferences)
    assert theirs is not None or not must_run, "Micro cannot run the model"
    if theirs is not None:
        for our_outputs, their_outputs in zip(run_reference_sequence(data, inferences), theirs, strict=True):
            for ours, wanted in zip(our_outputs, their_outputs, strict=True):
                np.testing.assert_array_equal(ours.ravel(), wanted.ravel())
