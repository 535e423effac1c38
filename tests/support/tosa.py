"""TOSA files written by Arm's serializer, and their outputs according to Arm's reference model."""

import atexit
import os
import pickle
import subprocess
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from compiler.formats.tflite.reader import read_tflite
from compiler.formats.tosa.reader import read_tosa
from compiler.pipeline.simulate import run_compiled
from compiler.simulator.tosa.reference import run_tosa
from tests.support.shared import skip_or_fail

ORACLE_PYTHON = Path(__file__).resolve().parents[2] / ".venv-tosa/bin/python"
DTYPES = {"BOOL": bool, "INT8": np.int8, "INT16": np.int16, "INT32": np.int32, "INT48": np.int64, "SHAPE": np.int64}


@cache
def _oracle():
    if not ORACLE_PYTHON.exists():
        skip_or_fail("needs .venv-tosa, which `make test` builds")
    process = subprocess.Popen(
        [ORACLE_PYTHON, "-P", Path(__file__).with_name("tosa_oracle.py")],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        env=os.environ | {"OMP_NUM_THREADS": "1"},
    )
    atexit.register(process.communicate)
    return process


def _ask(function, *arguments):
    oracle = _oracle()
    try:
        pickle.dump((function, arguments), oracle.stdin, protocol=4)
        oracle.stdin.flush()
        answer = pickle.load(oracle.stdout)
    except (EOFError, BrokenPipeError):
        _oracle.cache_clear()
        raise
    if isinstance(answer, Exception):
        raise answer
    return answer


def reference_outputs(data, inputs):
    """The bytes of each output. Whatever a test asks of Arm's reference model, our own must answer alike."""
    outputs, status = _ask("run", data, inputs)
    assert status == "TOSA_VALID", f"the reference model calls the graph or its input {status}"
    assert [values.tobytes() for values in run_tosa(read_tosa(data), inputs)] == outputs, "our reference is wrong"
    return outputs


def is_defined(data, inputs):
    return _ask("run", data, inputs)[1] == "TOSA_VALID"


class Node(NamedTuple):
    index: int
    shape: tuple
    type: str


class TosaBuilder:
    """Attributes are given in the order of the schema, and enumerations by name."""

    def __init__(self):
        self._tensors, self.operators, self._inputs = [], [], []

    def input(self, shape, type_name="INT8"):
        node = self._tensor(shape, type_name)
        self._inputs.append(node.index)
        return node

    def constant(self, values, type_name):
        values = np.atleast_1d(np.asarray(values, DTYPES.get(type_name, np.int8)))
        return self._tensor(values.shape, type_name, values.ravel())

    def shape(self, *values):
        return self.constant(values, "SHAPE")

    def operator(self, name, inputs, *attributes, shape=None, to=None):
        """The output has the first input's shape and type, unless told otherwise."""
        output = self._tensor(inputs[0].shape if shape is None else shape, to or inputs[0].type)
        self.operators.append((name, [node.index for node in inputs], output.index, attributes))
        return output

    def rescale(self, source, to, multiplier, shift, zero_points=(0, 0), rounding="DOUBLE_ROUND", unsigned=(0, 0)):
        scale32 = source.type != "INT48"
        operands = [
            source,
            self.constant(multiplier, "INT32" if scale32 else "INT16"),
            self.constant(shift, "INT8"),
            self.constant(zero_points[0], source.type),
            self.constant(zero_points[1], to),
        ]
        rounding = rounding if scale32 else "SINGLE_ROUND"
        return self.operator("RESCALE", operands, scale32, rounding, np.ndim(shift) > 0, *map(bool, unsigned), to=to)

    def clamp(self, source, lowest, highest):
        limits = (list(np.array(limit, DTYPES[source.type]).tobytes()) for limit in (lowest, highest))
        return self.operator("CLAMP", [source], *limits, "PROPAGATE")

    def reshape(self, source, *shape):
        return self.operator("RESHAPE", [source, self.shape(*shape)], shape=shape)

    def to_bytes(self, *outputs, version=(1, 0)):
        indices = [node.index for node in outputs]
        return _ask("serialize", self._tensors, self.operators, self._inputs, indices, version)

    def _tensor(self, shape, type_name, values=None):
        self._tensors.append((list(map(int, shape)), type_name, values))
        return Node(len(self._tensors) - 1, tuple(map(int, shape)), type_name)


def random_tosa_inputs(data, rng, most=None):
    """Each over its whole type, or up to `most` in size."""
    inputs = []
    for tensor in read_tosa(data).inputs:
        dtype = DTYPES[tensor.type.name]
        lowest, highest = (0, 1) if dtype is bool else (np.iinfo(dtype).min, np.iinfo(dtype).max)
        if most is not None:
            lowest, highest = max(lowest, -most), min(highest, most)
        inputs.append(rng.integers(lowest, highest, tensor.shape, endpoint=True).astype(dtype))
    return inputs


def assert_matches_reference(compiled, data, inputs):
    """`compiled` runs in our simulator, which raises for any fault, and `data` in the reference model."""
    main = read_tflite(compiled).main
    signed_as_packaged = [
        values.view(main.tensors[index].type.dtype) for values, index in zip(inputs, main.inputs, strict=True)
    ]
    for actual, expected in zip(
        run_compiled(compiled, signed_as_packaged), reference_outputs(data, inputs), strict=True
    ):
        np.testing.assert_array_equal(actual.ravel(), np.frombuffer(expected, actual.dtype))
