"""Times the command streams of one inference."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from compiler.simulator.measurement import NO_SOURCE, Timing
from compiler.simulator.timing.attribution import ledger_of, timing_of
from compiler.simulator.timing.streams import StreamWork, TimingModel, time_stream
from compiler.support.arithmetic import IntArray
from compiler.target.hardware import Hardware


def replay_streams(
    streams: Sequence[NDArray[np.uint32]], hardware: Hardware, model: TimingModel, sources: Sequence[IntArray] | None
) -> Timing:
    """The streams run one after another. `sources` gives the source operator of each action in each of them."""
    works = [model.stream_work(words, hardware.accelerator) for words in streams]
    ledgers = [ledger_of(work, time_stream(work, hardware, model), hardware) for work in works]
    if sources is None:
        sources = [np.full(len(ledger), NO_SOURCE) for ledger in ledgers]
    if [len(part) for part in sources] != [len(ledger) for ledger in ledgers]:
        raise ValueError("`sources` needs an entry for each action of each stream, STOP included")
    return timing_of(ledgers, list(map(_owners, works, sources)), hardware)


def _owners(work: StreamWork, sources: IntArray) -> IntArray:
    """A chain runs at its last launch, but its time belongs to the operator at its head."""
    if work.head_rows is None:
        return sources
    owners = np.array(sources)
    owners[work.launch_rows] = owners[work.head_rows]
    return owners
