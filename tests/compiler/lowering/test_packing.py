"""Random tangles of views, in which tensors have several readers and any of them may be an output."""

import numpy as np
import pytest

from tests.support.graphs.passes import RandomModel, seeded


def reshape(m, data, _):
    elements, shape = int(np.prod(data.shape)), []
    for _ in range(m.size(0, 3)):
        shape.append(m.pick(*(size for size in range(1, 9) if elements % size == 0)))
        elements //= shape[-1]
    return m.reshape(data, m.rng.permutation([*shape, elements]).tolist())


def transpose(m, data, _):
    permutation = m.rng.permutation(len(data.shape)).tolist()
    return m.operator("TRANSPOSE", [data, permutation], [data.shape[axis] for axis in permutation])


def cut(m, data, _):
    starts, steps = [m.size(0, size // 3) for size in data.shape], [m.pick(1, 1, 2) for _ in data.shape]
    shape = [len(range(start, size, step)) for start, size, step in zip(starts, data.shape, steps, strict=True)]
    return m.operator("STRIDED_SLICE", [data, starts, list(data.shape), steps], shape)


def concatenate(m, data, others):
    axis = m.size(0, len(data.shape) - 1)
    rest = np.delete(data.shape, axis).tolist()
    fitting = [t for t in others if len(t.shape) == len(data.shape) and np.delete(t.shape, axis).tolist() == rest]
    computed = [arithmetic(m, data, others) for _ in range(m.size(0, 1))]
    parts = [data, m.pick(*fitting), *computed][:: m.pick(1, -1)]
    return m.operator("CONCATENATION", parts, np.insert(rest, axis, sum(t.shape[axis] for t in parts)), axis=axis)


def pad(m, data, _):
    amounts = np.array([(m.pick(0, 0, 1), m.pick(0, 0, 2)) for _ in data.shape], "int32")
    return m.operator("PAD", [data, amounts], data.shape + amounts.sum(axis=1))


def arithmetic(m, data, others):
    other = m.pick(*(t for t in others if t.shape == data.shape), m.known(data.shape[-1:], 1), m.known((), 1))
    return m.operator(m.pick("ADD", "SUB"), [data, other])


def layer(m, data, _):
    if len(data.shape) < 4:
        return m.operator("RELU", [data])
    return m.layer(data, m.size(1, 6), m.sizes(2, 1, 3), scale=data.scale, zero_point=data.zero_point)


def on_cpu(m, data, _):
    real = m.operator("DEQUANTIZE", [data], dtype="float32")
    doubled = m.operator("ADD_N", [real, real])
    return m.operator("QUANTIZE", [doubled], dtype=m.dtype, scale=data.scale, zero_point=data.zero_point)


@seeded
@pytest.mark.parametrize("round_", range(4))
def test_tangle(seed, round_):
    m = RandomModel(4 * seed + round_, ("int8", "int8", "int16"))
    tensors, cpu_steps = [m.data((1, *m.sizes(3, 2, 6)))], 0
    while len(tensors) < 12:
        step = m.pick(reshape, transpose, cut, concatenate, concatenate, pad, arithmetic, layer, layer, on_cpu)
        data = m.pick(*[t for t in tensors if np.prod(t.shape) < 2000][-3:])
        tensors.append(step(m, data, tensors))
        cpu_steps += step is on_cpu
    read = {index for operator in m.to_model().main.operators for index in operator.inputs}
    m.check(*(t for t in tensors[1:] if t.index not in read or m.pick(0, 0, 0, 1)), on_cpu=3 * cpu_steps)
