"""Small seeded int8 models of awkward shapes, whose activations neither saturate nor die."""

import math
import random
from dataclasses import replace

import numpy as np

from dse.zoo.network import Feature, Network, Window, fitted_quantisation, quantised

DEPTHS = (1, 2, 3, 4, 5, 8, 8, 12, 16, 16, 17, 24, 32, 40, 64, 100)
ACTIVATIONS = ("NONE", "NONE", "RELU", "RELU", "RELU6")
TABLES = {
    "TANH": (np.tanh, {"scale": 1 / 128, "zero_point": 0}, {}),
    "LOGISTIC": (lambda real: 1 / (1 + np.exp(-real)), {"scale": 1 / 256, "zero_point": -128}, {}),
    "LEAKY_RELU": (lambda real: np.maximum(real, real / 8), None, {"alpha": 1 / 8}),
    "HARD_SWISH": (lambda real: real * np.clip(real + 3, 0, 6) / 6, None, {}),
}
MOST_ELEMENTS = 40_000


def random_model(seed, *, steps=6, max_side=24, extended=False, cpu_operators=True):
    """The bytes of a .tflite file.

    A step is an operator or a small block of them. `max_side`, at most 96, bounds the input's height and width.
    `extended` adds concatenation, pad, slices, tables and nearest resize.
    """
    graph = _Graph(seed, max_side)
    moves = [graph.conv] * 4 + [graph.depthwise, graph.pool, graph.residual, graph.elementwise] * 2
    moves += [graph.gate, graph.constant_operand, graph.reshape]
    if extended:
        moves += [graph.concatenate] * 2 + [graph.pad, graph.slice, graph.table, graph.resize]
    if cpu_operators and graph.rng.random() < 0.25:
        moves += [graph.cpu_operator] * 3
    for _ in range(steps):
        graph.step(graph.rng.choice(moves))
    return graph.finish()


class _Graph:
    def __init__(self, seed, max_side):
        self.rng = random.Random(seed)
        self.network = Network(seed, sparsity=self.rng.choice([0, 0, 0, 0.5]))
        self.builder = self.network.builder
        height, width = (self.rng.randint(max(1, max_side // 4), max_side) for _ in range(2))
        if self.rng.random() < 0.1:
            height, width = self.rng.choice([(1, width), (height, 1)])
        shape = (height, width, self.depth_for(height * width))
        self.features = [self.new_input(shape) for _ in range(self.rng.choice([1, 1, 1, 1, 2]))]

    def new_input(self, shape):
        return self.network.input(*shape, zero_point=self.rng.choice([0, -1, -128, 17]))

    def depth_for(self, area):
        return self.rng.choice([depth for depth in DEPTHS if depth == 1 or depth * area <= MOST_ELEMENTS])

    def step(self, move):
        """Mostly extends the newest tensor, and now and then forks from an older one."""
        self.features.append(move(self.features[-1] if self.rng.random() < 0.8 else self.rng.choice(self.features)))

    def finish(self):
        """Whatever nothing reads is an output, and sometimes also a tensor from the middle."""
        if self.rng.random() < 0.3:
            self.features.append(self.classifier(self.features[-1]))
        main = self.builder.to_model().main
        read = {index for operator in main.operators for index in operator.inputs}
        for feature in [feature for feature in self.features if feature.value.index in set(main.inputs) - read]:
            self.features.append(self.elementwise(feature))
        read = {index for operator in self.builder.to_model().main.operators for index in operator.inputs}
        made = [feature.value for feature in self.features if feature.value.index not in main.inputs]
        return self.builder.to_bytes(*(value for value in made if value.index not in read or self.rng.random() < 0.05))

    def window(self, source, *, keep_size=False, dilate=True):
        rng, sides = self.rng, source.value.shape[1:3]
        taps = rng.choice([(1, 1), (1, 1), (3, 3), (3, 3), (3, 3), (2, 2), (5, 5), (1, 3), (3, 1), (4, 3), (9, 2)])
        stride = (1, 1) if keep_size else rng.choice([(1, 1)] * 5 + [(2, 2), (2, 2), (1, 2), (2, 1), (3, 3)])
        dilation = rng.choice([(1, 1)] * 6 + [(2, 2), (2, 1), (1, 2)]) if dilate and stride == (1, 1) else (1, 1)
        fits = all((count - 1) * step < side for count, step, side in zip(taps, dilation, sides, strict=True))
        return Window(taps, stride, dilation, "VALID" if fits and not keep_size and rng.random() < 0.35 else "SAME")

    def conv(self, source, depth=None, keep_size=False):
        depth = depth or self.depth_for(math.prod(source.value.shape[1:3]))
        return self.network.conv(source, depth, self.window(source, keep_size=keep_size), self.rng.choice(ACTIVATIONS))

    def depthwise(self, source, keep_size=False):
        return self.network.depthwise(source, self.window(source, keep_size=keep_size), self.rng.choice(ACTIVATIONS))

    def pool(self, source):
        window = self.window(source, dilate=False)
        window = replace(window, taps=tuple(min(count, 5) for count in window.taps))
        name = self.rng.choice(["MAX_POOL_2D", "AVERAGE_POOL_2D"])
        value = self.builder.pool(name, source.value, window.taps, stride=window.stride, padding=window.padding)
        inside = np.stack(list(window.views(np.ones_like(source.probes)))) > 0
        taps = np.stack(list(window.views(source.probes)))
        pooled = taps.max(axis=0, where=inside, initial=-255) if name == "MAX_POOL_2D" else taps.mean(0, where=inside)
        return Feature(value, np.rint(pooled))

    def residual(self, source):
        branch = self.conv(source, keep_size=True)
        if self.rng.random() < 0.5:
            branch = self.depthwise(branch, keep_size=True)
        if branch.depth != source.depth or self.rng.random() < 0.5:
            branch = self.conv(branch, source.depth, keep_size=True)
        return self.combine(source, branch, ["ADD"])

    def combine(self, first, second, names=("ADD", "ADD", "SUB", "MUL")):
        if self.rng.random() < 0.5:
            first, second = second, first
        name = self.rng.choice(names)
        # A difference or a product can be negative nearly everywhere, and a ReLU would then kill it.
        return self.network.combine(name, first, second, self.rng.choice(ACTIVATIONS) if name == "ADD" else "NONE")

    def elementwise(self, source):
        others = [other for other in self.features if other is not source and other.value.shape == source.value.shape]
        return self.combine(source, self.rng.choice(others)) if others else self.combine(source, source, ["ADD", "MUL"])

    def gate(self, source):
        """Squeeze and excite, or one value for each pixel: both broadcast."""
        if self.rng.random() < 0.5:
            return self.combine(source, self.conv(source, 1, keep_size=True))
        return self.combine(
            source, self.network.conv(self.network.global_average(source), source.depth, Window((1, 1)))
        )

    def constant_operand(self, source):
        _, height, width, depth = source.value.shape
        shape = self.rng.choice([(), (depth,), (1, 1, width, 1), (1, height, 1, depth), source.value.shape])
        values = np.array([self.rng.randint(-60, 127) for _ in range(math.prod(shape))], np.int8).reshape(shape)
        constant = self.builder.constant(values, max(float(source.real.std()), 1e-3) / 100, -80)
        return self.combine(source, Feature(constant, values.astype(np.float32) + 80))

    def reshape(self, source):
        _, height, width, depth = source.value.shape
        shapes = [
            (width, height, depth),
            (height, depth, width),
            (height * width, 1, depth),
            (1, height * width, depth),
        ]
        return self.network.reshape(source, self.rng.choice(shapes))

    def classifier(self, source):
        if math.prod(source.value.shape) > 1000:
            source = self.network.global_average(source)
        logits = self.network.reshape(source, [math.prod(source.value.shape)])
        for activation in self.rng.choice([["NONE"], ["RELU", "NONE"]]):
            logits = self.network.dense(logits, self.rng.choice([4, 10, 33]), activation)
        return replace(logits, value=self.builder.softmax(logits.value)) if self.rng.random() < 0.5 else logits

    def cpu_operator(self, source):
        if source.depth < 8:
            source = self.conv(source, 8)
        value = self.builder.operator("L2_NORMALIZATION", [source.value], scale=1 / 128, zero_point=0)
        return quantised(value, source.real / np.maximum(np.linalg.norm(source.real, axis=-1, keepdims=True), 1e-9))

    def concatenate(self, source):
        """The reference kernel wants all inputs quantised alike, so the parts come from operators that keep it."""
        axis = self.rng.choice([3, 3, 3, 1, 2])
        parts = [source, self.slice(source, axes=[axis])]
        if self.rng.random() < 0.6:
            maxima = self.builder.pool("MAX_POOL_2D", source.value, 3, padding="SAME")
            parts.append(Feature(maxima, np.max(list(Window((3, 3)).views(source.probes + 255)), axis=0) - 255))
        self.rng.shuffle(parts)
        probes = np.concatenate([part.probes for part in parts], axis)
        values = [part.value for part in parts]
        return Feature(self.builder.operator("CONCATENATION", values, (1, *probes.shape[1:]), axis=axis), probes)

    def pad(self, source):
        amounts = [[0, 0], *([self.rng.randint(0, 2), self.rng.randint(0, 2)] for _ in range(2)), [0, 0]]
        amounts[3][self.rng.randint(0, 1)] = self.rng.choice([0, 0, 0, 3])
        probes = np.pad(source.probes, amounts)
        return Feature(self.builder.operator("PAD", [source.value, amounts], (1, *probes.shape[1:])), probes)

    def slice(self, source, axes=None):
        begin, end = [0] * 4, list(source.value.shape)
        for axis in axes or self.rng.sample([1, 2, 3], self.rng.randint(1, 3)):
            begin[axis] = self.rng.randint(0, end[axis] // 2)
            end[axis] -= self.rng.randint(0, (end[axis] - begin[axis]) // 2)
        probes = source.probes[:, begin[1] : end[1], begin[2] : end[2], begin[3] : end[3]]
        shape = [1, *probes.shape[1:]]
        name, operands = self.rng.choice([("SLICE", [begin, shape]), ("STRIDED_SLICE", [begin, end, [1] * 4])])
        return Feature(self.builder.operator(name, [source.value, *operands], shape), probes)

    def table(self, source):
        name = self.rng.choice(list(TABLES))
        function, quantisation, options = TABLES[name]
        real = function(source.real)
        value = self.builder.operator(name, [source.value], **(quantisation or fitted_quantisation(real)), **options)
        return quantised(value, real)

    def resize(self, source):
        if 4 * math.prod(source.value.shape) > MOST_ELEMENTS:
            return self.pool(source)
        probes = source.probes.repeat(2, axis=1).repeat(2, axis=2)
        size = list(probes.shape[1:3])
        value = self.builder.operator("RESIZE_NEAREST_NEIGHBOR", [source.value, size], (1, *probes.shape[1:]))
        return Feature(value, probes)
