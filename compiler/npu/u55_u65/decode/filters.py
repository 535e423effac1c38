"""An operation's weights and scale records, read from memory."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from compiler.npu.codec.arrays import WeightOrder
from compiler.npu.codec.decoder import decode_weights
from compiler.npu.u55_u65.decode.operations import Operation
from compiler.npu.u55_u65.geometry import geometry_of
from compiler.npu.u55_u65.weights.order import WeightFormat, from_streams
from compiler.simulator.execution.filters import FilterCache
from compiler.simulator.execution.launches import Kind
from compiler.simulator.faults import CommandError, FaultKind
from compiler.simulator.memory import Array, Memory
from compiler.support.arithmetic import IntArray
from compiler.target.accelerator import Accelerator

_RECORD_BYTES = 10


def read_filters(operation: Operation, accelerator: Accelerator, memory: Memory, cache: FilterCache) -> Array:
    return cache.filters(operation, memory, _weight_format(operation, accelerator), _decode)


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


def _decode(streams: Sequence[bytes], shape: tuple[int, ...], weight_format: WeightFormat) -> Array:
    idle_cores = [np.zeros(0, dtype=np.int16)] * (weight_format.cores - len(streams))
    return from_streams([*map(decode_weights, streams), *idle_cores], shape, weight_format)
