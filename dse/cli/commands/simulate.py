"""ethosu-dse simulate"""

from __future__ import annotations

from argparse import Namespace
from pathlib import Path

from dse.cli.parser import Parser, whole_number
from dse.cli.status import ExitStatus
from dse.cli.target_flags import add_target, target_of
from dse.report.json_output import json_text


def add_arguments(parser: Parser) -> None:
    parser.add_argument("compiled", type=Path, metavar="COMPILED", help="A compiled .tflite, .pte or raw .npz file.")
    parser.add_argument(
        "--against", type=Path, metavar="ORIGINAL", help="Compare with the reference kernels on this model."
    )
    add_target(parser)
    parser.add_argument("--seed", type=whole_number(0), default=0, metavar="N", help="The seed of the random inputs.")
    parser.add_json()


def execute(given: Namespace) -> ExitStatus:
    from dse.firmware.render.simulation import simulation_fields, simulation_text
    from dse.firmware.simulation import read_compiled, recorded_config, simulate_file

    file = read_compiled(given.compiled)
    flags = file.content.flags
    if not given.config and not given.system:
        given.config = recorded_config(file)
    given.system = given.system or flags.get("--system-config")
    given.memory_mode = given.memory_mode or flags.get("--memory-mode")
    target = target_of(given, file.accelerator)
    simulation = simulate_file(file, given.against, target, given.seed)
    print(json_text(simulation_fields(simulation)) if given.json else simulation_text(simulation))
    return ExitStatus.CHECK_FAILED if simulation.verdict.failed else ExitStatus.DONE
