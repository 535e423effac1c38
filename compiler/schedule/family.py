"""What the scheduler asks about an NPU. Each family answers in its own folder of `compiler.npu`.

A block is a row of height, width and depth. A family may add columns for whatever else it chooses for a pass, such as a
micro-block or a weight format. The scheduler picks rows by their cost and hands them back whole.

A description is a row of numbers that only its family reads: all that it needs to cost a pass, but block and tile. Its
needs are another such row: all that its legal blocks depend on, but the tile.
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


EncodedBytes: TypeAlias = Callable[[NpuPass, WeightEncoding], int]  # the size of its weights and scale records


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


class Survey(NamedTuple):
    """Some passes, with a row each of what is the same on every NPU of a family."""

    passes: Sequence[NpuPass]
    descriptions: IntArray  # still without the sizes of the weights and the places of the operands
    needs: IntArray


class OperandPlaces(NamedTuple):
    """Where the operands lie, for each of several descriptions."""

    bricks: BoolArray  # [description, IFM | IFM2 | OFM]: whether in NHCWB16
    regions: IntArray  # [description, IFM | IFM2 | OFM]
    weight_regions: IntArray
    scale_regions: IntArray


class Trials(NamedTuple):
    """Operations to cost. A trial is a description and a tile, and has an operation for each block in its span."""

    descriptions: IntArray
    tile_shapes: IntArray
    spans: IntArray  # [trial, first | end] in `blocks`
    blocks: IntArray
    operation_count: int


class CostColumns(NamedTuple):
    """Where a family's table of costs has what the scheduler reads."""

    cycles: int  # that an operation adds when it streams behind its predecessor
    sram_cycles: int  # for which it keeps each port busy
    external_cycles: int
    fill_cycles: int  # on top, when it starts in an empty pipeline
    block_count: int
    lead_cycles: int  # from its launch to its first weights, before that fill; negative if the family has no such wait


class Npu(Protocol):
    """One accelerator with its memories."""

    key: Hashable  # equal for those that differ only in their memories, on which `operation_costs` alone depends
    largest_block_dependency: int
    jobs_turn_back: bool  # every other block of OFM channels takes the IFM's channels from the last to the first
    block_columns: int
    cost_columns: CostColumns
    table_memory: TableMemory
    command_words: CommandWords

    def survey(self, passes: Sequence[NpuPass]) -> Survey: ...

    def describe(self, survey: Survey, encoded_bytes: EncodedBytes) -> tuple[IntArray, IntArray]:
        """Descriptions with the weights; and the size of those in a typical encoding, by which buffers are planned."""

    def place(self, descriptions: IntArray, places: OperandPlaces) -> None:
        """Completes the descriptions."""

    def legal_blocks(self, needs: IntArray, tile_shapes: IntArray) -> tuple[IntArray, IntArray]:
        """The blocks worth trying, and each tile's span of them. Where there are weights, some are 16 deep or whole."""

    def job_depth(self, each: NpuPass) -> int:
        """The IFM channels in one job, which is the unit of block dependencies. 0 if a job is a whole block."""

    def weight_encoding(self, each: NpuPass, block: Sequence[int]) -> WeightEncoding:
        """The encoding that goes with a block."""

    def operation_costs(self, trials: Trials) -> FloatArray:
        """A row for each operation, trial by trial."""

    def shares_registers(self, descriptions: IntArray) -> BoolArray:
        """Whether each operation is so like the one before that it takes fewer commands than a new pass."""
