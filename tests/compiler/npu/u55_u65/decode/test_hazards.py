"""Races, overlaps and stale bytes. Each fault stands beside the nearest stream that is right."""

import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from compiler.npu.u55_u65.registers import SHRAM_REGION, PoolMode
from tests.support.commands.streams import Map, conv, dma, dma_wait, elementwise, kernel_wait, pool, run_stream

A, B, C, D = (Map(4096 * index) for index in range(4))
ROW_BYTES = 64
UNWRITTEN = 40000


def kinds(*commands, **options):
    return run_stream(*commands, **options).kinds


@pytest.mark.parametrize(
    "transfer", [dma(D.address, A.address + 240, 16), dma(D.address, B.address, 16), dma(B.address, D.address, 16)]
)
def test_a_transfer_and_an_operation_that_share_bytes_need_a_wait(transfer):
    assert kinds(transfer, pool(A, B)) == kinds(pool(A, B), transfer) == ["missing_wait"]
    assert kinds(transfer, dma_wait(), pool(A, B)) == kinds(pool(A, B), kernel_wait(), transfer) == []


def test_reading_together_and_lying_side_by_side_need_no_wait():
    assert kinds(dma(A.address, A.address + 256, 16), pool(A, B), dma(A.address, B.address - 16, 16)) == []


def test_two_operations_are_in_flight():
    first, other, overwrite = pool(A, B), pool(C, C), dma(D.address, A.address, 16)
    (fault,) = run_stream(first, other, overwrite).faults
    assert "KERNEL_WAIT 1 is missing" in fault.message
    assert kinds(first, other, kernel_wait(1), overwrite) == kinds(first, other, other, overwrite) == []
    assert kinds(first, kernel_wait(1), overwrite) == ["missing_wait"]


def test_a_u65_has_two_transfers_in_flight():
    chained = (dma(0, 64, 16), dma(64, 128, 16))
    assert kinds(*chained) == kinds(chained[0], dma_wait(), chained[1], accelerator="u65-256") == []
    assert kinds(*chained, accelerator="u65-256") == ["missing_wait"]
    fill, other = dma(D.address, A.address, 16), dma(D.address, C.address, 16)
    copy = pool(A, B, PARALLEL_MODE=0, AB_START=30)
    assert kinds(fill, other, dma_wait(1), copy, accelerator="u65-256") == []
    assert kinds(other, fill, dma_wait(1), copy, accelerator="u65-256") == ["missing_wait"]


def test_a_weight_buffer_is_guarded_both_ways():
    command, constants = conv(A, B, np.ones((16, 1, 1, 16), np.int16), WEIGHT_REGION=1, SCALE_REGION=1, IFM_BASE0=8192)
    load = dma(0, 0, len(constants), source_region=0)
    assert kinds(load, dma_wait(), command, kernel_wait(), load, constants=constants) == []
    assert kinds(load, command, load, constants=constants) == ["missing_wait"] * 2


def test_interleaved_maps_share_no_byte():
    even, odd = ({"OFM_STRIDE_X": 32, "OFM_STRIDE_Y": 128, "OFM_BASE0": 4096 + lane} for lane in (0, 16))
    reads_even = {"IFM_STRIDE_X": 32, "IFM_STRIDE_Y": 128, "BLOCKDEP": 3, "OFM_BLK_HEIGHT_M1": 3}
    assert kinds(pool(A, B, **odd), pool(B, C, **reads_even)) == []
    assert kinds(pool(A, B, **even), pool(B, C, **reads_even)) == ["block_dependency"]
    assert kinds(pool(B, B, **reads_even, **odd)) == []


def test_a_wait_stands_in_for_the_block_dependency():
    last_row = Map(B.address + 3 * ROW_BYTES, (1, 4, 16))
    reader = elementwise("ADD", Map(0, (1, 4, 16)), last_row, Map(8192, (1, 4, 16)), BLOCKDEP=2)
    (fault,) = run_stream(pool(A, B), reader).faults
    assert "at most 1 is safe" in fault.message and "IFM2" in fault.message
    assert kinds(pool(A, B), kernel_wait(), reader) == []


@pytest.mark.parametrize(("width", "expected"), [(64, ["block_dependency"]), (128, [])])
def test_the_far_end_of_a_large_window_is_read_late(width, expected):
    last_elements = pool(Map(0, (1, 1, 16)), Map(4096 + 16 * (width - 1), (1, 1, 16)))
    window = {"KERNEL_WIDTH_M1": width - 1, "BLOCKDEP": 3}
    assert kinds(last_elements, pool(Map(4096, (1, width, 16)), Map(8192, (1, 1, 16)), **window)) == expected


def test_a_convolution_has_a_job_for_each_slice_of_its_input():
    deep = Map(4096, (2, 2, 96))
    producer = pool(
        Map(0, (2, 2, 32)), Map(4096 + 64, (2, 2, 32)), OFM_STRIDE_X=96, OFM_STRIDE_Y=192, OFM_BLK_DEPTH_M1=31
    )
    for dependency, expected in ((2, []), (3, ["block_dependency"])):
        command, constants = conv(deep, Map(8192, (2, 2, 16)), np.ones((16, 1, 1, 96), np.int16), BLOCKDEP=dependency)
        assert kinds(producer, command, constants=constants) == expected


def blocks_of(shape, block):
    starts = itertools.product(*(range(0, size, step) for size, step in zip(shape, block, strict=True)))
    spans = ([range(a, min(a + b, c)) for a, b, c in zip(start, block, shape, strict=True)] for start in starts)
    return [set(itertools.product(*span)) for span in spans]


BLOCKS = st.tuples(st.sampled_from([1, 2, 3]), st.sampled_from([2, 4]), st.sampled_from([16, 32]))


@settings(max_examples=150)
@given(st.tuples(st.integers(1, 5), st.integers(1, 5), st.sampled_from([8, 24])), BLOCKS, BLOCKS, st.data())
def test_the_block_dependency_agrees_with_sets_of_elements(shape, written_block, read_block, data):
    halo, dependency, bricks = data.draw(st.tuples(st.integers(0, 1), st.integers(0, 3), st.booleans()))
    around = range(-halo, halo + 1)
    jobs = [
        {(y + dy, x + dx, c) for y, x, c in block for dy in around for dx in around}
        for block in blocks_of(shape, read_block)
    ]
    last_blocks = blocks_of(shape, written_block)[::-1]
    limit = min(i + j for i, job in enumerate(jobs) for j, block in enumerate(last_blocks) if job & block)

    def sized(block):
        return {f"OFM_BLK_{axis}_M1": n - 1 for axis, n in zip(("HEIGHT", "WIDTH", "DEPTH"), block, strict=True)}

    window = {"KERNEL_HEIGHT_M1": 2 * halo, "KERNEL_WIDTH_M1": 2 * halo}
    window |= {f"IFM_PAD_{side}": halo for side in ("TOP", "LEFT", "RIGHT", "BOTTOM")}
    middle = Map(4096, shape, bricks=bricks)
    producer = pool(Map(0, shape), middle, **sized(written_block))
    consumer = pool(middle, Map(8192, shape), PoolMode.MAX, BLOCKDEP=dependency, **sized(read_block), **window)
    assert kinds(producer, consumer) == ["block_dependency"] * (dependency > limit)


def test_an_output_may_lie_on_its_input_only_one_to_one():
    assert kinds(pool(A, A), elementwise("ADD", B, A, A), pool(A, Map(0, bricks=True))) == []
    assert kinds(pool(A, A, OFM_HEIGHT0_M1=1, OFM_BASE2=4096)) == []
    convolution, constants = conv(A, A, np.ones((16, 1, 1, 16), np.int16))
    for command in (
        pool(A, Map(255)),
        pool(Map(ROW_BYTES), A),
        pool(A, A, OFM_STRIDE_X=64, OFM_STRIDE_Y=16),
        pool(A, A, KERNEL_HEIGHT_M1=1, IFM_PAD_BOTTOM=1),
        elementwise("ADD", B, Map(0, (1, 4, 16)), A),
        convolution,
    ):
        assert kinds(command, constants=constants) == ["overlap"]


def test_a_rolling_buffer_must_hold_the_whole_stripe():
    assert kinds(pool(A, Map(4096 + 2 * ROW_BYTES), OFM_HEIGHT0_M1=1, OFM_BASE2=4096)) == []
    assert kinds(pool(A, Map(4096 + ROW_BYTES), OFM_HEIGHT0_M1=1, OFM_BASE2=4096)) == ["overlap"]
    assert kinds(pool(A, B, OFM_STRIDE_X=15)) == kinds(dma(0, 16, 32)) == ["overlap"]


def test_a_stripe_may_overwrite_the_rows_that_the_one_before_has_read():
    stripes = [pool(Map(ROW_BYTES * (y + 1), (1, 4, 16)), Map(ROW_BYTES * y, (1, 4, 16)), BLOCKDEP=3) for y in range(4)]
    assert kinds(*stripes) == []


def test_one_unwritten_byte_is_found_even_after_a_transfer():
    almost = {0: np.zeros(255, np.uint8)}
    (fault,) = run_stream(dma(0, 1024, 256), dma_wait(), pool(Map(1024), B), written=almost).faults
    assert fault.message == "byte 1279 of region 1, read as IFM, was never written"


def test_the_unused_lanes_of_a_brick_are_clobbered():
    thin, neighbour = Map(4096, (4, 4, 8), bricks=True), {"IFM_STRIDE_X": 16, "IFM_STRIDE_Y": 64}
    source, copy = Map(0, (4, 4, 8)), Map(8192, (4, 4, 8))
    assert kinds(pool(source, thin), pool(thin, copy)) == []
    (fault,) = run_stream(pool(source, thin), pool(Map(4096 + 8, (4, 4, 8)), copy, **neighbour)).faults
    assert "unused lane" in fault.message


def test_a_table_must_be_loaded_whole_and_waited_for():
    load, look_up = dma(D.address, 22528 + 256, 256, 1, SHRAM_REGION), pool(A, B, ACTIVATION=17)
    assert kinds(load, dma_wait(), pool(C, C), look_up) == []
    assert kinds(load, look_up) == kinds(load, dma_wait(), look_up, load) == ["missing_wait"]
    assert kinds(look_up) == ["unwritten_read"]
    assert kinds(dma(UNWRITTEN, 22528 + 256, 256, 1, SHRAM_REGION), dma_wait(), look_up) == ["unwritten_read"]


def test_small_accelerators_destroy_the_table():
    load = (dma(D.address, 14336, 256, 1, SHRAM_REGION), dma_wait())
    look_up, plain, small = pool(A, B, ACTIVATION=16), pool(C, C), {"accelerator": "u55-64"}
    assert kinds(plain, kernel_wait(), *load, look_up, look_up, plain, **small) == []
    assert kinds(plain, *load, **small) == kinds(load[0], plain, **small) == ["missing_wait"]
    assert kinds(*load, look_up, pool(C, C, BLOCKDEP=1), **small) == ["block_dependency"]
    (fault,) = run_stream(*load, plain, look_up, **small).faults
    assert "destroyed" in fault.message
    assert kinds(*load, pool(A, B, ACTIVATION=16, AB_START=12), **small) == ["shram_layout"]
