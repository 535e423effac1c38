"""The flags of Vela that `compile` has no use for: accepted with a note if they change no file, and else refused."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from compiler.support.errors import InputError
from dse.cli.parser import unknown_flag
from dse.report.console import note

_ONLY_PRINT = (
    *("--verbose-config", "--verbose-graph", "--verbose-quantization", "--verbose-packing", "--verbose-tensor-purpose"),
    *("--verbose-tensor-format", "--verbose-schedule", "--verbose-allocation", "--verbose-high-level-command-stream"),
    *("--verbose-register-command-stream", "--verbose-operators", "--verbose-weights", "--verbose-cycle-estimate"),
    *("--verbose-progress", "--timing", "--show-subgraph-io-summary"),
)
_IGNORED = {
    **dict.fromkeys(_ONLY_PRINT, "it only makes Vela print more"),
    **dict.fromkeys(("--debug-force-regor", "--debug-force-legacy-core"), "it chooses one of Vela's two cores"),
    "--recursion-limit": "it sets a limit inside Vela",
    "--hillclimb-max-iterations": "it sets a limit inside Vela",
}
_REFUSED = {
    "--experimental-softmax-int16-neg-exp-range": "softmax always matches the reference kernel",
    **dict.fromkeys(("--list-config-files", "--list-configs"), "use `ethosu-dse list systems [--config FILE]`"),
    "--api-version": "Vela's Python interface is not provided; use --version",
}
_SECOND_SPELLINGS = ("--accelerator", "--system", "--optimize")  # ours, which must not make `--opt` unclear
_WITH_A_VALUE = ("--recursion-limit", "--hillclimb-max-iterations")


def without_unused_flags(own_flags: Sequence[str], arguments: Sequence[str]) -> list[str]:
    """With a note on each that is left out. A flag may be cut short, as long as it is clear which one is meant."""
    kept, rest = [], iter(arguments)
    for argument in rest:
        if argument == "--" or not argument.startswith("--"):
            kept += [argument, *rest] if argument == "--" else [argument]
            continue
        start, equals, value = argument.partition("=")
        flag = _completed(start, [*own_flags, *_IGNORED, *_REFUSED])
        if flag in own_flags:
            kept.append(flag + equals + value)
        else:
            note(_note_on(flag, value if equals else None, rest))
    return kept


def _completed(start: str, flags: Sequence[str]) -> str:
    if start in flags:
        return start
    matches = [flag for flag in flags if flag.startswith(start) and flag not in _SECOND_SPELLINGS]
    if len(matches) > 1:
        raise InputError(f"{start} could be {' or '.join(matches)}")
    if not matches:
        raise InputError(unknown_flag(start, flags))
    return matches[0]


def _note_on(flag: str, value: str | None, rest: Iterator[str]) -> str:
    if flag in _REFUSED:
        raise InputError(f"{flag} is not supported: {_REFUSED[flag]}")
    if flag in _WITH_A_VALUE and value is None:
        next(rest, "")
    return f"{flag} is ignored: {_IGNORED[flag]}"
