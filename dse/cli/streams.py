"""Standard streams whose reader may leave, as `head` does, without cutting the command's work short."""

from __future__ import annotations

import errno
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from typing import Any, TextIO, cast

_READER_LEFT = (errno.EPIPE, errno.EINVAL) if sys.platform == "win32" else (errno.EPIPE,)


class _Outlet:
    def __init__(self, stream: TextIO) -> None:
        self._stream = stream

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)

    def write(self, text: str) -> int:
        with self._even_if_the_reader_left():
            self._stream.write(text)
        return len(text)

    def flush(self) -> None:
        with self._even_if_the_reader_left():
            self._stream.flush()

    @contextmanager
    def _even_if_the_reader_left(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            if error.errno not in _READER_LEFT:
                raise
            with open(os.devnull, "wb") as nowhere:  # noqa: PTH123 (a device)
                os.dup2(nowhere.fileno(), self._stream.fileno())  # Python flushes once more at exit


@contextmanager
def outliving_readers() -> Iterator[None]:
    with redirect_stdout(cast(TextIO, _Outlet(sys.stdout))), redirect_stderr(cast(TextIO, _Outlet(sys.stderr))):
        yield
