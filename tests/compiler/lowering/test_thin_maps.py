import pytest

from tests.support.graphs.passes import RandomModel, npu_passes


@pytest.mark.parametrize("seed", range(12))
def test_a_thin_strided_convolution_folds_columns_into_channels(seed):
    model = RandomModel(seed)
    stride, kernel = model.pick(2, 3), (3, model.pick(3, 4, 5, 6))
    image = model.data((1, model.size(5, 12), stride * model.size(3, 6), model.pick(1, 2)))
    output = model.layer(image, model.size(), kernel, stride=(2, stride), padding=model.pick("SAME", "VALID"))
    (folded,) = npu_passes(model.check(output))
    assert (folded.window.x.stride, folded.ifm.shape.depth) == (1, image.shape[3] * stride)


def test_a_last_column_that_is_needed_prevents_the_fold():
    model = RandomModel(0)
    (kept,) = npu_passes(model.check(model.layer(model.data((1, 7, 7, 3)), 8, (3, 3), stride=(2, 2), padding="SAME")))
    assert kept.window.x.stride == 2


@pytest.mark.parametrize(("width", "depth"), [(16, 16), (5, 15), (17, 3)])
def test_a_thin_add_regroups_each_row(width, depth):
    model = RandomModel(0)
    shape = (1, 6, width, 3)
    output = model.operator("ADD", [model.data(shape), model.data(shape)], shape, **model.quantisation())
    (add,) = npu_passes(model.check(output))
    assert add.ofm.shape == (6, width * 3 // depth, depth)
