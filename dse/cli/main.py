"""The command registry, and the one place where errors become exit statuses.

A command's module has `add_arguments` and `execute`. Only the chosen one is imported, and it imports heavy packages
inside its functions, so that `--help` answers at once.
"""

from __future__ import annotations

import gc
import io
import os
import signal
import sys
from collections.abc import Sequence
from importlib import import_module

from compiler.support.errors import InputError
from dse.cli.parser import Parser
from dse.cli.status import ExitStatus
from dse.cli.streams import outliving_readers
from dse.cli.version import PROGRAM, print_version
from dse.report.console import note

COLLECT_EVERY_OBJECTS = 400_000

# In the order of the help text: each command's module, and what it does.
_COMMANDS = {
    "run": ("run", "Run or resume a sweep."),
    "init": ("init", "Write a commented sweeps/u55.yaml that runs as it is."),
    "size": ("size", "Name the cheapest design that meets the requirements, and why."),
    "fit": ("fit", "Find the largest zoo network that a chip runs on time."),
    "explain": ("explain", "Show one design layer by layer, with its SRAM floor."),
    "report": ("report", "Rank and draw a run again, compiling nothing."),
    "export": ("export", "Write a design's compiled models, checked, with its ini."),
    "compare": ("compare", "Find regressions between two runs, and the layers to blame."),
    "history": ("history", "Show the trend over many runs, with its steps and slow drifts."),
    "compile": ("compile", "Compile one model, with Vela's flags and file names."),
    "list": ("listing", "List the chips, accelerators, systems, memory modes and zoo models."),
    "probe": ("probe", "Write firmware that checks and times your own board."),
    "calibrate": ("calibrate", "Fit a system to your board's serial log, or to measured cycles."),
    "simulate": ("simulate", "Run, check and time a compiled Ethos-U model."),
}
_HELP = "\n".join(
    [
        f"usage: {PROGRAM} COMMAND [ARGUMENTS]\n",
        "Explore Arm Ethos-U designs: MACs, memories and SRAM against latency.\n",
        *(f"  {name:11}{summary}" for name, (_, summary) in _COMMANDS.items()),
        f"\n`{PROGRAM} COMMAND --help` lists its arguments; `--version` prints the version.",
    ]
)


def _dispatch(arguments: Sequence[str]) -> ExitStatus:
    if not arguments:
        print(_HELP, file=sys.stderr)
        return ExitStatus.BAD_INPUT
    name, *rest = arguments
    if name in ("-h", "--help"):
        print(_HELP)
        return ExitStatus.DONE
    if name == "--version":
        return print_version()
    if name not in _COMMANDS:
        from compiler.support.text import choose

        name = choose(name, _COMMANDS, "command")
    module_name, summary = _COMMANDS[name]
    command, parser = import_module(f"dse.cli.commands.{module_name}"), Parser(f"{PROGRAM} {name}", summary)
    command.add_arguments(parser)
    parser.set_defaults(command_line=[PROGRAM, *arguments])
    status: ExitStatus = command.execute(parser.parse(rest))
    return status


def run_command(arguments: Sequence[str]) -> int:
    """The exit status."""
    with outliving_readers():
        return _status_of(arguments)


def _status_of(arguments: Sequence[str]) -> int:
    try:
        status = _dispatch(arguments)
        sys.stdout.flush()
        return status
    except SystemExit as stop:  # after a command's help
        return int(stop.code or 0)
    except KeyboardInterrupt:
        return ExitStatus.INTERRUPTED
    except InputError as error:
        for line in str(error).splitlines():
            note(line, "error")
        return ExitStatus.BAD_INPUT
    except OSError as error:
        note(f"{error.filename}: {error.strerror}" if error.filename else str(error), "error")
        return ExitStatus.BAD_INPUT
    except Exception:
        import traceback

        traceback.print_exc()
        note("this is a fault of ethosu-dse; please report it with the text above", "error")
        return ExitStatus.FAULT


def main() -> None:
    # The arrays are small and the work is shared among processes, so threads in BLAS would only fight.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace", line_buffering=True)
    # A batch system ends a job this way, and it should leave a report as Ctrl-C does.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    # A short command would spend a tenth of its time collecting: while it imports, and again on its way out.
    gc.set_threshold(COLLECT_EVERY_OBJECTS)
    status = run_command(sys.argv[1:])
    gc.freeze()
    sys.exit(status)
