"""Make a .tflite file operator by operator.

model = ModelBuilder()
image = model.input((1, 8, 8, 3), "int8", scale=0.02, zero_point=-3)
features = model.conv(image, weights, weight_scale=0.01, stride=2, activation="RELU", scale=0.1, zero_point=-128)
squashed = model.operator("TANH", [features], scale=1 / 128, zero_point=0)
data = model.to_bytes(squashed)
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from compiler.formats.tflite.builtins import BUILTIN_CODES, CUSTOM
from compiler.formats.tflite.model import ABSENT, Operator, Quantization, Subgraph, Tensor, TensorType, TfliteModel
from compiler.formats.tflite.options import make_options
from compiler.formats.tflite.writer import write_tflite
from compiler.support.arithmetic import ceil_div
from compiler.support.quick_classes import dataclass, replace

Pair = int | tuple[int, int]  # height, width


@dataclass(frozen=True, slots=True)
class Value:
    """A tensor of the model that is being built."""

    index: int
    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    scale: float | None  # the first, if it has one for each channel
    zero_point: int


Operand = Value | ArrayLike | None


class ModelBuilder:
    """The layer methods work out their output's shape. Other keywords of theirs go to `operator`."""

    def __init__(self) -> None:
        self._tensors: list[Tensor] = []
        self._operators: list[Operator] = []
        self._inputs: list[int] = []

    def input(
        self, shape: Sequence[int], dtype: DTypeLike = "int8", scale: float | None = None, zero_point: int = 0
    ) -> Value:
        value = self.tensor(shape, dtype, scale, zero_point, name=f"input_{len(self._inputs)}")
        self._inputs.append(value.index)
        return value

    def constant(self, values: ArrayLike, scale: ArrayLike | None = None, zero_point: int = 0, axis: int = 0) -> Value:
        """An array keeps its type. Plain Python numbers become int32 or float32."""
        array = np.asarray(values)
        if not isinstance(values, np.ndarray | np.generic):
            array = array.astype({"i": np.int32, "f": np.float32}.get(array.dtype.kind, array.dtype))
        return self.tensor(array.shape, array.dtype, scale, zero_point, axis=axis, data=array.tobytes() or None)

    def tensor(
        self,
        shape: Sequence[int],
        dtype: DTypeLike,
        scale: ArrayLike | None = None,
        zero_point: int = 0,
        *,
        axis: int = 0,
        **fields: Any,
    ) -> Value:
        """For `append`. `fields` are those of Tensor, such as `name` or `is_variable`."""
        index, shape, dtype = len(self._tensors), tuple(map(int, shape)), np.dtype(dtype)
        scales = () if scale is None else tuple(np.asarray(scale, np.float32).ravel().tolist())
        quantization = Quantization(scales, (int(zero_point),) * len(scales), axis) if scales else None
        tensor = Tensor(f"tensor_{index}", shape, TensorType[dtype.name.upper()], quantization)
        self._tensors.append(replace(tensor, **fields))
        return Value(index, shape, dtype, scales[0] if scales else None, int(zero_point))

    def append(
        self,
        name: str,
        inputs: Sequence[Operand],
        outputs: Sequence[Value],
        intermediates: Sequence[Value] = (),
        **options: Any,
    ) -> None:
        """Any operator. A name that is no builtin is a custom code. Arrays become constants, and None is absent."""
        operands = tuple(
            ABSENT if item is None else (item if isinstance(item, Value) else self.constant(item)).index
            for item in inputs
        )
        operator = Operator(
            BUILTIN_CODES.get(name, CUSTOM),
            operands,
            tuple(value.index for value in outputs),
            make_options(name, **options),
            custom_code="" if name in BUILTIN_CODES else name,
            intermediates=tuple(value.index for value in intermediates),
        )
        self._operators.append(operator)

    def operator(
        self,
        name: str,
        inputs: Sequence[Operand],
        shape: Sequence[int] | None = None,
        *,
        dtype: DTypeLike | None = None,
        scale: float | None = None,
        zero_point: int | None = None,
        **options: Any,
    ) -> Value:
        """An operator with one output, which by default is quantised like the first Value among its inputs.

        The default shape is the broadcast of all the Values.
        """
        values = [item for item in inputs if isinstance(item, Value)]
        first = values[0]
        dtype = first.dtype if dtype is None else np.dtype(dtype)
        if scale is None and dtype == first.dtype:
            scale = first.scale
        output = self.tensor(
            np.broadcast_shapes(*(value.shape for value in values)) if shape is None else shape,
            dtype,
            scale,
            first.zero_point if zero_point is None else zero_point,
        )
        self.append(name, inputs, [output], **options)
        return output

    def conv(
        self,
        source: Value,
        weights: NDArray[Any],
        weight_scale: ArrayLike,
        bias: ArrayLike | None = None,
        *,
        depthwise: bool = False,
        stride: Pair = 1,
        dilation: Pair = 1,
        padding: str = "SAME",
        activation: str = "NONE",
        weight_zero_point: int = 0,
        **output: Any,
    ) -> Value:
        """Weights are [output channel, y, x, input channel], or [1, y, x, output channel] if depthwise."""
        axis = 3 if depthwise else 0
        depth, dilations = weights.shape[axis], _pair(dilation)
        spans = [(taps - 1) * step + 1 for taps, step in zip(weights.shape[1:3], dilations, strict=True)]
        size, options = _window(source, spans, stride, padding, activation)
        options |= {"dilation_h_factor": dilations[0], "dilation_w_factor": dilations[1]}
        if depthwise:
            options["depth_multiplier"] = depth // source.shape[3]
        operands = self._weighted(source, weights, weight_scale, weight_zero_point, axis, bias)
        name = "DEPTHWISE_CONV_2D" if depthwise else "CONV_2D"
        return self.operator(name, operands, (*size, depth), **options, **output)

    def fully_connected(
        self,
        source: Value,
        weights: NDArray[Any],
        weight_scale: ArrayLike,
        bias: ArrayLike | None = None,
        *,
        activation: str = "NONE",
        weight_zero_point: int = 0,
        **output: Any,
    ) -> Value:
        """Weights are [output channel, input channel]."""
        units, depth = weights.shape
        batch = source.shape[:-1] if output.get("keep_num_dims") else (math.prod(source.shape) // depth,)
        operands = self._weighted(source, weights, weight_scale, weight_zero_point, 0, bias)
        return self.operator(
            "FULLY_CONNECTED", operands, (*batch, units), fused_activation_function=activation, **output
        )

    def pool(
        self,
        name: str,
        source: Value,
        window: Pair,
        *,
        stride: Pair = 1,
        padding: str = "VALID",
        activation: str = "NONE",
        **output: Any,
    ) -> Value:
        """`name` is MAX_POOL_2D or AVERAGE_POOL_2D."""
        height, width = _pair(window)
        size, options = _window(source, (height, width), stride, padding, activation)
        shape = (*size, source.shape[3])
        return self.operator(name, [source], shape, filter_height=height, filter_width=width, **options, **output)

    def reshape(self, source: Value, shape: Sequence[int]) -> Value:
        return self.operator("RESHAPE", [source, list(map(int, shape))], shape, new_shape=shape)

    def softmax(self, source: Value, beta: float = 1.0) -> Value:
        """With the output quantisation that the reference kernels demand."""
        scale, zero_point = (1 / 32768, 0) if source.dtype == np.int16 else (1 / 256, np.iinfo(source.dtype).min)
        return self.operator("SOFTMAX", [source], scale=scale, zero_point=zero_point, beta=beta)

    def to_model(self, *outputs: Value) -> TfliteModel:
        indices = tuple(value.index for value in outputs)
        return TfliteModel(
            (Subgraph(tuple(self._tensors), tuple(self._operators), tuple(self._inputs), indices, "main"),)
        )

    def to_bytes(self, *outputs: Value) -> bytes:
        return write_tflite(self.to_model(*outputs))

    def _weighted(
        self, source: Value, weights: NDArray[Any], scale: ArrayLike, zero_point: int, axis: int, bias: ArrayLike | None
    ) -> list[Value]:
        """A missing bias is all zeros. Unless it is an array of int32, 16-bit input makes it int64."""
        scales = np.asarray(scale, np.float32)
        narrow = source.dtype != np.int16 or getattr(bias, "dtype", None) == np.int32
        biases = np.broadcast_to(0 if bias is None else bias, weights.shape[axis])
        return [
            source,
            self.constant(weights, scales, zero_point, axis),
            self.constant(biases.astype(np.int32 if narrow else np.int64), scales * (source.scale or 1)),
        ]


def _pair(value: Pair) -> tuple[int, int]:
    return value if isinstance(value, tuple) else (value, value)


def _window(
    source: Value, spans: Sequence[int], stride: Pair, padding: str, activation: str
) -> tuple[tuple[int, ...], dict[str, Any]]:
    """The output's batch, height and width, and the options that all window operators share."""
    strides = _pair(stride)
    sizes = (
        ceil_div(size if padding == "SAME" else size - span + 1, step)
        for size, span, step in zip(source.shape[1:3], spans, strides, strict=True)
    )
    options = {
        "padding": padding,
        "stride_h": strides[0],
        "stride_w": strides[1],
        "fused_activation_function": activation,
    }
    return (source.shape[0], *sizes), options
