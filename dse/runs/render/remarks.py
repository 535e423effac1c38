"""What a reader must know before trusting a run's figures."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence

from compiler.support.text import folded
from compiler.support.units import format_size
from compiler.target.hardware import MemoryKind
from compiler.target.resolve import default_mode_notes
from compiler.target.vela_ini.settings import MEMORY_KINDS, Part
from dse.designs.design import Design, Point
from dse.runs.run import Run
from dse.spec.metrics import MILLISECONDS
from dse.spec.sweep import Spec
from dse.spec.variants import Variant, count_variants

_MOST_OPERATORS_NAMED = 5


def remarks_on(run: Run, subject: Design | None = None) -> list[str]:
    """Each chip has settings of its own, so with a subject the other chips' are left out."""
    remarks = list(_coverage(run))
    if synthetic := [workload.name for workload in run.spec.workloads if workload.is_synthetic]:
        remarks.append(
            f"{', '.join(synthetic)}: synthetic weights; trained ones may need much less flash, and less time"
        )
    if len({variant.estimator for variant in run.variants if variant.platform}) > 1:
        remarks.append("the ranking mixes estimators: Ethos-U85 cycles are Vela's own, and the rest are our replay's")
    points = list(dict.fromkeys(point for design in run.designs for point in design.points))
    return [
        *remarks,
        *_cpu_work(points),
        *_unused_overrides(run.spec, points),
        *setting_remarks(run.spec, [each for each in run.variants if not subject or each.chip is subject.variant.chip]),
    ]


def _coverage(run: Run) -> Iterator[str]:
    covered = f"{len((run.sample_of or run).variants):,} of {count_variants(run.spec):,} hardware variants"
    if run.provenance.interrupted:
        yield f"PARTIAL: interrupted after {covered}; run the same command again to resume"
        if whole := run.sample_of:
            sample = f"a random {len(run.designs):,} of the {len(whole.designs):,} designs found"
            yield f"to stop quickly, this report has {sample}"
    elif not run.is_exhaustive:
        yield f"{run.provenance.sampler} sampled {covered}; better designs may lie among the rest"


def _cpu_work(points: Iterable[Point]) -> Iterator[str]:
    slowest: dict[str, Point] = {}
    for point in points:
        known = slowest.get(point.workload.name)
        if (
            point.cpu
            and point.cpu.operators
            and not (known and known.cpu and known.cpu.milliseconds >= point.cpu.milliseconds)
        ):
            slowest[point.workload.name] = point
    for name, point in slowest.items():
        assert point.cpu is not None
        operators = point.cpu.operators
        reasons = [*dict.fromkeys(f"{operator.kind} ({operator.cpu_reason})" for operator in operators)]
        more = ", and more in layers.csv" if len(reasons) > _MOST_OPERATORS_NAMED else ""
        yield (
            f"{name}: {len(operators)} of {len(point.operators)} operators run on the CPU, for a rough"
            f" {MILLISECONDS.show(point.cpu.milliseconds)}: {', '.join(reasons[:_MOST_OPERATORS_NAMED])}{more}"
        )
        if point.cpu.is_lower_bound:
            yield f"{name}: the latency is a lower bound, since an operator's cost is unknown; give it in cpu.cycles"


def _unused_overrides(spec: Spec, points: Sequence[Point]) -> Iterator[str]:
    if spec.cpu.cycles and any(point.cpu for point in points):
        on_cpu = {operator for point in points if point.cpu for operator in point.cpu.operators}
        names = {folded(name) for operator in on_cpu for name in (operator.kind, operator.name)}
        yield from (
            f"cpu.cycles: no operator on the CPU is called {key}" for key in spec.cpu.cycles if folded(key) not in names
        )


def _sram_remarks(spec: Spec, variant: Variant) -> Iterator[str]:
    system, mode = variant.values["system"], variant.values["memory_mode"]
    if variant.chip and variant.usable_sram_bytes(variant.chip.sram_bytes) == variant.chip.sram_bytes:
        return
    if variant.sram_limit_bytes is not None:
        yield f"{system}, {mode}: no program uses more than its {format_size(variant.sram_limit_bytes)} of SRAM"
    elif "arena_cache_size" in spec.catalogue.section(Part.MODE, mode).settings:
        yield f"{mode}: the `sram` axis takes the place of its arena_cache_size"


def setting_remarks(spec: Spec, variants: Sequence[Variant]) -> list[str]:
    """Defaults that were assumed, and settings that have no effect."""
    remarks = [*spec.catalogue.warnings, *(note for variant in variants for note in variant.notes)]
    if spec.space["memory_mode"] == (None,) and not spec.chips:
        for mode in dict.fromkeys(variant.values["memory_mode"] for variant in variants):
            remarks += default_mode_notes(spec.catalogue, mode)
    remarks += (remark for variant in variants for remark in _sram_remarks(spec, variant))
    used = {memory.kind for variant in variants if variant.platform for memory in variant.platform.memories}
    kinds = {**MEMORY_KINDS, **{kind.value: kind for kind in MemoryKind}}
    for axis in spec.space if used else ():
        if (kind := kinds.get(axis.split("_")[0])) and kind not in used:
            remarks.append(f"{axis} has no effect, since no design uses {kind}")
    return list(dict.fromkeys(remarks))
