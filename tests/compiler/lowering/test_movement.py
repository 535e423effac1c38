import numpy as np
import pytest

from compiler.lowering.rules import movement
from compiler.lowering.rules.runs import find_runs
from tests.support.graphs.passes import RandomModel, npu_passes, seeded


def busy(m, shape):
    """A tensor that an NPU pass writes."""
    return m.operator("ADD", [m.data(shape), m.data(shape)], **m.quantisation(16))


def used(m, data):
    """The tensor read by an NPU pass."""
    return m.operator("MUL", [data, data], **m.quantisation(50))


@seeded
@pytest.mark.parametrize("rank", [2, 3, 4, 5])
def test_transpose(seed, rank):
    m = RandomModel(seed, ("int8", "int16"))
    data, permutation = busy(m, m.sizes(rank, 1, 6)), m.rng.permutation(rank).tolist()
    output = m.operator("TRANSPOSE", [data, permutation], [data.shape[axis] for axis in permutation])
    m.check(m.pick(output, used(m, output)), rewrite=movement.transpose_as_view)


@seeded
def test_slice_is_read_in_place(seed):
    m = RandomModel(seed)
    data = busy(m, (1, *m.sizes(3, 4, 20)))
    sizes, starts = [1, *m.sizes(3, 1, 2)], [0, *m.sizes(3, 0, 2)]
    m.check(used(m, m.operator("SLICE", [data, starts, sizes], sizes)), rewrite=movement.take_by_runs, passes=2)


@seeded
@pytest.mark.parametrize("round_", range(3))
def test_strided_slice(seed, round_):
    m = RandomModel(3 * seed + round_, ("int8", "int16"))
    data, cuts, masks = m.data(m.sizes(m.size(1, 4), 5, 12)), [], dict.fromkeys(("begin", "end", "shrink_axis"), 0)
    starts, ends, steps = [], [], []
    for axis, size in enumerate(data.shape):
        step = m.pick(1, 1, 2, 3, -1, -2)
        start, end = (m.size(0, 1) - m.pick(0, size), m.size(3, size - 1) - m.pick(0, size))[:: 1 if step > 0 else -1]
        mask = m.pick(None, "begin", "end", "shrink_axis" if step > 0 else None)
        masks[mask or "begin"] |= bool(mask) << axis
        cut = slice(None if mask == "begin" else start, None if mask == "end" else end, step)
        cuts.append(start if mask == "shrink_axis" else cut)
        starts, ends, steps = [*starts, start], [*ends, end], [*steps, step]
    shape = np.empty(data.shape)[tuple(cuts)].shape
    m.check(
        m.operator("STRIDED_SLICE", [data, starts, ends, steps], shape, **{f"{k}_mask": v for k, v in masks.items()})
    )


@seeded
@pytest.mark.parametrize("axis", [0, 1, 2])
def test_gather(seed, axis):
    m = RandomModel(seed, ("int8",))
    data = busy(m, m.sizes(3, 2, 12))
    indices = m.rng.integers(0, data.shape[axis], m.pick((), (9,), (2, 3))).astype("int32")
    shape = np.empty(data.shape).take(indices, axis).shape
    m.check(used(m, m.operator("GATHER", [data, indices], shape, axis=axis)))


@seeded
def test_reverse_tile_and_mirror(seed):
    m = RandomModel(seed, ("int8",))
    data = m.data((1, *m.sizes(3, 3, 7)))
    repeats, pads = m.sizes(4, 1, 2), np.array([(0, 0), *(m.sizes(2, 0, 2) for _ in range(3))], "int32")
    m.check(
        m.operator("REVERSE_V2", [data, [m.size(1, 3)]], data.shape),
        m.operator("TILE", [data, list(repeats)], np.multiply(data.shape, repeats)),
        m.operator("MIRROR_PAD", [data, pads], data.shape + pads.sum(axis=1), mode=seed % 2),
    )


@seeded
@pytest.mark.parametrize("axis", [1, 2, 3])
def test_concatenation_is_written_in_place(seed, axis):
    m = RandomModel(seed, ("int8", "int16"))
    quantisation, shape = m.quantisation(), [1, *m.sizes(3)]
    parts = []
    for _ in range(3):
        shape[axis] = m.size()
        parts.append(m.layer(m.data((*shape[:3], 5)), shape[3], (3, 3), **quantisation))
    shape[axis] = sum(part.shape[axis] for part in parts)
    whole = m.operator("CONCATENATION", parts, shape, axis=axis - m.pick(0, 4))
    # The last layer makes the peak, so no part is worth a copy.
    m.check(m.layer(whole, 64, (2, 2)), parts[0], rewrite=movement.concat_in_place, passes=5)


@seeded
def test_concatenation_of_inputs_constants_and_repeats(seed):
    m = RandomModel(seed)
    data = m.data((2, 3, 5))
    again = m.operator("MAXIMUM", [data, m.constant(m.values(5), data.scale, data.zero_point)])
    other = m.known((2, 3, 4)) if m.dtype == np.uint8 else m.constant(m.values((2, 3, 4)), data.scale, data.zero_point)
    m.check(m.operator("CONCATENATION", [data, again, other, again], (2, 3, 19), axis=2))


@seeded
def test_channel_shuffle(seed):
    m = RandomModel(seed, ("int8", "int16"))
    shape, quantisation = (1, *m.sizes(2, 4, 9), m.size(2, 20)), m.quantisation()
    parts = [m.layer(m.data((*shape[:3], 3)), shape[3], **quantisation) for _ in range(m.size(2, 3))]
    stacked = m.operator("PACK", parts, (*shape, len(parts)), values_count=len(parts), axis=-1)
    output = m.layer(m.reshape(stacked, (*shape[:3], shape[3] * len(parts))), 5, (3, 3))
    graph = m.check(output, rewrite=movement.interleave_channels, passes=len(parts) + 2)
    assert {step.ofm.storage.shape[:2] for step in npu_passes(graph)} == {shape[1:3]}


@seeded
def test_uint8_concatenation_rescales(seed):
    m = RandomModel(seed, ("uint8",))
    m.check(m.operator("CONCATENATION", [m.data((40, 30)), m.data((40, 7))], (40, 37), axis=1, **m.quantisation()))


@seeded
@pytest.mark.parametrize("axis", [0, 1, 2])
def test_unpack_and_pack(seed, axis):
    m = RandomModel(seed, ("int8", "int16"))
    data = busy(m, m.sizes(3, 2, 5))
    shape = np.delete(data.shape, axis)
    parts = [m.tensor(shape, m.dtype, data.scale, data.zero_point) for _ in range(data.shape[axis])]
    m.append("UNPACK", [data], parts, num=len(parts), axis=axis)
    new_axis = m.size(0, 2)
    whole = m.operator(
        "PACK", parts[::-1], np.insert(shape, new_axis, len(parts)), values_count=len(parts), axis=new_axis
    )
    m.check(whole, used(m, parts[0]), rewrite=movement.split_as_views)


@seeded
def test_split_is_read_in_place(seed):
    m = RandomModel(seed, ("int8", "int16"))
    sizes = m.sizes(3, 1, 20)
    data = busy(m, (1, 5, 3, sum(sizes)))
    parts = [m.tensor((1, 5, 3, size), m.dtype, data.scale, data.zero_point) for size in sizes]
    m.append("SPLIT_V", [data, list(sizes), 3], parts, num_splits=3)
    m.check(*(used(m, part) for part in parts), passes=4)


@seeded
def test_depth_to_space_and_back(seed):
    m = RandomModel(seed, ("int8",))
    block, (height, width, depth) = m.size(2, 3), m.sizes(3, 1, 5)
    deep, wide = (1, height, width, depth * block**2), (1, height * block, width * block, depth)
    spread = m.operator("DEPTH_TO_SPACE", [busy(m, deep)], wide, block_size=block)
    m.check(spread, rewrite=movement.depth_to_space_as_view, passes=1 + block)
    packed = m.operator("SPACE_TO_DEPTH", [used(m, spread)], deep, block_size=block)
    m.check(used(m, packed), rewrite=movement.space_to_depth_as_view)


@seeded
def test_broadcast(seed):
    m = RandomModel(seed, ("int8", "int16"))
    shape = m.sizes(4, 2, 5)
    data = m.data([m.pick(1, size) for size in shape[1:]])
    output = m.operator("BROADCAST_TO", [data, list(shape)], shape)
    m.check(output, used(m, output), rewrite=movement.fill_as_view)


@seeded
def test_int32_moves(seed):
    m = RandomModel(seed)
    parts = [m.input((3, m.size()), "int32"), m.input((3, m.size()), "int32")]
    whole = m.operator("CONCATENATION", parts, (3, parts[0].shape[1] + parts[1].shape[1]), axis=1)
    m.check(whole, m.operator("TRANSPOSE", [whole, [1, 0]], whole.shape[::-1]))


@pytest.mark.parametrize(
    ("indices", "count"), [([4, 5, 6, 7], 1), ([0, 0, 0, 1, 1, 1, 2, 2, 2, 3, 3, 3], 3), ([3, 2, 1], 3), ([7, 7], 1)]
)
def test_runs_are_few_and_give_the_indices_back(indices, count):
    runs = find_runs(indices)
    found = {run.start + at * run.period: run.first + at * run.step for run in runs for at in range(run.length)}
    assert (len(runs), found) == (count, dict(enumerate(indices)))
