"""Seeded damage to one layer's weights in the MLPerf Tiny models."""

from dataclasses import replace
from functools import cache
from itertools import count
from typing import NamedTuple

import numpy as np

from compiler.formats.tflite.reader import read_tflite
from compiler.formats.tflite.writer import write_tflite
from compiler.simulator.comparison.inputs import random_inputs, varied_inputs
from compiler.simulator.reference import run_reference
from tests.support.exact import cut_at_logits
from tests.support.shared import MLPERF_TINY, shared_model

_JUDGE_SEED = 2**20  # the checks use seed 0, so they never see the inputs that judge a damage


class Damage(NamedTuple):
    seed: int
    model: str
    operator: int
    kind: str
    original: bytes
    damaged: bytes


def zero_a_quarter(weights, rng):
    start = rng.integers(4) * weights.size // 4
    weights[start : start + weights.size // 4] = 0


def zero_sixteen(weights, rng):
    start = rng.integers(weights.size - 16)
    weights[start : start + 16] = 0


def swap_two_runs(weights, rng):
    start = rng.integers(weights.size - 32)
    weights[start : start + 32] = np.roll(weights[start : start + 32], 16)


def nudge_one_in_twenty(weights, rng):
    chosen = rng.random(weights.size) < 0.05
    weights[chosen] -= np.sign(weights[chosen])


def flip_one_bit(weights, rng):
    weights.view(np.uint8)[rng.integers(weights.size)] ^= 1 << int(rng.integers(8))


KINDS = (zero_a_quarter, zero_sixteen, swap_two_runs, nudge_one_in_twenty, flip_one_bit)


def with_weights(original, operator, edit):
    """`edit` changes the operator's flattened weights in place."""
    model = read_tflite(original)
    index, tensors = model.main.operators[operator].inputs[1], list(model.main.tensors)
    weights = tensors[index].array().flatten()
    edit(weights)
    tensors[index] = replace(tensors[index], data=weights.tobytes())
    return write_tflite(replace(model, subgraphs=(replace(model.main, tensors=tuple(tensors)),)))


def damages(first_seed=0):
    """Without end. Each changes the logits on at least one of eight inputs."""
    for seed in count(first_seed):
        damage = _damage(seed)
        cut = cut_at_logits(damage.damaged)
        if any(not np.array_equal(run_reference(cut, inputs), logits) for inputs, logits in _judges(damage.model)):
            yield damage


def _damage(seed):
    rng, name, kind = np.random.default_rng(seed), MLPERF_TINY[seed % len(MLPERF_TINY)], KINDS[seed % len(KINDS)]
    original = shared_model(name).read_bytes()
    operators = read_tflite(original).main.operators
    weighted = [at for at, each in enumerate(operators) if each.name.endswith(("CONV_2D", "FULLY_CONNECTED"))]
    operator = int(rng.choice(weighted))
    damaged = with_weights(original, operator, lambda weights: kind(weights, rng))
    return Damage(seed, name, operator, kind.__name__, original, damaged)


@cache
def _judges(name):
    cut, rng = cut_at_logits(shared_model(name).read_bytes()), np.random.default_rng(_JUDGE_SEED)
    model = read_tflite(cut)
    inferences = varied_inputs(model, rng, 5) + [random_inputs(model, rng) for _ in range(3)]
    return [(inputs, run_reference(cut, inputs)) for inputs in inferences]
