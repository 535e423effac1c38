"""Each rule of the Ethos-U85 can be broken, and the message names what broke it."""

import pytest

from compiler.formats.command_stream import Action
from compiler.npu.u85.registers import ConvMode, ResizeMode, Storage
from tests.support.commands.streams import GLOBAL_SCALE, Map, dma, dma_wait, kernel_wait
from tests.support.commands.u85_streams import MICROBLOCK_2X2, NO_OUTPUT, chained, elementwise, launch, pool, run_stream

A, B, C, OUT, OTHER = Map(0), Map(2048), Map(4096), Map(40960), Map(45056)
WIDE = Map(0, dtype="int32")
ONE_BLOCK = {"OFM_BLK_HEIGHT_M1": 3, "OFM_BLK_WIDTH_M1": 3}
SCALAR = {"IFM2_BROADCAST": 8, "OP_SCALAR": 0}


def head(**options):
    return elementwise("ADD", A, B, Map(0), **chained("OFM"), **options)


def middle(buffer):
    return elementwise("ABS", Map(buffer - 1), None, Map(buffer), **chained("IFM", "OFM"))


def last(buffer=0, other=C, ofm=OUT, **options):
    return elementwise("ADD", Map(buffer), other, ofm, **chained("IFM"), **options)


def keep(**options):
    return pool(A, OUT, storages={"OFM": Storage.NONE}, ACC_FORMAT=MICROBLOCK_2X2 | NO_OUTPUT, **options)


def go_on(setting=0):
    return pool(A, OUT, ACC_FORMAT=MICROBLOCK_2X2 | 1 << 4 | setting, **ONE_BLOCK)


def matmul(right=0, **options):
    shape = (1, 32, 32)
    return launch(Action.CONV, ConvMode.MATMUL, Map(0, shape), Map(OTHER.address, shape), Map(right, shape), **options)


def resize(width=2, source=0, **options):
    """Doubles both axes."""
    settings = {"KERNEL_HEIGHT_M1": 3, "KERNEL_WIDTH_M1": 3, "IFM2_ZERO_POINT": 0, "OFM_SCALE": 16 << 32 | 1}
    for axis, block in (("Y", 1), ("X", width)):
        settings |= {f"RESIZE_{axis}_SCALE_N_M1": 1, f"RESIZE_{axis}_OFFSET": 0}
        settings[f"RESIZE_{axis}_STEP"] = (block - 1) // 2 << 36 | (block - 1) % 2 << 16 | 1
    settings |= {"OFM_BLK_HEIGHT_M1": 0, "OFM_BLK_WIDTH_M1": width - 1}
    return launch(Action.RESIZE, ResizeMode.NEAREST, Map(source), Map(OTHER.address, (8, 8, 16)), **settings | options)


def transposing(code):
    return {"output_bits": GLOBAL_SCALE | code << 11}


LEGAL = {
    "the longest chain": [head(), middle(1), middle(2), last(2)],
    "a chain over the operand of a member": [head(), last(ofm=C)],
    "a DMA_WAIT inside a chain": [dma(0, OTHER.address, 256), head(), dma_wait(), last(other=OTHER)],
    "a chain is one operation": [pool(A, OTHER), head(), last(), kernel_wait(1), dma(OTHER.address, 50000, 16)],
    "four transfers push out the first": [*(dma(0, OUT.address + 256 * n, 256) for n in range(5)), pool(OUT, OTHER)],
    "kept accumulators": [keep(**ONE_BLOCK), go_on()],
    "a matrix product": [matmul()],
    "a resize": [resize(61)],
    "a block that fills both buffers": [pool(A, OUT, OFM_BLK_HEIGHT_M1=15, OFM_BLK_WIDTH_M1=31)],
}


@pytest.mark.parametrize("commands", LEGAL.values(), ids=LEGAL)
def test_legal_streams_pass(commands):
    assert run_stream(*commands).faults == []


ILLEGAL = {
    "reserved bits 0x8": [pool(A, OUT, ACC_FORMAT=MICROBLOCK_2X2 | 8)],
    "reserved bits 0x80000000": [pool(A, OUT, OFM_SCALE=1 << 31)],
    "no micro-block of 4x4": [pool(A, OUT, ACC_FORMAT=5 << 8)],
    "mode of POOL": [launch(Action.POOL, 8, A, OUT)],
    "rounding of OFM_SCALE": [pool(A, OUT, OFM_SCALE=6 << 45 | 1)],
    "transpose of OFM_PRECISION": [pool(A, OUT, **transposing(4))],
    "gives int16, but the OFM is int8": [pool(A, OUT, ACTIVATION=8)],
    "no table number 1": [pool(A, Map(OUT.address, dtype="int16"), ACTIVATION=8 | 1 << 5)],
    "BLOCKDEP is 8": [pool(A, OUT, BLOCKDEP=8)],
    "takes no 32-bit input": [pool(WIDE, OUT)],
    "must have zero point 0": [pool(Map(0, dtype="int16"), OUT, IFM_ZERO_POINT=1)],
    "zero point of the OFM": [pool(A, OUT, OFM_ZERO_POINT=128)],
    "one size": [elementwise("ADD", A, WIDE, OUT)],
    "average pool allows 8x8": [pool(Map(0, (4, 12, 16)), OUT, "AVERAGE", KERNEL_WIDTH_M1=8)],
    "writes 32 or 64 bits": [pool(A, OUT, "ARGMAX_X")],
    "needs 48-bit accumulators": [pool(A, Map(OUT.address, dtype="int64"))],
    "needs IFM_SCALE to be 1": [elementwise("MUL", A, B, OUT, IFM_SCALE=2)],
    "needs OFM_SCALE to be 1": [elementwise("SHL", A, B, OUT, OFM_SCALE=2)],
    "needs the global scale bit": [elementwise("ADD", A, B, OUT, output_bits=0)],
    "disagree on whether it is a scalar": [elementwise("ADD", A, B, OUT, **SCALAR)],
    "only the transposes 2 and 6": [elementwise("ADD", A, B, OUT, **transposing(1))],
    "exclude each other": [pool(A, OUT, output_bits=GLOBAL_SCALE | 1 << 11 | 1 << 9)],
    "only be reversed into NHWC": [pool(A, Map(OUT.address, bricks=True), output_bits=GLOBAL_SCALE | 3 << 9)],
    "needs WEIGHT_FORMAT 0": [matmul(WEIGHT_FORMAT=1)],
    "resize can only be shifted": [resize(OFM_SCALE=3)],
    "offset of the resize": [resize(RESIZE_X_OFFSET=2)],
    "left none": [pool(A, OUT), go_on()],
    "cannot change their size": [keep(**ONE_BLOCK), go_on(1)],
    "disagree on whether there is an output": [pool(A, OUT, ACC_FORMAT=MICROBLOCK_2X2 | NO_OUTPUT)],
    "no member of this chain has written it": [last()],
    "at most 4 members": [head(), middle(1), middle(2), middle(3)],
    "writes buffer 0, not 1": [elementwise("ADD", A, B, Map(1), **chained("OFM"))],
    "on its last result": [head(), middle(1), last(0)],
    "4 operands in memory": [head(), elementwise("ADD", Map(0), A, Map(1), **chained("IFM", "OFM")), last(1)],
    "the block is (4, 4, 16)": [head(), last(**ONE_BLOCK)],
    "the BLOCKDEP is 1": [head(), last(BLOCKDEP=1)],
    "IFM_DEPTH_M1 is written after the head": [head(), last(IFM_DEPTH_M1=0)],
    "buffer 0 holds int8": [head(), elementwise("ABS", WIDE, None, OUT, **chained("IFM"))],
    "KERNEL_WAIT stands inside": [head(), kernel_wait(), last()],
    "DMA_START stands inside": [head(), dma(0, 50000, 16), last()],
    "STOP stands inside": [head()],
    "cannot start a chain": [resize(**chained("OFM"))],
    "indices on both sides": [dma(0, 50000, 16, 0x801, 0x801)],
    "BRANCH cannot be simulated": [(Action.BRANCH, 0, {})],
}
BLOCKS = {
    "height is 1": [pool(A, OUT, OFM_BLK_HEIGHT_M1=0)],
    "depth is 8": [pool(A, OUT, OFM_BLK_DEPTH_M1=7)],
    "accumulator buffer": [pool(A, OUT, OFM_BLK_HEIGHT_M1=15, OFM_BLK_WIDTH_M1=33)],
    "input buffer": [matmul(OFM_BLK_HEIGHT_M1=15, OFM_BLK_WIDTH_M1=31)],
    "one block must cover": [keep()],
    "becomes bricks": [
        pool(A, Map(OUT.address, bricks=True), OFM_STRIDE_Y=64, OFM_HEIGHT0_M1=3, OFM_WIDTH0_M1=15, **transposing(2))
    ],
    "at most 16 can be reversed": [pool(A, OUT, output_bits=GLOBAL_SCALE | 3 << 9, OFM_BLK_DEPTH_M1=31)],
    "columns that a resize can hold": [resize(62)],
    "was not made for a block of 4": [resize(OFM_BLK_WIDTH_M1=3)],
}
_PRODUCT = Map(OUT.address, (1, 32, 32))
RACES = {
    "a member reads a running transfer": ("missing_wait", [dma(0, OTHER.address, 256), head(), last(other=OTHER)]),
    "a transfer writes a member's operand": ("missing_wait", [head(), last(), dma(0, C.address, 16)]),
    "a transfer writes the head's operand": ("missing_wait", [head(), last(), dma(C.address, 0, 16)]),
    "the fourth last transfer": (
        "missing_wait",
        [*(dma(0, OUT.address + 256 * n, 256) for n in range(4)), pool(OUT, OTHER)],
    ),
    "a member reads too early": ("block_dependency", [pool(A, C), head(BLOCKDEP=4), last(BLOCKDEP=4)]),
    "a reader of a chain is early": ("block_dependency", [head(), last(), pool(OUT, OTHER, BLOCKDEP=4)]),
    "a reversed map ends at its start": (
        "block_dependency",
        [pool(A, OUT, output_bits=GLOBAL_SCALE | 1 << 9), pool(OUT, OTHER, BLOCKDEP=2)],
    ),
    "a product's IFM2": ("block_dependency", [pool(Map(0, (1, 32, 32)), _PRODUCT), matmul(OUT.address, BLOCKDEP=2)]),
    "a resize reads ahead": ("block_dependency", [pool(A, OUT), resize(8, OUT.address, BLOCKDEP=3)]),
    "a chain lies askew on an operand": ("overlap", [head(), last(ofm=Map(C.address + 16))]),
    "a reversed map lies on its input": ("overlap", [pool(A, A, output_bits=GLOBAL_SCALE | 1 << 9)]),
    "a table that was never loaded": ("unwritten_read", [pool(A, OUT, ACTIVATION=4)]),
    "a table in halves": ("misaligned", [dma(0, 0, 128, 1, 0x103)]),
    "a table beyond its memory": ("outside_region", [dma(0, 2048, 256, 1, 0x103)]),
    "a window of padding": ("undefined_result", [pool(A, OUT, "MAX", IFM_PAD_TOP=1)]),
    "a division by zero": ("undefined_result", [elementwise("DIV", A, B, OUT)]),
}


@pytest.mark.parametrize(
    ("kind", "cause", "commands"),
    [("illegal_operation", *case) for case in ILLEGAL.items()] + [("illegal_block", *case) for case in BLOCKS.items()],
    ids=[*ILLEGAL, *BLOCKS],
)
def test_a_broken_rule_is_named(kind, cause, commands):
    fault = run_stream(*commands).faults[0]
    assert fault.kind == kind and cause in fault.message


@pytest.mark.parametrize(("kind", "commands"), RACES.values(), ids=RACES)
def test_a_race_or_a_bad_access_is_found(kind, commands):
    assert run_stream(*commands).kinds == [kind]


@pytest.mark.parametrize("commands", [commands for kind, commands in RACES.values() if kind == "block_dependency"])
def test_one_less_is_the_safe_block_dependency(commands):
    lowered = [(*launch, own | {"BLOCKDEP": max(own["BLOCKDEP"] - 1, 0)}) for *launch, own in commands]
    assert run_stream(*lowered).faults == []


@pytest.mark.parametrize(("accelerator", "code"), [("u85-256", 3), ("u85-1024", 3), ("u85-2048", 2)])
def test_a_pool_needs_its_own_microblock(accelerator, code):
    command = pool(A, OUT, ACC_FORMAT=code << 8, OFM_BLK_DEPTH_M1=63, **ONE_BLOCK)
    (fault,) = run_stream(command, accelerator=accelerator).faults
    assert "does not run this sum pool" in fault.message
