"""The DMA transfers of a command stream, and what each launch or wait allows, for the replay."""

from __future__ import annotations

from functools import cache

import numpy as np

from compiler.formats.command_stream import LAUNCHES, Action, CommandSet, DecodedStream, RegisterTable
from compiler.npu.throughput.fields import Field, Fields
from compiler.simulator.timing.streams import Transfers
from compiler.support.arithmetic import IntArray
from compiler.target.hardware import TABLE_REGION

_FIELDS = ("DMA0_SRC_REGION", "DMA0_DST_REGION", "DMA0_LEN", "DMA0_SIZE0", "DMA0_SIZE1")
_FIRST_LAUNCH, _LAST_LAUNCH = min(LAUNCHES).value, max(LAUNCHES).value


def launch_rows_of(table: RegisterTable) -> IntArray:
    return ((table.actions >= _FIRST_LAUNCH) & (table.actions <= _LAST_LAUNCH)).nonzero()[0]


def allowed_of(table: RegisterTable, launch_rows: IntArray, most_blocks: int) -> IntArray:
    """As in `StreamWork`."""
    allowed = table.parameters & 0xF
    blocks = np.minimum(np.maximum(table.named("BLOCKDEP")[launch_rows], 0), most_blocks)
    allowed[launch_rows[:-1]], allowed[launch_rows[-1:]] = blocks[1:], blocks[:1]
    return allowed


def transfers_of(decoded: DecodedStream[RegisterTable]) -> tuple[Transfers, ...]:
    rows = (decoded.table.actions == Action.DMA_START.value).nonzero()[0]
    if not len(rows):
        return ()
    sources, destinations, length, *sizes = _fields(decoded.table.command_set).read(decoded, rows, "transfer").T
    extra_dimensions, size_bytes = np.maximum(sources & 0x600, destinations & 0x600) >> 9, length.astype(np.float64)
    for dimension, size in enumerate(sizes[: extra_dimensions.max()]):
        size_bytes *= np.where(extra_dimensions > dimension, np.maximum(size, 1), 1)
    routes = (sources & 7) << 16 | np.where(destinations & 0x100, TABLE_REGION, destinations & 7)
    return tuple(
        Transfers(route >> 16, route & 0xFFFF, rows[own := routes == route], size_bytes[own])
        for route in sorted(set(routes.tolist()))
    )


@cache
def _fields(command_set: CommandSet) -> Fields:
    registers = [command_set.named[name] for name in _FIELDS]
    whole = (Field(column, register, 0, -1) for column, register in enumerate(registers))
    return Fields(command_set, whole, np.zeros(len(registers), np.int64), registers[:3])
