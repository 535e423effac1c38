from itertools import product

from hypothesis import given, settings
from hypothesis import strategies as st

from dse.designs.sharing import cheapest_shares


def outcome(shares, costs):
    """The bytes without room, and then the cost."""
    cost = sum(held * price for row, own in zip(shares, costs, strict=True) for held, price in zip(row, own) if held)  # noqa: B905
    return sum(row[-1] for row in shares), cost


def is_allowed(shares, sizes, costs, capacities):
    whole = [sum(row) for row in shares] == sizes and min(map(min, shares)) >= 0
    barred = any(
        row[at] for row, own in zip(shares, costs, strict=True) for at, price in enumerate(own) if price is None
    )
    over = any(size is not None and sum(row[at] for row in shares) > size for at, size in enumerate(capacities))
    return whole and not barred and not over


def by_exhaustive_search(sizes, costs, capacities):
    splits = [
        [row for row in product(range(size + 1), repeat=len(capacities) + 1) if sum(row) == size] for size in sizes
    ]
    return min(outcome(shares, costs) for shares in product(*splits) if is_allowed(shares, sizes, costs, capacities))


@st.composite
def problems(draw):
    capacities = draw(st.lists(st.none() | st.integers(0, 4), min_size=1, max_size=3))
    sizes = draw(st.lists(st.integers(1, 3), min_size=1, max_size=3))
    prices = st.lists(st.integers(0, 20) | st.none(), min_size=len(capacities), max_size=len(capacities))
    return sizes, [draw(prices) for _ in sizes], capacities


@settings(max_examples=150, deadline=None)
@given(problems())
def test_no_way_to_share_the_memories_is_cheaper(problem):
    shares = cheapest_shares(*problem)
    assert is_allowed(shares, *problem)
    assert outcome(shares, problem[1]) == by_exhaustive_search(*problem)


def test_the_search_beats_taking_turns_and_sees_an_overfull_memory():
    sizes, costs, capacities = [2, 2], [[1, 2], [1, 9]], [2, None]
    assert outcome([[2, 0, 0], [0, 2, 0]], costs) > by_exhaustive_search(sizes, costs, capacities)
    assert not is_allowed([[2, 0, 0], [2, 0, 0]], sizes, costs, capacities)


def test_the_steps_do_not_grow_with_the_bytes():
    shares = cheapest_shares([10**9, 10**9], [[1, 2], [1, 9]], [10**9 + 7, None])
    assert shares == [[7, 10**9 - 7, 0], [10**9, 0, 0]]
