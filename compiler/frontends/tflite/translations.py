"""How each TFLite operator becomes a typed one."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, TypeAlias

import numpy as np

from compiler.formats.tflite.option_schemas import FusedActivation, Padding
from compiler.ir import operators as ops
from compiler.ir.passes import Axis, Window
from compiler.ir.tensors import Dims, DType, Tensor
from compiler.support.arithmetic import ceil_div
from compiler.support.errors import InputError
from compiler.support.quick_classes import dataclass

Translation: TypeAlias = tuple[ops.Operator, tuple[Tensor, ...]]  # with the operands that it keeps as inputs

_BOUNDS = {
    "NONE": ops.Bounds(),
    "RELU": ops.Bounds(lowest=0),
    "RELU6": ops.Bounds(0, 6),
    "RELU_N1_TO_1": ops.Bounds(-1, 1),
    "RELU_0_TO_1": ops.Bounds(0, 1),
}

_LONGEST_LISTED_SIDE = 1 << 16


class UntranslatableError(Exception):
    """The operator is valid, but no typed operator says what it does."""


@dataclass(frozen=True, slots=True)
class Call:
    """An operator's operands and options. The accessors raise InputError where a file makes no sense."""

    operands: tuple[Tensor | None, ...]
    outputs: tuple[Tensor, ...]
    options: dict[str, Any]

    @property
    def output(self) -> Tensor:
        if len(self.outputs) != 1:
            raise InputError(f"has {len(self.outputs)} outputs")
        return self.outputs[0]

    def operand(self, position: int, rank: int | None = None) -> Tensor:
        if not (found := self.optional(position)):
            raise InputError(f"lacks operand {position}")
        if rank not in (None, len(found[0].shape)):
            raise InputError(f"needs {rank} dimensions in {found[0].name!r}, which has {len(found[0].shape)}")
        return found[0]

    def optional(self, *positions: int) -> tuple[Tensor, ...]:
        return tuple(operand for at in positions for operand in self.operands[at : at + 1] if operand is not None)

    def integers(self, position: int, what: str, count: int | None = None) -> list[int]:
        tensor = self.operand(position)
        if not tensor.is_constant and tensor.elements:
            raise UntranslatableError(f"the {what} must be constant; here {tensor.name!r} is computed")
        if count not in (None, tensor.elements) or "int" not in tensor.dtype:
            raise InputError(f"has {tensor.elements} numbers of type {tensor.dtype} as its {what}")
        return list(tensor.values.ravel().tolist()) if tensor.elements else []

    @property
    def bounds(self) -> ops.Bounds:
        name = self.options.get("fused_activation_function", FusedActivation.NONE).name
        if name not in _BOUNDS:
            raise UntranslatableError(f"a fused activation must be a kind of ReLU; here it is {name}")
        return _BOUNDS[name]

    def window(self, taps: Sequence[int], data: Tensor) -> Window:
        """SAME and VALID become explicit padding."""
        axes = []
        if len(data.shape) != 4:
            raise InputError(f"needs 4 dimensions in {data.name!r}, which has {len(data.shape)}")
        for letter, count, size in zip("hw", taps, data.shape[1:3], strict=True):
            axis = Axis(count, self.options[f"stride_{letter}"], self.options.get(f"dilation_{letter}_factor", 1))
            if min(axis[:3]) < 1:
                raise InputError(f"has {axis.taps} taps, stride {axis.stride} and dilation {axis.dilation}")
            overhang = axis.overhang(ceil_div(size, axis.stride), size)
            axes.append(axis._replace(pad_before=max(overhang, 0) // 2 * (self.options["padding"] is Padding.SAME)))
        return Window(axes[0], axes[1])


def _axis(axis: int, rank: int) -> int:
    if not -rank <= axis < rank:
        raise InputError(f"names axis {axis} of {rank}")
    return axis % rank


def _convolution(kind: type[ops.Conv | ops.DepthwiseConv], call: Call) -> Translation:
    data, weights = call.operand(0), call.operand(1, rank=4)
    return kind(call.window(weights.shape[1:3], data), bounds=call.bounds), (data, weights, *call.optional(2))


def _transpose_conv(call: Call) -> Translation:
    weights = call.operand(1, rank=4)
    op = ops.TransposeConv(call.window(weights.shape[1:3], call.output), bounds=call.bounds)
    return op, (call.operand(2), weights, *call.optional(3))


def _fully_connected(call: Call) -> Translation:
    if call.options["weights_format"]:
        raise UntranslatableError("the weights must not be shuffled")
    return ops.FullyConnected(bounds=call.bounds), (call.operand(0), call.operand(1, rank=2), *call.optional(2))


def _pool(kind: type[ops.MaxPool | ops.AveragePool], call: Call) -> Translation:
    taps = (call.options["filter_height"], call.options["filter_width"])
    return kind(call.window(taps, call.operand(0)), bounds=call.bounds), (call.operand(0),)


def _binary(kind: type[ops.Binary], call: Call) -> Translation:
    return kind(bounds=call.bounds), (call.operand(0), call.operand(1))


def _select(takes_vector: bool, call: Call) -> Translation:
    operands = (call.operand(0), call.operand(1), call.operand(2))
    return ops.Where(takes_vector and len(operands[0].shape) == 1 < len(call.output.shape)), operands


def _unary(make: Callable[..., ops.Operator], *option_names: str, operand: int = 0) -> Callable[[Call], Translation]:
    """An operator that reads one operand, and is made from some options."""
    return lambda call: (make(*(call.options[name] for name in option_names)), (call.operand(operand),))


def _shape(call: Call) -> Translation:
    """Shapes are fixed, so this one is a constant."""
    if call.output.dtype not in (DType.INT32, DType.INT64):
        raise InputError(f"gives a shape of type {call.output.dtype}")
    return ops.Reshape(), (Tensor.constant(call.output.name, np.array(call.operand(0).shape, call.output.dtype)),)


def _concat(call: Call) -> Translation:
    if call.bounds != ops.Bounds():
        raise UntranslatableError("there must be no fused activation")
    return ops.Concat(_axis(call.options["axis"], len(call.output.shape))), call.optional(*range(len(call.operands)))


def _split(data_position: int, axis_position: int | None, call: Call) -> Translation:
    data = call.operand(data_position)
    axis = call.options["axis"] if axis_position is None else call.integers(axis_position, "axis", 1)[0]
    return ops.Split(_axis(axis, len(data.shape))), (data,)


def _take(call: Call, picks: dict[int, Sequence[int]]) -> Translation:
    """Axes without picks stay whole."""
    data = call.operand(0)
    return ops.Take(tuple(picks.get(axis, range(size)) for axis, size in enumerate(data.shape))), (data,)


def _slice(call: Call) -> Translation:
    starts = call.integers(1, "start", len(call.output.shape))
    return _take(call, {axis: range(start, start + call.output.shape[axis]) for axis, start in enumerate(starts)})


def _strided_slice(call: Call) -> Translation:
    shape, starts = call.operand(0).shape, call.integers(1, "start")
    ends, steps = call.integers(2, "end", len(starts)), call.integers(3, "stride", len(starts))

    def masked(name: str, position: int) -> bool:
        return bool(call.options[f"{name}_mask"] >> position & 1)

    explicit = sum(not masked("ellipsis", at) and not masked("new_axis", at) for at in range(len(starts)))
    if explicit > len(shape) or 0 in steps:
        raise InputError(f"slices {len(shape)} axes with the strides {steps}")
    picks: dict[int, Sequence[int]] = {}
    axis = 0
    for position, (start, end, step) in enumerate(zip(starts, ends, steps, strict=True)):
        if masked("ellipsis", position):
            axis += len(shape) - explicit
        elif not masked("new_axis", position) and axis < len(shape):
            stop = None if masked("end", position) else end + start * call.options["offset"]
            cut = slice(None if masked("begin", position) else start, stop, step)
            whole = range(shape[axis])
            picks[axis] = whole[cut.start :][:1] if masked("shrink_axis", position) else whole[cut]
            axis += 1
    return _take(call, picks)


def _gather(call: Call) -> Translation:
    if call.options["batch_dims"]:
        raise UntranslatableError(f"there must be no batch dimensions; here it has {call.options['batch_dims']}")
    return _take(call, {_axis(call.options["axis"], len(call.operand(0).shape)): tuple(call.integers(1, "indices"))})


def _reverse(call: Call) -> Translation:
    shape = call.operand(0).shape
    axes = [_axis(axis, len(shape)) for axis in call.integers(1, "axes")]
    return _take(call, {axis: range(shape[axis])[::-1] for axis in axes})


def _tile(call: Call) -> Translation:
    shape = call.operand(0, rank=len(call.output.shape)).shape
    repeats = (total // max(size, 1) for size, total in zip(shape, call.output.shape, strict=True))
    _check_listed_sides(call)
    return _take(call, {axis: tuple(range(shape[axis])) * count for axis, count in enumerate(repeats)})


def _check_listed_sides(call: Call) -> None:
    """For operators whose picks are listed one by one."""
    if (side := max((*call.operand(0).shape, *call.output.shape), default=0)) > _LONGEST_LISTED_SIDE:
        raise UntranslatableError(f"no side may be longer than {_LONGEST_LISTED_SIDE}; here one is {side}")


def _paddings(call: Call) -> tuple[Dims, Dims]:
    amounts = call.integers(1, "paddings", 2 * len(call.operand(0).shape))
    if min(amounts, default=0) < 0:
        raise InputError(f"has the paddings {amounts}")
    return tuple(amounts[::2]), tuple(amounts[1::2])


def _mirror_pad(call: Call) -> Translation:
    _check_listed_sides(call)
    picks: dict[int, Sequence[int]] = {}
    skipped = 0 if call.options["mode"] else 1  # REFLECT leaves the edge out of the mirror image
    for axis, (size, before, after) in enumerate(zip(call.operand(0).shape, *_paddings(call), strict=True)):
        whole = range(size)
        picks[axis] = (*whole[skipped:][:before][::-1], *whole, *whole[::-1][skipped:][:after])
    return _take(call, picks)


def _pad(call: Call) -> Translation:
    data = call.operand(0)
    if "int" not in data.dtype:
        raise UntranslatableError(f"the data must be integers; here it is {data.dtype}")
    value = call.integers(2, "padding value", 1)[0] if call.optional(2) else call.output.zero_point
    return ops.Pad(_paddings(call)[0], value), (data,)


def _blocks(kind: type[ops.SpaceToBatch | ops.BatchToSpace], call: Call) -> Translation:
    blocks, rank = call.integers(1, "block shape"), len(call.operand(0).shape)
    if rank not in (3, 4) or len(blocks) != rank - 2:
        raise UntranslatableError(
            f"it must be of a sequence or an image; here {len(blocks)} of {rank} axes have blocks"
        )
    return kind(tuple(blocks), tuple(call.integers(2, "margins", 2 * len(blocks))[::2])), (call.operand(0),)


def _transpose(call: Call) -> Translation:
    rank = len(call.operand(0).shape)
    return ops.Transpose(tuple(_axis(axis, rank) for axis in call.integers(1, "permutation"))), (call.operand(0),)


def _resize(kind: type[ops.Resize], call: Call) -> Translation:
    op = kind(align_corners=call.options["align_corners"], half_pixel_centers=call.options["half_pixel_centers"])
    return op, (call.operand(0),)


def _reduce(kind: type[ops.Reduce], call: Call) -> Translation:
    data = call.operand(0)
    return kind(tuple(sorted({_axis(axis, len(data.shape)) for axis in call.integers(1, "axes")}))), (data,)


def _batch_matmul(call: Call) -> Translation:
    return ops.BatchMatMul(call.options["adj_x"], call.options["adj_y"]), (call.operand(0), call.operand(1))


def _lstm(call: Call) -> Translation:
    extras = {"peepholes": (9, 10, 11), "a projection": (16, 17), "layer normalisation": (20, 21, 22, 23)}
    for name, positions in extras.items():
        if call.optional(*positions):
            raise UntranslatableError(f"the cell must be a plain one; here it has {name}")
    if not call.optional(1):
        raise UntranslatableError("the cell must be a plain one; here its input and forget gates are coupled")
    if (activation := call.options["fused_activation_function"]) is not FusedActivation.TANH:
        raise UntranslatableError(f"the cell's activation must be TANH; here it is {activation.name}")
    operands = tuple(map(call.operand, (*range(9), *range(12, 16), 18, 19)))
    return ops.Lstm(call.options["time_major"], call.options["cell_clip"]), operands


TRANSLATIONS: dict[str, Callable[[Call], Translation]] = {
    "CONV_2D": partial(_convolution, ops.Conv),
    "DEPTHWISE_CONV_2D": partial(_convolution, ops.DepthwiseConv),
    "TRANSPOSE_CONV": _transpose_conv,
    "FULLY_CONNECTED": _fully_connected,
    "MAX_POOL_2D": partial(_pool, ops.MaxPool),
    "AVERAGE_POOL_2D": partial(_pool, ops.AveragePool),
    "ADD": partial(_binary, ops.Add),
    "SUB": partial(_binary, ops.Sub),
    "MUL": partial(_binary, ops.Mul),
    "MINIMUM": partial(_binary, ops.Minimum),
    "MAXIMUM": partial(_binary, ops.Maximum),
    "SQUARED_DIFFERENCE": partial(_binary, ops.SquaredDifference),
    "PRELU": partial(_binary, ops.Prelu),
    "DIV": partial(_binary, ops.Divide),
    "POW": partial(_binary, ops.Power),
    "EQUAL": partial(_binary, ops.Equal),
    "NOT_EQUAL": partial(_binary, ops.NotEqual),
    "GREATER": partial(_binary, ops.Greater),
    "GREATER_EQUAL": partial(_binary, ops.GreaterEqual),
    "LESS": partial(_binary, ops.Less),
    "LESS_EQUAL": partial(_binary, ops.LessEqual),
    "LOGICAL_AND": partial(_binary, ops.LogicalAnd),
    "LOGICAL_OR": partial(_binary, ops.LogicalOr),
    "LOGICAL_NOT": _unary(ops.LogicalNot),
    "SELECT": partial(_select, True),
    "SELECT_V2": partial(_select, False),
    "CAST": _unary(ops.Cast),
    "QUANTIZE": _unary(ops.Convert),
    "DEQUANTIZE": _unary(ops.Convert),
    **{name: _unary(partial(ops.Relu, bounds)) for name, bounds in _BOUNDS.items() if name != "NONE"},
    "LEAKY_RELU": _unary(ops.LeakyRelu, "alpha"),
    "ABS": _unary(ops.Abs),
    "LOGISTIC": _unary(ops.Logistic),
    "TANH": _unary(ops.Tanh),
    "HARD_SWISH": _unary(ops.HardSwish),
    "RSQRT": _unary(ops.Rsqrt),
    **{curve.name: _unary(partial(ops.RealFunction, curve)) for curve in ops.Curve if "GELU" not in curve.name},
    "GELU": _unary(lambda quick: ops.RealFunction(ops.Curve.GELU_TANH if quick else ops.Curve.GELU), "approximate"),
    "SOFTMAX": _unary(ops.Softmax, "beta"),
    "RESHAPE": _unary(ops.Reshape),
    "SQUEEZE": _unary(ops.Reshape),
    "EXPAND_DIMS": _unary(ops.Reshape),
    "SHAPE": _shape,
    "FILL": _unary(ops.Fill, operand=1),
    "BROADCAST_TO": _unary(ops.Fill),
    "CONCATENATION": _concat,
    "PACK": _concat,
    "SPLIT": partial(_split, 1, 0),
    "SPLIT_V": partial(_split, 0, 2),
    "UNPACK": partial(_split, 0, None),
    "SLICE": _slice,
    "STRIDED_SLICE": _strided_slice,
    "GATHER": _gather,
    "REVERSE_V2": _reverse,
    "TILE": _tile,
    "MIRROR_PAD": _mirror_pad,
    "PAD": _pad,
    "PADV2": _pad,
    "TRANSPOSE": _transpose,
    "DEPTH_TO_SPACE": _unary(ops.DepthToSpace, "block_size"),
    "SPACE_TO_DEPTH": _unary(ops.SpaceToDepth, "block_size"),
    "SPACE_TO_BATCH_ND": partial(_blocks, ops.SpaceToBatch),
    "BATCH_TO_SPACE_ND": partial(_blocks, ops.BatchToSpace),
    "RESIZE_NEAREST_NEIGHBOR": partial(_resize, ops.ResizeNearest),
    "RESIZE_BILINEAR": partial(_resize, ops.ResizeBilinear),
    "MEAN": partial(_reduce, ops.Mean),
    "SUM": partial(_reduce, ops.Sum),
    "REDUCE_MAX": partial(_reduce, ops.ReduceMax),
    "REDUCE_MIN": partial(_reduce, ops.ReduceMin),
    "REDUCE_ANY": partial(_reduce, ops.ReduceAny),
    "REDUCE_ALL": partial(_reduce, ops.ReduceAll),
    "ARG_MAX": partial(_reduce, ops.ArgMax),
    "ARG_MIN": partial(_reduce, ops.ArgMin),
    "BATCH_MATMUL": _batch_matmul,
    "UNIDIRECTIONAL_SEQUENCE_LSTM": _lstm,
}
