import os
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from compiler.formats.tflite.reader import read_tflite
from compiler.ir.verify_passes import pass_faults
from compiler.lowering.packing import placement
from compiler.npu.u55_u65.emit.launches import Launches
from compiler.npu.u55_u65.rules.matmul import computed_matrix_as_weights
from compiler.npu.u55_u65.weights.computed import StreamPlan
from compiler.npu.u55_u65.weights.order import WeightFormat, WeightOrder, to_streams
from compiler.pipeline.model import load_model
from compiler.pipeline.simulate import run_compiled, verify_compiled
from compiler.pipeline.staircase import compile_staircase
from compiler.schedule.options import Options
from compiler.simulator.reference import run_reference
from compiler.target.resolve import resolve_target
from compiler.target.uses import HardwareUse
from tests.compiler.lowering.rules.test_matmul import BATCHES, product
from tests.support.commands.precedent import assert_has_precedent
from tests.support.graphs.passes import npu_passes, rewrites_used
from tests.support.shared import shared_path
from tests.support.vela import vela_decode_weights

ACCELERATORS = [*(f"ethos-u55-{macs}" for macs in (32, 64, 128, 256)), "ethos-u65-256", "ethos-u65-512"]
ZERO_POINT = st.sampled_from([-128, -1, 126, 127]) | st.integers(-128, 127)
SIZES = st.tuples(st.integers(14, 41), st.integers(17, 70), st.integers(18, 45))
PLAIN = product(((), ()), (16, 24, 24), (False, True))


def compiled(data, accelerator="ethos-u55-128", lacks=()):
    hardware = replace(resolve_target(accelerator).hardware, lacks=lacks)
    return compile_staircase(load_model(data, "model.tflite"), hardware, Options(steps=2))


def computes_weights(compilation):
    return any(each.has_computed_weights for each in npu_passes(compilation.package.lowered.graph))


def assert_exact(data, compilation, seed):
    """A third of the values are -128 or 127."""
    main, generator = read_tflite(data).main, np.random.default_rng(seed)
    shapes = [main.tensors[index].shape for index in main.inputs]
    inputs = [generator.integers(-192, 192, shape).clip(-128, 127).astype(np.int8) for shape in shapes]
    assert list(pass_faults(compilation.package.lowered.graph)) == []
    assert_has_precedent([words for program in compilation.programs for words in program.streams])
    (wanted,) = run_reference(data, inputs)
    assert len(np.unique(wanted)) > 1
    assert np.array_equal(run_compiled(compilation.export(seed % len(compilation.programs)), inputs)[0], wanted)


@pytest.mark.parametrize("accelerator", ACCELERATORS)
@settings(max_examples=int(os.environ.get("LOWERING_SEEDS", "2")), phases=[Phase.generate])  # shrinking takes minutes
@given(BATCHES, SIZES, st.tuples(st.booleans(), st.booleans()), st.tuples(ZERO_POINT, ZERO_POINT), st.integers(0, 99))
def test_products_are_exact(accelerator, batches, sizes, flips, zero_points, seed):
    data = product(batches, sizes, flips, seed=seed, zero_points=zero_points)
    compilation = compiled(data, accelerator)
    assert computes_weights(compilation)
    assert_exact(data, compilation, seed)


@pytest.mark.parametrize("accelerator", ["ethos-u55-32", "ethos-u65-512"])
@pytest.mark.parametrize(
    ("sizes", "zero_point"), [((5, 9, 257), 127), ((4, 700, 49), 127), ((9, 250, 129), -128), ((33, 70, 2), -128)]
)
def test_matrices_of_several_streams_and_of_hardly_one(accelerator, sizes, zero_point):
    data = product(((), ()), sizes, (False, sizes[0] == 9), zero_points=(3, zero_point))
    compilation = compiled(data, accelerator)
    assert computes_weights(compilation)
    assert_exact(data, compilation, 1)


def test_velas_decoder_reads_the_streams():
    weights = np.random.default_rng(0).integers(-127, 129, (37, 45))
    plan = StreamPlan(37, 45, lanes=8, cores=2)
    ordered = to_streams(weights[:, None, None, :], WeightFormat(WeightOrder.DEPTH_FIRST, 48, 8, cores=2))
    for (offset, length), wanted in zip(plan.streams, ordered, strict=True):
        assert vela_decode_weights(plan.template(weights)[offset : offset + length].tobytes()) == wanted.tolist()


def test_the_simulator_sees_a_read_of_weights_that_are_still_being_written(monkeypatch):
    data = product(((), ()), (16, 64, 16), (False, True))
    assert not verify_compiled(compiled(data).export(0), data).faults
    monkeypatch.setattr(Launches, "waits_for_weights", lambda *_: [])
    assert "KERNEL_WAIT 0 is missing" in str(verify_compiled(compiled(data).export(0), data))


def test_a_system_that_lacks_them_multiplies_element_by_element():
    assert computed_matrix_as_weights in rewrites_used(load_model(PLAIN, "model.tflite").container.main)
    without = compiled(PLAIN, lacks=(HardwareUse.COMPUTED_WEIGHTS,))
    assert not computes_weights(without)
    assert_exact(PLAIN, without, 0)


def test_a_small_product_needs_no_stream():
    assert not computes_weights(compiled(product(((), ()), (2, 64, 64), (False, True))))


def test_a_model_whose_streams_take_too_many_passes_does_without(monkeypatch):
    monkeypatch.setattr(placement, "_MAX_PASSES_WITH_STREAMS", 4)
    assert not computes_weights(compiled(PLAIN))


@pytest.mark.parametrize("accelerator", ["ethos-u65-256", "ethos-u65-512"])
def test_streams_in_a_dedicated_sram_and_in_dram(accelerator):
    hardware = resolve_target(accelerator, "Ethos_U65_High_End", "Dedicated_Sram").hardware
    compilation = compile_staircase(load_model(PLAIN, "model.tflite"), hardware, Options(steps=2))
    for step in range(len(compilation.programs)):
        assert_exact(PLAIN, compilation, step)


@pytest.mark.parametrize(
    ("accelerator", "lacks"), [("ethos-u55-32", ()), ("ethos-u65-512", ()), ("ethos-u55-256", ("computed_weights",))]
)
def test_a_tosa_product_is_lowered_for_its_own_npu_and_system(accelerator, lacks):
    data = shared_path("models/executorch/encoder_u55.tosa").read_bytes()
    hardware = replace(resolve_target(accelerator).hardware, lacks=tuple(map(HardwareUse, lacks)))
    compilation = compile_staircase(load_model(data, "encoder.tosa"), hardware, Options(steps=1))
    passes = npu_passes(compilation.package.lowered.graph)
    assert any(each.has_computed_weights for each in passes) == (not lacks)
    assert verify_compiled(compilation.export(0), data, input_count=1).passed
