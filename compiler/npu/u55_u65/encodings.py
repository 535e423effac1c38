"""The register values that stand for the settings of a pass."""

from __future__ import annotations

from compiler.ir.passes import Function, NpuPass, Rounding, Upscale

_UPSCALES = {Upscale.NONE: 0, Upscale.NEAREST: 1, Upscale.ZEROS: 2}
_ROUNDINGS = {Rounding.DOUBLE: 0, Rounding.NATURAL: 2}
_FUNCTIONS = {Function.CLAMP: 0, Function.TANH: 3, Function.SIGMOID: 4, Function.TABLE: 16}
_SCALING_MODES = {None: 0, 0: 1, 1: 2}


def upscale_mode(each: NpuPass) -> int:
    return _UPSCALES[each.window.upscale]


def rounding_mode(each: NpuPass) -> int:
    return _ROUNDINGS[each.rounding]


def activation_function(each: NpuPass) -> int:
    """A table's value is that of the first slot."""
    return _FUNCTIONS[each.activation.function]


def operand_scaling_mode(each: NpuPass) -> int:
    return _SCALING_MODES[each.operand_scaling.rescaled]
