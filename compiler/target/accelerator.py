"""The six Ethos-U55 and U65 configurations."""

from __future__ import annotations

import re
from dataclasses import dataclass
from enum import StrEnum

from compiler.support.errors import InputError


class Family(StrEnum):
    U55 = "u55"
    U65 = "u65"


@dataclass(frozen=True, slots=True)
class Accelerator:
    family: Family
    macs: int  # per cycle, all cores together
    cores: int
    microblock: tuple[int, int, int]  # of the OFM: height, width, depth
    shram_banks: int  # of 1 KiB, per core
    input_granule_banks: tuple[int, int, int]  # for 8-, 16- and 32-bit elements
    accumulator_granule_banks: tuple[int, int]  # for 32- and 40-bit accumulators

    @property
    def name(self) -> str:
        return f"ethos-{self.family}-{self.macs}"

    @property
    def config_word(self) -> int:
        """What the driver compares with the hardware."""
        product = int(self.family is Family.U65)
        return product << 28 | (self.shram_banks * self.cores) << 8 | (self.macs.bit_length() - 1)

    @property
    def lut_address(self) -> int:
        return (self.shram_banks - 2) * 1024

    @property
    def lut_always_reserved(self) -> bool:
        """If not, an operation without a table overwrites the table's banks."""
        return self.shram_banks > 16

    @property
    def transfers_in_flight(self) -> int:
        return 2 if self.family is Family.U65 else 1

    @property
    def beat_bytes(self) -> int:
        return 16 if self.family is Family.U65 else 8

    @property
    def address_bits(self) -> int:
        return 40 if self.family is Family.U65 else 32


ACCELERATORS = {
    accelerator.name: accelerator
    for accelerator in (
        Accelerator(Family.U55, 32, 1, (1, 1, 4), 16, (2, 2, 4), (4, 4)),
        Accelerator(Family.U55, 64, 1, (1, 1, 8), 16, (2, 2, 4), (4, 8)),
        Accelerator(Family.U55, 128, 1, (1, 2, 8), 24, (4, 4, 8), (8, 12)),
        Accelerator(Family.U55, 256, 1, (2, 2, 8), 48, (8, 8, 16), (16, 20)),
        Accelerator(Family.U65, 256, 1, (2, 2, 8), 48, (8, 8, 16), (16, 20)),
        Accelerator(Family.U65, 512, 2, (2, 2, 8), 48, (8, 8, 16), (16, 20)),
    )
}


def accelerator_named(name: str) -> Accelerator:
    """Any letter case, `-` or `_`, with or without the `ethos` prefix."""
    spelling = "ethos-" + re.sub(r"[-_\s]+", "-", name.strip().lower()).removeprefix("ethos-")
    if spelling.startswith("ethos-u85"):
        raise InputError(f"{name!r} is an Ethos-U85, which only Vela compiles for; sweep it with `compiler: vela`")
    if spelling not in ACCELERATORS:
        raise InputError(f"unknown accelerator {name!r}; choose from {', '.join(ACCELERATORS)}")
    return ACCELERATORS[spelling]


def family_of(name: str) -> str:
    """From a resolved name, which may be an Ethos-U85's and so not among ours."""
    return name.split("-")[1]


def macs_of(name: str) -> int:
    return int(name.split("-")[2])
