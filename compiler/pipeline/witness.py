"""Records what each job of the NPU leaves in memory, so that a board can be held to more than its outputs."""

from __future__ import annotations

import zlib
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from compiler.formats.tflite.compiled import NpuOperator
from compiler.pipeline.simulate import CompiledModel
from compiler.simulator.faults import Fault
from compiler.simulator.memory import Array, Box, ByteState, Memory, Tensors, Window

_MOST_SPANS = 32  # of one job: those that it wrote last


class Span(NamedTuple):
    """Runs of bytes that begin `stride` apart."""

    is_in_cache: bool
    offset: int
    size_bytes: int
    stride: int
    runs: int


class Witness(NamedTuple):
    number: int  # of the job, in its inference
    spans: tuple[Span, ...]
    crc: int


class _StampedMemory(Memory):
    """Knows for each byte which result of the current job it belongs to; 0 for none."""

    def __init__(self, memory: Memory) -> None:
        super().__init__(len(memory.data))
        self.data, self.states = memory.data, memory.states
        self.stamps = np.zeros(len(memory.data), np.int32)
        self._results = 0

    def set_state(self, boxes: Iterable[Box], state: ByteState) -> None:
        boxes = list(boxes)
        super().set_state(boxes, state)
        self._results += 1
        for box in boxes if state is ByteState.VALID else ():
            strides = [self.stamps.itemsize * stride for stride in (*box.strides, 1)]
            shape, start = (*box.shape, box.element_bytes), self.stamps.itemsize * box.address
            np.ndarray(shape, np.int32, self.stamps, start, strides).fill(self._results)


class WitnessedModel(CompiledModel):
    """Only bytes with a defined value count. Nothing is recorded after an operator that has no reference kernel."""

    def __init__(self, compiled: bytes) -> None:
        super().__init__(compiled)
        self.witnesses: list[Witness] = []  # of the last inference
        self._memory = self._stamped = _StampedMemory(self._memory)
        self._jobs = 0

    def run(self, inputs: Tensors) -> list[Array]:
        self.witnesses, self._jobs = [], 0
        return super().run(inputs)

    def _run_island(self, island: NpuOperator) -> list[Fault]:
        self._stamped.stamps.fill(0)
        faults = super()._run_island(island)
        windows = (self._layout.arena, self._layout.cache)
        found = [*self._spans(windows[0], is_in_cache=False), *self._spans(windows[1], is_in_cache=True)]
        spans, crc = sorted(span for _, span in sorted(found)[-_MOST_SPANS:]), 0
        for span in spans:
            start = windows[span.is_in_cache].start + span.offset
            runs = np.ndarray((span.runs, span.size_bytes), np.uint8, self._memory.data, start, (span.stride, 1))
            crc = zlib.crc32(runs.tobytes(), crc)
        if spans and not self.gap:
            self.witnesses.append(Witness(self._jobs, tuple(spans), crc))
        self._jobs += 1
        return faults

    def _spans(self, window: Window, *, is_in_cache: bool) -> list[tuple[int, Span]]:
        """Each with its latest stamp."""
        stamps = self._stamped.stamps[window.span] * (self._memory.states[window.span] == ByteState.VALID)
        starts, ends = np.flatnonzero(np.diff(stamps > 0, prepend=False, append=False)).reshape(-1, 2).T
        latest = np.maximum.reduceat(stamps, starts) if len(starts) else starts
        spans: list[tuple[int, Span]] = []
        for start, size_bytes, stamp in zip(starts.tolist(), (ends - starts).tolist(), latest.tolist(), strict=True):
            if spans and (longer := _continued(spans[-1][1], start, size_bytes)):
                spans[-1] = (max(spans[-1][0], stamp), longer)
            else:
                spans.append((stamp, Span(is_in_cache, start, size_bytes, 0, 1)))
        return spans


def _continued(span: Span, start: int, size_bytes: int) -> Span | None:
    stride = span.stride or start - span.offset
    is_next = size_bytes == span.size_bytes and start == span.offset + span.runs * stride
    return span._replace(stride=stride, runs=span.runs + 1) if is_next else None
