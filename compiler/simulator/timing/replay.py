"""Times the command streams of inferences. Many cost little more than one, since they share every table."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from compiler.formats.command_stream import Action
from compiler.simulator.measurement import NO_SOURCE, Timing
from compiler.simulator.timing.attribution import ledger_of, timings_of
from compiler.simulator.timing.streams import TimingModel, time_stream
from compiler.support.arithmetic import IntArray
from compiler.target.hardware import Hardware


def replay_runs(
    runs: Sequence[Sequence[NDArray[np.uint32]]],
    hardware: Hardware,
    model: TimingModel,
    sources: Sequence[IntArray] | None,
) -> list[Timing]:
    """The streams of a run follow each other. `sources` gives the source operator of each action of all streams."""
    work = model.stream_work([words for streams in runs for words in streams], hardware.accelerator)
    action_counts = np.diff(np.flatnonzero(work.actions == Action.STOP), prepend=-1)
    if sources is None:
        sources = [np.full(count, NO_SOURCE) for count in action_counts]
    if [len(part) for part in sources] != action_counts.tolist():
        raise ValueError("`sources` needs an entry for each action of each stream, STOP included")
    owners = np.concatenate([np.zeros(0, dtype=np.int64), *sources])
    if work.head_rows is not None:
        # A chain runs at its last launch, but its time belongs to the operator at its head.
        owners[work.launch_rows] = owners[work.head_rows]
    ledger = ledger_of(work, time_stream(work, hardware, model), hardware)
    return timings_of(ledger, owners, action_counts, [len(streams) for streams in runs], hardware)
