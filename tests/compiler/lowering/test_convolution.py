import numpy as np
import pytest

from compiler.lowering.rules import convolution, pooling, windows
from tests.support.graphs.passes import RandomModel, npu_passes, seeded

ACTIVATIONS = ("NONE", "RELU", "RELU6", "RELU_N1_TO_1")


def window_options(m, strides=(1, 3), dilations=(1, 2)):
    return {
        "stride": m.sizes(2, *strides),
        "dilation": m.sizes(2, *dilations),
        "padding": m.pick("SAME", "VALID"),
        "activation": m.pick(*ACTIVATIONS),
    }


def pool_options(m, strides=(1, 3)):
    return {name: value for name, value in window_options(m, strides).items() if name != "dilation"}


@seeded
def test_convolution(seed):
    m = RandomModel(seed)
    data = m.data((m.pick(1, 1, 2), *m.sizes(2, 7, 15), m.size(1, 40)))
    output = m.layer(data, m.size(1, 40), m.sizes(2, 1, 4), **window_options(m))
    m.check(output, rewrite=convolution.scale_layer, passes=data.shape[0])


@seeded
def test_grouped_convolution(seed):
    m = RandomModel(seed, ("int8", "int16"))
    groups = m.size(2, 6)
    data = m.data((1, *m.sizes(2, 5, 9), groups * m.size(1, 12)))
    output = m.layer(data, groups * m.size(1, 5), m.sizes(2, 1, 3), groups=groups, **window_options(m))
    m.check(output, rewrite=convolution.convolve_by_groups, passes=groups)


@seeded
def test_depthwise(seed):
    m = RandomModel(seed)
    data = m.data((1, *m.sizes(2, 7, 15), m.size(1, 40)))
    output = m.layer(data, data.shape[3], m.sizes(2, 1, 4), depthwise=True, **window_options(m))
    m.check(output, rewrite=convolution.native_depthwise, passes=1)


@seeded
def test_depth_multiplier(seed):
    m = RandomModel(seed)
    data = m.data((1, *m.sizes(2, 5, 9), m.size(1, 20)))
    output = m.layer(data, data.shape[3] * m.size(2, 4), m.sizes(2, 1, 3), depthwise=True, **window_options(m))
    m.check(output, rewrite=convolution.convolve_by_groups, passes=2)


@pytest.mark.parametrize("dtype", ["int8", "int16"])
@pytest.mark.parametrize("name", ["CONV_2D", "FULLY_CONNECTED"])
@pytest.mark.parametrize("bias", [None, "int32"])
def test_missing_or_narrow_bias(dtype, name, bias):
    m = RandomModel(0, (dtype,))
    data, shape = m.data((1, 9, 9, 7)), (11, 1, 1, 7) if name == "CONV_2D" else (11, 7)
    options = {"stride_h": 1, "stride_w": 1} if name == "CONV_2D" else {"keep_num_dims": True}
    biases = bias and m.constant(m.values(11, "int16").astype(bias), data.scale * 0.003)
    operands = [data, m.constant(m.values(shape, "int8"), 0.003), biases]
    m.check(m.operator(name, operands, (1, 9, 9, 11), **m.quantisation(), **options), passes=1)


def dense(m, data, depth, **options):
    units = m.size(1, 30)
    options |= m.quantisation() | {"weight_zero_point": 128 * (m.dtype == np.uint8)}
    return m.fully_connected(data, *m.filters((units, depth), units), activation=m.pick(*ACTIVATIONS), **options)


@seeded
def test_fully_connected(seed):
    m = RandomModel(seed)
    data = m.data(m.sizes(m.size(2, 4), 1, 7))
    flattens = m.pick(True, False)
    output = dense(m, data, int(np.prod(data.shape[-1 - flattens :])), keep_num_dims=not flattens)
    m.check(output, rewrite=convolution.fully_connected_as_conv, passes=1)


@pytest.mark.parametrize("dtype", ["int8", "uint8", "int16"])
@pytest.mark.parametrize("name", ["CONV_2D", "FULLY_CONNECTED"])
def test_rounding_over_many_outputs(dtype, name):
    m = RandomModel(3, (dtype,))
    data, weights = m.data((1, 100, 80, 4)), m.values((16, 1, 1, 4), "uint8" if dtype == "uint8" else "int8")
    layer, weights = (m.conv, weights) if name == "CONV_2D" else (m.fully_connected, weights.reshape(16, 4))
    options = m.quantisation() | {"weight_zero_point": 128 * (dtype == "uint8")}
    m.check(layer(data, weights, 0.0037, np.zeros(16, "int32"), **options))


def test_fully_connected_with_more_inputs_than_channels():
    m = RandomModel(0)
    weights = m.rng.integers(-20, 21, (2, 70_002)).astype("int8")
    output = m.fully_connected(m.data((1, 70_002)), weights, 1e-4, **m.quantisation())
    m.check(output, rewrite=convolution.fold_long_rows, passes=1)


@seeded
@pytest.mark.parametrize("depthwise", [False, True])
def test_taps_that_see_only_padding_are_dropped(seed, depthwise):
    m = RandomModel(seed)
    data, options = m.data((1, 1, m.size(1, 3), 4)), m.pick({"dilation": 2}, {"stride": 2}, {})
    graph = m.check(m.layer(data, 4, (m.size(3, 9), 7), depthwise=depthwise, **options), rewrite=windows.drop_idle_taps)
    assert npu_passes(graph)[0].window.y.taps == 1


def transposed(m, strides):
    data, kernel, depth = m.data((1, *m.sizes(2, 1, 6), m.size(1, 12))), m.sizes(2, 1, 5), m.size(1, 12)
    padding = m.pick("SAME", "VALID")
    sizes = [
        size * stride - m.size(0, stride - 1)
        if padding == "SAME"
        else (size - 1) * stride + taps + m.size(0, stride - 1)
        for size, stride, taps in zip(data.shape[1:3], strides, kernel, strict=True)
    ]
    weights, scales, bias = m.filters((depth, *kernel, data.shape[3]), depth)
    operands = [
        m.constant([1, *sizes, depth]),
        m.constant(weights, scales, 128 * (m.dtype == np.uint8)),
        data,
        m.constant(bias.astype("int64" if m.dtype == np.int16 else "int32"), np.multiply(scales, data.scale)),
    ]
    options = {"padding": padding, "stride_h": strides[0], "stride_w": strides[1]}
    return m.operator("TRANSPOSE_CONV", operands, (1, *sizes, depth), dtype=m.dtype, **m.quantisation(), **options)


@seeded
def test_transposed_convolution_with_stride_two(seed):
    m = RandomModel(seed)
    m.check(transposed(m, (2, 2)), rewrite=convolution.transpose_by_upscaling, passes=1)


@seeded
@pytest.mark.parametrize(("sides", "strides"), [((1, 5), (1, 2)), ((6, 1), (3, 1)), ((3, 4), (3, 4))])
def test_thin_transposed_convolution(seed, sides, strides):
    m = RandomModel(seed, ("int8", "int16"))
    data, kernel, depth = m.data((1, *sides, 5)), m.sizes(2, 1, 6), m.size(1, 3)
    shape = (1, sides[0] * strides[0], sides[1] * strides[1], depth)
    weights, scales, bias = m.filters((depth, *kernel, 5), depth)
    biases = m.constant(bias.astype("int64" if m.dtype == np.int16 else "int32"), np.multiply(scales, data.scale))
    operands = [m.constant(list(shape)), m.constant(weights, scales), data, biases]
    options = {"padding": "SAME", "stride_h": strides[0], "stride_w": strides[1], **m.quantisation()}
    output = m.operator("TRANSPOSE_CONV", operands, shape, dtype=m.dtype, **options)
    m.check(output, rewrite=convolution.interleave_thin_phases)


@seeded
@pytest.mark.parametrize("strides", [(1, 1), (1, 2), (3, 4)])
def test_transposed_convolution_with_other_strides(seed, strides):
    m = RandomModel(seed)
    m.check(transposed(m, strides), rewrite=convolution.transpose_by_phases)


@seeded
@pytest.mark.parametrize(
    ("name", "rewrite"), [("MAX_POOL_2D", pooling.native_max_pool), ("AVERAGE_POOL_2D", pooling.native_average_pool)]
)
def test_pool(seed, name, rewrite):
    m = RandomModel(seed)
    data = m.data((1, *m.sizes(2, 8, 17), m.size(1, 20)))
    m.check(m.pool(name, data, m.sizes(2, 1, 8), **pool_options(m)), rewrite=rewrite, passes=1)


@seeded
def test_window_that_never_moves(seed):
    m = RandomModel(seed)
    data = m.data((1, *m.sizes(2, 4, 30), m.size()))
    output = m.pool("AVERAGE_POOL_2D", data, m.pick(data.shape[1:3], 1), stride=data.shape[1:3])
    m.check(output, rewrite=windows.drop_idle_steps, passes=1)


@seeded
def test_long_stride_of_a_single_tap(seed):
    m = RandomModel(seed)
    data = m.data((1, *m.sizes(2, 12, 20), m.size()))
    output = m.layer(data, m.size(), (1, m.pick(1, 3)), stride=(m.size(4, 7), m.size(1, 3)))
    m.check(output, rewrite=windows.stride_by_view, passes=1)


@seeded
def test_wide_dilation(seed):
    m = RandomModel(seed)
    data = m.data((1, *m.sizes(2, 15, 20), m.size()))
    output = m.layer(
        data, data.shape[3], m.sizes(2, 2, 3), depthwise=m.pick(True, False), **window_options(m, (1, 3), (3, 6))
    )
    m.check(output, rewrite=windows.dilate_with_zeros, passes=1)


@seeded
@pytest.mark.parametrize("name", ["CONV_2D", "DEPTHWISE_CONV_2D", "MAX_POOL_2D", "AVERAGE_POOL_2D"])
def test_long_strides(seed, name):
    m = RandomModel(seed)
    data, kernel = m.data((1, *m.sizes(2, 14, 20), m.size())), m.sizes(2, 2, 6)
    if "CONV" in name:
        output = m.layer(data, data.shape[3], kernel, depthwise="DEPTH" in name, **window_options(m, (4, 6), (1, 1)))
    else:
        output = m.pool(name, data, kernel, **pool_options(m, (4, 6)) | ({"padding": "VALID"} if "AV" in name else {}))
    m.check(output, rewrite=windows.unfold_windows)


def test_dilation_beyond_the_tallest_kernel():
    m = RandomModel(0)
    m.check(m.layer(m.data((1, 90, 2, 5)), 7, (3, 1), dilation=(64, 1)), rewrite=windows.unfold_windows)
