"""What reopens a run: its spec, its hardware as it was resolved, and the key of the record behind each result."""

from __future__ import annotations

import json
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import astuple, fields
from itertools import starmap
from typing import Any

from compiler.schedule import options
from compiler.support.quick_classes import dataclass, replace
from compiler.target.platform import Platform
from dse.engine import plain
from dse.engine.backend import ModelFile, Request
from dse.engine.engine import CompilerJob
from dse.runs.jobs import FURTHER_STEPS, compiler_job_for, with_further_steps
from dse.runs.requests import with_request
from dse.runs.schema import format_1
from dse.runs.schema.store import Store
from dse.spec.reader import spec_from_document
from dse.spec.sweep import Spec
from dse.spec.variants import Position, Variant, variant_at, variant_axes
from dse.spec.writer import spec_document


@dataclass(frozen=True, slots=True, kw_only=True)
class Provenance:
    sampler: str  # the one that ran; never auto
    trials: int
    interrupted: bool
    compiler_versions: Mapping[str, str]  # by the names on the `compiler` axis
    compiler_hash: str
    timing_hash: str
    codegen_hash: str
    record_key: Callable[[CompilerJob], str | None]  # of the record that answered a job, if one did


@dataclass(frozen=True, slots=True, kw_only=True)
class Summary:
    spec: Spec
    models: Mapping[str, ModelFile]  # by the workload's name
    variants: Sequence[Variant]
    provenance: Provenance


def save_summary(
    store: Store, summary: Summary, keys: Mapping[CompilerJob, str], ready: Mapping[Position, str]
) -> None:
    """`ready` holds what `variant_entries` has given for some of the variants."""
    spec, provenance = summary.spec, summary.provenance
    missing = [variant for variant in summary.variants if variant.position not in ready]
    entries = {**ready, **(variant_entries(spec, summary.models, missing, keys) if missing else {})}
    document = {
        "spec": spec_document(spec),
        "spec_path": spec.path,
        "config_texts": list(spec.config_texts.items()),
        "models": {name: model.sha256 for name, model in summary.models.items()},
        "provenance": {
            field.name: getattr(provenance, field.name) for field in fields(provenance) if field.name != "record_key"
        },
        "axes": list(variant_axes(spec)),
        "platform_layout": plain.layout_of(Platform),
    }
    listed = ", ".join(entries[variant.position] for variant in summary.variants)
    store.save_summary(f'{json.dumps(document)[:-1]}, "variants": [{listed}]}}', summary.models.values())


def variant_entries(
    spec: Spec, models: Mapping[str, ModelFile], variants: Iterable[Variant], keys: Mapping[CompilerJob, str]
) -> dict[Position, str]:
    """Each variant's part of the summary, as JSON."""
    answers: dict[CompilerJob, list[dict[str, Any]]] = defaultdict(list)
    for compiler_job, key in keys.items():
        request = compiler_job.job.request
        asked = {"optimise": request.optimise, "arena_cache_bytes": request.arena_cache_bytes} if request else None
        kinds = {kind: True for kind in FURTHER_STEPS if getattr(compiler_job.job.options, kind)}
        job = replace(with_further_steps(compiler_job, None).job, request=None)
        answers[replace(compiler_job, job=job)].append({"request": asked, "key": key, **kinds})
    return {
        variant.position: json.dumps(
            {
                "position": variant.position,
                "platform": json.loads(plain.dumps(variant.platform)),
                "why_invalid": variant.why_invalid,
                "sram_limit_bytes": variant.sram_limit_bytes,
                "stores": variant.stores and {name: [*map(astuple, own)] for name, own in variant.stores.items()},
                "why_too_small": variant.why_too_small,
                "estimator": variant.estimator,
                "records": {
                    name: answers[compiler_job] for name, compiler_job in _compiler_jobs(spec, variant, models)
                },
            }
        )
        for variant in variants
    }


def read_summary(store: Store) -> Summary:
    with store.damage_explained():
        document = store.summary()
        spec = spec_from_document(document["spec"], document["spec_path"], dict(document["config_texts"]))
        if store.format_version == 1:
            spec = format_1.with_its_systems(spec)
        hashes = document["models"]
        models = {load.name: store.model(hashes[load.name], load.model) for load in spec.workloads}
        keys: dict[CompilerJob, str] = {}
        provenance = Provenance(**document["provenance"], record_key=keys.get)
        positions = (dict(zip(document["axes"], entry["position"], strict=True)) for entry in document["variants"])
        axes = list(variant_axes(spec))
        variants = [variant_at(spec, tuple(position.get(axis, 0) for axis in axes)) for position in positions]
        if store.format_version == 1:
            variants = [format_1.migrated_variant(variant) for variant in variants]
            return Summary(spec=spec, models=models, variants=variants, provenance=_with_format_1_keys(provenance))
        read_platform = plain.reader(Platform, document["platform_layout"])
        for index, entry in enumerate(document["variants"]):
            platform = entry["platform"] and read_platform(entry["platform"])
            variants[index] = replace(
                variants[index],
                platform=platform,
                why_invalid=entry["why_invalid"],
                sram_limit_bytes=entry["sram_limit_bytes"],
                stores=_stores(entry.get("stores")),
                why_too_small=entry.get("why_too_small", ""),
                estimator=entry.get("estimator", format_1.estimator_of(variants[index])),
            )
            for name, compiler_job in _compiler_jobs(spec, variants[index], models):
                for answer in entry["records"][name]:
                    request = answer["request"]
                    asked = with_further_steps(compiler_job, next(filter(answer.get, FURTHER_STEPS), None))
                    keys[with_request(asked, Request(**request)) if request else asked] = answer["key"]
        return Summary(spec=spec, models=models, variants=variants, provenance=provenance)


def _stores(stored: Mapping[str, Any] | None) -> dict[str, tuple[options.Store, ...]] | None:
    return None if stored is None else {name: tuple(starmap(options.Store, own)) for name, own in stored.items()}


def _compiler_jobs(spec: Spec, variant: Variant, models: Mapping[str, ModelFile]) -> Iterator[tuple[str, CompilerJob]]:
    """Each workload's name and job, with no request."""
    for load in spec.workloads if variant.platform else ():
        yield load.name, compiler_job_for(spec, variant, load, models[load.name])


def _with_format_1_keys(provenance: Provenance) -> Provenance:
    versions, source_hash = dict(provenance.compiler_versions), provenance.compiler_hash
    return replace(
        provenance,
        record_key=lambda compiler_job: format_1.record_key(
            source_hash, versions[compiler_job.compiler.name], compiler_job.job
        ),
    )
