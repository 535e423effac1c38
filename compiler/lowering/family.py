"""What lowering needs to know of a family of NPUs."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import field
from functools import cache, cached_property

from compiler.ir.operators import Operator
from compiler.ir.passes import Kind
from compiler.ir.primitives import Compute
from compiler.lowering.packing.abilities import PassAbilities
from compiler.lowering.rule import Limit, Rewrite, Rule, unbound
from compiler.lowering.rules.catalogue import shared_rules
from compiler.lowering.rules.limits import WindowLimits
from compiler.lowering.rules.rounding import round_apart
from compiler.support.quick_classes import dataclass, replace
from compiler.target.uses import HardwareUse, HardwareUses

_SHARED_USES = (HardwareUse.SINGLE_ROUNDING, HardwareUse.CLAMPED_DIFFERENCE)


@dataclass(frozen=True, eq=False, kw_only=True)
class LoweringFamily:
    """No shared rule takes the primitives or `ScaledAdd`, so a family must. Its own rules replace the shared ones."""

    limits: WindowLimits
    own_rules: tuple[Rule, ...]
    abilities: PassAbilities = field(default_factory=PassAbilities)
    holds_resource_variables: bool = False  # in the arena; otherwise the runtime does, and the CPU copies them
    further_kinds: frozenset[Kind] = frozenset()  # of operation, which a front end may then ask for
    first_rewrites: Mapping[type[Operator], tuple[Rewrite, ...]] = field(default_factory=dict)  # tried before a rule's
    type_limits: Mapping[type[Operator], Limit] = field(default_factory=dict)  # each replaces a rule's first limit
    unused_rewrites: frozenset[Callable[..., object]] = frozenset()  # shared ones, as they are written
    rules_without: Mapping[HardwareUse, Rule] = field(default_factory=dict)  # for a system that lacks the use
    rewrites_without: Mapping[HardwareUse, Rewrite] = field(default_factory=dict)  # likewise, of `Compute`
    lacks: frozenset[HardwareUse] = frozenset()

    @cached_property
    def rules(self) -> Mapping[type[Operator], Rule]:
        listed = (*shared_rules(self.limits), *self.own_rules)
        rules = {operator: rule for rule in map(self._without_unused, listed) for operator in rule.operators}
        for operator, rewrites in self.first_rewrites.items():
            rules[operator] = replace(rules[operator], rewrites=rewrites + rules[operator].rewrites)
        for operator, limit in self.type_limits.items():
            rules[operator] = replace(rules[operator], limits=(limit, *rules[operator].limits[1:]))
        return rules

    def without(self, lacks: HardwareUses) -> LoweringFamily:
        """The same object for all systems that lack the same of what lowering decides."""
        own = {*_SHARED_USES, *self.rules_without, *self.rewrites_without}
        own.update([HardwareUse.CHAINING] * (self.abilities.chain_passes > 1))
        return _without(self, frozenset(own.intersection(lacks)))

    def _without_unused(self, rule: Rule) -> Rule:
        return replace(
            rule, rewrites=tuple(each for each in rule.rewrites if unbound(each) not in self.unused_rewrites)
        )


@cache
def _without(family: LoweringFamily, lacks: frozenset[HardwareUse]) -> LoweringFamily:
    if not lacks:
        return family
    others = (rule for use, rule in family.rules_without.items() if use in lacks)
    family = replace(family, lacks=lacks, own_rules=(*family.own_rules, *others))
    if HardwareUse.CHAINING in lacks:
        family = replace(family, abilities=replace(family.abilities, chain_passes=1))
    detours = {HardwareUse.SINGLE_ROUNDING: round_apart, **family.rewrites_without}
    rewrites = (*(detours[use] for use in detours if use in lacks), *family.first_rewrites.get(Compute, ()))
    return replace(family, first_rewrites={**family.first_rewrites, Compute: rewrites})
