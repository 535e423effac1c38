"""A comparison as JSON and as JUnit XML."""

from __future__ import annotations

import re
from typing import Any
from xml.etree import ElementTree

from dse.regressions.blame import LayerChange
from dse.regressions.comparison import Comparison, Regression
from dse.regressions.measures import MEASURES
from dse.regressions.render.comparison import case_lines, comparison_notes, verdict
from dse.regressions.saved_run import NO_BUDGET, SavedRun
from dse.report.console import printable
from dse.report.json_output import finite

_NOT_XML = re.compile("[\\ud800-\\udfff\\ufffe\\uffff]")  # beside the control codes


def run_json(run: SavedRun) -> dict[str, Any]:
    return {
        "folder": str(run.folder),
        "commit": run.commit or None,
        "created": run.created,
        "compilers": run.compilers,
        "timing_hash": run.timing_hash,
    }


def comparison_json(comparison: Comparison, *, rescored: bool) -> dict[str, Any]:
    summaries = zip(MEASURES, comparison.summaries, comparison.thresholds, strict=True)
    return {
        "passed": comparison.passed,
        "verdict": verdict(comparison),
        "base": run_json(comparison.base),
        "new": run_json(comparison.new),
        "changed_inputs": comparison.differences.inputs,
        "estimator_changed": comparison.differences.estimator_changed,
        "notes": list(comparison_notes(comparison, rescored=rescored)),
        "points": len(comparison.pairs),
        "measures": {
            measure.name: {key: finite(value) for key, value in (summary._asdict() | {"threshold": threshold}).items()}
            for measure, summary, threshold in summaries
        },
        "regressions": [_regression_json(case, comparison.base) for case in comparison.regressions],
    }


def _regression_json(case: Regression, base: SavedRun) -> dict[str, Any]:
    return {
        "workload": case.base.workload,
        "axes": dict(zip(base.axes, case.base.axes, strict=True)),
        "sram_budget_bytes": None if case.base.budget_bytes == NO_BUDGET else case.base.budget_bytes,
        "designs": [pair.base.design for pair in case.pairs],
        "status": case.new.status,
        "reason": case.new.reason,
        "cause": case.cause,
        "neighbours": case.neighbours,
        "worsened": {
            MEASURES[index].name: {
                "base": round(case.base.figures[index]),
                "new": round(case.new.figures[index]),
                "change": finite(case.change(index)),
            }
            for index in case.worsened
        },
        "layers": list(map(_layer_json, case.layers)),
    }


def _layer_json(change: LayerChange) -> dict[str, Any]:
    return {
        "source": change.source,
        "operator": change.layer.operator,
        "name": change.layer.name,
        "edit": change.edit,
        "base_cycles": change.before.cycles,
        "new_cycles": change.after.cycles,
        "flash_bytes": change.flash_bytes,
        "decisions": {decision: {"base": before, "new": after} for decision, before, after in change.decisions},
    }


def junit_xml(comparison: Comparison) -> bytes:
    """A test case for each point of the baseline, named alike in every run."""
    failures: dict[tuple[str, str], list[str]] = {}
    for case in comparison.regressions:
        failures |= dict.fromkeys(((base.design, base.workload) for base, _ in case.pairs), case_lines(case))
    cases = [
        (point.workload, f"{' '.join(point.axes)} {point.budget_bytes}", failures.get((point.design, point.workload)))
        for point, _ in comparison.pairs
    ]
    if comparison.unmatched_faults:
        cases.append(("run", "points that the baseline lacks", [verdict(comparison)]))
    counts = {"tests": str(len(cases)), "failures": str(sum(bool(lines) for *_, lines in cases))}
    root = ElementTree.Element("testsuites", counts)
    suite = ElementTree.SubElement(root, "testsuite", counts, name="ethosu-dse compare")
    for group, name, lines in cases:
        test = ElementTree.SubElement(suite, "testcase", classname=_xml_text(group), name=_xml_text(name))
        if lines:
            ElementTree.SubElement(test, "failure", message=_xml_text(lines[0])).text = _xml_text("\n".join(lines))
    data: bytes = ElementTree.tostring(root, encoding="utf-8", xml_declaration=True)
    return data


def _xml_text(text: str) -> str:
    return _NOT_XML.sub("?", printable(text))
