import numpy as np
import pytest

from compiler.pipeline.replay import replay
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
