"""Names, text and numbers as C source. Nothing that a user wrote can become code."""

from __future__ import annotations

import math
import re
import string
from collections.abc import Iterable
from itertools import count

_LONGEST_WORD = 40
_LONGEST_TEXT_BYTES = 1000  # C99 promises strings of 4,095
# Without what could end a string or a comment, begin a trigraph, or continue a line.
_PLAIN = frozenset((string.ascii_letters + string.digits + " !#$%&'()+,-./:;<=>@[]^_{|}~").encode())
_BYTES_A_ROW = 28
_DECIMALS = [f"{value}," for value in range(256)]


def word(text: str, fallback: str) -> str:
    """Letters, digits and single underscores."""
    return re.sub(r"[^A-Za-z0-9]+", "_", text)[:_LONGEST_WORD].strip("_") or fallback


def identifiers(names: Iterable[str], fallback: str) -> list[str]:
    """Distinct, in lower case. Each is only ever the end of an identifier, so it may be a keyword or a number."""
    taken: list[str] = []
    for name in names:
        plain = word(name, fallback).lower()
        taken.append(next(each for n in count(1) if (each := plain + f"_{n}" * (n > 1)) not in taken))
    return taken


def string_literal(text: str) -> str:
    """In ASCII, and safe inside either kind of comment too."""
    data = text.encode(errors="replace")[:_LONGEST_TEXT_BYTES]
    return '"' + "".join(chr(byte) if byte in _PLAIN else f"\\{byte:03o}" for byte in data) + '"'


def float_literal(value: float) -> str:
    """Nine digits give back the same 32 bits."""
    return f"{value:.8e}f" if math.isfinite(value) else "0.0f"


def byte_rows(data: bytes) -> str:
    rows = (data[start : start + _BYTES_A_ROW] for start in range(0, len(data), _BYTES_A_ROW))
    return "\n".join("".join(map(_DECIMALS.__getitem__, row)) for row in rows)
