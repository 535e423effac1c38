"""ethosu-dse compare"""

from __future__ import annotations

from argparse import Namespace
from collections.abc import Sequence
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
    parser.add_argument(
        "new",
        nargs="?",
        type=Path,
        metavar="NEW",
        help="The new run's folder; BASE again to pair two compilers. Without it, all of BASE's are put in one table.",
    )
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
    from dse.regressions.render.comparison import comparison_sections, verdict_first
    from dse.regressions.render.markdown import write_markdown
    from dse.regressions.render.output import JUNIT, MARKDOWN, check_reports, report_file
    from dse.report.sections import print_sections

    if given.new is None and (given.accept or given.junit or given.new_compiler):
        raise InputError("--accept, --junit and --new-compiler need both BASE and NEW")
    if given.accept:
        _accept(given.new, given.base)
        return ExitStatus.DONE
    limits = parse_thresholds(given.threshold)
    check_reports({MARKDOWN: given.markdown, JUNIT: given.junit})
    if given.new is None:
        _compilers(given, limits)
        return ExitStatus.DONE
    before = _side(given.base, given.base_compiler, given.rescore)
    comparison = compare_runs(before, _side(given.new, given.new_compiler, given.rescore), limits)
    sections = comparison_sections(comparison, given.top, rescored=given.rescore)
    if given.markdown:
        write_markdown(verdict_first(sections), given.markdown, MARKDOWN)
    if given.junit:
        with report_file(given.junit, JUNIT) as path:
            path.write_bytes(for_machines.junit_xml(comparison))
    if given.json:
        print(json_text(for_machines.comparison_json(comparison, rescored=given.rescore)))
    else:
        print_sections(sections)
    return ExitStatus.DONE if comparison.passed else ExitStatus.CHECK_FAILED


def _compilers(given: Namespace, limits: Sequence[float]) -> None:
    from dse.regressions.compilers import compare_compilers
    from dse.regressions.render.compilers import compiler_sections, compilers_json
    from dse.regressions.render.markdown import write_markdown
    from dse.regressions.render.output import MARKDOWN
    from dse.report.sections import print_sections

    table = compare_compilers(_side(given.base, None, given.rescore), given.base_compiler, limits)
    if given.markdown:
        write_markdown(compiler_sections(table), given.markdown, MARKDOWN)
    if given.json:
        print(json_text(compilers_json(table)))
    else:
        print_sections(compiler_sections(table))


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
