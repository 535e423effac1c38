"""The space as Optuna sees it: an index for each axis that varies."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from optuna.distributions import BaseDistribution, CategoricalDistribution, IntDistribution

from compiler.target.accelerator import ACCELERATORS
from dse.designs.design import Design
from dse.spec.axes import AXES
from dse.spec.sweep import Spec
from dse.spec.variants import Position, variant_axes


class Genes:
    """Along an axis with an order, neighbouring indices are neighbouring values, however the spec lists them."""

    def __init__(self, spec: Spec) -> None:
        self._variant_axes = list(variant_axes(spec))
        self._strategies = len(spec.space["strategy"])
        self._listed: dict[str, list[int]] = {}  # for each axis, where the spec lists the value of each index
        self.distributions: dict[str, BaseDistribution] = {}
        for name, values in spec.space.items():
            keys = values
            if name == "accelerator" and not spec.chips:
                keys = tuple((ACCELERATORS[value].macs, value) for value in values)
            elif name == "sram" and values == (None,):
                keys = tuple(range(spec.steps))
            is_ordered = AXES[name].takes_ranges or name == "accelerator"
            indices = range(len(keys))
            self._listed[name] = sorted(indices, key=keys.__getitem__) if is_ordered else list(indices)
            if len(keys) > 1:
                self.distributions[name] = (
                    IntDistribution(0, len(keys) - 1) if is_ordered else CategoricalDistribution(indices)
                )

    def position(self, genes: Mapping[str, int]) -> Position:
        return tuple(self._index(name, genes) for name in self._variant_axes)

    def design(self, genes: Mapping[str, int], designs: Sequence[Design]) -> Design:
        """Among those of its variant. Under `sram: auto`, the index is a share of the way up the staircase."""
        budget = self._index("sram", genes) * (len(designs) // self._strategies) // len(self._listed["sram"])
        return designs[budget * self._strategies + self._index("strategy", genes)]

    def _index(self, name: str, genes: Mapping[str, int]) -> int:
        return self._listed[name][genes.get(name, 0)]

    def sizes(self) -> dict[str, int]:
        """The number of values of each axis that makes a variant."""
        return {name: len(self._listed[name]) for name in self._variant_axes}
