"""Each harness takes a file as far as the commands do: whatever a reader accepts, its consumers must survive."""

import contextlib
import hashlib
import io
import re
import signal
import zlib
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np

from compiler.formats.driver_payload import pack_payload
from compiler.formats.executorch.model import COMPILED_BACKEND
from compiler.formats.executorch.reader import read_pte
from compiler.formats.raw.npz import read_npz
from compiler.formats.tflite.compiled import is_compiled, npu_operators
from compiler.formats.tflite.reader import read_tflite
from compiler.formats.tflite.writer import write_tflite
from compiler.frontends.executorch.delegates import compiled_delegates
from compiler.pipeline.compiled import needs_of
from compiler.pipeline.deployed import open_deployed
from compiler.pipeline.model import load_model
from compiler.pipeline.replay import replay, replay_compiled
from compiler.pipeline.simulate import verify_compiled
from compiler.pipeline.staircase import compile_staircase
from compiler.schedule.options import Options
from compiler.support.errors import InputError
from compiler.support.text import decode_text
from compiler.target.catalogue import catalogue_of
from compiler.target.resolve import platform_with_notes, resolve_target
from compiler.target.vela_ini.reader import names_in
from compiler.target.vela_ini.settings import Part
from compiler.target.vela_ini.writer import ini_text
from dse.designs.cpu_cost import cpu_cost
from dse.engine.backend import Job, ModelFile
from dse.engine.delegates import delegated
from dse.engine.native import NativeBackend
from dse.engine.record import Status
from dse.search.plan import plan_search
from dse.sizing.decision import size_run
from dse.spec.document import compose
from dse.spec.reader import _spec_of, spec_from_document
from dse.spec.writer import spec_document
from dse.sweep.render.dry_run import print_dry_run
from tests.support.graphs.random_graphs import random_model
from tests.support.schedules import EVERY_TARGET, compiled, hardware_for
from tests.support.sweeps import TINY, spec_of, swept

COMPILE_ONE_IN = 16  # a compilation costs as much as a hundred readings
COMPILE_SECONDS_PER_PASS = 0.005  # on top of an input's time: a large model may take long, if only in proportion
SIMULATE_ONE_IN, LARGEST_SIMULATED_BYTES = 8, 1 << 20
STREAM_HOSTS = 12
VARIANTS_SWEPT, TRIALS = 2, 8
STAND_IN = spec_of(steps=2)
SPEC_PATH = str(Path(__file__).with_name("spec.yaml"))
LEAVES_THE_FOLDER = re.compile(r"(?<![\w.])[/\\]|\.\.|~")

hardware = cache(hardware_for)


def allow_more_time(seconds):
    left_s, _ = signal.getitimer(signal.ITIMER_PROF)
    signal.setitimer(signal.ITIMER_PROF, left_s and left_s + seconds)


def read_model(data, path):
    model = load_model(data, path)
    checksum = zlib.crc32(data)
    target = hardware(*EVERY_TARGET[checksum // COMPILE_ONE_IN % len(EVERY_TARGET)])
    _ = model.operators(target.accelerator), model.without_float_edges().operators(target.accelerator)
    if checksum % COMPILE_ONE_IN == 0:
        allow_more_time(COMPILE_SECONDS_PER_PASS * len(model.lowered(target.accelerator).graph.passes))
        compile_staircase(model, target, Options(steps=2)).export(0)


def tflite(data):
    if is_compiled(model := read_tflite(data)):
        needs_of(model, 0)
    else:
        read_model(data, "model.tflite")


def tosa(data):
    read_model(data, "model.tosa")


def simulate(data, name, programs):
    """The simulator takes time and memory in proportion to a program's regions, so only small ones are run."""
    if any(max(program.scratch_bytes, program.cache_bytes or 0) > LARGEST_SIMULATED_BYTES for program in programs):
        return
    deployed = open_deployed(data, name)
    target = resolve_target(deployed.streams[0][0].name).hardware
    needs = deployed.needs
    assert cpu_cost(needs.cpu_operators + needs.copying, target, 1e9).seconds >= 0
    if zlib.crc32(data) % SIMULATE_ONE_IN == 0 and not deployed.verify(None, 0).failed:
        assert replay([words for _, words in deployed.streams], target).cycles >= 0


def pte(data):
    method = read_pte(data)
    if any(call.delegate.backend == COMPILED_BACKEND for call in method.delegate_calls):
        simulate(data, "model.pte", compiled_delegates(method))
        return
    file = ModelFile(hashlib.sha256(data).hexdigest(), "model.pte", data)
    for delegate in delegated(file).delegates:
        load_model(delegate.data, delegate.path)
    if zlib.crc32(data) % COMPILE_ONE_IN == 0:
        target = resolve_target("ethos-u55-128")
        settings = {"accelerator": target.accelerator.name, "platform": target.platform, "options": Options(steps=2)}
        compiled = NativeBackend().compile(Job(model_sha256=file.sha256, drop_float_edges=False, **settings), file)
        assert compiled.files(0) and cpu_cost(compiled.staircase.operators, target.hardware, 1e9).seconds > 0


def npz(data):
    simulate(data, "model.npz", [read_npz(data)])


@cache
def stream_host(number):
    """A compiled model, whose constants and memories a fuzzed stream runs on."""
    source = random_model(number, steps=3, max_side=6, extended=True, cpu_operators=False)
    target = EVERY_TARGET[5 * number % len(EVERY_TARGET)]
    model = read_tflite(compiled(source, *target, steps=2).export(-1))
    return model, npu_operators(model)[0], hardware(*target)


def stream(data):
    """The first word picks the host, and the rest is the command stream."""
    words = np.frombuffer(data.ljust(4), "<u4", max(len(data) // 4, 1))
    model, island, target = stream_host(int(words[0]) % STREAM_HOSTS)
    payload, tensors = pack_payload(words[1:], island.accelerator), list(model.main.tensors)
    index = model.main.operators[island.index].inputs[0]
    tensors[index] = replace(tensors[index], shape=(len(payload),), data=payload)
    file = write_tflite(replace(model, subgraphs=(replace(model.main, tensors=tuple(tensors)),)))
    try:
        assert replay_compiled(file, target).cycles >= 0
    finally:
        verify_compiled(file)


def intact_stream(number):
    return number.to_bytes(4, "little") + stream_host(number)[1].words.tobytes()


def warm_up():
    """A cold Numba cache must not count as an input's time."""
    stream(intact_stream(0))


def corners_of(spec):
    """Both ends of each axis, with a tiny model in place of each of the first two workloads."""
    (tiny,) = STAND_IN.workloads
    workloads = [replace(load, model=tiny.model, zoo_parameters=tiny.zoo_parameters) for load in spec.workloads[:2]]
    space = {name: tuple(dict.fromkeys((values[0], values[-1]))) for name, values in spec.space.items()}
    return replace(spec, workloads=tuple(workloads), space=space)


def sweep_briefly(spec):
    """Only our own compiler runs, since a spec can name any executable."""
    space = spec.space | {"compiler": STAND_IN.space["compiler"]}
    search = replace(spec.search, variants=VARIANTS_SWEPT, trials=min(spec.search.trials or TRIALS, TRIALS))
    with swept(replace(spec, space=space, search=search, steps=STAND_IN.steps)) as run:
        faults = [design.reason for design in run.designs if design.status is Status.ERROR]
        assert not faults, faults[0]
        size_run(run)


def ini(data):
    text = decode_text(data, "vela.ini")
    catalogue = catalogue_of([("vela.ini", text)])
    systems = names_in(catalogue.from_files.items(), Part.SYSTEM) or ["Ethos_U65_High_End"]
    modes = names_in(catalogue.from_files.items(), Part.MODE) or ["Shared_Sram"]
    system, mode = (names[len(data) % len(names)] for names in (systems, modes))
    platform, _ = platform_with_notes("u55", catalogue.section(Part.SYSTEM, system), catalogue.section(Part.MODE, mode))
    try:
        catalogue_of([("again.ini", ini_text(platform, "u55", "Again"))])
    except InputError as error:
        raise AssertionError(f"we cannot read what we write: {error}") from None
    if zlib.crc32(data) % COMPILE_ONE_IN == 0:
        space = {"accelerator": "ethos-u55-128", "system": system, "memory_mode": mode}
        sweep_briefly(spec_from_document({"workloads": TINY, "space": space}, SPEC_PATH, {"vela.ini": text}))


def spec(data):
    text = decode_text(data, SPEC_PATH)
    if LEAVES_THE_FOLDER.search(text):
        raise InputError("a fuzzed spec may name no file outside this folder")
    read = _spec_of(compose(text, SPEC_PATH), SPEC_PATH, (), None)
    plan_search(read)
    corners = corners_of(read)
    with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()):
        print_dry_run(corners)
    try:
        spec_from_document(spec_document(replace(read, space=corners.space)), SPEC_PATH, read.config_texts)
    except InputError as error:
        raise AssertionError(f"a saved run could not be opened: {error}") from None
    if zlib.crc32(data) % COMPILE_ONE_IN == 0:
        sweep_briefly(corners)


HARNESSES = {harness.__name__: harness for harness in (tflite, tosa, pte, npz, stream, ini, spec)}


def accepts(reader, data):
    try:
        HARNESSES[reader](data)
    except InputError:
        return False
    return True
