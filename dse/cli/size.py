"""ethosu-dse size"""

from __future__ import annotations

from contextlib import AbstractContextManager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from dse.cli.decision_flags import ConstraintsFlag, DeadlinesFlag, RatesFlag, TechnologyFlag, WeightsFlag
from dse.cli.run import JobsFlag, NoCacheFlag, status_of
from dse.cli.status import ExitStatus
from dse.cli.target_flags import ConfigFlag, JsonFlag
from dse.report.console import note

if TYPE_CHECKING:
    from dse.analysis.run import Run
    from dse.spec.sweep import Spec


def _axis(*flags: str, metavar: str) -> Any:
    return typer.Option(*flags, metavar=metavar, help="For bare models: a value to try. Repeatable.")


def size(
    context: typer.Context,
    sources: Annotated[
        list[str], typer.Argument(metavar="RUN|SPEC|MODEL...", help="A run's folder, a spec, or models or zoo:NAMEs.")
    ],
    deadlines: DeadlinesFlag = None,
    rates: RatesFlag = None,
    constraints: ConstraintsFlag = None,
    weights: WeightsFlag = None,
    technology: TechnologyFlag = None,
    as_json: JsonFlag = False,
    accelerator: Annotated[list[str] | None, _axis("--accelerator-config", "--accelerator", metavar="NAME")] = None,
    system: Annotated[list[str] | None, _axis("--system-config", "--system", metavar="NAME")] = None,
    memory_mode: Annotated[list[str] | None, _axis("--memory-mode", metavar="NAME")] = None,
    clock: Annotated[list[str] | None, _axis("--clock", metavar="RATE")] = None,
    flash_bandwidth: Annotated[list[str] | None, _axis("--flash-bandwidth", metavar="RATE")] = None,
    config: ConfigFlag = None,
    sram_reserve: Annotated[
        str | None, typer.Option(metavar="SIZE", help="For bare models: SRAM kept for the runtime and stack.")
    ] = None,
    out: Annotated[Path | None, typer.Option(metavar="DIR", help="A new run's folder. Default: results/NAME.")] = None,
    jobs: JobsFlag = None,
    no_cache: NoCacheFlag = False,
) -> None:
    """Name the cheapest design that meets the requirements, and why."""
    from dse.report.progress import ProgressDisplay
    from dse.report.sources import run_of_sources, swept
    from dse.search.sweep import Means
    from dse.spec.amend import Amendments
    from dse.spec.paths import file_name_for

    def sweep(spec: Spec) -> AbstractContextManager[Run]:
        folder = out or Path("results") / file_name_for(spec.name)
        return swept(spec, folder, Means(jobs=jobs, use_cache=not no_cache), context.obj, ProgressDisplay(spec))

    space = _given(
        accelerator=accelerator, system=system, memory_mode=memory_mode, clock=clock, flash_bandwidth=flash_bandwidth
    )
    settings = _given(space=space, config=config, sram_reserve=sram_reserve)
    amendments = Amendments(
        deadlines=deadlines or (),
        rates=rates or (),
        constraints=constraints or (),
        weights=weights or (),
        technology=technology,
    )
    with run_of_sources(sources, settings, amendments, sweep) as run:
        if amendments != Amendments() and Path(sources[0]).is_dir():
            note("the run keeps its own requirements, which `explain` and `export` go by; give them the design's id")
        raise typer.Exit(_answer(run, as_json))


def _given(**values: Any) -> dict[str, Any]:
    return {key: value for key, value in values.items() if value}


def _answer(run: Run, as_json: bool) -> ExitStatus:
    from dse.analysis.decision.sizing import size_run
    from dse.report.decision.documents import sizing_document
    from dse.report.decision.sizing import print_sizing
    from dse.report.json_output import json_text

    is_fault = status_of(run) is ExitStatus.FAULT
    sizing = size_run(run)
    if as_json:
        typer.echo(json_text(sizing_document(run, sizing)))
    else:
        print_sizing(run, sizing)
    return ExitStatus.FAULT if is_fault else ExitStatus.DONE if sizing.choice else ExitStatus.CHECK_FAILED
