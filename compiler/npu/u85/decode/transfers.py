"""From the registers at a DMA_START to a transfer, which may gather or scatter by a list of indices."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from compiler.npu.u85.registers import Reg
from compiler.simulator.execution.fields import FieldReader, bits, illegal, signed
from compiler.simulator.execution.launches import Transfer
from compiler.simulator.execution.machine import check_bounds
from compiler.simulator.faults import CommandError, Fault, FaultKind
from compiler.simulator.memory import Access, Array, Memory, RegionView, access_of, strided_box

TABLE_MEMORY = "the table memory"

_TABLE_UNIT_BYTES = 256
_INDEX_BYTES = 4
_IN_TABLE_MEMORY, _INDEXED = 1 << 8, 1 << 11
_SIDES = {"SRC": "source", "DST": "destination"}


class TransferDecoder(FieldReader):
    names = Reg

    def transfer(self, memory: Memory) -> Transfer:
        settings = [self._value(f"DMA0_{side}_REGION") for side in _SIDES]
        dimensions = 1 + bits(settings[0], 9, 2)
        if dimensions > 3 or settings[0] & ~0xF07 or settings[1] & ~0x907:
            raise illegal(f"the regions of the transfer have reserved values: {settings[0]:#x} and {settings[1]:#x}")
        if settings[0] & settings[1] & _INDEXED:
            raise illegal("a transfer cannot have indices on both sides")
        planes = self._value("DMA0_SIZE1") if dimensions > 2 else 1
        rows = self._value("DMA0_SIZE0") if dimensions > 1 else 1
        if not planes * rows * self._value("DMA0_LEN"):
            raise illegal("the transfer is empty")
        if not (settings[0] | settings[1]) & _INDEXED:
            source, destination = (self._whole_side(side, planes, rows) for side in _SIDES)
            return Transfer(source, destination)
        indices = self._index_list(planes, rows)
        source, destination = (self._side_by_rows(side, self._indices(indices, memory)) for side in _SIDES)
        return Transfer(source, destination, indices)

    def _origin(self, side: str) -> tuple[RegionView, int]:
        setting = self._value(f"DMA0_{side}_REGION")
        region = self.internal if setting & _IN_TABLE_MEMORY else self._region(_SIDES[side], setting & 7)
        return region, region.window.start + self._value(f"DMA0_{side}")

    def _stride(self, side: str, dimension: int, is_needed: bool) -> int:
        return signed(self._value(f"DMA0_{side}_STRIDE{dimension}"), self.accelerator.address_bits) if is_needed else 0

    def _whole_side(self, side: str, planes: int, rows: int) -> Access:
        region, address = self._origin(side)
        strides = (self._stride(side, 1, planes > 1), self._stride(side, 0, rows > 1), 1)
        return access_of(_SIDES[side], region, [strided_box(address, (planes, rows, self._value("DMA0_LEN")), strides)])

    def _side_by_rows(self, side: str, indices: Array) -> Access:
        (planes, rows), (region, address) = indices.shape, self._origin(side)
        is_indexed = bool(self._value(f"DMA0_{side}_REGION") & _INDEXED)
        row_starts = (indices if is_indexed else np.arange(rows)) * self._stride(side, 0, is_indexed or rows > 1)
        starts = address + np.arange(planes)[:, None] * self._stride(side, 1, planes > 1) + row_starts
        shape = (self._value("DMA0_LEN"),)
        return access_of(_SIDES[side], region, [strided_box(start, shape, (1,)) for start in starts.ravel().tolist()])

    def _index_list(self, planes: int, rows: int) -> Access:
        region = self._region("indices", self._value("DMA0_IDX_REGION"))
        skip = signed(self._value("DMA0_IDX_SKIP1"), self.accelerator.address_bits) if planes > 1 else 0
        strides = (_INDEX_BYTES * rows + skip, _INDEX_BYTES)
        box = strided_box(region.window.start + self._value("DMA0_IDX"), (planes, rows), strides, _INDEX_BYTES)
        return access_of("indices", region, [box])

    def _indices(self, index_list: Access, memory: Memory) -> Array:
        check_bounds(index_list)
        indices, largest = memory.values(index_list.boxes[0], "<i4").astype(np.int64), self._value("DMA0_IDX_MAX")
        for index in (int(indices.min()), int(indices.max())):
            if not 0 <= index <= largest:
                raise CommandError(FaultKind.UNDEFINED_RESULT, f"an index of {index}; only 0 to {largest} is defined")
        return indices


def transfer_faults(transfer: Transfer) -> Iterator[Fault]:
    source, destination, _ = transfer
    if source.region.name == TABLE_MEMORY:
        yield Fault(FaultKind.ILLEGAL_OPERATION, f"a transfer cannot read {TABLE_MEMORY}")
    if destination.region.name == TABLE_MEMORY:
        offset, size_bytes = destination.start - destination.region.window.start, destination.end - destination.start
        if offset % _TABLE_UNIT_BYTES or size_bytes % _TABLE_UNIT_BYTES:
            message = f"the table is {size_bytes} bytes at offset {offset}; both must be multiples of 256"
            yield Fault(FaultKind.MISALIGNED, message)
