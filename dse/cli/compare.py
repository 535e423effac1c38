"""ethosu-dse compare"""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from dse.cli.status import ExitStatus
from dse.cli.target_flags import JsonFlag
from dse.report.json_output import json_text

if TYPE_CHECKING:
    from dse.analysis.regressions.saved_run import SavedRun

ThresholdFlag = Annotated[
    list[str] | None,
    typer.Option(
        "--threshold",
        metavar="[MEASURE=]PERCENT",
        help="How much worse is still fine, or off. Measures: cycles, sram, min_sram, flash, traffic, cpu_ops. "
        "Default: 1%, and 0 for cpu_ops. Repeatable.",
    ),
]
CompilerFlag = Annotated[str | None, typer.Option(metavar="NAME", help="Take only this value of the compiler axis.")]


def compare(
    base: Annotated[Path, typer.Argument(metavar="BASE", help="The baseline's folder.")],
    new: Annotated[Path, typer.Argument(metavar="NEW", help="The new run's folder; BASE again to pair compilers.")],
    thresholds: ThresholdFlag = None,
    base_compiler: CompilerFlag = None,
    new_compiler: CompilerFlag = None,
    rescore: Annotated[bool, typer.Option("--rescore", help="Time both runs' programs with today's replay.")] = False,
    top: Annotated[int, typer.Option(min=0, metavar="N", help="How many of the worst cases to show.")] = 10,
    markdown: Annotated[Path | None, typer.Option(metavar="FILE", help="Also write the report as Markdown.")] = None,
    junit: Annotated[Path | None, typer.Option(metavar="FILE", help="Also write JUnit XML.")] = None,
    as_json: JsonFlag = False,
    accept: Annotated[bool, typer.Option("--accept", help="Compare nothing: make NEW the baseline in BASE.")] = False,
) -> None:
    """Find regressions between two runs, and the layers to blame."""
    from dse.analysis.regressions.comparison import compare_runs
    from dse.analysis.regressions.measures import parse_thresholds
    from dse.report.regressions import for_machines
    from dse.report.regressions.comparison import comparison_sections
    from dse.report.regressions.markdown import markdown_text
    from dse.report.regressions.output import report_file
    from dse.report.sections import print_sections

    if accept:
        _accept(new, base)
        return
    limits = parse_thresholds(thresholds or ())
    comparison = compare_runs(_side(base, base_compiler, rescore), _side(new, new_compiler, rescore), limits)
    sections = comparison_sections(comparison, top, rescored=rescore)
    if markdown:
        with report_file(markdown) as path:
            path.write_text(markdown_text(sections), "utf-8", "backslashreplace")
    if junit:
        with report_file(junit) as path:
            path.write_bytes(for_machines.junit_xml(comparison))
    if as_json:
        typer.echo(json_text(for_machines.comparison_json(comparison, rescored=rescore)))
    else:
        print_sections(sections)
    raise typer.Exit(ExitStatus.DONE if comparison.passed else ExitStatus.CHECK_FAILED)


def _side(folder: Path, compiler: str | None, rescore: bool) -> SavedRun:
    from dse.analysis.regressions.matching import with_compiler
    from dse.analysis.regressions.saved_run import read_saved_run

    run = with_compiler(read_saved_run(folder), compiler)
    if not rescore:
        return run
    from dse.analysis.regressions.programs import rescored

    return rescored(run)


def _accept(new: Path, base: Path) -> None:
    from dse.analysis.regressions.baseline import accept
    from dse.analysis.regressions.saved_run import read_saved_run
    from dse.report.console import note

    accept(read_saved_run(new), base)
    note(f"{new} is now the baseline in {base}")
