import numpy as np
import pytest

from compiler.npu.block_sizes import even_cuts, listed_blocks
from compiler.support.arithmetic import ceil_div


@pytest.mark.parametrize("unit", [1, 2, 16])
def test_even_cuts_are_the_smallest_sizes_that_give_each_number_of_blocks(unit):
    for size in (*range(1, 70), 224, 1001, 65536):
        smallest, cuts = {ceil_div(size, step): step for step in range(128, 0, -unit)}, np.empty(128, np.int64)
        assert cuts[: even_cuts(size, unit, 128, 1.0, cuts)].tolist() == [*smallest.values()]


def test_spacing_drops_only_cuts_that_leave_a_remainder():
    cuts = [0] * 128
    assert cuts[: even_cuts(60, 1, 15, 1.5, cuts)] == [15, 12, 10, 6, 5, 4, 3, 2, 1]


def test_a_list_that_overflows_is_made_again_with_room():
    def list_blocks(sizes, blocks, spans):
        blocks[:1000, 0] = np.arange(1000)[: len(blocks)]
        return 1000

    assert listed_blocks(list_blocks, 1, 1)[0].ravel().tolist() == [*range(1000)]
