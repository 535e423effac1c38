"""The zoo's names and parameters."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import field
from types import MappingProxyType

from compiler.formats.tflite.builder import Value
from compiler.support.errors import InputError
from compiler.support.quick_classes import dataclass
from compiler.support.text import choose, quoted
from dse.zoo import recurrent, topologies, transformers
from dse.zoo.network import Network


@dataclass(frozen=True, slots=True)
class Parameter:
    default: int | float  # a whole number here means that only whole numbers are allowed
    lowest: float
    highest: float

    def parse(self, given: str | float | int, what: str) -> float:
        whole = isinstance(self.default, int)
        try:
            number = float(str(given))
        except ValueError:
            number = float("nan")
        if not self.lowest <= number <= self.highest or (whole and not number.is_integer()):
            kind = "a whole number" if whole else "a number"
            raise InputError(f"{what} must be {kind} from {self.lowest} to {self.highest}, not {quoted(str(given))}")
        return number


@dataclass(frozen=True, slots=True)
class ZooModel:
    description: str
    topology: Callable[..., Value]  # of a network, the width, the input size and the own parameters
    width: Parameter
    input_size: Parameter
    own_parameters: Mapping[str, Parameter] = field(default_factory=dict)  # whole numbers

    @property
    def parameters(self) -> dict[str, Parameter]:
        return {
            "width": self.width,
            "input_size": self.input_size,
            **self.own_parameters,
            "sparsity": Parameter(0.0, 0, 0.95),
            "sparse_2_4": Parameter(0, 0, 1),
            "seed": Parameter(0, 0, 2**32 - 1),
        }


ZOO: Mapping[str, ZooModel] = MappingProxyType(
    {
        "ds_cnn": ZooModel(
            "keyword spotting: a depthwise-separable CNN on input_size frames of 10 MFCCs",
            topologies.ds_cnn,
            Parameter(1.0, 0.1, 8),
            Parameter(49, 4, 512),
        ),
        "resnet8": ZooModel(
            "image classification: three residual blocks",
            topologies.resnet8,
            Parameter(1.0, 0.1, 8),
            Parameter(32, 8, 1024),
        ),
        "mobilenet_v1": ZooModel(
            "visual wake words: 13 depthwise-separable blocks",
            topologies.mobilenet_v1,
            Parameter(0.25, 0.1, 2),
            Parameter(96, 32, 1024),
        ),
        "mobilenet_v2": ZooModel(
            "ImageNet classification: 17 inverted residual blocks",
            topologies.mobilenet_v2,
            Parameter(1.0, 0.1, 2),
            Parameter(224, 32, 1024),
        ),
        "autoencoder": ZooModel(
            "anomaly detection: ten fully connected layers on input_size features",
            topologies.autoencoder,
            Parameter(1.0, 0.1, 8),
            Parameter(640, 8, 8192),
        ),
        "dtln": ZooModel(
            "noise suppression: two LSTM layers with state, on one frame of input_size bins",
            recurrent.dtln,
            Parameter(1.0, 0.1, 8),
            Parameter(257, 16, 2049),
        ),
        "vit": ZooModel(
            "image classification: a vision transformer with a token for each patch",
            transformers.vit,
            Parameter(1.0, 0.1, 6),
            Parameter(128, 32, 384),
            {"layers": Parameter(4, 1, 12), "heads": Parameter(4, 1, 12), "patch": Parameter(16, 8, 32)},
        ),
        "conformer": ZooModel(
            "speech recognition: attention and convolution on input_size frames of 40 mel bins",
            transformers.conformer,
            Parameter(1.0, 0.1, 6),
            Parameter(256, 16, 2048),
            {"layers": Parameter(2, 1, 16), "heads": Parameter(4, 1, 12)},
        ),
    }
)


def build_zoo_model(name: str, parameters: Mapping[str, str | float | int]) -> bytes:
    """An int8 .tflite file. The same arguments give the same bytes on every machine."""
    name = choose(name, ZOO, "zoo model")
    known = ZOO[name].parameters
    values = {key: parameter.default for key, parameter in known.items()}
    for spelling, given in parameters.items():
        key = choose(spelling, known, f"zoo:{name} parameter")
        values[key] = known[key].parse(given, f"{key} of zoo:{name}")
    network = Network(int(values["seed"]), values["sparsity"], sparse_2_4=bool(values["sparse_2_4"]))
    own = {key: int(values[key]) for key in ZOO[name].own_parameters}
    return network.builder.to_bytes(ZOO[name].topology(network, values["width"], int(values["input_size"]), **own))
