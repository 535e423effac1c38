"""run.json: what was run, on what, and with which versions."""

from __future__ import annotations

import json
import platform
import subprocess
from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from compiler.support.versions import installed_version
from dse.engine.record import Status
from dse.runs.render.remarks import remarks_on
from dse.runs.render.tables import axis_columns, system_hash
from dse.runs.run import Run
from dse.runs.schema.store import FORMAT_VERSION, TOOL_NAME
from dse.spec.metrics import METRICS
from dse.spec.variants import count_variants
from dse.spec.writer import spec_document


def write_manifest(run: Run, command: Sequence[str], earlier: Path | None, path: Path) -> None:
    """`earlier` is where the run that this one replaces was kept."""
    manifest = manifest_of(run, command) | {"earlier_run": earlier and earlier.name}
    path.write_text(json.dumps(manifest, indent=1) + "\n", encoding="utf-8", newline="")


def manifest_of(run: Run, command: Sequence[str]) -> dict[str, Any]:
    spec, provenance = run.spec, run.provenance
    statuses = Counter(point.status for design in run.designs for point in design.points)
    return {
        "format_version": FORMAT_VERSION,
        "tool": TOOL_NAME,
        "name": spec.name,
        "created": datetime.now(UTC).isoformat(timespec="seconds"),
        "command": list(command),
        "commit": _commit_of(Path(spec.path).parent),
        "partial": provenance.interrupted,
        "versions": {name: installed_version(name) for name in (TOOL_NAME, "numpy", "optuna")}
        | {"python": platform.python_version()},
        "compilers": dict(provenance.compiler_versions),
        "compiler_hash": provenance.compiler_hash,
        "timing_hash": provenance.timing_hash,
        "codegen_hash": provenance.codegen_hash,
        "search": {
            "sampler": provenance.sampler,
            "trials": provenance.trials,
            "variants": len(run.variants),
            "variants_in_space": count_variants(spec),
            "exhaustive": run.is_exhaustive,
        },
        "designs": len(run.designs),
        "points": {status: statuses[status] for status in Status},
        "axis_columns": axis_columns(spec),
        "objective_columns": [METRICS[name].column for name in spec.objectives],
        "models": _models(run),
        "spec": spec_document(spec),
        "systems": {system_hash(variant): asdict(variant.platform) for variant in run.variants if variant.platform},
        "notes": remarks_on(run),
    }


def _models(run: Run) -> dict[str, Any]:
    return {
        workload.name: {
            "path": workload.model,
            "sha256": run.models[workload.name].sha256,
            "size_bytes": len(run.models[workload.name].data),
            "synthetic_weights": workload.is_synthetic,
        }
        for workload in run.spec.workloads
    }


def _commit_of(folder: Path) -> str | None:
    """The commit of the git checkout that holds the spec, if one does."""
    try:
        found = subprocess.run(["git", "rev-parse", "HEAD"], cwd=folder, capture_output=True, text=True, timeout=5)
    except (OSError, subprocess.TimeoutExpired):
        return None
    return found.stdout.strip() if found.returncode == 0 else None
