"""All memories in one address space, with what is known about each byte, and exact sets of their bytes."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from enum import IntEnum
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import DTypeLike, NDArray

from compiler.support.arithmetic import round_up

Array: TypeAlias = NDArray[Any]
Tensors: TypeAlias = Sequence[Array]

_UNSIGNED = {size: np.dtype(f"<u{size}") for size in (1, 2, 4, 8)}


class ByteState(IntEnum):
    VALID = 0
    NEVER_WRITTEN = 1
    UNUSED_LANE = 2
    DESTROYED_TABLE = 3

    @property
    def story(self) -> str:
        return (
            "is valid",
            "was never written",
            "was clobbered as an unused lane of a 16-channel brick",
            "was destroyed by an operation without a table",
        )[self]


class Box(NamedTuple):
    """A strided array of elements. `start` and `end` bound its bytes."""

    address: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    element_bytes: int
    start: int
    end: int


def strided_box(address: int, shape: tuple[int, ...], strides: tuple[int, ...], element_bytes: int = 1) -> Box:
    start, end = address, address + element_bytes
    for count, stride in zip(shape, strides, strict=True):
        if stride < 0:
            start += (count - 1) * stride
        else:
            end += (count - 1) * stride
    return Box(address, shape, strides, element_bytes, start, end)


def box_addresses(box: Box) -> Array:
    """The address of each element."""
    axes = np.ix_(*(np.arange(count) * stride for count, stride in zip(box.shape, box.strides, strict=True)))
    return np.asarray(box.address + sum(axes))


class Window(NamedTuple):
    """A run of bytes: a memory, a region or a tensor."""

    start: int
    size_bytes: int

    @property
    def end(self) -> int:
        return self.start + self.size_bytes

    @property
    def span(self) -> slice:
        return slice(self.start, self.end)

    def part(self, offset: int, size_bytes: int) -> Window:
        return Window(self.start + offset, size_bytes)


class RegionView(NamedTuple):
    """A region as one command stream sees it."""

    name: str
    window: Window


class Access(NamedTuple):
    """The bytes that a command reads or writes for one purpose."""

    name: str
    region: RegionView
    boxes: Sequence[Box]
    start: int
    end: int

    def place(self, address: int) -> str:
        return f"byte {address - self.region.window.start} of {self.region.name}"


def access_of(name: str, region: RegionView, boxes: Sequence[Box]) -> Access:
    if len(boxes) == 1:
        return Access(name, region, boxes, boxes[0].start, boxes[0].end)
    return Access(name, region, boxes, min(box.start for box in boxes), max(box.end for box in boxes))


def linear_access(name: str, region: RegionView, offset: int, size_bytes: int) -> Access:
    return access_of(name, region, [strided_box(region.window.start + offset, (size_bytes,), (1,))])


class AddressSpace:
    """Hands out the windows of a `Memory` before it is made."""

    def __init__(self) -> None:
        self.size_bytes = 0

    def reserve(self, size_bytes: int) -> Window:
        window = Window(self.size_bytes, size_bytes)
        self.size_bytes = round_up(window.end + 1, 16)
        return window


class Memory:
    def __init__(self, size_bytes: int) -> None:
        self.data = np.zeros(size_bytes, dtype=np.uint8)
        self.states = np.full(size_bytes, ByteState.NEVER_WRITTEN, dtype=np.uint8)
        self._marks = np.zeros(size_bytes, dtype=np.uint8)  # all zero between calls

    def store(self, window: Window, content: bytes | memoryview) -> None:
        self.data[window.span] = np.frombuffer(content, dtype=np.uint8)
        self.states[window.span] = ByteState.VALID

    def values(self, box: Box, dtype: DTypeLike = np.uint8) -> Array:
        """A writable view."""
        return np.ndarray(box.shape, dtype, self.data, box.address, box.strides)

    def set_state(self, boxes: Iterable[Box], state: ByteState) -> None:
        _paint(self.states, boxes, state)

    def first_invalid_byte(self, access: Access) -> int | None:
        return _first_nonzero(self.states, access.boxes)

    def shared_byte(self, first: Access, second: Access) -> int | None:
        """Some byte that is in both, exactly: interleaved maps share none."""
        if first.start >= second.end or second.start >= first.end:
            return None
        _paint(self._marks, first.boxes, 1)
        address = _first_nonzero(self._marks, second.boxes)
        _paint(self._marks, first.boxes, 0)
        return address

    def touched_elements(self, access: Access, boxes: Iterable[Box]) -> list[Array]:
        """For each box, which of its elements have a byte in `access`."""
        _paint(self._marks, access.boxes, 1)
        touched = [_flags(self._marks, box) != 0 for box in boxes]
        _paint(self._marks, access.boxes, 0)
        return touched

    def distinct_bytes(self, access: Access) -> int:
        _paint(self._marks, access.boxes, 1)
        count = int(np.count_nonzero(self._marks[access.start : access.end]))
        _paint(self._marks, access.boxes, 0)
        return count

    def copy(self, source: Box, destination: Box) -> None:
        """Invalid bytes may be moved; they stay invalid."""
        for array in (self.data, self.states):
            _flags(array, destination)[...] = _flags(array, source)


def _flags(array: Array, box: Box) -> Array:
    return np.ndarray(box.shape, _UNSIGNED[box.element_bytes], array, box.address, box.strides)


def _paint(array: Array, boxes: Iterable[Box], value: int) -> None:
    for box in boxes:
        _flags(array, box).fill(value * (0x0101010101010101 >> (64 - 8 * box.element_bytes)))


def _first_nonzero(array: Array, boxes: Iterable[Box]) -> int | None:
    for box in boxes:
        flags = _flags(array, box)
        if flags.any():
            index = np.unravel_index(np.argmax(flags != 0), box.shape)
            address = box.address + int(np.dot(index, box.strides))
            return address + int(np.argmax(array[address : address + box.element_bytes] != 0))
    return None
