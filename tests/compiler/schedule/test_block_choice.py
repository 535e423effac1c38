from itertools import product

import numpy as np
import pytest

from compiler.schedule.cost.block_choice import cheapest_paths


def cost_of(path, own, handover):
    return sum(own[n, rank] + (handover[n, path[n - 1], rank] if n else 0) for n, rank in enumerate(path))


def least_cost(own, handover):
    """The plain checker: try every path."""
    return min(cost_of(path, own, handover) for path in product(range(own.shape[1]), repeat=len(own)))


@pytest.mark.parametrize("seed", range(10))
def test_no_path_is_cheaper(seed):
    dice = np.random.default_rng(seed)
    owns, handovers = (dice.integers(99, size=size).astype(float) for size in ((2, 5, 3), (2, 5, 3, 3)))
    for path, own, handover in zip(cheapest_paths(owns, handovers), owns, handovers, strict=True):
        assert cost_of(path, own, handover) == least_cost(own, handover)


def test_the_checker_beats_each_pass_choosing_alone():
    own, handover = np.array([[0, 1], [0, 1]]), np.array([np.zeros((2, 2)), [[9, 9], [0, 9]]])
    assert least_cost(own, handover) < cost_of(own.argmin(axis=1), own, handover)
