from dataclasses import replace

import numpy as np
import pytest

from compiler.simulator.timing.accuracy import SILICON_ERROR, UNCHECKED, UNCHECKED_DRAM, accuracy_of
from compiler.target.resolve import resolve_target
from tests.support import boards
from tests.support.cli import cli
from tests.support.shared import shared_path


@pytest.fixture(scope="module")
def rows():
    return boards.board_rows(shared_path("measurements"))


def summary(percents):
    return len(percents), np.median(percents), max(percents)


def test_each_quoted_error_is_that_of_rows_left_out_of_the_fit(rows):
    measured = boards.measured_errors(rows)
    assert len(measured) == 5
    for accuracy, percents in measured.items():
        assert summary(percents) == pytest.approx(accuracy.error, abs=0.15), accuracy.kind
    checked = [percent for accuracy, percents in measured.items() if accuracy.is_checked for percent in percents]
    assert summary(checked) == pytest.approx(SILICON_ERROR, abs=0.15)


def test_the_built_in_systems_are_the_fitted_ones_and_within_5_percent(rows):
    fitted = [row for row in rows if any(row.system in unknown.systems for unknown in boards.UNKNOWNS)]
    assert len(fitted) == 8
    for row in fitted:
        assert boards.ratio(row) == pytest.approx(
            boards.fitted_ratio(row, boards.fit_chip(rows, row.system)), abs=0.005
        )
        assert boards.ratio(row) == pytest.approx(1, abs=0.05), row.id


def test_a_system_is_checked_only_as_it_was_measured():
    def accuracy(accelerator, system, mode=None, **changes):
        target = resolve_target(accelerator, system, mode)
        return accuracy_of(target.accelerator, replace(target.platform, **changes))

    assert "A board has checked" in accuracy("u55-256", "Nuvoton_M55M1").note
    assert "No board has checked" in accuracy("u55-64", "Himax_WE2").note
    assert accuracy("u55-256", "Nuvoton_M55M1", clock_hz=100e6) is UNCHECKED
    assert accuracy("u55-128", "Nuvoton_M55M1") is accuracy("u55-256", "Nuvoton_M55M1", "Sram_Only") is UNCHECKED
    assert accuracy("u65-256", "Ethos_U65_High_End") is UNCHECKED_DRAM


def test_the_file_that_an_imx_93_ran_has_no_fault():
    compiled = shared_path("measurements/boards/compiled/imx93-mobilenet-v1-forlinx.tflite")
    status, out, _ = cli("simulate", compiled, "--system", "NXP_iMX93_U65")
    assert (status, "0.108 ms for the driver" in out, "Linux boards" in out) == (0, True, True)
