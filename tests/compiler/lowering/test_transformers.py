import pytest

from compiler.ir.passes import Kind
from compiler.pipeline.model import load_model
from compiler.pipeline.simulate import verify_compiled
from compiler.pipeline.staircase import compile_staircase
from compiler.schedule.options import Options
from compiler.target.resolve import resolve_target
from tests.support.graphs.passes import RandomModel, cpu_reasons, npu_passes
from tests.support.graphs.vision_transformers import SPELLINGS, deit
from tests.support.shared import shared_model


def copies_of_single_elements(graph):
    return [each for each in npu_passes(graph) if each.kind is Kind.AVERAGE_POOL and each.ofm.shape.depth == 1]


def compiled(data, accelerator):
    hardware = resolve_target(accelerator, "Ethos_U55_High_End_Embedded", "Shared_Sram").hardware
    return compile_staircase(load_model(data, "model.tflite"), hardware, Options(steps=2))


@pytest.mark.parametrize(("number", "spelling"), list(enumerate(SPELLINGS)))
def test_a_vision_transformer_runs_on_the_mac_array_however_it_is_spelt(number, spelling):
    data = deit(spelling, size=56, patch=8, depth=48, heads=2, layers=1)
    compilation = compiled(data, f"ethos-u55-{256 >> number % 4}")
    graph = compilation.package.lowered.graph
    assert cpu_reasons(graph) == []
    assert sum(each.has_computed_weights for each in npu_passes(graph)) == 4
    assert sum(each.kind is Kind.CLZ for each in npu_passes(graph)) == 2  # a softmax for each head
    assert all(each.ofm.shape.elements < 64 for each in copies_of_single_elements(graph))
    assert verify_compiled(compilation.export(number % len(compilation.programs)), data, input_count=1).passed


@pytest.mark.parametrize("spelling", ["keras", "torch"])
def test_the_patches_of_an_image_are_never_whole(spelling):
    data = deit(spelling, size=96, patch=16, depth=16, heads=1, layers=0)
    compilation = compiled(data, "ethos-u55-128")
    assert compilation.staircase.steps[0].footprint.arena_bytes < 1.5 * 96 * 96 * 3
    assert verify_compiled(compilation.export(0), data, input_count=1).passed


@pytest.mark.parametrize(("seed", "stride"), [(0, 16), (1, (5, 7)), (2, (4, 20))])
def test_wide_patches_are_taken_from_the_planes(seed, stride):
    m = RandomModel(seed)
    image = m.operator(
        "TRANSPOSE",
        [m.data((1 + seed % 2, 3, 21, 40 + 8 * (seed == 1))), [0, 2, 3, 1]],
        (1 + seed % 2, 21, 40 + 8 * (seed == 1), 3),
    )
    graph = m.check(m.layer(image, 5, (4, 17), stride=stride, padding="VALID"))
    assert sum(each.kind is Kind.CONV for each in npu_passes(graph)) == 1


def test_a_real_attention_network_is_quick_and_small():
    data = shared_model("har_attention_int8").read_bytes()
    compilation = compiled(data, "ethos-u55-256")
    smallest = compilation.staircase.steps[0]
    assert smallest.footprint.arena_bytes <= 64_000
    assert smallest.timing.cycles <= 1_200_000
    assert verify_compiled(compilation.export(0), data, input_count=1).passed


@pytest.mark.parametrize(
    ("seed", "shape", "order"),
    [(0, (1, 3, 24, 32), (0, 2, 3, 1)), (1, (2, 2, 20, 15), (0, 2, 3, 1)), (2, (8, 252), (1, 0))],
)
def test_planes_are_interleaved_by_a_convolution(seed, shape, order):
    m = RandomModel(seed)
    graph = m.check(m.operator("TRANSPOSE", [m.data(shape), list(order)], [shape[axis] for axis in order]))
    assert {each.kind for each in npu_passes(graph)} == {Kind.CONV}
