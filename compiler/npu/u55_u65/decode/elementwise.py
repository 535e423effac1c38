"""The ten elementwise modes."""

from __future__ import annotations

import numpy as np

from compiler.npu.u55_u65.decode.operations import Elementwise, Operation
from compiler.npu.u55_u65.registers import ElementwiseMode
from compiler.simulator.execution.arithmetic import leading_zeros, shift_amounts
from compiler.simulator.execution.scaling import scale
from compiler.support.arithmetic import IntArray


def combine(operation: Operation, settings: Elementwise, a: IntArray, b: IntArray) -> IntArray:
    """`a` is the IFM and `b` the IFM2 or the scalar, both less their zero points."""
    if settings.swapped:
        a, b = b, a
    match settings.mode:
        case ElementwiseMode.MUL:
            return _rescale(operation, a * b)
        case ElementwiseMode.ADD | ElementwiseMode.SUB:
            a, b = _scaled_operands(settings, a, b, 20 if operation.ifm.dtype.itemsize == 1 else 15)
            return _rescale(operation, a + b if settings.mode == ElementwiseMode.ADD else a - b)
        case ElementwiseMode.MIN:
            return np.minimum(a, b)
        case ElementwiseMode.MAX:
            return np.maximum(a, b)
        case ElementwiseMode.ABS:
            return _rescale(operation, np.abs(a))
        case ElementwiseMode.LRELU:
            return np.where(a >= 0, a, _rescale(operation, a))
        case ElementwiseMode.SHR:
            return scale(a + np.zeros_like(b), 1, shift_amounts(b, 63), operation.output.rounding)
        case ElementwiseMode.SHL:
            return a << shift_amounts(b, 31)
        case _:
            return leading_zeros(a)


def _rescale(operation: Operation, values: IntArray) -> IntArray:
    multiplier, shift = operation.output.scale or (1, 0)
    if 4 in (operation.ifm.dtype.itemsize, operation.ofm.dtype.itemsize):
        multiplier = 1
    return scale(values, multiplier, shift, operation.output.rounding)


def _scaled_operands(settings: Elementwise, a: IntArray, b: IntArray, headroom: int) -> tuple[IntArray, IntArray]:
    multiplier, shift = settings.scale_a
    if settings.scaled_operand == 1:
        return scale(a << headroom, multiplier, shift + headroom, settings.operand_rounding), b << (headroom - 1)
    if settings.scaled_operand == 2:
        return a << (headroom - 1), scale(b << headroom, multiplier, shift + headroom, settings.operand_rounding)
    return a * multiplier, b * settings.factor_b
