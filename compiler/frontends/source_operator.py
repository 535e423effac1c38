"""An operator of a model file, as reports list it."""

from __future__ import annotations

from compiler.support.quick_classes import dataclass


@dataclass(frozen=True, slots=True, kw_only=True)
class SourceOperator:
    index: int  # counted on through the subgraphs, the main one first
    kind: str  # as the model's format spells it, such as CONV_2D
    name: str
    mac_count: int  # of all its runs
    cpu_reason: str | None  # None on the NPU
    input_elements: int  # without constants
    output_elements: int
    constant_bytes: int = 0  # weights and other constant inputs
    at_start_up: bool = False  # it runs once, and not in each inference
    runs: int = 1  # in one inference; more in a loop
    turns: int | None = None  # of a loop whose length the file fixes
    is_8_bit: bool = True  # False if it computes on wider integers or on floats
    copied_bytes: int = 0  # that the runtime moves on the CPU, to and from the NPU work that begins here
