"""Each limit on a single command can fail, and names its culprit."""

import numpy as np
import pytest

from compiler.npu.u55_u65.registers import SHRAM_REGION, PoolMode
from tests.support.commands.streams import ARENA_BYTES, Map, conv, dma, dma_wait, elementwise, pool, run_stream

A, B, C = Map(0), Map(4096), Map(8192)
WIDE, WIDE_OFM = Map(0, dtype="int32"), Map(8192, dtype="int32")
BRICKS = Map(4096, bricks=True)
HUGE = (65536, 65536, 16)
UNMOVING = {f"{name}_STRIDE_{axis}": 0 for name in ("IFM", "OFM") for axis in "XY"}
TABLE_ADDRESS = 22528
WEIGHTS = np.ones((16, 1, 1, 16), np.int16)

REFUSED = [
    (pool(A, B, OFM_SCALE=None), "unset_register", "OFM_SCALE"),
    (pool(A, B, IFM_HEIGHT0_M1=1), "unset_register", "IFM_BASE2"),
    (elementwise("ADD", A, B, C, OPB_SCALE=None), "unset_register", "OPB_SCALE"),
    (dma(0, 64, None), "unset_register", "DMA0_LEN"),
    (pool(A, B, OFM_BLK_WIDTH_M1=2), "illegal_block", "width is 3"),
    (pool(A, B, OFM_BLK_DEPTH_M1=7), "illegal_block", "depth 8 splits 16"),
    (pool(A, B, OFM_BLK_HEIGHT_M1=32), "illegal_block", "height is 33"),
    (pool(A, B, IFM_IB_END=5), "shram_layout", "4 banks for its IFM"),
    (pool(A, B, AB_START=15), "shram_layout", "8 banks for its accumulators"),
    (pool(A, B, IFM_IB_END=11), "shram_layout", "above AB_START"),
    (pool(A, B, OFM_BLK_HEIGHT_M1=15, OFM_BLK_WIDTH_M1=7), "shram_layout", "16 banks for its accumulators"),
    (elementwise("ADD", A, B, C, IFM2_IB_START=19), "shram_layout", "for its IFM2"),
    (elementwise("ADD", A, B, C, IFM_IB_END=24, AB_START=24), "shram_layout", "from 24 to 22"),
    (dma(0, 1024, 256, destination_region=SHRAM_REGION), "shram_layout", "only write the table area"),
    (pool(Map(8, bricks=True), B), "misaligned", "IFM starts at 8"),
    (pool(A, BRICKS, OFM_STRIDE_Y=72), "misaligned", "OFM_STRIDE_Y is 72"),
    (pool(Map(1, dtype="int16"), B), "misaligned", "no multiple of 2"),
    (dma(8, 64, 16), "misaligned", "source"),
    (dma(0, 64, 24), "misaligned", "24 bytes"),
    (pool(A, Map(ARENA_BYTES - 255)), "outside_region", f"to {ARENA_BYTES} of region 1"),
    (pool(A, B, IFM_STRIDE_Y=-64), "outside_region", "bytes -192"),
    (pool(Map(0, region=5), B), "outside_region", "no region 5"),
    (dma(0, TABLE_ADDRESS, 2064, destination_region=SHRAM_REGION), "outside_region", "SHRAM"),
    (pool(A, Map(0, region=0)), "write_to_constants", "OFM"),
    (dma(0, 0, 16, destination_region=0), "write_to_constants", "destination"),
    (pool(A, B, KERNEL_STRIDE=0b1000001, IFM_WIDTH0_M1=99), "illegal_operation", "stride along the width is 4"),
    (pool(A, B, KERNEL_STRIDE=8), "illegal_operation", "no dilation"),
    (pool(A, B, KERNEL_HEIGHT_M1=8, IFM_PAD_TOP=8), "illegal_operation", "8x8"),
    (pool(A, B, KERNEL_HEIGHT_M1=256, IFM_HEIGHT0_M1=999), "illegal_operation", "256 rows"),
    (pool(A, B, IFM_PAD_TOP=4), "illegal_operation", "leaves an IFM of 0x4"),
    (pool(A, B, IFM_DEPTH_M1=7), "illegal_operation", "depth 8"),
    (pool(A, B, IFM_UPSCALE=3), "illegal_operation", "reserved value 3"),
    (pool(A, B, IFM_ZERO_POINT=128), "illegal_operation", "no int8"),
    (pool(A, B, BLOCKDEP=4), "illegal_operation", "BLOCKDEP"),
    (pool(A, B, ACTIVATION=3), "illegal_operation", "only known for int16"),
    (pool(A, B, OFM_SCALE=64 << 32), "illegal_operation", "shift"),
    (pool(A, B, PARALLEL_MODE=0), "illegal_operation", "PARALLEL_MODE"),
    (pool(A, B, PoolMode.REDUCE_SUM), "illegal_operation", "depth 1"),
    (pool(Map(0, dtype="int16"), Map(4096, (4, 4, 1)), PoolMode.REDUCE_SUM), "illegal_operation", "too narrow"),
    (pool(Map(0, HUGE), Map(0, HUGE), **UNMOVING), "illegal_operation", "2^30 elements"),
    (pool(WIDE, B), "illegal_operation", "no 32-bit input"),
    (pool(A, Map(4096, dtype="int16"), ACTIVATION=17), "illegal_operation", "slot 1"),
    (elementwise("ADD", WIDE, WIDE, C, IFM2_ZERO_POINT=1), "illegal_operation", "zero point 0"),
    (elementwise("ADD", WIDE, WIDE, C, OPA_SCALE=2), "illegal_operation", "cannot be scaled"),
    (elementwise("ADD", A, B, C, OPA_SCALE=1 << 16), "illegal_operation", "16 bits"),
    (elementwise("ADD", A, Map(0, dtype="int16"), C), "illegal_operation", "one type"),
    (elementwise("MUL", A, Map(0, dtype="uint8"), C), "illegal_operation", "IFM2 is uint8"),
    (elementwise("ADD", A, B, WIDE_OFM, OPB_SCALE=2), "illegal_operation", "32-bit OFM the operands cannot"),
    (elementwise("SUB", A, B, WIDE_OFM, IFM_PRECISION=0x101), "illegal_operation", "mode 1"),
    (elementwise("MUL", A, B, WIDE_OFM, OFM_SCALE=3), "illegal_operation", "only be shifted"),
    (elementwise("CLZ", A, None, WIDE_OFM), "illegal_operation", "CLZ reads only int32"),
    (elementwise("SHR", A, B, C), "illegal_operation", "SHR reads only int32"),
    (elementwise("SHL", WIDE, WIDE, C), "illegal_operation", "SHL writes only int32"),
    (pool(A, Map(4096, (3, 4, 16), "int16"), KERNEL_HEIGHT_M1=1), "illegal_operation", "int8 into int16"),
    (pool(Map(0, dtype="int16"), Map(4096, (4, 3, 16)), KERNEL_WIDTH_M1=1), "illegal_operation", "int16 into int8"),
    (pool(A, Map(4096, dtype="uint8"), PoolMode.MAX), "illegal_operation", "int8 into uint8"),
    (elementwise("MUL", A, B, C, output_bits=0), "illegal_operation", "global scale"),
    (dma(0, 64, 16, source_region=0x201, DMA0_SIZE0=2, DMA0_SKIP0=0), "illegal_operation", "2 dimensions"),
]


@pytest.mark.parametrize(("command", "kind", "culprit"), REFUSED, ids=[case[2] for case in REFUSED])
def test_a_broken_limit_is_a_fault(command, kind, culprit):
    fault = run_stream(command, constants=bytes(1024)).faults[0]
    assert (fault.kind, culprit in fault.message) == (kind, True), fault


def test_the_unbroken_commands_pass():
    convolution, constants = conv(A, C, WEIGHTS)
    for command in (pool(A, BRICKS), pool(A, Map(ARENA_BYTES - 256)), elementwise("ADD", A, B, C), convolution):
        assert run_stream(command, constants=constants).faults == []


def test_the_conversions_that_arm_allows_pass():
    converting = pool(A, Map(4096, dtype="int16"))
    for command in (converting, elementwise("ADD", A, B, WIDE_OFM), elementwise("SHR", WIDE, WIDE, C)):
        assert run_stream(command).faults == []


def test_a_fault_gives_the_offset_of_its_command():
    # Two short and three long registers, the transfer, the wait, and one long register.
    (fault,) = run_stream(dma(0, 64, 16), dma_wait(), dma(0, 72, 16)).faults
    assert fault.offset_bytes == 4 * (2 + 3 * 2 + 1 + 1 + 2)


def test_a_u65_transfers_single_bytes_but_not_to_shram():
    assert run_stream(dma(1, 65, 3), accelerator="u65-256").faults == []
    assert run_stream(dma(1, 47104, 3, 1, SHRAM_REGION), accelerator="u65-256").kinds == ["misaligned"]


@pytest.mark.parametrize(
    ("registers", "kind"),
    [
        ({"SCALE_LENGTH": 144}, "bad_weights"),
        ({"KERNEL_WIDTH_M1": 1, "IFM_WIDTH0_M1": 9}, "bad_weights"),
        ({"IFM_DEPTH_M1": 7}, "bad_weights"),
        ({"SCALE_LENGTH": 168}, "misaligned"),
        ({"WEIGHT_LENGTH": 0}, "illegal_operation"),
    ],
)
def test_weights_must_be_those_of_the_operation(registers, kind):
    command, constants = conv(A, C, WEIGHTS, **registers)
    assert run_stream(command, constants=constants).kinds == [kind]
