"""The fitted constants of the Ethos-U85's timing model. `benchmarks/accuracy_u85.py` fits them again."""

from __future__ import annotations

from typing import NamedTuple

from compiler.target.ports import U85_PORTS


class Constants(NamedTuple):
    launch_cycles: float = 26.2  # for the units to take up a new operation
    pipeline_cycles: float = 58.7  # from the read port through all the units to the write port
    job_cycles: float = 4.6  # to change from one pair of buffers to the next
    turnaround_cycles: float = U85_PORTS.turnaround_cycles
    word_cycles: float = U85_PORTS.word_cycles
    command_bytes_in_flight: float = U85_PORTS.command_bytes_in_flight
    dram_paused_share: float = U85_PORTS.dram_paused_share
    dma_buffer_share: float = U85_PORTS.dma_buffer_share
    decoder_queue_bytes: float = 504.0  # of weights that have left the read buffer, and so make room in it
    decode_weights_per_cycle: float = 12.9  # for each standard decoder
    input_bytes_per_cycle: float = 15.3  # into the input buffer
    unit_contention: float = 0.0248  # the share of their time that two stages of equal pace lose to each other


FITTED = Constants()
