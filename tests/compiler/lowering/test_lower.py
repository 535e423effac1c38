"""Whole graphs: what stays on the CPU and why, the order of passes, and the storage of inputs and outputs."""

import os
import subprocess
import sys

import numpy as np
import pytest

from compiler.formats.tflite.reader import read_tflite
from compiler.frontends.tflite.micro_arena import runtime_needs
from compiler.ir.dump import dump_passes
from compiler.ir.passes import CpuPass, MemoryPass
from compiler.ir.verify_passes import pass_faults
from compiler.lowering.packing.demand import peak_bytes
from compiler.lowering.packing.islands import count_islands
from compiler.pipeline.model import load_model
from compiler.target.resolve import resolve_target
from tests.support.accelerators import U55
from tests.support.graphs.passes import (
    RandomModel,
    assert_lowers_exactly,
    cpu_reasons,
    lowered_graph,
    npu_passes,
    seeded,
)
from tests.support.graphs.random_graphs import random_model
from tests.support.shared import MLPERF_TINY, shared_model


def on_cpu(m, data):
    return m.operator("L2_NORMALIZATION", [data], scale=1 / 128, zero_point=0)


REFUSALS = {
    "the side of a padded average pool must be at most 8; here it is 9": lambda m: m.pool(
        "AVERAGE_POOL_2D", m.data((1, 12, 12, 2)), 9, padding="SAME"
    ),
    "the stride must be at most 3; here it is 5": lambda m: m.pool(
        "AVERAGE_POOL_2D", m.data((1, 12, 12, 2)), 6, stride=5, padding="SAME"
    ),
    "the data must be int8, uint8, int16 or int32; here it is float32": lambda m: m.operator(
        "DEQUANTIZE", [m.data((3,))], dtype="float32"
    ),
    "weights and bias must be constant; here it is 'input_1', which is computed": lambda m: m.operator(
        "CONV_2D", [m.data((1, 1, 1, 3)), m.data((2, 1, 1, 3))], (1, 1, 1, 2), stride_h=1, stride_w=1
    ),
    "the indices must be constant; here 'input_1' is computed": lambda m: m.operator(
        "GATHER", [m.data((5,)), m.input((2,), "int32")], (2,)
    ),
    "a fused activation must be a kind of ReLU; here it is TANH": lambda m: m.layer(
        m.data((1, 2, 2, 2)), 2, activation="TANH"
    ),
    "here it is 'input_0', with scale 0 and zero point 0": lambda m: m.operator("ABS", [m.input((3,), "int8", 0.0)]),
    "here it is 'input_0', without quantisation": lambda m: m.operator("TANH", [m.input((3,), "int8")]),
    "the width of a bias in bits must be at most 40; here it is 43": lambda m: m.fully_connected(
        m.input((1, 2), "int16", 0.1), np.ones((1, 2), "int8"), 0.1, [2**41]
    ),
    "the NPU has no such operator": lambda m: on_cpu(m, m.data((3,))),
}


@pytest.mark.parametrize("reason", REFUSALS)
def test_a_refusal_gives_the_limit_and_the_value(reason):
    m = RandomModel(0)
    graph = lowered_graph(m.to_bytes(REFUSALS[reason](m)))
    (given,) = cpu_reasons(graph)
    assert given.endswith(reason)
    assert not npu_passes(graph)


@seeded
def test_branches_share_their_islands(seed):
    m = RandomModel(seed, ("int8",))
    data = m.data((1, 5, 4, 3))
    ends = [m.layer(on_cpu(m, m.layer(data, m.size(2, 9))), 2) for _ in range(3)]
    assert count_islands(m.check(*ends, on_cpu=3).passes) == 2


def test_work_that_frees_memory_runs_in_an_earlier_island():
    m = RandomModel(0)
    first, second = m.data((1, 8, 8, 4)), m.data((1, 8, 8, 4))
    end = m.layer(on_cpu(m, m.layer(first, 2)), 2)
    graph = m.check(end, m.operator("ADD", [first, second], **m.quantisation()), on_cpu=1)
    assert [each.source for each in graph.passes[1:]] == [0, 3, 1, 2]


@pytest.mark.parametrize(("name", "order"), [("DEQUANTIZE", [1, 0]), ("Logger", [0, 1])])
def test_cpu_operators_change_places_for_a_lower_peak_unless_they_have_effects(name, order):
    m = RandomModel(0)
    outputs = [m.operator(name, [m.data((size,))], dtype="float32") for size in (16, 1600)]
    assert [each.source for each in lowered_graph(m.to_bytes(*outputs)).passes[1:]] == order


def test_a_concatenation_comes_to_life_after_the_peak():
    m = RandomModel(0)
    quantisation = m.quantisation()
    first = m.layer(m.data((1, 6, 5, 40)), 2, **quantisation)
    second = m.layer(first, 10, **quantisation)
    graph = m.check(m.operator("CONCATENATION", [first, second], (1, 6, 5, 12), axis=3))
    assert peak_bytes(graph.passes, graph) == 6 * 5 * (40 + 2)


def test_work_that_the_file_puts_early_waits_for_its_reader():
    m = RandomModel(0)
    data = m.data((1, 1, 1, 4))
    total, *terms = (m.layer(data, 100) for _ in range(12))
    for term in terms:
        total = m.operator("ADD", [term, total], **m.quantisation(30))
    graph = m.check(total)
    assert peak_bytes(graph.passes, graph) == 4 + 3 * 100


@pytest.mark.parametrize(("layers", "copies"), [(2, 0), (6, 1)])
def test_a_long_skip_connection_does_not_keep_its_concatenation_alive(layers, copies):
    m = RandomModel(0)
    quantisation = m.quantisation()
    data = skip = m.layer(m.data((1, 6, 5, 3)), 4, **quantisation)
    for _ in range(layers):
        data = m.layer(data, 4, (3, 3), **quantisation)
    graph = m.check(m.operator("CONCATENATION", [skip, data], (1, 6, 5, 8), axis=3))
    assert len(npu_passes(graph)) == 1 + layers + copies


def test_a_reshape_between_cpu_operators_costs_nothing():
    m = RandomModel(0)
    data = on_cpu(m, m.reshape(on_cpu(m, m.data((2, 6))), (3, 4)))
    graph = m.check(m.operator("ABS", [data]), on_cpu=2, passes=1)
    first, view, second = graph.passes[1:4]
    assert isinstance(view, MemoryPass)
    assert first.writes == view.reads == second.reads


def test_the_cpu_gets_views_and_folded_tensors_as_dense_copies():
    m = RandomModel(0)
    part = m.operator("SLICE", [m.data((4, 6)), [1, 2], [2, 3]], (2, 3))
    folded = m.operator("TRANSPOSE", [m.known((3, 2)), [1, 0]], (2, 3))
    graph = m.check(on_cpu(m, part), on_cpu(m, folded), on_cpu=2)
    assert [(s.size_bytes, s.data) for p in graph.passes if isinstance(p, CpuPass) for s in p.reads] == [(6, None)] * 2


def test_every_output_has_a_storage_of_its_own():
    m = RandomModel(0)
    data = m.data((1, 2, 3, 4))
    layer = m.layer(data, 4)
    graph = m.check(m.reshape(data, (24,)), layer, m.reshape(layer, (6, 4)), m.known((5,)), passes=4)
    assert len({*graph.inputs, *graph.outputs}) == 5


def test_a_storage_has_the_shape_that_its_passes_see():
    m = RandomModel(0)
    layer = m.layer(m.reshape(m.data((1, 490)), (1, 49, 10, 1)), 4, (3, 3))
    graph = m.check(m.reshape(layer, (1, 1960)), passes=1)
    assert [storage.shape for storage in graph.inputs + graph.outputs] == [(49, 10, 1), (49, 10, 4)]


def test_state_and_constants_of_cpu_operators_are_counted():
    model = load_model(shared_model("keyword_scrambled_svdf_int8").read_bytes(), "svdf")
    lowered, tensors = model.lowered(U55), model.container.model.main.tensors
    svdfs = [operator for operator in model.container.model.main.operators if operator.name == "SVDF"]
    assert runtime_needs(model.container.model).state_bytes == sum(tensors[op.inputs[4]].size_bytes for op in svdfs)
    packaging = model.container.packaging(lowered, resolve_target(U55.name, None, None).hardware, allocate=None)
    assert packaging.cpu_constant_bytes == sum(map(len, {tensors[at].data for op in svdfs for at in op.inputs[1:4]}))


def test_resource_variables_are_counted():
    model = read_tflite(shared_model("awkward/resource_variables_okay_nabu").read_bytes())
    assert runtime_needs(model).state_bytes == 2 * 40 + 4 * 32 + (10 + 14 + 22 + 5) * 64


@pytest.mark.parametrize("name", [*MLPERF_TINY, "fastestdet_shufflenet_v2_int8", "gtcrn_micro_int8"])
def test_real_models_lower_wholly_and_account_for_every_operator(name):
    model = load_model(shared_model(name).read_bytes(), name)
    graph = model.lowered(U55).graph
    sources = {source for step in graph.passes[1:] for source in (step.source, *getattr(step, "fused_sources", ()))}
    assert (cpu_reasons(graph), list(pass_faults(graph))) == ([], [])
    assert sources == set(range(len(model.container.model.main.operators)))


@seeded
def test_random_graphs(seed):
    data = random_model(seed, steps=10, max_side=12, extended=True, cpu_operators=False)
    assert_lowers_exactly(data, seed=seed)


def test_lowering_does_not_depend_on_the_hash_seed():
    path = shared_model("har_attention_int8")
    script = (
        "import pathlib, sys; from compiler.ir.dump import dump_passes; from compiler.pipeline.model import load_model;"
        "from tests.support.accelerators import U55;"
        "print(dump_passes(load_model(pathlib.Path(sys.argv[1]).read_bytes(), '').lowered(U55).graph))"
    )
    environment = os.environ | {"PYTHONHASHSEED": "12345"}
    printed = subprocess.check_output([sys.executable, "-c", script, path], env=environment, text=True)
    assert printed.strip() == dump_passes(lowered_graph(path.read_bytes()))
