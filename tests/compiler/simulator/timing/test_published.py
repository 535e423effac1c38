from dataclasses import replace

import numpy as np
import pytest

from compiler.pipeline.replay import replay, work_cycles
from compiler.simulator.timing.accuracy import FVP_ERROR
from tests.support import published
from tests.support.shared import shared_path


@pytest.fixture(scope="module")
def rows():
    return published.published_rows(shared_path("measurements"))


def test_the_errors_that_reports_quote_are_the_measured_ones(rows):
    percent = 100 * np.abs(published.left_out_ratios(rows) - 1)
    errors = percent[[row.kind == "fvp" for row in rows]]
    assert (len(errors), np.median(errors), errors.max()) == pytest.approx(FVP_ERROR, abs=0.15)


def test_an_fvp_row_is_within_15_percent_unless_it_was_faster_than_its_bandwidth_allows(rows):
    for row in rows:
        timing = replay(row.streams, row.hardware)
        floor = published.bandwidth_floor_cycles(timing, row.hardware)
        assert timing.cycles >= floor
        assert row.kind != "fvp" or timing.cycles == pytest.approx(max(row.cycles, floor), rel=0.15), row.id


def test_the_constants_are_the_fitted_ones(rows):
    assert published.drift_from_source(rows, published.fit_constants(rows)) < 0.005


def test_traffic_matches_the_bus_counters(rows):
    for errors in published.bus_errors(rows).values():
        assert np.median(errors) < 0.005
        assert errors.max() < 0.07


@pytest.fixture(scope="module")
def u85_rows():
    return published.published_rows(shared_path("measurements/u85"))


def test_the_ethos_u85_is_near_each_group_of_measurements(u85_rows):
    """With the constants in the source. The fits that leave a network out are in `benchmarks.accuracy_u85`."""
    errors = np.abs(published.cycle_ratios(u85_rows, u85_rows[0].model.in_source) - 1)
    for group in {row.group for row in u85_rows} - {"silicon"}:
        own = errors[[row.group == group for row in u85_rows]]
        assert np.median(own) < (0.1 if "single_op" in group else 0.05), group
        assert own.max() < (0.45 if "single_op" in group else 0.2), group


def test_an_ethos_u85s_traffic_matches_the_bus_counters(u85_rows):
    for errors in published.bus_errors(u85_rows).values():
        assert np.median(errors) < 0.005
        assert errors.max() < 0.08


def test_an_ethos_u85_keeps_to_its_bandwidth_and_gains_nothing_from_a_slower_memory(u85_rows):
    for row in (row for row in u85_rows if row.group in ("fvp_sweep", "fvp_single_op")):
        timing = replay(row.streams, row.hardware)
        assert timing.cycles >= published.bandwidth_floor_cycles(timing, row.hardware)
        assert timing.cycles == sum(layer.cycles for layer in timing.layers)
        for side in ("sram", "external"):
            memory = getattr(row.hardware, side)
            for change in (
                {"bytes_per_cycle": memory.bytes_per_cycle * 0.7},
                {"read_latency_cycles": memory.read_latency_cycles * 1.5},
            ):
                slower = replace(row.hardware, **{side: replace(memory, **change)})
                assert work_cycles(row.work, slower) >= work_cycles(row.work, row.hardware), (row.id, side, change)
