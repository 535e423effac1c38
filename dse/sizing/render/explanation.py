"""What `explain` prints."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence

from compiler.pipeline.results import Step
from compiler.support.units import format_rate, format_size
from compiler.target.hardware import MemoryMode
from dse.designs.design import Design, Point
from dse.designs.requirements import misses
from dse.engine.record import Status
from dse.report.sections import Block, Bullets, Section, Table, filled_table
from dse.report.wording import accuracy_note, counted, memory_labels, readable
from dse.sizing.explanation import Explanation
from dse.sizing.layers import Layer, layers_of
from dse.sizing.memory import Floor, Peak, mode_of, with_slices_joined
from dse.sizing.memory_limits import Cause, read_limits
from dse.sizing.render.budgets import memory_map_sections, source_sections
from dse.sizing.render.decision import hardware_line, provision_blocks, requirement_blocks, technology_note
from dse.sizing.render.memories import limit_text
from dse.sizing.render.phrases import (
    described,
    design_margin,
    exact_size,
    figure,
    itemised,
    percent,
    shortened,
    spelt,
)
from dse.sizing.render.timeline import timeline_section
from dse.sizing.timeline import timelines_of
from dse.spec.metrics import MILLISECONDS
from dse.spec.variants import Variant

MOST_BUFFERS_SHOWN = 12


def explanation_sections(explanation: Explanation, points: Sequence[Point]) -> Iterator[Section]:
    """Only these points get their layers listed."""
    run, design = explanation.run, explanation.design
    reasons = "; ".join(miss.reason for miss in misses(design, run.spec))
    verdict = f"It is infeasible: {readable(reasons)}." if reasons else "It meets every requirement."
    yield Section(f"Design {design.id}: {described(design, run.spec)}", [hardware_line(design), verdict])
    if design.status is Status.OK:
        yield Section("Requirements against results", list(requirement_blocks(design, run.spec)))
        yield Section("Memory to provision", list(provision_blocks(run, design)))
        yield from memory_map_sections(design, run.spec)
        yield from source_sections(design, run.spec)
        yield from map(timeline_section, timelines_of(run, design))
    for point in points:
        name = point.workload.name + " (synthetic weights)" * point.workload.is_synthetic
        if point.program:
            step = run.step(point.program)
            layers = layers_of(point, step, design.variant.macs)
            yield Section(f"{name}: layers", [_layer_table(layers, design.variant), traffic_table(design, step)])
            yield Section(f"{name}: cascades and buffers", list(_schedule_blocks(layers, step)))
        yield Section(f"{name}: operators on the CPU", list(cpu_blocks(point)))
    yield Section("The SRAM floor", list(floor_blocks(explanation.floor, design)))
    yield Section("What more would buy", list(_what_if_blocks(explanation)))
    yield Section("Assumptions", [Bullets([accuracy_note(design), technology_note(run.spec.technology)])])


def kind_of(layer: Layer) -> str:
    return layer.operator.kind if layer.operator else "(no operator)"


def limiter_of(layer: Layer, variant: Variant) -> tuple[str, str]:
    """A memory goes by its name. The second is its cause, if that is not its bandwidth."""
    behind = [at for at, port in enumerate(layer.traffic) if at and port.memory.value == layer.limiter]
    if not (behind and layer.cycles):
        return spelt(layer.limiter or "cpu") if layer.cycles or layer.limiter is None else "", ""
    limits = read_limits(variant)
    busiest = max(behind, key=lambda at: layer.moved_bytes[at] / limits[at].bytes_per_s)
    cause = limits[busiest].cause
    return memory_labels(variant)[busiest], f" ({cause})" * (cause is not Cause.BANDWIDTH)


def _layer_table(layers: Sequence[Layer], variant: Variant) -> Table:
    labels = memory_labels(variant)
    headers = ("#", "operator", "cycles", "limiter", "MAC use", *(f"{label} B" for label in labels))
    moved = [layer.moved_bytes or [0] * len(labels) for layer in layers]
    rows = [
        (
            str(layer.source) if layer.operator else "",
            kind_of(layer),
            f"{layer.cycles:,}" if layer.limiter else "",
            "".join(limiter_of(layer, variant)),
            "" if layer.mac_utilisation is None else f"{layer.mac_utilisation:.0%}",
            *map(_count, moved_bytes),
        )
        for layer, moved_bytes in zip(layers, moved, strict=True)
    ]
    traffic = (_count(sum(row[at] for row in moved)) for at in range(len(labels)))
    total = ("", "total", f"{sum(layer.cycles for layer in layers):,}", "", "", *traffic)
    return filled_table(headers, [*rows, total], (1, 3))


def _count(count: int) -> str:
    return f"{count:,}" if count else ""


def traffic_table(design: Design, step: Step) -> Table:
    variant, clock_hz = design.variant, design.metrics["clock"]
    assert variant.platform is not None
    memories = zip(
        step.timing.traffic, variant.platform.memories, memory_labels(variant), read_limits(variant), strict=False
    )
    rows = [
        (
            label,
            format_size(port.read_bytes),
            format_size(port.write_bytes),
            format_rate((port.read_bytes + port.write_bytes) / max(step.timing.cycles, 1) * clock_hz, "B/s"),
            format_rate(port.peak_bytes_per_cycle * clock_hz, "B/s"),
            format_rate(memory.bytes_per_cycle * clock_hz, "B/s"),
            "" if limit.cause is Cause.BANDWIDTH else limit_text(limit, clock_hz),
        )
        for port, memory, label, limit in memories
    ]
    return filled_table(
        ("memory", "read", "written", "average", "peak", "available", "reads are held to"), rows, (0, 6)
    )


def _schedule_blocks(layers: Sequence[Layer], step: Step) -> Iterator[Block]:
    if not step.decisions:
        yield "This compiler does not tell its cascades or buffers." if step.timing.cycles else "The NPU has no work."
        return
    rows = [
        (
            str(each.source),
            "" if each.cascade is None else f"from {each.cascade}",
            str(each.stripe_rows),
            each.block,
            ", ".join(filter(None, (each.buffering.replace("_", " "), each.weight_format))),
            f"{each.layout}, {each.placement}",
        )
        for each in (layer.decision for layer in layers if layer.decision)
    ]
    yield filled_table(("#", "cascade", "stripe rows", "block", "weights", "output"), rows, (1, 3, 4, 5))
    cascades = Counter(each.cascade for each in step.decisions if each.cascade is not None)
    staged = [buffer.size_bytes for buffer in step.allocations if buffer.holds_weights]
    buffers = f"weights are staged in buffers of up to {max(staged):,} bytes" if staged else "no weights are staged"
    yield f"{counted(len(cascades), 'cascade')}; {buffers}."


def cpu_blocks(point: Point) -> Iterator[Block]:
    if (cpu := point.cpu) and cpu.operators:
        yield Bullets(
            [
                f"{operator.index} {operator.kind} ({shortened(operator.name)}), "
                + ("cost unknown" if operator in cpu.unknown else MILLISECONDS.show(cpu.ms_by_operator[operator.index]))
                + f": {operator.cpu_reason}"
                for operator in cpu.operators
            ]
        )
        yield f"A rough {MILLISECONDS.show(cpu.milliseconds)} in all, which is part of its latency."


def floor_blocks(floor: Floor, design: Design) -> Iterator[Block]:
    mode = mode_of(design)
    parts = f": {listed}" if (listed := itemised(floor.parts)) else ""
    yield f"The least SRAM found for this hardware is {exact_size(floor.sram_bytes)}{parts}."
    if floor.lower_bound_bytes is None:
        yield "The arena is in DRAM, and the SRAM is only a cache, so no tensor sets a floor."
        return
    yield f"{floor.point.workload.name} needs the largest arena, {floor.arena_bytes:,} bytes."
    yield from peak_blocks(floor.peak)
    gap = floor.arena_bytes - floor.lower_bound_bytes
    bound = f"No schedule that cuts by rows and channels can have an arena under {floor.lower_bound_bytes:,} bytes"
    if gap <= 0:
        yield f"{bound}, so this is a true floor."
    else:
        yield f"{bound}. So this is only the best found, and a better schedule could save at most {gap:,} bytes."
    if design.status is Status.DOES_NOT_FIT and mode is MemoryMode.SHARED_SRAM:
        yield "Flash cannot hold activations. To move them out of SRAM, use Dedicated_Sram on a system with DRAM."


def peak_blocks(peak: Peak) -> Iterator[Block]:
    if not peak.buffers:
        yield "This compiler does not tell which tensors set it."
        return
    first, last = peak.sources or (-1, -1)
    where = "" if first < 0 else f" in operator {first}" if first == last else f" in operators {first} to {last}"
    yield f"It is fullest{where}, with {peak.live_bytes:,} bytes live:"
    buffers = with_slices_joined(peak.buffers)
    shown, rest = buffers[:MOST_BUFFERS_SHOWN], buffers[MOST_BUFFERS_SHOWN:]
    rows = [
        (str(place), shortened(each.name), f"{each.size_bytes:,}", f"{each.padding_bytes:,}", f"{each.address:,}")
        for place, each in enumerate(shown, 1)
    ]
    if rest:
        size, padding = sum(each.size_bytes for each in rest), sum(each.padding_bytes for each in rest)
        rows.append(("", f"{len(rest)} more", f"{size:,}", f"{padding:,}", ""))
    yield Table(("#", "tensor", "bytes", "padding", "address"), rows, (1,))
    if sum(buffer.size_bytes for buffer in buffers) > peak.live_bytes:
        yield "They add up to more, since some share addresses: an output is written over input that is finished with."


def _what_if_blocks(explanation: Explanation) -> Iterator[Block]:
    design, spec = explanation.design, explanation.run.spec
    found = [("this design", design)] * (design.status is Status.OK)
    found += [(change, other) for change, other, _ in explanation.what_ifs if other]
    rows = [
        (
            change,
            figure(other, "sram"),
            figure(other, "latency"),
            _gain(design, other),
            design_margin(other, spec),
            figure(other, "area"),
        )
        for change, other in found
    ]
    yield filled_table(("with", "SRAM", "latency", "change", "margin", "area"), rows)
    lines = [
        f"{change[0].upper()}{change[1:]}: {readable(why)}." for change, other, why in explanation.what_ifs if not other
    ]
    if len(spec.workloads) > 1:
        lines.append("Latency is summed over the workloads.")
    if explanation.compiler_has_changed:
        lines.append("The compiler has changed since this run. Hardware that the run lacks got today's compiler.")
    if lines:
        yield Bullets(lines)


def _gain(design: Design, other: Design) -> str:
    if other is design or not design.metrics.get("latency"):
        return ""
    return percent(other.metrics["latency"] / design.metrics["latency"] - 1, signed=True)
