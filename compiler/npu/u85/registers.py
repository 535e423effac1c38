"""The registers of the Ethos-U85, and the meaning of their fields."""

from __future__ import annotations

from enum import IntEnum

SCALAR_BROADCAST = 8  # in IFM_BROADCAST or IFM2_BROADCAST: this operand is OP_SCALAR
MICROBLOCK_PLANES = ((1, 1), (1, 2), (1, 4), (2, 2), (2, 4), (4, 4))  # height and width, by their code in ACC_FORMAT
# By their code in OFM_PRECISION: the computed axes that become the stored height, width and depth.
TRANSPOSES = {0: (0, 1, 2), 1: (1, 0, 2), 2: (0, 2, 1), 3: (1, 2, 0), 6: (2, 0, 1), 7: (2, 1, 0)}


class ConvMode(IntEnum):
    WEIGHTS = 0
    MATMUL = 1


class PoolMode(IntEnum):
    MAX = 0
    AVERAGE = 1
    REDUCE_SUM = 2
    SUM = 3
    NONE = 4
    MIN = 5
    ARGMAX_X = 6
    ARGMAX_Y = 7


class ElementwiseMode(IntEnum):
    MUL = 0
    ADD = 1
    SUB = 2
    MIN = 3
    MAX = 4
    LRELU = 5
    ABS = 6
    CLZ = 7
    SHR = 8
    SHL = 9
    LSR = 10
    DIV = 11
    EQ = 16
    NE = 17
    GE = 18
    GT = 19
    AND = 33
    OR = 34
    XOR = 35
    NOT = 36
    AND_NOT = 42


class ResizeMode(IntEnum):
    BILINEAR = 0
    NEAREST = 2


class Storage(IntEnum):
    """Where a feature map is: bits 15:14 of its PRECISION."""

    TILES = 0
    STACKED_TILES = 1
    CHAINED = 2
    NONE = 3


class RoundingMode(IntEnum):
    """Bits 15:13 of OFM_SCALE. IFM_SCALE and IFM2_SCALE have the first two."""

    DOUBLE = 0
    NATURAL = 1
    DOUBLE_UPWARDS = 2
    AWAY_FROM_ZERO = 3
    TRUNCATE = 4
    FLOOR = 5


class AccumulatorStart(IntEnum):
    """Bits 5:4 of ACC_FORMAT."""

    CLEARED = 0
    KEPT = 1
    IFM2 = 2


class TableFunction(IntEnum):
    """Bits 4:0 of ACTIVATION."""

    NONE = 0
    UINT8 = 1
    INT8 = 4
    INT8_TO_INT16 = 5
    INT8_TO_INT32 = 7
    INT16 = 8
    INT16_TO_INT32 = 9
    TANH = 10
    SIGMOID = 11


class Reg(IntEnum):
    """A register, by the low half of the command that sets it. A map's PRECISION comes first, as a chain needs."""

    IFM_PRECISION = 0x0105
    IFM_REGION = 0x010F
    IFM_BASE0 = 0x4000
    IFM_BASE1 = 0x4001
    IFM_BASE2 = 0x4002
    IFM_BASE3 = 0x4003
    IFM_STRIDE_X = 0x4004
    IFM_STRIDE_Y = 0x4005
    IFM_STRIDE_C = 0x4006
    IFM_WIDTH0_M1 = 0x010A
    IFM_HEIGHT0_M1 = 0x010B
    IFM_HEIGHT1_M1 = 0x010C
    IFM_ZERO_POINT = 0x0109
    IFM2_PRECISION = 0x0185
    IFM2_REGION = 0x018F
    IFM2_BASE0 = 0x4080
    IFM2_BASE1 = 0x4081
    IFM2_BASE2 = 0x4082
    IFM2_BASE3 = 0x4083
    IFM2_STRIDE_X = 0x4084
    IFM2_STRIDE_Y = 0x4085
    IFM2_STRIDE_C = 0x4086
    IFM2_WIDTH0_M1 = 0x018A
    IFM2_HEIGHT0_M1 = 0x018B
    IFM2_HEIGHT1_M1 = 0x018C
    IFM2_ZERO_POINT = 0x0189
    OFM_PRECISION = 0x0114
    OFM_REGION = 0x011F
    OFM_BASE0 = 0x4010
    OFM_BASE1 = 0x4011
    OFM_BASE2 = 0x4012
    OFM_BASE3 = 0x4013
    OFM_STRIDE_X = 0x4014
    OFM_STRIDE_Y = 0x4015
    OFM_STRIDE_C = 0x4016
    OFM_WIDTH0_M1 = 0x011A
    OFM_HEIGHT0_M1 = 0x011B
    OFM_HEIGHT1_M1 = 0x011C
    OFM_ZERO_POINT = 0x0118
    IFM_DEPTH_M1 = 0x0104
    OFM_WIDTH_M1 = 0x0111
    OFM_HEIGHT_M1 = 0x0112
    OFM_DEPTH_M1 = 0x0113
    IFM_PAD_TOP = 0x0100
    IFM_PAD_LEFT = 0x0101
    IFM_PAD_RIGHT = 0x0102
    IFM_PAD_BOTTOM = 0x0103
    IFM_UPSCALE = 0x0107
    OFM_BLK_WIDTH_M1 = 0x0115
    OFM_BLK_HEIGHT_M1 = 0x0116
    OFM_BLK_DEPTH_M1 = 0x0117
    KERNEL_WIDTH_M1 = 0x0120
    KERNEL_HEIGHT_M1 = 0x0121
    KERNEL_STRIDE = 0x0122
    ACC_FORMAT = 0x0124
    ACTIVATION = 0x0125
    ACTIVATION_MIN = 0x0126
    ACTIVATION_MAX = 0x0127
    BLOCKDEP = 0x012F
    IFM_BROADCAST = 0x0108
    IFM2_BROADCAST = 0x0180
    OP_SCALAR = 0x4027
    OFM_SCALE = 0x4024
    IFM_SCALE = 0x4025
    IFM2_SCALE = 0x4026
    WEIGHT_FORMAT = 0x012E
    WEIGHT_REGION = 0x0128
    WEIGHT_BASE = 0x4020
    WEIGHT_LENGTH = 0x4021
    WEIGHT1_BASE = 0x4090
    WEIGHT1_LENGTH = 0x4091
    WEIGHT2_BASE = 0x4092
    WEIGHT2_LENGTH = 0x4093
    WEIGHT3_BASE = 0x4094
    WEIGHT3_LENGTH = 0x4095
    SCALE_REGION = 0x0129
    SCALE_BASE = 0x4022
    SCALE_LENGTH = 0x4023
    RESIZE_X_SCALE_N_M1 = 0x012A
    RESIZE_Y_SCALE_N_M1 = 0x012B
    RESIZE_X_OFFSET = 0x012C
    RESIZE_Y_OFFSET = 0x012D
    RESIZE_X_STEP = 0x4096
    RESIZE_Y_STEP = 0x4097
    DMA0_SRC_REGION = 0x0130
    DMA0_DST_REGION = 0x0131
    DMA0_SIZE0 = 0x0132
    DMA0_SIZE1 = 0x0133
    DMA0_SRC = 0x4030
    DMA0_DST = 0x4031
    DMA0_LEN = 0x4032
    DMA0_SRC_STRIDE0 = 0x4033
    DMA0_SRC_STRIDE1 = 0x4034
    DMA0_DST_STRIDE0 = 0x4035
    DMA0_DST_STRIDE1 = 0x4036
    DMA0_IDX_REGION = 0x0134
    DMA0_IDX = 0x4037
    DMA0_IDX_MAX = 0x4038
    DMA0_IDX_SKIP1 = 0x4039


WEIGHT_STREAMS = (
    (Reg.WEIGHT_BASE, Reg.WEIGHT_LENGTH),
    (Reg.WEIGHT1_BASE, Reg.WEIGHT1_LENGTH),
    (Reg.WEIGHT2_BASE, Reg.WEIGHT2_LENGTH),
    (Reg.WEIGHT3_BASE, Reg.WEIGHT3_LENGTH),
)
# These lose their value before each member of a chain, its head included, and after its last.
LOST_AROUND_CHAINS = (*tuple(Reg)[: tuple(Reg).index(Reg.OFM_PRECISION)], Reg.OFM_PRECISION)
