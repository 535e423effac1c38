"""The width of a layer's accumulators, which also decides the layout of its scale records."""

from __future__ import annotations

from compiler.ir.passes import Element, Weights


def has_wide_accumulators(data: Element, weights: Weights | None) -> bool:
    """48 bits go with multipliers of 15. The reference has longer ones only where its own sums have 32 bits."""
    return data is Element.INT16 and weights is not None and int(weights.multipliers.max()) < 1 << 15
