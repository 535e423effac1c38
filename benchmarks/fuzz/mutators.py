"""Changes that keep a file well formed. Flipped bytes alone seldom get past a reader's first checks."""

import random
import re
from dataclasses import replace

import atheris
import yaml

from benchmarks.fuzz.specs import quantity, with_random_entry
from compiler.errors import InputError
from compiler.formats.tflite.reader import read_tflite
from compiler.formats.tflite.writer import write_tflite
from compiler.target.settings import KEYS
from dse.spec.axes import AXES
from dse.spec.metrics import METRICS
from dse.spec.reader import CPU_KEYS, SEARCH_KEYS, SPEC_KEYS
from dse.spec.workloads import WORKLOAD_KEYS

SCALES = (0.0, -1.0, 1e-45, 2e-20, 1e-10, 1e5, 1e10, 3e38, float("inf"), float("nan"))
SIZES = (0, 1, 2, 3, 17, 255, 257, 4097, 65_537, 1 << 22)
NUMBERS = (
    "0",
    "1",
    "3",
    "-1",
    "0.5",
    "1e-12",
    "1e15",
    "99999",
    "0x10",
    "1/3",
    "5 ns",
    "2 GiB",
    "1 Hz",
    "50%",
    "[]",
    "{}",
)
INI_KEYS = ("inherit", *(key for keys in KEYS.values() for key in keys))
WORDS = (
    *INI_KEYS,
    *AXES,
    *METRICS,
    *SPEC_KEYS,
    *SEARCH_KEYS,
    *CPU_KEYS,
    *WORKLOAD_KEYS,
    "auto",
    "count",
    "log",
    "true",
)


def changed_text(data, rng):
    """One number, word or line."""
    text, kind = data.decode("latin-1"), rng.randrange(3)
    pattern = (r"(?<![\w-])\d[\d.e]*( ?[a-zA-Z/]+)?", r"[A-Za-z][\w-]*", r".*\n")[kind]
    matches = list(re.finditer(pattern, text))
    if not matches:
        return data
    old, other = rng.choice(matches), rng.choice(matches)[0]
    new = rng.choice([other, rng.choice((NUMBERS, WORDS, ("", old[0] + other))[kind])])
    return (text[: old.start()] + new + text[old.end() :]).encode("latin-1")


def changed_model(data, rng):
    """One tensor's scale, or one size in all tensors that share it, so that shapes may still agree."""
    try:
        model = read_tflite(data)
    except InputError:
        return data
    tensors = list(model.main.tensors)
    if not tensors:
        return data
    chosen = tensors[index := rng.randrange(len(tensors))]
    if chosen.quantization and rng.random() < 0.5:
        scales = (rng.choice(SCALES),) * len(chosen.quantization.scales)
        tensors[index] = replace(chosen, quantization=replace(chosen.quantization, scales=scales))
    elif chosen.shape:
        old, new = rng.choice(chosen.shape), rng.choice(SIZES)
        shapes = [tuple(new if size == old else size for size in tensor.shape) for tensor in tensors]
        tensors = [t if t.data else replace(t, shape=shape) for t, shape in zip(tensors, shapes, strict=True)]
    return write_tflite(replace(model, subgraphs=(replace(model.main, tensors=tuple(tensors)), *model.subgraphs[1:])))


def changed_setting(data, rng):
    """One key of a vela.ini gets a value in its own unit."""
    text = data.decode("latin-1")
    settings = list(re.finditer(r"^(\w+) *=.*", text, re.MULTILINE))
    if not settings:
        return data
    old = rng.choice(settings)
    return f"{text[: old.start()]}{old[1]}={quantity(old[1], rng)}{text[old.end() :]}".encode("latin-1", "replace")


def changed_spec(data, rng):
    """One entry. What is no mapping gives way to a new spec."""
    try:
        document = yaml.load(data, yaml.BaseLoader)
    except (yaml.YAMLError, ValueError, OverflowError, RecursionError):
        document = None
    if not isinstance(document, dict):
        return new_spec(data, rng)
    return as_yaml(with_random_entry(document, rng), rng)


def new_spec(_, rng):
    """Most of a corpus is refused, since each refusal is new coverage, and one change seldom mends a spec."""
    document = {"workloads": "zoo:ds_cnn"}
    for _ in range(rng.randint(1, 3)):
        document = with_random_entry(document, rng)
    return as_yaml(document, rng)


def as_yaml(document, rng):
    return yaml.safe_dump(document, default_flow_style=rng.choice((None, False)), sort_keys=False, encoding="utf-8")


# The share of each change. The rest is left to libFuzzer.
CHANGES = {
    "tflite": {changed_model: 0.2},
    "ini": {changed_text: 0.4, changed_setting: 0.4},
    "spec": {changed_text: 0.2, changed_spec: 0.3, new_spec: 0.35},
}


def mutate(reader, data, most_bytes, seed):
    rng = random.Random(seed)
    shares = CHANGES.get(reader, {})
    (change,) = rng.choices([*shares, None], [*shares.values(), 1 - sum(shares.values())])
    return change(data, rng)[:most_bytes] if change else atheris.Mutate(data, most_bytes)
