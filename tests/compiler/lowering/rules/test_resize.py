import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from compiler.formats.tflite.builder import ModelBuilder
from compiler.lowering.rules import resize
from tests.support.graphs.passes import assert_lowers_exactly, cpu_reasons, lowered_graph

NEAREST, BILINEAR = "RESIZE_NEAREST_NEIGHBOR", "RESIZE_BILINEAR"
MODES = {"plain": {}, "corners": {"align_corners": True}, "centres": {"half_pixel_centers": True}}
SIDES = st.tuples(st.integers(1, 9), st.integers(1, 9))


def resized(name, plane, size, mode="plain", dtype="int8", batch=1, depth=5):
    model = ModelBuilder()
    source = model.input((batch, *plane, depth), dtype, 0.1, 0 if dtype == "int16" else 7)
    return model.to_bytes(model.operator(name, [source, np.int32(size)], (batch, *size, depth), **MODES[mode]))


@pytest.mark.parametrize(
    ("rewrite", "name", "plane", "size", "mode"),
    [
        (resize.repeat_by_upscaling, NEAREST, (3, 5), (6, 10), "centres"),
        (resize.repeat_by_upscaling, NEAREST, (3, 2), (24, 16), "plain"),
        (resize.pick_nearest, NEAREST, (3, 5), (5, 9), "corners"),
        (resize.pick_nearest, NEAREST, (1, 1), (4, 4), "plain"),
        (resize.pick_whole_pixels, BILINEAR, (1, 1), (7, 3), "centres"),
        (resize.pick_whole_pixels, BILINEAR, (8, 6), (2, 3), "plain"),
        (resize.interpolate_by_box, BILINEAR, (3, 5), (6, 10), "plain"),
        (resize.interpolate_by_box, BILINEAR, (3, 4), (9, 13), "corners"),
        (resize.interpolate_by_box, BILINEAR, (3, 2), (24, 16), "plain"),
        (resize.double_by_kernel, BILINEAR, (3, 5), (6, 10), "centres"),
        (resize.interpolate_by_phases, BILINEAR, (3, 4), (12, 16), "centres"),
        (resize.interpolate_by_phases, BILINEAR, (2, 6), (2, 24), "plain"),
        (resize.interpolate_by_phases, BILINEAR, (12, 10), (3, 8), "centres"),
        (resize.interpolate_by_axes, BILINEAR, (2, 3), (32, 48), "centres"),
    ],
)
def test_each_way_to_resize(rewrite, name, plane, size, mode):
    for seed, dtype in enumerate(("int8", "uint8", "int16")):
        assert_lowers_exactly(resized(name, plane, size, mode, dtype), rewrite=rewrite, seed=seed)


@settings(max_examples=20)
@given(st.sampled_from([NEAREST, BILINEAR]), SIDES, st.data(), st.sampled_from(list(MODES)), st.integers(1, 2))
def test_int8_is_exact_at_any_size(name, plane, data, mode, batch):
    size = [data.draw(st.integers(1, 20) | st.sampled_from([2 * side, 4 * side, 2 * side - 1])) for side in plane]
    assert_lowers_exactly(resized(name, plane, size, mode, batch=batch, depth=data.draw(st.sampled_from([1, 3, 17]))))


@pytest.mark.parametrize("dtype", ["uint8", "int16"])
def test_other_types_need_binary_fractions(dtype):
    assert "4x4 to 7x7" in cpu_reasons(lowered_graph(resized(BILINEAR, (4, 4), (7, 7), dtype=dtype)))[0]
