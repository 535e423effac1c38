"""An operation's weights, from the standard decoders or the fast one, and its scale records."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from compiler.npu.codec.decoder import decode_weights
from compiler.npu.u85.decode.operations import Operation
from compiler.npu.u85.decode.weight_order import StreamFormat, from_streams, stream_length
from compiler.npu.u85.geometry import geometry_of
from compiler.simulator.execution.filters import FilterCache
from compiler.simulator.execution.launches import Axis, Kind
from compiler.simulator.faults import CommandError, FaultKind
from compiler.simulator.memory import Array, Memory
from compiler.support.arithmetic import IntArray, ceil_div, round_up
from compiler.support.errors import StreamError
from compiler.target.accelerator import Accelerator

_RECORD_BYTES = 10
_FAST_WORD_BYTES = 32
_FAST_ITEM_BITS = {0: 4, 1: 8, 2: 2}  # by the header's first 104 bits


def read_filters(operation: Operation, accelerator: Accelerator, memory: Memory, cache: FilterCache) -> Array:
    kernel = operation.kernel
    stream_format = StreamFormat(
        is_depthwise=operation.kind is Kind.DEPTHWISE,
        is_part_kernel=kernel.part_kernel,
        is_fast=operation.has_fast_weights,
        is_sparse=operation.has_sparse_weights,
        macs=accelerator.macs,
        decoders=geometry_of(accelerator).decoders,
        block_depth=operation.block[2],
        group_depth=operation.microblock[2],
        slice_depth=operation.slice_channels,
        ifm_bytes=operation.ifm.dtype.itemsize,
        y=Axis(stride=kernel.y.stride, dilation=kernel.y.dilation),
        x=Axis(stride=kernel.x.stride, dilation=kernel.x.dilation),
    )
    return cache.filters(operation, memory, stream_format, decode_filters)


def decode_filters(streams: Sequence[bytes], shape: tuple[int, ...], stream_format: StreamFormat) -> Array:
    """Filters of the given [O, y, x, I] shape. Streams that were made for another shape or format are refused."""
    length, decoders = stream_length(shape, stream_format), stream_format.decoders
    if stream_format.is_fast:
        turns = decode_fast_weights(streams[0], decoders * length, stream_format.is_sparse)
        by_decoder = turns.reshape(-1, decoders, stream_format.turn_weights).swapaxes(0, 1).reshape(decoders, length)
    else:
        decoded = [decode_weights(stream) for stream in streams]
        for decoder, weights in enumerate(decoded):
            if len(weights) != length:
                raise StreamError(f"decoder {decoder} has {len(weights)} weights, but the operation reads {length}")
        by_decoder = np.stack(decoded)
    if stream_format.is_sparse:
        _check_sparse(by_decoder)
    return from_streams(by_decoder, shape, stream_format)


def decode_fast_weights(stream: bytes, count: int, needs_whole_bytes: bool = False) -> Array:
    """A header, then items of one width: the weights themselves, or places in the header's table."""
    header = int.from_bytes(stream[:_FAST_WORD_BYTES], "little")
    item_bits = _FAST_ITEM_BITS.get(header % (1 << 104))
    if item_bits is None:
        raise StreamError("the fast weight stream has a reserved value in its header")
    if needs_whole_bytes and item_bits != 8:
        raise StreamError(f"2:4 weights need 8-bit items in the fast stream, not {item_bits}-bit ones")
    size_bytes = _FAST_WORD_BYTES + round_up(ceil_div(count * item_bits, 8), _FAST_WORD_BYTES)
    if len(stream) != size_bytes:
        raise StreamError(f"the fast weight stream has {len(stream)} bytes, but the operation reads {size_bytes}")
    if item_bits == 8:
        items = np.frombuffer(stream, np.int8, count, _FAST_WORD_BYTES)
        return items.astype(np.int16) - int.from_bytes(stream[13:14], signed=True)
    entries = np.array([header >> (112 + 9 * entry) & 0x1FF for entry in range(16)], np.int16)
    packed = np.frombuffer(stream, np.uint8, offset=_FAST_WORD_BYTES)
    places = packed[:, None] >> np.arange(0, 8, item_bits, dtype=np.uint8) & (1 << item_bits) - 1
    return np.take(np.where(entries & 1, -(entries >> 1), entries >> 1), places.ravel()[:count])


def _check_sparse(streams: Array) -> None:
    """In a stream, each aligned run of four weights is four IFM channels of one tap and filter."""
    if np.count_nonzero(streams.reshape(-1, 4), axis=1).max() > 2:
        raise StreamError("the weights are marked 2:4 sparse, but a run of four channels has fewer than two zeros")
    if np.abs(streams).max() > 127:
        raise StreamError("the weights are marked 2:4 sparse, but do not all lie within -127 to 127")


def read_scale_records(operation: Operation, memory: Memory) -> IntArray:
    """Three rows: each OFM channel's bias, multiplier and shift."""
    (stream,), depth = operation.scale_records, operation.shape[2]
    needed_bytes = _RECORD_BYTES * round_up(depth, max(16, operation.microblock[2]))
    if stream.end - stream.start < needed_bytes:
        message = f"{depth} channels read {needed_bytes} bytes of scale records, but there are"
        raise CommandError(FaultKind.BAD_WEIGHTS, f"{message} {stream.end - stream.start}")
    records = memory.data[stream.start : stream.start + _RECORD_BYTES * depth].reshape(depth, _RECORD_BYTES)
    words, spare_bits = records[:, :8].view("<i8")[:, 0], 64 - operation.accumulators.bits
    if words.min() < 0 or records[:, 8].max() > 63 or records[:, 9].any():
        message = f"a scale record has more than a {spare_bits - 1}-bit multiplier and a 6-bit shift"
        raise CommandError(FaultKind.BAD_WEIGHTS, message)
    return np.stack([words << spare_bits >> spare_bits, words >> operation.accumulators.bits, records[:, 8]])
