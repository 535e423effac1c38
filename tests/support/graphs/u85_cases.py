"""Small seeded models that make Vela use what the Ethos-U85 adds, and the far corners of its weight order."""

import numpy as np

from tests.support.graphs.passes import RandomModel


def _map(m, most=20, depth=40):
    return m.data((1, *m.sizes(2, 2, most), m.size(1, depth)))


def _conv(m, data=None, channels=None):
    data = _map(m) if data is None else data
    return m.layer(data, channels or m.size(1, 40), m.sizes(2, 1, 3), padding="SAME")


def _window(m, depthwise):
    """Several sub-kernels, stride phases and dilation."""
    data = m.data((1, *m.sizes(2, 12, 24), m.size(1, 70)))
    shape = m.pick({"stride": m.sizes(2, 1, 3)}, {"dilation": m.sizes(2, 1, 2)})
    channels = data.shape[3] if depthwise else m.size(1, 70)
    return m.layer(data, channels, m.sizes(2, 1, 11), depthwise=depthwise, padding="SAME", **shape)


def _filtered(m, change):
    """Deep enough for several slices and depth blocks."""
    data, channels = m.data((1, *m.sizes(2, 4, 24), 4 * m.size(1, 50))), m.size(1, 200)
    weights, scales, bias = m.filters((channels, *m.pick((1, 1), (1, 1), (3, 3), (2, 3)), data.shape[3]), channels)
    return m.conv(data, change(weights), scales, bias, padding="SAME", **m.quantisation())


def _sparse(m):
    def pruned(weights):
        ranks = m.rng.random((weights.size // 4, 4)).argsort(axis=1)
        return np.where(ranks.reshape(weights.shape) < 2, weights, np.int8(0))

    return _filtered(m, pruned)


def _clustered(m):
    levels = np.append(m.rng.integers(-127, 128, m.pick(3, 15)), 0).astype(np.int8)
    return _filtered(m, lambda weights: m.rng.choice(levels, weights.shape))


def _chain(m):
    value = m.pick(_conv, _map, lambda m: m.pool("MAX_POOL_2D", _map(m), (2, 2)))(m)
    for _ in range(m.size(1, 4)):
        other = m.pick(m.data, m.known)([m.pick(size, size, 1) for size in value.shape])
        operands = m.pick([value, other], [other, value])
        value = m.operator(m.pick("ADD", "SUB"), operands, value.shape, **m.quantisation(16))
    return value


def _resize(m, name):
    data, factor = _map(m, 12), m.pick(2, 4, 8)
    option = m.pick(None, "align_corners", "half_pixel_centers")
    size = [(side - 1) * factor + 1 if option == "align_corners" else side * factor for side in data.shape[1:3]]
    return m.operator(name, [data, size], (1, *size, data.shape[3]), **({option: True} if option else {}))


def _arg_max(m):
    data = m.input((1, *m.sizes(3, 2, 20)), "int8", **m.quantisation(8, "int8"))
    axis, dtype = m.size(1, 3), m.pick("int32", "int64")
    shape = [size for number, size in enumerate(data.shape) if number != axis]
    output = m.tensor(shape, dtype)
    m.append("ARG_MAX", [data, np.int32(axis)], [output], output_type=2 if dtype == "int32" else 4)
    return output


def _matmul(m):
    batches, (rows, inner, columns) = m.size(1, 3), m.sizes(3, 1, 150)
    operands = [m.data((batches, rows, inner)), m.data((batches, inner, columns))]
    return m.operator("BATCH_MATMUL", operands, (batches, rows, columns), **m.quantisation(400))


def _transpose(m):
    data, order = m.pick(_conv, _map)(m), [0, *map(int, 1 + m.rng.permutation(3))]
    return _conv(m, m.operator("TRANSPOSE", [data, order], [data.shape[axis] for axis in order]))


def _wide_transpose(m):
    data, order = m.input(m.sizes(3, 2, 20), "int32"), list(map(int, m.rng.permutation(3)))
    return m.operator("TRANSPOSE", [data, order], [data.shape[axis] for axis in order])


def _truth(m, name, operands):
    output = m.tensor(operands[0].shape, "bool")
    m.append(name, operands, [output])
    return output


def _comparison(m, data=None):
    data = m.input(m.sizes(4, 1, 9), "int8", **m.quantisation(2, "int8")) if data is None else data
    name = m.pick("EQUAL", "NOT_EQUAL", "GREATER", "GREATER_EQUAL", "LESS", "LESS_EQUAL")
    return _truth(m, name, [data, m.input(data.shape, "int8", **m.quantisation(2, "int8"))])


def _logic(m):
    data = m.input(m.sizes(4, 1, 9), "int8", **m.quantisation(2, "int8"))
    both = _truth(m, m.pick("LOGICAL_AND", "LOGICAL_OR"), [_comparison(m, data), _comparison(m, data)])
    return _truth(m, "LOGICAL_NOT", [both])


def _select(m):
    shape, quantisation = m.sizes(4, 1, 9), m.quantisation(2, "int8")
    left, right = (m.input(shape, "int8", **quantisation) for _ in range(2))
    return m.operator("SELECT_V2", [_comparison(m, left), left, right], dtype="int8", **quantisation)


def _divide(m):
    data = m.input(m.sizes(4, 1, 9), "int32")
    return m.operator("DIV", [data, m.rng.choice(np.array([-1000, -7, 2, 3, 99999], np.int32), data.shape)])


def _gather(m):
    data, axis = m.data(m.sizes(3, 2, 12)), m.size(0, 1)
    indices = m.rng.integers(0, data.shape[axis], (*data.shape[:axis], m.size(1, 9)))
    indices = indices.astype("int32" if axis else m.pick("int32", "int64"))  # Vela misplaces batches of int64
    return m.operator("GATHER", [data, indices], (*indices.shape, *data.shape[axis + 1 :]), axis=axis, batch_dims=axis)


def _extreme(m):
    data, axis = _map(m), m.size(1, 3)
    shape = [1 if number == axis else size for number, size in enumerate(data.shape)]
    return m.operator(m.pick("REDUCE_MIN", "REDUCE_MAX"), [data, [axis]], shape, keep_dims=True)


def _long_stride(m, is_pool):
    """With padding, Vela makes an operation of each tap, and keeps the accumulators between them."""
    data, kernel = m.data((1, *m.sizes(2, 10, 30), m.size(1, 16))), m.sizes(2, 3, 6)
    options = {"stride": m.sizes(2, 4, 5), "padding": "SAME"}
    return (
        m.pool("MAX_POOL_2D", data, kernel, **options) if is_pool else m.layer(data, m.size(1, 16), kernel, **options)
    )


CASES = {
    "large kernel": lambda m: _window(m, depthwise=False),
    "large depthwise kernel": lambda m: _window(m, depthwise=True),
    "deep layer": lambda m: _filtered(m, lambda weights: weights),
    "2:4 weights": _sparse,
    "few different weights": _clustered,
    "long stride": lambda m: _long_stride(m, is_pool=False),
    "long pooling stride": lambda m: _long_stride(m, is_pool=True),
    "chain": _chain,
    "bilinear resize": lambda m: _resize(m, "RESIZE_BILINEAR"),
    "nearest resize": lambda m: _resize(m, "RESIZE_NEAREST_NEIGHBOR"),
    "arg-max": _arg_max,
    "matrix product": _matmul,
    "transpose": _transpose,
    "32-bit transpose": _wide_transpose,
    "reverse": lambda m: _conv(m, m.operator("REVERSE_V2", [m.pick(_conv, _map)(m), [m.size(1, 3)]])),
    "comparison": _comparison,
    "logic": _logic,
    "select": _select,
    "divide": _divide,
    "gather": _gather,
    "minimum or maximum": _extreme,
}


def u85_case(name, seed):
    """Even seeds are int8 and odd ones int16."""
    model = RandomModel(seed, ("int8", "int16"))
    return model.to_bytes(CASES[name](model))
