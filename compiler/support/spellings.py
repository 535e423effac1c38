"""How each unit may be spelt, and the spellings that could mean two things."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import field
from fractions import Fraction

from compiler.support.quick_classes import dataclass

Factors = Mapping[str, int | Fraction]

_MILLI, _MICRO, _NANO = (Fraction(1, 1000**power) for power in (1, 2, 3))
_POWERS = {"": 0, "k": 1, "kilo": 1, "m": 2, "mega": 2, "g": 3, "giga": 3}
_BINARY_POWERS = {"ki": 1, "kibi": 1, "mi": 2, "mebi": 2, "gi": 3, "gibi": 3}
_DECIMAL_PREFIXES = {prefix: 1000**power for prefix, power in _POWERS.items()}
_BINARY_PREFIXES = {prefix: 1024**power for prefix, power in _BINARY_POWERS.items()}
_DATASHEET_PREFIXES = {prefix: 1024**power for prefix, power in _POWERS.items()} | _BINARY_PREFIXES
_SMALL_PREFIXES: Factors = {
    "": 1,
    **dict.fromkeys(("m", "milli"), _MILLI),
    **dict.fromkeys(("u", "\u03bc", "micro"), _MICRO),
    **dict.fromkeys(("n", "nano"), _NANO),
}
_AMOUNTS_OF_DATA: Factors = {"b": 1, "byte": 1, "bytes": 1, "bit": Fraction(1, 8), "bits": Fraction(1, 8)}
_SECONDS = ("s", "sec", "secs", "second", "seconds")
_PER_SECOND = ("ps", *(per + second for per in ("/", "per") for second in _SECONDS))


@dataclass(frozen=True, slots=True, kw_only=True)
class Spellings:
    """Of one kind of quantity. Units are written without blanks."""

    factors: Factors  # by unit, in lower case
    cased_factors: Factors = field(default_factory=dict)  # units whose letter case matters; these go first
    doubts: Mapping[str, str] = field(default_factory=dict)  # for each pattern of a unit, what to write instead
    # `1.500` may be 1.5 or 1500, unless 1500 is more than this.
    most_plausible: float = 0.0
    # Whether three decimals that do not end in 0 are usual too, as in 4.523 ms. Thousands are mostly round.
    has_fine_values: bool = True


def _prefixed(prefixes: Factors, units: Factors) -> dict[str, int | Fraction]:
    return {prefix + unit: scale * factor for prefix, scale in prefixes.items() for unit, factor in units.items()}


def _fractions_of(names: tuple[str, ...], factor: int = 1) -> dict[str, int | Fraction]:
    return _prefixed(_SMALL_PREFIXES, dict.fromkeys(names, factor))


_SMALL_B = r"(?i:[kmg]i?|(?:kilo|mega|giga|kibi|mebi|gibi))?b"
_HERTZ = _prefixed(_DECIMAL_PREFIXES, {"": 1, "hz": 1, "hertz": 1})
_MEGA_FOR_MILLI = "a capital M is mega; write {} for milli"

NUMBER = Spellings(factors={"": 1, "%": Fraction(1, 100), "percent": Fraction(1, 100)})
COEFFICIENT = Spellings(factors=NUMBER.factors, most_plausible=1e5)
COUNT = Spellings(factors={"": 1}, most_plausible=1e15, has_fine_values=False)
CYCLES = Spellings(factors={"": 1, "cycle": 1, "cycles": 1}, most_plausible=1e15)
SIZE = Spellings(
    factors=_prefixed(_DATASHEET_PREFIXES, {"": 1, **_AMOUNTS_OF_DATA}),
    doubts={_SMALL_B: "write B for bytes or bit for bits, as in 512 KB or 4 Mbit"},
    most_plausible=2**32,
    has_fine_values=False,
)
BANDWIDTH = Spellings(
    factors={
        "": 1,
        **_prefixed(_prefixed(_DECIMAL_PREFIXES | _BINARY_PREFIXES, _AMOUNTS_OF_DATA), dict.fromkeys(_PER_SECOND, 1)),
    },
    doubts={_SMALL_B + r"(?i:/.*|p.*)": "write MB/s for bytes or Mbit/s for bits"},
    most_plausible=200e9,
    has_fine_values=False,
)
# No clock is a thousandth of a hertz, so `mhz` can only be mega.
CLOCK = Spellings(
    factors=_HERTZ,
    doubts={"mHz": "a small m is milli; write MHz for mega"},
    most_plausible=5e9,
    has_fine_values=False,
)
RATE = Spellings(
    factors={
        **_HERTZ,
        **dict.fromkeys(("fps", *_PER_SECOND), 1),
        **{per + minute: Fraction(1, 60) for per in ("/", "per") for minute in ("min", "minute")},
        **{per + hour: Fraction(1, 3600) for per in ("/", "per") for hour in ("h", "hour")},
        "millihertz": _MILLI,
    },
    cased_factors={"mHz": _MILLI},
    doubts={"m(?i:hz|hertz)?": "write mHz for milli or MHz for mega"},
    most_plausible=1e6,
)
TIME = Spellings(
    factors={
        **_fractions_of(_SECONDS),
        **dict.fromkeys(("min", "mins", "minute", "minutes"), 60),
        **dict.fromkeys(("h", "hr", "hrs", "hour", "hours"), 3600),
    },
    doubts={"M(?:s|secs?)": _MEGA_FOR_MILLI.format("ms"), "[mM]": "write ms for milliseconds or min for minutes"},
    most_plausible=7 * 86_400,
)
# A bare number is in square millimetres, microjoules and milliwatts.
AREA = Spellings(factors=dict.fromkeys(("", "mm\u00b2", "sqmm"), 1), most_plausible=1000)
ENERGY = Spellings(
    factors={"": 1, **_fractions_of(("j", "joule", "joules"), 10**6)},
    doubts={"M[Jj]": _MEGA_FOR_MILLI.format("mJ")},
    most_plausible=1e7,
)
POWER = Spellings(
    factors={"": 1, **_fractions_of(("w", "watt", "watts"), 1000)},
    doubts={"M[Ww]": _MEGA_FOR_MILLI.format("mW")},
    most_plausible=1e5,
)
