"""The constants: weights, tables and constant operands. Scheduling needs only their sizes; bytes are made on export."""

from __future__ import annotations

from collections.abc import Hashable

from compiler.schedule.graph.views import ALIGNMENT_BYTES
from compiler.schedule.memory.weight_sizes import SizedSlice, WeightSlice
from compiler.support.arithmetic import round_up
from compiler.support.quick_classes import dataclass


@dataclass(frozen=True, slots=True)
class Constants:
    parts: tuple[WeightSlice | bytes, ...]
    size_bytes: int

    def pack(self) -> bytes:
        packed = (part if isinstance(part, bytes) else part.pack() for part in self.parts)
        return b"".join(part.ljust(round_up(len(part), ALIGNMENT_BYTES), b"\0") for part in packed)


class ConstantPool:
    """Lays constants out in the order in which they are added, and equal ones once."""

    def __init__(self) -> None:
        self._addresses: dict[object, int] = {}
        self._parts: dict[int, WeightSlice | bytes] = {}  # by address
        self._size_bytes = 0

    def add(self, data: bytes, size_bytes: int) -> int:
        return self._add(data, data, size_bytes)

    def add_weights(self, sized: SizedSlice, *, with_own_scales: bool) -> int:
        part, layout, key = sized
        address = self._add(key, part, layout.size_bytes)
        if with_own_scales and not self._has_scales_of(part, address):
            return self._add((key, part.weights.digest), part, layout.size_bytes)
        return address

    def _add(self, key: Hashable, part: WeightSlice | bytes, size_bytes: int) -> int:
        address = self._addresses.setdefault(key, self._size_bytes)
        if address == self._size_bytes:
            self._parts[address] = part
            self._size_bytes += round_up(size_bytes, ALIGNMENT_BYTES)
        return address

    def scales_apart(self, part: WeightSlice, address: int) -> list[int] | None:
        """The addresses of the scale records, or None if the slice stored at `address` has the same ones.

        An unrolled RNN uses one set of filters with other scales at each time step.
        """
        if self._has_scales_of(part, address):
            return None
        return [self.add(records, len(records)) if records else 0 for records in part.encoding.pack_scales(part.scales)]

    def _has_scales_of(self, part: WeightSlice, address: int) -> bool:
        stored = self._parts[address]
        return stored is part or (isinstance(stored, WeightSlice) and stored.weights.digest == part.weights.digest)

    def finish(self) -> Constants:
        return Constants(tuple(self._parts.values()), self._size_bytes)
