"""The errors that callers may catch. Any other exception is a fault of ours."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from os import PathLike

MOST_ERRORS_LISTED = 40


class InputError(ValueError):
    """Something that the user handed in is wrong. The message names the file, the line and the cause."""

    def __init__(self, cause: str, path: str | PathLike[str] | None = None, line: int | None = None) -> None:
        super().__init__(cause, path, line)
        self.cause = cause
        self.path = None if path is None else str(path)
        self.line = line

    def __str__(self) -> str:
        place = ":".join(str(part) for part in (self.path, self.line) if part is not None)
        return f"{place}: {self.cause}" if place else self.cause


class InvalidTargetError(InputError):
    """Each setting is valid, but no such hardware exists, such as an arena in flash."""


class StreamError(InputError):
    """A command stream is damaged, or uses a command that we do not know."""


@contextmanager
def blamed_on(path: str | PathLike[str] | None) -> Iterator[None]:
    """An InputError of the block is raised again, with `path` as its place."""
    try:
        yield
    except InputError as error:
        raise InputError(error.cause, path) from None


def as_one_error(errors: Sequence[InputError]) -> InputError:
    """One a line, by file and line."""
    paths = {path: place for place, path in enumerate(dict.fromkeys(error.path for error in errors))}
    first, *others = sorted({str(e): e for e in errors}.values(), key=lambda e: (paths[e.path], e.line or 0))
    lines = [first.cause, *map(str, others)]
    more = [f"and more; only {MOST_ERRORS_LISTED} are listed"] * (len(lines) > MOST_ERRORS_LISTED)
    return InputError("\n".join(lines[:MOST_ERRORS_LISTED] + more), first.path, first.line)
