"""The work in a command stream of an Ethos-U85, and its costs, for the replay."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

import numpy as np
from numpy.typing import NDArray

from compiler.formats.command_stream import Action, decode_streams
from compiler.npu.throughput.actions import allowed_of, launch_rows_of, transfers_of
from compiler.npu.u85.commands import CommandTable, decode_commands
from compiler.npu.u85.decode.work import describe_work
from compiler.npu.u85.geometry import MOST_BLOCK_DEPENDENCY, geometry_of
from compiler.npu.u85.throughput.columns import Cost, Op
from compiler.npu.u85.throughput.constants import FITTED, Constants
from compiler.npu.u85.throughput.operations import operation_costs
from compiler.simulator.timing.streams import LaunchCosts, StreamWork, TimingModel
from compiler.support.arithmetic import IntArray
from compiler.support.errors import StreamError
from compiler.target.accelerator import Accelerator
from compiler.target.hardware import Hardware

# Both in the order of `Operand`.
_REGIONS = np.array([Op.IFM_REGION, Op.IFM2_REGION, Op.OFM_REGION, Op.WEIGHT_REGION, Op.SCALE_REGION, Op.IFM3_REGION])
_BYTES = np.array(
    [
        Cost.IFM_READ_BYTES,
        Cost.IFM2_READ_BYTES,
        Cost.OFM_WRITE_BYTES,
        Cost.WEIGHT_READ_BYTES,
        Cost.SCALE_READ_BYTES,
        Cost.IFM3_READ_BYTES,
    ]
)


def timing_model(constants: Constants = FITTED) -> TimingModel:
    return TimingModel(
        decode_commands=decode_commands,
        stream_work=_stream_work,
        launch_costs=partial(_launch_costs, constants=constants),
        ports=constants,
    )


def _launch_costs(operations: IntArray, hardware: Hardware, constants: Constants) -> LaunchCosts:
    costs = operation_costs(operations, hardware, constants)
    return LaunchCosts(
        cycles=costs[:, Cost.CYCLES],
        fill_cycles=costs[:, Cost.FILL_CYCLES],
        blocks=costs[:, Cost.BLOCKS],
        port_cycles=costs[:, Cost.SRAM_CYCLES : Cost.EXTERNAL_CYCLES + 1],
        bus_bytes=costs.take(_BYTES, axis=1),
        limiter=costs[:, Cost.LIMITER],
        lead_cycles=costs[:, Cost.LEAD_CYCLES],
    )


def _stream_work(streams: Sequence[NDArray[np.uint32]], accelerator: Accelerator) -> StreamWork:
    """A chain starts when its last member is launched."""
    decoded = decode_streams(streams, CommandTable)
    table, offsets = decoded.table, decoded.word_offsets
    if len(branches := offsets[table.actions == Action.BRANCH.value]):
        raise StreamError(f"the stream branches at byte {4 * branches[0]}, so its time depends on its input")
    members = launch_rows_of(table)
    operations, ends = describe_work(decoded, members, geometry_of(accelerator).decoders)
    launch_rows = members[ends]
    return StreamWork(
        actions=table.actions,
        allowed=allowed_of(table, launch_rows, MOST_BLOCK_DEPENDENCY),
        words=decoded.word_counts.astype(np.float64),
        launch_rows=launch_rows,
        operations=operations,
        regions=operations.take(_REGIONS, axis=1),
        transfers=transfers_of(decoded),
        head_rows=members[ends - operations[:, Op.CHAINED_OPERATIONS.value]],
    )
