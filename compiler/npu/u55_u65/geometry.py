"""The cores, MAC array and SHRAM of each Ethos-U55 and U65."""

from __future__ import annotations

from typing import NamedTuple

from compiler.target.accelerator import Accelerator


class Geometry(NamedTuple):
    cores: int
    microblock: tuple[int, int, int]  # of the OFM: height, width, depth
    shram_banks: int  # of 1 KiB, per core
    input_granule_banks: tuple[int, int, int]  # for 8-, 16- and 32-bit elements
    accumulator_granule_banks: tuple[int, int]  # for 32- and 40-bit accumulators
    lut_always_reserved: bool  # if not, an operation without a table overwrites the table's banks

    @property
    def lut_address(self) -> int:
        return (self.shram_banks - 2) * 1024


# By MACs: the U55-256 and the U65-256 differ only in their bus.
GEOMETRIES = {
    32: Geometry(1, (1, 1, 4), 16, (2, 2, 4), (4, 4), False),
    64: Geometry(1, (1, 1, 8), 16, (2, 2, 4), (4, 8), False),
    128: Geometry(1, (1, 2, 8), 24, (4, 4, 8), (8, 12), True),
    256: Geometry(1, (2, 2, 8), 48, (8, 8, 16), (16, 20), True),
    512: Geometry(2, (2, 2, 8), 48, (8, 8, 16), (16, 20), True),
}


def geometry_of(accelerator: Accelerator) -> Geometry:
    return GEOMETRIES[accelerator.macs]
