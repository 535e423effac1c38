"""How format 1 laid out its records, keyed them and summarised a run. It describes stored bytes, and never changes."""

from __future__ import annotations

import hashlib
import json
import zlib
from collections.abc import Mapping
from typing import Any

from compiler.support.quick_classes import replace
from compiler.target.catalogue import catalogue_of
from compiler.target.systems import published_sections
from dse.engine.backend import Job
from dse.engine.plain import Layout
from dse.spec.format_1 import respelt_ini
from dse.spec.sweep import Spec
from dse.spec.variants import Variant


def _layout(names: str, **nested: Layout) -> Layout:
    return {name: nested.get(name) for name in names.split()}


_TRAFFIC = _layout(
    "memory feature_map_read_bytes feature_map_write_bytes weight_read_bytes weight_write_bytes command_read_bytes"
    " peak_bytes_per_cycle"
)
_STEP = _layout(
    "program_hash footprint timing estimated_cycles decisions allocations peak_live_bytes peak_stage stage_sources",
    footprint=_layout("arena_bytes cache_bytes persistent_bytes constant_bytes command_bytes"),
    timing=_layout(
        "cycles traffic layers", traffic=_TRAFFIC, layers=_layout("source cycles limiter traffic", traffic=_TRAFFIC)
    ),
    decisions=_layout("source block stripe_rows cascade layout buffering placement stage"),
    allocations=_layout("name region address size_bytes padding_bytes first_stage last_stage holds_weights"),
)
_OPERATOR = _layout("index kind name mac_count cpu_reason input_elements output_elements constant_bytes")
_OUTLINE = _layout(
    "status reason staircase",
    staircase=_layout("mode steps operators lower_bound_bytes", steps=_STEP, operators=_OPERATOR),
)

# A key names each field of a job that is not at its default. A dictionary stands for a nested dataclass.
_ALWAYS = object()
_MEMORY = dict.fromkeys(
    (
        "kind",
        "bytes_per_cycle",
        "burst_bytes",
        "read_latency_cycles",
        "write_latency_cycles",
        "max_reads",
        "max_writes",
    ),
    _ALWAYS,
) | {"longest_burst_bytes": None}
_JOB = {
    "model_sha256": _ALWAYS,
    "drop_float_edges": _ALWAYS,
    "accelerator": _ALWAYS,
    "platform": {
        "clock_hz": _ALWAYS,
        "sram": _MEMORY,
        "external": _MEMORY,
        "mode": _ALWAYS,
        "overhead_cycles": 0.0,
        "ports_used": (1, 1),
    },
    "options": {
        "steps": 24,
        "allocator": "HillClimb",
        "cascading": True,
        "overlap": True,
        "weight_buffering": True,
        "preserve_inputs": False,
        "max_block_dependency": None,
        "cpu_tensor_alignment_bytes": 16,
    },
}
_FIRST_AXES = ("compiler", "accelerator", "system", "memory_mode")
_PICK_AXES = ("sram", "strategy")
_U85_NEEDED_VELA = "only Vela compiles for an Ethos-U85; set `compiler: vela`"


def migrated_record(record: bytes) -> bytes:
    """Adds the line that names a record's fields. A damaged record is left for its reader to refuse."""
    try:
        return zlib.compress(json.dumps(_OUTLINE).encode() + b"\n" + zlib.decompress(record), level=0)
    except zlib.error:
        return record


def record_key(compiler_hash: str, compiler_version: str, job: Job) -> str:
    described = _described(job, _JOB)
    if job.request:
        described["request"] = {"optimise": job.request.optimise, "arena_cache_bytes": job.request.arena_cache_bytes}
    text = json.dumps([compiler_hash, compiler_version, described], separators=(",", ":"))
    return hashlib.sha256(text.encode()).hexdigest()


def _described(value: Any, defaults: Mapping[str, Any]) -> dict[str, Any]:
    described = {}
    for name, default in defaults.items():
        item = getattr(value, name)
        if isinstance(default, dict):
            described[name] = item and _described(item, default)
        elif item != default:
            described[name] = item
    return described


def migrated_summary(summary: Mapping[str, Any]) -> dict[str, Any]:
    """Format 1 stored neither its systems nor its keys, so the variants hold only their positions."""
    further_axes = [name for name in summary["spec"]["space"] if name not in (*_FIRST_AXES, *_PICK_AXES)]
    return {
        **{key: summary[key] for key in ("spec_path", "models", "provenance")},
        "config_texts": [(path, respelt_ini(text)) for path, text in summary["config_texts"]],
        "spec": migrated_spec(summary["spec"]),
        "axes": [*_FIRST_AXES, *further_axes],
        "variants": [{"position": position} for position in summary["positions"]],
    }


def with_its_systems(spec: Spec) -> Spec:
    """Its built-in systems were the published ones, with nothing fitted to a board."""
    return replace(spec, catalogue=catalogue_of(spec.config_texts.items(), published_sections()))


def estimator_of(variant: Variant) -> str:
    """In a run that does not store it."""
    return "vela" if variant.family == "u85" else "replay"


def migrated_variant(variant: Variant) -> Variant:
    """No system limited the SRAM then, and only Vela knew the Ethos-U85."""
    if variant.family == "u85" and variant.compiler.is_native:
        variant = replace(variant, platform=None, why_invalid=_U85_NEEDED_VELA, notes=())
    return replace(variant, sram_limit_bytes=None, estimator=estimator_of(variant))


def migrated_spec(document: Mapping[str, Any]) -> dict[str, Any]:
    """Each key that came later gets the value under which the run keeps its own figures and its own choice."""
    # Where it named no system or mode, it took Vela's, whatever its files defined.
    defaults = {axis: ["internal-default"] for axis in ("system", "memory_mode") if document.get("config")}
    return {
        **document,
        "runtime": "none",
        "headroom": "none",
        "pick_for": "time",
        "space": defaults | document["space"],
    }
