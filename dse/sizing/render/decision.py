"""The decision, as `size` prints it and as the report opens."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from decimal import ROUND_CEILING, Context

from compiler.target.hardware import MemoryMode
from compiler.target.uses import HardwareUse
from dse.designs.design import Design
from dse.designs.requirements import constraint_misses
from dse.designs.tasks import tasks_of
from dse.engine.record import Status
from dse.report.console import open_console, printable
from dse.report.sections import Block, Bullets, Section, Table, filled_table, print_sections
from dse.report.wording import MEMORY_NAMES, accuracy_note, counted, describe_platform, error_sentence, readable
from dse.runs.render.remarks import remarks_on
from dse.runs.run import Run
from dse.sizing.decision import Sizing
from dse.sizing.memory import mode_of, provision
from dse.sizing.render.commands import next_steps
from dse.sizing.render.memories import holding_blocks
from dse.sizing.render.phrases import (
    described,
    design_margin,
    exact_size,
    figure,
    headroom_text,
    itemised,
    named,
    percent,
    physical_line,
    response_text,
    setting,
    source_lines,
    spelt,
    varied_axes,
    verdict_table,
)
from dse.sizing.render.residence import residence_sections
from dse.sizing.render.side_by_side import side_by_side_sections
from dse.sizing.render.timing import timing_blocks, verdict_sentence
from dse.sizing.verdicts import Verdict, tightest, verdicts_of
from dse.spec.metrics import BYTES, LOAD, METRICS, MILLISECONDS, Unit
from dse.spec.sweep import Runtime, Spec
from dse.spec.technology import COEFFICIENTS, Technology, default_technology


def print_sizing(run: Run, sizing: Sizing, further: Sequence[Section] = ()) -> None:
    print_sections([*sizing_sections(run, sizing), *further])
    if steps := next_steps(run, sizing):
        lines = (f"\n{label}: {command}" for label, command in zip(("Next", "Then"), steps.values(), strict=False))
        open_console().print(printable("".join(lines)), soft_wrap=True)


def sizing_sections(run: Run, sizing: Sizing) -> list[Section]:
    """The sections that `size` prints. The first has the verdict for its title."""
    spec, design = run.spec, sizing.subject
    if design is None:
        return [Section("No design was evaluated", [Bullets(remarks_on(run))])]
    assumptions = Section("Assumptions", [Bullets(list(_assumptions(run, design)))])
    results = Section("Requirements against results", [*requirement_blocks(design, spec), *source_lines(design, spec)])
    rivals = [*side_by_side_sections(run), *residence_sections(run, design)]
    if sizing.choice is None:
        giving = [Bullets(lines)] if (lines := list(_what_must_give(sizing, design, spec))) else []
        return [_refusal(sizing, spec), results, Section("What would have to give", giving), *rivals, assumptions]
    neighbours = [f"{named(other, spec)}: {readable(reason)}." for other, _, reason in sizing.cheaper_neighbours]
    if design.sram_budget_bytes == design.min_sram_bytes:
        neighbours.insert(0, "Less SRAM: no schedule that was found fits. The explain command names the tensors.")
    return [
        Section(f"Choose {described(design, spec)}", list(_summary(run, sizing, design))),
        results,
        Section("Memory to provision", list(provision_blocks(run, design))),
        Section("How sure the times are", list(timing_blocks(sizing, design, spec))),
        Section("Why not cheaper", [Bullets(neighbours)] if neighbours else ["The space has no cheaper neighbour."]),
        Section("Alternatives that pass", list(_alternatives(sizing, spec))),
        *rivals,
        assumptions,
    ]


def _summary(run: Run, sizing: Sizing, choice: Design) -> Iterator[Block]:
    spec = run.spec
    passing = sum(rank is not None for _, rank, _ in run.ranking)
    among = f"{passing:,} of {len(run.designs):,}{'' if run.is_exhaustive else ' tried'}"
    yield f"Design {choice.id} is the cheapest that passes ({among} pass)."
    if tight := tightest(verdicts_of(choice, spec)):
        assert tight.deadline_ms is not None and tight.margin is not None
        yield (
            f"Its margin is {percent(tight.margin)} as estimated: {tight.name}'s longest response is"
            f" {response_text(tight)}, against {MILLISECONDS.show(tight.deadline_ms)}."
        )
    elif not spec.constraints:
        yield "No deadline, rate or constraint was given, so any design that fits passes. Try --deadline 10ms."
    if tight or spec.constraints:
        yield verdict_sentence(sizing, choice, spec)
    if tight or spec.constraints or spec.headroom.sram:
        yield from _headroom_lines(sizing, spec)
    if other := sizing.runner_up:
        growth = other.metrics["area"] / choice.metrics["area"] - 1 if choice.metrics["area"] else 0
        area = f"{percent(abs(growth))} {'more' if growth > 0 else 'less'}" if growth else "the same"
        yield f"The runner-up is {named(other, spec)}, with {area} area."
    yield hardware_line(choice)
    yield error_sentence(choice)


def _headroom_lines(sizing: Sizing, spec: Spec) -> Iterator[str]:
    choice, bare, headroom = sizing.choice, sizing.without_headroom, headroom_text(spec.headroom)
    if bare is None:
        return
    if choice is None:
        yield f"The headroom ({headroom}): without it, {named(bare, spec)} passes."
    elif bare is choice:
        yield f"It has the headroom ({headroom}), and would be the choice without that too."
    else:
        saving = 1 - bare.metrics["area"] / choice.metrics["area"] if choice.metrics["area"] else 0
        area = f", with {percent(saving)} less area" * (saving > 0)
        yield f"It has the headroom ({headroom}). Without that, {named(bare, spec)} would do{area}."


def hardware_line(design: Design) -> str:
    assert design.variant.platform is not None
    values = design.variant.values
    figures = describe_platform(design.variant.platform, design.variant.memories)
    return f"{values['system']}, {values['memory_mode']}: {figures}."


def _refusal(sizing: Sizing, spec: Spec) -> Section:
    assert sizing.nearest_miss is not None
    design, _, reason = sizing.nearest_miss
    return Section(
        "No design meets the requirements", [f"The nearest miss is {named(design, spec)}: {readable(reason)}."]
    )


def requirement_blocks(design: Design, spec: Spec) -> Iterator[Block]:
    if not (verdicts := verdicts_of(design, spec)):
        return
    yield verdict_table(verdicts)
    if len(verdicts) > 1:
        yield "A response is the worst case, with the wait behind other workloads."
    yield from _application_lines(design, verdicts, spec)
    if spec.constraints:
        rows = [
            (
                spelt(each.metric),
                f"{each.comparison} {METRICS[each.metric].unit.show(each.limit)}",
                figure(design, each.metric),
                "MISSED" if any(constraint_misses(each, design, spec.headroom)) else "met",
            )
            for each in spec.constraints
        ]
        yield Table(("constraint", "limit", "result", "verdict"), rows)
    yield physical_line(design, spec)


def _application_lines(design: Design, verdicts: Sequence[Verdict], spec: Spec) -> Iterator[str]:
    for chain in spec.chains:
        yield f"{chain.name} is {', then '.join(chain.path)}."
    if any(workload.probability < 1 for workload in spec.workloads):
        yield "Rates, load and power count the probabilities. Responses assume that every trigger fires."
    for point, program in zip(design.points, design.programs, strict=True):
        if program.step.pieces:
            longest, held = max(program.pieces_ms), program.step.held_sram_bytes(mode_of(design))
            yield (
                f"{point.workload.name} is cut into {len(program.pieces_ms)} pieces of up to"
                f" {MILLISECONDS.show(longest)}, and holds up to {exact_size(held)} of SRAM between them."
            )
        elif point.workload.interruptible:
            reason = "" if design.variant.compiler.is_native else ": Vela cannot do that"
            if design.variant.platform and HardwareUse.RESUMED_STREAMS in design.variant.platform.lacks:
                reason = f": the system lacks {HardwareUse.RESUMED_STREAMS}"
            yield f"{point.workload.name} is not cut{reason}."
    if spec.headroom.time and (timed := [each for each in verdicts if each.deadline_ms]):
        listed = ", ".join(f"{each.name} {response_text(each, with_headroom=True)}" for each in timed)
        yield f"With {spec.headroom.time * 100:g}% headroom, the responses are: {listed}."


def provision_blocks(run: Run, design: Design) -> Iterator[Block]:
    memories = provision(run, design)
    rows = [(MEMORY_NAMES[kind], f"{sum(parts.values()):,}", itemised(parts)) for kind, parts in memories.items()]
    yield Table(("memory", "bytes", "of which"), rows, (0, 2))
    if spare := round(design.metrics["sram"] - design.metrics["sram_used"]):
        headroom = f", which includes its headroom of {run.spec.headroom.sram * 100:g}%" * bool(run.spec.headroom.sram)
        yield f"That leaves {exact_size(spare)} of the design's SRAM unused{headroom}."
    else:
        yield "That is all of the design's SRAM, with no room for a model to grow."
    runtime = "the runtime's own bytes, and " * (run.spec.runtime is Runtime.NONE)
    yield f"Not counted: {runtime}your application's code, stack and buffers; sram_reserve keeps SRAM for them."
    yield from holding_blocks(design)


def _alternatives(sizing: Sizing, spec: Spec) -> Iterator[Block]:
    roles: dict[Design, list[str]] = {}
    candidates = {"runner-up": sizing.runner_up, "safe": sizing.safer}
    for metric, design in sizing.leanest.items():
        candidates[f"{'most' if METRICS[metric].maximise else 'least'} {spelt(metric)}"] = design
    for role, candidate in candidates.items():
        if candidate:
            roles.setdefault(candidate, []).append(role)
    rows = [
        (", ".join(said), design.id, described(design, spec), figure(design, "area"), design_margin(design, spec))
        for design, said in roles.items()
    ]
    if rows:
        yield filled_table(("why", "design", "hardware", "area", "margin"), rows, (0, 1, 2))


def sensitivity_table(sizing: Sizing, spec: Spec) -> Table | None:
    """The choice with one setting moved a step, and no more SRAM unless nothing less was tried."""
    if sizing.choice is None or not sizing.variations:
        return None
    choice, rows = sizing.choice, []
    for design, rank, reason in sizing.variations:
        axes = [axis for axis in varied_axes(spec) if design.values[axis] != choice.values[axis]]
        latency = design.metrics.get("latency")
        change = "" if latency is None else percent(latency / choice.metrics["latency"] - 1, signed=True)
        changed = ", ".join(setting(design, axis) for axis in axes)
        rows.append((changed, change, design_margin(design, spec), "passes" if rank else f"fails: {readable(reason)}"))
    return filled_table(("with", "latency", "margin", "verdict"), rows, (0, 3))


def _what_must_give(sizing: Sizing, nearest: Design, spec: Spec) -> Iterator[str]:
    if nearest.variant.why_too_small:
        yield f"The memories for the constants: it {readable(nearest.variant.why_too_small)}."
    elif nearest.status is Status.DOES_NOT_FIT:
        assert nearest.min_sram_bytes is not None
        yield f"The SRAM: it needs {exact_size(nearest.min_sram_bytes)}. The explain command names the tensors."
        if mode_of(nearest) is MemoryMode.SHARED_SRAM:
            yield "Or the memory mode: flash cannot hold activations, but with Dedicated_Sram a DRAM can."
    if nearest.status is not Status.OK:
        return
    yield from _headroom_lines(sizing, spec)
    if (load := tasks_of(spec).peak_load([program.latency_ms for program in nearest.programs])) > 1:
        yield f"The rates: they ask for {LOAD.show(load)} of the NPU's time."
    needed_bytes = spec.headroom.needed_sram_bytes(round(nearest.metrics["sram_used"]))
    if needed_bytes > nearest.metrics["sram"]:
        yield f"The SRAM: with its headroom it needs {exact_size(needed_bytes)}."
    for each in verdicts_of(nearest, spec):
        if each.deadline_ms and each.deadline_ms < each.with_headroom_ms < math.inf:
            limit_name = "deadline" if each.is_chain or each.points[0].workload.deadline_s else "period"
            was, needed = MILLISECONDS.show(each.deadline_ms), _upper_limit(each.with_headroom_ms, MILLISECONDS)
            yield f"{each.name}'s {limit_name}: from {was} to {needed}."
    for limit in spec.constraints:
        if any(constraint_misses(limit, nearest, spec.headroom)):
            unit, value = METRICS[limit.metric].unit, nearest.metrics[limit.metric]
            grown = value * (1 + spec.headroom.share_of(limit.metric))
            needed = _upper_limit(grown, unit) if limit.is_upper_limit else unit.show(value)
            yield f"The limit on {spelt(limit.metric)}: from {unit.show(limit.limit)} to {needed}."
    if not spec.cpu.allow_fallback and nearest.metrics["cpu_ops"]:
        yield "The ban on CPU operators, cpu.allow_fallback."
    if rival := sizing.rival:
        which = "it" if rival.design is nearest else named(rival.design, spec)
        accuracy = accuracy_note(rival.design)
        yield f"Or the time: {which} passes if inferences take {percent(rival.speed_up)} less. {accuracy}"


def _upper_limit(value: float, unit: Unit) -> str:
    """Rounded up, so that the value meets the limit as it is printed."""
    if unit is BYTES:
        return exact_size(math.ceil(value))
    if unit is LOAD:
        return unit.show(math.ceil(value * 1000) / 1000)
    digits = 4 if unit is MILLISECONDS else 3
    return unit.show(float(Context(prec=digits, rounding=ROUND_CEILING).create_decimal(str(value))))


def _assumptions(run: Run, subject: Design) -> Iterator[str]:
    spec = run.spec
    weighted = " x ".join(
        f"{spelt(name)}^{-weight if METRICS[name].maximise else weight:g}" for name, weight in spec.weights.items()
    )
    yield f"Cheapest means the least {weighted or 'area, then the slowest flash, then the lowest clock'}."
    if len(spec.workloads) > 1:
        when = (
            "interrupted only at its cuts"
            if any(each.interruptible for each in spec.workloads)
            else "never interrupted"
        )
        yield (
            f"The workloads share one NPU and one arena. An inference is {when}, and the shortest deadline"
            " goes first. A rate alone makes the period the deadline; with no rate, a workload runs once, on demand."
        )
    yield technology_note(spec.technology)
    faults = Counter(design.status for design in run.designs)[Status.ERROR]
    if faults:
        yield f"{counted(faults, 'design')} hit a fault of ethosu-dse and took no part; designs.csv says why."
    yield from (f"{remark}." for remark in remarks_on(run, subject))


def technology_note(technology: Technology) -> str:
    default = default_technology()
    kept = [name for name in COEFFICIENTS if getattr(technology, name) == getattr(default, name)]
    caution = "rank designs and predict no absolute value"
    if len(kept) == len(COEFFICIENTS):
        return f"Area and energy use default coefficients ({default.name}), which {caution}."
    own = [name for name in COEFFICIENTS if name not in kept]
    rest = f" These are still the defaults, which {caution}: {', '.join(kept)}." if kept else ""
    if len(own) < len(kept):
        rest = f" All but {', '.join(own)} are still the defaults, which {caution}."
    return f"Area and energy are first order, from your technology ({technology.name}).{rest}"
