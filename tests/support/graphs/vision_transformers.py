"""DeiT with seeded weights, as each of the usual converters spells it."""

from typing import NamedTuple

import numpy as np

from compiler.formats.tflite.builder import ModelBuilder, Value

SPELLINGS = ("keras", "torch", "torch_sums", "onnx", "unstacked", "unfolded")


class Traced(NamedTuple):
    """A tensor, with its real values for one input. They calibrate the quantisation."""

    value: Value
    real: np.ndarray


def fitted(real):
    lowest, highest = min(float(np.min(real)), 0), max(float(np.max(real)), 0)
    scale = (highest - lowest) / 255
    return {"scale": scale, "zero_point": round(-128 - lowest / scale)}


def deit(spelling, *, size=224, patch=16, depth=192, heads=3, layers=12):
    net = _Deit(spelling, depth, heads)
    tokens = net.embedded(size, patch)
    for _ in range(layers):
        tokens = net.binary("ADD", tokens, net.attention(net.layer_norm(tokens)))
        hidden = net.gelu(net.dense(net.layer_norm(tokens), 4 * depth))
        tokens = net.binary("ADD", tokens, net.dense(hidden, depth))
    return net.model.to_bytes(net.dense(net.pick(net.layer_norm(tokens), 1, 0), 100).value)


class _Deit:
    def __init__(self, spelling, depth, heads):
        self.model, self.random = ModelBuilder(), np.random.default_rng(0)
        self.spelling, self.depth, self.heads = spelling, depth, heads
        self.is_torch = spelling.startswith("torch")

    def constant(self, real, **quantisation):
        quantisation = quantisation or fitted(real)
        stored = np.clip(np.rint(np.divide(real, quantisation["scale"])) + quantisation["zero_point"], -128, 127)
        return Traced(self.model.constant(np.asarray(stored, np.int8), **quantisation), np.asarray(real))

    def moved(self, name, operands, real, **options):
        operands = [each.value if isinstance(each, Traced) else each for each in operands]
        return Traced(self.model.operator(name, operands, real.shape, **options), real)

    def computed(self, name, operands, real, **options):
        return self.moved(name, operands, real, **fitted(real), **options)

    def binary(self, name, *operands):
        first, second = (each if isinstance(each, Traced) else self.constant(each) for each in operands)
        function = {"ADD": np.add, "SUB": np.subtract, "MUL": np.multiply}.get(name, lambda a, b: (a - b) ** 2)
        return self.computed(name, [first, second], function(first.real, second.real))

    def reshape(self, data, *shape):
        real = data.real.reshape(shape)
        return Traced(self.model.reshape(data.value, real.shape), real)

    def transpose(self, data, *axes):
        return self.moved("TRANSPOSE", [data, list(axes)], data.real.transpose(axes))

    def pick(self, data, axis, index):
        real, at = data.real.take(index, axis), np.arange(data.real.ndim) == axis
        if self.spelling == "onnx":
            return self.moved("GATHER", [data, np.array(index, np.int32)], real, axis=axis)
        start, sizes = (at * index).astype(np.int32), np.where(at, 1, data.real.shape).astype(np.int32)
        if self.is_torch:
            return self.reshape(self.moved("SLICE", [data, start, sizes], np.expand_dims(real, axis)), *real.shape)
        bounds = [start, start + sizes, np.ones_like(start)]
        return self.moved("STRIDED_SLICE", [data, *bounds], real, shrink_axis_mask=1 << axis)

    def cut(self, name, operands, data, reals, **options):
        parts = [self.model.tensor(real.shape, "int8", data.value.scale, data.value.zero_point) for real in reals]
        self.model.append(name, operands, parts, **options)
        return list(map(Traced, parts, reals))

    def weights(self, *shape):
        stored = np.clip(np.rint(self.random.normal(0, 32, shape)), -127, 127).astype(np.int8)
        return stored, 1 / 32 / np.sqrt(stored[0].size)

    def dense(self, data, units):
        stored, scale = self.weights(units, data.real.shape[-1])
        real = data.real @ stored.T * scale
        if self.spelling == "onnx" and real.ndim > 2:
            product = self.computed("BATCH_MATMUL", [data, self.model.constant(stored.T.copy(), scale)], real)
            return self.binary("ADD", product, self.random.normal(0, 0.1, units))
        flat, bias = self.spelling == "unstacked", self.random.integers(-99, 99, units)
        value = self.model.fully_connected(data.value, stored, scale, bias, keep_num_dims=not flat, **fitted(real))
        return Traced(self.model.reshape(value, real.shape) if flat else value, real)

    def embedded(self, size, patch):
        real, side = self.random.uniform(-1, 1, (1, size, size, 3)), size // patch
        given = real.transpose(0, 3, 1, 2) if self.is_torch else real
        image = Traced(self.model.input(given.shape, **fitted(real)), given)
        image = self.transpose(image, 0, 2, 3, 1) if self.is_torch else image
        stored, scale = self.weights(self.depth, patch, patch, 3)
        patches = real.reshape(side, patch, side, -1).transpose(0, 2, 1, 3).reshape(1, side, side, -1)
        real = patches @ stored.reshape(self.depth, -1).T * scale
        tokens = Traced(
            self.model.conv(image.value, stored, scale, stride=patch, padding="VALID", **fitted(real)), real
        )
        if self.is_torch:
            tokens = self.transpose(self.reshape(self.transpose(tokens, 0, 3, 1, 2), 1, self.depth, -1), 0, 2, 1)
        else:
            tokens = self.reshape(tokens, 1, -1, self.depth)
        token = self.constant(self.random.normal(0, 0.5, (1, 1, self.depth)), **fitted(real))
        tokens = self.moved("CONCATENATION", [token, tokens], np.hstack([token.real, tokens.real]), axis=1)
        return self.binary("ADD", tokens, self.random.normal(0, 0.5, tokens.real.shape))

    def mean(self, data):
        if self.spelling == "torch_sums":
            total = self.computed("SUM", [data, [2]], data.real.sum(-1))
            return self.reshape(self.binary("MUL", total, 1 / self.depth), 1, -1, 1)
        return self.computed("MEAN", [data, [2]], data.real.mean(-1, keepdims=True), keep_dims=True)

    def as_batch_norm(self, data):
        """Keras 2 normalises the tokens as the channels of one image."""
        image = self.transpose(self.reshape(data, *data.real.shape, 1), 0, 2, 3, 1)
        mean = self.computed("MEAN", [image, [0, 1, 2]], image.real.mean((0, 1, 2)))
        squares = self.binary("SQUARED_DIFFERENCE", image, mean)
        variance = self.binary("ADD", self.computed("MEAN", [squares, [0, 1, 2]], squares.real.mean((0, 1, 2))), 1e-3)
        factor = self.computed("RSQRT", [variance], variance.real**-0.5)
        image = self.binary("SUB", self.binary("MUL", image, factor), self.binary("MUL", mean, factor))
        return self.reshape(self.transpose(image, 0, 3, 1, 2), *data.real.shape)

    def layer_norm(self, data):
        if self.spelling == "unstacked":
            gain, shift = self.random.normal([[1], [0]], 0.2, (2, self.depth))
            return self.binary("ADD", self.binary("MUL", self.as_batch_norm(data), gain), shift)
        mean, gain, shift = self.mean(data), *self.random.normal([[1], [0]], 0.2, (2, self.depth))
        centred = None if self.spelling == "keras" else self.binary("SUB", data, mean)
        if self.spelling in ("onnx", "torch_sums"):
            squares = self.binary("MUL", centred, centred)
        else:
            squares = self.binary("SQUARED_DIFFERENCE", data, mean)
        variance = self.binary("ADD", self.mean(squares), 1e-6)
        factor = self.computed("RSQRT", [variance], variance.real**-0.5)
        if centred:
            return self.binary("ADD", self.binary("MUL", self.binary("MUL", centred, factor), gain), shift)
        gains = self.binary("MUL", factor, gain)
        scaled = self.binary("MUL", data, gains)
        return self.binary("ADD", scaled, self.binary("SUB", shift, self.binary("MUL", mean, gains)))

    def gelu(self, data):
        if self.spelling != "onnx":
            return self.computed("GELU", [data], data.real / (1 + np.exp(-1.702 * data.real)))
        cubes = self.binary("MUL", self.binary("MUL", self.binary("MUL", data, data), data), 0.044715)
        inner = self.binary("MUL", self.binary("ADD", data, cubes), 0.79788)
        curve = self.moved("TANH", [inner], np.tanh(inner.real), scale=1 / 128, zero_point=0)
        return self.binary("MUL", self.binary("MUL", data, 0.5), self.binary("ADD", curve, 1.0))

    def queries_keys_values(self, data):
        """Each is [1, heads, tokens, depth of a head]."""
        fused, count = self.dense(data, 3 * self.depth), data.real.shape[1]
        if self.spelling == "keras":
            parts = self.cut(
                "SPLIT", [np.array(2, np.int32), fused.value], fused, np.split(fused.real, 3, 2), num_splits=3
            )
            return [self.transpose(self.reshape(part, 1, count, self.heads, -1), 0, 2, 1, 3) for part in parts]
        stacked = self.transpose(self.reshape(fused, 1, count, 3, self.heads, -1), 2, 0, 3, 1, 4)
        if self.spelling == "unstacked":
            return self.cut("UNPACK", [stacked.value], stacked, list(stacked.real), num=3, axis=0)
        return [self.pick(stacked, 0, index) for index in range(3)]

    def product(self, left, right, adj_y=False):
        real = left.real @ (right.real.swapaxes(-1, -2) if adj_y else right.real)
        if self.spelling != "unfolded":
            return self.computed("BATCH_MATMUL", [left, right], real, adj_y=adj_y)
        left, right = (self.reshape(each, *each.real.shape[1:]) for each in (left, right))
        parts = []
        for head in range(self.heads):
            operands = [self.pick(left, 0, head), self.transpose(self.pick(right, 0, head), 1, 0), None]
            parts.append(self.moved("FULLY_CONNECTED", operands, real[0, head], **fitted(real)))
        return self.reshape(self.moved("PACK", parts, real[0], values_count=self.heads, axis=0), *real.shape)

    def attention(self, data):
        queries, keys, values = self.queries_keys_values(data)
        shape, factor = queries.real.shape, queries.real.shape[-1] ** -0.5
        flipped = self.spelling == "keras"
        keys = keys if flipped else self.transpose(keys, 0, 1, 3, 2)
        if self.is_torch:
            queries, keys = (self.binary("MUL", each, factor**0.5) for each in (queries, keys))
            queries, keys, values = (self.reshape(each, *each.real.shape[1:]) for each in (queries, keys, values))
        elif self.spelling == "onnx":
            queries = self.binary("MUL", queries, factor)
        scores = self.product(queries, keys, flipped)
        real = scores.real
        if self.is_torch:
            scores = self.reshape(scores, 1, *real.shape)
        elif self.spelling != "onnx":
            scores = self.binary("MUL", scores, factor)
        powers = np.exp(scores.real)
        shares = Traced(self.model.softmax(scores.value), powers / powers.sum(-1, keepdims=True))
        shares = self.reshape(shares, *real.shape) if self.is_torch else shares
        mixed = self.product(shares, values)
        mixed = self.transpose(self.reshape(mixed, *shape) if self.is_torch else mixed, 0, 2, 1, 3)
        return self.dense(self.reshape(mixed, *data.real.shape), self.depth)
