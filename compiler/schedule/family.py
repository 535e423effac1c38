"""What the scheduler asks about an NPU. Each family answers in its own folder of `compiler.npu`.

A block is a row of height, width and depth. A family may add columns for whatever else it chooses for a pass, such as a
micro-block or a weight format. The scheduler picks rows by their cost and hands them back whole.

A description is a row of numbers that only its family reads: all that it needs to cost a pass, but block and tile.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from typing import NamedTuple, Protocol, TypeAlias

import numpy as np
from numpy.typing import NDArray

from compiler.ir.passes import NpuPass
from compiler.support.arithmetic import BoolArray, FloatArray, IntArray


class ByteRange(NamedTuple):
    offset: int
    length: int


class WeightLayout(NamedTuple):
    """Where the streams of one operation lie in its block of memory. Their number depends only on the accelerator."""

    size_bytes: int
    scales: tuple[ByteRange, ...]
    weights: tuple[ByteRange, ...]


class ChannelScales(NamedTuple):
    """What each output channel adds, and is scaled by."""

    bias: IntArray
    multipliers: IntArray
    shifts: IntArray


class WeightEncoding(Hashable, Protocol):
    """One way to turn filters [O, y, x, I] into bytes. Equal encodings give equal bytes."""

    def key(self, channels: int) -> Hashable:
        """Equal for all encodings that give the same bytes for so many output channels."""

    def layout(self, filters: NDArray[np.int16]) -> WeightLayout:
        """The exact sizes, without making the bytes."""

    def pack(self, filters: NDArray[np.int16], scales: ChannelScales) -> bytes: ...

    def pack_scales(self, scales: ChannelScales) -> list[bytes]:
        """The scale records alone, for each of their streams."""


EncodedBytes: TypeAlias = Callable[[WeightEncoding], int]  # the size of one pass's weights and scale records


class TableMemory(NamedTuple):
    """Where the NPU keeps lookup tables. A large table takes several slots."""

    address: int  # in TABLE_REGION
    slots: int
    slot_bytes: int
    survives_other_operations: bool  # if not, an operation without a table overwrites all slots


class CommandWords(NamedTuple):
    """Typical lengths of commands, for estimating the time to fetch them."""

    first_operation: int  # of a stream
    new_pass: int
    next_stripe: int
    next_slice: int  # with its transfer
    transfer: int


class OperandPlaces(NamedTuple):
    """Where the operands of one pass lie, in each of several contexts."""

    bricks: IntArray  # [context, IFM | IFM2 | OFM]: 1 for NHCWB16
    regions: IntArray  # [context, IFM | IFM2 | OFM]
    weight_regions: IntArray


class OperationCosts(NamedTuple):
    cycles: FloatArray  # that an operation adds when it streams behind its predecessor
    sram_cycles: FloatArray  # for which it keeps each port busy
    external_cycles: FloatArray
    fill_cycles: FloatArray  # on top, when it starts in an empty pipeline
    block_count: FloatArray


class Npu(Protocol):
    """One accelerator with its memories."""

    key: Hashable  # equal for those that differ only in their memories, on which `operation_costs` alone depends
    largest_block_dependency: int
    jobs_turn_back: bool  # every other block of OFM channels takes the IFM's channels from the last to the first
    block_columns: int
    description_columns: int
    table_memory: TableMemory
    command_words: CommandWords

    def legal_blocks(self, each: NpuPass, tile_shapes: Sequence[tuple[int, int, int]]) -> list[IntArray]:
        """The blocks worth trying for each shape of tile. Where there are weights, some must be 16 deep or whole."""

    def job_depth(self, each: NpuPass) -> int:
        """The IFM channels in one job, which is the unit of block dependencies. 0 if a job is a whole block."""

    def weight_encoding(self, each: NpuPass, block: Sequence[int] | None) -> WeightEncoding:
        """The encoding that goes with a block. Without one, a typical encoding, by which buffers are planned."""

    def describe(self, each: NpuPass, places: OperandPlaces, encoded_bytes: EncodedBytes) -> IntArray:
        """A description for each context. Passes with equal descriptions must have the same legal blocks."""

    def operation_costs(self, descriptions: IntArray, blocks: IntArray, tile_shapes: IntArray) -> OperationCosts:
        """The three tables have a row for each operation. `descriptions` may be overwritten."""

    def shares_registers(self, descriptions: IntArray) -> BoolArray:
        """Whether each operation is so like the one before that it takes fewer commands than a new pass."""
