import pytest

from compiler.ir.passes import Kind
from tests.support.graphs.passes import RandomModel, npu_passes

HEADS, QUERIES, KEYS, DEPTH = 2, 47, 53, 16


def transposed(m, data, *permutation):
    return m.operator("TRANSPOSE", [data, list(permutation)], [data.shape[axis] for axis in permutation])


def product(m, left, right, span, adj_x=False, adj_y=False):
    shape = (1, HEADS, left.shape[-2 + adj_x], right.shape[-1 - adj_y])
    return m.operator("BATCH_MATMUL", [left, right], shape, adj_x=adj_x, adj_y=adj_y, **m.quantisation(span))


def attention(m, keys_first=False, values_first=False, mask=None, shown=False, operands=None, flat=False):
    operands = operands or [m.data((1, count, HEADS, DEPTH), 2) for count in (QUERIES, KEYS, KEYS)]
    queries, keys, values = (transposed(m, each, 0, 2, 1, 3) for each in operands)
    if keys_first:
        scores = product(m, keys, transposed(m, queries, 0, 1, 3, 2), 24)
    else:
        scores = product(m, queries, keys, 24, adj_y=True)
    if mask:
        other = mask(m, scores.shape)
        scores = m.operator(
            "ADD", [other, m.reshape(scores, scores.shape[1:]) if flat else scores], **m.quantisation(24)
        )
    shares = m.softmax(transposed(m, scores, 0, 1, 3, 2) if keys_first else scores)
    mixed = product(m, values, shares, 2, True, True) if values_first else product(m, shares, values, 2)
    return (mixed, shares) if shown else (mixed,)


def softmaxes(graph):
    return sum(each.kind is Kind.CLZ for each in npu_passes(graph))


@pytest.mark.parametrize(
    ("seed", "form"),
    list(
        enumerate(
            [
                {},
                {"keys_first": True, "mask": lambda m, shape: m.known(shape[2:])},
                {"values_first": True, "mask": lambda m, shape: m.data((1, HEADS, 1, KEYS))},
                {"keys_first": True, "values_first": True, "mask": lambda m, shape: m.known(())},
                {"mask": lambda m, shape: m.known((1, 1, *shape[2:])), "flat": True},
            ]
        )
    ),
)
def test_attention_runs_head_by_head_however_it_is_written(seed, form):
    m = RandomModel(seed, ("int8",))
    assert softmaxes(m.check(*attention(m, **form))) == HEADS


@pytest.mark.parametrize(("seed", "is_shown"), [(0, False), (1, False), (2, True)])
def test_each_head_projects_its_own_operands_unless_others_need_them(seed, is_shown):
    m, operands = RandomModel(seed, ("int8",)), []
    tokens = m.data((1, KEYS, 1, 24), 2)
    for added in ((), (HEADS, DEPTH), (KEYS, HEADS, 1)):
        projected = m.reshape(m.layer(tokens, HEADS * DEPTH, **m.quantisation(2)), (1, KEYS, HEADS, DEPTH))
        operands.append(m.operator("SUB", [m.known(added, 1), projected], **m.quantisation(3)))
    outputs = attention(m, keys_first=seed == 1, values_first=seed == 1, operands=operands)
    passes = npu_passes(m.check(*outputs, *operands[:is_shown]))
    depths = [each.ofm.shape.depth for each in passes if each.kind is Kind.CONV and each.ifm.shape.depth == 24]
    assert depths == ([HEADS * DEPTH] * 3 if is_shown else [DEPTH] * 3 * HEADS)


def test_the_heads_of_windows_copy_no_more_than_their_own():
    m, windows = RandomModel(0, ("int8",)), 3
    queries, keys = (transposed(m, m.data((windows, 20, HEADS, DEPTH), 2), 0, 2, 1, 3) for _ in range(2))
    scores = m.operator("BATCH_MATMUL", [queries, keys], (windows, HEADS, 20, 20), adj_y=True, **m.quantisation(24))
    assert max(each.ifm.shape.elements for each in npu_passes(m.check(scores))) <= 3 * 20 * DEPTH


def test_scores_that_the_model_gives_out_stay_whole():
    m = RandomModel(1, ("int8",))
    assert softmaxes(m.check(*attention(m, shown=True))) == 1


@pytest.mark.parametrize(
    ("seed", "shape"), list(enumerate([(48, 10), (3, 14, 163), (1, 2, 35, 19), (37, 40), (44, 400)]))
)
def test_softmax_of_many_rows(seed, shape):
    m = RandomModel(seed, ("int8", "int16"))
    m.check(m.softmax(m.data(shape)))
