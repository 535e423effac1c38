"""Large kernels on maps of few channels, whose taps are first copied into channels."""

import pytest

from tests.support.graphs.passes import RandomModel, lowered_graph, npu_passes
from tests.support.schedules import compiled


def spectrogram_layer(m, kernel, stride, channels=1, depth=160, **options):
    data = m.data((1, m.size(24, 31), m.size(10, 13), channels))
    return m.layer(data, depth, kernel, stride=stride, **options)


@pytest.mark.parametrize(
    ("seed", "kernel", "stride", "channels", "options"),
    [
        (0, (10, 4), (2, 2), 1, {}),
        (1, (10, 4), (1, 1), 1, {}),
        (2, (7, 4), (2, 1), 1, {"padding": "VALID"}),
        (3, (9, 3), (3, 1), 2, {}),
        (4, (8, 7), (2, 3), 1, {}),
        (5, (5, 4), (1, 1), 1, {"dilation": (1, 2)}),
        (6, (7, 8), (1, 2), 2, {"padding": "VALID"}),
    ],
)
def test_gathered_taps_give_the_same_values(seed, kernel, stride, channels, options):
    m = RandomModel(seed)
    copy, convolution = npu_passes(m.check(spectrogram_layer(m, kernel, stride, channels, **options)))
    assert (copy.window.x.taps, convolution.window.x.taps) == (kernel[1], 1)


@pytest.mark.parametrize(("kernel", "channels", "depth"), [((3, 3), 3, 32), ((10, 4), 1, 8), ((10, 4), 16, 160)])
def test_a_layer_that_would_not_gain_stays_one_pass(kernel, channels, depth):
    m = RandomModel(0)
    assert len(npu_passes(lowered_graph(m.to_bytes(spectrogram_layer(m, kernel, (2, 2), channels, depth))))) == 1


def test_gathering_halves_the_cycles_of_a_keyword_spotters_first_layer(monkeypatch):
    m = RandomModel(0)
    data = m.to_bytes(spectrogram_layer(m, (10, 4), (1, 1)))
    cycles = compiled(data, steps=2).staircase.steps[-1].timing.cycles
    monkeypatch.setattr("compiler.lowering.packing.thin_maps.gathered", lambda *_: None)
    assert cycles < compiled(data, steps=2).staircase.steps[-1].timing.cycles / 2
