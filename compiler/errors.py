"""The errors that callers may catch. Any other exception is a fault of ours."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from os import PathLike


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
