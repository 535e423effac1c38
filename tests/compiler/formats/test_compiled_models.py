from dataclasses import replace

import numpy as np
import pytest

from compiler.formats.driver_payload import HEADER_BYTES, MAX_STREAM_WORDS, pack_payload, unpack_payload
from compiler.formats.tflite.builder import ModelBuilder
from compiler.formats.tflite.compiled import arena_plan, arena_plan_metadata, is_compiled, npu_operators
from compiler.formats.tflite.reader import read_tflite
from compiler.support.errors import InputError, StreamError
from tests.support.accelerators import U55_U65_ACCELERATORS
from tests.support.shared import shared_path

STOP = 0xFFFF0000
U55 = U55_U65_ACCELERATORS["ethos-u55-128"]


@pytest.mark.parametrize("name", U55_U65_ACCELERATORS)
def test_our_payload_is_velas_byte_for_byte(name):
    path = shared_path(f"measurements/compiled/kws_micronet_m_vela500_{name.removeprefix('ethos-')}.tflite")
    model = read_tflite(path.read_bytes())
    (operator,) = npu_operators(model)
    payload = model.main.tensors[model.main.operators[operator.index].inputs[0]].data
    assert operator.accelerator.name == name
    assert pack_payload(operator.words, operator.accelerator) == payload


def test_every_published_model_has_streams_and_a_plan():
    for path in sorted(shared_path("measurements/compiled").glob("*.tflite")):
        model = read_tflite(path.read_bytes(), path)
        assert is_compiled(model)
        for operator in npu_operators(model):
            offsets = arena_plan(model)[operator.subgraph]
            assert operator.words[-1] == STOP
            assert offsets[operator.regions[1]] == 0
            for index in operator.inputs + operator.outputs:
                assert 0 <= offsets[index] <= operator.scratch_bytes - model.main.tensors[index].size_bytes


def test_a_stream_of_more_than_65535_words_keeps_its_length():
    payload = pack_payload(np.arange(70_000), U55)
    assert len(payload) == HEADER_BYTES + 4 * 70_000
    assert unpack_payload(payload)[1].tolist() == list(range(70_000))


def test_a_stream_that_the_driver_cannot_take_is_refused():
    with pytest.raises(InputError, match="16 MiB"):
        pack_payload(np.zeros(MAX_STREAM_WORDS, np.uint32), U55)


@pytest.mark.parametrize(
    ("start", "end", "replacement", "cause"),
    [
        (0, 36, b"", "does not start with COP1"),
        (0, 4, b"COP2", "COP2"),
        (4, 16, b"", "which accelerator"),
        (11, 12, b"\x30", "no known Ethos-U"),
        (16, 17, b"\x09", "action 9"),
        (28, 36, b"", "no command stream"),
        (32, 36, b"", "announces 1 words and holds 0"),
    ],
)
def test_a_damaged_payload_is_refused(start, end, replacement, cause):
    payload = pack_payload([STOP], U55)
    with pytest.raises(StreamError, match=cause):
        unpack_payload(payload[:start] + replacement + payload[end:])


def test_a_plan_must_cover_every_tensor():
    builder = ModelBuilder()
    model = builder.to_model(builder.operator("ethos-u", [builder.input((4,))]))
    assert arena_plan(model) is None
    assert arena_plan(replace(model, metadata=(arena_plan_metadata([[16, -1]]),))) == ((16, -1),)
    with pytest.raises(InputError, match="2 tensors"):
        arena_plan(replace(model, metadata=(arena_plan_metadata([[16]]),)))
    with pytest.raises(InputError, match="lacks some of its inputs"):
        npu_operators(model)
