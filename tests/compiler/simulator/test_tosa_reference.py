"""Our TOSA reference against Arm's. The tests of the TOSA front end compare the two on every rule and random graph."""

import numpy as np
import pytest

from compiler.formats.tosa.reader import read_tosa
from compiler.frontends.tosa.signatures import SIGNATURES
from compiler.pipeline.simulate import verify_compiled
from compiler.simulator.tosa import reference
from compiler.simulator.tosa.integers import UndefinedError
from compiler.support.errors import InputError
from tests.support.damage import damaged_copies
from tests.support.packages import smallest_compilation
from tests.support.shared import shared_path
from tests.support.tosa import TosaBuilder, is_defined, random_tosa_inputs, reference_outputs

EXPORTED = ("audio_conv1d_u55_1", "ds_cnn_16x8_u55", "encoder_u55", "lstm_u55", "residual_16x8_u55", "resnet_bn_u55")


def exported(name):
    return shared_path(f"models/executorch/{name}.tosa").read_bytes()


def test_every_operator_that_compiles_has_a_kernel():
    assert set(SIGNATURES) <= set(reference._KERNELS)


@pytest.mark.parametrize("name", EXPORTED)
def test_a_network_from_pytorch_gives_what_arm_s_reference_model_does(name):
    data = exported(name)
    inputs = random_tosa_inputs(data, np.random.default_rng(0))
    assert [each.tobytes() for each in reference.run_tosa(read_tosa(data), inputs)] == reference_outputs(data, inputs)


@pytest.mark.parametrize(
    ("name", "attributes", "left", "right"),
    [
        ("ADD", (), 2**31 - 2, (1, 2)),
        ("SUB", (), -(2**31) + 1, (1, 2)),
        ("LOGICAL_LEFT_SHIFT", (), 3, (31, 32)),
        ("ARITHMETIC_RIGHT_SHIFT", (True,), -5, (0, -1)),
    ],
)
def test_a_result_is_undefined_from_where_arm_s_reference_model_says_so(name, attributes, left, right):
    graph = TosaBuilder()
    data = graph.to_bytes(graph.operator(name, [graph.input((1,), "INT32") for _ in range(2)], *attributes))
    last, first_undefined = ([np.array([value], np.int32) for value in (left, each)] for each in right)
    reference_outputs(data, last)
    assert not is_defined(data, first_undefined)
    with pytest.raises(UndefinedError, match=name):
        reference.run_tosa(read_tosa(data), first_undefined)


def test_a_program_passes_against_its_source_and_fails_against_another():
    data = exported("cpu_between_u55_0")
    compiled = smallest_compilation(data).export(0)
    verdict = verify_compiled(compiled, data, input_count=3)
    assert verdict.passed and verdict.scope.is_every_layer and verdict.scope.layers > 1
    weights = next(each.inputs[1] for each in read_tosa(data).operators if each.name == "CONV2D").values
    changed = weights.copy()
    changed.flat[5] ^= 1
    verdict = verify_compiled(compiled, data.replace(weights.tobytes(), changed.tobytes()))
    assert verdict.passed is False and verdict.mismatches[0].is_first
    assert (verdict.mismatches[0].kind, len(verdict.mismatches)) == ("RESCALE", 2)
    with pytest.raises(InputError, match="do not belong together"):
        verify_compiled(compiled, exported("lstm_u55"))


def test_inputs_without_a_defined_result_are_passed_over():
    graph = TosaBuilder()
    source = graph.input((4, 8), "INT32")
    data = graph.to_bytes(graph.operator("LOGICAL_LEFT_SHIFT", [source, graph.input((4, 8), "INT32")]))
    assert verify_compiled(smallest_compilation(data).export(0), data).passed

    graph = TosaBuilder()
    half = graph.constant([2**30 + 2000], "INT32")
    data = graph.to_bytes(graph.operator("ADD", [graph.operator("ADD", [graph.input((8,), "INT32"), half]), half]))
    verdict = verify_compiled(smallest_compilation(data).export(0), data)
    assert verdict.passed is None and "operator 1 (ADD) overflows" in verdict.not_compared


def test_a_damaged_original_is_run_or_refused():
    data = exported("audio_conv1d_u55_0")
    inputs, refused = random_tosa_inputs(data, np.random.default_rng(0)), 0
    for copy in damaged_copies(data, 150):
        try:
            model = read_tosa(copy)
            if [(each.shape, each.type) for each in model.inputs] == [
                (inputs[0].shape, read_tosa(data).inputs[0].type)
            ]:
                reference.run_tosa(model, inputs)
        except (InputError, UndefinedError):
            refused += 1
    assert 20 < refused < 150
