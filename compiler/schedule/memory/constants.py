"""The constants: weights, tables and constant operands. Scheduling needs only their sizes; bytes are made on export."""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Sequence
from itertools import chain

import numpy as np

from compiler.ir.passes import NpuPass
from compiler.schedule.family import Npu
from compiler.schedule.graph.dataflow import IFM, IFM2, Dataflow
from compiler.schedule.graph.views import ALIGNMENT_BYTES
from compiler.schedule.memory.weight_sizes import WeightSizes, WeightSlice
from compiler.schedule.records import NONE, Records
from compiler.support.arithmetic import IntArray, round_up
from compiler.support.quick_classes import dataclass

MOST_SCALE_STREAMS, _MOST_STREAMS = 2, 6
# The columns of a catalogue. Items with one KEY have the same bytes, or the same filters, and are stored once. With one
# OWN_KEY they have the same scales too. RECORDS are the items of a slice's scale records, where they can lie apart.
SIZE_BYTES, KEY, OWN_KEY, SLICES, RECORDS = range(5)
RANGES = RECORDS + MOST_SCALE_STREAMS  # the offset and the length of each stream, the scale records first
_COLUMNS = RANGES + 2 * _MOST_STREAMS


@dataclass(frozen=True, slots=True, eq=False)
class Constants:
    """Those of one region."""

    catalogue: Sequence[WeightSlice | bytes]
    stored: Records  # the item and the region of all that the schedule stores, in order
    region: int
    size_bytes: int

    def pack(self) -> bytes:
        parts = (self.catalogue[item] for item in self.stored["content"][self.stored["region"] == self.region].tolist())
        packed = (part if isinstance(part, bytes) else part.pack() for part in parts)
        return b"".join(part.ljust(round_up(len(part), ALIGNMENT_BYTES), b"\0") for part in packed)


class Catalogue:
    """Numbers every item that a schedule of one model for one accelerator has stored so far."""

    def __init__(self, flow: Dataflow, npu: Npu, sizes: WeightSizes) -> None:
        self._flow, self._npu, self._sizes = flow, npu, sizes
        self.parts: list[WeightSlice | bytes] = []
        self.stream_counts = (0, 0)  # of scale records and of weights, which all passes agree on
        self._table, self._new_rows = np.empty((0, _COLUMNS), dtype=np.int64), list[list[int]]()
        self._keys: dict[Hashable, int] = {}
        self._plain_items: dict[bytes, int] = {}
        self._first_slices: dict[bytes, int] = {}  # by pass, slice depth and block
        self.operands = np.full((len(flow.passes), 2), NONE)  # the constant ones
        self.tables = np.array([self._table_item(table) for table in flow.tables]).T.copy()  # items, and their bytes
        weights = {}
        for index, each in enumerate(flow.passes):
            for slot, view in zip((IFM, IFM2), each.operands if isinstance(each, NpuPass) else (), strict=False):
                if view.storage.data is not None:
                    self.operands[index, slot] = self._plain(view.storage.data)
            if isinstance(each, NpuPass) and each.weights is not None:
                weights[index] = each.weights.filters_digest
        self.weighted_passes, self._filter_uses = np.array([*weights], dtype=np.int64), Counter(weights.values())

    @property
    def table(self) -> IntArray:
        if self._new_rows:
            self._table, self._new_rows = np.concatenate([self._table, self._new_rows]), []
        return self._table

    @property
    def key_count(self) -> int:
        return len(self._keys)

    def first_slices(self, choices: IntArray) -> list[int]:
        """An item for each row of a pass, a slice depth and a block. The pass's other slices follow it."""
        keys = np.ascontiguousarray(choices).view(f"V{choices.shape[1] * choices.itemsize}").ravel().tolist()
        for key in sorted({*keys} - self._first_slices.keys()):
            index, slice_depth, *block = np.frombuffer(key, np.int64).tolist()
            self._first_slices[key] = self._cut(index, slice_depth, block)
        return [*map(self._first_slices.__getitem__, keys)]

    def _cut(self, index: int, slice_depth: int, block: list[int]) -> int:
        each = self._flow.passes[index]
        assert isinstance(each, NpuPass) and each.weights is not None
        weights, depth, encoding = each.weights, each.ofm.shape.depth, self._npu.weight_encoding(each, block)
        firsts, rows = range(0, depth, slice_depth or depth), []
        parts = [WeightSlice(weights, first, min(first + firsts.step, depth), encoding) for first in firsts]
        for part in parts:
            _, layout, filters = self._sizes.sized(part)
            key = own_key = self._key(filters)
            records = [NONE] * MOST_SCALE_STREAMS
            # An unrolled RNN uses one set of filters with other scales at each time step.
            if self._filter_uses[weights.filters_digest] > 1:
                own_key = self._key((filters, weights.digest))
                for stream, data in enumerate(encoding.pack_scales(part.scales)):
                    records[stream] = self._plain(data) if data else NONE
            self.stream_counts = len(layout.scales), len(layout.weights)
            rows.append(
                [layout.size_bytes, key, own_key, len(parts), *records, *chain(*layout.scales, *layout.weights)]
            )
        return min([*map(self._add, parts, rows)])

    def _table_item(self, table: bytes | None) -> tuple[int, int]:
        return (NONE, 0) if table is None else (self._plain(table), len(table))

    def _plain(self, data: bytes) -> int:
        """Equal bytes are one item."""
        if data not in self._plain_items:
            key = self._key(data)
            self._plain_items[data] = self._add(data, [round_up(len(data), ALIGNMENT_BYTES), key, key, 1])
        return self._plain_items[data]

    def _key(self, content: Hashable) -> int:
        return self._keys.setdefault(content, len(self._keys))

    def _add(self, part: WeightSlice | bytes, row: list[int]) -> int:
        self.parts.append(part)
        self._new_rows.append(row + [0] * (_COLUMNS - len(row)))
        return len(self.parts) - 1
