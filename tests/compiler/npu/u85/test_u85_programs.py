"""Whole programs for the Ethos-U85. `benchmarks.coverage --family u85` runs every shared model."""

from dataclasses import replace

import numpy as np
import pytest

from compiler.formats.command_stream import LAUNCHES
from compiler.npu.u85.commands import CommandTable, decode_commands
from compiler.npu.u85.registers import Reg, Storage
from compiler.npu.u85.throughput.units import FAST_DECODER, SPARSE
from compiler.pipeline.model import load_model
from compiler.pipeline.replay import replay_compiled
from compiler.pipeline.staircase import compile_staircase
from compiler.schedule.options import Options
from compiler.target.resolve import resolve_target
from compiler.target.uses import HardwareUse
from dse.zoo.catalogue import build_zoo_model
from tests.support.accelerators import U85, U85_ACCELERATORS
from tests.support.commands.precedent import assert_has_precedent, streams_of
from tests.support.commands.streams import Map, dma_wait, stream_words
from tests.support.commands.u85_precedent import u85_objections
from tests.support.commands.u85_streams import elementwise, pool
from tests.support.exact import assert_bit_exact, cut_at_logits
from tests.support.graphs.passes import RandomModel
from tests.support.graphs.random_graphs import random_model
from tests.support.schedules import MEMORY_MODES
from tests.support.shared import MLPERF_TINY, shared_model
from tests.support.vela import vela_compile

SIZES = list(U85_ACCELERATORS)


def compiled(data, accelerator=U85.name, mode="Shared_Sram", lacks=(), **options):
    hardware = replace(resolve_target(accelerator, "Ethos_U85_SYS_DRAM_Mid", mode).hardware, lacks=lacks)
    return compile_staircase(load_model(data, "model.tflite"), hardware, Options(**options))


def assert_every_step_is_sound(compilation, data):
    for index, step in enumerate(compilation.staircase.steps):
        file = compilation.export(index)
        assert_bit_exact(file, data)
        assert_has_precedent(streams_of(file), U85)
        assert replay_compiled(file, compilation.package.hardware).cycles == step.timing.cycles


def launched(program, register):
    table = decode_commands(*program.streams).table
    return table[register][np.isin(table.actions, LAUNCHES)]


@pytest.mark.parametrize("seed", range(15))
def test_a_random_graph_is_exact_on_each_size_in_each_mode(seed):
    data = random_model(seed, steps=3 + seed % 7, extended=seed % 2 == 1)
    options = {"steps": 3, "preserve_inputs": seed % 4 == 0, "resident_weights": seed in (1, 2, 13, 14)}
    assert_every_step_is_sound(compiled(data, SIZES[seed % 5], MEMORY_MODES[seed % 3], **options), data)


@pytest.mark.parametrize(("number", "name"), [*enumerate(MLPERF_TINY)])
def test_mlperf_tiny_is_exact_at_both_ends(number, name):
    data = cut_at_logits(shared_model(name).read_bytes())
    assert_every_step_is_sound(compiled(data, SIZES[number % 5], steps=2), data)


def test_striped_chains_take_no_more_arena_than_a_u55_needs():
    data = build_zoo_model("resnet8", {})
    compilation = compiled(data, steps=1)
    assert compilation.staircase.steps[0].footprint.arena_bytes <= 15_872
    assert (launched(compilation.programs[0], Reg.OFM_PRECISION) >> 14 == Storage.CHAINED).sum() > 20
    assert_every_step_is_sound(compilation, data)


def test_a_system_may_lack_chains():
    data = build_zoo_model("resnet8", {"width": 0.5, "input_size": 16})
    usual, without = (compiled(data, lacks=lacks, steps=2) for lacks in ((), (HardwareUse.CHAINING,)))
    assert not (launched(without.programs[-1], Reg.OFM_PRECISION) >> 14 == Storage.CHAINED).any()
    assert without.staircase.steps[-1].timing.cycles > usual.staircase.steps[-1].timing.cycles
    assert_every_step_is_sound(without, data)


def sram_bytes(compilation):
    return [step.footprint.sram_bytes(compilation.staircase.mode) for step in compilation.staircase.steps]


def layer_with(change, side):
    model = RandomModel(0)
    weights, scales, bias = model.filters((128, 1, 1, 256), 128)
    return model.to_bytes(model.conv(model.data((1, side, side, 256)), change(weights), scales, bias, scale=0.05))


def test_two_zeros_in_each_four_weights_nearly_double_the_rate():
    def fastest(pattern):
        data = layer_with(lambda weights: (weights | 1) * np.resize(np.int8(pattern), 256), side=16)
        compilation = compiled(data, mode="Sram_Only", steps=2)
        assert_every_step_is_sound(compilation, data)
        formats = launched(compilation.programs[-1], Reg.WEIGHT_FORMAT)
        return compilation.staircase.steps[-1].timing.cycles, set((formats & SPARSE).tolist())

    # Both have as many zeros.
    (sparse_cycles, sparse_formats), (cycles, formats) = fastest([1, 0, 0, 1]), fastest([1, 1, 1, 0, 0, 0, 0, 1])
    assert (sparse_formats, formats) == ({SPARSE}, {0})
    assert sparse_cycles < 0.6 * cycles


@pytest.mark.parametrize("levels", [4, 16, 255])
def test_the_fast_decoder_is_taken_where_decoding_is_the_limit(levels):
    data = layer_with(lambda weights: (weights.astype(int) % levels - levels // 2).astype(np.int8), side=1)
    usual, without = (compiled(data, mode="Sram_Only", lacks=lacks) for lacks in ((), (HardwareUse.FAST_DECODER,)))
    assert launched(usual.programs[-1], Reg.WEIGHT_FORMAT).tolist() == [FAST_DECODER]
    assert launched(without.programs[-1], Reg.WEIGHT_FORMAT).tolist() == [0]
    assert usual.staircase.steps[-1].timing.cycles < without.staircase.steps[-1].timing.cycles
    assert [each.weight_format for each in usual.staircase.steps[-1].decisions] == ["fast"]
    assert sram_bytes(usual)[0] <= sram_bytes(without)[0]
    assert_every_step_is_sound(usual, data)


def test_the_fast_decoder_is_left_where_the_memory_is_the_limit():
    data = layer_with(lambda weights: weights * (np.abs(weights) > 100), side=1)
    assert set(launched(compiled(data, steps=2).programs[-1], Reg.WEIGHT_FORMAT).tolist()) == {0}


BYTES = Map(0, (2, 2, 16))


@pytest.mark.parametrize(
    ("command", "reason"),
    [
        (dma_wait(2), "a wait that leaves over one transfer"),
        (pool(BYTES, BYTES, IFM_UPSCALE=1), "an upscaled IFM"),
        (pool(BYTES, BYTES, OFM_SCALE=1 | 4 << 45), "a rounding mode"),
        (pool(BYTES, BYTES, ACTIVATION=5), "a widening table"),
        (elementwise("XOR", BYTES, BYTES, BYTES), "XOR or a logical shift"),
        (elementwise("MAX", BYTES, BYTES, BYTES, IFM2_SCALE=3), "a scaled MIN or MAX"),
        (elementwise("DIV", BYTES, BYTES, BYTES), "a division of other than 32 bits"),
    ],
)
def test_the_checker_of_precedents_can_fail(command, reason):
    assert u85_objections([stream_words(command, table_type=CommandTable)]) == {reason}


def test_vela_is_its_own_precedent():
    assert_has_precedent(streams_of(vela_compile(shared_model("resnet8_int8"), U85.name)), U85)
