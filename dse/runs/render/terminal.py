"""A run's summary in the terminal: the Pareto designs, and what did not fit."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

from rich.console import Console

from compiler.support.units import format_size
from dse.designs.ranking import Ranked, spread
from dse.engine.record import Status
from dse.report.console import note, open_console, printable
from dse.report.front_table import front_table, heading
from dse.report.wording import accuracy_notes, counted, describe_platform, readable
from dse.runs.render.remarks import remarks_on
from dse.runs.run import Run
from dse.spec.sweep import Spec

MOST_DESIGNS_SHOWN = 16
_MOST_REASONS_SHOWN = 3
_MOST_SYSTEMS_SHOWN = 4


def print_summary(run: Run, folder: Path) -> None:
    console, spec = open_console(), run.spec
    workloads = ", ".join(workload.name for workload in spec.workloads)
    points = counted(len(run.designs) * len(spec.workloads), "point")
    console.print(
        printable(f"{spec.name}: {counted(len(run.designs), 'design')} for {workloads} ({points})"), style="bold"
    )
    for line in _systems(run):
        console.print(printable(line))
    console.print()
    front = _distinct([ranked for ranked in run.ranking if ranked.rank == 1], spec)
    if front:
        _print_front(console, run, front)
    elif run.ranking:
        design, _, reason = run.ranking[0]
        console.print("No design meets the requirements.", style="bold")
        console.print(printable(f"The nearest miss is {design.id}: {readable(reason)}."))
    for line in _left_out(run):
        console.print(printable(line))
    console.print(printable(f"Results are in {folder}"), soft_wrap=True)
    for remark in remarks_on(run):
        note(remark)


def _systems(run: Run) -> Iterator[str]:
    """The run's systems with their resolved figures, unless an axis overrides them."""
    systems: dict[str, dict[str, None]] = {}
    for variant in run.variants:
        if variant.platform and variant.platform.external:
            systems.setdefault(variant.values["system"], {})[describe_platform(variant.platform, variant.memories)] = (
                None
            )
    for variant in run.variants:
        if variant.platform:
            systems.setdefault(variant.values["system"], {describe_platform(variant.platform, variant.memories): None})
    for name, figures in list(systems.items())[:_MOST_SYSTEMS_SHOWN]:
        yield f"{name}: {next(iter(figures)) if len(figures) == 1 else f'{len(figures):,} variations, in run.json'}"


def _distinct(ranking: Sequence[Ranked], spec: Spec) -> list[Ranked]:
    """The first of designs that tie on every objective."""
    first: dict[tuple[float, ...], Ranked] = {}
    for ranked in ranking:
        first.setdefault(tuple(ranked.design.metrics[name] for name in spec.objectives), ranked)
    return list(first.values())


def _print_front(console: Console, run: Run, front: Sequence[Ranked]) -> None:
    title = "Pareto front" if run.is_exhaustive else "Best designs found"
    objectives = ", ".join(map(heading, run.spec.objectives))
    console.print(f"{title} on {objectives}: {counted(len(front), 'design')}, best first", style="bold")
    shown = [front[index] for index in spread([ranked.design for ranked in front], run.spec, MOST_DESIGNS_SHOWN)]
    table, below = front_table(shown, run.spec, console.width)
    console.print(table)
    for line in below:
        console.print(printable(line))
    if len(front) > len(shown):
        console.print(f"These {len(shown)} span the front; designs.csv has the other {len(front) - len(shown):,}.")
    summed = "Latency is summed over the workloads. " if len(run.spec.workloads) > 1 else ""
    console.print(printable(summed + " ".join(accuracy_notes(ranked.design for ranked in front))))


def _left_out(run: Run) -> Iterator[str]:
    unfit = [design for design in run.designs if design.status is Status.DOES_NOT_FIT and design.has_schedules]
    if unfit:
        points = counted(
            sum(point.status is Status.DOES_NOT_FIT for design in unfit for point in design.points), "point"
        )
        yield f"\n{points} did not fit. The least SRAM that would:"
        for mode in dict.fromkeys(design.values["memory_mode"] for design in unfit):
            needs = [design.min_sram_bytes or 0 for design in unfit if design.variant.values["memory_mode"] == mode]
            others = f", and up to {max(needs):,} on other hardware" if max(needs) > min(needs) else ""
            yield f"  {mode}: {min(needs):,} bytes ({format_size(min(needs))}){others}"
    if missed := sum(rank is None and design.status is Status.OK for design, rank, _ in run.ranking):
        yield f"{counted(missed, 'design')} fit but missed a requirement; designs.csv says which."
    verdicts = {
        Status.DOES_NOT_FIT: "had no room for the constants",
        Status.INVALID: "cannot exist",
        Status.ERROR: "hit a fault of ethosu-dse",
    }
    for status, verdict in verdicts.items():
        reasons = Counter(each.reason for each in run.designs if each.status is status and not each.has_schedules)
        if reasons:
            yield f"{counted(reasons.total(), 'design')} {verdict}:"
            yield from (
                f"  {readable(reason)} ({count:,})" for reason, count in reasons.most_common(_MOST_REASONS_SHOWN)
            )
