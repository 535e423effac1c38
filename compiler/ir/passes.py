"""The lowered graph: passes over storage. Lowering makes it; the scheduler and the code generator read nothing else.

It says what is computed, and leaves open where and how: addresses, layouts, stripes, blocks and DMA.
"""

from __future__ import annotations

import hashlib
from dataclasses import field
from enum import Enum, auto
from functools import cached_property
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from compiler.support.quick_classes import dataclass

MAX_MAP_SIZE = 65536  # along each axis of a feature map: every Ethos-U counts sizes in 16 bits
BRICK_DEPTH = 16  # channels that lie together in the layout NHCWB16


class Shape(NamedTuple):
    height: int
    width: int
    depth: int

    @property
    def elements(self) -> int:
        return self.height * self.width * self.depth


class Element(Enum):
    """The element types of the NPU."""

    UINT8 = (1, False)
    INT8 = (1, True)
    INT16 = (2, True)
    INT32 = (4, True)
    INT64 = (8, True)  # only as a result

    def __init__(self, size_bytes: int, signed: bool) -> None:
        self.size_bytes = size_bytes
        self.signed = signed
        self.lowest = -(1 << 8 * size_bytes - 1) if signed else 0
        self.highest = self.lowest + (1 << 8 * size_bytes) - 1


@dataclass(frozen=True, slots=True, eq=False)
class Storage:
    """A piece of memory, compared by identity. Several passes may each write a part of it.

    `shape` gives it rows and channels, which is what bricks and rolling buffers are made of. Seen linearly it is dense
    NHWC.
    """

    name: str
    shape: Shape
    element_bytes: int
    data: bytes | None = field(default=None, repr=False)  # set for a constant
    is_turned: bool = False  # its rows are the model's columns

    @property
    def size_bytes(self) -> int:
        return self.shape.elements * self.element_bytes


@dataclass(frozen=True, slots=True)
class FeatureMap:
    """A view of a storage: element (y, x, c) is number `offset + y * row_stride + x * column_stride + c` in it.

    An NPU that transposes as it writes takes an OFM with a `channel_stride`. Then its columns lie side by side instead.

    Slices, concatenation, reshapes and transposes are all views. One that keeps the storage's own strides leaves the
    scheduler free to choose bricks and rolling buffers; any other pins the storage to its linear layout.
    """

    storage: Storage
    element: Element  # may differ in size from the storage's; offset and strides count in this type
    zero_point: int
    shape: Shape
    offset: int
    row_stride: int
    column_stride: int
    channel_stride: int = 1

    @staticmethod
    def dense(storage: Storage, element: Element, zero_point: int, shape: Shape | None = None) -> FeatureMap:
        shape = shape or storage.shape
        return FeatureMap(storage, element, zero_point, shape, 0, shape.width * shape.depth, shape.depth)


@dataclass(frozen=True, slots=True)
class Scalar:
    """A constant second operand that takes no memory."""

    element: Element
    zero_point: int
    value: int  # no wider than the family's scalars


class Kind(Enum):
    """The operations of all families together. A family's rules give only those that it has."""

    CONV = auto()
    DEPTHWISE = auto()
    MATMUL = auto()  # of two maps of one row: OFM channel n sums the products with pixel n of IFM2
    MAX_POOL = auto()
    MIN_POOL = auto()
    AVERAGE_POOL = auto()
    REDUCE_SUM = auto()
    ARG_MAX = auto()  # the place of the first largest element in a window of one row
    RESIZE = auto()
    MUL = auto()
    ADD = auto()
    SUB = auto()
    MIN = auto()
    MAX = auto()
    LRELU = auto()
    ABS = auto()
    CLZ = auto()
    SHR = auto()
    SHL = auto()
    DIV = auto()  # towards zero
    EQ = auto()  # these four give -1 for true, and 0
    NE = auto()
    GE = auto()
    GT = auto()
    AND = auto()
    OR = auto()
    AND_NOT = auto()

    @property
    def is_elementwise(self) -> bool:
        return self.value >= Kind.MUL.value


class Upscale(Enum):
    NONE = auto()
    NEAREST = auto()
    ZEROS = auto()

    def __bool__(self) -> bool:
        return self is not Upscale.NONE


class Rounding(Enum):
    DOUBLE = auto()
    FLOOR = auto()
    NATURAL = auto()


class Axis(NamedTuple):
    """How a window moves along one axis. The padding after is implied: whatever the last window overhangs."""

    taps: int = 1
    stride: int = 1
    dilation: int = 1
    pad_before: int = 0

    @property
    def span(self) -> int:
        return (self.taps - 1) * self.dilation + 1

    def overhang(self, ofm_size: int, ifm_size: int) -> int:
        """How far the last window reaches beyond the data; negative if it stops short."""
        return (ofm_size - 1) * self.stride + self.span - self.pad_before - ifm_size


class Sampling(NamedTuple):
    """Along one axis, output i lies at input `(i * step + offset) / denominator`."""

    step: int
    offset: int
    denominator: int


class Resampling(NamedTuple):
    """A resize takes the nearest input, or interpolates; double rounding sends halves away from zero. Edges repeat."""

    y: Sampling
    x: Sampling
    interpolates: bool


@dataclass(frozen=True, slots=True)
class Window:
    y: Axis = field(default_factory=Axis)
    x: Axis = field(default_factory=Axis)
    upscale: Upscale = Upscale.NONE  # doubles both axes of the IFM, before padding
    resampling: Resampling | None = None  # of a resize, which has none of the above


class Scale(NamedTuple):
    """The real number `multiplier / 2**shift`."""

    multiplier: int = 1
    shift: int = 0


_UNSCALED = Scale()


class OperandScaling(NamedTuple):
    """How ADD and SUB bring their operands to one scale. A and B are taken after any swap.

    Either `a` rescales one operand and the other is only shifted, or they become `A * a.multiplier` and `B * b_factor`.
    Or, in a family that scales both operands of any operation, `a` and `b` are their scales.
    """

    rescaled: int | None = None  # the position of the operand that `a` rescales
    a: Scale = Scale()
    b_factor: int = 1
    b: Scale | None = None
    early_bits: int = 0  # with `b`: each is rounded as if it had first been shifted left so far


class Function(Enum):
    CLAMP = auto()
    TANH = auto()
    SIGMOID = auto()
    TABLE = auto()


@dataclass(frozen=True, slots=True)
class Activation:
    """The output stage. With a table, the limits and the OFM's zero point describe the table's input."""

    lowest: int  # both limits fit 16 bits; a 32-bit result ignores them
    highest: int
    function: Function = Function.CLAMP
    table: bytes | None = field(default=None, repr=False)  # 256, 1024 or 2048 bytes, as the hardware reads it
    clip_to: Element | None = None  # a range other than the OFM's own


ComputedStreams: TypeAlias = tuple[tuple[int, int], ...]  # the offset and the length of each, in bytes


@dataclass(frozen=True, eq=False)
class Weights:
    """Filters with their zero point removed, and what each output channel adds and is scaled by."""

    values: NDArray[np.int16]  # [OFM channel, y, x, IFM channel]; the last axis has size 1 for depthwise
    bias: NDArray[np.int64]
    multipliers: NDArray[np.int64]
    shifts: NDArray[np.int64]
    # If there are any, the filters are these parts of a second operand, and `values` is a mere shape.
    computed: ComputedStreams = field(default=(), kw_only=True)

    @staticmethod
    def scaled_alike(values: NDArray[np.int16], scale: Scale = _UNSCALED, bias: ArrayLike = 0) -> Weights:
        """All output channels have one scale."""
        return Weights(values, *(np.full(len(values), column, np.int64) for column in (bias, *scale)))

    @cached_property
    def filters_digest(self) -> bytes:
        """Equal filters are encoded and stored once, whatever they are scaled by."""
        return hashlib.sha256(repr(self.values.shape + self.computed).encode() + self.values.tobytes()).digest()

    @cached_property
    def digest(self) -> bytes:
        content = hashlib.sha256(self.filters_digest)
        for array in (self.bias, self.multipliers, self.shifts):
            content.update(array.tobytes())
        return content.digest()


@dataclass(frozen=True, slots=True, eq=False, kw_only=True)
class NpuPass:
    """One NPU operation with all that is fused into it.

    A padded average pool must still give the `ofm_scale` of its whole window, and zero points that suit it: an inner
    stripe may have no padding left, and then the hardware scales the sum instead of dividing it.

    A pass with a `chain` stands for all those passes, each of which hands its result to the next inside the NPU. It has
    the head's kind, window and weights, the last one's OFM, the one table among them, and as IFM2 any second map that
    they read.
    """

    kind: Kind
    ifm: FeatureMap  # an elementwise IFM has the OFM's shape
    ofm: FeatureMap
    activation: Activation
    source: int  # the source operator that its cost is charged to
    fused_sources: tuple[int, ...] = ()  # source operators that vanished into it
    ifm2: FeatureMap | Scalar | None = None  # an axis of size 1 is broadcast
    swap_operands: bool = False
    window: Window = field(default_factory=Window)
    weights: Weights | None = None  # conv and depthwise
    ofm_scale: Scale = field(default_factory=Scale)  # all others
    operand_scaling: OperandScaling = field(default_factory=OperandScaling)
    rounding: Rounding = Rounding.DOUBLE
    chain: tuple[NpuPass, ...] = field(default=(), repr=False)

    @property
    def operands(self) -> tuple[FeatureMap, ...]:
        """The inputs that come from memory."""
        return (self.ifm, self.ifm2) if isinstance(self.ifm2, FeatureMap) else (self.ifm,)

    @property
    def has_computed_weights(self) -> bool:
        """Then IFM2 holds their streams."""
        return self.weights is not None and bool(self.weights.computed)

    @property
    def reads(self) -> tuple[Storage, ...]:
        return tuple(operand.storage for operand in self.operands)

    @property
    def writes(self) -> tuple[Storage, ...]:
        return (self.ofm.storage,)


@dataclass(frozen=True, slots=True, eq=False, kw_only=True)
class CpuPass:
    """A source operator that stays as it is. It ends an NPU island."""

    source: int
    reason: str
    reads: tuple[Storage, ...]  # without its constants, which stay in the model file
    writes: tuple[Storage, ...]
    has_effects: bool = True  # that no storage shows, so that all such passes keep their order


@dataclass(frozen=True, slots=True, eq=False, kw_only=True)
class MemoryPass:
    """A source operator that only gives another view of `reads`, such as a reshape. Nothing runs."""

    source: int
    reads: tuple[Storage, ...]
    writes: tuple[Storage, ...] = ()


@dataclass(frozen=True, slots=True, eq=False, kw_only=True)
class StartupPass:
    """The first pass: it stands for the application, which fills the inputs."""

    writes: tuple[Storage, ...]
    reads: tuple[Storage, ...] = ()


Pass: TypeAlias = NpuPass | CpuPass | MemoryPass | StartupPass


@dataclass(frozen=True, slots=True, eq=False, kw_only=True)
class PassGraph:
    """Passes in an order that works. The scheduler may reorder within an NPU island, and never across a CPU pass."""

    passes: tuple[Pass, ...]
    inputs: tuple[Storage, ...]
    outputs: tuple[Storage, ...]
    persistent: tuple[Storage, ...] = ()  # state: keeps its bytes, in the arena, from one inference to the next
