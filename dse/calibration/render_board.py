"""What `calibrate` adds for a serial log."""

from __future__ import annotations

from typing import Any, NamedTuple

from compiler.target.platform import Platform
from dse.calibration.board import Board, StripeCost, UseVerdict
from dse.calibration.fit import Calibration
from dse.report.sections import Bullets, Section, Table

_VERDICTS = {
    UseVerdict.WORKS: "works",
    UseVerdict.FAILED: "FAILED; programs for the new system do without it",
    UseVerdict.NOT_CHECKED: "not checked; programs for the new system do without it",
}
_NOTABLE_ERROR = 0.05


class _Stripes(NamedTuple):
    """What each further operation costs."""

    further_operations: int
    measured_cycles: float
    estimated_cycles: float
    error: float  # of the whole estimate for the striped program


def _stripes(cost: StripeCost, platform: Platform) -> _Stripes:
    whole, thin = cost
    operations = max(len(thin.work[0].launch_rows) - len(whole.work[0].launch_rows), 1)
    measured, estimated = thin.cycles - whole.cycles, thin.cycles_on(platform) - whole.cycles_on(platform)
    return _Stripes(operations, measured / operations, estimated / operations, (estimated - measured) / thin.cycles)


def board_warnings(board: Board, calibration: Calibration) -> list[str]:
    warnings = [f"{use} failed on this board" for use, verdict in board.uses.items() if verdict is UseVerdict.FAILED]
    if board.stripes and abs(error := _stripes(board.stripes, calibration.platform).error) > _NOTABLE_ERROR:
        way = "too low" if error < 0 else "too high"
        warnings.append(
            f"estimates for programs in thin stripes may be {abs(error):.0%} {way}; no system setting mends that"
        )
    return warnings


def board_sections(board: Board, calibration: Calibration) -> list[Section]:
    rows = [(use.value, _VERDICTS[verdict]) for use, verdict in board.uses.items()]
    lines = []
    if board.driver_cycles is not None:
        lines.append(
            f"The runtime and the driver take {board.driver_cycles:,} cycles. The times below are without them."
        )
    lines += [
        f"The {memory.kind} acts like one with {memory.burst_bytes}-byte bursts and {memory.max_reads} reads in flight."
        for memory in calibration.found_bursts
    ]
    if board.stripes:
        stripes = _stripes(board.stripes, calibration.platform)
        costs = f"{stripes.measured_cycles:,.0f} cycles; the new system estimates {stripes.estimated_cycles:,.0f}"
        lines.append(f"In thin stripes, each further operation costs {costs}.")
    return [
        Section("Uses of the hardware", [Table(("use", "on this board"), rows, (0, 1))] if rows else []),
        Section("Time", [Bullets(lines)] if lines else []),
    ]


def board_json(board: Board, calibration: Calibration) -> dict[str, Any]:
    return {
        "uses": dict(board.uses),
        "lacks": calibration.platform.lacks,
        "driver_cycles": board.driver_cycles,
        "thin_stripes": board.stripes and _stripes(board.stripes, calibration.platform)._asdict(),
    }
