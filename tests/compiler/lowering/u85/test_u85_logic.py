"""Comparisons, truth values, choices, casts and division, which only the Ethos-U85 runs."""

import itertools

import numpy as np
import pytest

from compiler.ir.passes import Kind
from compiler.lowering.rules import logic
from compiler.pipeline.model import load_model
from compiler.pipeline.simulate import run_compiled
from compiler.simulator.reference import run_reference
from tests.support.accelerators import U85
from tests.support.graphs.passes import RandomModel, cpu_reasons, lowered_graph, npu_passes, seeded
from tests.support.packages import smallest_compilation

RELATIONS = ("EQUAL", "NOT_EQUAL", "GREATER", "GREATER_EQUAL", "LESS", "LESS_EQUAL")
STORED = ("bool", "int8", "uint8", "int16", "int32")


def plain(model, name, operands, dtype="bool", shape=None, **options):
    output = model.tensor(np.broadcast_shapes(*(each.shape for each in operands)) if shape is None else shape, dtype)
    model.append(name, operands, [output], **options)
    return output


def some_axes_of_one(model, shape):
    return [model.pick(size, size, 1) for size in shape]


def assert_exact_on(data, inputs):
    outputs = run_compiled(smallest_compilation(data, U85.name).export(0), inputs)
    for ours, wanted in zip(outputs, run_reference(data, inputs), strict=True):
        np.testing.assert_array_equal(ours, wanted)
    return outputs


@pytest.mark.parametrize(("seed", "name"), [*enumerate(RELATIONS)])
def test_a_comparison_is_one_chain(seed, name):
    model = RandomModel(seed, ("int8", "int16", "int8", "uint8", "int8", "uint8"))
    shape = model.sizes(4)
    shape = (1, *shape[1:])
    operands = [model.data(shape), model.pick(model.data, model.known)(some_axes_of_one(model, shape))]
    model.check(
        plain(model, name, operands[:: model.pick(1, -1)]), rewrite=logic.native_comparison, passes=1, family=U85
    )


@pytest.mark.parametrize(("dtype", "scales"), [("int8", (0.003, 0.0021)), ("int16", (0.001,) * 2), ("int32", None)])
def test_near_values_compare_as_in_the_reference(dtype, scales):
    """Random operands are hardly ever level, which is where the rounding decides."""
    model = RandomModel(0)
    shapes, near = ((256, 1), (1, 256)), np.arange(-128, 128, dtype=dtype)
    operands = [model.input(shape, dtype, scale) for shape, scale in zip(shapes, scales or (None, None), strict=True)]
    data = model.to_bytes(*(plain(model, name, operands) for name in RELATIONS))
    for truths in assert_exact_on(data, [near.reshape(shape) for shape in shapes]):
        assert 0 < truths.sum() < truths.size


def test_a_threshold_on_a_layer_joins_its_output_stage():
    model = RandomModel(0)
    layer = model.layer(model.data((1, 6, 6, 8)), 8)
    graph = model.check(plain(model, "GREATER", [layer, model.known(())]), family=U85)
    assert [(each.kind, each.chain) for each in npu_passes(graph)] == [(Kind.CONV, ())]


@seeded
def test_logic(seed):
    model = RandomModel(seed)
    shape = model.sizes(4)
    first, second, third = (model.input(each, "bool") for each in (shape, shape, some_axes_of_one(model, shape)))
    either = plain(model, "LOGICAL_OR", [plain(model, "LOGICAL_AND", [first, second]), third])
    model.check(plain(model, "LOGICAL_NOT", [either]), rewrite=logic.native_logic, family=U85)


@seeded
@pytest.mark.parametrize("name", ["REDUCE_ANY", "REDUCE_ALL"])
def test_any_and_all(name, seed):
    model = RandomModel(seed)
    flags, axis = model.input(model.sizes(4, 2, 3), "bool"), 3 - seed % 3
    shape = [size for at, size in enumerate(flags.shape) if at != axis]
    model.check(plain(model, name, [flags, [axis]], shape=shape), rewrite=logic.truth_as_extremum, family=U85)


@pytest.mark.parametrize(("seed", "dtype"), [*enumerate(STORED)])
def test_choices(seed, dtype):
    model, name = RandomModel(seed), ("SELECT_V2", "SELECT")[seed % 2]
    shape, scale = model.sizes(4, 2), None if dtype in ("bool", "int32") else 0.1
    condition = model.input(shape[:1] if name == "SELECT" else some_axes_of_one(model, shape), "bool")
    chosen, other = (model.input(shape, dtype, scale, 5 * dtype.endswith("8")) for _ in range(2))
    output = model.tensor(shape, dtype, scale, chosen.zero_point)
    model.append(name, [condition, chosen, other], [output])
    model.check(output, rewrite=logic.choose_by_masks, family=U85)


def test_division():
    model = RandomModel(0)
    data = model.input((3, 5, 7), "int32")
    divisors = model.constant(np.array([-1000, -7, -2, 1, 2, 3, 99999], np.int32))
    model.check(plain(model, "DIV", [data, divisors], "int32"), rewrite=logic.native_division, family=U85)


@pytest.mark.parametrize("source", [*STORED, "int64"])
def test_casts(source):
    model = RandomModel(0)
    data, targets = model.input((2, 3, 5), source), [*STORED, "int64"][source == "int64" :]
    outputs = [plain(model, "CAST", [data], target) for target in targets]
    rewrite = {"bool": logic.cast_by_widening, "int64": logic.cast_as_view}.get(source, logic.cast_to_truth)
    model.check(*outputs, rewrite=rewrite, family=U85)
    limits = np.iinfo("uint8" if source == "bool" else source)
    edges = itertools.cycle([0, 1, limits.min, limits.max, min(256, limits.max)])
    assert_exact_on(model.to_bytes(*outputs), [np.fromiter(edges, limits.dtype, 30).astype(source).reshape(2, 3, 5)])


def test_truth_values_are_moved_like_any_bytes():
    model = RandomModel(0)
    flags = model.input((2, 4, 6), "bool")
    turned = plain(model, "TRANSPOSE", [flags, [0, 2, 1]], shape=(2, 6, 4))
    part = plain(model, "SLICE", [turned, [0, 1, 1], [2, 3, 2]], shape=(2, 3, 2))
    model.check(plain(model, "CONCATENATION", [part, part], shape=(2, 3, 4), axis=2), family=U85)


@pytest.mark.parametrize(
    ("name", "dtype", "result", "cause"),
    [("DIV", "int16", "int16", "or int32; here it is int16"), ("LESS", "int16", "bool", "here it is 0.1 and 0.2")],
)
def test_what_stays_on_the_cpu(name, dtype, result, cause):
    model = RandomModel(0)
    data = model.to_bytes(plain(model, name, [model.input((4,), dtype, scale) for scale in (0.1, 0.2)], result))
    [reason] = cpu_reasons(load_model(data, "model.tflite").lowered(U85).graph)
    assert cause in reason
    assert len(cpu_reasons(lowered_graph(data))) == 1
