"""What a family makes of a schedule."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from compiler.schedule.schedule import Schedule
from compiler.support.arithmetic import IntArray
from compiler.support.quick_classes import dataclass
from compiler.target.accelerator import Accelerator


@dataclass(frozen=True, slots=True, eq=False)
class Program:
    """The command streams of one step, one for each island."""

    streams: tuple[NDArray[np.uint32], ...]
    sources: tuple[IntArray, ...]  # the source operator of each action of each stream


class Emitter(Protocol):
    """Is made for one order of passes, and keeps what all its schedules have in common."""

    def emit(self, schedules: Sequence[Schedule], accelerator: Accelerator) -> list[Program]:
        """A program for each. It does not depend on the others."""
