from dataclasses import replace

import pytest

from compiler.ir.dump import dump_graph, dump_passes
from compiler.ir.passes import Axis, Scale, Shape, Window
from compiler.ir.verify import graph_faults
from compiler.ir.verify_passes import pass_faults
from compiler.pipeline.model import load_model
from tests.support.accelerators import U55
from tests.support.graphs.passes import RandomModel


@pytest.fixture(scope="module")
def model():
    m = RandomModel(0)
    pooled = m.pool("MAX_POOL_2D", m.input((1, 4, 6, 16), "int8", 0.5, 3), 2, stride=2)
    return load_model(
        m.to_bytes(m.operator("MUL", [pooled, m.input((16,), "int8", 0.5, 3)], scale=2.0)), "model.tflite"
    )


def test_sound_graphs_have_no_faults(model):
    assert [*graph_faults(model.container.main), *pass_faults(model.lowered(U55).graph)] == []


def test_the_graph_checker_sees_order_repeats_and_shapes(model):
    pool, mul = model.container.main.nodes

    def faults(*nodes):
        return list(graph_faults(replace(model.container.main, nodes=nodes)))

    assert faults(mul, pool)[0] == "operator 1 (MUL) reads 'tensor_1' before anything writes it"
    assert faults(pool, pool, mul) == ["operator 0 (MAX_POOL_2D) writes 'tensor_1', which already has a value"]
    assert faults(pool) == ["nothing writes the output 'tensor_3'"]
    assert faults(pool, replace(mul, inputs=(pool.input, pool.output))) == [
        "operator 1 (MUL) cannot turn [1, 4, 6, 16], [1, 2, 3, 16] into [1, 2, 3, 16]"
    ]


BREAKAGES = {
    "pass 1 reads unwritten bytes of tensor_1": lambda pool, mul: (mul, pool),
    "pass 2 writes bytes of tensor_1 a second time": lambda pool, mul: (pool, pool, mul),
    "the output tensor_3 is not fully written": lambda pool, mul: (pool,),
    "pass 1 runs past the end of input_0": lambda pool, mul: (replace(pool, ifm=replace(pool.ifm, offset=1)), mul),
    "pass 1 has the window": lambda pool, mul: (replace(pool, window=Window(Axis(2, 4), Axis(2, 2))), mul),
    "pass 2 has the scale": lambda pool, mul: (pool, replace(mul, ofm_scale=Scale(1, 64))),
    "pass 2 broadcasts its first": lambda pool, mul: (pool, replace(mul, ifm=replace(mul.ifm, shape=Shape(1, 3, 16)))),
}


@pytest.mark.parametrize("fault", BREAKAGES)
def test_the_pass_checker_can_fail(model, fault):
    graph = model.lowered(U55).graph
    broken = replace(graph, passes=(graph.passes[0], *BREAKAGES[fault](*graph.passes[1:])))
    assert next(pass_faults(broken)).startswith(fault)


def test_dumps(model):
    assert dump_graph(model.container.main).splitlines()[2] == (
        "1: Mul(bounds=Bounds(lowest=-inf, highest=inf)) %2:int8[1x2x3x16](0.5, 3), %1:int8[16](0.5, 3)"
        " -> %3:int8[1x2x3x16](2, 3)"
    )
    assert dump_passes(model.lowered(U55).graph).splitlines() == [
        "inputs s0[4x6x16], s1[1x1x16]",
        "0: MAX_POOL s0[4x6x16]:int8(0) -> s2[2x3x16]:int8(0)"
        " window(2 by 2, dilation 1, pad 0; 2 by 2, dilation 1, pad 0) clamp(-128, 127)",
        "1: MUL s2[2x3x16]:int8(3), s1[1x1x16]:int8(3) -> s3[2x3x16]:int8(3) scale(1073741824>>33) clamp(-128, 127)",
        "outputs s3[2x3x16]",
    ]
