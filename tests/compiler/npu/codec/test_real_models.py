import pytest

from compiler.npu.codec.decoder import decode_weights
from compiler.npu.codec.encoder import encode_weights
from tests.support.commands.weight_streams import weight_streams
from tests.support.shared import MLPERF_TINY, shared_model
from tests.support.vela import vela_compile, vela_decode_weights


@pytest.mark.parametrize("accelerator", ["ethos-u55-32", "ethos-u55-128", "ethos-u65-512"])
@pytest.mark.parametrize("name", MLPERF_TINY)
def test_we_need_no_more_bytes_than_vela_for_its_own_streams(name, accelerator):
    velas = weight_streams(vela_compile(shared_model(name), accelerator))
    streams = [decode_weights(data) for data in velas]
    ours = [encode_weights(stream) for stream in streams]
    for stream, our_data, vela_data in zip(streams, ours, velas, strict=True):
        assert stream.tolist() == vela_decode_weights(our_data) == vela_decode_weights(vela_data)
    assert 0 < sum(map(len, ours)) <= sum(map(len, velas))
