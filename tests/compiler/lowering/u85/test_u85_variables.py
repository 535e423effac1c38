"""Resource variables, which the Ethos-U85 reads and writes itself."""

from dataclasses import replace

import numpy as np
import pytest

from compiler.formats.tflite.builder import ModelBuilder
from compiler.formats.tflite.model import TensorType
from compiler.formats.tflite.reader import read_tflite
from compiler.formats.tflite.writer import write_tflite
from compiler.pipeline.simulate import verify_compiled
from tests.support.accelerators import U85
from tests.support.packages import operator_names, smallest_compilation
from tests.support.shared import shared_model

SHAPE = (1, 4, 1, 8)


class Stateful(ModelBuilder):
    def __init__(self):
        super().__init__()
        self.handles = {}

    def handle(self, name):
        if name not in self.handles:
            self.handles[name] = self.tensor((), "int32")
            self.append("VAR_HANDLE", [], [self.handles[name]], shared_name=name)
        return self.handles[name]

    def read(self, name):
        value = self.tensor(SHAPE, "int8", 0.1, -5)
        self.append("READ_VARIABLE", [self.handle(name)], [value])
        return value

    def assign(self, name, value):
        self.append("ASSIGN_VARIABLE", [self.handle(name), value], [])

    def subgraph(self, *outputs):
        main, handles = self.to_model(*outputs).main, {each.index for each in self.handles.values()}
        retyped = (replace(t, type=TensorType.RESOURCE) if at in handles else t for at, t in enumerate(main.tensors))
        return replace(main, tensors=tuple(retyped))


def stateful_model(body, **first_values):
    start_up, main = Stateful(), Stateful()
    for name, value in first_values.items():
        start_up.assign(name, start_up.constant(np.broadcast_to(np.int8(value), SHAPE), 0.1, -5))
    main.append("CALL_ONCE", [], [], init_subgraph_index=1)
    outputs = body(main, main.input(SHAPE, "int8", 0.1, -5))
    return write_tflite(replace(main.to_model(*outputs), subgraphs=(main.subgraph(*outputs), start_up.subgraph())))


def names_when_exact(data):
    compiled = smallest_compilation(data, U85.name).export(0)
    verdict = verify_compiled(compiled, data, input_count=4)
    assert verdict.passed and verdict.scope.is_every_layer, str(verdict)
    return operator_names(read_tflite(compiled))


def delay_line(model, data):
    first, second = model.read("a"), model.read("b")
    model.assign("a", data)
    model.assign("b", first)
    return [model.operator("ADD", [first, second], scale=0.2), second]


def turned_in_place(model, data):
    old = model.read("a")
    model.assign("a", model.operator("REVERSE_V2", [model.read("b"), [1]]))
    model.assign("b", model.operator("SUB", [old, data]))
    return [model.operator("MAXIMUM", [model.read("a"), old])]


def read_by_the_cpu(model, data):
    old = model.read("a")
    model.assign("a", model.operator("ADD", [data, model.read("b")]))
    return [model.operator("L2_NORMALIZATION", [old], scale=1 / 128, zero_point=0)]


@pytest.mark.parametrize("body", [delay_line, turned_in_place, read_by_the_cpu])
def test_each_inference_sees_what_the_last_one_assigned(body):
    names = names_when_exact(stateful_model(body, a=-5, b=17))
    assert set(names) - {"L2_NORMALIZATION", "RESHAPE"} == {"ethos-u"}


def test_first_values_that_the_runtime_cannot_fill_in_leave_it_the_variables():
    assert "READ_VARIABLE" in names_when_exact(stateful_model(delay_line, a=-5, b=np.arange(8)))


def test_a_streaming_wake_word_model_is_one_operator():
    assert names_when_exact(shared_model("awkward/resource_variables_okay_nabu").read_bytes()) == ["ethos-u"]
