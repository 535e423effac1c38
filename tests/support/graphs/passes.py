"""Small random models, and the check that lowering keeps their values."""

import os
import zlib
from dataclasses import replace

import numpy as np
import pytest

from compiler.formats.tflite.builder import ModelBuilder
from compiler.ir.passes import CpuPass, NpuPass
from compiler.ir.verify_passes import pass_faults
from compiler.lowering.rule import RefusalError, expand, unbound
from compiler.npu.family import family_of
from compiler.pipeline.model import load_model
from compiler.pipeline.staircase import compile_staircase
from compiler.schedule.options import Options
from compiler.target.resolve import resolve_target
from tests.support.accelerators import ALSO_ON_U85, U55, U85, U85_ACCELERATORS
from tests.support.commands.precedent import assert_has_precedent
from tests.support.exact import assert_bit_exact

# LOWERING_SEEDS=100 turns the suite into a longer search.
seeded = pytest.mark.parametrize("seed", range(int(os.environ.get("LOWERING_SEEDS", "3"))))
NARROW_TYPES = ("int8", "int16", "uint8")
_ACCELERATORS = ("ethos-u55-32", "ethos-u55-256", "ethos-u65-512", "ethos-u55-128")


class RandomModel(ModelBuilder):
    """A builder with dice. Its data type goes round `types` with the seed."""

    def __init__(self, seed, types=NARROW_TYPES):
        super().__init__()
        self.seed = seed
        self.rng = np.random.default_rng(seed)
        self.dtype = np.dtype(types[seed % len(types)])

    def pick(self, *choices):
        return choices[self.rng.integers(len(choices))]

    def size(self, lowest=1, highest=9):
        return int(self.rng.integers(lowest, highest + 1))

    def sizes(self, count, lowest=1, highest=9):
        return tuple(self.size(lowest, highest) for _ in range(count))

    def values(self, shape, dtype=None):
        limits = np.iinfo(dtype or self.dtype)
        return self.rng.integers(limits.min, limits.max, shape, endpoint=True).astype(dtype or self.dtype)

    def quantisation(self, span=8.0, dtype=None):
        """The type's values cover about `span`."""
        dtype = np.dtype(dtype or self.dtype)
        scale = float(np.float32(span * self.rng.uniform(0.5, 2) / 256**dtype.itemsize))
        return {"scale": scale, "zero_point": int(self.values((), dtype)) if dtype.itemsize == 1 else 0}

    def data(self, shape, span=8.0):
        return self.input(shape, self.dtype, **self.quantisation(span))

    def known(self, shape, span=8.0):
        return self.constant(self.values(shape), **self.quantisation(span))

    def filters(self, shape, channels):
        """Weights, their scale and a bias, as `conv` and `fully_connected` take them, for outputs that span about 8."""
        fan_in = np.prod(shape) / channels
        if self.dtype == np.uint8:
            return self.values(shape), 0.004 / fan_in**0.5, self.rng.integers(-999, 999, channels)
        scales = self.rng.uniform(0.002, 0.008, self.pick(1, channels)) / fan_in**0.5
        return np.maximum(self.values(shape, "int8"), -127), scales, self.rng.integers(-999, 999, channels)

    def layer(self, data, channels, kernel=(1, 1), *, groups=1, depthwise=False, **options):
        shape = (1, *kernel, channels) if depthwise else (channels, *kernel, data.shape[3] // groups)
        options = self.quantisation() | {"weight_zero_point": 128 * (self.dtype == np.uint8)} | options
        return self.conv(data, *self.filters(shape, channels), depthwise=depthwise, **options)

    def check(self, *outputs, **expectations):
        return assert_lowers_exactly(self.to_bytes(*outputs), seed=self.seed, **expectations)


def lowered_graph(data):
    return load_model(data, "model.tflite").lowered(U55).graph


def npu_passes(graph):
    return [step for step in graph.passes if isinstance(step, NpuPass)]


def cpu_reasons(graph):
    return [step.reason for step in graph.passes if isinstance(step, CpuPass)]


def rewrites_used(graph, accelerator=U55):
    used = set()

    def watched(rewrite):
        def apply(node):
            replacement = rewrite(node)
            if replacement is not None:
                used.add(unbound(rewrite))
            return replacement

        return apply

    rules = family_of(accelerator).lowering.rules
    rules = {op: replace(rule, rewrites=tuple(map(watched, rule.rewrites))) for op, rule in rules.items()}
    for node in graph.nodes:
        try:
            expand(node, rules)
        except RefusalError:
            continue
    return used


def assert_lowers_exactly(data, *, rewrite=None, seed=0, on_cpu=0, passes=None, tolerance=0, family=U55):
    """Compiles the model and simulates it against the reference kernels. Gives its PassGraph.

    `rewrite` must have been used, and `passes` is the most NPU passes that there may be. The seed chooses
    the inputs, the accelerator and the end of the staircase.
    """
    model = load_model(data, "model.tflite")
    graph = model.lowered(family).graph
    assert len(cpu_reasons(graph)) == on_cpu, cpu_reasons(graph)
    assert rewrite is None or rewrite in rewrites_used(model.container.main, family)
    assert passes is None or len(npu_passes(graph)) <= passes
    if family is U55:
        _assert_runs_exactly(model, data, _ACCELERATORS[(seed + seed // 4) % len(_ACCELERATORS)], seed, tolerance)
    if family is U85 or ALSO_ON_U85:
        assert len(cpu_reasons(model.lowered(U85).graph)) <= on_cpu
        _assert_runs_exactly(model, data, any_u85(data), seed, tolerance)
    return graph


def any_u85(data):
    """The file picks the size, so that even a few seeds of several tests meet them all."""
    return list(U85_ACCELERATORS)[zlib.crc32(data) % len(U85_ACCELERATORS)]


def _assert_runs_exactly(model, data, accelerator, seed, tolerance):
    hardware = resolve_target(accelerator).hardware
    compilation = compile_staircase(model, hardware, Options(steps=2))
    assert list(pass_faults(compilation.package.lowered.graph)) == []
    assert_has_precedent([words for each in compilation.programs for words in each.streams], hardware.accelerator)
    assert_bit_exact(compilation.export(seed % len(compilation.staircase.steps)), data, seed, tolerance)
