import numpy as np
import pytest

from compiler.npu.codec.decoder import decode_weights
from compiler.npu.u55_u65.weights.order import WeightFormat, WeightOrder, from_streams, to_streams
from compiler.npu.u55_u65.weights.packing import pack_weights, packed_layout
from compiler.support.errors import StreamError
from tests.support.vela import vela_pack_weights


def random_cases(count, cores=1):
    rng = np.random.default_rng(0)
    for _ in range(count):
        order, microblock_depth = rng.choice(list(WeightOrder)), int(rng.choice([4, 8]))
        block_depth = microblock_depth * cores * int(rng.integers(1, 6))
        weight_format = WeightFormat(order, block_depth, microblock_depth, cores, *rng.integers(1, 3, 3).tolist())
        depth = 1 if order is WeightOrder.DEPTHWISE else rng.integers(1, 50)
        shape = (rng.integers(1, 45), *rng.choice([1, 1, 2, 3, 5, 9], 2), depth)
        yield rng.integers(-255, 256, shape).astype(np.int16), weight_format


def test_the_order_is_velas():
    for values, weight_format in random_cases(150):
        velas = decode_weights(vela_pack_weights(values, weight_format))
        assert np.array_equal(to_streams(values, weight_format)[0], velas)


@pytest.mark.parametrize("cores", [1, 2])
def test_the_way_back(cores):
    for values, weight_format in random_cases(150, cores):
        assert np.array_equal(from_streams(to_streams(values, weight_format), values.shape, weight_format), values)


def test_cores_take_turns_and_halve_the_block():
    values = np.arange(40 * 33, dtype=np.int16).reshape(40, 1, 1, 33)
    streams = to_streams(values, WeightFormat(WeightOrder.DEPTH_FIRST, 32, 8, cores=2))
    for core in (0, 1):
        assert np.array_equal(
            streams[core], to_streams(values[core::2], WeightFormat(WeightOrder.DEPTH_FIRST, 16, 8))[0]
        )


def test_a_stream_for_another_shape_is_refused():
    weight_format = WeightFormat(WeightOrder.DEPTH_FIRST, 8, 8)
    streams = to_streams(np.ones((8, 1, 1, 32), np.int8), weight_format)
    with pytest.raises(StreamError, match="holds 256 weights, but the operation reads 512"):
        from_streams(streams, (8, 1, 1, 33), weight_format)
    with pytest.raises(StreamError, match="beyond the real channels"):
        from_streams(streams, (8, 1, 1, 31), weight_format)


@pytest.mark.parametrize("cores", [1, 2])
def test_packed_bytes_follow_the_layout(cores):
    for values, weight_format in random_cases(60, cores):
        channels = np.arange(len(values))
        bias, multipliers, shifts = -(1 << 39) + channels, (1 << 32) - 1 - channels, channels
        data = pack_weights(values, bias, multipliers, shifts, weight_format)
        layout = packed_layout(values, weight_format)
        assert len(data) == layout.size_bytes == sum(core.scale_length + core.weight_length for core in layout.cores)
        streams = [decode_weights(data[core.weight_offset :][: core.weight_length]) for core in layout.cores]
        assert np.array_equal(from_streams(streams, values.shape, weight_format), values)
        for channel in channels:
            record = data[layout.cores[channel % cores].scale_offset + channel // cores * 10 :]
            assert int.from_bytes(record[:5], "little", signed=True) == bias[channel]
            assert int.from_bytes(record[5:9], "little") == multipliers[channel]
            assert record[9] == shifts[channel]


def test_a_core_without_a_channel_gets_nothing():
    values, weight_format = np.ones((1, 3, 3, 4), np.int8), WeightFormat(WeightOrder.PART_KERNEL, 16, 8, cores=2)
    layout = packed_layout(values, weight_format)
    assert (layout.cores[1].scale_length, layout.cores[1].weight_length) == (0, 0)
    assert len(pack_weights(values, 0, 1 << 30, 31, weight_format)) == layout.size_bytes


@pytest.mark.parametrize("fields", [(1 << 39, 1, 1), (0, 1 << 32, 1), (0, -1, 1), (0, 1, 64)])
def test_a_record_field_that_does_not_fit_is_refused(fields):
    with pytest.raises(ValueError, match="must lie between"):
        pack_weights(np.ones((1, 1, 1, 1), np.int8), *fields, WeightFormat(WeightOrder.DEPTHWISE, 8, 8))
