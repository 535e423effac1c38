"""Where a working design's bytes, power and area go, as tables with bars."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator

from dse.designs.design import Design
from dse.designs.physical import BySource, area_by_source, point_energy_by_source, power_by_source
from dse.report.sections import Block, Section, Table
from dse.sizing.memory_map import Holding, MemoryMap, memory_maps
from dse.sizing.render.phrases import exact_size, itemised, percent
from dse.spec.metrics import MICROJOULES, MILLIWATTS, SQUARE_MM, Unit
from dse.spec.sweep import Spec


def memory_map_sections(design: Design, spec: Spec) -> Iterator[Section]:
    for each in memory_maps(design, spec):
        size = f" of {exact_size(each.size_bytes)}" if each.size_bytes else " bytes"
        yield Section(f"Who owns the {each.name}: {each.used_bytes:,}{size}", list(_map_blocks(each, spec)))


def _map_blocks(memory: MemoryMap, spec: Spec) -> Iterator[Block]:
    holdings, whole = memory.holdings, max(memory.size_bytes or 0, memory.used_bytes)
    rows = [(each.owner, _contents(each), f"{each.size_bytes:,}") for each in holdings]
    spans = [(each.start_bytes / whole, each.end_bytes / whole) for each in holdings]
    if spare_bytes := whole - memory.used_bytes:
        rows.append(("", "unused", f"{spare_bytes:,}"))
        spans.append((0, 0))
    yield Table(("owner", "holds", "bytes"), rows, (0, 1), spans)
    if any(each.is_shared for each in holdings):
        is_raised = any(each.is_shared and each.start_bytes for each in holdings)
        raised = " One that may interrupt another lies above what that one holds at its cuts." * is_raised
        yield f"The workloads use the shared bytes in turn.{raised}"
    elif not spec.together and len(spec.workloads) > 1:
        yield "Each workload has this memory to itself."


def _contents(holding: Holding) -> str:
    what = itemised(holding.parts) if len(holding.parts) > 1 else next(iter(holding.parts))
    return what + ", shared" * holding.is_shared


def source_sections(design: Design, spec: Spec) -> Iterator[Section]:
    """Without rates there is no average power, so the energy stands in its place."""
    technology, variant, sram_bytes = spec.technology, design.variant, round(design.metrics["sram"])
    if any(workload.rate_hz for workload in spec.workloads):
        yield _sources("Average power", power_by_source(spec, variant, sram_bytes, design.points), MILLIWATTS)
    else:
        energies = Counter[str]()
        for point in design.points:
            energies.update(point_energy_by_source(technology, variant, point, sram_bytes))
        each = " of each workload" * (len(design.points) > 1)
        yield _sources(f"Energy of one inference{each}", dict(energies), MICROJOULES)
    yield _sources("Area", area_by_source(technology, variant, sram_bytes, design.points), SQUARE_MM)


def _sources(title: str, sources: BySource, unit: Unit) -> Section:
    total = sum(sources.values())
    ordered = sorted((source for source in sources.items() if source[1] > 0), key=lambda source: -source[1])
    rows = [(name, unit.show(amount), percent(amount / total)) for name, amount in ordered]
    table = Table(("source", "amount", "share"), rows, (0,), [(0, amount / total) for _, amount in ordered])
    return Section(f"{title}, by source: {unit.show(total)}", [table] if rows else [])
