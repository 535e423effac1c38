"""Models whose time depends on one thing each, as far as an NPU allows."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from compiler.pipeline.model import Model
from compiler.schedule.options import Options
from dse.calibration.program_names import THIN_STRIPES, WHOLE_LAYERS
from dse.probe.layers import SCALE, Layers

_WHOLE = Options(steps=2, cascading=False)
_UNBUFFERED = Options(steps=2, cascading=False, weight_buffering=False)
_SMALLEST, _FASTEST = 0, -1


class Timing(NamedTuple):
    model: Callable[[], Model]
    options: Options = _WHOLE
    step: int = _FASTEST


def _one_pixel() -> Model:
    layers = Layers()
    return layers.model(layers.pool("MAX_POOL_2D", layers.image(1, 2, 16), (1, 2)))


def _sums(side: int, depth: int, count: int, dtype: str = "int8") -> Callable[[], Model]:
    """Elementwise work moves the most bytes for each cycle, and each step waits for the one before."""

    def model() -> Model:
        layers = Layers()
        older, newer = (layers.image(side, side, depth, dtype=dtype) for _ in range(2))
        for step in range(count):
            older, newer = newer, layers.operator(("MAXIMUM", "SUB", "MINIMUM", "SUB")[step % 4], [older, newer])
        return layers.model(newer)

    return model


def _narrow_pools() -> Model:
    """Pixels of a few bytes make short transactions, so the number in flight limits the rate."""
    layers = Layers()
    data = layers.image(32, 32, 3)
    for _ in range(4):
        data = layers.pool("AVERAGE_POOL_2D", data, (1, 2))
    return layers.model(data)


def _mostly_reads() -> Model:
    layers = Layers()
    wide = layers.operator("ADD", [layers.image(16, 16, 32), layers.image(1, 1, 32)], scale=1.5 * SCALE)
    windows = ((2, 2), (1, 2), (2, 1), (3, 3), (2, 3), (3, 2))
    return layers.model(*(layers.pool("MAX_POOL_2D", wide, window, stride=3) for window in windows))


def _mostly_writes() -> Model:
    layers = Layers()
    return layers.model(layers.pool("MAX_POOL_2D", layers.mix(layers.image(16, 16, 8), 80), (1, 1), stride=3))


def _blocks(side: int, depth: int) -> Callable[[], Model]:
    """As most small networks have them."""

    def model() -> Model:
        layers = Layers()
        data = layers.image(side, side, depth)
        for _ in range(2):
            data = layers.mix(layers.blur(data), depth)
        return layers.model(data)

    return model


def _dense(width: int, count: int) -> Callable[[], Model]:
    """Noise does not compress, and each weight is used once."""

    def model() -> Model:
        layers = Layers()
        data = layers.image(width)
        for _ in range(count):
            data = layers.dense(data, width)
        return layers.model(data)

    return model


def _separable(height: int, depth: int) -> Callable[[], Model]:
    def model() -> Model:
        layers = Layers()
        wide = layers.mix(layers.image(height, 12, 8), depth)
        return layers.model(layers.mix(layers.blur(wide), 8, scale=SCALE))

    return model


def _convolutions() -> Model:
    layers = Layers()
    return layers.model(layers.mix(layers.mix(layers.image(16, 16, 3), 16, (3, 3)), 32, (3, 3), stride=2))


TIMINGS = {
    "driver": Timing(_one_pixel),
    "arena_bandwidth": Timing(_sums(12, 32, 12, "int16")),
    "arena_latency": Timing(_sums(1, 16, 48)),
    "reads": Timing(_mostly_reads),
    "writes": Timing(_mostly_writes),
    "short_bursts": Timing(_narrow_pools),
    "weight_bandwidth": Timing(_dense(160, 1), _UNBUFFERED),
    "weight_latency": Timing(_dense(16, 24), _UNBUFFERED),
    "transfers": Timing(_dense(64, 4)),
    "convolutions": Timing(_convolutions),
    "shallow_blocks": Timing(_blocks(32, 8)),
    "deep_blocks": Timing(_blocks(10, 48)),
    WHOLE_LAYERS: Timing(_separable(24, 32)),
    THIN_STRIPES: Timing(_separable(24, 32), Options(steps=2), _SMALLEST),
}
