from dataclasses import replace

import pytest

from compiler.ir.passes import Kind, Shape
from compiler.schedule.graph.dataflow import trace_dataflow
from compiler.schedule.graph.order import given_order
from compiler.schedule.memory.layouts import bricks_allowed, storage_forms
from compiler.target.hardware import MemoryMode, Region
from tests.support.schedules import PassSketch


def flow_of(depth, read=None, write=None, reader_kind=Kind.MAX_POOL):
    """Input, middle and output, with the middle's two views changed as given."""
    sketch = PassSketch(4, 4, depth)
    output = sketch.pool(sketch.pool(sketch.input))
    startup, writer, reader = sketch.passes
    writer = replace(writer, ofm=replace(writer.ofm, **write or {}))
    sketch.passes = [startup, writer, replace(reader, kind=reader_kind, ifm=replace(reader.ifm, **read or {}))]
    graph = sketch.graph(output)
    return trace_dataflow(graph, given_order(graph), preserve_inputs=False)


def test_only_tensors_inside_an_island_may_be_bricks():
    assert bricks_allowed(flow_of(48)).tolist() == [False, True, False]


@pytest.mark.parametrize(
    ("change", "allowed"),
    [
        ({"read": {"shape": Shape(4, 4, 8), "offset": 16}}, True),
        ({"read": {"shape": Shape(4, 4, 16), "offset": 8}}, False),
        ({"write": {"shape": Shape(4, 4, 32), "offset": 16}}, True),
        ({"write": {"shape": Shape(4, 4, 8)}}, False),
        ({"read": {"shape": Shape(4, 8, 24), "column_stride": 24}}, False),
        ({"reader_kind": Kind.REDUCE_SUM}, False),
    ],
)
def test_one_view_that_needs_it_makes_a_tensor_linear(change, allowed):
    assert bricks_allowed(flow_of(48, **change))[1] == allowed


@pytest.mark.parametrize(("depth", "sizes_bytes"), [(8, [128, 128]), (24, [384, 512]), (32, [512, 512])])
def test_bricks_are_a_choice_only_where_they_pad(depth, sizes_bytes):
    forms = storage_forms(flow_of(depth), MemoryMode.SHARED_SRAM)
    assert forms.sram_bytes[1].tolist() == sizes_bytes
    assert len(forms.policies()) == len({*sizes_bytes})


def test_a_dedicated_sram_may_cache_all_but_what_the_application_sees():
    forms = storage_forms(flow_of(32), MemoryMode.DEDICATED_SRAM)
    assert forms.region[:, 1].tolist() == [Region.ARENA, Region.CACHE, Region.ARENA]
    assert forms.sram_bytes.tolist() == [[0, 0], [0, 512], [0, 0]]
