import functools
import hashlib
from collections import Counter

import numpy as np
import pytest

from compiler.formats.tflite.builder import ModelBuilder
from compiler.formats.tflite.reader import read_tflite
from compiler.npu.codec.encoder import encoded_length
from compiler.support.errors import InputError
from dse.zoo.catalogue import ZOO, build_zoo_model
from dse.zoo.weights import two_of_four
from tests.support.graphs.activations import lifeless_tensors
from tests.support.shared import shared_model
from tests.support.sweeps import spec_of, swept

COUNTERPARTS = [
    ("ds_cnn", {}, "kws_dscnn_int8"),
    ("resnet8", {}, "resnet8_int8"),
    ("mobilenet_v1", {}, "person_detect_int8"),
    ("mobilenet_v1", {"sparsity": 0.9}, "vww_96_int8"),
    ("mobilenet_v2", {}, "mobilenet_v2_224_int8"),
    ("mobilenet_v2", {"width": 0.35, "input_size": 160}, "mobilenet_v2_035_160_int8"),
    ("autoencoder", {}, "ad01_int8"),
    ("dtln", {}, "dtln_int8"),
]
WEIGHT_TENSORS = {"CONV_2D": 1, "DEPTHWISE_CONV_2D": 1, "FULLY_CONNECTED": 1, "UNIDIRECTIONAL_SEQUENCE_LSTM": 8}
HASHES = {
    "ds_cnn": "85553c781d18ebd1",
    "resnet8": "d4d397b1e2c6a5b4",
    "mobilenet_v1": "7330cbca953743c8",
    "mobilenet_v2": "f136d4df08ada213",
    "autoencoder": "0418f8ccbc6758c2",
    "dtln": "9dbec109b85fa95f",
    "vit": "f68f77fd4ffa950c",
    "conformer": "c9e5bdd2073bde72",
}


@functools.cache
def zoo_model(name, **parameters):
    return build_zoo_model(name, parameters)


def layers(model):
    """The weights and the output's shape of each layer that has weights."""
    main = read_tflite(model, "model").main
    return [
        (main.tensors[index].array(), main.tensors[operator.outputs[0]].shape)
        for operator in main.operators
        for index in operator.inputs[1 : 1 + WEIGHT_TENSORS.get(operator.name, 0)]
    ]


def bits_per_weight(model):
    return 8 * sum(encoded_length(weights) for weights, _ in layers(model)) / sum(w.size for w, _ in layers(model))


@pytest.mark.parametrize(("name", "parameters", "counterpart"), COUNTERPARTS)
def test_it_resembles_the_trained_model(name, parameters, counterpart):
    ours, trained = zoo_model(name, **parameters), shared_model(counterpart).read_bytes()
    # The first layer and the last depend on the colours and the classes of the data set.
    our_shapes, trained_shapes = (Counter((w.shape, shape) for w, shape in layers(m)[1:-1]) for m in (ours, trained))
    assert our_shapes == trained_shapes
    assert bits_per_weight(ours) == pytest.approx(bits_per_weight(trained), rel=0.03)


@pytest.mark.parametrize(
    ("name", "parameters"),
    [
        *((name, {}) for name in ZOO),
        *((name, {"width": 0.1, "input_size": ZOO[name].input_size.lowest + 1, "seed": 1}) for name in ZOO),
        ("mobilenet_v1", {"sparsity": 0.9, "input_size": 200}),
    ],
)
def test_activations_are_alive(name, parameters):
    model, rng = zoo_model(name, **parameters), np.random.default_rng(0)
    main = read_tflite(model, "model").main
    shape = main.tensors[main.inputs[0]].shape
    for values in (rng.integers(-128, 128, shape), rng.normal(0, 40, shape).clip(-128, 127)):
        assert list(lifeless_tensors(model, [values.astype(np.int8)], fewest_elements=8)) == []


@pytest.mark.parametrize(("scale", "bias"), [(1e-4, 0), (1e3, 0), (1, -10_000)])
def test_the_check_sees_saturation_and_death(scale, bias):
    builder = ModelBuilder()
    output = builder.fully_connected(builder.input((1, 64), "int8", 1), np.eye(64, dtype=np.int8), 1, bias, scale=scale)
    assert list(lifeless_tensors(builder.to_bytes(output), [np.arange(-32, 32, dtype=np.int8)[None]]))


def test_the_bytes_never_change():
    """Stored runs and baselines know a workload by this hash."""
    assert {name: hashlib.sha256(zoo_model(name)).hexdigest()[:16] for name in ZOO} == HASHES


def test_parameters_may_be_text_and_the_seed_matters():
    assert build_zoo_model("DS-CNN", {"Width": "0.5", "input-size": "25"}) == zoo_model(
        "ds_cnn", width=0.5, input_size=25
    )
    assert zoo_model("ds_cnn", seed=1) != zoo_model("ds_cnn")


@pytest.mark.parametrize(
    ("name", "parameters", "cause"),
    [
        ("resnet", {}, "did you mean resnet8"),
        ("resnet8", {"widht": 2}, "did you mean width"),
        *(("resnet8", {"width": bad}, "a number from 0.1 to 8") for bad in (0, -1, 1e9, "nan", "wide", True, 10**400)),
        *(("resnet8", {"input_size": bad}, "a whole number from 8 to 1024") for bad in (32.5, 4, "inf", "")),
    ],
)
def test_bad_input_is_named(name, parameters, cause):
    with pytest.raises(InputError, match=cause):
        build_zoo_model(name, parameters)


def test_two_of_four_keeps_the_largest_of_each_group_of_channels():
    weights = np.array([[1, -9, 5, 5, 3, -2, 7], [4, 4, 4, 4, 0, 0, 1]], np.int8)
    assert two_of_four(weights).tolist() == [[0, -9, 5, 0, 3, 0, 7], [4, 4, 0, 0, 0, 0, 1]]


def test_2_4_sparsity_saves_the_macs_of_an_ethos_u85_only():
    loads = [{"name": str(each), "model": "zoo:resnet8", "width": 2, "sparse_2_4": each} for each in (False, True)]
    space = {"accelerator": ["u55-128", "u85-128"], "memory_mode": "Sram_Only", "sram": "2 MiB"}
    with swept(spec_of(workloads=loads, space=space, steps=2, together=False)) as run:
        u55, u85 = ([program.step.timing.cycles for program in design.programs] for design in run.designs)
    assert u55[1] / u55[0] > 0.95
    assert 0.5 < u85[1] / u85[0] < 0.65


def test_a_sparsity_of_2_4_points_to_the_switch():
    with pytest.raises(InputError, match="sparse_2_4: true"):
        spec_of(workloads=[{"model": "zoo:resnet8", "sparsity": "2:4"}])


@pytest.mark.parametrize("name", ["autoencoder", "ds_cnn"])
def test_2_4_sparsity_holds_in_every_layer_but_the_depthwise_ones(name):
    (graph,) = read_tflite(build_zoo_model(name, {"sparse_2_4": 1})).subgraphs
    layers = [operator for operator in graph.operators if operator.kind in ("CONV_2D", "FULLY_CONNECTED")]
    tensors = [graph.tensors[layer.inputs[1]] for layer in layers]
    deep = [np.frombuffer(tensor.data, np.int8) for tensor in tensors if tensor.shape[-1] % 4 == 0]
    assert len(deep) >= 5
    assert {np.count_nonzero(weights.reshape(-1, 4), axis=1).max() for weights in deep} == {2}
