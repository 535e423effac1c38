"""The fitted constants of the timing model. `benchmarks/accuracy.py` fits them again."""

from __future__ import annotations

from typing import NamedTuple

from compiler.target.ports import U55_U65_PORTS


class Constants(NamedTuple):
    launch_cycles: float = 23.7  # for the units to take up a new operation
    pipeline_cycles: float = 49.6  # from the read port through all the units to the write port
    job_cycles: float = 3.66  # to change from one pair of buffers to the next
    turnaround_cycles: float = U55_U65_PORTS.turnaround_cycles
    word_cycles: float = U55_U65_PORTS.word_cycles
    command_bytes_in_flight: float = U55_U65_PORTS.command_bytes_in_flight
    weight_bytes_in_flight: float = 1150.0  # for each core
    decode_weights_per_cycle: float = 7.56  # for each core
    input_bytes_per_cycle: float = 7.23  # into each core's SHRAM
    unit_contention: float = 0.0554  # the share of the MAC array's or the output stage's time that stalls the other

    @property
    def dram_paused_share(self) -> float:
        return U55_U65_PORTS.dram_paused_share

    @property
    def dma_buffer_share(self) -> float:
        return U55_U65_PORTS.dma_buffer_share


FITTED = Constants()
