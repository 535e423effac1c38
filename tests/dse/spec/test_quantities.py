"""Each quantity gets its right value, or a refusal that names the doubt, wherever it is typed."""

import pytest

from compiler.support import units
from compiler.support.errors import InputError
from compiler.support.units import Delay
from compiler.target.catalogue import catalogue_of
from compiler.target.vela_ini.settings import Part
from dse import api
from dse.engine.cache import SIZE_VARIABLE, user_cache
from dse.spec.format_1 import respelt_ini
from dse.spec.metrics import MICROJOULES, MILLIWATTS, SQUARE_MM
from dse.spec.reader import spec_from_document
from dse.spec.writer import spec_document
from tests.support.cli import cli
from tests.support.sweeps import TINY, spec_of

SIZE, BANDWIDTH, TIME = units.parse_size_bytes, units.parse_bytes_per_second, units.parse_seconds
CLOCK, RATE, DELAY = units.parse_clock_hz, units.parse_frequency_hz, units.parse_delay


@pytest.mark.parametrize(
    ("parse", "value", "texts"),
    [
        (SIZE, 512 << 10, "4 Mbit|4 Mbits|4 MBit|4 Mibit|4 megabits|4096 kbit|512 KByte|512 kilobytes|0.5 MBytes"),
        (SIZE, 28032, "27.375 KiB|28032 B|224256 bits|28032.000"),
        (BANDWIDTH, 5e7, "50 MB/sec|400 Mbits/s|50 MByte/s|50 MB / s|400 megabits per second|50 MB/S|0.050 GB/s"),
        (BANDWIDTH, 50 * 2**20, "400 Mibit/s|50 MiB/sec|50 MiBps"),
        (BANDWIDTH, 3.733e9, "3.733 GB/s|3733 MB/s"),
        (CLOCK, 1e9, "1.000 GHz|1000 mhz|1000 MHZ|1 gigahertz|1.000e9|1000\u00a0MHz"),
        (CLOCK, 24.576e6, "24.576 MHz"),
        (RATE, 0.1, "100 mHz|100 millihertz|6/min|6 per minute|0.100 Hz|0.1 fps|0.1/sec"),
        (TIME, 0.004523, "4.523 ms|4.523 msec|4.523 MS|4523 usec|4523 \u00b5sec|4523 microseconds"),
        (TIME, 7200, "2 hours|120 minutes|7200 seconds"),
        (DELAY, Delay(seconds=120e-9), "120 nsec|120 nanoseconds|0.12 us"),
        (units.parse_number, 1, "1.000|100%"),
        (MILLIWATTS.parse, 5, "5|5 mw|5 milliwatts|5000 \u00b5W|0.005 W"),
        (MICROJOULES.parse, 2000, "2000|2 mJ|2 millijoules|2000 \u00b5J|2000 uJ"),
        (SQUARE_MM.parse, 1.5, "1.500 mm2|1.5 mm^2|1.5 mm\u00b2"),
    ],
)
def test_ordinary_spellings(parse, value, texts):
    assert {text: parse(text) for text in texts.split("|")} == dict.fromkeys(texts.split("|"), value)


@pytest.mark.parametrize(
    ("parse", "doubt", "texts"),
    [
        (SIZE, "bit for bits", "4 Mb|512 Kb|256kb|4 Mib|1 gb|64 b|4 M b"),
        (BANDWIDTH, "Mbit/s for bits", "400 Mib/s|300 mb/s|200 Mb / s|50 Mbps|50 mbps|1 Gb/sec|800 kb/s|90000 b/s"),
        (CLOCK, "milli", "100 mHz"),
        (RATE, "milli", "100 mhz|100m"),
        (TIME, "milli", "10 Ms|10 Msec|10 m"),
        (DELAY, "milli", "1 Ms"),
        (MILLIWATTS.parse, "mega", "5 MW"),
        (MICROJOULES.parse, "mega", "5 MJ"),
        (CLOCK, "thousands", "1.000 MHz|1.066 MHz|400.000 kHz|32.768"),
        (SIZE, "thousands", "1.024 KiB|1.500 KB|262.144|262.144 bytes|1.000 MB"),
        (BANDWIDTH, "thousands", "1.600 MB/s|3.733 MB/s|1.000 Mbit/s"),
        (RATE, "thousands", "1.000 Hz|16.000"),
        (TIME, "thousands", "1.000 ms|2.500 us|1/1.000 s"),
        (DELAY, "thousands", "1.000|25.000 cycles|1.200 ns"),
        (MILLIWATTS.parse, "thousands", "1.500 mW"),
        (CLOCK, "separator", "400.000.000|1,000 MHz|1\u202f000 MHz|1\u2019000 MHz"),
    ],
)
def test_a_refusal_names_the_doubt(parse, doubt, texts):
    for text in texts.split("|"):
        with pytest.raises(InputError, match=f"is ambiguous.*{doubt}"):
            parse(text)


@pytest.mark.parametrize(
    "document",
    [
        {"space": {"sram": [32, 64, "128 KiB"]}},
        {"space": {"sram": ["32 KiB", 64]}},
        {"space": {"sram": [512, 1024, "2 MiB"]}},
        {"space": {"sram": {"from": 16, "to": "512 KiB", "count": 4}}},
        {"space": {"sram": {"from": "16 KiB", "to": "512 KiB", "step": 16}}},
        {"space": {"sram": {"from": "16 KiB", "to": 512, "step": "16 KiB"}}},
        {"space": {"sram": [{"from": 16, "to": 64, "step": 16}, "128 KiB"]}},
        {"space": {"bus_share": [1, "2%", "5%"]}},
        {"constraints": {"sram": [">= 32", "<= 64 KiB"]}},
        {"constraints": {"energy": [">= 1", "<= 2 mJ"]}},
    ],
)
def test_a_unit_on_only_some_values_is_refused(document):
    with pytest.raises(InputError, match="give every value its unit"):
        spec_of(**document)


@pytest.mark.parametrize(
    ("axis", "values", "expected"),
    [
        ("sram", [0, 8192, "16 KiB", "0x100", 262144], (0, 8192, 16384, 256, 262144)),
        ("sram", {"from": 0, "to": "2 KiB", "step": 1024}, (0, 1024, 2048)),
        ("clock", ["500e6", "1 GHz"], (5e8, 1e9)),
        ("flash_latency", [32, "64 cycles"], (Delay(32), Delay(64))),
        ("bus_share", [0.5, "80%", 1], (0.5, 0.8, 1)),
    ],
)
def test_a_bare_number_that_leaves_no_doubt_is_taken(axis, values, expected):
    assert spec_of(space={axis: values}).space[axis] == expected


def test_a_saved_spec_reads_back_whatever_its_digits():
    spec = spec_of(
        workloads=[TINY | {"rate": "1.1250 Hz", "deadline": "1234 ms"}],
        space={"clock": "1.0660 MHz", "flash_latency": "1.2500 cycles", "sram": ["32 B", "128 KiB"]},
        constraints={"latency": "<= 1.0010 ms", "power": "<= 1.5 mW", "sram": [">= 32 B", "<= 1 MiB"]},
        technology={"active_mw": "1.2340"},
    )
    assert spec_document(spec_from_document(spec_document(spec), "spec.yaml")) == spec_document(spec)


def test_flags_files_the_environment_and_the_api_refuse_alike(tmp_path, monkeypatch):
    (tmp_path / "soc.ini").write_text("[System_Config.Soc]\ncore_clock=1.000 MHz\n")
    for arguments in (
        ("compile", "zoo:ds_cnn", "--arena-cache-size", "512 Kb"),
        ("compile", "zoo:ds_cnn", "--config", tmp_path / "soc.ini"),
        ("size", "zoo:ds_cnn", "--flash-bandwidth", "300 mb/s"),
        ("size", "zoo:ds_cnn", "--rate", "100 mhz"),
        ("size", "zoo:ds_cnn", "--constraint", "flash<=4Mb"),
    ):
        finished = cli(*arguments)
        assert finished.status == 2 and "is ambiguous" in finished.err
    with pytest.raises(InputError, match="is ambiguous"):
        api.size("zoo:ds_cnn", deadline="1.000 ms")
    with pytest.raises(InputError, match="is ambiguous"):
        spec_of(technology={"active_mw": "1.500"})
    monkeypatch.setenv(SIZE_VARIABLE, "4 Gb")
    with pytest.raises(InputError, match="is ambiguous"):
        user_cache()


def test_an_ini_in_a_run_of_format_1_keeps_its_values():
    text = (
        "[System_Config.Soc_b]\ncore_clock = 1.500 mHz ; 4 Mb\nSram_read_latency=32.000\ninference_overhead: 1 Ms\n"
        "Sram_burst_length=0x1b\n[Memory_Mode.Small]\narena_cache_size='256kb' // cache\n"
    )
    catalogue = catalogue_of([("soc.ini", respelt_ini(text))])
    assert catalogue.section(Part.SYSTEM, "Soc_b").settings == {
        "core_clock": 1.5e6,
        "Sram_read_latency": Delay(32),
        "inference_overhead": Delay(seconds=1e-3),
        "Sram_burst_length": 27,
    }
    assert catalogue.section(Part.MODE, "Small").settings == {"arena_cache_size": 256 << 10}
