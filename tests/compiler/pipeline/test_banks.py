"""Constants that stay in SRAM, and constants that are split among memories."""

from dataclasses import replace
from itertools import product

import numpy as np
import pytest

from compiler.formats.driver_payload import pack_payload
from compiler.formats.tflite.builder import ModelBuilder
from compiler.formats.tflite.compiled import npu_operators
from compiler.formats.tflite.reader import read_tflite
from compiler.formats.tflite.writer import write_tflite
from compiler.pipeline.bank_files import banks_in, without_banks
from compiler.pipeline.footprint import footprint_of
from compiler.pipeline.model import load_model
from compiler.pipeline.replay import replay_compiled
from compiler.pipeline.simulate import verify_compiled
from compiler.pipeline.staircase import compile_staircase
from compiler.schedule.options import Options, Store
from compiler.schedule.schedule import Buffering
from compiler.schedule.search import residency
from compiler.schedule.search.constant_groups import ConstantGroups, best_within, fill_stores
from compiler.simulator.faults import FaultKind
from compiler.target.hardware import COMMAND_STREAM, MemoryMode
from compiler.target.resolve import resolve_target
from dse.zoo.catalogue import build_zoo_model
from tests.compiler.lowering.rules.test_lstm import lstm
from tests.support.commands.streams import dma, dma_wait, stream_words
from tests.support.exact import assert_bit_exact
from tests.support.graphs.random_graphs import random_model
from tests.support.schedules import EVERY_TARGET, compiled, hardware_for
from tests.support.shared import shared_model

WITH_EXTERNAL_MEMORY = [target for target in EVERY_TARGET if target[1] != "Sram_Only"]


@pytest.fixture(scope="module")
def autoencoder():
    return build_zoo_model("autoencoder", {"width": 0.5, "input_size": 64})


def with_a_slow_memory(hardware):
    return replace(hardware, further=(replace(hardware.external, bytes_per_cycle=0.25),))


def assert_every_step_is_sound(compilation, data, hardware):
    for index, step in enumerate(compilation.staircase.steps):
        file = compilation.export(index)
        assert_bit_exact(file, data)
        assert len(file) <= step.footprint.file_bytes
        assert replay_compiled(file, hardware).cycles == step.timing.cycles
        resident_bytes = footprint_of(read_tflite(file), len(file), has_cache=False).resident_bytes
        assert resident_bytes <= step.footprint.resident_bytes
        assert all(file[bank.offset :].startswith(bank.data) and bank.offset % 16 == 0 for bank in banks_in(file))


@pytest.mark.parametrize("seed", range(12))
def test_resident_steps_of_a_random_graph_are_exact_and_timed_from_their_files(seed):
    data, target = random_model(seed, steps=3 + seed % 5, extended=seed % 2 == 1), WITH_EXTERNAL_MEMORY[seed]
    compilation = compiled(data, *target, steps=4, resident_weights=True, weight_buffering=seed % 3 > 0)
    assert_every_step_is_sound(compilation, data, hardware_for(*target))


def test_the_last_resident_step_reads_nothing_from_flash_and_is_as_fast_as_sram_only(autoencoder):
    steps = compiled(autoencoder, resident_weights=True).staircase.steps
    assert steps[-1].timing.cycles == compiled(autoencoder, mode="Sram_Only").staircase.steps[-1].timing.cycles
    assert {bank.region for bank in steps[-1].footprint.banks} == {3, COMMAND_STREAM}
    flash_bytes = [step.timing.traffic[1].read_bytes for step in steps]
    assert len(steps) > 5 and flash_bytes[0] > flash_bytes[len(steps) // 2] > flash_bytes[-1] == 0


def test_96_kib_take_the_anomaly_detector_under_two_thirds_of_its_cycles():
    data = shared_model("ad01_int8").read_bytes()
    plain, resident = (compiled(data, resident_weights=on).staircase for on in (False, True))
    fitting = [step for step in resident.steps if step.footprint.sram_bytes(resident.mode) <= 96 * 1024]
    assert fitting[-1].timing.cycles <= 0.65 * plain.steps[-1].timing.cycles


@pytest.mark.parametrize(
    ("target", "most_read"), [(("ethos-u55-128", "Shared_Sram"), 0.5), (("ethos-u65-512", "Dedicated_Sram"), 0.8)]
)
def test_an_unrolled_rnn_keeps_weights_for_its_steps_and_needs_nothing_of_the_firmware(target, most_read):
    data = lstm(steps=3, depth=128, units=96)
    compilation = compiled(data, *target, steps=3)
    smallest, *_, fastest = compilation.staircase.steps
    assert Buffering.KEPT in compilation.schedules[-1].buffering and not fastest.footprint.banks
    assert smallest.timing.traffic[1].weight_read_bytes > 2 * fastest.footprint.constant_bytes
    assert fastest.timing.traffic[1].weight_read_bytes < most_read * smallest.timing.traffic[1].weight_read_bytes
    assert_every_step_is_sound(compilation, data, hardware_for(*target))


@pytest.mark.parametrize("resident_weights", [False, True])
@pytest.mark.parametrize("file_in", [1, 2])
def test_a_split_model_fills_the_fast_memory_and_no_more(autoencoder, resident_weights, file_in):
    hardware, room_bytes = with_a_slow_memory(hardware_for()), 14_000
    stores = (Store(1, room_bytes), Store(2))[:: 1 if file_in == 1 else -1]
    options = Options(steps=4, stores=stores, resident_weights=resident_weights)
    compilation = compile_staircase(load_model(autoencoder, "model"), hardware, options)
    assert_every_step_is_sound(compilation, autoencoder, compilation.package.hardware)
    for index, step in enumerate(compilation.staircase.steps):
        held = step.footprint.stored_bytes_by_memory()
        assert held.get(1, 0) <= room_bytes and sum(held.values()) == step.footprint.stored_bytes
        assert resident_weights or held[1] > 0.7 * room_bytes
        elsewhere = [bank.region for bank in step.footprint.banks if bank.stored_in != file_in]
        assert len(without_banks(compilation.export(index), elsewhere)) <= held[file_in]


def test_constants_that_fit_nowhere_give_the_nearest_program(autoencoder):
    options = Options(stores=(Store(1, 4000), Store(2, 4000)))
    compilation = compile_staircase(load_model(autoencoder, "model"), with_a_slow_memory(hardware_for()), options)
    assert max(compilation.staircase.steps[0].footprint.stored_bytes_by_memory().values()) > 4000


@pytest.mark.parametrize(
    ("is_resident", "rooms_bytes", "stores"),
    [
        ([False, False, False], [50, 100], [0, 0, 1]),
        ([True, False, False], [80, 100], [1, 0, 0]),
        ([False, False, False], [60, 50], [1, 1, 0]),  # the best first would leave the last no room
    ],
)
def test_the_groups_that_save_the_most_get_the_fast_store(is_resident, rooms_bytes, stores):
    sizes, saved = np.array([30, 20, 60]), np.array([90.0, 40.0, 60.0])
    groups = ConstantGroups(
        of_pass=np.arange(3), size_bytes=sizes, saved_cycles=saved, command_bytes=1, command_saved_cycles=0
    )
    assert fill_stores(groups, np.array(is_resident), rooms_bytes).tolist() == stores


@pytest.mark.parametrize("seed", range(5))
def test_no_other_groups_save_more_in_the_same_share_of_the_bytes(seed):
    rng, shares = np.random.default_rng(seed), (0.1, 0.3, 0.5, 0.8, 1.0)
    sizes, saved = rng.integers(1, 1000, 8), rng.integers(0, 50, 8).astype(float)
    subsets = np.array(list(product([0, 1], repeat=8)))
    for share, chosen in zip(shares, best_within(saved, sizes, shares), strict=True):
        assert sizes[chosen].sum() <= share * sizes.sum()
        assert saved[chosen].sum() == (subsets @ saved)[subsets @ sizes <= share * sizes.sum()].max()
    assert chosen.all()


def test_the_simulator_reports_a_write_to_the_resident_region(autoencoder):
    compilation = compiled(autoencoder, steps=2, resident_weights=True)
    model = read_tflite(compilation.export(-1))
    (island,) = npu_operators(model)
    spoiling = stream_words(dma(0, 64, 64, source_region=3, destination_region=3), dma_wait())
    payload = pack_payload(np.concatenate([island.words[:-1], spoiling]), island.accelerator)
    tensors, at = list(model.main.tensors), model.main.operators[island.index].inputs[0]
    tensors[at] = replace(tensors[at], shape=(len(payload),), data=payload)
    file = write_tflite(replace(model, subgraphs=(replace(model.main, tensors=tuple(tensors)),)))
    assert {fault.kind for fault in verify_compiled(file).faults} == {FaultKind.WRITE_TO_CONSTANTS}


@pytest.mark.parametrize("accelerator", ["ethos-u55-64", "ethos-u85-256"])
@pytest.mark.parametrize("has_state", [False, True])
def test_resident_split_and_cut_programs_are_exact_over_several_inferences(autoencoder, accelerator, has_state):
    data = lstm(steps=2, depth=64, units=48) if has_state else autoencoder
    hardware = with_a_slow_memory(resolve_target(accelerator, "Alif_HP_OSPI", "Shared_Sram").hardware)
    options = Options(steps=4, stores=(Store(1, 14_000), Store(2)), resident_weights=True, interruptible=True)
    compilation = compile_staircase(load_model(data, "model"), hardware, options)
    steps = compilation.staircase.steps
    assert all(step.footprint.resident_bytes for step in steps)
    assert any(step.pieces for step in steps) or not has_state
    for index in range(len(steps)):
        verdict = verify_compiled(compilation.export(index), data, input_count=3)
        assert verdict.compared and not verdict.failed, str(verdict)


def test_no_other_choice_of_resident_layers_is_much_faster_in_as_little_sram(monkeypatch):
    builder, rng = ModelBuilder(), np.random.default_rng(0)
    value = builder.input((1, 8, 8, 16), scale=0.1)
    value = builder.conv(value, rng.integers(-99, 99, (32, 3, 3, 16), np.int8), 0.001, scale=0.1)
    value = builder.reshape(
        builder.conv(value, rng.integers(-99, 99, (4, 1, 1, 32), np.int8), 0.001, scale=0.1), (1, 256)
    )
    for units in (24, 96):
        value = builder.fully_connected(
            value, rng.integers(-99, 99, (units, value.shape[-1]), np.int8), 0.001, scale=0.1
        )
    data = builder.to_bytes(value)

    def curve(*compilations):
        steps = (step for each in compilations for step in each.staircase.steps)
        return [(step.footprint.sram_bytes(MemoryMode.SHARED_SRAM), step.timing.cycles) for step in steps]

    def loss(found):
        return max(min(ours for own, ours in found if own <= 1.1 * size) / cycles for size, cycles in every_choice)

    plain, every_choice = curve(compiled(data)), []
    found = plain + curve(compiled(data, resident_weights=True))
    for chosen in list(product([False, True], repeat=5))[1:]:  # four layers, and the commands
        monkeypatch.setattr(residency, "_resident_choices", lambda *_, chosen=chosen: [np.array(chosen)])
        every_choice += curve(compiled(data, resident_weights=True, steps=2))
    assert loss(found) < 1.05 < 1.3 < loss(plain)
