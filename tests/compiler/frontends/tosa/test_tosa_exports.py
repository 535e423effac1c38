"""Graphs as ExecuTorch spells them: sums that round once, 16-bit layers, and channels first."""

import numpy as np
import pytest

from compiler.frontends.tosa import sums
from compiler.ir.passes import NpuPass
from compiler.pipeline.model import load_model
from compiler.pipeline.staircase import compile_staircase
from compiler.schedule.options import Options
from compiler.target.resolve import resolve_target
from tests.support.accelerators import U55
from tests.support.graphs.tosa_cases import check, every_pair, random_constant, scale_by
from tests.support.shared import shared_path
from tests.support.tosa import TosaBuilder, assert_matches_reference, random_tosa_inputs

ONCE = "SINGLE_ROUND"
TO_LAST, TO_FIRST = (0, 2, 3, 1), (0, 3, 1, 2)


def exported_sum(graph, first, second, multipliers=(1883062907, 1710500265), to="INT8"):
    terms = [
        graph.rescale(first, "INT32", 1 << 30, 11, rounding=ONCE),
        graph.rescale(second, "INT32", multipliers[0], 12, (-128, 0), rounding=ONCE),
    ]
    total = graph.operator("ADD", terms, shape=np.broadcast_shapes(first.shape, second.shape))
    return graph.rescale(total, to, multipliers[1], 50 if to == "INT8" else 42, rounding=ONCE)


def passes_of_sum(multipliers, to="INT8"):
    graph, inputs = TosaBuilder(), every_pair()
    return check(graph, exported_sum(graph, *(graph.input(x.shape) for x in inputs), multipliers, to), inputs=inputs)


ONE_PAIR_OFF = (1590277564, 1527598771)


def test_a_sum_that_one_pair_would_spoil_is_mended_or_else_left_in_32_bits(monkeypatch):
    assert passes_of_sum(ONE_PAIR_OFF) == 1
    assert passes_of_sum((1987092631, 1757674227), "INT16") > 1
    monkeypatch.setattr(sums, "_NUDGES", (0,))
    assert passes_of_sum(ONE_PAIR_OFF) > 1


def test_without_the_proof_that_sum_is_wrong(monkeypatch):
    monkeypatch.setattr(sums, "_proven", lambda name, terms, stage: iter([terms]))
    with pytest.raises(AssertionError, match="Mismatched elements: 1 / 65536"):
        passes_of_sum(ONE_PAIR_OFF)


def transpose(graph, source, permutation):
    return graph.operator("TRANSPOSE", [source], list(permutation), shape=[source.shape[at] for at in permutation])


def layer(graph, source, filters=None, to=None):
    """A 1x1 convolution with its channels last."""
    rng, depth = np.random.default_rng(0), source.shape[3]
    accumulator, filters = "INT32" if source.type == "INT8" else "INT48", filters or depth
    constants = [graph.constant(0, type_name) for type_name in (accumulator, source.type, "INT8")]
    operands = [source, random_constant(graph, rng, (filters, 1, 1, depth)), *constants]
    attributes = [0] * 4, [1, 1], [1, 1], False, accumulator
    total = graph.operator("CONV2D", operands, *attributes, shape=(*source.shape[:3], filters), to=accumulator)
    reals = rng.uniform(0.005, 0.01, filters) / depth**0.5 * (2048 if to == "INT32" else 1)
    return scale_by(graph, total, to or source.type, reals, rounding=ONCE)


def torch_layer(graph, source, **settings):
    return transpose(graph, layer(graph, transpose(graph, source, TO_LAST), **settings), TO_FIRST)


def charged_kinds(graph, *outputs):
    check(graph, *outputs)
    model = load_model(graph.to_bytes(*outputs), "m.tosa")
    kinds = [operator.kind for operator in model.operators(U55)]
    return [kinds[step.source] for step in model.lowered(U55).graph.passes if isinstance(step, NpuPass)]


def test_only_the_edges_of_residual_blocks_are_transposed_and_they_pay_for_it():
    graph = TosaBuilder()
    data = graph.input((1, 6, 4, 4))
    for _ in range(2):
        data = exported_sum(graph, data, torch_layer(graph, data))
    data = exported_sum(graph, data, random_constant(graph, np.random.default_rng(0), (1, 6, 1, 4)))
    assert charged_kinds(graph, data) == ["TRANSPOSE", "CONV2D", "ADD", "CONV2D", "ADD", "ADD", "TRANSPOSE"]


def test_a_16_bit_convolution_feeds_a_sum():
    graph = TosaBuilder()
    data = graph.input((1, 6, 4, 4), "INT16")
    terms = [torch_layer(graph, data, to="INT32"), scale_by(graph, data, "INT32", 2048.0, rounding=ONCE)]
    result = scale_by(graph, graph.operator("ADD", terms), "INT16", 2.0**-11, rounding=ONCE)
    assert sorted(charged_kinds(graph, result)) == ["ADD", "CONV2D", "RESCALE", "TRANSPOSE", "TRANSPOSE"]


def test_a_flattened_map_is_not_transposed():
    graph = TosaBuilder()
    flat = graph.reshape(transpose(graph, layer(graph, graph.input((2, 3, 4, 5))), TO_FIRST), 1, 2, 1, 60)
    assert charged_kinds(graph, layer(graph, flat, 7)) == ["CONV2D", "CONV2D"]


def test_a_16_bit_reciprocal_is_one_table_and_a_scaling_is_none():
    graph, entries = TosaBuilder(), np.clip(2**18 / (np.arange(-256, 257) + 0.01), -32768, 32767)
    data = graph.input((2, 16), "INT16")
    factors = [scale_by(graph, each, "INT32", 1.0) for each in (data, graph.constant([[1024]], "INT16"))]
    scaled = scale_by(graph, graph.operator("MUL", [*factors, graph.constant(0, "INT8")]), "INT16", 2.0**-12)
    looked_up = graph.operator("TABLE", [data, graph.constant(entries, "INT16")], to="INT32")
    outputs = scaled, scale_by(graph, looked_up, "INT16", 2.0**-7, rounding=ONCE)
    assert check(graph, *outputs, inputs=[np.arange(5, 32000, 1000, dtype=np.int16).reshape(2, 16)]) == 2
    passes = load_model(graph.to_bytes(*outputs), "m.tosa").lowered(U55).graph.passes
    assert sum(step.activation.table is not None for step in passes if isinstance(step, NpuPass)) == 1


@pytest.mark.parametrize(("start", "is_a_part"), [(4, True), (3, False)])
def test_the_last_step_of_a_sequence_needs_no_other(start, is_a_part):
    graph = TosaBuilder()
    data = graph.input((2, 2, 3))
    whole = graph.operator("CONCAT", [graph.clamp(data, -most, most) for most in (9, 30, 90)], 1, shape=(2, 6, 3))
    operands = [graph.reshape(whole, 1, 2, 6, 3), graph.shape(0, 0, start, 0), graph.shape(1, 2, 2, 3)]
    assert (check(graph, graph.operator("SLICE", operands, shape=(1, 2, 2, 3))) == 1) == is_a_part


def grown(graph, rng, data, earlier):
    """One more operator on a tensor with its channels first."""
    axis, shape = int(rng.integers(1, 4)), list(data.shape)
    match rng.integers(8):
        case 0 | 1:
            return torch_layer(graph, data)
        case 2:
            fitting = [each for each in earlier if all(a in (1, b) for a, b in zip(each.shape, shape, strict=True))]
            return exported_sum(graph, data, fitting[rng.integers(len(fitting))])
        case 3:
            shape[axis] *= 2
            return graph.operator("CONCAT", [data, graph.clamp(data, -9, 90)], axis, shape=shape)
        case 4:
            shape[axis] += 3
            padding = graph.shape(*(amount * (at == axis) for at in range(4) for amount in (1, 2)))
            return graph.operator("PAD", [data, padding, graph.constant(7, "INT8")], shape=shape)
        case 5:
            start = [size // 2 * (at == axis) for at, size in enumerate(shape)]
            shape[axis] -= start[axis]
            return graph.operator("SLICE", [data, graph.shape(*start), graph.shape(*shape)], shape=shape)
        case 6:
            shape[axis] = 1
            return graph.operator("REDUCE_MAX", [data], axis, "PROPAGATE", shape=shape)
    return transpose(graph, data, (0, *(rng.permutation(3) + 1).tolist()))


@pytest.mark.parametrize("seed", range(12))
def test_random_work_between_transposes_matches_the_reference_model(seed):
    graph, rng = TosaBuilder(), np.random.default_rng(seed)
    tensors = [graph.input((1, 3, 3, 4))]
    tensors.append(torch_layer(graph, tensors[0]))
    for _ in range(7):
        tensors.append(grown(graph, rng, tensors[-1], tensors))
    check(graph, torch_layer(graph, tensors[-1]), tensors[rng.integers(len(tensors))])


@pytest.mark.parametrize(
    ("shape", "permutation", "type_name"),
    [
        ((1, 3, 20, 18), TO_LAST, "INT8"),
        ((1, 35, 7, 9), TO_LAST, "INT16"),
        ((1, 13, 11, 5), TO_FIRST, "INT8"),
        ((2, 19, 21), (0, 2, 1), "INT32"),
        ((17, 3, 18, 2), (2, 1, 0, 3), "INT8"),
    ],
)
def test_a_large_transpose_moves_no_single_elements(shape, permutation, type_name):
    graph = TosaBuilder()
    result = transpose(graph, graph.input(shape, type_name), permutation)
    check(graph, result)
    passes = load_model(graph.to_bytes(result), "m.tosa").lowered(U55).graph.passes
    assert all(step.weights and step.ofm.shape.depth > 1 for step in passes if isinstance(step, NpuPass))


@pytest.mark.parametrize("name", ["residual_16x8_u55", "audio_conv1d_u55_1", "cpu_between_u55_0"])
def test_an_exported_network_is_exact_on_each_family(name):
    data = shared_path(f"models/executorch/{name}.tosa").read_bytes()
    model, inputs = load_model(data, name), random_tosa_inputs(data, np.random.default_rng(0))
    for accelerator in ("u55-128", "u65-512", "u85-256"):
        compilation = compile_staircase(model, resolve_target(accelerator).hardware, Options(steps=1))
        assert_matches_reference(compilation.export(0), data, inputs)
