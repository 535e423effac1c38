"""ethosu-dse explain"""

from __future__ import annotations

from argparse import Namespace

from dse.cli.decision_flags import add_run_and_design, amendments_of
from dse.cli.parser import Parser
from dse.cli.status import ExitStatus


def add_arguments(parser: Parser) -> None:
    add_run_and_design(parser)
    parser.add_argument("--workload", metavar="NAME", help="List only this workload's layers.")
    parser.add_json()


def execute(given: Namespace) -> ExitStatus:
    from dse.report.json_output import json_text
    from dse.report.sections import print_sections
    from dse.runs.run import open_amended
    from dse.sizing.decision import design_meant
    from dse.sizing.explanation import explain_design
    from dse.sizing.render.documents import explanation_document
    from dse.sizing.render.explanation import explanation_sections

    with open_amended(given.folder, amendments_of(given)) as run:
        explanation = explain_design(run, design_meant(run, given.design, or_nearest_miss=True))
        points = explanation.points_named(given.workload)
        if given.json:
            print(json_text(explanation_document(explanation, points)))
        else:
            print_sections(explanation_sections(explanation, points))
    return ExitStatus.DONE
