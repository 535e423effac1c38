"""The DMA transfers of a command stream, for the replay."""

from __future__ import annotations

import numpy as np

from compiler.formats.command_stream import Action, DecodedStream, RegisterTable, require_registers
from compiler.simulator.timing.streams import Transfers
from compiler.support.arithmetic import IntArray
from compiler.target.hardware import TABLE_REGION


def transfers_of(decoded: DecodedStream[RegisterTable]) -> tuple[Transfers, ...]:
    rows = np.flatnonzero(decoded.table.actions == Action.DMA_START)

    def value(register: str) -> IntArray:
        return np.take(decoded.table.named(register), rows)

    needed = (decoded.table.command_set.named[name] for name in ("DMA0_SRC_REGION", "DMA0_DST_REGION", "DMA0_LEN"))
    require_registers(decoded, rows, needed, "transfer")
    sources, destinations = value("DMA0_SRC_REGION"), value("DMA0_DST_REGION")
    extra_dimensions = np.maximum(sources >> 9 & 3, destinations >> 9 & 3)
    size_bytes = value("DMA0_LEN").astype(np.float64)
    for dimension, register in enumerate(("DMA0_SIZE0", "DMA0_SIZE1")):
        size_bytes *= np.where(extra_dimensions > dimension, np.maximum(value(register), 1), 1)
    routes = (sources & 7) << 16 | np.where(destinations & 0x100, TABLE_REGION, destinations & 7)
    return tuple(
        Transfers(route >> 16, route & 0xFFFF, rows[routes == route], size_bytes[routes == route])
        for route in sorted(set(routes.tolist()))
    )
