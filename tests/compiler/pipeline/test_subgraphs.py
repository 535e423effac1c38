from dataclasses import replace

import numpy as np
import pytest

from compiler.formats.tflite.calls import runs_of
from compiler.formats.tflite.compiled import npu_operators
from compiler.formats.tflite.reader import read_tflite
from compiler.formats.tflite.writer import write_tflite
from compiler.pipeline.footprint import footprint_of
from compiler.pipeline.model import load_model
from compiler.pipeline.replay import replay_compiled
from compiler.pipeline.results import SharedArena
from compiler.pipeline.simulate import verify_compiled
from compiler.pipeline.staircase import compile_staircase
from compiler.schedule.options import Options
from compiler.target.resolve import resolve_target
from dse.designs.cpu_cost import cpu_cost
from tests.support.shared import shared_model

U55 = resolve_target("ethos-u55-128").hardware


def reported(name):
    return shared_model(f"reported/{name}").read_bytes()


def compiled(data, hardware=U55):
    return compile_staircase(load_model(data, "model"), hardware, Options(steps=2))


def with_limit(data, limit):
    """The loop's constant limit, or with None one that its caller does not fix."""
    model = read_tflite(data)
    main, condition, body = model.subgraphs
    if limit is None:
        counter = main.operators[-1].inputs[0]
        tensors = tuple(replace(each, data=None) if at == counter else each for at, each in enumerate(main.tensors))
        main = replace(main, tensors=tensors, inputs=(*main.inputs, counter))
    else:
        tensors = tuple(replace(t, data=np.int32(limit).tobytes()) if t.data else t for t in condition.tensors)
        condition = replace(condition, tensors=tensors)
    return write_tflite(replace(model, subgraphs=(main, condition, body)))


@pytest.mark.parametrize("name", ["two_signatures", "while_body"])
@pytest.mark.parametrize("accelerator", ["ethos-u55-128", "ethos-u65-256"])
def test_every_subgraph_runs_on_the_npu_and_is_counted(name, accelerator):
    data = with_limit(reported(name), 2) if name == "while_body" else reported(name)
    hardware = resolve_target(accelerator).hardware
    compilation = compiled(data, hardware)
    assert not [each for each in compilation.staircase.operators if each.kind == "CONV_2D" and each.cpu_reason]
    for index, step in enumerate(compilation.staircase.steps):
        file = compilation.export(index)
        assert verify_compiled(file, data, input_count=1).passed
        assert replay_compiled(file, hardware).cycles == pytest.approx(step.timing.cycles, abs=3)
        needs = footprint_of(read_tflite(file), len(file), has_cache=accelerator == "ethos-u65-256")
        assert (needs.arena_bytes, needs.cache_bytes) == (step.footprint.arena_bytes, step.footprint.cache_bytes)
        assert len(file) <= step.footprint.file_bytes


def test_signatures_share_the_arena_and_keep_their_tensors():
    compilation = compiled(reported("two_signatures"))
    assert 16384 < compilation.staircase.steps[0].footprint.arena_bytes < 20480
    model = read_tflite(compilation.export(0))
    for signature in model.signatures:
        graph = model.subgraphs[signature.subgraph]
        assert (signature.inputs[0][1], signature.outputs[0][1]) == (graph.inputs[0], graph.outputs[0])


def test_damage_in_a_second_signature_is_found():
    data = reported("two_signatures")
    file = compiled(data).export(0)
    constants = npu_operators(read_tflite(file))[1].constants
    verdict = verify_compiled(file.replace(constants, b"\x55" * 16 + constants[16:]), data, input_count=1)
    assert verdict.failed and "subgraph 1" in str(verdict)


def test_a_loop_costs_each_of_its_turns():
    data = reported("while_body")
    assert runs_of(read_tflite(data)).of_subgraph == (1, 11, 10)
    none, one, ten = (compiled(with_limit(data, limit)).staircase for limit in (0, 1, 10))
    cycles = [each.steps[-1].timing.cycles for each in (none, one, ten)]
    assert cycles[2] - cycles[0] == 10 * (cycles[1] - cycles[0]) > 0
    assert not cpu_cost(ten.operators, U55, 1e8).unknown
    open_ended = compiled(with_limit(data, None)).staircase
    assert open_ended.steps[-1].timing.cycles == cycles[1]
    assert [each.kind for each in cpu_cost(open_ended.operators, U55, 1e8).unknown] == ["WHILE"]


def test_an_interrupting_model_moves_all_its_subgraphs_in_a_dedicated_sram():
    data = reported("two_signatures")
    compilation = compiled(data, resolve_target("ethos-u65-256").hardware)
    own = compilation.staircase.steps[-1].footprint
    file = compilation.export(-1, SharedArena(own.arena_bytes + 64, own.arena_bytes + 64, 64, 4096))
    assert npu_operators(read_tflite(file))[1].fast_scratch_bytes == own.cache_bytes + 4096
    assert verify_compiled(file, data, input_count=1).passed
