"""Small valid files to start from, made from ../shared, the zoo and the tests' own samples."""

import contextlib
import re
import sys
from pathlib import Path
from unittest import mock

import pytest

from benchmarks.fuzz.harnesses import STREAM_HOSTS, intact_stream, stream_host
from compiler.formats.tflite.builder import ModelBuilder
from compiler.formats.tflite.model import ABSENT, TfliteModel
from compiler.formats.tflite.reader import read_tflite
from compiler.formats.tflite.writer import write_tflite
from compiler.simulator.excerpts import excerpt
from compiler.support.errors import InputError
from dse.vela_compat.render.raw import raw_output
from dse.zoo.catalogue import build_zoo_model
from tests.support.graphs.random_graphs import random_model
from tests.support.shared import SHARED
from tests.support.tosa import TosaBuilder

ROOT = Path(__file__).resolve().parents[2]
LARGEST_SEED_BYTES = 12_000


def single_operators():
    """The smallest example of each operator and type among the shared models, as a model of its own."""
    smallest = {}
    for path in sorted(SHARED.glob("models/**/*.tflite")):
        try:
            main = read_tflite(path.read_bytes()).main
        except InputError:
            continue
        for operator in main.operators:
            tensors = [main.tensors[index] for index in operator.inputs + operator.outputs if index != ABSENT]
            key = (operator.name, tuple(tensor.type for tensor in tensors[:1]))
            size_bytes = sum(tensor.size_bytes for tensor in tensors)
            if key not in smallest or size_bytes < smallest[key][0]:
                smallest[key] = (size_bytes, main, operator)
    for _, main, operator in smallest.values():
        inputs = [index for index in operator.inputs if index != ABSENT and main.tensors[index].data is None]
        yield write_tflite(TfliteModel((excerpt(main, [operator], list(dict.fromkeys(inputs)), operator.outputs),)))


def built_by_tests(builder, *pytest_arguments):
    """The first model of each test, which is cut short there."""
    files, to_bytes = [], builder.to_bytes

    def keep(*arguments, **options):
        files.append(to_bytes(*arguments, **options))
        pytest.skip()

    with mock.patch.object(builder, "to_bytes", keep), contextlib.redirect_stdout(sys.stderr):
        pytest.main(["-qq", "--no-summary", "-p", "no:cacheprovider", *pytest_arguments])
    return [data for data in files if len(data) <= LARGEST_SEED_BYTES]


def tflite():
    files = [*single_operators(), build_zoo_model("autoencoder", {"width": 0.1, "input_size": 8})]
    files += [random_model(seed, steps=3, max_side=6, extended=True) for seed in range(30)]
    files += built_by_tests(ModelBuilder, "tests/compiler/lowering", "-k", "not tosa and not real_models")
    files += [write_tflite(stream_host(number)[0]) for number in range(3)]
    return [data for data in files if len(data) <= LARGEST_SEED_BYTES]


def tosa():
    return built_by_tests(TosaBuilder, "tests/compiler/frontends/tosa")


def pte():
    files = (path.read_bytes() for path in sorted(SHARED.glob("models/executorch/*.pte")))
    return [data for data in files if len(data) <= 2 * LARGEST_SEED_BYTES]


def npz():
    hosts = map(stream_host, range(STREAM_HOSTS))
    return [raw_output(write_tflite(model), island.accelerator, "seed") for model, island, _ in hosts]


def stream():
    return [intact_stream(number) for number in range(STREAM_HOSTS)]


def shown_in_docs(language):
    pages = (path.read_text(encoding="utf-8") for path in sorted(ROOT.glob("docs/*.md")))
    return [block.encode() for page in pages for block in re.findall(rf"```{language}\n(.*?)```", page, re.DOTALL)]


def ini():
    return [path.read_bytes() for path in sorted(SHARED.glob("systems/*.ini"))] + shown_in_docs("ini")


def spec():
    """Without comments, which most mutations would land in, and with zoo models in place of files."""
    texts = [path.read_bytes() for path in sorted(ROOT.glob("sweeps/*.yaml"))] + shown_in_docs("yaml")
    return [re.sub(rb"[\w./*]+\.tflite", b"zoo:ds_cnn", re.sub(rb" *#.*", b"", text)) for text in texts]


SEEDS = {seeds.__name__: seeds for seeds in (tflite, tosa, pte, npz, stream, ini, spec)}
