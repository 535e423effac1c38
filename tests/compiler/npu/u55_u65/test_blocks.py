import numpy as np
import pytest

from compiler.npu.u55_u65.blocks import BufferNeeds, legal_blocks, shram_layout
from compiler.npu.u55_u65.geometry import geometry_of
from compiler.target.accelerator import accelerator_named
from tests.support.accelerators import U55_U65_ACCELERATORS

CONV_3X3 = BufferNeeds(
    element_bytes=1, input_depth=32, inputs=1, accumulator_bits=32, has_table=False, span_y=3, span_x=3
)
ADD = BufferNeeds(element_bytes=1, input_depth=0, inputs=2, accumulator_bits=0, has_table=False)


def layout(accelerator, needs, block):
    return shram_layout(geometry_of(accelerator_named(accelerator)), needs, block)


def test_a_convolution_has_inputs_at_the_bottom_and_accumulators_under_the_table():
    # 10 x 10 x 32 inputs are 4 banks and 8 x 8 x 16 sums are 4, each twice.
    assert layout("u55-128", CONV_3X3, (8, 8, 16)) == (10, 10, 14, True)


def test_twice_the_depth_does_not_fit():
    assert not layout("u55-128", CONV_3X3, (8, 8, 32))[-1]


def test_small_accelerators_lend_the_banks_of_the_table():
    assert layout("u55-32", ADD, (8, 24, 16)) == (16, 8, 16, True)


@pytest.mark.parametrize("accelerator", U55_U65_ACCELERATORS.values(), ids=U55_U65_ACCELERATORS)
@pytest.mark.parametrize("ofm", [(1, 1, 1), (7, 33, 17), (224, 224, 1280)])
def test_blocks_are_whole_microblocks_and_cut_the_depth_at_bricks(accelerator, ofm):
    blocks, _ = legal_blocks(accelerator, np.array([CONV_3X3]), np.array([ofm]))
    assert len(blocks)
    assert not (blocks % geometry_of(accelerator).microblock).any()
    assert (blocks <= (32, 64, 128)).all()
    assert ((blocks[:, 2] % 16 == 0) | (blocks[:, 2] >= ofm[2])).all()
