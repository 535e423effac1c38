"""verify.csv, and its summary."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from dse.engine.atomic import replacing
from dse.regressions.saved_run import CHECKS_NAME
from dse.report.cells import flag_cell, text_cell, write_csv
from dse.report.console import open_console, printable
from dse.report.wording import counted
from dse.sweep.verification import ProgramCheck

_COLUMNS = ("design", "workload", "program_hash", "passed", "values_compared", "finding")
_MOST_FINDINGS_SHOWN = 5


def report_checks(checks: Sequence[ProgramCheck], folder: Path) -> None:
    with replacing(folder / CHECKS_NAME) as path:
        write_csv(path, _COLUMNS, map(_row, checks))
    failed = [each for each in checks if each.failed]
    unproven = Counter(each.check.finding for each in checks if each.check.passed is None)
    exact = sum(each.check.passed is True for each in checks)
    counts = f"{exact:,} bit-exact, {len(failed):,} failed" + f", {unproven.total():,} not compared" * bool(unproven)
    console = open_console()
    console.print(f"Checked {counted(len(checks), 'distinct program')}: {counts}.")
    for finding, count in unproven.most_common(_MOST_FINDINGS_SHOWN):
        console.print(printable(f"  {counted(count, 'program')}: {finding[:300]}"))
    for design, workload, _, check in failed[:_MOST_FINDINGS_SHOWN]:
        console.print(printable(f"  {workload} in {design.id}: {check.finding[:300]}"))


def _row(each: ProgramCheck) -> list[str]:
    check = each.check
    flags = ["" if check.passed is None else flag_cell(check.passed), flag_cell(check.compared)]
    return [each.design.id, text_cell(each.workload), each.program_hash, *flags, text_cell(check.finding)]
