"""ethosu-dse size"""

from __future__ import annotations

from argparse import Namespace
from contextlib import AbstractContextManager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from dse.cli.commands.run import add_means, status_of
from dse.cli.decision_flags import add_amendments, add_no_vela, amendments_of
from dse.cli.memory_flags import add_memories, memory_settings
from dse.cli.parser import Parser
from dse.cli.status import ExitStatus
from dse.cli.target_flags import add_chip_files, add_config
from dse.report.console import note

if TYPE_CHECKING:
    from dse.runs.run import Run
    from dse.spec.sweep import Spec

# By the name of the axis: its flags, and what its values are.
_AXES = {
    "chip": (("--chip",), "NAME|all"),
    "accelerator": (("--accelerator-config", "--accelerator"), "NAME"),
    "system": (("--system-config", "--system"), "NAME"),
    "memory_mode": (("--memory-mode",), "NAME"),
    "clock": (("--clock",), "RATE"),
    "flash_bandwidth": (("--flash-bandwidth",), "RATE"),
}


def add_arguments(parser: Parser) -> None:
    parser.add_argument(
        "sources", nargs="+", metavar="RUN|SPEC|MODEL", help="A run's folder, a spec, or models or zoo:NAMEs."
    )
    add_amendments(parser)
    parser.add_json()
    for axis, (flags, metavar) in _AXES.items():
        parser.add_repeatable(*flags, dest=axis, metavar=metavar, help="For bare models: a value to try.")
    add_chip_files(parser)
    add_config(parser)
    parser.add_argument("--sram-reserve", metavar="SIZE", help="For bare models: SRAM kept for the application.")
    add_memories(parser)
    parser.add_argument("--out", type=Path, metavar="DIR", help="A new run's folder. Default: results/NAME.")
    add_no_vela(parser)
    add_means(parser)


def execute(given: Namespace) -> ExitStatus:
    from dse.spec.paths import file_name_for
    from dse.sweep.render.progress import ProgressDisplay
    from dse.sweep.runner import RunOptions
    from dse.sweep.sources import run_of_sources, swept

    def sweep(spec: Spec) -> AbstractContextManager[Run]:
        folder = given.out or Path("results") / file_name_for(spec.name)
        run_options = RunOptions(jobs=given.jobs, use_cache=not given.no_cache)
        return swept(spec, folder, run_options, given.command_line, ProgressDisplay(spec))

    space = _filled(**{axis: getattr(given, axis) for axis in _AXES})
    settings = _filled(space=space, chips=given.chips, config=given.config, sram_reserve=given.sram_reserve)
    amendments = amendments_of(given)
    with run_of_sources(given.sources, memory_settings(given, settings), amendments, sweep) as run:
        if run.amended_by:
            note("the run keeps its own requirements, so give `explain` and `export` the same flags")
        return _answer(run, given)


def _filled(**values: Any) -> dict[str, Any]:
    return {key: value for key, value in values.items() if value}


def _answer(run: Run, given: Namespace) -> ExitStatus:
    from dse.report.json_output import json_text
    from dse.runs.with_vela import with_vela
    from dse.sizing.decision import size_run
    from dse.sizing.render.decision import print_sizing
    from dse.sizing.render.documents import sizing_document
    from dse.sizing.render.with_vela import vela_document, vela_sections

    is_fault = status_of(run) is ExitStatus.FAULT
    sizing = size_run(run)
    choice = sizing.choice
    vela = with_vela(run, choice, use_cache=not given.no_cache) if choice and not given.no_vela else None
    if given.json:
        print(json_text({**sizing_document(run, sizing), "with_vela": vela_document(run.spec, vela)}))
    else:
        print_sizing(run, sizing, vela_sections(choice, run.spec, vela) if choice else [])
    return ExitStatus.FAULT if is_fault else ExitStatus.DONE if sizing.choice else ExitStatus.CHECK_FAILED
