"""The fitted constants of the Ethos-U85's timing model. `benchmarks/accuracy.py` fits them again."""

from __future__ import annotations

from typing import NamedTuple

from compiler.target.ports import U85_PORTS


class Constants(NamedTuple):
    launch_cycles: float = 20.0  # for the units to take up a new operation
    pipeline_cycles: float = 40.0  # from the read port through all the units to the write port
    job_cycles: float = 4.0  # to change from one pair of buffers to the next
    turnaround_cycles: float = U85_PORTS.turnaround_cycles
    word_cycles: float = U85_PORTS.word_cycles
    command_bytes_in_flight: float = U85_PORTS.command_bytes_in_flight
    dram_paused_share: float = U85_PORTS.dram_paused_share
    dram_pause_cycles: float = 1000.0  # the length of one pause, which a unit bridges from its read buffer
    scale_bytes_in_flight: float = 256.0
    decode_weights_per_cycle: float = 12.0  # for each standard decoder
    unit_contention: float = 0.1  # the share of their time that two stages of equal pace lose to each other


FITTED = Constants()
