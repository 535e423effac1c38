"""One design in depth: its SRAM floor, and what a little more hardware would buy."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Any, NamedTuple

from compiler.support.errors import InputError
from compiler.support.quick_classes import dataclass
from compiler.support.text import choose
from compiler.support.units import Delay, format_rate, tidy
from dse.designs.design import Design, Point
from dse.engine.fingerprint import compiler_hash
from dse.engine.record import Status
from dse.report.wording import memory_labels
from dse.runs.run import Run
from dse.runs.what_if import design_on, stored_designs
from dse.sizing.memory import Floor, floor_of
from dse.sizing.memory_limits import read_limits
from dse.spec.axes import ACCELERATOR_NAMES, AXES
from dse.spec.sweep import Strategy
from dse.spec.variants import Variant, variant_of, with_figure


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
        if design.strategy is Strategy.PERFORMANCE:  # fewer cycles in the same SRAM were passed over for a requirement
            faster = [step for step in faster if step.metrics["sram"] > design.metrics["sram"]]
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
        for index in range(1, len(variant.platform.memories)):
            traffic = (program.step.timing.traffic[index] for program in self.design.programs)
            if not variant.memories or any(port.read_bytes for port in traffic):
                yield from self._better_memory(index)

    def _better_memory(self, index: int) -> Iterator[WhatIf]:
        """Where the reads in flight would hold a faster memory back, also more of them, and shorter ones."""
        variant, limit = self.design.variant, read_limits(self.design.variant)[index]
        assert variant.platform is not None
        memory, clock_hz = variant.platform.memories[index], variant.platform.clock_hz
        name = memory_labels(variant)[index]
        rate = float(f"{2 * memory.bytes_per_cycle * clock_hz / self.design.metrics['bus_share']:.9g}")
        changes: list[tuple[str, str, Any]] = [
            (f"{name} twice as fast ({format_rate(rate, 'B/s')})", "bandwidth", rate)
        ]
        if not limit.has_room_to_double:
            if limit.can_have_more_reads:
                reads = 2 * memory.max_reads
                changes.append((f"{name} with {reads} reads in flight", "reads_in_flight", reads))
            latency = Delay(seconds=tidy(memory.read_latency_cycles / clock_hz / 2))
            changes.append((f"{name} with half the latency ({latency.seconds * 1e9:.4g} ns)", "latency", latency))
        for change, figure, value in changes:
            yield self._on(change, with_figure(self.run.spec, variant, index, figure, value))

    def _with(self, change: str, values: Mapping[str, Any]) -> WhatIf:
        return self._on(change, variant_of(self.run.spec, {**self.design.variant.values, **values}))

    def _on(self, change: str, variant: Variant) -> WhatIf:
        try:
            found = design_on(self.run, self.design, variant)
        except InputError as error:
            return WhatIf(change, None, error.cause)
        return WhatIf(change, found) if found.status is Status.OK else WhatIf(change, None, found.reason)


def explain_design(run: Run, design: Design) -> Explanation:
    if not design.has_schedules:
        raise InputError(f"design {design.id} has no schedule to explain: {design.reason}", run.store.folder)
    return Explanation(run, design)
