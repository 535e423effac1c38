"""Shows a sweep's progress on standard error."""

from __future__ import annotations

import time
from collections import Counter
from collections.abc import Sequence
from typing import TYPE_CHECKING

from dse.designs.design import Design
from dse.designs.hypervolume import RunningFront
from dse.report.console import note, open_console
from dse.report.wording import counted
from dse.search.plan import Plan
from dse.spec.sweep import Spec
from dse.sweep.watcher import Watcher

if TYPE_CHECKING:
    from rich.console import Console
    from rich.progress import Progress

_UPDATE_EVERY_S = 1.0
_LOG_EVERY_S = 30.0


class ProgressDisplay(Watcher):
    """A bar on a terminal, and else a line now and then."""

    def __init__(self, spec: Spec) -> None:
        self._bar: Progress | None = None
        self._front = RunningFront(spec)
        self._designs = self._all_variants = 0
        self._variants = 0.0
        self._start_time = self._shown_time = time.monotonic()

    def started(self, plan: Plan) -> None:
        self._all_variants = plan.most_variants
        if (console := open_console(stderr=True)).is_terminal:
            self._bar = _new_bar(console)
            self._bar.add_task("compiling", total=plan.most_variants)
            self._bar.start()

    def advanced(self, variants: float) -> None:
        self._variants += variants
        if self._bar:
            self._bar.update(self._bar.task_ids[0], completed=self._variants)

    def found(self, designs: Sequence[Design]) -> None:
        self._designs += len(designs)
        self._front.add(designs)
        if time.monotonic() - self._shown_time < (_UPDATE_EVERY_S if self._bar else _LOG_EVERY_S):
            return
        size, hypervolume = self._front.measure()
        text = f"{self._designs:,} designs, front {size:,}, hypervolume {hypervolume:.4g}"
        if self._bar:
            self._bar.update(self._bar.task_ids[0], description=text)
        else:
            note(f"{min(self._variants / self._all_variants, 1):.0%}, {text}", "progress")
        self._shown_time = time.monotonic()

    def finished(self, tally: Counter[str], interrupted: bool) -> None:
        if self._bar:
            self._bar.stop()
        reused = [(tally["resumed"], "the run's folder"), (tally["cached"], "the cache")]
        parts = [f"{counted(tally['compiled'], 'staircase')} compiled"]
        parts += [f"{count:,} from {source}" for count, source in reused if count]
        note(f"{', '.join(parts)}, in {time.monotonic() - self._start_time:.1f} s", "sweep")
        if interrupted:
            note("stopped, and all of that is saved; writing a partial report, which another Ctrl-C skips", "sweep")


def _new_bar(console: Console) -> Progress:
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

    return Progress(
        BarColumn(bar_width=16),
        TaskProgressColumn(),
        TimeElapsedColumn(),
        TextColumn("{task.description}", markup=False),
        console=console,
        transient=True,
        refresh_per_second=4,
        redirect_stdout=False,
    )
