"""Quantities with units, read exactly and written briefly."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass
from fractions import Fraction

from compiler.errors import InputError
from compiler.target.text import quoted

_DECIMAL = r"(?:\d+(?:_\d+)*\.?\d*|\.\d+)"
_QUANTITY = re.compile(
    rf"(?P<sign>[-+]?)\s*(?:0x(?P<hex>[0-9a-f]+(?:_[0-9a-f]+)*)|(?P<decimal>{_DECIMAL}(?:e[-+]?\d{{1,2}})?)"
    rf"(?:\s*/\s*(?P<divisor>{_DECIMAL}))?)\s*(?P<unit>[^\d.,]*)",
    re.IGNORECASE | re.ASCII,
)
_LONGEST_QUANTITY = 64
_LARGEST = 10**15
_SMALLEST = Fraction(1, 10**12)
# Far beyond any hardware, but near enough for a count of cycles to fit in 64 bits.
_FASTEST_CLOCK_HZ = 100e9
_LONGEST_DELAY_S = 0.1
MOST_DELAY_CYCLES = _LONGEST_DELAY_S * _FASTEST_CLOCK_HZ

_Units = Mapping[str, int | Fraction]
_PREFIXES = (("k", 1), ("m", 2), ("g", 3))
_SIZES: _Units = {"": 1, "b": 1, "byte": 1, "bytes": 1} | {
    prefix + suffix: 1024**power for prefix, power in _PREFIXES for suffix in ("", "b", "ib", "i")
}
_FREQUENCIES: _Units = {"": 1, "hz": 1, "fps": 1, "/s": 1} | {
    prefix + suffix: 1000**power for prefix, power in _PREFIXES for suffix in ("", "hz")
}
_BANDWIDTHS: _Units = (
    {"": 1, "b/s": 1}
    | {f"{prefix}b/s": 1000**power for prefix, power in _PREFIXES}
    | {f"{prefix}ib/s": 1024**power for prefix, power in _PREFIXES}
    | {f"{prefix}bit/s": Fraction(1000**power, 8) for prefix, power in _PREFIXES}
)
_TIMES: _Units = {
    "s": 1,
    "sec": 1,
    "min": 60,
    "h": 3600,
    "ms": Fraction(1, 10**3),
    "us": Fraction(1, 10**6),
    "\u03bcs": Fraction(1, 10**6),
    "ns": Fraction(1, 10**9),
}
_CYCLES: _Units = {"": 1, "cycle": 1, "cycles": 1}


@dataclass(frozen=True, slots=True, order=True)
class Delay:
    """A latency as it was given: one of the two fields is zero."""

    cycles: float = 0.0
    seconds: float = 0.0

    def in_cycles(self, clock_hz: float) -> float:
        return tidy(self.cycles + self.seconds * clock_hz)

    def __str__(self) -> str:
        return f"{self.seconds * 1e9:.12g} ns" if self.seconds else f"{self.cycles:.12g} cycles"


def tidy(value: float) -> float:
    """Drops rounding noise, so that two routes to one figure compare equal."""
    return float(f"{value:.12g}")


def parse_quantity(text: str, units: _Units, expected: str, *, allow_zero: bool = False) -> Fraction:
    """`units` maps each lower-case unit to its factor. `expected` completes "... is not"."""
    text = text.strip()
    if re.search(r"\d[,' ]\d", text):
        raise InputError(f"{quoted(text)} is ambiguous; write it with no separator, or with a point for decimals")
    match = _QUANTITY.fullmatch(text) if len(text) <= _LONGEST_QUANTITY else None
    unit = match["unit"].casefold().replace(" ", "") if match else ""
    if match is None or unit not in units or Fraction(match["divisor"] or 1) == 0:
        raise InputError(f"{quoted(text)} is not {expected}")
    amount = Fraction(int(match["hex"], 16) if match["hex"] else match["decimal"]) / Fraction(match["divisor"] or 1)
    value = amount * units[unit]
    if (match["sign"] == "-" and value) or (value == 0 and not allow_zero):
        raise InputError(f"{quoted(text)} must be {'zero or more' if allow_zero else 'above zero'}")
    if value > _LARGEST or 0 < value < _SMALLEST:
        raise InputError(f"{quoted(text)} is out of range")
    return value


def _whole(value: Fraction, text: str) -> int:
    if re.fullmatch(r"\+?[1-9]\d{0,2}\.\d{3}", text.strip()):
        raise InputError(f"{quoted(text)} is ambiguous; write a whole number with no separator")
    if value.denominator != 1:
        raise InputError(f"{quoted(text)} is not a whole number")
    return int(value)


def parse_number(text: str, *, allow_zero: bool = False) -> float:
    return float(parse_quantity(text, {"": 1, "%": Fraction(1, 100)}, "a number", allow_zero=allow_zero))


def parse_count(text: str, *, allow_zero: bool = False) -> int:
    return _whole(parse_quantity(text, {"": 1}, "a whole number", allow_zero=allow_zero), text)


def parse_size_bytes(text: str, *, allow_zero: bool = False) -> int:
    """KB and MB are binary, as on datasheets. A fraction of a unit is rounded down to whole bytes."""
    value = parse_quantity(text, _SIZES, "a size, such as 256 KiB or 262144", allow_zero=allow_zero)
    has_prefix = re.search(r"[kmg]", text, re.IGNORECASE) is not None
    return int(value) if has_prefix and value >= 1 else _whole(value, text)


def parse_frequency_hz(text: str) -> float:
    return float(parse_quantity(text, _FREQUENCIES, "a frequency, such as 500 MHz or 500e6"))


def parse_clock_hz(text: str) -> float:
    clock_hz = parse_frequency_hz(text)
    if clock_hz < 10_000:
        raise InputError(f"{quoted(text)} is only {clock_hz:g} Hz; give the unit, as in 500 MHz")
    if clock_hz > _FASTEST_CLOCK_HZ:
        raise InputError(f"{quoted(text)} is out of range; the limit is {format_rate(_FASTEST_CLOCK_HZ, 'Hz')}")
    return clock_hz


def parse_bytes_per_second(text: str) -> float:
    """MB/s is decimal."""
    if re.search(r"[KMG]b(/s|ps)", text):
        raise InputError(f"{quoted(text)} is ambiguous; write MB/s for bytes or Mbit/s for bits")
    rate = float(parse_quantity(re.sub("Bps$", "B/s", text.strip()), _BANDWIDTHS, "a bandwidth, such as 100 MB/s"))
    if rate < 10_000:
        raise InputError(f"{quoted(text)} is only {rate:g} bytes a second; give the unit, as in 100 MB/s")
    return rate


def parse_seconds(text: str, *, allow_zero: bool = False) -> float:
    return float(parse_quantity(text, _TIMES, "a time with its unit, such as 10 ms", allow_zero=allow_zero))


def parse_delay(text: str) -> Delay:
    """A bare number is NPU cycles."""
    if re.search(r"[\d\s.][mun\u03bc]?s$", text.strip().casefold()):
        delay = Delay(seconds=parse_seconds(text, allow_zero=True))
    else:
        delay = Delay(float(parse_quantity(text, _CYCLES, "a latency, such as 64 cycles or 120 ns", allow_zero=True)))
    if delay.in_cycles(_FASTEST_CLOCK_HZ) > MOST_DELAY_CYCLES:
        raise InputError(
            f"{quoted(text)} is out of range; the limit is {_LONGEST_DELAY_S} s, or {MOST_DELAY_CYCLES:g} cycles"
        )
    return delay


def format_size(size_bytes: float) -> str:
    for unit, factor in (("MiB", 1 << 20), ("KiB", 1 << 10)):
        if size_bytes >= factor:
            return (
                f"{size_bytes / factor:.4g} {unit}"
                if size_bytes < 1000 * factor
                else f"{size_bytes / factor:.0f} {unit}"
            )
    return f"{size_bytes:.0f} B"


def format_rate(per_second: float, unit: str) -> str:
    """With a decimal prefix: `unit` is Hz or B/s."""
    for prefix, factor in (("G", 1e9), ("M", 1e6), ("k", 1e3)):
        if per_second >= factor:
            return f"{per_second / factor:.4g} {prefix}{unit}"
    return f"{per_second:.4g} {unit}"
