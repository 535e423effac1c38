import pytest

from compiler.lowering.rules import reduction
from tests.support.graphs.passes import RandomModel, seeded


def reduced(m, name, data, axes, **options):
    keeps = m.pick(True, False)
    shape = [1 if axis in axes else size for axis, size in enumerate(data.shape) if keeps or axis not in axes]
    return m.operator(
        name, [data, [axis - m.pick(0, len(data.shape)) for axis in axes]], shape, keep_dims=keeps, **options
    )


AXES = [(4, (1, 2)), (4, (3,)), (4, (1,)), (4, (0, 2)), (4, (1, 3)), (3, (1,)), (2, (0, 1)), (1, (0,))]


@seeded
@pytest.mark.parametrize("name", ["MEAN", "SUM"])
@pytest.mark.parametrize(("rank", "axes"), AXES)
def test_sum_and_mean(seed, name, rank, axes):
    m = RandomModel(seed, ("int8", "int16"))
    output = reduced(m, name, m.data(m.sizes(rank)), axes, **m.quantisation(8 if name == "MEAN" else 100))
    m.check(output, rewrite=reduction.sum_and_rescale)


@seeded
def test_mean_without_rescaling(seed):
    m = RandomModel(seed)
    m.check(reduced(m, "MEAN", m.data((1, *m.sizes(2), 200)), (1, 2)), rewrite=reduction.scale_sum, passes=1)


@pytest.mark.parametrize("axes", [(1, 2), (1, 2, 3)])
def test_mean_of_more_than_a_window_holds(axes):
    m = RandomModel(0)
    output = reduced(m, "MEAN", m.input((1, 300, 250, 3), "int8", 0.1, -3), axes, scale=0.003, zero_point=5)
    m.check(output, rewrite=reduction.sum_in_two_stages)


@seeded
@pytest.mark.parametrize(
    ("name", "rewrite"), [("REDUCE_MAX", reduction.maximum_by_pooling), ("REDUCE_MIN", reduction.extremum_of_halves)]
)
@pytest.mark.parametrize(("rank", "axes"), AXES[::2] + AXES[1:2])
def test_extremum(seed, name, rewrite, rank, axes):
    m = RandomModel(seed)
    m.check(reduced(m, name, m.data(m.sizes(rank)), axes), rewrite=rewrite)
