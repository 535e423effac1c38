"""Operators in random company, where a fusion may meet what it did not expect."""

import numpy as np
import pytest

from tests.support.graphs.tosa_cases import ROUNDINGS, check, random_constant, scale_by
from tests.support.tosa import TosaBuilder

SHAPES = ((1, 4, 4, 6), (1, 4, 4, 6), (1, 1, 1, 6), (1, 4, 1, 1), (1, 1, 1, 1))


class RandomGraph:
    """Keeps a bound on each tensor's size, since TOSA leaves an overflow undefined."""

    def __init__(self, seed):
        self.rng, self.graph = np.random.default_rng(seed), TosaBuilder()
        self.bounds = {}
        for shape in (SHAPES[0], self.pick(SHAPES), self.pick(SHAPES)):
            type_name, is_constant = self.pick(("INT8", "INT8", "INT16")), self.bounds and self.rng.random() < 0.3
            make = self.graph.input if not is_constant else lambda *what: random_constant(self.graph, self.rng, *what)
            self.keep(make(shape, type_name))

    def pick(self, items):
        return items[self.rng.integers(len(items))]

    def keep(self, node, bound=None):
        self.bounds[node] = {"INT8": 256, "INT16": 32768}.get(node.type, bound)
        return node

    def recent(self):
        return self.pick(list(self.bounds)[-4:])

    def rescale(self, source, to, real):
        zero_points = [self.pick((0, -128, 17)) * (name == "INT8") for name in (source.type, to)]
        real = min(real, 2**27 / self.bounds[source])
        reals = real * self.rng.uniform(0.3, 1, source.shape[-1]) if self.rng.random() < 0.1 else real
        output = scale_by(self.graph, source, to, reals, zero_points, rounding=self.pick(ROUNDINGS))
        return self.keep(output, self.bounds[source] * real + 1)

    def widened(self, real):
        source = self.recent()
        return source if source.type == "INT32" else self.rescale(source, "INT32", real)

    def grow(self):
        name = self.pick(("ADD", "SUB", "MUL", "MAXIMUM", "MINIMUM", "REDUCE_SUM", "DISTANCE", "RESHAPE"))
        reals = (
            (1.0, 1.0) if name != "ADD" else (self.pick((2.0**19, 2.0**14, 3.0)), self.pick((2.0**19, 77777.7, 5.0)))
        )
        first = self.widened(reals[0])
        result = self.combine(name, first, reals[1])
        if self.rng.random() < 0.7:
            to = self.pick(("INT8", "INT8", "INT16"))
            real = self.pick((1.0, 1.37 * (256 if to == "INT8" else 32768) / self.bounds[result]))
            result = self.rescale(result, to, real)
        if result.type != "INT32" and self.rng.random() < 0.3:
            result = self.keep(self.graph.clamp(result, -90, 100))
        if result.type == "INT8" and self.rng.random() < 0.2:
            result = self.keep(self.graph.operator("TABLE", [result, random_constant(self.graph, self.rng, 256)]))
        return result

    def combine(self, name, first, real):
        graph, bound, axis = self.graph, self.bounds[first], int(self.rng.integers(4))
        reduced = (*first.shape[:axis], 1, *first.shape[axis + 1 :])
        if name == "RESHAPE" or bound > 2**28:
            return self.keep(graph.reshape(first, 1, first.shape[2], first.shape[1], first.shape[3]), bound)
        if name == "REDUCE_SUM":
            return self.keep(graph.operator(name, [first], axis, shape=reduced), bound * 6)
        if name == "DISTANCE":
            largest = graph.operator("REDUCE_MAX", [first], axis, "PROPAGATE", shape=reduced)
            return self.keep(graph.operator("SUB", [first, largest]), 2 * bound)
        second = self.widened(real)
        shape, product = np.broadcast_shapes(first.shape, second.shape), bound * self.bounds[second]
        if name == "MUL":
            shift = max(int(product).bit_length() - 28, 0)
            operands = [first, second, graph.constant(shift, "INT8")]
            return self.keep(graph.operator(name, operands, shape=shape), product / 2**shift)
        attributes = ("PROPAGATE",) if name.endswith("IMUM") else ()
        return self.keep(graph.operator(name, [first, second], *attributes, shape=shape), bound + self.bounds[second])

    def outputs(self):
        """The reference model refuses a graph with a loose end."""
        read = {index for _, inputs, _, _ in self.graph.operators for index in inputs}
        return [node for node in self.bounds if node.index not in read]


@pytest.mark.parametrize("seed", range(25))
def test_a_random_graph_matches_the_reference_model(seed):
    random = RandomGraph(seed)
    for _ in range(5):
        random.grow()
    check(random.graph, *random.outputs())
