"""The MAC array, weight decoders and buffers of each Ethos-U85."""

from __future__ import annotations

from compiler.support.quick_classes import dataclass
from compiler.target.accelerator import Accelerator

LARGEST_BLOCK = (128, 128, 1024)
MOST_BLOCK_DEPENDENCY = 7
TABLE_MEMORY_BYTES = 2048


@dataclass(frozen=True, slots=True)
class Geometry:
    decoders: int  # of the standard weight format
    microblocks: tuple[tuple[int, int, int], ...]  # of the OFM: height, width, depth
    input_buffer_bytes: int
    accumulator_buffer_bytes: int
    chain_slot_bytes: int  # one of six
    output_buffer_bytes: int


# By MACs.
GEOMETRIES = {
    128: Geometry(1, ((1, 2, 8), (1, 1, 16)), 8 << 10, 8 << 10, 128, 2 << 10),
    256: Geometry(1, ((2, 2, 8), (1, 4, 8), (1, 2, 16)), 16 << 10, 16 << 10, 256, 2 << 10),
    512: Geometry(2, ((2, 2, 16), (1, 4, 16)), 16 << 10, 32 << 10, 512, 4 << 10),
    1024: Geometry(4, ((2, 2, 32), (1, 4, 32), (2, 4, 16)), 16 << 10, 64 << 10, 1024, 4 << 10),
    2048: Geometry(4, ((2, 2, 64), (1, 4, 64), (4, 4, 16)), 32 << 10, 128 << 10, 2048, 8 << 10),
}


def geometry_of(accelerator: Accelerator) -> Geometry:
    return GEOMETRIES[accelerator.macs]
