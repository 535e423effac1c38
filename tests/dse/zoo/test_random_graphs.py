from collections import Counter

import numpy as np
import pytest

from compiler.formats.tflite.reader import read_tflite
from compiler.simulator.comparison.inputs import random_inputs
from tests.support.graphs.activations import lifeless_tensors
from tests.support.graphs.random_graphs import TABLES, random_model

CORE = {"CONV_2D", "DEPTHWISE_CONV_2D", "FULLY_CONNECTED", "AVERAGE_POOL_2D", "MAX_POOL_2D"}
CORE |= {"ADD", "SUB", "MUL", "RESHAPE", "SOFTMAX", "L2_NORMALIZATION"}
EXTENDED = {"CONCATENATION", "PAD", "SLICE", "STRIDED_SLICE", "RESIZE_NEAREST_NEIGHBOR", *TABLES}


@pytest.mark.parametrize("extended", [False, True])
def test_random_models_are_varied_and_alive(extended):
    names, lifeless, outputs = Counter(), [], set()
    for seed in range(80):
        model = random_model(seed, extended=extended)
        parsed = read_tflite(model, "model")
        names.update(operator.name for operator in parsed.main.operators)
        outputs.add(len(parsed.main.outputs))
        lifeless += lifeless_tensors(model, random_inputs(parsed, np.random.default_rng(seed)), fewest_elements=32)
    assert set(names) == (CORE | EXTENDED if extended else CORE)
    assert outputs >= {1, 2, 3}
    assert len(lifeless) < 0.02 * names.total(), lifeless


def test_a_seed_gives_one_model():
    assert random_model(3) == random_model(3) != random_model(4)
