"""The generator on its own, with no design."""

import ctypes
import re
from dataclasses import replace

import numpy as np
import pytest

from compiler.api import compile_steps
from compiler.formats.tflite.builder import ModelBuilder
from compiler.formats.tflite.builtins import BUILTIN_CODES
from compiler.formats.tflite.model import TfliteModel
from compiler.formats.tflite.reader import read_tflite
from compiler.formats.tflite.writer import write_tflite
from compiler.target.hardware import MemoryKind, MemoryMode
from dse.firmware.generator.c_text import string_literal
from dse.firmware.generator.description import Deployment, Firmware, Program
from dse.firmware.generator.expectations import expected_rounds
from dse.firmware.generator.files import sources_of
from dse.firmware.generator.operators import METHODS, operators_of
from tests.support.firmware.host_board import HostBoard, parsed, run_tool

ODD = '*/ #error "x" /* ??/ %s %n \\\n{{ 1 }} é\0\\'


def classifier(name="image"):
    """One class is so far ahead that the softmax gives the same for every input."""
    generator, model = np.random.default_rng(0), ModelBuilder()
    image = model.input((1, 6, 6, 3), "int8", scale=0.02, zero_point=-3)
    features = model.conv(image, generator.integers(-127, 128, (8, 3, 3, 3), np.int8), weight_scale=0.002, scale=0.05)
    features = model.reshape(features, (1, 288))
    weights, bias = generator.integers(-127, 128, (10, 288), np.int8), np.array([2_000_000] + [0] * 9, np.int32)
    logits = model.fully_connected(features, weights, bias=bias, weight_scale=0.0001, scale=0.1)
    source = read_tflite(model.to_bytes(model.softmax(logits)))
    tensors = [
        replace(each, name=name) if at in source.main.inputs else each for at, each in enumerate(source.main.tensors)
    ]
    return write_tflite(replace(source, subgraphs=(replace(source.main, tensors=tuple(tensors)),)))


def written(folder, source, names, accelerator="ethos-u55-128", **changes):
    step = compile_steps(source, accelerator, memory_mode="Shared_Sram")[0]
    data = step.to_tflite()
    deployment, rounds = Deployment("flash", {"flash": data}, []), expected_rounds(data)
    firmware = Firmware(
        title=ODD,
        accelerator=accelerator,
        system=ODD,
        mode=MemoryMode.SHARED_SRAM,
        clock_hz=1e8,
        memories={"sram": MemoryKind.SRAM, "flash": MemoryKind.FLASH},
        programs=tuple(
            Program(name=name, deployment=deployment, rounds=rounds, estimated_cycles=step.cycles, **changes)
            for name in names
        ),
        arena_bytes=step.sram_bytes + len(names) * step.runtime_bytes,
    )
    for name, content in sources_of(firmware).files.items():
        assert content.isascii()
        (folder / name).write_bytes(content)
    return HostBoard(folder)


def test_names_stay_text_and_become_distinct_identifiers(tmp_path):
    names = [ODD, "int", "INT", "int_2", "9", "模型", "", "x" * 300]
    board = written(tmp_path, classifier(ODD), names)
    results = parsed(board.self_test())
    assert list(results) == ["error_x_s_n_1", "int", "int_2", "int_2_2", "9", "model", "model_2", "x" * 40]
    assert {each["status"] for each in results.values()} == {"pass"}
    first = ctypes.c_char_p.in_dll(board.loaded, "dse_models")
    assert first.value == ODD.encode().partition(b"\0")[0]


@pytest.mark.parametrize("accelerator", ["ethos-u55-128", "ethos-u85-256"])
def test_a_last_layer_that_is_off_by_one_is_seen_behind_a_saturated_softmax(tmp_path, accelerator):
    board = written(tmp_path, classifier(), ["net"], accelerator)
    assert parsed(board.self_test())["net"]["status"] == "pass"

    def damage(launch, executed):
        if executed.ofm.size == 10 and executed.ifm.size == 288:
            return (executed.ofm + (np.arange(10) == 7).reshape(executed.ofm.shape)).astype(executed.ofm.dtype)
        return None

    board.observers = [damage]
    assert parsed(board.self_test())["net"]["cause"] == "layers"  # and not its outputs


def test_the_header_gives_shape_type_and_quantisation(tmp_path):
    written(tmp_path, classifier(), ["net"])
    (tmp_path / "use.txt").write_text(
        '#include <stdio.h>\n#include "dse.h"\nint main(void) { int shape[] = DSE_INPUT0_SHAPE_NET;'
        'printf("%d %d %d %d %d %d", shape[1], shape[3], DSE_INPUT0_TYPE_NET == DSE_INT8,'
        "DSE_INPUT0_SCALE_NET == 0.02f, 1-DSE_INPUT0_ZERO_POINT_NET, DSE_OUTPUT0_BYTES_NET); }"
    )
    run_tool("gcc", "-x", "c", tmp_path / "use.txt", "-o", tmp_path / "use")
    assert run_tool(str(tmp_path / "use")) == "6 3 1 1 4 10"


def test_a_kept_input_that_another_model_overwrites_fails(tmp_path):
    board = written(tmp_path, classifier(), ["a", "b"], keeps_inputs=True)
    assert parsed(board.self_test())["a"]["cause"] == "kept"


def test_nothing_runs_before_the_start_or_out_of_range(tmp_path):
    library = written(tmp_path, classifier(), ["net"]).loaded
    assert not library.dse_may_run(0) and library.dse_run(0, None, None) == 3
    assert library.dse_init() == 0 and library.dse_may_run(0)
    assert not any([library.dse_may_run(1), library.dse_input(0, 1), library.dse_hand_over(0, 0)])


def test_an_operator_without_a_kernel_is_named_as_text_and_left_to_the_project():
    main = read_tflite(classifier()).main
    custom = replace(main.operators[0], code=BUILTIN_CODES["CUSTOM"], custom_code=ODD)
    found = operators_of([TfliteModel((replace(main, operators=(custom, *main.operators[1:])),))])
    assert found == (["AddFullyConnected", "AddReshape", "AddSoftmax"], [f"CUSTOM:{ODD}"]) and found.total == 5
    assert not re.search(r"\*|\?|\n|\\[^0-3]|.\".", string_literal(found.missing[0]))


def test_every_method_of_the_resolver_is_for_a_known_operator():
    assert {kind for kind in METHODS if not kind.startswith("CUSTOM:")} <= BUILTIN_CODES.keys()
