"""Uses of the hardware that a system may rule out, such as those that no program has been seen to make on a chip."""

from __future__ import annotations

import re
from enum import StrEnum
from typing import TypeAlias

from compiler.support.text import choose
from compiler.target.accelerator import FamilyName


class HardwareUse(StrEnum):
    """The compiler has another way for each, for a system that lacks it."""

    SECOND_INPUT_WRAP = "second_input_wrap"  # the IFM2 lies in a rolling buffer, and goes on in another tile
    COLUMN_WRAP = "column_wrap"  # a rolling buffer wraps between two columns, through tile 1
    STRIPE_OVERLAP = "stripe_overlap"  # a stripe writes over finished rows of a map that is still being read
    UNEQUAL_FACTORS = "unequal_factors"  # on the operands of an ADD or SUB of an Ethos-U55 or U65
    FURTHER_REGIONS = "further_regions"  # constants are read from regions 3 to 7
    SEPARATE_SCALES = "separate_scales"  # scale records lie in another region than their weights
    COMPUTED_WEIGHTS = "computed_weights"  # a convolution reads weights that an earlier operation wrote
    SINGLE_ROUNDING = "single_rounding"  # on a convolution of 8-bit data
    CLAMPED_DIFFERENCE = "clamped_difference"  # a comparison, as a 32-bit SUB that saturates to 0 or 1
    RESUMED_STREAMS = "resumed_streams"  # a command stream goes on from what an earlier one left in SRAM
    NARROW_ACCUMULATORS = "narrow_accumulators"  # of 32 bits, for a layer of 16-bit data on an Ethos-U85
    CHAINING = "chaining"  # of an Ethos-U85, which we also stripe, and let write over an operand
    FAST_DECODER = "fast_decoder"  # of an Ethos-U85


HardwareUses: TypeAlias = tuple[HardwareUse, ...]  # a set, sorted so that equal ones hash and print alike
_NO_USE = "none"  # for a system that has all, although the one that it inherits from does not
_ONLY_U85 = {HardwareUse.NARROW_ACCUMULATORS, HardwareUse.CHAINING, HardwareUse.FAST_DECODER}
_NOT_U85 = {HardwareUse.UNEQUAL_FACTORS, HardwareUse.COMPUTED_WEIGHTS, HardwareUse.CLAMPED_DIFFERENCE}


def uses_of(family: FamilyName) -> list[HardwareUse]:
    """Those that programs for the family may make."""
    return [use for use in HardwareUse if use not in (_NOT_U85 if family is FamilyName.U85 else _ONLY_U85)]


def parse_uses(text: str) -> HardwareUses:
    """Names with commas or spaces between them."""
    names = {choose(word, [*HardwareUse, _NO_USE], "use of the hardware") for word in re.findall(r"[^\s,]+", text)}
    return tuple(sorted(map(HardwareUse, names - {_NO_USE})))
