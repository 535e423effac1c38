"""Operators that move, repeat or reduce values."""

from __future__ import annotations

import numpy as np

from compiler.formats.tosa.model import ResizeMode, TosaOperator
from compiler.simulator.memory import Array
from compiler.simulator.tosa.integers import Kernel, require, without_overflow


def _box(starts: Array, sizes: Array | tuple[int, ...]) -> tuple[slice, ...]:
    return tuple(slice(start, start + size) for start, size in zip(starts, sizes, strict=True))


def _pad(op: TosaOperator, x: Array, padding: Array, filler: Array) -> Array:
    result = np.full(op.outputs[0].shape, filler.item())
    result[_box(padding[::2], x.shape)] = x
    return result


def _tile(op: TosaOperator, x: Array, multiples: Array) -> Array:
    return x[np.ix_(*(np.arange(size) % period for size, period in zip(op.outputs[0].shape, x.shape, strict=True)))]


def _gather(op: TosaOperator, x: Array, indices: Array) -> Array:
    require((indices >= 0) & (indices < x.shape[1]), "has an index out of range")
    return np.take_along_axis(x, indices[..., None], axis=1)


def _resize(op: TosaOperator, x: Array, scale: Array, offset: Array, border: Array) -> Array:
    """One axis after the other. A bilinear result is not divided by the scales, so nothing is rounded."""
    for axis, (numerator, denominator), start in zip((1, 2), scale.reshape(2, 2), offset, strict=True):
        whole, part = np.divmod(np.arange(op.outputs[0].shape[axis]) * denominator + start, numerator)
        before, after = (x.take(whole + step, axis, mode="clip") for step in (0, 1))
        part = part.reshape(-1, *[1] * (3 - axis))
        if op.attributes["mode"] == ResizeMode.BILINEAR:
            x = before * (numerator - part) + after * part
        else:
            x = np.where(2 * part >= numerator, after, before)
    return x


def _reduction(combine: np.ufunc) -> Kernel:
    return lambda op, x: without_overflow(combine.reduce(x, op.attributes["axis"], keepdims=True))


KERNELS: dict[str, Kernel] = {
    "ARGMAX": lambda op, x: x.argmax(op.attributes["axis"]),
    "CONCAT": lambda op, *parts: np.concatenate(parts, op.attributes["axis"]),
    "GATHER": _gather,
    "IDENTITY": lambda _, x: x,
    "PAD": _pad,
    "REDUCE_ALL": _reduction(np.logical_and),
    "REDUCE_ANY": _reduction(np.logical_or),
    "REDUCE_MAX": _reduction(np.maximum),
    "REDUCE_MIN": _reduction(np.minimum),
    "REDUCE_SUM": _reduction(np.add),
    "RESHAPE": lambda op, x, _: x.reshape(op.outputs[0].shape),
    "RESIZE": _resize,
    "REVERSE": lambda op, x: np.flip(x, op.attributes["axis"]),
    "SLICE": lambda _, x, starts, sizes: x[_box(starts, sizes)],
    "TILE": _tile,
    "TRANSPOSE": lambda op, x: x.transpose(op.attributes["perms"]),
}
