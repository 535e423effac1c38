"""ethosu-dse history"""

from __future__ import annotations

from argparse import Namespace
from pathlib import Path

from dse.cli.commands.compare import add_compiler, add_thresholds
from dse.cli.parser import Parser
from dse.cli.status import ExitStatus
from dse.report.json_output import json_text


def add_arguments(parser: Parser) -> None:
    parser.add_argument("folders", nargs="+", type=Path, metavar="RUN", help="The runs' folders, the oldest first.")
    add_thresholds(parser)
    add_compiler(parser, "--compiler")
    parser.add_switch("--by-date", help="Order the runs by when they were made.")
    parser.add_argument("--html", type=Path, metavar="FILE", help="Also write an offline page.")
    parser.add_argument("--markdown", type=Path, metavar="FILE", help="Also write the report as Markdown.")
    parser.add_json()


def execute(given: Namespace) -> ExitStatus:
    from dse.regressions.history import follow
    from dse.regressions.matching import with_compiler
    from dse.regressions.measures import parse_thresholds
    from dse.regressions.render.history import findings_first, history_json, history_sections, write_history_page
    from dse.regressions.render.markdown import write_markdown
    from dse.regressions.render.output import HISTORY_MARKDOWN, HISTORY_PAGE, check_reports, report_file
    from dse.regressions.saved_run import read_saved_run
    from dse.report.console import note
    from dse.report.sections import print_sections

    limits = parse_thresholds(given.threshold)
    check_reports({HISTORY_PAGE: given.html, HISTORY_MARKDOWN: given.markdown})
    runs = [with_compiler(read_saved_run(folder), given.compiler) for folder in given.folders]
    dated = sorted(runs, key=lambda run: run.created)
    if dated != runs and not given.by_date:
        note("the runs are taken in the order given, which is not that of their dates; see --by-date")
    result = follow(dated if given.by_date else runs, limits)
    if given.html:
        with report_file(given.html, HISTORY_PAGE) as path:
            write_history_page(result, path)
    if given.markdown:
        write_markdown(findings_first(result), given.markdown, HISTORY_MARKDOWN)
    if given.json:
        print(json_text(history_json(result)))
    else:
        print_sections(history_sections(result))
    return ExitStatus.DONE
