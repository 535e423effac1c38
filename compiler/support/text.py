"""Text files and names as people save and type them."""

from __future__ import annotations

import math
import re
import unicodedata
from collections.abc import Iterable
from itertools import islice
from pathlib import Path

from compiler.support.errors import MOST_ERRORS_LISTED, InputError, as_one_error

MAX_TEXT_BYTES = 1 << 20
_CHUNK_BYTES = 1 << 20
_MOST_CHOICES_LISTED = 12
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]


def read_bytes(path: Path, limit_bytes: int) -> bytes:
    try:
        with path.open("rb") as file:
            too_large = path.stat().st_size > limit_bytes
            # A pipe has no size, so the reading is bounded as well. One read would allocate the whole limit.
            chunks = islice(iter(lambda: file.read(_CHUNK_BYTES), b""), limit_bytes // _CHUNK_BYTES + 1)
            data = b"" if too_large else b"".join(chunks)
    except (OSError, ValueError) as error:
        raise InputError(f"cannot be read: {getattr(error, 'strerror', None) or error}", path) from None
    if too_large or len(data) > limit_bytes:
        raise InputError(f"is larger than the limit of {limit_bytes:,} bytes", path)
    return data


def decode_text(data: bytes, path: str) -> str:
    """UTF-8, UTF-16 with its byte-order mark, or Windows-1252. Lines end in a line feed, and blanks are plain."""
    text = data.decode() if data.isascii() and b"\0" not in data else _decoded(data)
    if text is None or "\0" in text:
        raise InputError("is not a text file; save it as UTF-8", path)
    text = re.sub(r"\r+\n|\r", "\n", text).rstrip("\x1a").replace("\ufeff", "")
    return re.sub("[\u00a0\u2009\u202f]", " ", text)


def _decoded(data: bytes) -> str | None:
    from charset_normalizer import from_bytes

    # Letter statistics take some short UTF-8 files for Windows-1252. With a sample of one character and no threshold,
    # only the byte-order mark and the validity of the bytes decide.
    match = from_bytes(
        data, cp_isolation=_ENCODINGS, steps=1, chunk_size=1, threshold=math.inf, preemptive_behaviour=False
    ).best()
    return None if match is None else str(match)


def read_text(path: Path) -> str:
    return decode_text(read_bytes(path, MAX_TEXT_BYTES), str(path))


def folded(name: str) -> str:
    """Equal for names that differ only in letter case, or in `-`, `_` and spaces."""
    return re.sub(r"[-_\s]+", "_", unicodedata.normalize("NFKC", name).strip().casefold())


def quoted(text: str) -> str:
    return repr(text if len(text) <= 60 else text[:57] + "...")


def choose(text: str, names: Iterable[str], what: str) -> str:
    """The name that `text` spells. The error gives the nearest one."""
    by_spelling = {folded(name): name for name in names}
    spelling = folded(text)
    if spelling in by_spelling:
        return by_spelling[spelling]
    import difflib

    nearest = difflib.get_close_matches(spelling[:100], by_spelling, n=1, cutoff=0.55)
    hints = [f"did you mean {by_spelling[nearest[0]]}?"] if nearest else []
    if not nearest or len(by_spelling) <= _MOST_CHOICES_LISTED:
        hints.append(f"{'Choose' if nearest else 'choose'} from {', '.join(by_spelling.values())}")
    raise InputError(f"unknown {what} {quoted(text)}; {' '.join(hints)}")


class ErrorList:
    """The faults of some files, to be given all at once: one a line, by file and line."""

    def __init__(self) -> None:
        self._errors: list[InputError] = []

    def add(self, error: InputError) -> None:
        """Raises when there are too many, since each nearest name costs a search."""
        self._errors.append(error)
        if len(self._errors) > MOST_ERRORS_LISTED:
            self.raise_any()

    def raise_any(self) -> None:
        if self._errors:
            raise as_one_error(self._errors)
