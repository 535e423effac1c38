"""Compiling small TOSA graphs and comparing them with the reference model."""

import math

import numpy as np

from compiler.ir.passes import NpuPass
from compiler.ir.verify_passes import pass_faults
from tests.support.accelerators import ALSO_ON_U85, U55
from tests.support.commands.precedent import assert_has_precedent
from tests.support.graphs.passes import any_u85
from tests.support.packages import smallest_compilation
from tests.support.tosa import DTYPES, assert_matches_reference, random_tosa_inputs

ROUNDINGS = ("DOUBLE_ROUND", "SINGLE_ROUND")


def check(graph, *outputs, inputs=None, most=None, on_u85=False):
    """Returns the number of NPU passes, which shows what was fused."""
    data = graph.to_bytes(*outputs)
    if inputs is None:
        inputs = random_tosa_inputs(data, np.random.default_rng(0), most)
    for accelerator in [any_u85(data)] * (on_u85 or ALSO_ON_U85) + [U55.name] * (not on_u85):
        compilation = smallest_compilation(data, accelerator)
        assert list(pass_faults(compilation.package.lowered.graph)) == []
        assert_has_precedent(compilation.programs[0].streams, compilation.package.hardware.accelerator)
        assert_matches_reference(compilation.export(0), data, inputs)
    return sum(isinstance(step, NpuPass) for step in compilation.package.lowered.graph.passes)


def scale_by(graph, source, to, real, zero_points=(0, 0), **settings):
    """A RESCALE by one real number, or by one for each channel."""
    bits = 15 if source.type == "INT48" else 31
    fractions, exponents = np.frexp(real)
    multipliers = np.floor(fractions * 2**bits).astype(np.int64)
    return graph.rescale(source, to, multipliers, bits - exponents, zero_points, **settings)


def random_constant(graph, rng, shape, type_name="INT8", most=127):
    return graph.constant(rng.integers(-most, most + 1, shape), type_name)


def every_value(type_name):
    info = np.iinfo(DTYPES[type_name])
    return np.arange(info.min, info.max + 1, dtype=info.dtype).reshape(1, -1, 16, 16)


def every_pair():
    """Two int8 inputs that meet in all combinations."""
    first = np.broadcast_to(every_value("INT8").reshape(1, 1, 16, 16), (1, 256, 16, 16))
    return [first.copy(), np.repeat(every_value("INT8"), math.prod(first.shape[2:])).reshape(first.shape)]
