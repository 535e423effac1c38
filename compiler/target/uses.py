"""Uses of the hardware that a system may rule out, such as those that no program has been seen to make on a chip."""

from __future__ import annotations

import re
from enum import StrEnum
from typing import TypeAlias

from compiler.support.text import choose


class HardwareUse(StrEnum):
    """The compiler has another way for each, for a system that lacks it."""

    COMPUTED_WEIGHTS = "computed_weights"  # a convolution reads weights that an earlier operation wrote
    CHAINING = "chaining"  # of an Ethos-U85, which we also stripe, and let write over an operand
    FAST_DECODER = "fast_decoder"  # of an Ethos-U85


HardwareUses: TypeAlias = tuple[HardwareUse, ...]  # a set, sorted so that equal ones hash and print alike
_NO_USE = "none"  # for a system that has all, although the one that it inherits from does not


def parse_uses(text: str) -> HardwareUses:
    """Names with commas or spaces between them."""
    names = {choose(word, [*HardwareUse, _NO_USE], "use of the hardware") for word in re.findall(r"[^\s,]+", text)}
    return tuple(sorted(map(HardwareUse, names - {_NO_USE})))
