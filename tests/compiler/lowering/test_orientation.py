"""Converters from channels-first frameworks put a transposition on either side of an add."""

from compiler.ir.passes import NpuPass
from tests.support.exact import assert_bit_exact
from tests.support.graphs.passes import RandomModel
from tests.support.schedules import compiled


def test_two_maps_that_are_transposed_alike_are_added_as_they_lie():
    m = RandomModel(0)
    skip = m.layer(m.data((1, 9, 7, 4)), 16)
    maps = [m.operator("TRANSPOSE", [each, [0, 3, 1, 2]], (1, 16, 9, 7)) for each in (skip, m.layer(skip, 16))]
    joined = m.operator("ADD", maps, **m.quantisation())
    data = m.to_bytes(m.layer(m.operator("TRANSPOSE", [joined, [0, 2, 3, 1]], (1, 9, 7, 16)), 4))
    compilation = compiled(data, steps=1)
    kinds = [each.kind.name for each in compilation.package.lowered.graph.passes if isinstance(each, NpuPass)]
    assert kinds == ["CONV", "CONV", "ADD", "CONV"]
    assert_bit_exact(compilation.export(0), data)
