"""Our streams look like those that have run on chips: Linux accepts them, and they hold no setting of our own."""

import numpy as np
import pytest

from compiler.npu.u55_u65.registers import PoolMode
from compiler.pipeline.model import load_model
from compiler.pipeline.staircase import compile_staircase
from compiler.schedule.options import Options
from compiler.support.errors import InputError
from tests.support.commands.precedent import (
    assert_has_precedent,
    commands_of,
    linux_refusals,
    streams_of,
    unprecedented_settings,
)
from tests.support.commands.streams import Map, conv, dma, elementwise, pool, stream_words
from tests.support.graphs.passes import RandomModel, seeded
from tests.support.schedules import compiled, hardware_for
from tests.support.shared import shared_model, shared_path
from tests.support.vela import vela_compile

A, B, C = Map(0), Map(4096), Map(8192)
WORDS, WIDE = Map(0, dtype="int16"), Map(8192, dtype="int32")
WEIGHTS = np.ones((16, 1, 1, 16), np.int16)
BARE_MAX_POOL = pool(A, B, PoolMode.MAX, output_bits=0)
FOLDERS = ("", "single_ops", "reported", "awkward", "tosa", "executorch")


@pytest.mark.parametrize(
    ("command", "reason"),
    [
        (BARE_MAX_POOL, "SCALE_BASE is not set"),
        (conv(A, B, WEIGHTS, WEIGHT_LENGTH=None)[0], "WEIGHT_LENGTH is not set"),
        (pool(A, B, KERNEL_STRIDE=None), "KERNEL_STRIDE is not set"),
        (pool(A, B, IFM_HEIGHT0_M1=1), "IFM_BASE2 is not set"),
        (pool(A, B, IFM_PAD_TOP=4), "the IFM is empty"),
        (elementwise("ADD", A, B, C, IFM2_REGION=None), "IFM2_REGION is not set"),
        (dma(0, 64, None), "DMA0_LEN is not set"),
    ],
)
def test_the_check_of_linux_s_rule_can_fail(command, reason):
    assert reason in linux_refusals([stream_words(command)])


def test_scale_registers_serve_later_operations_of_their_own_stream_only():
    convolution, _ = conv(A, B, WEIGHTS)
    assert not linux_refusals([stream_words(convolution, BARE_MAX_POOL)])
    assert linux_refusals([stream_words(convolution), stream_words(BARE_MAX_POOL)])


@pytest.mark.parametrize(
    ("command", "reason"),
    [
        (BARE_MAX_POOL, "a pool without the global scale"),
        (pool(A, B, KERNEL_HEIGHT_M1=1, IFM_PAD_TOP=1, OFM_SCALE=3), "a scale on a max pool or a padded average"),
        (pool(A, B, IFM_WIDTH0_M1=4), "a tile larger than its map"),
        (pool(A, B, OFM_HEIGHT0_M1=4), "a tile larger than its map"),
        (elementwise("MUL", WORDS, WORDS, C), "16-bit arithmetic in the 32-bit format"),
        (elementwise("ADD", A, B, WIDE, OPA_SCALE=2), "factors on a 32-bit sum"),
        (pool(A, Map(4096, (3, 4, 16), "int16"), KERNEL_HEIGHT_M1=1), "a pool that changes type"),
        (pool(A, B, IFM_STRIDE_Y=0), "stride 0"),
    ],
)
def test_the_check_for_precedent_can_fail(command, reason):
    assert unprecedented_settings([stream_words(command)]) == {reason}


@pytest.mark.parametrize("name", ["reported/maxpool_first", "reported/padded_avg_first", "ds_cnn_s_int16x8"])
def test_vela_s_streams_pass_both_checks(name):
    assert_has_precedent(streams_of(vela_compile(shared_model(name), "ethos-u65-256", "--optimise", "Size")))


@pytest.mark.parametrize("folder", FOLDERS)
def test_every_shared_model(folder):
    """Both ends of its staircase, on a U65 as Linux boards have it. `benchmarks.schedules precedent` tries more."""
    hardware, checked = hardware_for("ethos-u65-256", "Dedicated_Sram"), 0
    for path in sorted(shared_path(f"models/{folder}").iterdir()):
        if path.suffix not in (".tflite", ".tosa"):
            continue
        try:
            compilation = compile_staircase(load_model(path.read_bytes(), path.name), hardware, Options(steps=2))
        except InputError:
            assert folder in ("awkward", "executorch"), path.name
            continue
        streams = [words for program in compilation.programs for words in program.streams]
        assert not linux_refusals(streams) | unprecedented_settings(streams), path.name
        checked += len(streams)
    assert checked


@pytest.mark.parametrize("name", ["ADD", "SUB", "MUL", "MINIMUM", "MAXIMUM", "ABS", "LEAKY_RELU"])
def test_16_bit_elementwise_operations_have_vela_s_accumulator_format(name):
    m = RandomModel(0, ("int16",))
    operands = [m.input((1, 4, 4, 16), "int16", 0.01) for _ in range(1 if name in ("ABS", "LEAKY_RELU") else 2)]
    data = m.to_bytes(m.operator(name, operands, **({"alpha": 0.25} if name == "LEAKY_RELU" else {})))
    ours, velas = (
        {command["ACC_FORMAT"] for command in commands_of(streams_of(file)) if command.is_elementwise}
        for file in (compiled(data, steps=1).export(0), vela_compile(data))
    )
    assert ours == velas == {1}


@seeded
@pytest.mark.parametrize("reader", ["MAX_POOL_2D", "AVERAGE_POOL_2D", "CONV_2D", "RELU", None])
def test_a_repeated_row_is_written_out_for_all_but_elementwise_readers(seed, reader):
    m = RandomModel(seed, ("int8", "int16"))
    rows = m.operator("BROADCAST_TO", [m.data((1, 1, 6, 20)), [1, 5, 6, 20]], (1, 5, 6, 20))
    if reader == "CONV_2D":
        rows = m.layer(rows, 8, (3, 3))
    elif reader:
        rows = m.operator(reader, [rows], **m.quantisation()) if reader == "RELU" else m.pool(reader, rows, 2)
    m.check(rows)


@pytest.mark.parametrize("name", ["MAX_POOL_2D", "AVERAGE_POOL_2D"])
def test_a_change_of_sign_is_not_fused_into_a_pool(name):
    m = RandomModel(0)
    pooled = m.pool(name, m.input((1, 6, 6, 8), "int8", 0.1, 5), 2)
    m.check(m.operator("QUANTIZE", [pooled], dtype="uint8", scale=0.1, zero_point=5))
