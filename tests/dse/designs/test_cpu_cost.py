from dataclasses import replace

import pytest

from compiler.formats.tflite.builtins import BUILTIN_CODES
from compiler.frontends.source_operator import SourceOperator
from compiler.pipeline.model import load_model
from compiler.pipeline.staircase import compile_staircase
from compiler.schedule.options import Options
from dse.designs.cpu_cost import _RATES, FLOOR_CYCLES, allowance_for, cpu_cost
from dse.designs.estimate_errors import CPU_ASSUMED, CPU_PROFILED
from tests.support.accelerators import U55
from tests.support.shared import shared_model
from tests.support.timing import FLASH, hardware

SRAM_ONLY = hardware(external=None)


def operator(kind, index=0, name="layer", **fields):
    defaults = {"mac_count": 0, "cpu_reason": "unsupported", "input_elements": 100, "output_elements": 100}
    return SourceOperator(index=index, kind=kind, name=name, **defaults | fields)


def operators_on_the_cpu(model):
    return [replace(source, cpu_reason="moved") for source in model.operators(U55)]


def loaded(name):
    return load_model(shared_model(name).read_bytes(), name)


def test_every_rate_is_for_a_real_operator():
    assert _RATES.keys() <= BUILTIN_CODES.keys()


def test_only_cpu_operators_cost_and_the_cpu_clock_scales_them():
    operators = [operator("MUL"), operator("MUL", index=1, cpu_reason=None)]
    assert cpu_cost(operators, SRAM_ONLY, 1e6).seconds_by_operator == {0: 8800 / 1e6}
    assert cpu_cost(operators, SRAM_ONLY, 1e6, cpu_clock_hz=4e6).seconds == 8800 / 4e6


def test_an_unknown_operator_is_flagged_until_it_is_given_a_cost():
    custom = operator("CUSTOM")
    cost = cpu_cost([custom], SRAM_ONLY, 1.0)
    assert (cost.unknown, cost.seconds) == ((custom,), FLOOR_CYCLES)
    cost = cpu_cost([custom], SRAM_ONLY, 1.0, overrides={"custom": 0})
    assert (cost.unknown, cost.seconds) == ((), 0)


def test_an_override_by_name_beats_one_by_kind():
    operators = [operator("MEAN", name="pool"), operator("MEAN", index=1)]
    assert cpu_cost(operators, hardware(), 1.0, overrides={"MEAN": 7, "pool": 5}).seconds_by_operator == {0: 5, 1: 7}


def test_the_whole_keyword_model_is_near_its_measurement_on_a_cortex_m55():
    assert 1 < cpu_cost(operators_on_the_cpu(loaded("kws_dscnn_int8")), SRAM_ONLY, 1.0).seconds / 2_016_376 < 2


@pytest.mark.parametrize("name", ["ad01_int8", "kws_dscnn_int8", "resnet8_int8"])
@pytest.mark.parametrize("external", [None, replace(FLASH, bytes_per_cycle=0.125)], ids=["sram", "slow flash"])
def test_no_layer_gains_by_leaving_even_the_smallest_npu(name, external):
    model, target = loaded(name), hardware("u55-32", external=external)
    fastest = compile_staircase(model, target, Options(steps=2)).staircase.steps[-1]
    cycles = cpu_cost(operators_on_the_cpu(model), target, 1.0).seconds_by_operator
    gains = {layer.source: layer.cycles - cycles[layer.source] for layer in fastest.timing.layers if layer.source >= 0}
    assert {source: gain for source, gain in gains.items() if gain > 0} == {}


@pytest.mark.parametrize(("name", "allowance"), [("kws_dscnn_int8", CPU_PROFILED), ("ds_cnn_s_int16x8", CPU_ASSUMED)])
def test_only_8_bit_kernels_count_as_profiled(name, allowance):
    convolutions = [each for each in operators_on_the_cpu(loaded(name)) if each.kind == "CONV_2D"]
    assert {allowance_for(each, {}) for each in convolutions} == {allowance}
