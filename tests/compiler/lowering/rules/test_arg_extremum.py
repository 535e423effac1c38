import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from compiler.formats.tflite.builder import ModelBuilder
from compiler.ir.passes import Kind
from compiler.lowering.rules.reduction import argmax_by_distances
from compiler.npu.u55_u65.rules.arg_extremum import argmax_by_keys
from tests.support.graphs.passes import assert_lowers_exactly, cpu_reasons, lowered_graph, npu_passes

NAMES = st.sampled_from(["ARG_MAX", "ARG_MIN"])


def positions(name, shape, axis, dtype="int8", output="int32"):
    model = ModelBuilder()
    source = model.input(shape, dtype, 0.1, 0 if dtype == "int16" else 3)
    kept = [size for at, size in enumerate(shape) if at != axis % len(shape)]
    output_type = {"int32": 2, "int64": 4}[output]
    return model.to_bytes(model.operator(name, [source, [axis]], kept, dtype=output, output_type=output_type))


@settings(max_examples=6)
@given(NAMES, st.sampled_from(["int8", "uint8"]), st.sampled_from([1, 2, 3, 21, 128]), st.integers(1, 9), st.booleans())
def test_few_channels(name, dtype, depth, side, wide):
    model = positions(name, (1, side, 7, depth), -1, dtype, "int64" if wide else "int32")
    assert_lowers_exactly(model, rewrite=argmax_by_keys)


@settings(max_examples=6)
@given(NAMES, st.sampled_from(["int8", "uint8"]), st.sampled_from([129, 700, 2304]), st.integers(0, 2), st.booleans())
def test_a_long_axis_has_ties_and_the_first_wins(name, dtype, length, axis, wide):
    shape = [2, 3]
    shape.insert(axis, length)
    model = positions(name, shape, axis, dtype, "int64" if wide else "int32")
    assert_lowers_exactly(model, rewrite=argmax_by_distances)


@pytest.mark.parametrize("name", ["ARG_MAX", "ARG_MIN"])
def test_the_longest_axis(name):
    assert_lowers_exactly(positions(name, (1, 32768), 1), rewrite=argmax_by_distances)
    assert "32769" in cpu_reasons(lowered_graph(positions(name, (1, 32769), 1)))[0]


@pytest.mark.parametrize("depth", [2, 12, 32])
def test_an_even_depth_is_halved_by_pools(depth):
    graph = assert_lowers_exactly(positions("ARG_MAX", (1, 5, 11, depth), 3), rewrite=argmax_by_keys, seed=depth // 2)
    assert any(step.kind is Kind.MAX_POOL and step.window.x.stride == 2 for step in npu_passes(graph))
