"""Tables with named columns, as a kernel sees them."""

from __future__ import annotations

from enum import IntEnum
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import DTypeLike, NDArray

from compiler.support.arithmetic import IntArray
from compiler.target.hardware import REGIONS, Hardware
from compiler.target.ports import Port, PortConstants, port_of

Record: TypeAlias = Any  # a row, with its columns as lower-case attributes

_PORT = np.dtype([(name, np.float64) for name in Port._fields])


class Column(IntEnum):
    @staticmethod
    def _generate_next_value_(name: str, start: int, count: int, last_values: list[int]) -> int:
        return count


def record_type(columns: type[Column], element: DTypeLike) -> np.dtype[np.void]:
    return np.dtype([(column.name.lower(), element) for column in columns])


def records_of(table: IntArray, record: np.dtype[np.void]) -> NDArray[np.void]:
    """The same memory, with a record for each row."""
    return table.view(record)[:, 0]


def ports_by_region(hardware: Hardware, constants: PortConstants) -> NDArray[np.void]:
    ports = [port_of(memory, hardware, constants) for memory in hardware.memories]
    return np.array([ports[hardware.memory_index(region)] for region in range(REGIONS)], dtype=_PORT)


def external_region_bits(hardware: Hardware) -> int:
    return sum(hardware.port_index(region) << region for region in range(REGIONS))
