import os
import subprocess
import sys
from itertools import pairwise

import numpy as np
import pytest

from compiler.api import InputError, compile_steps
from compiler.formats.command_stream import Action
from compiler.formats.tflite.compiled import arena_plan, npu_operators
from compiler.formats.tflite.reader import read_tflite
from compiler.npu.u55_u65.commands import decode_commands
from compiler.npu.u55_u65.registers import Reg
from compiler.pipeline.replay import replay_compiled
from compiler.schedule.options import Allocator
from compiler.schedule.schedule import Buffering
from dse.zoo.catalogue import build_zoo_model
from tests.support.exact import assert_bit_exact
from tests.support.graphs.passes import RandomModel
from tests.support.graphs.random_graphs import random_model
from tests.support.schedules import EVERY_TARGET, compiled


def exported(compilation):
    return [compilation.export(step) for step in range(len(compilation.staircase.steps))]


@pytest.fixture(scope="module")
def resnet():
    return build_zoo_model("resnet8", {})


@pytest.mark.parametrize("seed", range(54))
def test_every_step_of_a_random_graph_is_exact_and_measured_on_its_own_file(seed):
    data = random_model(seed, steps=3 + seed % 7, extended=seed % 2 == 1)
    compilation = compiled(data, *EVERY_TARGET[seed // 3], steps=5, preserve_inputs=seed % 5 == 0)
    staircase = compilation.staircase
    for step, file in zip(staircase.steps, exported(compilation), strict=True):
        assert_bit_exact(file, data)
        assert replay_compiled(file, compilation.package.hardware).cycles == step.timing.cycles
        assert step.footprint.shared_sram_bytes(staircase.mode) >= step.peak_live_bytes
        for operator in npu_operators(read_tflite(file)):
            assert operator.scratch_bytes <= step.footprint.arena_bytes + step.footprint.persistent_bytes
            assert len(operator.constants) <= max(step.footprint.constant_bytes, 16)
        if not step.footprint.cache_bytes:
            assert step.footprint.arena_bytes >= staircase.lower_bound_bytes
    for smaller, faster in pairwise(staircase.steps):
        assert smaller.footprint.sram_bytes(staircase.mode) < faster.footprint.sram_bytes(staircase.mode)
        assert smaller.timing.cycles > faster.timing.cycles


def test_a_staircase_uses_every_kind_of_stage(resnet):
    compilation = compiled(resnet)
    stages = [stage for schedule in compilation.schedules for stage in schedule.stages]
    assert any(stage.last_pass - stage.first_pass >= 3 for stage in stages)
    assert {stage.bottom_up for stage in stages if stage.stripe_rows} == {False, True}
    assert {Buffering.NONE, Buffering.RESIDENT, Buffering.DOUBLE} <= {
        b for s in compilation.schedules for b in s.buffering
    }
    for file in exported(compilation):
        assert_bit_exact(file, resnet)


@pytest.mark.parametrize(
    "options",
    [{"cascading": False}, {"overlap": False}, {"allocator": Allocator.LINEAR}, {"preserve_inputs": True}],
    ids=lambda options: next(iter(options)),
)
def test_each_saving_can_be_given_up_without_changing_a_value(resnet, options):
    plain, changed = compiled(resnet, steps=1), compiled(resnet, steps=1, **options)
    larger, least = (each.staircase.steps[0].footprint for each in (changed, plain))
    assert larger.arena_bytes + larger.persistent_bytes > least.arena_bytes
    assert_bit_exact(changed.export(0), resnet)


def test_without_buffering_the_fastest_step_is_slower(resnet):
    plain, unbuffered = compiled(resnet, steps=2), compiled(resnet, steps=2, weight_buffering=False)
    assert {kind for schedule in unbuffered.schedules for kind in schedule.buffering} == {Buffering.NONE}
    assert unbuffered.staircase.steps[-1].timing.cycles > plain.staircase.steps[-1].timing.cycles


def test_a_preserved_input_shares_its_bytes_with_nothing(resnet):
    for step in compiled(resnet, preserve_inputs=True).staircase.steps:
        frame, *others = step.allocations
        assert all(
            not frame.address - other.size_bytes < other.address < frame.address + frame.size_bytes for other in others
        )


def test_the_block_dependency_can_be_capped(resnet):
    (words,) = compiled(resnet, steps=1, max_block_dependency=1).programs[0].streams
    assert decode_commands(words).table[Reg.BLOCKDEP].max() == 1


def test_tensors_that_the_cpu_sees_take_the_alignment_asked_for(resnet):
    model = read_tflite(compiled(resnet, steps=1, cpu_tensor_alignment_bytes=1024).export(0))
    assert not np.any(np.array(arena_plan(model)[0])[[*model.main.inputs, *model.main.outputs]] % 1024)


def test_the_hash_seed_changes_nothing():
    script = (
        "from tests.support.graphs.random_graphs import random_model; from tests.support.schedules import compiled;"
        "print([compiled(random_model(seed, steps=9, extended=True), steps=4).staircase for seed in range(4)])"
    )
    first, second = (
        subprocess.run(
            [sys.executable, "-c", script], env=os.environ | {"PYTHONHASHSEED": seed}, capture_output=True, check=True
        )
        for seed in ("1", "2")
    )
    assert first.stdout == second.stdout


def test_the_public_interface_gives_deployable_steps(resnet):
    steps = compile_steps(resnet, "ethos-u55-64", memory_mode="Shared_Sram")
    assert steps[0].sram_bytes < steps[-1].sram_bytes
    assert steps[0].cycles > steps[-1].cycles
    assert_bit_exact(steps[-1].to_tflite(), resnet)
    with pytest.raises(InputError, match="unknown accelerator"):
        compile_steps(resnet, "ethos-u56")


@pytest.mark.parametrize("accelerator", ["ethos-u55-64", "ethos-u65-512"])
def test_filters_that_are_only_rescaled_are_stored_once(accelerator):
    model = RandomModel(0)
    state, filters = model.data((1, 64)), model.filters((64, 64), 64)
    for _ in range(8):
        state = model.fully_connected(state, *filters, **model.quantisation())
    data = model.to_bytes(state)
    compilation = compiled(data, accelerator, "Shared_Sram", steps=2)
    assert compilation.staircase.steps[0].footprint.constant_bytes < 8 * 64 * 64 / 2
    for file in exported(compilation):
        assert_bit_exact(file, data)


def test_a_step_with_more_commands_than_the_driver_takes_is_left_out(resnet, monkeypatch):
    lengths = [len(program.streams[0]) for program in compiled(resnet, steps=2).programs]
    monkeypatch.setattr("compiler.pipeline.staircase.MAX_STREAM_WORDS", max(lengths))
    left = [len(program.streams[0]) for program in compiled(resnet, steps=2).programs]
    assert min(lengths) in left
    assert max(left) < max(lengths)
    monkeypatch.setattr("compiler.pipeline.staircase.MAX_STREAM_WORDS", min(lengths) // 2)
    with pytest.raises(InputError, match="too large"):
        compiled(resnet, steps=2)


@pytest.mark.parametrize("accelerator", ["ethos-u55-32", "ethos-u65-512"])
def test_one_cascade_runs_through_an_upscale_a_fork_a_concatenation_and_a_pad(accelerator):
    model = RandomModel(0)
    small = model.layer(model.data((1, 20, 6, 2)), 16, (3, 3), padding="SAME")
    alike = model.quantisation()
    large = model.operator("RESIZE_NEAREST_NEIGHBOR", [small, [40, 12]], (1, 40, 12, 16))
    branches = [model.layer(large, 16, (taps, taps), padding="SAME", **alike) for taps in (1, 3)]
    joined = model.operator("CONCATENATION", branches, (1, 40, 12, 32), axis=3, **alike)
    padded = model.operator("PAD", [joined, [[0, 0], [1, 1], [1, 1], [0, 0]]], (1, 42, 14, 32), **alike)
    data = model.to_bytes(model.layer(padded, 1, (3, 3), stride=(2, 2), padding="VALID"))
    compilation = compiled(data, accelerator)
    assert compilation.staircase.steps[0].footprint.arena_bytes < 40 * 12 * 16 / 2
    for file in exported(compilation):
        assert_bit_exact(file, data)


@pytest.mark.parametrize("accelerator", ["ethos-u55-256", "ethos-u65-256"])
def test_no_transfer_is_started_while_the_channel_may_be_full(resnet, accelerator):
    compilation = compiled(resnet, accelerator, steps=2)
    table, pending, most = decode_commands(compilation.programs[-1].streams[0]).table, 0, 0
    for action, parameter in zip(table.actions, table.parameters, strict=True):
        pending = min(pending, parameter) if action == Action.DMA_WAIT else pending + (action == Action.DMA_START)
        most = max(most, pending)
    assert most == compilation.package.hardware.accelerator.transfers_in_flight


def test_commands_in_sram_count_against_a_chain_that_is_hardly_faster():
    """Under one budget, a cascade would gain 0.2% with twice the commands, and so lose to a far slower chain."""
    staircase = compiled(build_zoo_model("ds_cnn", {}), "ethos-u65-256", "Sram_Only", steps=2).staircase
    smallest = staircase.steps[0]
    assert smallest.footprint.sram_bytes(staircase.mode) < 45_600 and smallest.timing.cycles < 55_000
