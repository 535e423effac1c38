"""What a family's passes can do, beyond what all can."""

from __future__ import annotations

from compiler.support.quick_classes import dataclass


@dataclass(frozen=True, slots=True, kw_only=True)
class PassAbilities:
    scalar_bytes: int = 2  # of the widest constant operand that takes no memory
    transposes: bool = False  # an OFM may have its columns side by side, instead of its channels
    chain_passes: int = 1  # the most passes that hand their results on without memory
    chain_operands: int = 2  # that all those together read from memory
