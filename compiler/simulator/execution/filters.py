"""Decoded weights, kept in the form that the convolution takes."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from typing import TypeVar

import numpy as np

from compiler.simulator.execution.launches import Kind, Launch
from compiler.simulator.faults import CommandError, FaultKind
from compiler.simulator.memory import Array, Memory
from compiler.support.errors import StreamError

_LARGEST_WEIGHT_SUM = 127 * 65536
_CACHE_BYTES = 256 << 20

_Format = TypeVar("_Format", bound=Hashable)


class FilterCache:
    """Stripes share their weights. The key is the bytes themselves, so a reloaded buffer is never stale."""

    def __init__(self) -> None:
        self._filters: dict[Hashable, Array] = {}
        self._size_bytes = 0

    def filters(
        self,
        operation: Launch,
        memory: Memory,
        weight_format: _Format,
        decode: Callable[[Sequence[bytes], tuple[int, ...], _Format], Array],
    ) -> Array:
        """[tap row, tap column, input channel, output channel], in a float type that holds every sum exactly.

        `decode` turns the streams into filters of the given [O, y, x, I] shape, or raises `StreamError`.
        """
        kernel, ifm_bytes = operation.kernel, operation.ifm.dtype.itemsize
        if kernel.sub_kernel_size != 8:
            raise CommandError(FaultKind.ILLEGAL_OPERATION, "the weight order for 4x4 sub-kernels is not known")
        streams = tuple(memory.data[stream.start : stream.end].tobytes() for stream in operation.weights)
        depth = 1 if operation.kind is Kind.DEPTHWISE else operation.ifm.shape[2]
        shape = (operation.computed_shape[2], kernel.y.taps, kernel.x.taps, depth)
        key = (streams, shape, weight_format, ifm_bytes)
        if key not in self._filters:
            if self._size_bytes > _CACHE_BYTES:
                self._filters, self._size_bytes = {}, 0
            try:
                self._filters[key] = _as_floats(decode(streams, shape, weight_format), ifm_bytes)
            except StreamError as error:
                raise CommandError(FaultKind.BAD_WEIGHTS, error.cause) from None
            self._size_bytes += self._filters[key].nbytes
        return self._filters[key]


def _as_floats(weights: Array, ifm_bytes: int) -> Array:
    largest_sum = int(np.abs(weights).sum(axis=(1, 2, 3)).max())
    if largest_sum > _LARGEST_WEIGHT_SUM:
        raise StreamError(f"a filter's absolute weights sum to {largest_sum}; at most {_LARGEST_WEIGHT_SUM} is allowed")
    # An 8-bit input less its zero point is at most 255, and float32 holds every integer up to 2^24.
    narrow = ifm_bytes == 1 and 255 * largest_sum <= 1 << 24
    return np.ascontiguousarray(weights.transpose(1, 2, 3, 0), dtype=np.float32 if narrow else np.float64)
