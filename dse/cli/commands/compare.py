"""ethosu-dse compare"""

from __future__ import annotations

from argparse import Namespace
from pathlib import Path
from typing import TYPE_CHECKING

from compiler.support.errors import InputError
from dse.cli.parser import Parser, whole_number
from dse.cli.status import ExitStatus
from dse.report.json_output import json_text

if TYPE_CHECKING:
    from dse.regressions.saved_run import SavedRun


def add_arguments(parser: Parser) -> None:
    parser.add_argument("base", type=Path, metavar="BASE", help="The baseline's folder.")
    parser.add_argument("new", type=Path, metavar="NEW", help="The new run's folder; BASE again to pair compilers.")
    add_thresholds(parser)
    add_compiler(parser, "--base-compiler")
    add_compiler(parser, "--new-compiler")
    parser.add_switch("--rescore", help="Time both runs' programs with today's replay.")
    parser.add_argument(
        "--top", type=whole_number(0), default=10, metavar="N", help="How many of the worst cases to show. Default: 10."
    )
    parser.add_argument("--markdown", type=Path, metavar="FILE", help="Also write the report as Markdown.")
    parser.add_argument("--junit", type=Path, metavar="FILE", help="Also write JUnit XML.")
    parser.add_json()
    parser.add_switch("--accept", help="Compare nothing: make NEW the baseline in BASE.")


def add_thresholds(parser: Parser) -> None:
    parser.add_repeatable(
        "--threshold",
        metavar="[MEASURE=]PERCENT",
        help="How much worse is still fine, or off. Measures: cycles, sram, min_sram, flash, traffic, cpu_ops. "
        "Default: 1%%, and 0 for cpu_ops.",
    )


def add_compiler(parser: Parser, flag: str) -> None:
    parser.add_argument(flag, metavar="NAME", help="Take only this value of the compiler axis.")


def execute(given: Namespace) -> ExitStatus:
    from dse.regressions.comparison import compare_runs
    from dse.regressions.measures import parse_thresholds
    from dse.regressions.render import for_machines
    from dse.regressions.render.comparison import comparison_sections
    from dse.regressions.render.markdown import markdown_text
    from dse.regressions.render.output import JUNIT, MARKDOWN, report_file
    from dse.report.sections import print_sections

    if given.accept:
        _accept(given.new, given.base)
        return ExitStatus.DONE
    limits = parse_thresholds(given.threshold)
    _check_reports(given.markdown, given.junit)
    before = _side(given.base, given.base_compiler, given.rescore)
    comparison = compare_runs(before, _side(given.new, given.new_compiler, given.rescore), limits)
    sections = comparison_sections(comparison, given.top, rescored=given.rescore)
    if given.markdown:
        with report_file(given.markdown, MARKDOWN) as path:
            path.write_text(markdown_text(sections), "utf-8", "backslashreplace")
    if given.junit:
        with report_file(given.junit, JUNIT) as path:
            path.write_bytes(for_machines.junit_xml(comparison))
    if given.json:
        print(json_text(for_machines.comparison_json(comparison, rescored=given.rescore)))
    else:
        print_sections(sections)
    return ExitStatus.DONE if comparison.passed else ExitStatus.CHECK_FAILED


def _check_reports(markdown: Path | None, junit: Path | None) -> None:
    """Both are checked before either is written."""
    from dse.regressions.render.output import JUNIT, MARKDOWN, check_replaceable

    if markdown and junit and markdown.resolve() == junit.resolve():
        raise InputError("is named for both --markdown and --junit", junit)
    for path, kind in ((markdown, MARKDOWN), (junit, JUNIT)):
        if path:
            check_replaceable(path, kind)


def _side(folder: Path, compiler: str | None, rescore: bool) -> SavedRun:
    from dse.regressions.matching import with_compiler
    from dse.regressions.saved_run import read_saved_run

    run = with_compiler(read_saved_run(folder), compiler)
    if not rescore:
        return run
    from dse.regressions.programs import rescored

    return rescored(run)


def _accept(new: Path, base: Path) -> None:
    from dse.regressions.baseline import accept
    from dse.regressions.saved_run import read_saved_run
    from dse.report.console import note

    accept(read_saved_run(new), base)
    note(f"{new} is now the baseline in {base}")
