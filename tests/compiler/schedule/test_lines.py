"""One-dimensional networks: stripes of columns, and views that step over several rows of their storage."""

import os

import numpy as np
import pytest

from compiler.ir.verify_passes import pass_faults
from compiler.npu.u55_u65.commands import decode_commands
from compiler.npu.u55_u65.registers import Reg
from compiler.schedule.records import COLUMNS
from tests.support.commands.precedent import assert_has_precedent
from tests.support.exact import assert_bit_exact
from tests.support.graphs.passes import RandomModel
from tests.support.schedules import EVERY_TARGET, compiled

SEEDS = range(int(os.environ.get("LINE_SEEDS", "10")))
TARGETS = [*EVERY_TARGET[1::3], *EVERY_TARGET[-4::3], ("ethos-u85-256", "Dedicated_Sram")]


class Signal(RandomModel):
    """Time runs along the height or the width. The other of the two has `breadth` pixels."""

    def __init__(self, seed, axis, breadth=1):
        super().__init__(seed)
        self.axis, self.breadth = axis, breadth

    def pair(self, along, across=1):
        return (along, across) if self.axis == 1 else (across, along)

    def shape(self, length, depth):
        return (1, *self.pair(length, self.breadth), depth)

    def depth(self):
        return self.pick(1, 4, 8, 16, 24, 32, 40)

    def convolve(self, data):
        stride = self.pick(1, 1, 2, 3)
        options = {"stride": self.pair(stride), "dilation": self.pair(self.pick(1, 2) if stride == 1 else 1)}
        return self.layer(data, self.depth(), self.pair(self.size(1, 5)), **options)

    def residual(self, data):
        inner = self.layer(data, data.shape[3], self.pair(self.size(1, 4)), depthwise=True)
        return self.operator("ADD", [data, inner][:: self.pick(1, -1)], **self.quantisation())

    def shrink(self, data):
        return self.pool("MAX_POOL_2D", data, self.pair(2), stride=self.pair(2), padding="SAME")

    def join(self, data):
        other = self.layer(data, self.depth(), self.pair(3), scale=data.scale, zero_point=data.zero_point)
        return self.operator("CONCATENATION", [data, other], (*data.shape[:3], data.shape[3] + other.shape[3]), axis=3)

    def decimate(self, data):
        first = self.size(0, min(data.shape[self.axis] - 1, 2))
        starts, steps = [0, *self.pair(first, 0), 0], [1, *self.pair(2), 1]
        shape = self.shape(len(range(first, data.shape[self.axis], 2)), data.shape[3])
        return self.operator("STRIDED_SLICE", [data, starts, list(data.shape), steps], shape)

    def spread(self, data):
        stride, depth = self.pick(2, 3), self.depth()
        weights, scales, bias = self.filters((depth, *self.pair(self.size(2, 5)), data.shape[3]), depth)
        shape = self.shape(data.shape[self.axis] * stride, depth)
        filters = self.constant(weights, scales, 128 * (self.dtype == np.uint8))
        biases = self.constant(bias.astype("int64" if self.dtype == np.int16 else "int32"), scales * data.scale)
        options = dict(zip(("stride_h", "stride_w"), self.pair(stride), strict=True), padding="SAME")
        operands = [self.constant(shape), filters, data, biases]
        return self.operator("TRANSPOSE_CONV", operands, shape, dtype=self.dtype, **self.quantisation(), **options)

    def network(self):
        latest = self.convolve(self.data(self.shape(self.pick(48, 60, 71, 96), self.depth())))
        for _ in range(4):
            moves = (self.convolve, self.residual, self.shrink, self.join, self.decimate, self.spread)
            latest = self.pick(*moves)(latest)
        return self.to_bytes(self.layer(latest, 2))


def assert_every_step_is_exact(data, seed):
    accelerator, mode = TARGETS[seed % len(TARGETS)]
    compilation = compiled(data, accelerator, mode, steps=4, interruptible=seed % 5 == 3)
    assert list(pass_faults(compilation.package.lowered.graph)) == []
    for step, program in enumerate(compilation.programs):
        assert_bit_exact(compilation.export(step), data, seed)
        if "u85" not in accelerator:
            assert_has_precedent(program.streams)


@pytest.mark.parametrize("seed", SEEDS)
def test_every_step_of_a_random_signal_network_is_exact(seed):
    data = Signal(seed, 1 + seed % 2, breadth=3 if seed % 10 == 4 else 1).network()
    assert_every_step_is_exact(data, seed)


def funnel(axis):
    m = Signal(0, axis)
    latest = m.data(m.shape(600, 1))
    for depth, stride in ((16, 2), (16, 1), (8, 2)):
        latest = m.layer(latest, depth, m.pair(5), stride=m.pair(stride))
    return m.to_bytes(latest)


def test_a_network_along_the_height_has_the_curve_of_its_twin_along_the_width():
    tall, wide = (compiled(funnel(axis)).staircase.steps for axis in (1, 2))
    assert [(each.footprint.arena_bytes, each.timing.cycles) for each in tall] == [
        (each.footprint.arena_bytes, each.timing.cycles) for each in wide
    ]
    assert wide[0].footprint.arena_bytes < 300 * 16


def test_a_line_wraps_through_the_tile_on_its_right():
    compilation = compiled(funnel(2), steps=1)
    assert compilation.schedules[0].operations.tiles.start[:, COLUMNS].any()
    table = decode_commands(compilation.programs[0].streams[0]).table
    assert table[Reg.IFM_BASE1].max() > 0 == table[Reg.IFM_BASE2].max()
    assert_bit_exact(compilation.export(0), funnel(2))
