"""The commands that take a design further."""

from __future__ import annotations

import shlex
from typing import NamedTuple

from dse.runs.run import Run
from dse.sizing.decision import Sizing


class Command(NamedTuple):
    """A design's id goes between the two parts."""

    start: str
    end: str

    def on(self, design_id: str) -> str:
        return f"{self.start} {design_id}{self.end}"


def command_for(name: str, run: Run) -> Command:
    """With the flags that changed the run's requirements, since a design's verdict and its schedules follow those."""
    folder = str(run.store.folder)
    folder = "./" * folder.startswith("-") + folder
    return Command(
        shlex.join(["ethosu-dse", name, folder]), "".join(f" {shlex.quote(word)}" for word in run.amended_by)
    )


def next_steps(run: Run, sizing: Sizing) -> dict[str, str]:
    """By the command's name. Only a design that passes is offered for export."""
    design = sizing.subject
    if design is None or not design.has_schedules:
        return {}
    names = ("explain", "export") if sizing.choice else ("explain",)
    return {name: command_for(name, run).on(design.id) for name in names}
