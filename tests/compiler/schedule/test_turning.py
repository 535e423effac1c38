"""Wide networks: their maps are turned on their side, so that stripes of rows are the model's columns."""

import os
from dataclasses import replace
from functools import partial

import numpy as np
import pytest

from compiler.ir.passes import Element, FeatureMap, Shape, Storage
from compiler.lowering.lower import lower
from compiler.lowering.packing.turning import moved_to
from compiler.pipeline import model
from compiler.pipeline.staircase import compile_staircase
from compiler.pipeline.uses import uses_in
from compiler.schedule.records import COLUMNS
from compiler.target.uses import HardwareUse
from tests.compiler.schedule.test_lines import Signal, assert_every_step_is_exact
from tests.support.exact import assert_bit_exact
from tests.support.schedules import compiled, hardware_for

SEEDS = range(int(os.environ.get("TURNING_SEEDS", "6")))


class Strip(Signal):
    """A signal of a few rows, whose windows have several rows too."""

    def convolve(self, data):
        stride = (self.pick(1, 1, 2), self.pick(1, 1, 2, 3))
        dilation = (self.pick(1, 2), self.pick(1, 2)) if stride == (1, 1) else (1, 1)
        window = (self.size(1, 3), self.size(1, 5))
        result = self.layer(data, self.depth(), window, stride=stride, dilation=dilation, padding="SAME")
        self.breadth = result.shape[1]
        return result

    def residual(self, data):
        shapes = (data.shape, (1, 1, *data.shape[2:]), (*data.shape[:2], 1, 1))
        if self.pick(True, False):
            values = np.random.default_rng(0).integers(0, 100, self.pick(*shapes)).astype(self.dtype)
            return self.operator("ADD", [data, self.constant(values, data.scale)], **self.quantisation())
        inner = self.layer(data, data.shape[3], (self.size(1, 3), self.size(1, 4)), depthwise=True, padding="SAME")
        return self.operator("ADD", [data, inner], **self.quantisation())


def is_turned(schedule):
    return any(storage.is_turned for storage in schedule.flow.storages)


@pytest.mark.parametrize("seed", SEEDS)
def test_every_step_of_a_random_wide_network_is_exact(seed, monkeypatch):
    monkeypatch.setattr(model, "lower", partial(lower, turned=True))
    data = Strip(seed, 2, breadth=4 + seed % 5).network()
    assert_every_step_is_exact(data, seed)


def strip(axis):
    m = Signal(0, axis, breadth=8)
    latest = m.data(m.shape(120, 1))
    for depth, stride in ((16, 1), (16, 1), (32, 2)):
        latest = m.layer(latest, depth, (3, 3), stride=m.pair(stride), padding="SAME")
    return m.to_bytes(m.layer(latest, 4, m.pair(1, 8), padding="VALID"))


def test_a_wide_network_is_cut_into_columns_where_sram_is_scarce(monkeypatch):
    wide, tall = compiled(strip(2)), compiled(strip(1))
    monkeypatch.setattr(model, "_WORTH_TURNING", 0)
    upright = compiled(strip(2)).staircase.steps
    smallest = wide.staircase.steps[0].footprint.arena_bytes
    assert smallest < upright[0].footprint.arena_bytes / 4
    assert smallest < 1.25 * tall.staircase.steps[0].footprint.arena_bytes
    assert wide.staircase.lower_bound_bytes <= smallest
    assert wide.staircase.steps[-1].timing.cycles <= upright[-1].timing.cycles
    assert is_turned(wide.schedules[0]) and not any(map(is_turned, tall.schedules))
    assert wide.schedules[0].operations.tiles.start[:, COLUMNS].any()  # the first layer, which stays upright
    assert_bit_exact(wide.export(0), strip(2))


def test_a_system_that_cannot_wrap_columns_gets_no_such_wrap():
    def wraps(lacks):
        hardware = replace(hardware_for(), lacks=lacks)
        compilation = compile_staircase(model.load_model(strip(2), "strip"), hardware)
        return any(HardwareUse.COLUMN_WRAP in uses_in(compilation.export(step)) for step in range(6))

    assert wraps(()) and not wraps((HardwareUse.COLUMN_WRAP,))


def elements(view):
    rows, columns, channels = np.indices(view.shape)
    return view.offset + rows * view.row_stride + columns * view.column_stride + channels


@pytest.mark.parametrize(
    ("shape", "offset", "strides", "moves"),
    [
        ((4, 6, 3), 0, (18, 3), True),
        ((2, 3, 2), 22, (36, 6), True),
        ((6, 4, 3), 0, (3, 18), True),
        ((4, 6, 3), 3, (18, 0), True),
        ((1, 24, 3), 0, (72, 3), False),
        ((4, 3, 6), 0, (18, 6), False),
    ],
)
def test_a_view_moves_to_the_same_elements_of_the_turned_storage(shape, offset, strides, moves):
    view = FeatureMap(Storage("map", Shape(4, 6, 3), 1), Element.INT8, 0, Shape(*shape), offset, *strides)
    moved = moved_to(view, Storage("map", Shape(6, 4, 3), 1))
    assert (moved is not None) == moves
    if moves:
        assert np.array_equal(np.arange(72).reshape(4, 6, 3).swapaxes(0, 1).ravel()[elements(moved)], elements(view))
