"""Changes that keep a file well formed. Flipped bytes alone seldom get past a reader's first checks."""

import contextlib
import io
import random
import re
import struct
import zipfile
from dataclasses import replace

import atheris
import yaml

from benchmarks.fuzz.specs import COUNTS, FRACTIONS, quantity, with_random_entry
from compiler.formats.tflite.builtins import BUILTIN_CODES
from compiler.formats.tflite.model import TensorType
from compiler.formats.tflite.option_schemas import SCHEMA_OF_OPERATOR
from compiler.formats.tflite.options import make_options
from compiler.formats.tflite.reader import read_tflite
from compiler.formats.tflite.writer import write_tflite
from compiler.frontends.tflite.translations import TRANSLATIONS
from compiler.ir.builder import changed
from compiler.support.errors import InputError
from compiler.target.vela_ini.settings import KEYS
from dse.spec.axes import AXES
from dse.spec.metrics import METRICS
from dse.spec.reader import CPU_KEYS, SEARCH_KEYS, SPEC_KEYS
from dse.spec.workloads import WORKLOAD_KEYS
from tests.support.damage import EDGE_WORDS

SCALES = (0.0, -1.0, 1e-45, 2e-20, 1e-10, 1e5, 1e10, 3e38, float("inf"), float("nan"))
SIZES = (0, 1, 2, 3, 17, 255, 257, 4097, 65_537, 1 << 22)
OPTION_VALUES = {"i": (*SIZES, -1, -2, 2**31 - 1, -(2**31)), "f": SCALES, "?": (False, True), "b": range(4)}
NUMBERS = (*COUNTS, *FRACTIONS, "-1", "0x10", "5 ns", "2 GiB", "1 Hz", "50%", "[]", "{}")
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
    values = (with_other_scale, with_other_size, with_other_option, with_other_index)
    change = rng.choice((*values, with_other_kind, with_other_operands))
    with contextlib.suppress(InputError):  # of a damaged file, or of damaged options
        model = read_tflite(data)
        if model.main.tensors and model.main.operators:
            return write_tflite(replace(model, subgraphs=(change(model.main, rng), *model.subgraphs[1:])))
    return data


def with_other_scale(graph, rng):
    tensor = graph.tensors[index := rng.randrange(len(graph.tensors))]
    if not tensor.quantization:
        return graph
    quantization = replace(tensor.quantization, scales=(rng.choice(SCALES),) * len(tensor.quantization.scales))
    return replace(graph, tensors=changed(graph.tensors, index, replace(tensor, quantization=quantization)))


def with_other_size(graph, rng):
    """In all tensors that share it, so that shapes may still agree."""
    old, new = rng.choice(rng.choice(graph.tensors).shape or (1,)), rng.choice(SIZES)
    shapes = [tuple(new if size == old else size for size in tensor.shape) for tensor in graph.tensors]
    tensors = (t if t.data else replace(t, shape=shape) for t, shape in zip(graph.tensors, shapes, strict=True))
    return replace(graph, tensors=tuple(tensors))


def with_other_option(graph, rng):
    """Such as a stride, a dilation or a slope."""
    operator = graph.operators[index := rng.randrange(len(graph.operators))]
    fields = SCHEMA_OF_OPERATOR[operator.name].fields if operator.name in SCHEMA_OF_OPERATOR else {}
    pools = {name: OPTION_VALUES[f.code] for name, f in fields.items() if f.code in OPTION_VALUES and not f.is_vector}
    if not pools:
        return graph
    name = rng.choice(list(pools))
    options = make_options(operator.name, **operator.option_values() | {name: rng.choice(pools[name])})
    return replace(graph, operators=changed(graph.operators, index, replace(operator, options=options)))


def with_other_index(graph, rng):
    """One number of an int32 constant, such as an axis, a padding or a bias."""
    constants = [at for at, t in enumerate(graph.tensors) if t.type is TensorType.INT32 and len(t.data or b"") >= 4]
    if not constants:
        return graph
    tensor = graph.tensors[index := rng.choice(constants)]
    data = bytearray(tensor.data)
    struct.pack_into("<i", data, 4 * rng.randrange(len(data) // 4), rng.choice(OPTION_VALUES["i"]))
    return replace(graph, tensors=changed(graph.tensors, index, replace(tensor, data=bytes(data))))


def with_other_kind(graph, rng):
    operator, name = graph.operators[index := rng.randrange(len(graph.operators))], rng.choice(sorted(TRANSLATIONS))
    other = replace(operator, code=BUILTIN_CODES[name], options=make_options(name))
    return replace(graph, operators=changed(graph.operators, index, other))


def with_other_operands(graph, rng):
    """One more, one fewer, or another in its place."""
    operator = graph.operators[index := rng.randrange(len(graph.operators))]
    side = rng.choice(("inputs", "outputs"))
    old, spare = getattr(operator, side), (*graph.tensors, rng.choice(graph.tensors))
    place, added = rng.randint(0, len(old)), rng.choice([(), (rng.randrange(-1, len(spare)),), (len(spare) - 1,)])
    other = replace(operator, **{side: old[:place] + added + old[place + rng.randrange(2) :]})
    return replace(graph, tensors=spare, operators=changed(graph.operators, index, other))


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


def changed_member(data, rng):
    """One array of an archive, under a right checksum. Half of the changes spare its header."""
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            members = {name: archive.read(name) for name in archive.namelist()}
        name = rng.choice(list(members))
    except Exception:
        return data
    start = rng.choice((0, members[name].find(b"\n") + 1))
    kept, rest = members[name][:start], members[name][start:] or b"\0"
    members[name] = kept + atheris.Mutate(rest, len(rest)).ljust(len(rest), b"\0")
    with zipfile.ZipFile(file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return file.getvalue()


def changed_word(data, rng):
    """Keeps the length, on which every offset depends. The tables lie at both ends, around the weights."""
    if len(data) < 8:
        return data
    position = 4 * (int(rng.gauss(0, 300)) % (len(data) // 4))
    old = int.from_bytes(data[position : position + 4], "little")
    new = rng.choice((rng.choice(EDGE_WORDS), old + rng.randint(-16, 16), old ^ 1 << rng.randrange(32)))
    return data[:position] + (new % 2**32).to_bytes(4, "little") + data[position + 4 :]


# The share of each change. The rest is left to libFuzzer.
CHANGES = {
    "tflite": {changed_model: 0.4},
    "pte": {changed_word: 0.5},
    "npz": {changed_member: 0.7},
    "ini": {changed_text: 0.4, changed_setting: 0.4},
    "spec": {changed_text: 0.2, changed_spec: 0.3, new_spec: 0.35},
}


def mutate(reader, data, most_bytes, seed):
    rng = random.Random(seed)
    shares = CHANGES.get(reader, {})
    (change,) = rng.choices([*shares, None], [*shares.values(), 1 - sum(shares.values())])
    return change(data, rng)[:most_bytes] if change else atheris.Mutate(data, most_bytes)
