"""What Vela's programs leave out, against plain arithmetic."""

from fractions import Fraction
from math import floor, trunc

import numpy as np
import pytest

from compiler.npu.u85.decode.filters import decode_fast_weights
from compiler.npu.u85.registers import RoundingMode, Storage, TableFunction
from compiler.support.errors import StreamError
from tests.support.commands.streams import GLOBAL_SCALE, Map, dma, dma_wait
from tests.support.commands.u85_streams import (
    CLAMP_OFF,
    MICROBLOCK_2X2,
    NO_OUTPUT,
    chained,
    elementwise,
    pool,
    run_stream,
)

A, B, OUT = Map(0), Map(2048), Map(8192)
WIDE_A, WIDE_B, WIDE_OUT = (Map(each.address, dtype="int32") for each in (A, B, OUT))


def noise(feature_map, seed=0, most=None):
    limits = np.iinfo(feature_map.dtype)
    lowest, highest = (limits.min, limits.max) if most is None else (-most, most)
    return np.random.default_rng(seed).integers(lowest, highest, feature_map.shape, feature_map.dtype, endpoint=True)


def result(*commands, of=OUT, **options):
    outcome = run_stream(*commands, **options)
    assert not outcome.faults
    return outcome.values(of)


def half_up(value):
    return floor(value + Fraction(1, 2))


def half_away(value):
    return half_up(abs(value)) * (1 if value > 0 else -1)


@pytest.mark.parametrize(
    ("mode", "rounded"),
    [
        ("DOUBLE", lambda value: half_away(Fraction(half_up(2 * value), 2))),
        ("NATURAL", half_up),
        ("DOUBLE_UPWARDS", lambda value: half_up(Fraction(half_up(2 * value), 2))),
        ("AWAY_FROM_ZERO", half_away),
        ("TRUNCATE", trunc),
        ("FLOOR", floor),
    ],
)
def test_rounding(mode, rounded):
    """With 29 early bits and a shift of 3, double rounding goes to halves first."""
    values = noise(A)
    setting = (3 | 29 << 6 | RoundingMode[mode] << 13) << 32 | 3
    actual = result(pool(A, OUT, OFM_SCALE=setting), written={0: values})
    assert actual.ravel().tolist() == [rounded(Fraction(3 * value, 8)) for value in values.ravel().tolist()]


@pytest.mark.parametrize(
    ("mode", "function"),
    [("XOR", np.bitwise_xor), ("LSR", lambda a, b: (a.view(np.uint32) >> b.view(np.uint32)).view(np.int32))],
)
def test_bit_operations(mode, function):
    a, b = noise(WIDE_A), abs(noise(WIDE_B, 1, most=31))
    actual = result(elementwise(mode, WIDE_A, WIDE_B, WIDE_OUT), of=WIDE_OUT, written={0: a, B.address: b})
    assert np.array_equal(actual, function(a, b))


def test_an_unclamped_result_keeps_its_low_bits():
    a = noise(A)
    assert np.array_equal(result(elementwise("ADD", A, A, OUT, ACTIVATION=CLAMP_OFF), written={0: a}), a + a)


def test_a_32_bit_result_is_clamped_to_16_bits_unless_the_clamp_is_off():
    a = noise(WIDE_A, most=50_000)
    actual = result(elementwise("ABS", WIDE_A, None, WIDE_OUT, ACTIVATION=0), of=WIDE_OUT, written={0: a})
    assert np.array_equal(actual, np.minimum(abs(a), 32767))


def test_the_first_of_equals_wins_an_arg_max_along_the_height():
    a, out = noise(A, most=1), Map(OUT.address, (1, 4, 16), "int32")
    command = pool(A, out, "ARGMAX_Y", KERNEL_HEIGHT_M1=3, OFM_SCALE=(16 | RoundingMode.FLOOR << 13) << 32 | 1)
    assert np.array_equal(result(command, of=out, written={0: a})[0], a.argmax(axis=0))


def test_three_stacked_tiles():
    a = noise(A)
    tiles = {"IFM_HEIGHT0_M1": 0, "IFM_HEIGHT1_M1": 2, "IFM_BASE0": 512, "IFM_BASE1": 256, "IFM_BASE2": 0}
    command = pool(A, OUT, storages={"IFM": Storage.STACKED_TILES}, **tiles)
    assert np.array_equal(result(command, written={512: a[:1], 256: a[1:3], 0: a[3:]}), a)


def test_accumulators_are_loaded_kept_and_added_to():
    a, bias = noise(A), noise(WIDE_B, most=1 << 20)
    one_block = {"OFM_BLK_HEIGHT_M1": 3, "OFM_BLK_WIDTH_M1": 3}
    settings = {"storages": {"OFM": Storage.NONE}, "ACC_FORMAT": MICROBLOCK_2X2 | 2 << 4 | NO_OUTPUT}
    load = pool(A, WIDE_OUT, "NONE", ifm2=WIDE_B, **settings, **one_block)
    add = pool(A, WIDE_OUT, ACC_FORMAT=MICROBLOCK_2X2 | 1 << 4, **one_block)
    assert np.array_equal(result(load, add, of=WIDE_OUT, written={0: a, B.address: bias}), a + bias)


def test_a_kept_maximum_may_start_from_padding_alone():
    a, one_block = noise(A), {"OFM_BLK_HEIGHT_M1": 3, "OFM_BLK_WIDTH_M1": 3}
    settings = {"storages": {"OFM": Storage.NONE}, "ACC_FORMAT": MICROBLOCK_2X2 | NO_OUTPUT, "IFM_PAD_TOP": 1}
    above = pool(A, OUT, "MAX", **settings, **one_block)
    own = pool(A, OUT, "MAX", ACC_FORMAT=MICROBLOCK_2X2 | 1 << 4, **one_block)
    assert np.array_equal(result(above, own, written={0: a}), np.maximum(a, a[[0, 0, 1, 2]]))


def test_each_member_of_a_chain_narrows_its_result():
    a, b = noise(A), noise(B, 1)
    head = elementwise("ADD", A, B, Map(0), **chained("OFM"))
    last = elementwise("SUB", Map(0), B, OUT, **chained("IFM"))
    expected = ((a.astype(int) + b).clip(-128, 127) - b).clip(-128, 127)
    assert np.array_equal(result(head, last, written={0: a, B.address: b}), expected)


def looked_up(function, table, source, out, number=0):
    values = noise(source)
    limits = np.iinfo(source.dtype)
    settings = {"ACTIVATION": function | number << 5, "ACTIVATION_MIN": limits.min, "ACTIVATION_MAX": limits.max}
    commands = dma(0, number * table.nbytes, table.nbytes, 0, 0x103), dma_wait(), pool(source, out, **settings)
    return values.astype(int), result(*commands, of=out, written={0: values}, constants=table.tobytes())


def test_a_table_from_int8_to_int16():
    table = noise(Map(0, (256,), "int16"))
    values, actual = looked_up(TableFunction.INT8_TO_INT16, table, A, Map(OUT.address, dtype="int16"), number=3)
    assert np.array_equal(actual, table[values + 128])


def test_a_table_from_int16_to_int32():
    table = noise(Map(0, (512, 2), "int16"))
    values, actual = looked_up(TableFunction.INT16_TO_INT32, table, Map(0, dtype="int16"), WIDE_OUT)
    base, slope = np.moveaxis(table.astype(int)[values // 128 + 256], -1, 0)
    assert np.array_equal(actual, 128 * base + slope * (values % 128))


def test_a_transfer_of_three_dimensions_has_strides_on_each_side():
    a, out = noise(A), Map(OUT.address, (3, 2, 5))
    strides = {"DMA0_SRC_STRIDE0": 32, "DMA0_SRC_STRIDE1": -64, "DMA0_DST_STRIDE0": 5, "DMA0_DST_STRIDE1": 10}
    command = dma(193, out.address, 5, 1 | 2 << 9, DMA0_SIZE0=2, DMA0_SIZE1=3, **strides)
    assert np.array_equal(result(command, of=out, written={0: a}), a[:0:-1, ::2, 1:6])


@pytest.mark.parametrize(("largest", "kinds"), [(3, []), (2, ["undefined_result"])])
def test_a_scatter(largest, kinds):
    a, indices = noise(A), np.array([2, 0, 3, 1], np.int32)
    settings = {"DMA0_SIZE0": 4, "DMA0_SRC_STRIDE0": 64, "DMA0_DST_STRIDE0": 64, "DMA0_IDX_MAX": largest}
    command = dma(0, OUT.address, 64, 1 | 1 << 9, 1 | 1 << 11, DMA0_IDX_REGION=0, DMA0_IDX=0, **settings)
    outcome = run_stream(command, written={0: a}, constants=indices.tobytes())
    assert outcome.kinds == kinds
    assert kinds or np.array_equal(outcome.values(OUT)[indices], a)


def test_a_reversed_map_lies_where_a_plain_one_would():
    a = noise(A)
    for axis in range(3):
        command = pool(A, OUT, output_bits=GLOBAL_SCALE | (axis + 1) << 9)
        assert np.array_equal(result(command, written={0: a}), np.flip(a, axis))


def fast_stream(header, items):
    return header.to_bytes(32, "little") + items.ljust(32, b"\0")


def test_the_three_widths_of_the_fast_decoder():
    table = sum(entry << 112 + 9 * place for place, entry in enumerate([0, 2 * 255, 2 * 200 + 1, 2 * 7]))
    assert decode_fast_weights(fast_stream(1 | 0xFE << 104, b"\x7f\x80"), 2).tolist() == [129, -126]
    assert decode_fast_weights(fast_stream(0 | table, b"\x21\x03"), 3).tolist() == [255, -200, 7]
    assert decode_fast_weights(fast_stream(2 | table, bytes([0b00_01_10_11])), 4).tolist() == [7, -200, 255, 0]


@pytest.mark.parametrize(
    ("header", "count", "is_sparse", "cause"),
    [(3, 4, False, "reserved"), (5, 4, False, "reserved"), (1, 33, False, "reads 96"), (0, 4, True, "8-bit items")],
)
def test_a_damaged_fast_stream_is_refused(header, count, is_sparse, cause):
    with pytest.raises(StreamError, match=cause):
        decode_fast_weights(fast_stream(header, b""), count, is_sparse)
