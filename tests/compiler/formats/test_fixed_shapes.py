"""Shapes that the converter left open, against those that LiteRT finds when it runs the file."""

from dataclasses import replace

import numpy as np
import pytest

from compiler.formats.tflite.builder import ModelBuilder
from compiler.formats.tflite.model import TfliteModel
from compiler.formats.tflite.reader import read_tflite
from compiler.formats.tflite.shapes.fixing import with_fixed_shapes
from compiler.formats.tflite.writer import write_tflite
from compiler.pipeline.model import load_model
from compiler.pipeline.simulate import run_compiled
from compiler.pipeline.staircase import compile_staircase
from compiler.simulator.kernels.litert import run_on_litert
from compiler.support.errors import InputError
from compiler.target.resolve import resolve_target
from tests.support.graphs.passes import RandomModel, cpu_reasons, lowered_graph
from tests.support.graphs.random_graphs import random_model
from tests.support.graphs.vision_transformers import SPELLINGS, deit
from tests.support.shared import shared_path


def opened(model):
    """As a converter writes sizes that it does not know: 1, and -1 in the signature."""
    main = model.main
    computed = {index for operator in main.operators for index in operator.outputs}
    tensors = tuple(
        replace(tensor, shape=(1,) * len(tensor.shape), shape_signature=(-1,) * len(tensor.shape))
        if index in computed
        else tensor
        for index, tensor in enumerate(main.tensors)
    )
    return TfliteModel((replace(main, tensors=tensors),))


def assert_shapes_come_back(data):
    model = read_tflite(data)
    found = with_fixed_shapes(opened(model)).main.tensors[: len(model.main.tensors)]
    assert [tensor.shape for tensor in found] == [tensor.shape for tensor in model.main.tensors]


def test_the_shapes_of_random_graphs():
    for seed in range(60):
        assert_shapes_come_back(random_model(seed, extended=seed % 2 == 1))


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_the_shapes_of_transformers(spelling):
    assert_shapes_come_back(deit(spelling, size=32, patch=8, depth=24, layers=1))


@pytest.mark.parametrize("name", ["gtcrn_micro_int8", "fastestdet_shufflenet_v2_int8", "movenet_lightning_192_int8"])
def test_the_shapes_of_real_models(name):
    assert_shapes_come_back(shared_path(f"models/{name}.tflite").read_bytes())


def keras_dense_on_tokens():
    """With a class token, as the converter spells it for an open batch."""
    model = RandomModel(0)
    tokens = model.data((1, 6, 8))

    def counted(name, operands, shape=(), **options):
        return model.operator(name, operands, shape, dtype="int32", **options)

    batch = counted("STRIDED_SLICE", [counted("SHAPE", [tokens], (3,), out_type=2), [0], [1], [1]], shrink_axis_mask=1)
    token = model.constant(model.values((1, 1, 8)), tokens.scale, tokens.zero_point)
    token = model.operator("TILE", [token, counted("PACK", [batch, 1, 1], (3,), values_count=3)], (1, 1, 8))
    tokens = model.operator("CONCATENATION", [token, tokens], (1, 7, 8), axis=1)
    leading = counted("GATHER", [counted("SHAPE", [tokens], (3,), out_type=2), [0, 1]], (2,))
    rows = counted("PACK", [counted("REDUCE_PROD", [leading, [0]]), 8], (2,), values_count=2)
    flat = model.operator("RESHAPE", [tokens, rows], (7, 8))
    dense = model.fully_connected(flat, *model.filters((4, 8), 4), **model.quantisation())
    result = model.operator("RESHAPE", [dense, counted("CONCATENATION", [leading, [4]], (3,))], (1, 7, 4))
    return opened(model.to_model(result))


def test_an_open_batch_runs_wholly_on_the_npu_as_litert_runs_it():
    model = keras_dense_on_tokens()
    data, inputs = write_tflite(model), [RandomModel(0).values((1, 6, 8))]
    assert not cpu_reasons(lowered_graph(data))
    compiled = compile_staircase(load_model(data, "model"), resolve_target("ethos-u55-128").hardware).export(0)
    np.testing.assert_array_equal(run_compiled(compiled, inputs), run_on_litert(model, [inputs]), strict=True)


def test_an_input_without_a_size_is_refused():
    main = keras_dense_on_tokens().main
    tokens = replace(main.tensors[0], shape=(1, 1, 8), shape_signature=(-1, -1, 8))
    with pytest.raises(InputError, match="shapes are not fixed"):
        load_model(write_tflite(TfliteModel((replace(main, tensors=(tokens, *main.tensors[1:])),))), "model")


def test_a_size_that_the_file_fixes_is_never_changed():
    model = ModelBuilder()
    data = model.input((2, 6), scale=0.1)
    result = model.operator("RESHAPE", [data, model.operator("SHAPE", [data], (2,), dtype="int32")], (3, 4))
    assert with_fixed_shapes(model.to_model(result)).main.tensors[result.index].shape == (3, 4)
