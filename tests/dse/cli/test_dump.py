"""compile --dump"""

import re
from pathlib import Path

import pytest

from compiler.formats.command_stream import Action
from compiler.formats.tflite.builder import ModelBuilder
from compiler.formats.tflite.compiled import npu_operators
from compiler.formats.tflite.reader import read_tflite
from compiler.npu.u55_u65.commands import decode_commands
from compiler.npu.u55_u65.registers import Reg
from dse.zoo.catalogue import build_zoo_model
from tests.support.cli import cli
from tests.support.shared import shared_path

PHASES = ("graph", "passes", "schedule", "commands")


@pytest.fixture(autouse=True)
def model(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    data = build_zoo_model("resnet8", {"width": 0.5, "input_size": 16})
    Path("model.tflite").write_bytes(data)
    return data


def compile_model(*flags):
    return cli("compile", "model.tflite", "--steps", 3, *flags)


@pytest.mark.parametrize(
    ("phase", "line"),
    [
        ("graph", r"0: Conv.* %0:int8\[1x16x16x3\]"),
        ("passes", r"0: CONV s0\[16x16x3\]"),
        ("schedule", r"  0: CONV_2D .*: block \d+x\d+x\d+"),
        ("commands", r"0x[0-9a-f]{6}  CONV 0  # operator 0"),
    ],
)
def test_each_phase_is_printed_and_nothing_is_written(phase, line):
    done = compile_model("--dump", phase)
    assert done.status == 0
    assert re.search(f"^{line}", done.out, re.MULTILINE), done.out
    assert [path.name for path in Path().iterdir()] == ["model.tflite"]


@pytest.mark.parametrize("flags", [(), ("--optimise", "Size"), ("--accelerator-config", "ethos-u65-512")])
def test_the_commands_are_those_of_the_file_that_the_same_flags_write(flags):
    assert compile_model(*flags).status == 0
    (operator,) = npu_operators(read_tflite(Path("output/model_vela.tflite").read_bytes()))
    stream = decode_commands(operator.words)
    bases, listed = [], []
    for line in compile_model(*flags, "--dump", "commands").out.splitlines():
        if found := re.fullmatch(r" +OFM_BASE0 = (\w+)", line):
            bases.append(int(found[1], 16))
        elif found := re.match(r"(0x\w+)  (\w+)", line):
            listed.append((int(found[1], 16), Action[found[2]], bases[-1] if bases else -1))
    assert listed == list(zip(4 * stream.word_offsets, stream.table.actions, stream.table[Reg.OFM_BASE0], strict=True))


def test_the_flags_pick_the_step_of_the_schedule():
    small, fast = (compile_model("--optimise", name, "--dump", "schedule").out for name in ("Size", "Performance"))
    assert small.startswith("step 1 of")
    assert re.match(r"step ([2-9]) of \1", fast)
    assert compile_model("--arena-cache-size", 16, "--dump", "schedule")[:2] == (1, "")
    assert compile_model("--arena-cache-size", 16, "--dump", "passes").status == 0


def test_an_unknown_phase_is_bad_input():
    done = compile_model("--dump", "shedule")
    assert (done.status, "did you mean schedule?" in done.err) == (2, True)


def test_a_float_model_has_a_graph():
    builder = ModelBuilder()
    Path("model.tflite").write_bytes(builder.to_bytes(builder.operator("RELU", [builder.input((1, 8), "float32")])))
    assert compile_model("--dump", "passes").status == 2
    assert compile_model("--dump", "graph").out.startswith("inputs %0:float32[1x8]\n0: ")


@pytest.mark.parametrize("phase", PHASES)
def test_names_from_a_model_stay_text(phase):
    name = "[red]\x1b[2J\nforged"
    builder = ModelBuilder()
    source = builder.input((1, 8, 8, 16), scale=0.05)
    middle = builder.tensor(source.shape, "int8", 0.07, name=name)
    builder.append("ADD", [source, source], [middle])
    Path("model.tflite").write_bytes(builder.to_bytes(builder.operator(name, [middle])))
    done = compile_model("--dump", phase)
    assert done.status == 0
    assert "\x1b" not in done.out and "\nforged" not in done.out
    assert phase not in ("graph", "schedule") or "[red]" in done.out


@pytest.mark.parametrize("phase", PHASES)
def test_a_tosa_file_has_every_phase(phase):
    done = cli("compile", shared_path("models/reported/add_to_32.tosa"), "--dump", phase)
    assert (done.status, "add" in done.out.lower()) == (0, True)
