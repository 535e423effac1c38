"""ethosu-dse fit"""

from __future__ import annotations

from argparse import Namespace
from typing import TYPE_CHECKING

from compiler.support.errors import InputError
from compiler.support.text import choose, quoted
from dse.cli.commands.run import add_means, status_of
from dse.cli.decision_flags import add_amendments, amendments_of
from dse.cli.parser import Parser
from dse.cli.status import ExitStatus
from dse.cli.target_flags import add_chip_files, add_config

if TYPE_CHECKING:
    from dse.spec.sweep import Spec
    from dse.sweep.largest import Trial

_MAXIMISED = ("input_size", "width")
_PARAMETERS = (*_MAXIMISED, "layers", "heads", "patch", "sparsity", "seed")


def add_arguments(parser: Parser) -> None:
    parser.add_argument("model", metavar="zoo:NAME", help="The family of networks; `list zoo` names them.")
    parser.add_repeatable("--chip", required=True, metavar="NAME", help="Of several, the best counts.")
    parser.add_argument(
        "--maximise", "--maximize", default="input_size", metavar="|".join(_MAXIMISED), help="Default: input_size."
    )
    for name in _PARAMETERS:
        parser.add_argument(f"--{name.replace('_', '-')}", metavar="NUMBER", help="Holds this parameter of the model.")
    add_amendments(parser)
    parser.add_json()
    add_chip_files(parser)
    add_config(parser)
    parser.add_argument("--sram-reserve", metavar="SIZE", help="SRAM kept for the application.")
    add_means(parser)


def execute(given: Namespace) -> ExitStatus:
    from dse.report.json_output import json_text
    from dse.report.sections import print_sections
    from dse.sweep.largest import largest_network, trial_of
    from dse.sweep.render.largest import fit_document, fit_sections
    from dse.sweep.runner import RunOptions
    from dse.sweep.sources import swept
    from dse.sweep.watcher import Watcher

    parameter = choose(given.maximise, _MAXIMISED, "--maximise")
    spec = _spec(given, parameter)
    # One chip is one compilation at a time, for which a worker process would only have to start.
    jobs = 0 if given.jobs is None and len(spec.space["chip"]) == 1 else given.jobs
    statuses = set()

    def evaluate(varied: Spec) -> Trial:
        with swept(varied, None, RunOptions(jobs=jobs, use_cache=not given.no_cache), (), Watcher()) as run:
            statuses.add(status_of(run))
            return trial_of(run)

    fit = largest_network(spec, parameter, evaluate)
    if given.json:
        print(json_text(fit_document(fit)))
    else:
        print_sections(fit_sections(fit))
    return (
        ExitStatus.FAULT if ExitStatus.FAULT in statuses else ExitStatus.DONE if fit.best else ExitStatus.CHECK_FAILED
    )


def _spec(given: Namespace, maximised: str) -> Spec:
    from dse.spec.sweep import ZOO_PREFIX
    from dse.sweep.sources import spec_of_flags

    if not given.model.casefold().startswith(ZOO_PREFIX):
        raise InputError(f"{quoted(given.model)} has one size only; give zoo:NAME, or use `size --chip`")
    held = {name: value for name in _PARAMETERS if (value := getattr(given, name)) is not None}
    if maximised in held:
        raise InputError(f"{maximised} cannot be both held and maximised")
    settings = {"chips": given.chips, "config": given.config, "sram_reserve": given.sram_reserve}
    document = {"workloads": [{"model": given.model, **held}], "space": {"chip": given.chip}}
    return amendments_of(given).apply(
        spec_of_flags(document | {key: value for key, value in settings.items() if value})
    )
