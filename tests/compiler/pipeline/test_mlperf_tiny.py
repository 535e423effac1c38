"""The whole compiler on real models. `benchmarks/schedules.py exact` runs every step."""

import functools

import pytest

from compiler.pipeline.model import load_model
from compiler.pipeline.staircase import compile_staircase
from compiler.schedule.options import Options
from tests.support.accelerators import U55, U55_U65_ACCELERATORS
from tests.support.exact import assert_bit_exact, cut_at_logits
from tests.support.schedules import MEMORY_MODES, compiled, hardware_for
from tests.support.shared import MLPERF_TINY, shared_model


@functools.cache
def variants_of(name):
    """With and without the final softmax, which hides errors."""
    data = shared_model(name).read_bytes()
    return {source: load_model(source, name) for source in (data, cut_at_logits(data))}


@pytest.mark.parametrize("accelerator", U55_U65_ACCELERATORS)
@pytest.mark.parametrize("name", MLPERF_TINY)
def test_both_ends_are_exact_and_free_of_hazards_in_every_mode(name, accelerator):
    for source, model in variants_of(name).items():
        for mode in MEMORY_MODES:
            compilation = compile_staircase(model, hardware_for(accelerator, mode), Options(steps=2))
            for step in range(len(compilation.staircase.steps)):
                assert_bit_exact(compilation.export(step), source)


@pytest.mark.parametrize("name", MLPERF_TINY)
def test_no_operator_stays_on_the_cpu(name):
    for model in variants_of(name).values():
        assert [operator.cpu_reason for operator in model.operators(U55) if operator.cpu_reason] == []


@pytest.mark.parametrize(
    ("name", "arena_bytes"), [("kws_dscnn_int8", 8_640), ("resnet8_int8", 15_872), ("vww_96_int8", 28_032)]
)
def test_the_smallest_arena_is_the_one_worked_out_on_paper(name, arena_bytes):
    smallest = compiled(shared_model(name).read_bytes(), steps=1).staircase.steps[0]
    assert smallest.footprint.arena_bytes == arena_bytes
