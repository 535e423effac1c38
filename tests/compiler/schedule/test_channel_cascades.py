"""A convolution and the depthwise one after it, a slice of channels at a time."""

import os

import pytest

from compiler.schedule.schedule import Buffering
from tests.support.commands.precedent import assert_has_precedent
from tests.support.exact import assert_bit_exact
from tests.support.graphs.passes import RandomModel
from tests.support.schedules import compiled

TARGETS = (
    ("ethos-u55-256", "Shared_Sram"),
    ("ethos-u65-512", "Dedicated_Sram"),
    ("ethos-u55-64", "Shared_Sram"),
    ("ethos-u85-256", "Shared_Sram"),
    ("ethos-u55-128", "Sram_Only"),
)


def bottleneck(seed):
    """So few pixels and so many weights that stripes are dear."""
    m = RandomModel(seed)
    data = m.data((1, *m.pick((6, 5), (1, 30), (30, 1), (4, 8)), m.pick(32, 40, 64)))
    wide = m.layer(data, m.pick(200, 256, 300))
    return m.to_bytes(m.layer(m.layer(wide, wide.shape[3], (3, 3), depthwise=True, stride=2), 8))


def sliced_steps(compilation):
    return [step for step, each in enumerate(compilation.schedules) if each.placement.held_channels.any()]


@pytest.mark.parametrize("seed", range(int(os.environ.get("CHANNEL_SEEDS", "5"))))
def test_a_cascade_of_channels_is_exact(seed, monkeypatch):
    monkeypatch.setattr("compiler.schedule.stages.candidates._Finder.striped", lambda *_: ())
    data, (accelerator, mode) = bottleneck(5 + seed), TARGETS[seed % len(TARGETS)]
    compilation = compiled(data, accelerator, mode, steps=8, interruptible=seed % 4 == 2)
    assert sliced_steps(compilation)
    for step in sliced_steps(compilation):
        assert_bit_exact(compilation.export(step), data, seed)
        if "u85" not in accelerator:
            assert_has_precedent(compilation.programs[step].streams)


def test_slices_read_each_weight_once_where_stripes_would_not():
    data = bottleneck(0)
    compilation, whole = (
        compiled(data, "ethos-u55-256"),
        compiled(data, "ethos-u55-256", cascading=False, overlap=False),
    )
    first = sliced_steps(compilation)[0]
    step, uncut = compilation.staircase.steps[first], whole.staircase.steps[0]
    assert step.footprint.arena_bytes < 0.7 * uncut.footprint.arena_bytes
    assert step.timing.cycles < 1.3 * uncut.timing.cycles
    assert Buffering.RESIDENT not in compilation.schedules[first].buffering[1:3]
