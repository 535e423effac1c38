"""What `fit` prints."""

from __future__ import annotations

from collections.abc import Iterator

from dse.report.json_output import Document
from dse.report.sections import Block, Bullets, Section
from dse.report.wording import accuracy_note
from dse.sizing.render.decision import hardware_line, requirement_blocks
from dse.sizing.render.documents import axis_values, metric_values
from dse.sizing.render.phrases import exact_size
from dse.sweep.largest import Fit, Trial


def fit_document(fit: Fit) -> Document:
    def document(trial: Trial | None) -> Document | None:
        if trial is None:
            return None
        return {**trial.parameters, **metric_values(trial.design), **axis_values(trial.design), "reason": trial.reason}

    subject = _subject(fit)
    return {
        "model": subject.spec.workloads[0].model,
        "maximise": fit.parameter,
        "best": document(fit.best),
        "next_larger": document(fit.next_larger),
        "notes": [accuracy_note(subject.design), *subject.remarks],
    }


def fit_sections(fit: Fit) -> list[Section]:
    subject = _subject(fit)
    model, chip = subject.spec.workloads[0].model, subject.design.values["chip"]
    if fit.best:
        title = f"{chip} runs {model} up to {_setting(fit, fit.best)}"
    else:
        title = f"No {fit.parameter} of {model} meets the requirements"
    notes = [accuracy_note(subject.design), *(f"{remark}." for remark in subject.remarks)]
    return [Section(title, list(_findings(fit))), Section("Assumptions", [Bullets(notes)])]


def _findings(fit: Fit) -> Iterator[Block]:
    if best := fit.best:
        listed = ", ".join(f"{name}: {value:g}" for name, value in best.parameters.items())
        yield f'As a workload: {{model: "{best.spec.workloads[0].model}", {listed}}}'
        used, flash = (exact_size(round(best.design.metrics[name])) for name in ("sram_used", "flash"))
        yield f"It uses {used} of SRAM and {flash} of flash."
        yield hardware_line(best.design)
        yield from requirement_blocks(best.design, best.spec)
    if larger := fit.next_larger:
        yield f"With {_setting(fit, larger)} it fails on {larger.design.values['chip']}: {larger.reason}."
    else:
        yield "That is the largest that the zoo builds."


def _subject(fit: Fit) -> Trial:
    subject = fit.best or fit.next_larger
    assert subject is not None
    return subject


def _setting(fit: Fit, trial: Trial) -> str:
    return f"{fit.parameter} {trial.parameters[fit.parameter]:g}"
