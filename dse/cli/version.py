"""The program's name, and `--version`."""

from dse.cli.status import ExitStatus

PROGRAM = "ethosu-dse"


def print_version() -> ExitStatus:
    from importlib.metadata import version

    print(PROGRAM, version(PROGRAM))
    return ExitStatus.DONE
