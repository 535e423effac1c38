"""Each use of the hardware: its check makes it, and a system that lacks it gets exact programs without it."""

from dataclasses import asdict, replace

import numpy as np
import pytest

from compiler.formats.tflite.reader import read_tflite
from compiler.formats.tosa.model import RoundingMode, TosaModel, TosaOperator, TosaType
from compiler.pipeline.simulate import run_compiled
from compiler.pipeline.staircase import compile_staircase
from compiler.pipeline.uses import uses_in
from compiler.schedule.options import Options, Store
from compiler.simulator.comparison.inputs import random_inputs
from compiler.simulator.interpreter import Interpreter
from compiler.simulator.tosa.reference import run_tosa
from compiler.target.accelerator import ACCELERATORS
from compiler.target.resolve import resolve_target
from compiler.target.uses import HardwareUse, uses_of
from dse.probe.checks import CHECKS
from dse.probe.layers import TosaLayers, noise
from dse.probe.programs import check_program, nominal, options_for
from tests.support.accelerators import U55, U85
from tests.support.commands.broken_uses import break_use

CASES = [pytest.param(use, npu, id=f"{use}-{npu.name}") for npu in (U55, U85) for use in uses_of(npu.family)]
SYSTEMS = {U55: "Ethos_U55_High_End_Embedded", U85: "Ethos_U85_SYS_Flash_High"}


def hardware(accelerator, *lacks):
    return replace(resolve_target(accelerator.name, SYSTEMS[accelerator], "Shared_Sram").hardware, lacks=lacks)


def steps(model, target, **options):
    compilation = compile_staircase(model, target, Options(**{"steps": 4, **options}))
    return [compilation.export(index) for index in range(len(compilation.schedules))]


def is_exact(compiled, model, inputs=None):
    inputs = inputs or random_inputs(read_tflite(compiled), np.random.default_rng(1))
    if tosa := getattr(model.container, "tosa", None):
        given = {each.name: each for operator in tosa.operators for each in (*operator.inputs, *operator.outputs)}
        edges = ([given[each.name] for each in side] for side in (tosa.inputs, tosa.outputs))
        constants = {each for operator in tosa.operators for each in operator.inputs if each.values is not None}
        operators = (*(TosaOperator("CONST", (), (each,), {}) for each in constants), *tosa.operators)
        expected = run_tosa(TosaModel(operators, *edges), inputs)
    else:
        expected = Interpreter(model.container.model).run(inputs)
    return [each.tobytes() for each in run_compiled(compiled, inputs)] == [each.tobytes() for each in expected]


@pytest.mark.parametrize("name", [U55.name, U85.name])
def test_each_check_makes_its_use_and_no_other_that_it_can_do_without(name):
    accelerator = ACCELERATORS[name]
    for use in uses_of(accelerator.family):
        assert uses_in(check_program(use, accelerator)) - {*CHECKS[use].also} == {use}


@pytest.mark.parametrize(("use", "accelerator"), CASES)
def test_where_a_use_is_broken_its_check_fails_and_programs_without_it_are_exact(use, accelerator, monkeypatch):
    model, check = CHECKS[use].model(), check_program(use, accelerator)
    assert is_exact(check, model)
    break_use(monkeypatch, use)
    assert not is_exact(check, model)
    for compiled in steps(model, hardware(accelerator, use), **asdict(replace(options_for(use), steps=3))):
        assert use not in uses_in(compiled)
        assert is_exact(compiled, model)


def test_the_check_of_overlap_goes_both_ways():
    others = sorted(set(HardwareUse) - {HardwareUse.STRIPE_OVERLAP})
    smallest = compile_staircase(CHECKS[HardwareUse.STRIPE_OVERLAP].model(), hardware(U55, *others)).schedules[0]
    assert {stage.bottom_up for stage in smallest.stages[1:]} == {False, True}


def test_the_check_of_chaining_has_a_chain_in_stripes_and_one_in_place():
    use = HardwareUse.CHAINING
    compilation = compile_staircase(CHECKS[use].model(), nominal(U85, (use,)), options_for(use))
    (schedule, *_) = (
        each for at, each in enumerate(compilation.schedules) if compilation.export(at) == check_program(use, U85)
    )
    chains = [stage for stage in schedule.stages[1:] if schedule.flow.passes[stage.last_pass].chain]
    assert [(stage.stripe_rows > 0, stage.overwritten_input >= 0) for stage in chains] == [(True, False), (False, True)]


def test_a_system_does_without_no_more_than_it_lacks():
    """The other buffers still roll, and the stripes still overlap."""
    model = CHECKS[HardwareUse.SECOND_INPUT_WRAP].model()

    def smallest(*lacks, **options):
        return compile_staircase(model, hardware(U55, *lacks), Options(steps=2, **options)).schedules[0].arena_bytes

    assert smallest() < smallest(HardwareUse.SECOND_INPUT_WRAP) < smallest(cascading=False)
    assert smallest(HardwareUse.COLUMN_WRAP) == smallest()


def test_computed_weights_have_their_scales_apart_so_they_go_too():
    model = CHECKS[HardwareUse.COMPUTED_WEIGHTS].model()
    (compiled, *_) = steps(model, hardware(U55, HardwareUse.SEPARATE_SCALES))
    assert not uses_in(compiled) & {HardwareUse.COMPUTED_WEIGHTS, HardwareUse.SEPARATE_SCALES}


def test_without_further_regions_a_model_is_not_split():
    model, two = CHECKS[HardwareUse.SEPARATE_SCALES].model(), {"stores": (Store(1, 3000), Store(2))}
    plain = replace(hardware(U55), further=(hardware(U55).external,))
    assert HardwareUse.FURTHER_REGIONS in uses_in(steps(model, plain, **two)[0])
    lacking = replace(plain, lacks=(HardwareUse.FURTHER_REGIONS,))
    assert all(HardwareUse.FURTHER_REGIONS not in uses_in(each) for each in steps(model, lacking, **two))


@pytest.mark.parametrize("name", ["GREATER", "GREATER_EQUAL", "EQUAL"])
def test_a_comparison_by_parts_is_right_at_the_ends_and_between_neighbours(name):
    edges = [sign * 2**31 + step for sign in (-1, 0, 1) for step in range(-6, 7)]
    values = np.array([each for each in edges if -(2**31) <= each < 2**31], np.int32)
    inputs = [each.copy() for each in np.meshgrid(values, values)]
    layers = TosaLayers()
    operands = [layers.input(*each.shape, element=TosaType.INT32) for each in inputs]
    model = layers.model(layers.operator("CAST", [layers.operator(name, operands, TosaType.BOOL)], TosaType.INT8))
    compiled = steps(model, hardware(U55, HardwareUse.CLAMPED_DIFFERENCE))[-1]
    assert HardwareUse.CLAMPED_DIFFERENCE not in uses_in(compiled)
    assert is_exact(compiled, model, inputs)


@pytest.mark.parametrize("accelerator", [U55, U85], ids=["u55", "u85"])
@pytest.mark.parametrize("shifts", [(32, 33, 35, 33), (31, 30, 31, 29)])
def test_rounding_apart_takes_a_shift_for_each_channel(accelerator, shifts):
    layers = TosaLayers()
    zero, weights = layers.constant([0], TosaType.INT8), layers.constant(noise("w", (4, 3, 3, 4), 1), TosaType.INT8)
    operands = [layers.input(1, 6, 6, 4), weights, layers.constant([5, -90, 0, 33], TosaType.INT32), zero, zero]
    sums = layers.operator("CONV2D", operands, TosaType.INT32, pad=(1, 1, 1, 1), stride=(1, 1), dilation=(1, 1))
    multipliers = layers.constant([int(2**shift / (7.3 + at)) for at, shift in enumerate(shifts)], TosaType.INT32)
    multipliers = replace(multipliers, values=np.minimum(multipliers.values, 2**31 - 1))
    zero_points = [layers.constant([0], TosaType.INT32), layers.constant([-9], TosaType.INT8)]
    operands = [sums, multipliers, layers.constant(shifts, TosaType.INT8), *zero_points]
    settings = {"scale32": True, "per_channel": True, "input_unsigned": False, "output_unsigned": False}
    rescaled = layers.operator("RESCALE", operands, TosaType.INT8, rounding_mode=RoundingMode.SINGLE_ROUND, **settings)
    model = layers.model(rescaled)
    compiled = steps(model, hardware(accelerator, HardwareUse.SINGLE_ROUNDING))[0]
    assert HardwareUse.SINGLE_ROUNDING not in uses_in(compiled)
    assert is_exact(compiled, model)
