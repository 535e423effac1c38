"""An operation's weights and scale records, read from memory."""

from __future__ import annotations

from typing import TypeAlias

import numpy as np

from compiler.npu.codec.decoder import decode_weights
from compiler.npu.u55_u65.decode.operations import Operation
from compiler.npu.u55_u65.geometry import geometry_of
from compiler.npu.u55_u65.weights.order import WeightFormat, WeightOrder, from_streams
from compiler.simulator.execution.launches import Kind
from compiler.simulator.faults import CommandError, FaultKind
from compiler.simulator.memory import Array, Memory
from compiler.support.arithmetic import IntArray
from compiler.support.errors import StreamError
from compiler.target.accelerator import Accelerator

_RECORD_BYTES = 10
_LARGEST_WEIGHT_SUM = 127 * 65536
_CACHE_BYTES = 256 << 20

_Key: TypeAlias = tuple[tuple[bytes, ...], tuple[int, ...], WeightFormat]


class FilterCache:
    """Stripes share their weights. The key is the bytes themselves, so a reloaded buffer is never stale."""

    def __init__(self) -> None:
        self._filters: dict[_Key, Array] = {}
        self._size_bytes = 0

    def filters(self, operation: Operation, accelerator: Accelerator, memory: Memory) -> Array:
        """[tap row, tap column, input channel, output channel], in a float type that holds every sum exactly."""
        kernel = operation.kernel
        if kernel.sub_kernel_size != 8:
            raise CommandError(FaultKind.ILLEGAL_OPERATION, "the weight order for 4x4 sub-kernels is not known")
        streams = tuple(memory.data[stream.start : stream.end].tobytes() for stream in operation.weights)
        depth = 1 if operation.kind is Kind.DEPTHWISE else operation.ifm.shape[2]
        shape = (operation.ofm.shape[2], kernel.y.taps, kernel.x.taps, depth)
        key = (streams, shape, _weight_format(operation, accelerator))
        if key not in self._filters:
            if self._size_bytes > _CACHE_BYTES:
                self._filters, self._size_bytes = {}, 0
            self._filters[key] = _decode(*key)
            self._size_bytes += self._filters[key].nbytes
        return self._filters[key]


def read_scale_records(operation: Operation, memory: Memory) -> IntArray:
    """Three rows: each OFM channel's bias, multiplier and shift."""
    records = np.empty((operation.ofm.shape[2], _RECORD_BYTES), dtype=np.uint8)
    for core, stream in enumerate(operation.scale_records):
        own, size_bytes = records[core :: operation.cores], stream.end - stream.start
        if own.size > size_bytes:
            message = f"core {core} has {size_bytes} bytes of scale records for {len(own)} channels"
            raise CommandError(FaultKind.BAD_WEIGHTS, message)
        own[...] = memory.data[stream.start : stream.start + own.size].reshape(own.shape)
    fields = np.empty((3, len(records)), dtype=np.int64)
    fields[0] = records[:, :8].view("<i8")[:, 0] << 24 >> 24
    fields[1] = records[:, 5:9].view("<u4")[:, 0]
    fields[2] = records[:, 9] & 63
    return fields


def _weight_format(operation: Operation, accelerator: Accelerator) -> WeightFormat:
    kernel = operation.kernel
    order = WeightOrder.PART_KERNEL if kernel.part_kernel else WeightOrder.DEPTH_FIRST
    return WeightFormat(
        WeightOrder.DEPTHWISE if operation.kind is Kind.DEPTHWISE else order,
        operation.block[2],
        geometry_of(accelerator).microblock[2],
        operation.cores,
        operation.ifm.dtype.itemsize,
        kernel.y.dilation,
        kernel.x.dilation,
    )


def _decode(streams: tuple[bytes, ...], shape: tuple[int, ...], weight_format: WeightFormat) -> Array:
    idle_cores = [np.zeros(0, dtype=np.int16)] * (weight_format.cores - len(streams))
    try:
        weights = from_streams([*map(decode_weights, streams), *idle_cores], shape, weight_format)
    except StreamError as error:
        raise CommandError(FaultKind.BAD_WEIGHTS, error.cause) from None
    largest_sum = int(np.abs(weights).sum(axis=(1, 2, 3)).max())
    if largest_sum > _LARGEST_WEIGHT_SUM:
        message = f"a filter's absolute weights sum to {largest_sum}; at most {_LARGEST_WEIGHT_SUM} is allowed"
        raise CommandError(FaultKind.BAD_WEIGHTS, message)
    # An 8-bit input less its zero point is at most 255, and float32 holds every integer up to 2^24.
    narrow = weight_format.ifm_bytes == 1 and 255 * largest_sum <= 1 << 24
    return np.ascontiguousarray(weights.transpose(1, 2, 3, 0), dtype=np.float32 if narrow else np.float64)
