import numpy as np
import pytest

from compiler.npu.codec.bitstream import MAX_SLICE_INDICES, WDIV_UNCOMPRESSED, ZDIV_NO_RUNS
from compiler.npu.codec.decoder import decode_weights
from compiler.npu.codec.encoder import encode_weights, encoded_length
from compiler.npu.codec.plan import plan_coding
from compiler.support.errors import StreamError
from tests.support.vela import vela_decode_weights, vela_encode_weights


def random_stretch(rng):
    size = int(rng.choice([1, 2, 13, 100, 700]))
    match rng.integers(4):
        case 0:
            weights = rng.laplace(0, 2.0 ** rng.uniform(-2, 7), size)
        case 1:
            weights = rng.choice(rng.integers(-255, 256, rng.integers(1, 40)), size)
        case 2:
            weights = rng.integers(-(limit := 2 ** rng.integers(9)), limit + 1, size)
        case _:
            weights = np.where(rng.random(size) < 0.01, 255, rng.integers(-1, 2, size))
    return np.clip(np.rint(weights), -255, 255) * (rng.random(size) < rng.choice([1, 1, 0.7, 0.3, 0.1, 0.02, 0]))


def random_streams(count):
    for seed in range(count):
        rng = np.random.default_rng(seed)
        yield np.concatenate([random_stretch(rng) for _ in range(rng.integers(1, 5))]).astype(np.int16)


EDGE_CASES = {
    "one zero": [0],
    "one weight": [-255],
    "only zeros": [0] * 100_000,
    "one value": [7] * 1000,
    "every value": list(range(-255, 256)),
    "no small value": [100, -101, 255, -255] * 9 + list(range(100, 200)),
    "zeros first": [0] * 70_000 + [3],
    "zeros last": [3] + [0] * 70_000,
    "a full slice": [1, -90] * (MAX_SLICE_INDICES // 2) + [5],
    "a full slice and one": [1, -90] * (MAX_SLICE_INDICES // 2) + [5, 5],
    "several slices of runs": [0, 0, 0, 9, 0, 0, -4] * 40_000,
}


def assert_round_trip(stream):
    data = encode_weights(stream)
    assert len(data) == encoded_length(stream)
    assert len(data) % 16 == 0
    assert np.array_equal(decode_weights(data), stream)
    assert np.array_equal(vela_decode_weights(data), stream)


def test_both_decoders_read_our_streams():
    for stream in random_streams(1000):
        assert_round_trip(stream)


@pytest.mark.parametrize("name", EDGE_CASES)
def test_edge_case(name):
    assert_round_trip(np.array(EDGE_CASES[name], np.int16))


def test_the_random_streams_use_every_coding():
    slices = np.concatenate([plan_coding(stream).slices for stream in random_streams(1000)])
    assert set(slices["zdiv"]) == {0, 1, 2, 3, ZDIV_NO_RUNS}
    assert set(slices["wdiv"][slices["truncated"] == 0]) == {0, 1, 2, 3, 4, 5, WDIV_UNCOMPRESSED}
    assert set(slices["wdiv"][slices["truncated"] == 1]) == {0, 1, 2, 3, 4, 5}


def test_we_read_velas_streams():
    for stream in random_streams(300):
        assert np.array_equal(decode_weights(vela_encode_weights(stream)), stream)


def test_an_empty_stream_is_only_the_end_mark():
    assert encode_weights(np.empty(0, np.int16)) == b"\xff" * 16
    assert len(decode_weights(b"\xff" * 16)) == 0


def test_nine_bit_codes_back_to_back():
    assert list(decode_weights(bytes.fromhex("1e005c002ea000007fffffffffffffff"))) == [1, -2, 0, 127]


@pytest.mark.parametrize("weight", [256, -256, -32768])
def test_a_weight_out_of_range_is_refused(weight):
    with pytest.raises(ValueError, match="between -255 and 255"):
        encoded_length(np.array([1, weight], np.int16))


def stream_of_fields(*fields):
    bits = "".join(format(value, f"0{width}b")[::-1] for value, width in fields).ljust(256, "1")
    return int(bits[::-1], 2).to_bytes(32, "little")


def slice_header(zdiv=6, wdiv=7, new_codebook=1):
    return (zdiv, 3), (0, 15), (wdiv, 3), (0, 1), (new_codebook, 1)


NINE_BIT_CODES = ((0, 5), (0, 5), (7, 3))


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        (slice_header(zdiv=4), "reserved"),
        (slice_header(wdiv=6), "reserved"),
        (slice_header(new_codebook=0), "lacks the code book"),
        ((*slice_header(), *NINE_BIT_CODES, (2, 9), *slice_header(zdiv=0, new_codebook=0)), "lacks the code book"),
        ((*slice_header(wdiv=0), *NINE_BIT_CODES), "quotient is above 31"),
        ((*slice_header(), (31, 5), (0, 5), (7, 3), (511, 9)), "stands for no weight"),
        ((*slice_header(zdiv=0), *NINE_BIT_CODES), "ends inside a slice"),
    ],
)
def test_damage_is_named(fields, cause):
    with pytest.raises(StreamError, match=cause):
        decode_weights(stream_of_fields(*fields))


def test_every_truncation_is_refused():
    data = encode_weights(np.arange(-60, 60)).rstrip(b"\xff")
    for length in range(1, len(data) - 1):
        with pytest.raises(StreamError):
            decode_weights(data[:length])


def test_random_damage_raises_nothing_but_a_stream_error():
    rng, refused = np.random.default_rng(0), 0
    for stream in random_streams(300):
        data = bytearray(encode_weights(stream))
        data[rng.integers(len(data))] ^= int(rng.integers(1, 256))
        try:
            decode_weights(data)
        except StreamError:
            refused += 1
    assert refused > 50
