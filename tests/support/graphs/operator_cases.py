"""One-operator models with random quantisation, for every kind of arithmetic that Micro has."""

import math

from tests.support.graphs.passes import RandomModel

SHAPE = (1, 32, 32, 16)


def _free(m):
    """Half of the seeds have round scales, whose results fall on ties."""
    quantisation = m.quantisation(10 ** m.rng.uniform(-0.3, 1.7))
    if m.seed // 2 % 2:
        quantisation["scale"] = m.pick(1, 1, 1.5, 1.25) * 2.0 ** round(math.log2(quantisation["scale"]))
    return quantisation


def _data(m, shape=SHAPE):
    return m.input(shape, m.dtype, **_free(m))


def _unary(name, **options):
    return lambda m: m.operator(name, [_data(m)], **_free(m), **options)


def _binary(name):
    return lambda m: m.operator(name, [_data(m), _data(m, m.pick(SHAPE, SHAPE[-1:]))], **_free(m))


def _fixed(name, narrow, **options):
    """With the output's quantisation that the operator demands. `narrow` is that of int8."""

    def build(m):
        scale, zero_point = narrow if m.dtype.itemsize == 1 else (2**-15, 0)
        return m.operator(name, [_data(m)], scale=scale, zero_point=zero_point, **options)

    return build


def _reduction(name):
    def build(m):
        axes = m.pick([1, 2], [3], [1])
        shape = [1 if axis in axes else size for axis, size in enumerate(SHAPE)]
        return m.operator(name, [_data(m), axes], shape, keep_dims=True, **m.pick({}, _free(m)))

    return build


def _transposed_convolution(m):
    data, weights = _data(m), m.constant(m.values((8, 3, 3, 16), "int8"), m.rng.uniform(0.001, 0.002, 8))
    options = {"padding": "SAME", "stride_h": 2, "stride_w": 2}
    return m.operator(
        "TRANSPOSE_CONV", [[1, 64, 64, 8], weights, data], (1, 64, 64, 8), dtype=m.dtype, **_free(m), **options
    )


def _resized(m):
    size, centred = m.sizes(2, 8, 70), m.pick(True, False)
    return m.operator("RESIZE_BILINEAR", [_data(m), list(size)], (1, *size, 16), half_pixel_centers=centred)


def _round_trip(m):
    return m.operator("QUANTIZE", [m.operator("DEQUANTIZE", [_data(m)], dtype="float32")], dtype=m.dtype, **_free(m))


CASES = {
    **{name: _unary(name) for name in ("ABS", "ELU", "HARD_SWISH", "QUANTIZE", "RELU", "RELU6")},
    **{name: _binary(name) for name in ("ADD", "MUL", "PRELU", "SQUARED_DIFFERENCE", "SUB")},
    **{name: _reduction(name) for name in ("MEAN", "SUM")},
    "AVERAGE_POOL_2D": lambda m: m.pool("AVERAGE_POOL_2D", _data(m), m.sizes(2, 1, 6), padding="SAME"),
    "BATCH_MATMUL": lambda m: m.operator(
        "BATCH_MATMUL", [_data(m, (2, 64, 8)), _data(m, (2, 8, 64))], (2, 64, 64), **m.quantisation(200)
    ),
    "CONV_2D": lambda m: m.layer(m.data(SHAPE), 16, (3, 3), stride=m.size(1, 2)),
    "DEQUANTIZE": _round_trip,
    "L2_NORMALIZATION": _fixed("L2_NORMALIZATION", (2**-7, 0)),
    "LEAKY_RELU": _unary("LEAKY_RELU", alpha=0.17),
    "LOGISTIC": _fixed("LOGISTIC", (2**-8, -128)),
    "LOG_SOFTMAX": _fixed("LOG_SOFTMAX", (2**-4, 127)),
    "RESIZE_BILINEAR": _resized,
    "RSQRT": lambda m: m.operator("RSQRT", [m.input(SHAPE, "int8", _free(m)["scale"], -128)], **_free(m)),
    "SOFTMAX": _fixed("SOFTMAX", (2**-8, -128), beta=1.0),
    "TANH": _fixed("TANH", (2**-7, 0)),
    "TRANSPOSE_CONV": _transposed_convolution,
}


def operator_case(name, seed):
    model = RandomModel(seed, ("int8", "int16"))
    return model.to_bytes(CASES[name](model))
