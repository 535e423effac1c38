"""A run of format 1 holds its vela.ini files as they were typed, with spellings that are now refused as ambiguous."""

from __future__ import annotations

import re

_NUMERIC_SETTING = re.compile(r"(?m)^([^=:;#\[\n]*[=:][ \t\"'\u2018\u201c+]*)([\d.][^;#\n]*)")
_RESPELLINGS = (
    (r"(?<![\d._])[1-9]\d{0,2}\.\d{3}(?![\deE])", r"\g<0>0"),  # the point was a decimal point
    (r"b(?=[\s\"'\u2019\u201d]*(?:$|//))", "B"),  # bytes
    (r"m(?= *H *z)", "M"),
    (r"M(?= *s)", "m"),
)


def respelt_ini(text: str) -> str:
    """With each quantity spelt so that it keeps the value that the run gave it."""

    def respelt(setting: re.Match[str]) -> str:
        value = setting[2]
        for pattern, replacement in _RESPELLINGS:
            value = re.sub(pattern, replacement, value)
        return setting[1] + value

    return _NUMERIC_SETTING.sub(respelt, text)
