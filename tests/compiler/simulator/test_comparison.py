"""The comparison of values can fail, wherever the damage is, and says what it looked at."""

from dataclasses import replace
from itertools import islice

import numpy as np
import pytest

from compiler.formats.tflite.builder import ModelBuilder
from compiler.formats.tflite.layer_map import LAYER_MAP_NAME, read_layer_map
from compiler.formats.tflite.model import Metadata
from compiler.formats.tflite.reader import read_tflite
from compiler.formats.tflite.writer import write_tflite
from compiler.frontends.tflite.layer_map import layer_map_bytes, layer_map_launch_bytes
from compiler.pipeline.model import load_model
from compiler.pipeline.simulate import verify_compiled
from compiler.pipeline.staircase import compile_staircase
from compiler.schedule.options import Options
from compiler.simulator.comparison.inputs import random_inputs, unsaturated_inputs
from compiler.simulator.reference import run_reference
from compiler.support.errors import InputError
from tests.support.accelerators import U55
from tests.support.commands.weight_damage import damages, with_weights
from tests.support.packages import smallest_compilation
from tests.support.schedules import compiled, hardware_for
from tests.support.shared import shared_model
from tests.support.vela import vela_compile


def ours(data):
    return smallest_compilation(data).export(0)


def zero_the_first_quarter(weights):
    weights[: weights.size // 4] = 0


def with_map(data, edit):
    """`edit` gives the map's new bytes, or None to drop it."""
    model = read_tflite(data)
    [entry] = [entry for entry in model.metadata if entry.name == LAYER_MAP_NAME]
    edited = [] if (new := edit(entry.data)) is None else [Metadata(LAYER_MAP_NAME, new)]
    return write_tflite(replace(model, metadata=(*edited, *(each for each in model.metadata if each is not entry))))


@pytest.mark.parametrize(("compile_", "first_operator"), [(ours, 3), (vela_compile, 9)])
def test_a_softmax_hides_no_damage(compile_, first_operator):
    original = shared_model("streaming_ww_int8").read_bytes()
    verdict = verify_compiled(compile_(with_weights(original, 3, zero_the_first_quarter)), original)
    assert (verdict.passed, verdict.mismatches[0].operator) == (False, first_operator)
    assert str(verdict).startswith("the first to differ is") and "bit for bit" not in str(verdict)


def test_the_verdict_says_what_was_compared():
    original = shared_model("streaming_ww_int8").read_bytes()
    assert "Every layer that the program writes (10) equals" in str(verify_compiled(ours(original), original))
    theirs = verify_compiled(vela_compile(original), original)
    assert theirs.passed and "the outputs and the logits" in str(theirs)
    assert str(theirs).endswith("on 32 inputs.")


def test_seeded_damages_are_caught_and_named():
    for damage in islice(damages(), 6):
        verdict = verify_compiled(ours(damage.damaged), damage.original)
        assert verdict.mismatches[0].operator == damage.operator, damage[:4]
        assert verify_compiled(vela_compile(damage.damaged), damage.original).mismatches, damage[:4]


def test_layers_are_compared_in_rolling_buffers_in_both_directions_and_in_slices():
    original = shared_model("vww_96_int8").read_bytes()
    compilation = compiled(original, steps=4)
    stages = [stage for schedule in compilation.schedules for stage in schedule.stages]
    assert any(stage.bottom_up for stage in stages) and any(stage.slice_depth for stage in stages)
    assert compilation.schedules[0].placement.rolling_rows.any()
    damaged = with_weights(original, 1, zero_the_first_quarter)
    for step in range(len(compilation.schedules)):
        verdict = verify_compiled(compilation.export(step), original, input_count=1)
        assert (verdict.passed, verdict.scope.layers) == (True, 30)
        assert verify_compiled(compilation.export(step), damaged, input_count=1).mismatches[0].operator == 1


def test_a_dead_channel_hides_neither_its_own_weights_nor_those_that_read_it():
    model, rng = ModelBuilder(), np.random.default_rng(0)
    first, second = rng.integers(-127, 128, (2, 16, 16), np.int8)
    bias = [-(10**6)] + [0] * 15
    hidden = model.fully_connected(model.input((1, 16), scale=0.1), first, 0.002, bias, activation="RELU")
    original = model.to_bytes(model.fully_connected(hidden, second, 0.002))
    program = ours(with_weights(original, 1, lambda weights: weights[:1].fill(-second[0, 0])))
    assert verify_compiled(program, original).mismatches[0].operator == 1
    program = ours(with_weights(original, 0, lambda weights: weights[:1].fill(-first[0, 0])))
    assert verify_compiled(program, original).mismatches[0].operator == 0
    assert verify_compiled(ours(original), original).passed


def test_a_layer_on_the_cpu_is_compared_too():
    original = shared_model("keyword_scrambled_svdf_int8").read_bytes()
    svdf = next(at for at, each in enumerate(read_tflite(original).main.operators) if each.name == "SVDF")
    verdict = verify_compiled(ours(with_weights(original, svdf, zero_the_first_quarter)), original)
    assert (verdict.mismatches[0].operator, verdict.mismatches[0].kind) == (svdf, "SVDF")


def test_the_map_holds_without_float_edges_and_without_names():
    model = read_tflite(shared_model("awkward/float_io_ad01").read_bytes())
    nameless = replace(model.main, tensors=tuple(replace(tensor, name="") for tensor in model.main.tensors))
    original = write_tflite(replace(model, subgraphs=(nameless,)))
    inner = load_model(original, "model").without_float_edges()
    verdict = verify_compiled(compile_staircase(inner, hardware_for(), Options(steps=1)).export(0), original)
    assert (verdict.passed, verdict.scope.is_every_layer, verdict.scope.layers) == (True, True, 10)


def test_a_custom_operator_leaves_no_pass_but_hides_no_damage_behind_it():
    model = ModelBuilder()
    custom = model.operator("MYSTERY", [model.input((1, 16), scale=0.1)])
    weights = np.random.default_rng(0).integers(-127, 128, (8, 16), np.int8)
    original = model.to_bytes(model.fully_connected(custom, weights, 0.001))
    verdict = verify_compiled(ours(original), original)
    assert (verdict.passed, verdict.failed, "bit for bit" in str(verdict)) == (None, False, False)
    assert verify_compiled(ours(with_weights(original, 1, zero_the_first_quarter)), original).passed is False


def test_inputs_are_chosen_so_that_the_outputs_are_not_saturated():
    model = ModelBuilder()
    original = model.to_bytes(model.operator("QUANTIZE", [model.input((1, 256), scale=1)], scale=1 / 4))

    def saturated(inputs):
        return np.isin(run_reference(original, inputs)[0], (-128, 127)).mean()

    source = read_tflite(original)
    assert saturated(random_inputs(source, np.random.default_rng(0))) > 0.7
    assert max(map(saturated, unsaturated_inputs(source, np.random.default_rng(0), 8)[1:5])) < 0.3


def test_a_map_that_does_not_fit_the_commands_never_passes():
    original = shared_model("ad01_int8").read_bytes()
    program = ours(original)
    for edit in (lambda data: data[:-1], lambda data: data + b"\0", lambda data: data[:-1] + b"\xff"):
        assert [fault.kind for fault in verify_compiled(with_map(program, edit), original).faults] == ["layer_map"]
    with pytest.raises(InputError, match="layer map is damaged"):
        verify_compiled(with_map(program, lambda data: data[:20]), original)


@pytest.mark.parametrize("name", ["hello_world_int8", "dtln_int8", "vww_96_int8"])
def test_the_map_s_size_is_known_beforehand(name):
    model = load_model(shared_model(name).read_bytes(), name)
    program = compile_staircase(model, hardware_for(), Options(steps=1)).export(0)
    _, launches = read_layer_map(read_tflite(program))
    added_bytes = len(program) - len(with_map(program, lambda _: None))
    lowered = model.lowered(U55)
    expected_bytes = layer_map_bytes(model.container.model, lowered) + layer_map_launch_bytes(lowered, len(launches))
    assert 0 <= expected_bytes - added_bytes < 64
