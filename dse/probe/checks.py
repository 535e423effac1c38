"""For each use of the hardware, a tiny model that the compiler will make it for."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from compiler.formats.tosa.model import RoundingMode, TosaType
from compiler.pipeline.model import Model
from compiler.target.uses import HardwareUse
from dse.probe.layers import SCALE, Layers, TosaLayers, noise, steady_scale


class Check(NamedTuple):
    model: Callable[[], Model]
    also: tuple[HardwareUse, ...] = ()  # that it cannot be made without
    needs_quick_flash: bool = False  # for the compiler to see a gain in it


def control() -> Model:
    """Compiled without any of the uses. If it fails, the fault lies elsewhere."""
    layers = Layers()
    image = layers.image(8, 8, 16)
    mixed = layers.mix(layers.blur(image), 16)
    return layers.model(layers.operator("ADD", [mixed, image], scale=1.3 * SCALE))


def _two_branches() -> Model:
    """The later window makes the add run in stripes that straddle the end of its buffers."""
    layers = Layers()
    wide = layers.mix(layers.image(24, 6, 4), 32)
    joined = layers.operator("ADD", [layers.blur(wide), wide], scale=1.5 * SCALE)
    return layers.model(layers.mix(layers.blur(joined), 4))


def _line() -> Model:
    layers = Layers()
    wide = layers.mix(layers.image(1, 96, 4), 16, (1, 3))
    return layers.model(layers.mix(wide, 4, (1, 5)))


def _windows() -> Model:
    """Each layer writes over its input, so the second goes the other way."""
    layers = Layers()
    return layers.model(layers.blur(layers.blur(layers.image(12, 8, 16))))


def _unequal_sums() -> Model:
    layers = Layers()
    first, second = layers.image(8, 8, 16), layers.image(8, 8, 16, scale=0.613 * SCALE)
    scale = 1.437 * SCALE
    return layers.model(*(layers.operator(name, [first, second], scale=scale) for name in ("ADD", "SUB")))


def _dense() -> Model:
    layers = Layers()
    return layers.model(layers.dense(layers.image(32), 64))


def _shared_filters() -> Model:
    layers = Layers()
    data, weights = layers.image(8, 8, 16), layers.filters(16, 3, 3, 16)
    for gain in (1.0, 0.8, 1.2):
        data = layers.conv(data, weights, gain * steady_scale(weights[0]))
    return layers.model(data)


def _product() -> Model:
    layers = Layers()
    left, right = layers.image(16, 16), layers.image(16, 16)
    return layers.model(layers.operator("BATCH_MATMUL", [left, right], scale=8 * SCALE))


def _rounded_once() -> Model:
    """With so short a shift, rounding twice would change about one result in eight."""
    layers = TosaLayers()
    zero = layers.constant([0], TosaType.INT8)
    operands = [
        layers.input(1, 8, 8, 16),
        layers.constant(noise("rounded once", (16, 1, 1, 16), 1), TosaType.INT8),
        layers.constant([0] * 16, TosaType.INT32),
    ]
    window = {"pad": (0, 0, 0, 0), "stride": (1, 1), "dilation": (1, 1)}
    sums = layers.operator("CONV2D", [*operands, zero, zero], TosaType.INT32, **window)
    scale = [layers.constant([1_234_567_891], TosaType.INT32), layers.constant([33], TosaType.INT8)]
    operands = [sums, *scale, layers.constant([0], TosaType.INT32), zero]
    signs = {"input_unsigned": False, "output_unsigned": False}
    settings = {"scale32": True, "rounding_mode": RoundingMode.SINGLE_ROUND, "per_channel": False, **signs}
    return layers.model(layers.operator("RESCALE", operands, TosaType.INT8, **settings))


def _comparison() -> Model:
    """The operands span all 32 bits, so a quarter of the differences need 33."""
    layers = TosaLayers()
    factor = [layers.constant([[[[1 << 24]]]], TosaType.INT32), layers.constant([0], TosaType.INT8)]
    widened = [layers.operator("CAST", [layers.input(1, 8, 8, 16)], TosaType.INT32) for _ in range(2)]
    operands = [layers.operator("MUL", [each, *factor], TosaType.INT32) for each in widened]
    flags = (layers.operator(name, operands, TosaType.BOOL) for name in ("GREATER", "GREATER_EQUAL"))
    return layers.model(*(layers.operator("CAST", [each], TosaType.INT8) for each in flags))


def _long_enough_to_cut() -> Model:
    layers = Layers()
    return layers.model(layers.blur(layers.mix(layers.blur(layers.mix(layers.image(24, 24, 4), 16, (3, 3))), 8)))


def _words() -> Model:
    """With a 32-bit bias, the reference's multipliers have 31 bits."""
    layers = Layers()
    return layers.model(layers.mix(layers.image(6, 6, 16, dtype="int16"), 16, bias=np.full(16, 1000, np.int32)))


def _chain() -> Model:
    """One chain runs in stripes from a rolling buffer. Another, after a convolution, writes over its operand."""
    layers = Layers()
    image = layers.image(12, 8, 16)
    block = layers.mix(layers.blur(layers.mix(image, 48)), 16)
    turned = layers.reshape(layers.operator("SUB", [block, image], scale=1.5 * SCALE), (1, 8, 12, 16))
    return layers.model(layers.operator("ADD", [layers.mix(layers.mix(turned, 4), 16), turned], scale=2 * SCALE))


def _few_values() -> Model:
    """The standard decoder would hold up a layer with so little work for each weight."""
    layers = Layers()
    return layers.model(layers.mix(layers.image(2, 2, 128), 64, most=7))


CHECKS = {
    HardwareUse.SECOND_INPUT_WRAP: Check(_two_branches),
    HardwareUse.COLUMN_WRAP: Check(_line),
    HardwareUse.STRIPE_OVERLAP: Check(_windows),
    HardwareUse.UNEQUAL_FACTORS: Check(_unequal_sums),
    HardwareUse.FURTHER_REGIONS: Check(_dense),
    HardwareUse.SEPARATE_SCALES: Check(_shared_filters),
    HardwareUse.COMPUTED_WEIGHTS: Check(_product, also=(HardwareUse.SEPARATE_SCALES,)),
    HardwareUse.SINGLE_ROUNDING: Check(_rounded_once),
    HardwareUse.CLAMPED_DIFFERENCE: Check(_comparison),
    HardwareUse.RESUMED_STREAMS: Check(_long_enough_to_cut),
    HardwareUse.NARROW_ACCUMULATORS: Check(_words),
    HardwareUse.CHAINING: Check(_chain),
    HardwareUse.FAST_DECODER: Check(_few_values, needs_quick_flash=True),
}
