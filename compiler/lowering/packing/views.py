"""Strided views of memory, of any rank, and the three-dimensional frames that the NPU can address."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator, Sequence
from functools import cached_property

from compiler.ir.builder import changed
from compiler.ir.passes import MAX_MAP_SIZE, Element, FeatureMap, Shape, Storage
from compiler.ir.primitives import Select
from compiler.ir.tensors import Dims
from compiler.support.quick_classes import dataclass, replace


def natural_shape(dims: Dims) -> Shape:
    if 0 in dims:  # only the CPU touches an empty tensor, but every storage has a row
        return Shape(1, 1, 0)
    return Shape(math.prod(dims[:-2]), math.prod(dims[-2:-1]), math.prod(dims[-1:]))


class Buffer:
    """A storage whose shape is still open: it takes that of the first map to cover all of it."""

    def __init__(self, name: str, dims: Dims, element_bytes: int, data: bytes | None = None) -> None:
        self.name = name
        self.shape = natural_shape(dims)
        self.element_bytes = element_bytes
        self.data = data
        self.is_shaped = False

    @cached_property
    def storage(self) -> Storage:
        self.is_shaped = True
        return Storage(self.name, self.shape, self.element_bytes, self.data)


@dataclass(frozen=True, slots=True)
class View:
    """Offset and strides count elements. An axis of size 1 has stride 0, so that equal views compare equal."""

    buffer: Buffer
    element_bytes: int
    offset: int
    shape: Dims
    strides: Dims

    @staticmethod
    def dense(buffer: Buffer, shape: Dims) -> View:
        return View(buffer, buffer.element_bytes, 0, shape, _dense_strides(shape))

    @property
    def is_whole(self) -> bool:
        """It is all of its buffer, in order."""
        return math.prod(self.shape) == self.buffer.shape.elements and self == View.dense(self.buffer, self.shape)

    @property
    def has_adjacent_channels(self) -> bool:
        return self.shape[-1:] in ((), (1,)) or self.strides[-1] == 1

    @property
    def adjacent_axis(self) -> int | None:
        """The one whose elements lie side by side."""
        return self.strides.index(1) if 1 in self.strides else None

    @property
    def repeats(self) -> bool:
        """Some axis shows the same elements again and again."""
        return any(size > 1 and not stride for size, stride in zip(self.shape, self.strides, strict=True))

    def walked(self, shape: Sequence[int], strides: Sequence[int], skip: int = 0) -> View:
        steps = tuple(stride * (size > 1) for size, stride in zip(shape, strides, strict=True))
        return View(self.buffer, self.element_bytes, self.offset + skip, tuple(shape), steps)

    def selected(self, select: Select, shape: Dims) -> View:
        skip = sum(index * stride for index, stride in zip(select.start, self.strides, strict=True))
        strides = [self.strides[axis] * step for axis, step in zip(select.axes, select.steps, strict=True)]
        return self.walked(shape, strides, skip)

    def permuted(self, axes: Sequence[int]) -> View:
        return self.walked([self.shape[axis] for axis in axes], [self.strides[axis] for axis in axes])

    def cut(self, axis: int, start: int, count: int) -> View:
        return self.walked(changed(self.shape, axis, count), self.strides, start * self.strides[axis])

    def indexed(self, index: Dims) -> View:
        """Without its leading axes."""
        skip = sum(position * stride for position, stride in zip(index, self.strides, strict=False))
        return self.walked(self.shape[len(index) :], self.strides[len(index) :], skip)

    def broadcast(self, shape: Dims) -> View:
        return self.walked(shape, (0,) * (len(shape) - len(self.shape)) + self.strides)

    def reshaped(self, shape: Dims) -> View | None:
        """None if no strides give the elements in that shape."""
        runs: list[tuple[int, int]] = []  # the size and stride of each evenly spaced run, outermost first
        for size, stride in zip(self.shape, self.strides, strict=True):
            if size > 1:
                joins = runs and runs[-1][1] == size * stride
                runs.append((size * (runs.pop()[0] if joins else 1), stride))
        strides, left, step = [], 1, 0
        for size in reversed(shape):
            if left == 1 and size > 1:
                left, step = runs.pop()
            if left % size:
                return None
            strides.append(step)
            left, step = left // size, step * size
        return self.walked(shape, strides[::-1])

    def in_units_of(self, element_bytes: int) -> View:
        """Each element as several smaller ones, along a new last axis."""
        parts = self.element_bytes // element_bytes
        strides = (*(stride * parts for stride in self.strides), 1)
        return View(self.buffer, element_bytes, self.offset * parts, (*self.shape, parts), strides)

    def suggest_shape(self) -> None:
        """For a buffer that is only ever seen in parts."""
        if not self.buffer.is_shaped and self.is_whole:
            self.buffer.shape = natural_shape(self.shape)

    def lend_shape(self) -> None:
        self.suggest_shape()
        self.buffer.is_shaped |= self.is_whole

    def feature_map(self, element: Element, zero_point: int) -> FeatureMap:
        """Of a frame. An axis of size 1 gets the storage's own stride where it can."""
        self.lend_shape()
        storage, shape = self.buffer.storage, Shape(*self.shape)
        column_stride = self.strides[1] if shape.width > 1 else max(storage.shape.depth, shape.depth)
        row_elements = max(storage.shape.width * storage.shape.depth, shape.width * column_stride)
        row_stride = self.strides[0] if shape.height > 1 else row_elements
        strides = (row_stride, column_stride, self.strides[2] or 1)
        return FeatureMap(storage, element, zero_point, shape, self.offset, *strides)


def frames(views: Sequence[View]) -> Iterator[list[View]]:
    """Cuts views that agree on all axes but the last into maps of a legal size, in step. The last is written."""
    if views[-1].has_adjacent_channels:
        views = _as_a_buffer_lies(views) or _with_few_axes(views)
    else:
        views = _with_adjacent_columns(views)
    *outer, height, width, _ = views[0].shape
    for index in _every_index(outer):
        maps = [view.indexed(index) for view in views]
        for y, x in itertools.product(range(0, height, MAX_MAP_SIZE), range(0, width, MAX_MAP_SIZE)):
            rows, columns = min(height - y, MAX_MAP_SIZE), min(width - x, MAX_MAP_SIZE)
            yield [view.cut(0, y, rows).cut(1, x, columns) for view in maps]


def _every_index(sizes: Sequence[int]) -> Iterator[Dims]:
    """One at a time: `itertools.product` would first list each axis, which may be billions long."""
    strides = _dense_strides(tuple(sizes))
    for number in range(math.prod(sizes)):
        yield tuple(number // (stride or 1) % size for size, stride in zip(sizes, strides, strict=True))


def merge_axes(views: Sequence[View], count: int) -> list[View]:
    """Among the first `count` axes, drops those of size 1 and joins neighbours that all views walk evenly."""
    sizes: list[int] = []
    strides: list[list[int]] = []
    for axis, size in enumerate(views[0].shape[:count]):
        steps = [view.strides[axis] for view in views]
        if size > 1:
            if sizes and strides[-1] == [step * size for step in steps]:
                sizes[-1], strides[-1] = sizes[-1] * size, steps
            else:
                sizes.append(size)
                strides.append(steps)
    return [
        view.walked((*sizes, *view.shape[count:]), (*(steps[at] for steps in strides), *view.strides[count:]))
        for at, view in enumerate(views)
    ]


def _as_a_buffer_lies(views: Sequence[View]) -> list[View] | None:
    """In the rows and columns of an operand's buffer: a view that keeps them can be striped."""
    pixels = math.prod(views[0].shape[:-1])
    for guide in views:
        height, width, _ = guide.buffer.shape
        if guide.buffer.is_shaped and guide.buffer.data is None and height * width == pixels:
            reshaped = [view.reshaped((height, width, view.shape[-1])) for view in views]
            if all(reshaped):
                return [view for view in reshaped if view]
    return None


def _with_few_axes(views: Sequence[View]) -> list[View]:
    """At least three axes, with the longest two next to the channels.

    The outermost counts double: passes that all walk down it can be striped together.
    """
    if math.prod(views[0].shape[:-3]) > 1:
        views = merge_axes(views, len(views[0].shape) - 1)
        sizes = views[0].shape[:-1]
        kept = sorted(sorted(range(len(sizes)), key=lambda axis: sizes[axis] * (1 if axis else 2))[-2:])
        order = [*(axis for axis in range(len(sizes)) if axis not in kept), *kept, len(sizes)]
        views = [view.permuted(order) for view in views]
        if len(sizes) == 1:  # several rows of one column can be striped, and one long row cannot
            views = [
                replace(view, shape=(sizes[0], 1, view.shape[1]), strides=(view.strides[0], 0, view.strides[1]))
                for view in views
            ]
    return [view.broadcast((1,) * (3 - len(view.shape)) + view.shape) for view in views]


def _with_adjacent_columns(views: Sequence[View]) -> list[View]:
    """For a transposed result: the axis that it has side by side as the columns, and the longest other as the rows."""
    if sum(size > 1 for size in views[0].shape[:-1]) > 2:
        views = merge_axes(views, len(views[0].shape) - 1)
    *sizes, _ = views[0].shape
    columns = views[-1].strides.index(1)
    others = sorted((axis for axis in range(len(sizes)) if axis != columns), key=sizes.__getitem__)
    views = [view.permuted([*others, columns, len(sizes)]) for view in views]
    return [view.broadcast((1,) * (3 - len(view.shape)) + view.shape) for view in views]


def _dense_strides(shape: Dims) -> Dims:
    return tuple(math.prod(shape[axis + 1 :]) * (size > 1) for axis, size in enumerate(shape))
