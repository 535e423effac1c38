"""Mixed graphs from end to end, and what TensorFlow Lite Micro makes of their packages."""

import re
from dataclasses import replace

import numpy as np
import pytest

from compiler.formats.tflite.builder import ModelBuilder
from compiler.formats.tflite.builtins import BUILTIN_CODES
from compiler.formats.tflite.compiled import (
    ARENA_PLAN_NAME,
    UNPLANNED,
    arena_plan,
    arena_plan_metadata,
    is_npu_operator,
    npu_operators,
)
from compiler.formats.tflite.editing import used_tensors
from compiler.formats.tflite.layer_map import LAYER_MAP_NAME
from compiler.formats.tflite.model import Metadata, Operator, Signature, Tensor, TensorType
from compiler.formats.tflite.options import make_options
from compiler.formats.tflite.reader import read_tflite
from compiler.formats.tflite.writer import write_tflite
from compiler.simulator.comparison.inputs import random_inputs
from compiler.simulator.reference import run_reference
from tests.support.exact import assert_bit_exact
from tests.support.micro import micro_runtime
from tests.support.packages import operator_names, smallest_compilation
from tests.support.shared import shared_model

SHAPE = (1, 6, 5, 8)
DEDICATED = ("u65-256", "Ethos_U65_High_End", "Dedicated_Sram")


def on_npu(builder, source, seed):
    weights = np.random.default_rng(seed).integers(-127, 128, (8, 3, 3, source.shape[3]), np.int8)
    return builder.conv(source, weights, 0.002, scale=1 / 128, zero_point=0)


def on_cpu(builder, source):
    return builder.operator("L2_NORMALIZATION", [source], scale=1 / 128, zero_point=0)


def package(source, *target):
    """Checked in the simulator."""
    data = write_tflite(source)
    compiled = smallest_compilation(data, *target).export(0)
    assert_bit_exact(compiled, data)
    return read_tflite(compiled)


def three_islands():
    """The first island's result skips the second island, and another result is an output early on."""
    builder = ModelBuilder()
    skip = on_npu(builder, builder.input(SHAPE, scale=1 / 128), 0)
    early = on_npu(builder, skip, 1)
    middle = on_npu(builder, on_cpu(builder, on_npu(builder, early, 2)), 3)
    return builder.to_model(builder.operator("ADD", [skip, on_cpu(builder, middle)]), early)


@pytest.mark.parametrize("target", [("u55-32",), ("u55-256", "Ethos_U55_High_End_Embedded", "Sram_Only"), DEDICATED])
def test_islands_alternate_with_cpu_operators_and_share_their_regions(target):
    model = package(three_islands(), *target)
    islands = npu_operators(model)
    assert operator_names(model) == ["ethos-u", "L2_NORMALIZATION"] * 2 + ["ethos-u"]
    assert len({island.regions[:3] for island in islands}) == 1
    assert (islands[0].regions[1] != islands[0].regions[2]) == (target == DEDICATED)


def test_what_outlives_an_island_is_listed_by_its_writer_and_its_reader():
    model = package(three_islands())
    first, second, third = npu_operators(model)
    assert (len(first.outputs), len(second.inputs), len(third.inputs)) == (3, 1, 2)
    assert len(set(first.outputs) & set(third.inputs)) == 1
    assert model.main.outputs[1] in first.outputs
    listed = [index for island in (first, second, third) for index in island.inputs + island.outputs]
    assert UNPLANNED not in [arena_plan(model)[0][index] for index in listed]


def test_nothing_unused_stays_in_the_file():
    source = three_islands()
    model = package(source)
    weights = [tensor.data for tensor in source.main.tensors if tensor.data and len(tensor.shape) == 4]
    assert used_tensors(model.main) == set(range(len(model.main.tensors)))
    assert [data in write_tflite(model) for data in weights] == [False] * 4


def test_cpu_operators_signatures_and_metadata_survive():
    builder = ModelBuilder()
    features = on_npu(builder, builder.input(SHAPE, scale=0.1), 0)
    summed = builder.operator("CUMSUM", [features, 2], SHAPE, exclusive=True, reverse=True)
    source = builder.to_model(builder.operator("vendor-operator", [summed, None, np.arange(5.0)], SHAPE))
    *others, cumsum, custom = source.main.operators
    operators = (*others, replace(cumsum, version=7), replace(custom, custom_options=b"\1\2\3\4\5"))
    source = replace(
        source,
        subgraphs=(replace(source.main, operators=operators),),
        metadata=(Metadata("note", b"kept"), arena_plan_metadata([[0] * len(source.main.tensors)])),
        signatures=(Signature("serve", 0, (("image", source.main.inputs[0]),), (("result", source.main.outputs[0]),)),),
        description="as converted",
    )
    model = read_tflite(smallest_compilation(write_tflite(source)).export(0))

    def spelt_out(subgraph, operator):
        inputs = [subgraph.tensors[index] if index >= 0 else None for index in operator.inputs]
        return replace(operator, inputs=inputs, outputs=[subgraph.tensors[index] for index in operator.outputs])

    assert [spelt_out(model.main, each) for each in model.main.operators[1:]] == [
        spelt_out(source.main, each) for each in operators[1:]
    ]
    assert [entry.name for entry in model.metadata] == ["note", LAYER_MAP_NAME, ARENA_PLAN_NAME]
    assert (model.metadata[0].data, model.description) == (b"kept", "as converted")
    (first,), (last,) = model.main.inputs, model.main.outputs
    assert model.signatures == (Signature("serve", 0, (("image", first),), (("result", last),)),)


def test_a_concatenation_may_have_parts_from_two_islands_and_from_the_cpu():
    builder = ModelBuilder()
    first = on_npu(builder, builder.input(SHAPE, scale=0.1), 0)
    normal = on_cpu(builder, on_npu(builder, first, 1))
    parts = [first, normal, on_npu(builder, normal, 2)]
    model = package(builder.to_model(builder.operator("CONCATENATION", parts, (1, 6, 5, 24), axis=3)))
    assert operator_names(model) == ["ethos-u", "L2_NORMALIZATION", "ethos-u"]


def test_a_constant_may_be_an_output_and_an_operand_of_the_cpu():
    builder = ModelBuilder()
    constant = builder.constant(np.arange(1, 9, dtype=np.int32))
    quotient = builder.operator("DIV", [builder.input((8,), "int32"), constant])
    model = package(builder.to_model(builder.operator("ADD", [quotient, quotient]), constant))
    assert operator_names(model) == ["DIV", "ethos-u"]


def branching_model():
    """The two branches of an IF, between reshapes that no island is there to do."""
    branches = []
    for name in ("SIN", "COS"):
        builder = ModelBuilder()
        operand = builder.input((8, 30), "float32")
        branches.append(builder.to_model(builder.operator("ADD", [operand, builder.operator(name, [operand])])).main)
    builder = ModelBuilder()
    source, condition = builder.input(SHAPE, "float32"), builder.input((1,), "bool")
    operand = builder.reshape(builder.operator("NEG", [source]), (8, 30))
    result = builder.tensor(operand.shape, "float32")
    builder.append("IF", [condition, operand], [result], then_subgraph_index=1, else_subgraph_index=2)
    result = builder.operator("QUANTIZE", [builder.operator("SUB", [result, operand])], dtype="int8", scale=0.01)
    return builder, builder.reshape(result, SHAPE), branches


def test_subgraphs_survive():
    builder, result, branches = branching_model()
    main = builder.to_model(on_npu(builder, result, 0)).main
    model = package(replace(builder.to_model(), subgraphs=(main, *branches)))
    assert list(model.subgraphs[1:]) == branches
    assert operator_names(model)[-1] == "ethos-u"


def test_micro_runs_a_package_without_islands_as_it_runs_the_source():
    builder, result, branches = branching_model()
    source = replace(builder.to_model(), subgraphs=(builder.to_model(result).main, *branches))
    model = package(source)
    assert not npu_operators(model)
    for condition in (False, True):
        inputs = [random_inputs(source, np.random.default_rng(0))[0], np.array([condition])]
        interpreter = micro_runtime().Interpreter.from_bytes(write_tflite(model), arena_size=1 << 20)
        for index, values in enumerate(inputs):
            interpreter.set_input(values, index)
        interpreter.invoke()
        np.testing.assert_array_equal(interpreter.get_output(0), run_reference(write_tflite(source), inputs)[0])


def planned_by_micro(model, capfd):
    """The bytes that Micro's planner needs, after an inference.

    Micro's Python build has no `ethos-u` kernel. Each becomes a FLOOR of an empty tensor that lists the same operands.
    """
    empty = len(model.main.tensors)
    operators = tuple(
        Operator(BUILTIN_CODES["FLOOR"], (empty, *operator.inputs), (empty + 1, *operator.outputs))
        if is_npu_operator(operator)
        else operator
        for operator in model.main.operators
    )
    tensors = (*model.main.tensors, *[Tensor("empty", (0,), TensorType.FLOAT32)] * 2)
    plan, *others = arena_plan(model)
    stand_in = replace(
        model,
        subgraphs=(replace(model.main, tensors=tensors, operators=operators), *model.subgraphs[1:]),
        metadata=(arena_plan_metadata([[*plan, UNPLANNED, UNPLANNED], *others]),),
    )
    interpreter = micro_runtime().Interpreter.from_bytes(write_tflite(stand_in), arena_size=1 << 22)
    interpreter.invoke()
    interpreter.print_allocations()
    return int(re.findall(r"Arena allocation head (\d+)", "".join(capfd.readouterr()))[-1])


def test_micro_follows_the_plan_and_needs_the_arena_that_was_reported(capfd):
    compilation = smallest_compilation(write_tflite(three_islands()))
    model = read_tflite(compilation.export(0))
    arena_bytes = compilation.staircase.steps[0].footprint.arena_bytes
    assert planned_by_micro(model, capfd) == arena_bytes
    moved = [offset if offset == UNPLANNED else offset + 160 for offset in arena_plan(model)[0]]
    assert planned_by_micro(replace(model, metadata=(arena_plan_metadata([moved]),)), capfd) == arena_bytes + 160


@pytest.mark.parametrize(
    "name", ["kws_dscnn_int8", "dtln_int8", "keyword_scrambled_svdf_int8", "awkward/resource_variables_okay_nabu"]
)
def test_micro_accepts_the_package_of_a_real_model(name, capfd):
    model = package(read_tflite(shared_model(name).read_bytes()))
    assert planned_by_micro(model, capfd) >= npu_operators(model)[0].scratch_bytes


def lstm_followed_by(*names):
    source = read_tflite(shared_model("dtln_int8").read_bytes())
    main, axes = source.main, Tensor("axes", (1,), TensorType.INT32, data=bytes(4))
    tensors, operators, last = [*main.tensors, axes], list(main.operators), main.outputs[0]
    for name in names:
        inputs, options = ((last, len(main.tensors)), {"keep_dims": True}) if name == "MEAN" else ((last,), {})
        tensors.append(Tensor(name, tensors[last].shape, TensorType.FLOAT32))
        last = len(tensors) - 1
        operators.append(Operator(BUILTIN_CODES[name], inputs, (last,), make_options(name, **options)))
    main = replace(main, tensors=tuple(tensors), operators=tuple(operators), outputs=(last,))
    return package(replace(source, subgraphs=(main,), signatures=()))


def test_state_stays_live_while_a_later_kernel_may_ask_for_scratch():
    assert operator_names(lstm_followed_by("DEQUANTIZE")) == ["ethos-u", "DEQUANTIZE"]
    model = lstm_followed_by("DEQUANTIZE", "MEAN")
    assert operator_names(model) == ["ethos-u", "DEQUANTIZE", "MEAN", "ethos-u"]
    guard = npu_operators(model)[1]
    assert len(guard.words) == 1
    assert sorted(guard.inputs) == [index for index, tensor in enumerate(model.main.tensors) if tensor.is_variable]


def test_without_that_guard_micro_would_put_scratch_into_the_planned_arena(capfd):
    model = lstm_followed_by("DEQUANTIZE", "MEAN")
    unguarded = replace(model, subgraphs=(replace(model.main, operators=model.main.operators[:-1]),))
    assert planned_by_micro(unguarded, capfd) == npu_operators(model)[0].scratch_bytes < planned_by_micro(model, capfd)
