"""The space as Optuna sees it: an index for each axis that varies."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from itertools import product
from typing import TYPE_CHECKING

from compiler.target.accelerator import ACCELERATORS
from dse.designs.design import Design
from dse.spec.axes import AXES
from dse.spec.sweep import Spec
from dse.spec.variants import Position, variant_axes

if TYPE_CHECKING:
    from optuna.distributions import BaseDistribution


class Genes:
    """Along an axis with an order, neighbouring indices are neighbouring values, however the spec lists them."""

    def __init__(self, spec: Spec) -> None:
        self._variant_axes = list(variant_axes(spec))
        self._strategies = len(spec.space["strategy"])
        self._listed: dict[str, list[int]] = {}  # for each axis, where the spec lists the value of each index
        for name, values in spec.space.items():
            keys = values
            if name == "accelerator" and not spec.chips:
                keys = tuple((ACCELERATORS[value].macs, value) for value in values)
            elif name == "sram" and values == (None,):
                keys = tuple(range(spec.steps))
            indices = range(len(keys))
            self._listed[name] = sorted(indices, key=keys.__getitem__) if _is_ordered(name) else list(indices)

    @cached_property
    def distributions(self) -> dict[str, BaseDistribution]:
        from optuna.distributions import CategoricalDistribution, IntDistribution

        return {
            name: IntDistribution(0, count - 1) if _is_ordered(name) else CategoricalDistribution(range(count))
            for name, listed in self._listed.items()
            if (count := len(listed)) > 1
        }

    def grid(self) -> Iterator[Position]:
        """Every variant once."""
        return product(*(self._listed[name] for name in self._variant_axes))

    def position(self, genes: Mapping[str, int]) -> Position:
        return tuple(self._index(name, genes) for name in self._variant_axes)

    def design(self, genes: Mapping[str, int], designs: Sequence[Design]) -> Design:
        """Among those of its variant. Under `sram: auto`, the index is a share of the way up the staircase."""
        budget = self._index("sram", genes) * (len(designs) // self._strategies) // len(self._listed["sram"])
        return designs[budget * self._strategies + self._index("strategy", genes)]

    def _index(self, name: str, genes: Mapping[str, int]) -> int:
        return self._listed[name][genes.get(name, 0)]


def _is_ordered(axis: str) -> bool:
    return AXES[axis].takes_ranges or axis == "accelerator"
