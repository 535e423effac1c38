"""Whole models: the arena plan, CPU operators, state, and what is said when there is nothing to compare with."""

from dataclasses import replace

import numpy as np
import pytest

from compiler.formats.tflite.builder import ModelBuilder
from compiler.formats.tflite.compiled import arena_plan, arena_plan_metadata, npu_operators
from compiler.formats.tflite.model import TfliteModel
from compiler.formats.tflite.reader import read_tflite
from compiler.formats.tflite.writer import write_tflite
from compiler.npu.u55_u65.registers import Reg
from compiler.pipeline.model import load_model
from compiler.pipeline.simulate import CompiledModel, run_compiled, verify_compiled
from compiler.pipeline.staircase import compile_staircase
from compiler.schedule.options import Options
from compiler.simulator.comparison.inputs import random_inputs
from compiler.simulator.excerpts import cut_model
from compiler.simulator.faults import NoReferenceError, SimulationError
from compiler.simulator.interpreter import Interpreter
from compiler.simulator.reference import run_reference, run_reference_sequence
from compiler.support.errors import InputError
from compiler.target.resolve import resolve_target
from tests.support.commands.streams import first_table, with_first_table
from tests.support.exact import assert_bit_exact
from tests.support.shared import shared_model
from tests.support.vela import vela_compile

SHAPE = (1, 4, 4, 16)
INPUT = np.random.default_rng(0).integers(-128, 128, SHAPE, dtype=np.int8)


def two_islands(middle="L2_NORMALIZATION"):
    """The first island's result is needed by the second, across a CPU operator."""
    model = ModelBuilder()
    source = model.input(SHAPE, scale=0.1)
    doubled = model.operator("ADD", [source, source], scale=0.15)
    on_cpu = model.operator(middle, [doubled], scale=1 / 128)
    return model.to_bytes(model.operator("ADD", [doubled, on_cpu]))


def replanned(compiled, move):
    model = read_tflite(compiled)
    offsets = list(arena_plan(model)[0])
    move(model, offsets)
    return write_tflite(replace(model, metadata=(arena_plan_metadata([offsets]),)))


def messages(compiled):
    return "\n".join(map(str, verify_compiled(compiled).faults))


def test_islands_and_cpu_operators_share_the_arena():
    compiled = vela_compile(two_islands())
    assert len(npu_operators(read_tflite(compiled))) == 2
    assert np.array_equal(run_compiled(compiled, [INPUT]), run_reference(two_islands(), [INPUT]))


def test_a_plan_that_puts_two_live_tensors_together_is_a_fault():
    def onto_its_input(model, offsets):
        operator = model.main.operators[1]
        offsets[operator.outputs[0]] = offsets[operator.inputs[0]]

    compiled = replanned(vela_compile(two_islands()), onto_its_input)
    assert "of a L2_NORMALIZATION on the CPU share bytes" in messages(compiled)
    assert "was overwritten before operator 2 (ethos-u) read it" in messages(compiled)
    with pytest.raises(SimulationError):
        run_compiled(compiled, [INPUT])


@pytest.mark.parametrize(
    ("end", "offset", "expected"),
    [
        ("inputs", 4096, "read as IFM, was never written"),
        ("outputs", 4096, "never written, and the caller reads it"),
        ("outputs", 4104, "4104"),
    ],
)
def test_a_plan_that_disagrees_with_the_commands_is_a_fault(end, offset, expected):
    def move(model, offsets):
        offsets[getattr(model.main, end)[0]] = offset

    assert expected in messages(replanned(vela_compile(two_islands()), move))


def test_a_fault_names_its_operator():
    compiled = vela_compile(two_islands())
    table = first_table(compiled)
    table[Reg.ACC_FORMAT][:] = -1
    assert "operator 0, command at byte" in messages(with_first_table(compiled, table))


def test_constants_must_be_aligned_in_the_file():
    compiled = vela_compile(two_islands())
    root = int.from_bytes(compiled[:4], "little")
    shifted = (root + 8).to_bytes(4, "little") + compiled[4:8] + bytes(8) + compiled[8:]
    assert "the command stream must lie at a multiple of 16" in messages(shifted)


@pytest.mark.parametrize("name", ["keyword_scrambled_svdf_int8", "dtln_int8"])
def test_state_is_carried_from_one_inference_to_the_next(name):
    model = read_tflite(shared_model(name).read_bytes())
    stateful = next(each for each in model.main.operators if each.name.endswith(("SVDF", "LSTM")))
    original = write_tflite(cut_model(model, model.main.inputs, stateful.outputs))
    simulated = CompiledModel(vela_compile(original))
    inputs = random_inputs(simulated.model, np.random.default_rng(0))
    results = [simulated.run(inputs) for _ in range(2)]
    assert not np.array_equal(*results)
    assert np.array_equal(results, run_reference_sequence(original, [inputs] * 2))


def test_a_loop_runs_until_its_condition_fails():
    main, condition, body = ModelBuilder(), ModelBuilder(), ModelBuilder()
    looped = main.operator("WHILE", [main.input((1,), "int32")], cond_subgraph_index=1, body_subgraph_index=2)
    small = condition.operator("LESS", [condition.input((1,), "int32"), [100]], dtype="bool")
    tripled = body.operator("MUL", [body.input((1,), "int32"), [3]])
    model = TfliteModel(tuple(m.to_model(end).main for m, end in ((main, looped), (condition, small), (body, tripled))))
    assert Interpreter(model).run([np.int32([2])])[0].tolist() == [162]
    no_answer = replace(model.subgraphs[1], outputs=())
    with pytest.raises(InputError, match="has 0 outputs"):
        Interpreter(TfliteModel((model.main, no_answer, model.subgraphs[2]))).run([np.int32([2])])


def test_a_model_is_compared_with_the_matching_part_of_its_original():
    original = shared_model("awkward/float_io_ad01").read_bytes()
    model = read_tflite(original)
    inner = cut_model(model, model.main.operators[0].outputs, model.main.operators[-1].inputs)
    assert len(inner.main.operators) == len(model.main.operators) - 2
    assert_bit_exact(vela_compile(write_tflite(inner)), original)


def test_an_unknown_custom_operator_is_named():
    original = two_islands("MYSTERY")
    assert "MYSTERY" in verify_compiled(vela_compile(original), original).not_compared
    with pytest.raises(NoReferenceError, match="MYSTERY"):
        run_reference(original, [INPUT])


def test_bad_input_is_refused():
    compiled = vela_compile(two_islands())
    with pytest.raises(InputError, match=r"is int8\[1, 4, 4, 16\], not int16"):
        run_compiled(compiled, [INPUT.astype(np.int16)])
    with pytest.raises(InputError, match="itself compiled"):
        verify_compiled(compiled, compiled)
    other = ModelBuilder()
    with pytest.raises(InputError, match="do not belong together"):
        verify_compiled(compiled, other.to_bytes(other.softmax(other.input((1, 3), scale=0.1))))


def compiled_by_us(original):
    hardware = resolve_target("ethos-u55-128").hardware
    return compile_staircase(load_model(original, "model"), hardware, Options(steps=1)).export(0)


def test_a_tensor_may_be_completed_by_a_later_island():
    model = ModelBuilder()
    source = model.input(SHAPE, scale=0.1)
    doubled = model.operator("ADD", [source, source], scale=1 / 128)
    on_cpu = model.operator("L2_NORMALIZATION", [doubled])
    original = model.to_bytes(model.operator("CONCATENATION", [doubled, on_cpu], (1, 8, 4, 16), axis=1))
    assert_bit_exact(compiled_by_us(original), original)


@pytest.mark.parametrize("name", ["READ_VARIABLE", "WHILE", "IF"])
def test_an_operator_without_its_operands_is_bad_input(name):
    model = ModelBuilder()
    output = model.tensor((1,), "int32")
    model.append(name, [], [output])
    with pytest.raises(InputError, match=name):
        verify_compiled(model.to_bytes(output))
