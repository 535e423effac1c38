import moocore
import numpy as np
import pytest

from dse.designs.fronts import front_numbers
from dse.designs.ranking import pareto_ranks


@pytest.mark.parametrize(("objectives", "values"), [(2, 300), (3, 25), (3, 10_000), (5, 7)])
@pytest.mark.parametrize("rows", [1000, 7000])
def test_many_rows_get_the_ranks_that_moocore_gives(objectives, values, rows):
    costs = np.random.default_rng(objectives).integers(-values, values, (rows, objectives)) / 4
    distinct, inverse = np.unique(costs, axis=0, return_inverse=True)
    expected = moocore.pareto_rank(distinct)
    assert front_numbers(distinct).tolist() == expected.tolist()
    assert pareto_ranks(costs) == (expected[inverse.reshape(-1)] + 1).tolist()


def test_a_tie_on_some_objectives_still_dominates():
    assert front_numbers(np.array([[1.0, 1.0], [1.0, 2.0], [2.0, 0.0], [2.0, 2.0]])).tolist() == [0, 1, 0, 2]
