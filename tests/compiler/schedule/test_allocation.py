import pytest
from hypothesis import given
from hypothesis import strategies as st

from compiler.schedule.memory.allocation import Buffer, Overlap, allocate, allocation_faults
from compiler.schedule.options import Allocator

buffer_lists = st.lists(
    st.builds(
        lambda units, first, ticks, alignment: Buffer(16 * units, first, first + ticks, alignment),
        st.integers(1, 40),
        st.integers(0, 8),
        st.integers(0, 4),
        st.sampled_from([16, 16, 64]),
    ),
    max_size=12,
)


def top_of(buffers, addresses):
    return max(address + buffer.size_bytes for buffer, address in zip(buffers, addresses, strict=True))


@pytest.mark.parametrize("allocator", Allocator)
@given(buffer_lists)
def test_live_buffers_never_share_bytes(allocator, buffers):
    assert list(allocation_faults(buffers, [], allocate(buffers, [], allocator, 0))) == []


@given(buffer_lists.filter(len))
def test_climbing_is_never_worse_than_the_greedy_start(buffers):
    climbed, greedy = (allocate(buffers, [], kind, 0) for kind in (Allocator.HILL_CLIMB, Allocator.GREEDY))
    assert top_of(buffers, climbed) <= top_of(buffers, greedy)


def test_a_chain_of_overlaps_goes_down_and_up_again():
    buffers = [Buffer(1024, tick, tick + 1) for tick in range(9)]
    overlaps = [Overlap(tick, tick + 1, 64, 64) for tick in range(8)]
    addresses = allocate(buffers, overlaps, Allocator.HILL_CLIMB, 1088)
    assert top_of(buffers, addresses) == 1088
    assert list(allocation_faults(buffers, overlaps, addresses)) == []


def test_the_checker_sees_shared_bytes():
    buffers = [Buffer(32, 0, 1), Buffer(16, 1, 2)]
    assert list(allocation_faults(buffers, [], [0, 16])) == ["buffers 0 and 1 both hold byte 16 at tick 1"]


def test_the_checker_sees_an_overlap_with_too_short_a_lead():
    buffers, overlaps = [Buffer(256, 0, 1), Buffer(256, 1, 2)], [Overlap(0, 1, 64, 32)]
    assert list(allocation_faults(buffers, overlaps, [64, 0])) == []
    assert list(allocation_faults(buffers, overlaps, [0, 32])) == []
    assert len(list(allocation_faults(buffers, overlaps, [48, 0]))) == 1


def test_the_checker_sees_a_misaligned_buffer():
    assert list(allocation_faults([Buffer(16, 0, 0, 64)], [], [16])) == ["buffer 0 cannot start at byte 16"]
