"""Shows a sweep's progress on standard error."""

from __future__ import annotations

import time
from collections import Counter
from collections.abc import Sequence

from rich.progress import BarColumn, Progress, TaskID, TaskProgressColumn, TextColumn, TimeElapsedColumn

from dse.designs.design import Design
from dse.designs.hypervolume import RunningFront
from dse.report.console import note, open_console
from dse.report.wording import counted
from dse.search.plan import Plan
from dse.spec.sweep import Spec
from dse.sweep.watcher import Watcher

_UPDATE_EVERY_S = 1.0
_LOG_EVERY_S = 30.0


class ProgressDisplay(Watcher):
    """A bar on a terminal, and else a line now and then."""

    def __init__(self, spec: Spec) -> None:
        console = open_console(stderr=True)
        self._is_live = console.is_terminal
        self._bar = Progress(
            BarColumn(bar_width=16),
            TaskProgressColumn(),
            TimeElapsedColumn(),
            TextColumn("{task.description}", markup=False),
            console=console,
            transient=True,
            refresh_per_second=4,
            redirect_stdout=False,
        )
        self._task = TaskID(0)
        self._front = RunningFront(spec)
        self._designs = 0
        self._start_time = self._shown_time = time.monotonic()

    def started(self, plan: Plan) -> None:
        self._task = self._bar.add_task("compiling", total=plan.most_variants)
        if self._is_live:
            self._bar.start()

    def advanced(self, variants: float) -> None:
        self._bar.advance(self._task, variants)

    def found(self, designs: Sequence[Design]) -> None:
        self._designs += len(designs)
        self._front.add(designs)
        if time.monotonic() - self._shown_time < (_UPDATE_EVERY_S if self._is_live else _LOG_EVERY_S):
            return
        size, hypervolume = self._front.measure()
        text = f"{self._designs:,} designs, front {size:,}, hypervolume {hypervolume:.4g}"
        self._bar.update(self._task, description=text)
        if not self._is_live:
            note(f"{self._bar.tasks[0].percentage:.0f}%, {text}", "progress")
        self._shown_time = time.monotonic()

    def finished(self, tally: Counter[str], interrupted: bool) -> None:
        if self._is_live:
            self._bar.stop()
        reused = [(tally["resumed"], "the run's folder"), (tally["cached"], "the cache")]
        parts = [f"{counted(tally['compiled'], 'staircase')} compiled"]
        parts += [f"{count:,} from {source}" for count, source in reused if count]
        note(f"{', '.join(parts)}, in {time.monotonic() - self._start_time:.1f} s", "sweep")
        if interrupted:
            note("stopped, and all of that is saved; writing a partial report, which another Ctrl-C skips", "sweep")
