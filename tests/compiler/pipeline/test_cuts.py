"""Programs that are cut into pieces, with other work between them."""

from functools import partial

import numpy as np
import pytest

from compiler.formats.tflite.compiled import npu_operators
from compiler.formats.tflite.reader import read_tflite
from compiler.frontends.tflite.micro_arena import runtime_needs
from compiler.pipeline.replay import replay_compiled
from compiler.pipeline.simulate import CompiledModel
from compiler.simulator.comparison.inputs import random_inputs
from compiler.simulator.reference import run_reference
from compiler.simulator.sharing import SharedMemory
from dse.zoo.catalogue import build_zoo_model
from tests.support.exact import assert_bit_exact, cut_at_logits
from tests.support.graphs.random_graphs import random_model
from tests.support.schedules import EVERY_TARGET, MEMORY_MODES, compiled

TARGETS = [*EVERY_TARGET[::2], *zip((f"ethos-u85-{macs}" for macs in (128, 512, 2048)), MEMORY_MODES, strict=True)]


def cut_steps(compilation):
    return [(index, step) for index, step in enumerate(compilation.staircase.steps) if step.pieces]


def outputs_with_scribbles(file, step, inputs, lower_by=0):
    """At each cut, all of the arena and the cache above what the piece holds is overwritten."""
    chip = SharedMemory([CompiledModel(file)])

    def scribble(piece):
        chip.arena[max(piece.held_arena_bytes - lower_by, 0) : step.footprint.arena_bytes] ^= 0x5A
        chip.cache[max(piece.held_cache_bytes - lower_by, 0) :] ^= 0x5A

    return chip.run(0, inputs, [partial(scribble, piece) for piece in step.pieces[:-1]])


@pytest.mark.parametrize("seed", range(0, 3 * len(TARGETS), 3))
def test_the_pieces_of_a_random_graph_need_only_what_they_hold(seed, monkeypatch):
    monkeypatch.setattr("compiler.schedule.cuts._FINEST_CUTS", ((8, 1),))
    monkeypatch.setattr("compiler.schedule.cuts._PIECE_COUNTS", (2, 8))
    data = random_model(seed, steps=4 + seed % 7, extended=seed % 2 == 1)
    compilation = compiled(data, *TARGETS[seed // 3], steps=2, interruptible=True, preserve_inputs=seed % 5 == 0)
    inputs = random_inputs(read_tflite(data), np.random.default_rng(seed))
    expected = CompiledModel(compilation.export(0)).run(inputs)
    assert cut_steps(compilation)
    for index, step in cut_steps(compilation):
        file, footprint = compilation.export(index), step.footprint
        np.testing.assert_equal(outputs_with_scribbles(file, step, inputs), expected)
        cycles = replay_compiled(file, compilation.package.hardware).cycles
        assert cycles == step.timing.cycles == sum(piece.cycles for piece in step.pieces)
        assert len(file) <= footprint.file_bytes
        planned_bytes = npu_operators(read_tflite(file))[0].scratch_bytes
        assert runtime_needs(read_tflite(file)).bytes_beyond(planned_bytes) <= footprint.runtime_bytes
    assert_bit_exact(file, data)


@pytest.fixture(scope="module")
def vision():
    data = cut_at_logits(build_zoo_model("mobilenet_v1", {"input_size": 64}))
    return data, compiled(data, "ethos-u55-32", steps=3, interruptible=True, preserve_inputs=True)


def test_the_scribbles_are_noticed_if_a_piece_claims_too_little(vision):
    data, compilation = vision
    (index, step), inputs = cut_steps(compilation)[0], random_inputs(read_tflite(data), np.random.default_rng(0))
    found = outputs_with_scribbles(compilation.export(index), step, inputs, lower_by=step.held_arena_bytes // 2)
    assert not np.array_equal(found, run_reference(data, inputs))


def test_longer_pieces_are_cut_where_less_is_live(vision):
    smallest = [step for _, step in cut_steps(vision[1])][:4]
    assert smallest[0].held_arena_bytes < smallest[0].footprint.arena_bytes / 2
    for count, step in zip((2, 3, 4, 6), smallest, strict=True):
        assert max(piece.cycles for piece in step.pieces) < 1.5 * step.timing.cycles / count


@pytest.mark.parametrize("name", ["resnet8", "autoencoder"])
def test_a_long_layer_is_cut_between_its_rows_or_its_channels(name):
    data = build_zoo_model(name, {})
    compilation = compiled(data, "ethos-u55-32", steps=2, interruptible=True, cascading=False, weight_buffering=False)
    index, finest = cut_steps(compilation)[-1]
    longest_layer_cycles = max(layer.cycles for layer in compilation.staircase.steps[0].timing.layers)
    assert max(piece.cycles for piece in finest.pieces) < 0.6 * longest_layer_cycles
    assert finest.timing.cycles < 1.1 * compilation.staircase.steps[0].timing.cycles
    assert_bit_exact(compilation.export(index), data)
