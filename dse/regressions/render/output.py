"""Where a report may be written: a new or empty file, or over an earlier report of the same kind."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from itertools import combinations
from pathlib import Path
from typing import NamedTuple

from compiler.support.errors import InputError
from dse.engine.atomic import replacing
from dse.runs.schema.store import MANIFEST_NAME, STORE_NAME

_END_BYTES = 1 << 14


class ReportKind(NamedTuple):
    """A report is known by both its ends, so that one to which a user has added text is left alone."""

    writer: str
    start: bytes  # regular expressions
    end: bytes


_VERDICT = rb"### Verdict\n\n(No regression\.|[\d,]+ points? regressed: .*)\n(\n[\d,]+ milder cases? not shown\.\n)?"
_RUNS = rb"### Runs\n\n- base: .*\n- new: .*\n"
# A report of an earlier release has the verdict last.
MARKDOWN = ReportKind(
    "compare --markdown",
    rb"%s|%s|### \d+ compilers against " % (_VERDICT, _RUNS),
    rb"(%s|%s|### Versions\n\n(- .*\n)+- run: .*\n)" % (_RUNS, _VERDICT),
)
HISTORY_MARKDOWN = ReportKind(
    "history --markdown", rb"### Findings\n\n", rb"\n\nFrom ethosu-dse history, over [\d,]+ runs?\.\n"
)
JUNIT = ReportKind(
    "compare --junit",
    rb'<\?xml [^>]*>\n<testsuites ([^>]*)><testsuite \1 name="ethosu-dse compare"',
    rb"</testsuite></testsuites>",
)
HISTORY_PAGE = ReportKind(
    "history --html",
    rb'<!DOCTYPE html>\n(.*\n){5}<link rel="icon" href="data:,">\n<title>History of [\d,]+ runs?</title>',
    rb"\.map\(draw\)\);\n\}\);\n</script>\n</body>\n</html>\n?",
)


def check_replaceable(path: Path, kind: ReportKind) -> None:
    if path.name in (MANIFEST_NAME, STORE_NAME) or path.suffix == ".csv":
        raise InputError("is named like a run's own file; choose another name for the report", path)
    if path.is_dir() or (path.is_file() and path.stat().st_size and not _is_report(path, kind)):
        raise InputError(f"exists, and `{kind.writer}` did not write it; name another file", path)


def check_reports(reports: Mapping[ReportKind, Path | None]) -> None:
    """All are checked before any is written."""
    named = {kind: path for kind, path in reports.items() if path}
    for (kind, path), (other_kind, other) in combinations(named.items(), 2):
        if path.resolve() == other.resolve():
            raise InputError(f"is named for both {kind.writer.split()[-1]} and {other_kind.writer.split()[-1]}", other)
    for kind, path in named.items():
        check_replaceable(path, kind)


def _is_report(path: Path, kind: ReportKind) -> bool:
    with path.open("rb") as file:
        start = file.read(_END_BYTES).replace(b"\r\n", b"\n")
        file.seek(max(path.stat().st_size - _END_BYTES, 0))
        end = file.read().replace(b"\r\n", b"\n")
    return bool(re.match(kind.start, start) and re.search(kind.end + rb"\Z", end))


@contextmanager
def report_file(path: Path, kind: ReportKind) -> Iterator[Path]:
    """Gives the path to write to."""
    check_replaceable(path, kind)
    if path.exists() and not path.is_file():
        yield path  # such as standard output, which cannot be replaced
        return
    path.parent.mkdir(parents=True, exist_ok=True)
    with replacing(path.resolve()) as temporary:
        yield temporary
