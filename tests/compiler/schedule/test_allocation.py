import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from compiler.schedule.memory.allocator.allocation import allocate, squeeze_each
from compiler.schedule.memory.allocator.buffers import Buffer, BufferSets, Overlap, allocation_faults
from compiler.schedule.memory.allocator.squeezing import BY_SIZE, BY_SIZE_AND_TIME, EARLY_ONES_LAST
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


def test_more_pairs_than_usual_are_all_kept_apart():
    buffers = [Buffer(16 * (1 + number % 3), number % 2, 1) for number in range(80)]
    assert list(allocation_faults(buffers, [], allocate(buffers, [], Allocator.GREEDY, 0))) == []


def squeezed(buffers, latest_ticks, goal_bytes, start=BY_SIZE):
    """The buffers with their new lives, and their addresses; or None."""
    sets = BufferSets.of(np.array([buffers]))
    squeeze_each(sets, np.array([True]), np.array([goal_bytes]), np.array([latest_ticks]), start)
    fits = sets.tops_bytes[0] <= goal_bytes
    return ([*map(Buffer._make, sets.buffers[0].tolist())], sets.addresses[0]) if fits else None


@pytest.mark.parametrize("start", [BY_SIZE, BY_SIZE_AND_TIME, EARLY_ONES_LAST])
def test_squeezed_buffers_fit_and_are_never_late(start):
    dice, delayed = np.random.default_rng(start), 0
    for _ in range(100):
        latest, early, later, units = dice.integers((0, 0, 0, 1), (12, 6, 3, 30), (16, 4)).T
        columns = (16 * units, np.maximum(latest - early, 0), latest + later, dice.choice([16, 64], 16))
        buffers, goal_bytes = [*map(Buffer._make, np.array(columns).T.tolist())], 16 * dice.integers(80, 140)
        if found := squeezed(buffers, latest, goal_bytes, start):
            assert list(allocation_faults(found[0], [], found[1])) == [] and top_of(*found) <= goal_bytes
            for old, new, tick in zip(buffers, found[0], latest, strict=True):
                assert old.first_tick <= new.first_tick <= tick and new._replace(first_tick=old.first_tick) == old
            delayed += found[0] != buffers
    assert delayed > 20


def test_an_early_buffer_waits_only_as_long_as_it_must():
    buffers = [Buffer(64, 0, 1), Buffer(32, 2, 4), Buffer(48, 0, 5)]
    assert squeezed(buffers, [0, 2, 5], 112)[0] == buffers
    assert squeezed(buffers, [0, 2, 5], 80)[0] == [*buffers[:2], Buffer(48, 2, 5)]
    assert squeezed(buffers, [0, 2, 5], 64)[0] == [*buffers[:2], Buffer(48, 5, 5)]
    assert squeezed(buffers, [0, 2, 4], 64) is None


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
