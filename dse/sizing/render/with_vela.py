"""What `size` and `export` say of the way back to Vela."""

from __future__ import annotations

from collections.abc import Iterator

from dse.designs.design import Design
from dse.report.json_output import Document, finite
from dse.report.sections import Bullets, Section
from dse.runs.with_vela import Attempt, WithVela
from dse.sizing.render.phrases import exact_size, response_text
from dse.sizing.verdicts import tightest, verdicts_of
from dse.spec.metrics import MILLISECONDS
from dse.spec.sweep import Spec


def vela_sections(design: Design, spec: Spec, found: WithVela | None) -> list[Section]:
    return [Section("The same design with Vela", [Bullets(list(_lines(design, spec, found)))])] if found else []


def vela_document(spec: Spec, found: WithVela | None) -> Document | None:
    if found is None:
        return None
    return {
        "as_exported": _attempt_document(found.as_exported, spec),
        "smallest": _attempt_document(found.smallest, spec),
        "reason": found.why_not,
    }


def _attempt_document(attempt: Attempt | None, spec: Spec) -> Document | None:
    if attempt is None:
        return None
    tight = tightest(verdicts_of(attempt.design, spec))
    return {
        "sram_bytes": attempt.sram_bytes,
        "fits": attempt.fits,
        "margin": finite(tight.margin) if tight else None,
        "latency_ms": {each.workload.name: each.program.latency_ms for each in attempt.design.points if each.program},
    }


def _lines(design: Design, spec: Spec, found: WithVela) -> Iterator[str]:
    if found.as_exported is None:
        yield f"Vela cannot compile it: {found.why_not}"
        return
    yield f"Asked for the same budgets, as `vela_command` does, {_outcome(design, spec, found.as_exported)}"
    if found.smallest:
        yield f"With --optimise Size, {_outcome(design, spec, found.smallest)}"
    lost = {
        "cuts no model": any(each.step.pieces for each in design.programs),
        "keeps no weights resident": any(each.footprint.resident_bytes for each in design.programs),
        "keeps no input, so a copy is counted": any(each.preserve_inputs for each in spec.workloads),
    }
    if design.variant.memories[1:]:
        [memory] = found.as_exported.design.variant.memories
        lost[f"knows one memory, so all constants are timed in {memory.name}, whatever its size"] = True
    if any(lost.values()):
        yield f"Vela {'; '.join(text for text, applies in lost.items() if applies)}."


def _outcome(design: Design, spec: Spec, attempt: Attempt) -> str:
    assert design.sram_budget_bytes is not None
    excess_bytes = attempt.sram_bytes - design.variant.usable_sram_bytes(design.sram_budget_bytes)
    fit = "which fits" if attempt.fits else f"which does not fit: {excess_bytes:,} bytes more than the design has"
    text = f"it needs {exact_size(attempt.sram_bytes)} of SRAM, {fit}."
    tight = tightest(verdicts_of(attempt.design, spec))
    if tight is None:
        ours, its = (sum(each.latency_ms for each in own.programs) for own in (design, attempt.design))
        return f"{text} It takes {MILLISECONDS.show(its)}, against our {MILLISECONDS.show(ours)}."
    assert tight.deadline_ms is not None and tight.margin is not None
    verdict = "It meets the deadlines" if tight.margin >= 0 else "It misses a deadline"
    against = f"{response_text(tight)}, against {MILLISECONDS.show(tight.deadline_ms)}"
    return f"{text} {verdict}: {tight.name}'s longest response is {against}."
