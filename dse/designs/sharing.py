"""Shares out memories of limited size among workloads, at the least total cost. It is a transportation problem."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import combinations, pairwise, permutations

Shares = list[list[int]]  # [workload, memory], in bytes. A last column has those that found no room


def cheapest_shares(
    sizes_bytes: Sequence[int], costs: Sequence[Sequence[int | None]], capacities_bytes: Sequence[int | None]
) -> Shares:
    """`costs[workload][memory]` is that of a byte, or None where it may not lie. None is also a capacity without limit.

    As few bytes as possible are left without room. Bytes are passed round a circle of memories, one workload's at each
    step, for as long as some circle lowers the cost; with none left, the shares are the cheapest.
    """
    count, total_bytes = len(capacities_bytes), sum(sizes_bytes)
    no_room_cost = (count + 1) * max((cost for row in costs for cost in row if cost is not None), default=0) + 1
    # Free space is one more workload, which costs nothing anywhere.
    prices: list[Sequence[int | None]] = [*([*row, no_room_cost] for row in costs), [0] * (count + 1)]
    shares = [[0] * count + [size_bytes] for size_bytes in sizes_bytes]
    shares.append([*(total_bytes if each is None else each for each in capacities_bytes), 0])
    while moves := _best_circle(shares, prices):
        moved_bytes = min(shares[workload][source] for workload, source, _ in moves)
        for workload, source, destination in moves:
            shares[workload][source] -= moved_bytes
            shares[workload][destination] += moved_bytes
    return shares[:-1]


def _best_circle(shares: Shares, prices: Sequence[Sequence[int | None]]) -> list[tuple[int, int, int]]:
    """The workload, source and destination of each move in the circle that saves the most for a byte, if any does."""
    count = len(shares[0])
    cheapest: dict[tuple[int, int], tuple[int, int]] = {}  # the change of cost and the workload, by move
    for workload, (held, price) in enumerate(zip(shares, prices, strict=True)):
        for move in permutations(range(count), 2):
            here, there = price[move[0]], price[move[1]]
            if held[move[0]] and here is not None and there is not None:
                cheapest[move] = min(cheapest.get(move, (there - here, workload)), (there - here, workload))
    possible = (circle for circle in _circles(count) if all(move in cheapest for move in circle))
    change, best = min(((sum(cheapest[move][0] for move in circle), circle) for circle in possible), default=(0, []))
    return [(cheapest[move][1], *move) for move in best] if change < 0 else []


def _circles(count: int) -> Iterator[list[tuple[int, int]]]:
    for length in range(2, count + 1):
        for first, *others in combinations(range(count), length):
            yield from (list(pairwise((first, *order, first))) for order in permutations(others))
