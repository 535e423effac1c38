"""The modes that Vela's streams seldom or never use, against plain arithmetic."""

import math
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from compiler.npu.u55_u65.registers import PoolMode
from compiler.simulator.execution import arithmetic
from compiler.simulator.execution.scaling import Rounding, scale
from tests.support.commands.streams import (
    GLOBAL_SCALE,
    NATURAL,
    TRUNCATE,
    Map,
    conv,
    dma,
    elementwise,
    pool,
    run_stream,
)

VALUES = np.random.default_rng(0).integers(-128, 128, (4, 4, 16), dtype=np.int8)
A, B = Map(0), Map(4096)


def result(command, output, written=None, **options):
    outcome = run_stream(command, written=written or {0: VALUES}, **options)
    assert outcome.faults == []
    return outcome.values(output)


def rounded(value, multiplier, shift, rounding):
    exact = Fraction(value * multiplier, 1 << shift)
    if rounding is Rounding.TRUNCATE:
        return math.trunc(exact)
    if rounding is Rounding.NATURAL or shift <= 31:
        return math.floor(exact + Fraction(1, 2))
    # As TensorFlow Lite does it: the high half rounds halves up, and the shift rounds them away from zero.
    second = Fraction((value * multiplier + (1 << 30)) >> 31, 1 << (shift - 31))
    return int(math.copysign(1, second)) * math.floor(abs(second) + Fraction(1, 2))


@settings(max_examples=500)
@given(
    st.integers(-(2**40), 2**40),
    st.integers(0, 2**32 - 1),
    st.integers(0, 63),
    st.sampled_from([Rounding.DOUBLE, Rounding.TRUNCATE, Rounding.NATURAL]),
)
def test_scaling_is_exact_beyond_64_bits(value, multiplier, shift, rounding):
    expected = max(-(2**62), min(2**62, rounded(value, multiplier, shift, rounding)))
    for factors in ((multiplier, shift), np.array([[multiplier], [shift]])):
        assert scale(np.array([value]), *factors, rounding).clip(-(2**62), 2**62).tolist() == [expected]


@pytest.mark.parametrize(
    ("bits", "expected"), [(TRUNCATE, np.trunc(VALUES / 2)), (NATURAL, np.floor(VALUES / 2 + 0.5))]
)
def test_rounding_modes(bits, expected):
    assert np.array_equal(result(pool(A, B, output_bits=GLOBAL_SCALE | bits, OFM_SCALE=1 << 32 | 1), B), expected)


def test_four_tiles_rotate_a_map():
    tiles = {"IFM_WIDTH0_M1": 0, "IFM_HEIGHT0_M1": 1, "IFM_HEIGHT1_M1": 1}
    tiles |= {"IFM_BASE0": 128 + 48, "IFM_BASE1": 128, "IFM_BASE2": 48, "IFM_BASE3": 0}
    assert np.array_equal(result(pool(A, B, **tiles), B), np.roll(VALUES, (2, 1), axis=(0, 1)))


def test_a_second_input_may_wrap():
    command = elementwise("MAX", A, A, B, IFM2_BASE0=192, IFM2_HEIGHT0_M1=0, IFM2_BASE2=0)
    assert np.array_equal(result(command, B), np.maximum(VALUES, np.roll(VALUES, 1, axis=0)))


def test_a_negative_stride_reverses_an_axis():
    assert np.array_equal(result(pool(A, B, OFM_BASE0=4096 + 192, OFM_STRIDE_Y=-64), B), VALUES[::-1])


def test_a_pool_may_take_scale_records():
    records = b"".join(channel.to_bytes(5, "little") + (2).to_bytes(4, "little") + b"\0" for channel in range(16))
    wide = Map(4096, dtype="int16")
    command = pool(A, wide, output_bits=0, SCALE_REGION=0, SCALE_BASE=0, SCALE_LENGTH=160)
    assert np.array_equal(result(command, wide, constants=records), 2 * (VALUES + np.arange(16)))


def test_a_forced_clip_range_gives_a_wide_output_its_zero_point_and_clamp():
    wide = Map(4096, dtype="int32")
    settings = {"OFM_ZERO_POINT": 100, "ACTIVATION_MIN": 0, "ACTIVATION_MAX": 200}
    assert np.array_equal(result(pool(A, wide, **settings), wide), VALUES)
    assert np.array_equal(result(pool(A, wide, ACTIVATION=2 << 12, **settings), wide), (VALUES + 100.0).clip(0, 200))


@pytest.mark.parametrize(
    ("mode", "operand", "expected"),
    [
        ("CLZ", None, [32, 31, 0, 1]),
        ("ABS", None, [0, 1, 5, 2**30]),
        ("SHL", 2, [0, 4, -20, 2**31 - 1]),
        ("SHR", 1, [0, 1, -2, 2**29]),
        ("MIN", 1, [0, 1, -5, 1]),
        ("MUL", -3, [0, -3, 15, -(2**31)]),
    ],
)
def test_wide_elementwise_modes(mode, operand, expected):
    source, small, output = Map(0, (1, 1, 4), "int32"), Map(64, (1, 1, 1), "int32"), Map(128, (1, 1, 4), "int32")
    written = {0: np.int32([0, 1, -5, 2**30]), 64: np.int32([operand or 0])}
    command = elementwise(mode, source, operand and small, output, GLOBAL_SCALE | NATURAL, OFM_SCALE=12345)
    assert result(command, output, written).ravel().tolist() == expected


def test_results_that_nobody_knows_are_faults():
    wide, written = Map(0, (1, 1, 2), "int32"), {0: np.int32([2**30, 2**30])}
    for command in (
        pool(wide, Map(64, (1, 1, 1), "int32"), PoolMode.REDUCE_SUM),
        elementwise("SHR", wide, wide, Map(64, (1, 1, 2), "int32")),
    ):
        assert run_stream(command, written=written).kinds == ["undefined_result"]


def test_a_u65_gathers_rows():
    command = dma(0, 4096, 16, source_region=0x201, DMA0_SIZE0=4, DMA0_SKIP0=48)
    assert np.array_equal(result(command, Map(4096, (4, 1, 16)), accelerator="u65-256"), VALUES[:, :1])


def test_sums_beyond_single_precision_are_exact():
    values, weights = np.full((1, 1, 1023), 255, np.uint8), np.full((1, 1, 1, 1023), 255, np.int16)
    output = Map(4096, (1, 1, 1), "int32")
    command, constants = conv(Map(0, values.shape, "uint8"), output, weights)
    assert result(command, output, {0: values}, constants=constants).item() == 1023 * 255 * 255


@pytest.mark.parametrize("upscale", [1, 2])
@pytest.mark.parametrize("band_elements", [1, 1 << 16])
def test_an_upscaled_convolution_is_the_same_in_any_bands(monkeypatch, upscale, band_elements):
    monkeypatch.setattr(arithmetic, "_BAND_ELEMENTS", band_elements)
    weights = np.random.default_rng(1).integers(-127, 128, (2, 3, 2, 16), dtype=np.int16)
    plane = np.kron(VALUES - 3.0, np.array([[1, 1], [1, 1]] if upscale == 1 else [[1, 0], [0, 0]])[..., None])
    padded = np.pad(plane[:7], ((1, 2), (1, 0), (0, 0)))
    expected = np.einsum("yxcij,oijc->yxo", np.lib.stride_tricks.sliding_window_view(padded, (3, 2), (0, 1)), weights)
    output = Map(4096, expected.shape, "int32")
    pads = {"IFM_PAD_TOP": 1, "IFM_PAD_BOTTOM": 2, "IFM_PAD_LEFT": 1}
    command, constants = conv(A, output, weights, IFM_UPSCALE=upscale, IFM_ZERO_POINT=3, **pads)
    assert np.array_equal(result(command, output, constants=constants), expected)
