"""What a reader needs to trust a report and to repeat it."""

from __future__ import annotations

from compiler.support.versions import installed_version
from dse.report.sections import Block, Section, Table
from dse.report.wording import describe_platform
from dse.runs.render.tables import system_hash
from dse.runs.run import Run
from dse.sizing.decision import Sizing
from dse.spec.technology import COEFFICIENTS

_MOST_SYSTEMS = 16


def provenance_sections(run: Run, sizing: Sizing) -> list[Section]:
    spec, provenance = run.spec, run.provenance
    models = [
        (load.name, load.model, f"{len(run.models[load.name].data):,}", run.models[load.name].sha256)
        for load in spec.workloads
    ]
    versions = [
        ("ethosu-dse", installed_version("ethosu-dse") or "unknown"),
        ("hash of the compiler", provenance.compiler_hash),
        ("hash of the timing model", provenance.timing_hash),
        *((f"compiler {name}", text) for name, text in provenance.compiler_versions.items() if name != "native"),
        ("search", f"{provenance.sampler}, {'exhaustive' if run.is_exhaustive else 'not exhaustive'}"),
    ]
    coefficients = ", ".join(f"{name} {getattr(spec.technology, name):g}" for name in COEFFICIENTS)
    return [
        Section("Models", [Table(("workload", "model", "bytes", "SHA-256"), models, (0, 1, 3))]),
        Section("Versions", [Table(("of", "version"), versions, (0, 1))]),
        Section("Resolved systems: clock, and each memory's rate and read latency", _systems(run, sizing)),
        Section(f"Technology: {spec.technology.name}", [coefficients]),
    ]


def _systems(run: Run, sizing: Sizing) -> list[Block]:
    """The run's systems, with the chosen design's first."""
    variants = [*([sizing.subject.variant] if sizing.subject else []), *run.variants]
    distinct = {
        (variant.values["system"], variant.values["memory_mode"], variant.platform): variant for variant in variants
    }
    found = [(system, mode, platform, each) for (system, mode, platform), each in distinct.items() if platform]
    rows = [
        (system, mode, describe_platform(platform, variant.memories), system_hash(variant))
        for system, mode, platform, variant in found[:_MOST_SYSTEMS]
    ]
    more = [f"run.json has the other {len(found) - len(rows):,}."] * (len(found) > len(rows))
    return [Table(("system", "memory mode", "resolved", "hash"), rows, (0, 1, 2, 3)), *more]
