"""What `calibrate` prints and writes."""

from __future__ import annotations

import statistics
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from compiler.support.errors import InputError
from compiler.support.quick_classes import replace
from compiler.support.units import format_rate
from compiler.target.vela_ini.writer import ini_text, section_names
from dse.calibration.fit import CHANGE_TRIED, Calibration, Evidence, FittedValue, Residual
from dse.calibration.samples import Sample
from dse.calibration.unknowns import Quantity
from dse.engine.atomic import write_atomically
from dse.report.console import open_console, plain_table

_SUSPECT_ERROR = 0.2
_INI_MARK = "; Written by ethosu-dse calibrate"

_VERDICTS = {
    Evidence.DETERMINED: "determined",
    Evidence.AT_LEAST: "not determined: it may be higher",
    Evidence.AT_MOST: "not determined: it may be lower",
    Evidence.UNDETERMINED: "not determined by these data",
}
_MEANING = (
    f"A value is determined if the data rule out {CHANGE_TRIED:g} times more and {CHANGE_TRIED:g} times less. "
    "The others stay as near the start as the data allow."
)
_ADVICE = (
    " To pin them down, run `ethosu-dse probe`, or add models of other kinds: a tiny one, a fully connected one, "
    "a convolutional one, and one compiled for Sram_Only."
)


def calibration_ini(calibration: Calibration, name: str) -> str:
    comments = [f"{_INI_MARK} from {len(calibration.residuals)} measurements, starting at {calibration.start_system}."]
    comments += [
        f"; {value.unknown.name} is {_VERDICTS[value.evidence]}."
        for value in calibration.values
        if value.evidence is not Evidence.DETERMINED
    ]
    platform = calibration.platform
    if platform.external is None:
        comments.append(f"; {_idle_port_note(calibration).capitalize()}.")
        platform = replace(platform, external=calibration.idle_memory)
    text = ini_text(platform, calibration.family, name, sram_limit_bytes=calibration.sram_limit_bytes)
    return "\n".join([*comments, text])


def _idle_port_note(calibration: Calibration) -> str:
    stand_in = "as it was at the start" if calibration.idle_memory else "a copy of the first"
    return f"no measurement uses the second port, so its memory is not fitted but {stand_in}"


def check_replaceable(path: Path) -> None:
    """The user's own vela.ini must survive being named as the output."""
    if path.exists() and not (path.is_file() and path.read_bytes().startswith(_INI_MARK.encode())):
        raise InputError("exists, and calibrate did not write it; name another file", path)


def write_calibration(calibration: Calibration, name: str, path: Path) -> str:
    """Says how to use the file."""
    path.parent.mkdir(parents=True, exist_ok=True)
    write_atomically(path, calibration_ini(calibration, name).encode())
    system, _ = section_names(calibration.platform, calibration.family, name)
    return f"{path}; list it under `config` in a spec, and name the system {system}"


def calibration_notes(samples: Sequence[Sample], calibration: Calibration) -> list[str]:
    notes = [text for sample in samples for text in sample.target.notes]
    notes += [
        f"{sample.name} has {sample.cpu_operators} CPU operators; their time must not be in its cycles"
        for sample in samples
        if sample.cpu_operators
    ]
    notes += [
        f"no memory system explains {residual.name} with the others; check its cycles and its memory mode"
        for residual in calibration.residuals
        if abs(residual.fitted_cycles / residual.measured_cycles - 1) > _SUSPECT_ERROR
    ]
    if calibration.platform.external is None:
        notes.append(_idle_port_note(calibration))
    before, _, left_out = _mean_errors(calibration.residuals)
    if before is not None and left_out is not None and left_out > before:
        notes.append(f"on files left out of the fit, {calibration.start_system} does better; measure more models")
    return list(dict.fromkeys(notes))


def calibration_json(calibration: Calibration, name: str) -> dict[str, Any]:
    return {
        "system": section_names(calibration.platform, calibration.family, name)[0],
        "start_system": calibration.start_system,
        "values": [
            {
                "name": value.unknown.name,
                "unit": "bytes_per_cycle" if value.unknown.quantity is Quantity.BANDWIDTH else "cycles",
                "start": value.unknown.start,
                "value": value.value,
                "evidence": value.evidence,
            }
            for value in calibration.values
        ],
        "residuals": [asdict(residual) for residual in calibration.residuals],
        "ini": calibration_ini(calibration, name),
    }


def print_calibration(calibration: Calibration, *, is_probe: bool = False) -> None:
    console = open_console()
    clock_hz = calibration.platform.clock_hz
    rows = [
        (
            value.unknown.name,
            *(_amount(value, at, clock_hz) for at in (value.unknown.start, value.value)),
            _VERDICTS[value.evidence],
        )
        for value in calibration.values
    ]
    console.print(plain_table(("value", calibration.start_system, "fitted", "evidence"), rows, left=(0, 3)))
    if any(value.evidence is not Evidence.DETERMINED for value in calibration.values):
        console.print(f"\n{_MEANING}{'' if is_probe else _ADVICE}")
    console.print()
    headers = ("file", "measured cycles", "fitted cycles", "error before", "error fitted", "error left out")
    columns = len(headers) - is_probe
    console.print(plain_table(headers[:columns], [row[:columns] for row in _residual_rows(calibration.residuals)]))


def _mean_errors(residuals: Sequence[Residual]) -> list[float | None]:
    """The mean errors before the fit, after it, and for measurements left out of it."""
    columns = zip(*map(_errors, residuals), strict=True)
    return [None if None in column else statistics.fmean(map(abs, column)) for column in columns]


def _amount(value: FittedValue, amount: float, clock_hz: float) -> str:
    if value.unknown.quantity is Quantity.BANDWIDTH:
        return f"{format_rate(amount * clock_hz, 'B/s')} ({amount:.3g} B/cycle)"
    return f"{amount:,.0f} cycles"


def _errors(residual: Residual) -> list[float | None]:
    estimates = (residual.before_cycles, residual.fitted_cycles, residual.left_out_cycles)
    return [None if cycles is None else cycles / residual.measured_cycles - 1 for cycles in estimates]


def _residual_rows(residuals: Sequence[Residual]) -> list[list[str]]:
    rows = [
        [residual.name, f"{residual.measured_cycles:,.0f}", f"{residual.fitted_cycles:,.0f}"]
        + ["" if error is None else f"{error:+.1%}" for error in _errors(residual)]
        for residual in residuals
    ]
    return [
        *rows,
        ["mean size", "", "", *("" if error is None else f"{error:.1%}" for error in _mean_errors(residuals))],
    ]
