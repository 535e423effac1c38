"""The regions that hold constants outside the model's file, and which of them each pass reads."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from compiler.frontends.image import FIRST_BANK
from compiler.schedule.options import Options, Store
from compiler.support.arithmetic import BoolArray, IntArray
from compiler.support.quick_classes import dataclass, replace
from compiler.target.hardware import COMMAND_STREAM, Hardware, Region
from compiler.target.uses import HardwareUse

MOST_STORES = 3  # each takes a region, and another for what is resident
_SRAM = 0


class BankRegions(NamedTuple):
    """An entry for each store. The first store holds the file, and so region 0."""

    stores: tuple[Store, ...]
    plain: tuple[int, ...]
    resident: tuple[int, ...]  # empty without resident weights

    def store_of(self, region: int) -> Store:
        return self.stores[(*self.plain, *self.resident).index(region) % len(self.stores)]


def bank_regions(hardware: Hardware, options: Options) -> BankRegions:
    if hardware.external is None:
        return BankRegions((Store(_SRAM),), (Region.CONSTANTS,), ())
    stores = options.stores or (Store(hardware.memory_index(Region.CONSTANTS)),)
    if len(stores) > MOST_STORES:
        raise ValueError(f"constants may be split among {MOST_STORES} memories, not {len(stores)}")
    if HardwareUse.FURTHER_REGIONS in hardware.lacks:
        return BankRegions(stores[:1], (Region.CONSTANTS,), ())
    first_resident = FIRST_BANK + len(stores) - 1
    resident = range(first_resident, first_resident + len(stores) * options.resident_weights)
    return BankRegions(stores, (Region.CONSTANTS, *range(FIRST_BANK, first_resident)), tuple(resident))


def with_banks(hardware: Hardware, options: Options) -> Hardware:
    """With a place for each region that these options may use."""
    stores, plain, resident = bank_regions(hardware, options)
    wanted = {region: store.memory for region, store in zip(plain, stores, strict=True)}
    if wanted[Region.CONSTANTS] == hardware.memory_index(Region.CONSTANTS):
        del wanted[Region.CONSTANTS]
    return replace(hardware, placements=(*hardware.placements, *wanted.items(), *((each, _SRAM) for each in resident)))


def with_resident_commands(hardware: Hardware) -> Hardware:
    return replace(hardware, placements=(*hardware.placements, (COMMAND_STREAM, _SRAM)))


@dataclass(frozen=True, slots=True, eq=False, kw_only=True)
class Sources:
    """Where each pass finds its weights or its constant operand."""

    region: IntArray  # in which they are stored
    is_resident: BoolArray  # that region lies in SRAM
    is_kept: BoolArray  # one buffer holds them from their first use to their last
    kept_bytes: IntArray  # of each candidate stage: the buffers that are held while it runs
    table_region: int = Region.CONSTANTS

    @staticmethod
    def in_the_file(pass_count: int, stage_count: int) -> Sources:
        never = np.zeros(pass_count, dtype=bool)
        return Sources(
            region=np.full(pass_count, int(Region.CONSTANTS)),
            is_resident=never,
            is_kept=never,
            kept_bytes=np.zeros(stage_count, dtype=np.int64),
        )

    @property
    def in_sram(self) -> BoolArray:
        return self.is_resident | self.is_kept
