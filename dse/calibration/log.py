"""Reads the serial log of a probe or a self-test, however a terminal saved it.

Each of its lines ends in a CRC, so whatever surrounds the line is dropped, and damage cannot pass for a number.
"""

from __future__ import annotations

import re
import zlib
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from statistics import median_low
from typing import NamedTuple

from compiler.support.errors import InputError
from compiler.support.quick_classes import dataclass, replace
from compiler.support.text import choose, decode_text, read_bytes
from compiler.target.accelerator import Accelerator, accelerator_named
from compiler.target.hardware import MemoryMode
from dse.calibration.program_names import checked_use

_MOST_BYTES = 64 << 20
_FORMAT = 1
_START = re.compile(r"ethosu-dse/(\d{1,4}) ")
_RECORD = re.compile(r"(ethosu-dse/\d+ (\w+)((?: \w+=\S*)*?)) crc=([0-9a-f]{8})")
# Colours and cursor movements, also as `cat -v` and some editors spell them; then other control characters.
_TERMINAL_CODES = re.compile(r"(?:\x1b|\^\[|\u241b)\[[0-?]*[ -/]*[@-~]|[\x00-\x08\x0b-\x1f\x7f]")
_MOST_WRAPS = 8  # of one line


class Result(NamedTuple):
    line: int
    program: str
    digest: str  # how the SHA-256 of its file begins
    causes: tuple[str, ...]  # of its failure
    active_cycles: int
    total_cycles: int  # with the driver's and the CPU operators' time
    estimated_cycles: int


@dataclass(frozen=True, slots=True, kw_only=True)
class Log:
    path: Path
    accelerator: Accelerator
    system: str
    mode: MemoryMode
    results: tuple[Result, ...]
    notes: tuple[str, ...] = ()


class _Record(NamedTuple):
    line: int
    kind: str  # empty if the line is damaged
    fields: dict[str, str]


def read_capture(path: Path) -> bytes:
    return read_bytes(path, _MOST_BYTES)


def is_log(data: bytes) -> bool:
    return b"ethosu-dse/" in data.replace(b"\0", b"")


def read_log(data: bytes, path: Path) -> Log:
    """Of the firmware that ran last. Over several boots, a program has its median time, and fails if it ever did."""
    boots = _boots(_records(_text(data, path), path))
    if not boots:
        raise InputError("has no line of a probe or a self-test", path)
    logs, errors = [], []
    for boot in boots:
        try:
            logs.append(_log(boot, path))
        except InputError as error:
            errors.append(error)
    if not logs:
        raise errors[-1]
    same = [log for log in logs if _identity(log) == _identity(logs[-1])]
    notes = [f"left out the boot that breaks off at line {error.line}: {error.cause}" for error in errors]
    notes += [f"left out other firmware, up to line {log.results[-1].line}" for log in logs if log not in same]
    results = tuple(map(_merged, zip(*(log.results for log in same), strict=True)))
    return replace(logs[-1], results=results, notes=tuple(notes))


def _text(data: bytes, path: Path) -> str:
    """Our lines are ASCII, and a board that resets sends bytes that are no text at all."""
    with suppress(InputError):
        if _START.search(text := decode_text(data, str(path))):
            return text
    return re.sub(r"\r+\n|\r", "\n", data.replace(b"\0", b"").decode("ascii", "replace"))


def _records(text: str, path: Path) -> Iterator[_Record]:
    lines = [_TERMINAL_CODES.sub("", line) for line in text.split("\n")]
    for index, line in enumerate(lines):
        for start in _START.finditer(line):
            if (found := _whole(line[start.start() :], lines[index + 1 : index + 1 + _MOST_WRAPS])) is None:
                yield _Record(index + 1, "", {})
            elif int(start[1]) != _FORMAT:
                raise InputError("is from the firmware of a later release of ethosu-dse; upgrade", path, index + 1)
            else:
                yield _Record(index + 1, found[2], dict(word.split("=", 1) for word in found[3].split()))


def _whole(start: str, following: Sequence[str]) -> re.Match[str] | None:
    """A terminal may wrap a line, and drop a space where it does."""
    texts = [start]
    for more in (*following, ""):
        for text in texts:
            found = _RECORD.match(" ".join(text.split()))
            if found and zlib.crc32(found[1].encode()) == int(found[4], 16):
                return found
        if _START.search(more):
            break
        texts = [text + gap + more for text in texts for gap in ("", " ")]
    return None


def _boots(records: Iterator[_Record]) -> list[list[_Record]]:
    """A capture may begin after the board did."""
    boots: list[list[_Record]] = []
    for record in records:
        if not boots or record.kind == "begin" or boots[-1][-1].kind == "end":
            boots.append([])
        boots[-1].append(record)
    return boots


def _log(boot: Sequence[_Record], path: Path) -> Log:
    """The results say all that is needed, so other lines may be lost."""
    records = [record for record in boot if record.kind == "result"]
    places = [record.fields.get("n") for record in records]
    if not records or places != [f"{number + 1}/{len(records)}" for number in range(len(records))]:
        raise _why_incomplete(boot, path)
    record = records[0]
    try:
        return Log(
            path=path,
            accelerator=accelerator_named(record.fields["npu"]),
            system=record.fields["system"],
            mode=MemoryMode(choose(record.fields["mode"], MemoryMode, "memory mode")),
            results=tuple(map(_result, records)),
        )
    except (KeyError, ValueError) as error:
        cause = error.cause if isinstance(error, InputError) else "is no line that ethosu-dse's firmware prints"
        raise InputError(cause, path, record.line) from None


def _result(record: _Record) -> Result:
    fields = record.fields
    causes = () if fields["status"] == "pass" else tuple(fields["cause"].split(","))
    counts = (int(fields[key]) for key in ("cycles", "total", "estimated"))
    return Result(record.line, fields["program"], fields["id"], causes, *counts)


def _why_incomplete(boot: Sequence[_Record], path: Path) -> InputError:
    last, results = boot[-1], [record for record in boot if record.kind == "result"]
    if last.kind == "running":
        cause = f"the log is cut off, or the board hung, while {last.fields.get('program')} ran; capture it to its end"
        if use := checked_use(last.fields.get("program", "")):
            cause += f". If it stops there again, make the probe with --without {use}"
        return InputError(cause, path, last.line)
    if not last.kind:
        return InputError("the log is cut off or damaged in this line; capture it again, to its end", path, last.line)
    running = max((record.line for record in boot if record.kind in ("begin", "running")), default=0)
    if damaged := [record.line for record in boot if not record.kind and record.line > running]:
        return InputError("this line is damaged, for its crc does not match; capture the log again", path, damaged[-1])
    for number, record in enumerate(results, 1):
        if not record.fields.get("n", "").startswith(f"{number}/"):
            return InputError(f"the result of program {number} is missing before this line", path, record.line)
    missing = f"the result of program {len(results) + 1}"
    if last.kind == "end":
        return InputError(f"{missing} is missing before this line", path, last.line)
    return InputError(f"the log is cut off after this line, before {missing}; capture it to its end", path, last.line)


def _identity(log: Log) -> object:
    return log.accelerator, log.mode, [result.digest for result in log.results]


def _merged(results: Sequence[Result]) -> Result:
    failed = [result for result in results if result.causes]
    return (failed or results)[-1]._replace(
        active_cycles=median_low(result.active_cycles for result in results),
        total_cycles=median_low(result.total_cycles for result in results),
    )
