"""Quantities with units, read exactly and written briefly."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from fractions import Fraction

from compiler.support import spellings
from compiler.support.errors import InputError
from compiler.support.spellings import Spellings
from compiler.support.text import quoted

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
_LIKE_THOUSANDS = re.compile(r"[1-9]\d{0,2}\.\d{3}")
_LEAST_UNMISTAKABLE = 10_000  # nobody writes so many KiB or MHz, so a bare number from here on lacks no unit
_NEIGHBOURLY_RATIO = 8  # a bare number this near to the other values is plainly meant as it stands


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


def parse_quantity(text: str, kind: Spellings, expected: str, *, allow_zero: bool = False) -> Fraction:
    """`expected` completes "... is not"."""
    text = _plain(text)
    if re.search(r"\d[,'\u2019 ]\d|\.\d{3}\.\d", text):
        raise InputError(f"{quoted(text)} is ambiguous; write it with no separator, or with a point for decimals")
    match = _QUANTITY.fullmatch(text) if len(text) <= _LONGEST_QUANTITY else None
    factor = _factor(text, match["unit"].replace(" ", ""), kind) if match else None
    if match is None or factor is None or Fraction(match["divisor"] or 1) == 0:
        raise InputError(f"{quoted(text)} is not {expected}")
    for number in filter(None, (match["decimal"], match["divisor"])):
        _refuse_thousands_point(text, number, factor, kind)
    amount = Fraction(int(match["hex"], 16) if match["hex"] else match["decimal"]) / Fraction(match["divisor"] or 1)
    value = amount * factor
    if (match["sign"] == "-" and value) or (value == 0 and not allow_zero):
        raise InputError(f"{quoted(text)} must be {'zero or more' if allow_zero else 'above zero'}")
    if value > _LARGEST or 0 < value < _SMALLEST:
        raise InputError(f"{quoted(text)} is out of range")
    return value


def _plain(text: str) -> str:
    """With every kind of blank as a space."""
    return re.sub(r"\s", " ", text).strip()


def _factor(text: str, unit: str, kind: Spellings) -> int | Fraction | None:
    if unit in kind.cased_factors:
        return kind.cased_factors[unit]
    for pattern, advice in kind.doubts.items():
        if re.fullmatch(pattern, unit):
            raise InputError(f"{quoted(text)} is ambiguous; {advice}")
    return kind.factors.get(unit.casefold())


def _refuse_thousands_point(text: str, number: str, factor: int | Fraction, kind: Spellings) -> None:
    """Much of the world writes a thousand as 1.000."""
    if not _LIKE_THOUSANDS.fullmatch(number) or Fraction(number) * 1000 * factor > kind.most_plausible:
        return
    # 27.375 KiB is a whole number of bytes, which is no accident.
    is_exact_size = kind is spellings.SIZE and (Fraction(number) * factor).denominator == 1
    if number.endswith("0") or not (kind.has_fine_values or is_exact_size):
        decimal = number.rstrip("0").rstrip(".") if number.endswith("0") else number + "0"
        raise InputError(
            f"{quoted(text)} is ambiguous; write {number.replace('.', '')} if the point separates thousands,"
            f" or {decimal} if it does not"
        )


def refuse_missing_units(texts: Sequence[str], parse: Callable[[str], object]) -> None:
    """Whoever writes `32, 64, 128 KiB` means the unit for all three. `parse` must accept each of the texts."""
    found = [(text, match) for text in texts if (match := _QUANTITY.search(_plain(text)))]
    with_unit = [(text, match["unit"]) for text, match in found if match["unit"]]
    if not with_unit:
        return
    examples = {unit: text for text, unit in with_unit}
    sizes = [value for text, _ in with_unit if isinstance(value := parse(text), int | float) and value]
    least, most = min(sizes, default=0) / _NEIGHBOURLY_RATIO, max(sizes, default=0) * _NEIGHBOURLY_RATIO
    for text, match in found:
        if match["unit"] or match["hex"] or float(match["decimal"]) >= _LEAST_UNMISTAKABLE:
            continue
        value = parse(text)
        if isinstance(value, int | float) and (value < 1 or least <= value <= most):
            continue
        for unit, other in examples.items():
            if _parsed_or(value, parse, f"{text} {unit}") != value:
                raise InputError(f"{quoted(text)} is ambiguous beside {quoted(other)}; give every value its unit")


def _parsed_or(default: object, parse: Callable[[str], object], text: str) -> object:
    with suppress(InputError):
        return parse(text)
    return default


def _whole(value: Fraction, text: str) -> int:
    if value.denominator != 1:
        raise InputError(f"{quoted(text)} is not a whole number")
    return int(value)


def parse_number(text: str, *, allow_zero: bool = False) -> float:
    """A ratio, in which a point is always a decimal point."""
    return float(parse_quantity(text, spellings.NUMBER, "a number", allow_zero=allow_zero))


def parse_count(text: str, *, allow_zero: bool = False) -> int:
    return _whole(parse_quantity(text, spellings.COUNT, "a whole number", allow_zero=allow_zero), text)


def parse_size_bytes(text: str, *, allow_zero: bool = False) -> int:
    """KB, MB and Mbit are binary, as on datasheets. A fraction of a unit is rounded down to whole bytes."""
    value = parse_quantity(text, spellings.SIZE, "a size, such as 256 KiB or 262144", allow_zero=allow_zero)
    has_prefix = re.search(r"[kmg]", text, re.IGNORECASE) is not None
    return int(value) if has_prefix and value >= 1 else _whole(value, text)


def parse_frequency_hz(text: str) -> float:
    """How often a workload runs."""
    return float(parse_quantity(text, spellings.RATE, "a frequency, such as 5 Hz"))


def parse_clock_hz(text: str) -> float:
    clock_hz = float(parse_quantity(text, spellings.CLOCK, "a frequency, such as 500 MHz or 500e6"))
    if clock_hz < _LEAST_UNMISTAKABLE:
        raise InputError(f"{quoted(text)} is only {clock_hz:g} Hz; give the unit, as in 500 MHz")
    if clock_hz > _FASTEST_CLOCK_HZ:
        raise InputError(f"{quoted(text)} is out of range; the limit is {format_rate(_FASTEST_CLOCK_HZ, 'Hz')}")
    return clock_hz


def parse_bytes_per_second(text: str) -> float:
    """MB/s and Mbit/s are decimal."""
    rate = float(parse_quantity(text, spellings.BANDWIDTH, "a bandwidth, such as 100 MB/s"))
    if rate < _LEAST_UNMISTAKABLE:
        raise InputError(f"{quoted(text)} is only {rate:g} bytes a second; give the unit, as in 100 MB/s")
    return rate


def parse_seconds(text: str, *, allow_zero: bool = False) -> float:
    return float(parse_quantity(text, spellings.TIME, "a time with its unit, such as 10 ms", allow_zero=allow_zero))


def parse_delay(text: str) -> Delay:
    """A bare number is NPU cycles."""
    match = _QUANTITY.fullmatch(_plain(text)[:_LONGEST_QUANTITY])
    if match and match["unit"].casefold().replace(" ", "") in spellings.TIME.factors:
        delay = Delay(seconds=parse_seconds(text, allow_zero=True))
    else:
        expected = "a latency, such as 64 cycles or 120 ns"
        delay = Delay(float(parse_quantity(text, spellings.CYCLES, expected, allow_zero=True)))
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
