"""Times the command streams of inferences. Many cost little more than one, since they share every table."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from compiler.formats.command_stream import Action
from compiler.simulator.measurement import NO_SOURCE
from compiler.simulator.timing.attribution import Account, accounts_of
from compiler.simulator.timing.streams import TimingModel, time_stream
from compiler.support.arithmetic import IntArray
from compiler.target.hardware import Hardware


def replay_runs(
    runs: Sequence[Sequence[NDArray[np.uint32]]],
    hardware: Hardware,
    model: TimingModel,
    sources: Sequence[IntArray] | None,
) -> list[Account]:
    """The streams of a run follow each other. `sources` gives the source operator of each action of all streams."""
    work = model.stream_work([words for streams in runs for words in streams], hardware.accelerator)
    stops = (work.actions == Action.STOP.value).nonzero()[0].tolist()
    action_counts = [stop - before for before, stop in pairwise([-1, *stops])]
    if sources is None:
        sources = [np.full(count, NO_SOURCE) for count in action_counts]
    if [len(part) for part in sources] != action_counts:
        raise ValueError("`sources` needs an entry for each action of each stream, STOP included")
    owners = np.concatenate([np.zeros(0, dtype=np.int64), *sources])
    if work.head_rows is not None:
        # A chain runs at its last launch, but its time belongs to the operator at its head.
        owners[work.launch_rows] = owners[work.head_rows]
    return accounts_of(work, time_stream(work, hardware, model), owners, [*map(len, runs)], hardware)
