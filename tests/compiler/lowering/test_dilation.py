import pytest

from compiler.lowering.rules import movement
from tests.support.graphs.passes import RandomModel, assert_lowers_exactly, seeded
from tests.support.shared import shared_model


def to_batch(m, data, blocks, before):
    sides = list(zip(data.shape[1:-1], blocks, before, strict=True))
    margins = [[pad, -(size + pad) % block + 2 * block] for size, block, pad in sides]
    counts = [(size + sum(margin)) // block for (size, block, _), margin in zip(sides, margins, strict=True)]
    batch = data.shape[0] * blocks[0] * (blocks[1] if len(blocks) > 1 else 1)
    return m.operator("SPACE_TO_BATCH_ND", [data, list(blocks), margins], (batch, *counts, data.shape[-1]))


def to_space(m, data, blocks, batch):
    crops = [[0, m.size(0, block - 1)] for block in blocks]
    sides = [count * block - sum(crop) for count, block, crop in zip(data.shape[1:-1], blocks, crops, strict=True)]
    return m.operator("BATCH_TO_SPACE_ND", [data, list(blocks), crops], (batch, *sides, data.shape[-1]))


@seeded
@pytest.mark.parametrize("depthwise", [False, True])
def test_a_convolution_between_them_is_dilated(seed, depthwise):
    m = RandomModel(seed, ("int8",))
    blocks, data = m.sizes(2, 2, 4), m.data((1, *m.sizes(2, 5, 9), 4))
    inner = m.layer(to_batch(m, data, blocks, blocks), 4, (3, 3), depthwise=depthwise, padding="VALID")
    m.check(to_space(m, inner, blocks, 1), passes=1 if max(blocks) < 3 else None)


@seeded
@pytest.mark.parametrize("rank", [3, 4])
def test_alone_they_only_move_data(seed, rank):
    m = RandomModel(seed, ("int8",))
    blocks, data = m.sizes(rank - 2, 2, 3), m.data((m.size(1, 2), *m.sizes(rank - 1, 2, 6)))
    batched = to_batch(m, data, blocks, m.sizes(rank - 2, 0, 2))
    squared = m.operator("MUL", [batched, batched], **m.quantisation(50))
    rewrite = m.pick(movement.space_to_batch_as_view, movement.batch_to_space_as_view)
    m.check(to_space(m, squared, blocks, data.shape[0]), rewrite=rewrite)


@pytest.mark.parametrize(("name", "passes"), [("space_to_batch_1d", 1), ("space_to_batch_2d", 2)])
def test_the_converters_spellings(name, passes):
    assert_lowers_exactly(shared_model(f"reported/{name}").read_bytes(), passes=passes)
