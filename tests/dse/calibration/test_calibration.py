from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from compiler.pipeline.replay import replay, stream_work
from compiler.support.errors import InputError
from compiler.target.resolve import hardware_of, resolve_target
from dse.calibration.fit import Evidence, calibrate
from dse.calibration.least_squares import minimise
from dse.calibration.samples import Sample
from dse.calibration.table import read_rows
from tests.support.commands.streams import Map, dma, dma_wait, pool, stream_words
from tests.support.published import published_rows
from tests.support.shared import shared_path
from tests.support.timing import convolution

START = resolve_target("u55-256", "Ethos_U55_High_End_Embedded", "Shared_Sram")
BOARD = replace(
    START.platform,
    sram=replace(START.platform.sram, bytes_per_cycle=2.5, read_latency_cycles=12, write_latency_cycles=12),
    external=replace(START.platform.external, bytes_per_cycle=0.4, read_latency_cycles=150),
    overhead_cycles=9000,
)
TRUTH = {"sram_bandwidth": 2.5, "sram_latency": 12, "flash_bandwidth": 0.4, "flash_latency": 150}
TRUTH["inference_overhead"] = 9000
TINY, LARGE = Map(0, (1, 1, 16)), Map(0, (32, 32, 32), bricks=True)
PROBES = {
    "sram_bandwidth": [pool(LARGE, LARGE, OFM_BLK_HEIGHT_M1=15, OFM_BLK_WIDTH_M1=15)],
    "sram_latency": [pool(TINY, TINY)] * 300,
    "flash_bandwidth": [convolution((1, 1, 128), 128)],
    "flash_latency": [dma(0, 0, 16, 0, 0x103), dma_wait()] * 100,
    "inference_overhead": [pool(TINY, TINY)],
}


def measured_on_the_board(streams, seed, noise=0.01):
    rng = np.random.default_rng(seed)
    board = hardware_of(START.accelerator, BOARD)
    return [
        Sample(
            name=str(index),
            path=Path("one file"),  # so that nothing is left out, which saves time
            cycles=(replay([words], board).cycles + BOARD.overhead_cycles) * rng.normal(1, noise),
            work=(stream_work(words, START.accelerator),),
            cpu_operators=0,
            target=START,
            second_memory=START.platform.external,
        )
        for index, words in enumerate(streams)
    ]


def values_of(samples):
    return {value.unknown.name: value for value in calibrate(samples).values}


@pytest.mark.parametrize("seed", range(2))
def test_a_known_system_is_recovered_from_noisy_measurements(seed):
    streams = [stream_words(*commands * repeats) for commands in PROBES.values() for repeats in (1, 2, 4)]
    values = values_of(measured_on_the_board(streams, seed))
    assert {name: value.value for name, value in values.items()} == pytest.approx(TRUTH, rel=0.15)
    assert {value.evidence for value in values.values()} == {Evidence.DETERMINED}


def test_real_networks_give_the_bandwidths_and_predict_the_board():
    rows = published_rows(shared_path("measurements"))
    streams = [row.streams[0] for row in rows if row.hardware.accelerator == START.accelerator]
    samples = measured_on_the_board(list({words.tobytes(): words for words in streams}.values()), seed=0, noise=0.02)
    calibration = calibrate(samples)
    assert [memory.bytes_per_cycle for memory in calibration.platform.memories] == pytest.approx([2.5, 0.4], rel=0.08)
    assert all(abs(row.fitted_cycles / row.measured_cycles - 1) < 0.06 for row in calibration.residuals)


def test_values_that_no_measurement_depends_on_are_called_undetermined():
    values = values_of(measured_on_the_board([stream_words(*PROBES["sram_bandwidth"] * n) for n in range(4, 12)], 0))
    assert values["sram_bandwidth"].evidence is not Evidence.UNDETERMINED
    assert values["flash_latency"].evidence is values["flash_bandwidth"].evidence is Evidence.UNDETERMINED


def test_one_mistyped_measurement_does_not_spoil_the_fit():
    samples = measured_on_the_board([stream_words(*commands * n) for commands in PROBES.values() for n in (1, 2, 4)], 0)
    samples[0] = replace(samples[0], cycles=10 * samples[0].cycles)
    assert values_of(samples)["sram_bandwidth"].value == pytest.approx(2.5, rel=0.1)


def test_the_solver_keeps_to_its_bounds_and_leaves_an_idle_unknown_alone():
    def residuals(unknowns):
        return 50 * (unknowns[:2] - [1, 1.3])

    assert minimise(residuals, np.zeros(3), np.full(3, -2), np.full(3, 1.2)) == pytest.approx([1, 1.2, 0], abs=0.01)


def rows_of(text, tmp_path, encoding="utf-8"):
    (tmp_path / "board.csv").write_bytes(text.encode(encoding))
    return [(row.compiled, row.cycles) for row in read_rows(tmp_path / "board.csv")]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize(
    "text",
    [
        "compiled,cycles\né.tflite,1234000",
        'Board run, Monday\r\n\r\nNPU cycles,notes,File\r\n"1,234,000","a, b",é.tflite\r\n,,\r\n',
        "compiled,cycles,run\né.tflite,1234000,100",
        "sep=;\nCompiled;Cycles;\n# first run\né.tflite;1.234.000,00;\n",
        "compiled\tcycles\n é.tflite \t1 234 000 cycles\ncompiled\tcycles\n",
        "model;compiled;cycles\nkws;é.tflite;1,234E+06\n",
    ],
)
def test_tables_as_people_save_them(text, encoding, tmp_path):
    assert rows_of(text, tmp_path, encoding) == [("é.tflite", 1_234_000)]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "has no header"),
        ("compiled,ms\na,3", "has no header"),
        ("compiled,cycles\n", r":1: has no measurements"),
        ("compiled,cycles,cycles\na,500,600", r":1: has two columns"),
        ("compiled,cycles\na,1,234,000", r":2: has more cells"),
        ("compiled,cycles,notes\na,131,000", r":2: cycles: '131,000' is ambiguous"),
        ("compiled,cycles\na,x\nb,5000\nc,", r":2: .*not a number\n.*:4: has nothing"),
        ("compiled,cycles\n\na,", r":3: has nothing in the column `cycles`"),
        ("compiled,cycles\na,12.07", r":2: cycles: '12.07' is too few"),
        ("compiled,cycles\na,-5000", r":2: .*above zero"),
        ("compiled,cycles\na,nan", r":2: .*not a number"),
    ],
)
def test_a_bad_table_is_refused_with_its_line(text, message, tmp_path):
    with pytest.raises(InputError, match=message):
        rows_of(text, tmp_path)
