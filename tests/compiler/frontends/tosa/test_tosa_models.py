"""Whole TOSA models: the converted ones, and those that must be refused."""

import numpy as np
import pytest

from compiler.formats.tflite.compiled import npu_operators
from compiler.formats.tflite.reader import read_tflite
from compiler.formats.tosa.model import RoundingMode
from compiler.formats.tosa.reader import read_tosa
from compiler.ir.passes import NpuPass
from compiler.pipeline.model import load_model
from compiler.pipeline.staircase import compile_staircase
from compiler.schedule.options import Options
from compiler.support.errors import InputError
from compiler.target.resolve import resolve_target
from tests.support.accelerators import U55
from tests.support.commands.precedent import assert_has_precedent, streams_of
from tests.support.damage import damaged_copies
from tests.support.exact import cut_at_logits
from tests.support.graphs.tosa_cases import check, random_constant, scale_by
from tests.support.packages import smallest_compilation
from tests.support.shared import shared_model, shared_path
from tests.support.tosa import TosaBuilder, assert_matches_reference, random_tosa_inputs

MODELS = (
    "ad01_int8",
    "kws_dscnn_int8",
    "kws_dscnn_int8_logits",
    "resnet8_int8",
    "resnet8_int8_logits",
    "vww_96_int8_logits",
)


def shared_tosa(name):
    return shared_path(f"models/tosa/{name}.tosa").read_bytes()


@pytest.mark.parametrize("name", MODELS)
def test_a_converted_model_matches_the_reference_model_at_both_ends(name):
    data, rng = shared_tosa(name), np.random.default_rng(0)
    model = load_model(data, name)
    for target, step in ((("u55-32",), 0), (("u65-512", "Ethos_U65_High_End", "Dedicated_Sram"), -1)):
        compilation = compile_staircase(model, resolve_target(*target).hardware, Options(steps=2))
        assert_matches_reference(compilation.export(step), data, random_tosa_inputs(data, rng))


@pytest.mark.parametrize("name", ["add_to_32", "sum_8_to_16"])
def test_a_sum_to_a_wider_type_keeps_to_arm_s_tables(name):
    data = shared_path(f"models/reported/{name}.tosa").read_bytes()
    compiled = smallest_compilation(data).export(0)
    assert_has_precedent(streams_of(compiled))
    assert_matches_reference(compiled, data, random_tosa_inputs(data, np.random.default_rng(0)))


def test_the_comparison_can_fail():
    data = shared_tosa("ad01_int8")
    damaged = bytearray(data)
    damaged[len(data) // 2 : len(data) // 2 + 1000] = bytes(1000)
    with pytest.raises(AssertionError, match="Mismatched elements"):
        inputs = random_tosa_inputs(data, np.random.default_rng(0))
        assert_matches_reference(smallest_compilation(bytes(damaged)).export(0), data, inputs)


def test_a_converted_softmax_is_exact_on_close_logits():
    """A whole network's softmax is nearly always saturated, so here it gets the logits directly."""
    data = softmax_of(shared_tosa("resnet8_int8"))
    compiled, rng = smallest_compilation(data).export(0), np.random.default_rng(0)
    for most in (1, 3, 10, 10, 30, 30, 128):
        assert_matches_reference(compiled, data, random_tosa_inputs(data, rng, most))


def softmax_of(data):
    """The operators from the widening before REDUCE_MAX onwards, as a model of their own."""
    operators = [operator for operator in read_tosa(data).operators if not operator.name.startswith("CONST")]
    operators = operators[[operator.name for operator in operators].index("REDUCE_MAX") - 1 :]
    graph, logits = TosaBuilder(), operators[0].inputs[0]
    nodes = {logits: graph.input(logits.shape)}
    for operator in operators:
        inputs = [nodes.get(tensor) or graph.constant(tensor.values, tensor.type.name) for tensor in operator.inputs]
        attributes = [RoundingMode(v).name if k == "rounding_mode" else v for k, v in operator.attributes.items()]
        attributes += ["PROPAGATE"] * (operator.name == "REDUCE_MAX")
        (output,) = operator.outputs
        nodes[output] = graph.operator(operator.name, inputs, *attributes, shape=output.shape, to=output.type.name)
    return graph.to_bytes(nodes[output])


@pytest.mark.parametrize("name", ["ad01_int8", "kws_dscnn_int8", "resnet8_int8"])
def test_a_model_costs_what_its_tflite_original_does(name):
    """Apart from the softmax, which the converter spells in its own way."""
    tosa = load_model(shared_tosa(name if name == "ad01_int8" else f"{name}_logits"), name)
    tflite = load_model(cut_at_logits(shared_model(name).read_bytes()), name)
    kinds, macs = [], []
    for model in (tosa, tflite):
        kinds.append([step.kind for step in model.lowered(U55).graph.passes if isinstance(step, NpuPass)])
        macs.append(sum(operator.mac_count for operator in model.operators(U55)))
    assert kinds[0] == kinds[1]
    assert macs[0] == macs[1] > 0


def test_passes_are_charged_to_the_layer_and_name_what_fused_into_them():
    model = load_model(shared_tosa("resnet8_int8_logits"), "resnet8")
    names = [operator.kind for operator in model.operators(U55)]
    passes = [step for step in model.lowered(U55).graph.passes if isinstance(step, NpuPass)]
    groups = [(names[step.source], [names[source] for source in step.fused_sources]) for step in passes]
    assert groups[2:4] == [("CONV2D", ["RESCALE"]), ("ADD", ["RESCALE"] * 4)]


def test_the_package_is_one_npu_operator_with_the_models_interface():
    package = read_tflite(smallest_compilation(shared_tosa("kws_dscnn_int8")).export(0))
    (operator,) = npu_operators(package)
    assert len(package.main.operators) == 1
    assert (operator.inputs, operator.outputs) == (package.main.inputs, package.main.outputs)
    edges = [package.main.tensors[index] for index in operator.inputs + operator.outputs]
    assert [(tensor.shape, tensor.type.name) for tensor in edges] == [((1, 49, 10, 1), "INT8"), ((1, 12), "INT8")]


def test_unsigned_edges_are_uint8_and_cost_no_pass():
    graph = TosaBuilder()
    signed = scale_by(graph, graph.input(IMAGE), "INT8", 1.0, (-128, 0), unsigned=(True, False))
    features = scale_by(graph, convolution(graph, signed), "INT8", 0.01)
    result = scale_by(graph, features, "INT8", 1.0, (0, -128), unsigned=(False, True))
    assert check(graph, result) == 1
    main = read_tflite(smallest_compilation(graph.to_bytes(result)).export(0)).main
    assert [main.tensors[index].type.name for index in main.inputs + main.outputs] == ["UINT8", "UINT8"]


def test_an_output_may_be_an_input_or_a_constant_and_an_input_may_be_unused():
    graph = TosaBuilder()
    source, _ = graph.input((3, 5)), graph.input((2,), "INT16")
    check(graph, source, graph.constant([1, 2, 3], "INT32"), graph.clamp(source, 0, 9))


def test_an_unsupported_operator_that_nothing_needs_does_no_harm():
    graph = TosaBuilder()
    source = graph.input((4,), "INT32")
    graph.operator("REDUCE_PRODUCT", [source], 0, shape=(1,))
    passes = smallest_compilation(graph.to_bytes(graph.operator("CLZ", [source]))).package.lowered.graph.passes
    assert [step.kind.name for step in passes if isinstance(step, NpuPass)] == ["CLZ"]


def convolution(graph, source, weights=None, shape=None, stride=1):
    accumulator = "INT32" if source.type == "INT8" else "INT48"
    weights = weights or random_constant(graph, np.random.default_rng(0), (source.shape[3], 1, 1, source.shape[3]))
    constants = [graph.constant(0, type_name) for type_name in (accumulator, source.type, "INT8")]
    attributes = [0] * 4, [stride] * 2, [1, 1], False, accumulator
    return graph.operator("CONV2D", [source, weights, *constants], *attributes, shape=shape, to=accumulator)


IMAGE = (1, 12, 12, 2)
REFUSALS = {
    "0, GATHER, needs a constant integer as its indices": lambda g: g.operator(
        "GATHER", [g.input((1, 2, 2)), g.input((1, 2), "INT32")]
    ),
    "0, REDUCE_PRODUCT, is not supported.*no CPU fallback": lambda g: g.operator(
        "REDUCE_PRODUCT", [g.input((1,), "INT32")], 0
    ),
    "0, INTDIV, .*function of one 8-bit tensor": lambda g: g.operator("INTDIV", [g.input((2,), "INT32")] * 2),
    "not quantised.*FP32": lambda g: g.operator("TANH", [g.input((2,), "FP32")]),
    "0, CAST, is not supported from INT8 to FP32": lambda g: g.operator(
        "CAST", [g.operator("CAST", [g.input((2,))], to="FP32")], to="INT8"
    ),
    "CONV2D, needs a constant integer as its weight": lambda g: convolution(g, g.input(IMAGE), g.input((2, 1, 1, 2))),
    r"CONV2D, has an output of shape \[1, 5, 12, 2\]": lambda g: convolution(g, g.input(IMAGE), shape=(1, 5, 12, 2)),
    "CONV2D, has a stride of 0": lambda g: convolution(g, g.input(IMAGE), stride=0),
    "cannot hold.*INT48": lambda g: convolution(g, g.input(IMAGE, "INT16")),
    "RESCALE, .*48-bit": lambda g: scale_by(g, convolution(g, g.input(IMAGE, "INT16")), "INT8", 0.5, unsigned=(0, 1)),
    "RESCALE, has shifts from 1": lambda g: g.rescale(g.input((2,)), "INT8", 1, 1),
    "RESCALE, has the zero point 4 on INT16": lambda g: g.rescale(g.input((2,)), "INT16", 1, 2, (0, 4)),
    "AVG_POOL2D, .*padded average pool must be at most 8; here it is 9": lambda g: g.operator(
        "AVG_POOL2D", [g.input(IMAGE), *[g.constant(0, "INT8")] * 2], [9, 9], [1, 1], [4] * 4, "INT32"
    ),
    "TILE, has an output side of more than 65536": lambda g: g.operator(
        "TILE", [g.input((2,)), g.shape(2**29)], shape=(2**30,)
    ),
    "REVERSE, .*views along one axis must be at most 20000": lambda g: g.operator("REVERSE", [g.input((2**30,))], 0),
    "TRANSPOSE_CONV2D, .*strides must be at most 4096": lambda g: g.operator(
        "TRANSPOSE_CONV2D",
        [g.input((1, 2, 2, 1)), g.constant([[[[1]]]], "INT8"), *(g.constant(0, t) for t in ("INT32", "INT8", "INT8"))],
        *([0] * 4, [4000] * 2, False, "INT32"),
        shape=(1, 4001, 4001, 1),
        to="INT32",
    ),
    "computes nothing": lambda g: g.input((2,)),
}


@pytest.mark.parametrize("cause", REFUSALS)
def test_a_refusal_names_the_file_the_operator_and_the_cause(cause):
    graph = TosaBuilder()
    data = graph.to_bytes(REFUSALS[cause](graph))
    with pytest.raises(InputError, match=f"^m.tosa: .*{cause}"):
        load_model(data, "m.tosa").lowered(U55)


def test_a_file_named_tosa_is_refused_as_one():
    with pytest.raises(InputError, match="not a TOSA model"):
        load_model(b"module { func.func @main() }", "m.tosa")


def varied_model():
    graph = TosaBuilder()
    source = graph.input((1, 4, 4, 2))
    features = graph.clamp(scale_by(graph, convolution(graph, source), "INT8", [0.01, 0.02]), -100, 100)
    terms = [scale_by(graph, tensor, "INT32", 2.0**19) for tensor in (source, features)]
    total = scale_by(graph, graph.operator("ADD", terms), "INT8", 2.0**-20)
    pooled = graph.operator("MAX_POOL2D", [total], [2, 2], [2, 2], [0] * 4, "PROPAGATE", shape=(1, 2, 2, 2))
    turned = graph.operator("TRANSPOSE", [pooled], [0, 3, 1, 2])
    part = graph.operator("SLICE", [turned, graph.shape(0, 1, 0, 0), graph.shape(1, 1, 2, 2)], shape=(1, 1, 2, 2))
    return graph.to_bytes(graph.reshape(graph.operator("CONCAT", [part, turned], 1, shape=(1, 3, 2, 2)), 12))


def test_a_damaged_model_is_lowered_or_refused():
    refused = 0
    for copy in damaged_copies(varied_model(), 600):
        try:
            _ = load_model(copy, "m.tosa").lowered(U55)
        except InputError:
            refused += 1
    assert 200 < refused < 600
