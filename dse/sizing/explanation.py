"""One design in depth: its SRAM floor, and what a little more hardware would buy."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

from compiler.support.errors import InputError
from compiler.support.text import choose
from compiler.support.units import format_rate
from dse.designs.design import Design, Point
from dse.engine.fingerprint import compiler_hash
from dse.engine.record import Status
from dse.runs.run import Run
from dse.runs.what_if import design_on, stored_designs
from dse.sizing.memory import Floor, floor_of
from dse.spec.axes import ACCELERATOR_NAMES, AXES
from dse.spec.sweep import Strategy
from dse.spec.variants import variant_of


class WhatIf(NamedTuple):
    change: str
    design: Design | None
    why_not: str = ""  # if there is no such design


@dataclass(frozen=True)
class Explanation:
    """The details of a design whose workloads all compiled, whether or not they fit."""

    run: Run
    design: Design

    @cached_property
    def floor(self) -> Floor:
        smallest = stored_designs(self.run, self.design.variant, self.design.min_sram_bytes, Strategy.SIZE)
        return floor_of(self.run, smallest[0])

    @cached_property
    def what_ifs(self) -> list[WhatIf]:
        """Hardware that the run did not visit is compiled now, and is not saved in the run."""
        return [self._next_step(), *self._other_hardware()]

    @property
    def compiler_has_changed(self) -> bool:
        return self.run.provenance.compiler_hash != compiler_hash()

    def points_named(self, workload: str | None) -> list[Point]:
        """The named workload's point, or all points if none is named."""
        points = {point.workload.name: point for point in self.design.points}
        if workload is None:
            return list(points.values())
        return [points.get(workload) or points[choose(workload, points, "workload")]]

    def _next_step(self) -> WhatIf:
        design = self.design
        if design.status is Status.DOES_NOT_FIT:
            least = stored_designs(self.run, design.variant, design.min_sram_bytes, Strategy.SIZE)[0]
            return WhatIf("the least SRAM that fits", least)
        steps = [other for other in self.run.designs if other.variant is design.variant]
        if design.variant.compiler.gives_staircase:
            steps = stored_designs(self.run, design.variant, None, Strategy.PERFORMANCE)
        faster = [step for step in steps if step.metrics.get("cycles", float("inf")) < design.metrics["cycles"]]
        if not faster:
            return WhatIf("more SRAM", None, "no faster schedule was found")
        fitting = [step for step in faster if step.metrics["sram"] <= design.metrics["sram"]]
        if fitting:
            return WhatIf("the Performance strategy", min(fitting, key=lambda step: step.metrics["cycles"]))
        return WhatIf("the next step of SRAM", min(faster, key=lambda step: step.metrics["sram"]))

    def _other_hardware(self) -> Iterator[WhatIf]:
        variant = self.design.variant
        assert variant.platform is not None
        larger = f"ethos-{variant.family}-{2 * variant.macs}"
        if larger in ACCELERATOR_NAMES:
            yield self._with(f"twice the MACs ({AXES['accelerator'].show(larger)})", {"accelerator": larger})
        else:
            yield WhatIf("twice the MACs", None, f"no Ethos-{variant.family.upper()} has so many")
        if external := variant.platform.external:
            axis = f"{external.kind}_bandwidth"
            rate = 2 * self.design.metrics[axis]
            name = "DRAM" if external.kind == "dram" else "flash"
            yield self._with(f"{name} twice as fast ({format_rate(rate, 'B/s')})", {axis: rate})

    def _with(self, change: str, values: Mapping[str, Any]) -> WhatIf:
        variant = variant_of(self.run.spec, {**self.design.variant.values, **values})
        try:
            found = design_on(self.run, self.design, variant)
        except InputError as error:
            return WhatIf(change, None, error.cause)
        return WhatIf(change, found) if found.status is Status.OK else WhatIf(change, None, found.reason)


def explain_design(run: Run, design: Design) -> Explanation:
    if design.status not in (Status.OK, Status.DOES_NOT_FIT):
        raise InputError(f"design {design.id} has no schedule to explain: {design.reason}", run.store.folder)
    return Explanation(run, design)
