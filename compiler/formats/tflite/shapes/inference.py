"""What each builtin operator makes of its operands' shapes, and of the small integer arrays that describe shapes.

An operand whose values are unknown is a blank: an array with its shape, and elements of no bytes.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from compiler.formats.tensors import MAX_TENSOR_BYTES
from compiler.formats.tflite.option_schemas import Padding
from compiler.support.arithmetic import ceil_div

Array: TypeAlias = NDArray[Any]
_Options: TypeAlias = dict[str, Any]

MOST_KNOWN_ELEMENTS = 4096  # shapes are short, and so are the lists of indices that are made from them
_NOTHING = np.dtype([])


def blank(shape: Iterable[int]) -> Array:
    sizes = [int(size) for size in shape]
    if math.prod(sizes) > MAX_TENSOR_BYTES:
        raise ValueError("the tensor is too large")
    return np.empty(sizes, _NOTHING)


def is_known(array: Array) -> bool:
    return array.dtype != _NOTHING


def _ints(array: Array) -> list[int]:
    if not is_known(array):
        raise ValueError("the operand depends on the data")
    return [int(value) for value in array.flat]


def _made(shape: Iterable[int], operands: Sequence[Array], compute: Callable[[], Any]) -> Array:
    """The values are only computed where they are known and few."""
    result = blank(shape)
    return np.asarray(compute()) if all(map(is_known, operands)) and result.size <= MOST_KNOWN_ELEMENTS else result


def _elementwise(function: Callable[..., Any] | None, _: _Options, *operands: Array) -> Array:
    shape = np.broadcast_shapes(*(operand.shape for operand in operands))
    return blank(shape) if function is None else _made(shape, operands, lambda: function(*operands))


def _reduce(function: Callable[..., Any] | None, options: _Options, data: Array, axes: Array) -> Array:
    over, keeps = tuple({range(data.ndim)[axis] for axis in _ints(axes)}), bool(options.get("keep_dims"))
    shape = [1 if axis in over else size for axis, size in enumerate(data.shape) if keeps or axis not in over]
    return blank(shape) if function is None else _made(shape, [data], lambda: function(data, over, keepdims=keeps))


def _concatenate(axis: int, parts: Sequence[Array]) -> Array:
    shape = list(parts[0].shape)
    shape[axis] = sum(part.shape[axis] for part in parts)
    return _made(shape, parts, lambda: np.concatenate(parts, axis))


def _strided_slice(options: _Options, data: Array, *bounds: Array) -> Array:
    index: list[Any] = []
    for position, (start, end, step) in enumerate(zip(*map(_ints, bounds), strict=True)):
        masks = {name for name, bits in options.items() if name.endswith("_mask") and bits >> position & 1}
        stop = None if "end_mask" in masks else end + start * options["offset"]
        if masks & {"ellipsis_mask", "new_axis_mask"}:
            index.append(... if "ellipsis_mask" in masks else None)
        elif "shrink_axis_mask" in masks:
            index.append(0 if "begin_mask" in masks else start)
        else:
            index.append(slice(None if "begin_mask" in masks else start, stop, step))
    return np.asarray(data[tuple(index)])


def _slice(_: _Options, data: Array, starts: Array, sizes: Array) -> Array:
    bounds = zip(_ints(starts), _ints(sizes), strict=True)
    return np.asarray(data[tuple(slice(start, None if size < 0 else start + size) for start, size in bounds)])


def _gather(options: _Options, data: Array, indices: Array) -> Array:
    axis, batch = range(data.ndim)[options["axis"]], options["batch_dims"]
    shape = data.shape[:axis] + indices.shape[batch:] + data.shape[axis + 1 :]
    return blank(shape) if batch else _made(shape, [data, indices], lambda: data.take(indices, axis))


def _tile(_: _Options, data: Array, repeats: Array) -> Array:
    shape = (size * count for size, count in zip(data.shape, _ints(repeats), strict=True))
    return _made(shape, [data], lambda: np.tile(data, repeats))


def _broadcast(data: Array, shape: Array) -> Array:
    return _made(_ints(shape), [data], lambda: np.broadcast_to(data, _ints(shape)))


def _range(_: _Options, *bounds: Array) -> Array:
    values = range(*(_ints(bound)[0] for bound in bounds))
    return _made([len(values)], [], lambda: np.array(values, np.int64))


def _pad(_: _Options, data: Array, amounts: Array, *value: Array) -> Array:
    return blank(np.add(data.shape, np.reshape(_ints(amounts), (data.ndim, 2)).sum(1)))


def _split(options: _Options, axis: Array, data: Array) -> list[Array]:
    return np.split(data, min(options["num_splits"], data.size), _ints(axis)[0])


def _split_by_sizes(_: _Options, data: Array, sizes: Array, axis: Array) -> list[Array]:
    at, given = _ints(axis)[0], _ints(sizes)
    lengths = [data.shape[at] - sum(given) - 1 if size < 0 else size for size in given]
    return np.split(data, np.cumsum(lengths)[:-1], at)


def _unpack(options: _Options, data: Array) -> list[Array]:
    parts = np.moveaxis(data, options["axis"], 0)
    return [parts[at, ...] for at in range(min(len(parts), MOST_KNOWN_ELEMENTS))]


def _windowed(options: _Options, data: Array, taps: Sequence[int], depth: int) -> Array:
    sides = []
    for letter, size, count in zip("hw", data.shape[1:3], taps, strict=True):
        margin = (count - 1) * options.get(f"dilation_{letter}_factor", 1) * (options["padding"] is Padding.VALID)
        sides.append(ceil_div(size - margin, options[f"stride_{letter}"]))
    return blank((len(data), *sides, depth))


def _convolution(depth_axis: int, options: _Options, data: Array, weights: Array, *bias: Array) -> Array:
    return _windowed(options, data, weights.shape[1:3], weights.shape[depth_axis])


def _pool(options: _Options, data: Array) -> Array:
    return _windowed(options, data, (options["filter_height"], options["filter_width"]), data.shape[3])


def _fully_connected(options: _Options, data: Array, weights: Array, *bias: Array) -> Array:
    units, depth = weights.shape
    return blank((*data.shape[:-1], units) if options["keep_num_dims"] else (data.size // depth, units))


def _batch_matmul(options: _Options, left: Array, right: Array) -> Array:
    batch = np.broadcast_shapes(left.shape[:-2], right.shape[:-2])
    return blank((*batch, left.shape[-2 + options["adj_x"]], right.shape[-1 - options["adj_y"]]))


def _depth_and_space(to_space: bool, options: _Options, data: Array) -> Array:
    (batch, height, width, depth), block = data.shape, options["block_size"]
    if to_space:
        return blank((batch, height * block, width * block, depth // block**2))
    return blank((batch, height // block, width // block, depth * block**2))


def _batch_and_space(to_space: bool, _: _Options, data: Array, blocks: Array, margins: Array) -> Array:
    sizes = np.array(_ints(blocks))
    sides, extra = np.array(data.shape[1 : 1 + len(sizes)]), np.reshape(_ints(margins), (-1, 2)).sum(1)
    batch = len(data) // sizes.prod() if to_space else len(data) * sizes.prod()
    return blank(
        (batch, *(sides * sizes - extra if to_space else (sides + extra) // sizes), *data.shape[1 + len(sizes) :])
    )


_KEEPING_SHAPE = """
ABS CEIL COS CUMSUM DEQUANTIZE ELU EXP FLOOR GELU HARD_SWISH L2_NORMALIZATION LEAKY_RELU LOCAL_RESPONSE_NORMALIZATION
LOG LOG_SOFTMAX LOGISTIC QUANTIZE RELU RELU6 RELU_0_TO_1 RELU_N1_TO_1 REVERSE_V2 ROUND RSQRT SIGN SIN SOFTMAX SQRT
SQUARE TANH
"""
_ELEMENTWISE: dict[str, Callable[..., Any] | None] = {
    "ADD": np.add,
    "SUB": np.subtract,
    "MUL": np.multiply,
    "DIV": lambda a, b: np.sign(a) * np.sign(b) * (abs(a) // abs(b)),
    "FLOOR_DIV": np.floor_divide,
    "FLOOR_MOD": np.mod,
    "NEG": np.negative,
    "MINIMUM": np.minimum,
    "MAXIMUM": np.maximum,
    "EQUAL": np.equal,
    "NOT_EQUAL": np.not_equal,
    "LESS": np.less,
    "LESS_EQUAL": np.less_equal,
    "GREATER": np.greater,
    "GREATER_EQUAL": np.greater_equal,
    "LOGICAL_AND": np.logical_and,
    "LOGICAL_OR": np.logical_or,
    "LOGICAL_NOT": np.logical_not,
    "SELECT_V2": np.where,
    "CAST": np.asarray,
    "ZEROS_LIKE": np.zeros_like,
    **dict.fromkeys(("ADD_N", "POW", "PRELU", "SQUARED_DIFFERENCE")),
}
_REDUCTIONS: dict[str, Callable[..., Any] | None] = {
    "SUM": np.sum,
    "REDUCE_PROD": np.prod,
    "REDUCE_MAX": np.max,
    "REDUCE_MIN": np.min,
    "REDUCE_ANY": np.any,
    "REDUCE_ALL": np.all,
    **dict.fromkeys(("MEAN", "ARG_MAX", "ARG_MIN")),
}

# Each is given the options and the operands that are present. It may raise where they make no sense.
INFERENCES: dict[str, Callable[..., Array | list[Array]]] = {
    **dict.fromkeys(_KEEPING_SHAPE.split(), lambda _, data, *rest: blank(data.shape)),
    **{name: partial(_elementwise, function) for name, function in _ELEMENTWISE.items()},
    **{name: partial(_reduce, function) for name, function in _REDUCTIONS.items()},
    "SHAPE": lambda _, data: np.array(data.shape, np.int64),
    "RANK": lambda _, data: np.array(data.ndim),
    "BROADCAST_ARGS": lambda _, *shapes: np.array(np.broadcast_shapes(*map(_ints, shapes)), np.int64),
    "RANGE": _range,
    "FILL": lambda _, shape, value: _broadcast(value, shape),
    "BROADCAST_TO": lambda _, data, shape: _broadcast(data, shape),
    "SELECT": lambda _, condition, *both: (
        _elementwise(np.where, _, condition, *both) if condition.shape == both[0].shape else blank(both[0].shape)
    ),
    "RESHAPE": lambda options, data, *shape: data.reshape(_ints(*shape) if shape else options["new_shape"]),
    "SQUEEZE": lambda options, data: data.squeeze(tuple(options["squeeze_dims"] or ()) or None),
    "EXPAND_DIMS": lambda _, data, axis: np.expand_dims(data, _ints(axis)),
    "TRANSPOSE": lambda _, data, axes: data.transpose(_ints(axes)),
    "CONCATENATION": lambda options, *parts: _concatenate(options["axis"], parts),
    "PACK": lambda options, *parts: _concatenate(options["axis"], [np.expand_dims(p, options["axis"]) for p in parts]),
    "STRIDED_SLICE": _strided_slice,
    "SLICE": _slice,
    "GATHER": _gather,
    "GATHER_ND": lambda _, data, indices: blank(indices.shape[:-1] + data.shape[indices.shape[-1] :]),
    "TILE": _tile,
    **dict.fromkeys(("PAD", "PADV2", "MIRROR_PAD"), _pad),
    "SPLIT": _split,
    "SPLIT_V": _split_by_sizes,
    "UNPACK": _unpack,
    "CONV_2D": partial(_convolution, 0),
    "DEPTHWISE_CONV_2D": partial(_convolution, 3),
    "TRANSPOSE_CONV": lambda _, shape, *rest: blank(_ints(shape)),
    **dict.fromkeys(("AVERAGE_POOL_2D", "MAX_POOL_2D", "L2_POOL_2D"), _pool),
    **dict.fromkeys(
        ("RESIZE_BILINEAR", "RESIZE_NEAREST_NEIGHBOR"),
        lambda _, data, size: blank((len(data), *_ints(size), data.shape[3])),
    ),
    "FULLY_CONNECTED": _fully_connected,
    "UNIDIRECTIONAL_SEQUENCE_LSTM": lambda _, data, gate, *rest: blank((*data.shape[:2], len(gate))),
    "BATCH_MATMUL": _batch_matmul,
    "DEPTH_TO_SPACE": partial(_depth_and_space, True),
    "SPACE_TO_DEPTH": partial(_depth_and_space, False),
    "BATCH_TO_SPACE_ND": partial(_batch_and_space, True),
    "SPACE_TO_BATCH_ND": partial(_batch_and_space, False),
}
