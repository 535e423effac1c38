import pytest

from compiler.support import units
from compiler.support.errors import InputError
from compiler.support.units import Delay


@pytest.mark.parametrize(
    "text",
    ["256 KiB", "256K", "256kB", "256 KB", "0x40000", "0X4_0000", "262_144", "262144 bytes", "0.25 MB", "262144.0"],
)
def test_sizes_are_binary_however_they_are_typed(text):
    assert units.parse_size_bytes(text) == 262144


@pytest.mark.parametrize(
    ("parse", "text", "value"),
    [
        (units.parse_clock_hz, "500e6", 5e8),
        (units.parse_clock_hz, "500 MHz", 5e8),
        (units.parse_clock_hz, "0.5ghz", 5e8),
        (units.parse_clock_hz, "5.0E+08", 5e8),
        (units.parse_bytes_per_second, "50 MB/s", 5e7),
        (units.parse_bytes_per_second, "50MBps", 5e7),
        (units.parse_bytes_per_second, "400 Mbit/s", 5e7),
        (units.parse_bytes_per_second, "1 MiB/s", 2**20),
        (units.parse_seconds, "250 \u00b5s", 250e-6),
        (units.parse_seconds, "2 min", 120),
        (units.parse_number, "1/16", 0.0625),
        (units.parse_number, "50%", 0.5),
        (units.parse_count, "010", 10),
        (units.parse_size_bytes, "0x1B", 27),
        (units.parse_delay, "64 cycles", Delay(64)),
        (units.parse_delay, "120ns", Delay(seconds=120e-9)),
    ],
)
def test_quantities(parse, text, value):
    assert parse(text) == value


@pytest.mark.parametrize(
    ("parse", "text", "cause"),
    [
        (units.parse_size_bytes, "1,000", "ambiguous"),
        (units.parse_size_bytes, "1.000", "ambiguous"),
        (units.parse_size_bytes, "262 144", "ambiguous"),
        (units.parse_size_bytes, "0.5", "not a whole number"),
        (units.parse_size_bytes, "-4K", "above zero"),
        (units.parse_size_bytes, "1e99", "out of range"),
        (units.parse_size_bytes, "9" * 5000, "not a size"),
        (units.parse_size_bytes, "5 ms", "not a size"),
        (units.parse_clock_hz, "500", "give the unit"),
        (units.parse_bytes_per_second, "50", "give the unit"),
        (units.parse_bytes_per_second, "50 Mb/s", "ambiguous"),
        (units.parse_seconds, "20", "with its unit"),
        (units.parse_number, "nan", "not a number"),
        (units.parse_number, "1/0", "not a number"),
    ],
)
def test_refusals_name_their_cause(parse, text, cause):
    with pytest.raises(InputError, match=cause):
        parse(text)
