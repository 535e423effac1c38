"""Named memories, resident weights and the limits of memories, in words."""

from __future__ import annotations

from collections.abc import Iterator

from compiler.support.units import format_rate, format_size
from dse.designs.design import Design
from dse.designs.holdings import holdings, memory_names
from dse.report.json_output import Document
from dse.report.sections import Block, filled_table
from dse.sizing.memory_limits import Cause, ReadLimit, read_limits
from dse.spec.variants import Variant


def limit_text(limit: ReadLimit, clock_hz: float) -> str:
    text = f"{format_rate(limit.bytes_per_s, 'B/s')} by "
    if limit.cause is not Cause.READS_IN_FLIGHT:
        return text + limit.cause
    port = limit.port
    nanoseconds = port.read_latency_cycles / clock_hz * 1e9
    return f"{text}{port.reads_in_flight:g} {limit.cause} of {port.longest_burst_bytes:g} B, {nanoseconds:.0f} ns each"


def holding_blocks(design: Design) -> Iterator[Block]:
    """For a working design."""
    held = holdings(design)
    rows = [
        (
            memory.name,
            memory.kind.replace("_", " "),
            "" if memory.size_bytes is None else format_size(memory.size_bytes),
            f"{sum(held[memory.name].values()):,}",
            ", ".join(f"{name} {size_bytes:,}" for name, size_bytes in held[memory.name].items()),
        )
        for memory in design.variant.memories
    ]
    if rows:
        yield filled_table(("constants in", "kind", "size", "bytes", "of which"), rows, (0, 1, 4))
    programs = ((point.workload.name, point.program) for point in design.points)
    if resident := [
        f"{name} {each.footprint.resident_bytes:,}" for name, each in programs if each and each.footprint.resident_bytes
    ]:
        yield f"The firmware copies the resident bytes into SRAM once, at start-up: {', '.join(resident)}."


def memories_document(design: Design) -> Document:
    held = holdings(design)
    return {
        memory.name: {
            "kind": memory.kind,
            "size_bytes": memory.size_bytes,
            "stored_bytes": sum(held[memory.name].values()),
            "bytes_by_workload": held[memory.name],
        }
        for memory in design.variant.memories
    }


def limits_document(variant: Variant) -> Document:
    return {
        name: {"cause": limit.cause.name.lower(), "bytes_per_s": round(limit.bytes_per_s)}
        for name, limit in zip(memory_names(variant), read_limits(variant), strict=True)
    }
