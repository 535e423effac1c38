"""Runs a model one operator at a time: control flow and variables here, all else on the reference kernels."""

from __future__ import annotations

import zlib
from collections import defaultdict
from typing import TypeAlias

import numpy as np

from compiler.formats.tflite.model import ABSENT, Operator, Tensor, TensorType, TfliteModel
from compiler.simulator.excerpts import excerpt
from compiler.simulator.faults import NoReferenceError
from compiler.simulator.kernels.catalogue import run_own_kernel
from compiler.simulator.kernels.litert import run_on_litert
from compiler.simulator.memory import Array, Tensors
from compiler.support.errors import InputError
from compiler.support.quick_classes import replace

Place: TypeAlias = tuple[int, int]  # a subgraph, and the index of a tensor or an operator in it

_OWNS_ITS_VARIABLES = ("SVDF", "LSTM", "RNN", "CUSTOM")  # the ends of the operators' names
_RESOURCE_OPERANDS = {"VAR_HANDLE": (0, 1), "READ_VARIABLE": (1, 1), "ASSIGN_VARIABLE": (2, 0)}
_MOST_ITERATIONS = 100_000
_MOST_NESTED_CALLS = 64


def initial_value(tensor: Tensor) -> Array:
    """What TensorFlow Lite Micro resets a variable to."""
    zero_points = tensor.quantization.zero_points if tensor.quantization and tensor.type is TensorType.INT8 else ()
    return np.full(tensor.shape, zero_points[0] if zero_points else 0, dtype=tensor.type.dtype or np.int32)


def checked_inputs(model: TfliteModel, inputs: Tensors) -> list[Array]:
    tensors = [model.main.tensors[index] for index in model.main.inputs]
    if len(inputs) != len(tensors):
        raise InputError(f"the model has {len(tensors)} inputs, and {len(inputs)} were given")
    for tensor, values in zip(tensors, inputs, strict=True):
        if values.dtype != tensor.type.dtype or values.nbytes != tensor.size_bytes:
            wanted = f"{tensor.type.name.lower()}{list(tensor.shape)}"
            raise InputError(f"input {tensor.name!r} is {wanted}, not {values.dtype}{list(values.shape)}")
    return [values.copy().reshape(tensor.shape) for tensor, values in zip(tensors, inputs, strict=True)]


class Interpreter:
    """Keeps the model's state from one inference to the next."""

    def __init__(self, model: TfliteModel) -> None:
        self.model = model
        self.gap: str | None = None  # why an operator could not be run, after which the outputs are not the model's
        self.is_lost = False  # the values are not even fit to compare
        self.trace: dict[int, Array] = {}  # the main subgraph's results in the last inference, in order, until lost
        self.substitutes: dict[int, Array] = {}  # take the place of those results, once they are in the trace
        self._values: dict[Place, Array] = {}
        self._handles: dict[Place, tuple[object, ...]] = {}
        self._resources: dict[tuple[object, ...], Array] = {}
        self._histories: defaultdict[Place, list[Tensors]] = defaultdict(list)
        self._initialised: set[int] = set()
        self._nested_calls = 0

    def run(self, inputs: Tensors) -> list[Array]:
        self.trace = {}
        return self._call(0, checked_inputs(self.model, inputs), "the caller")

    def _tensor(self, place: Place) -> Tensor:
        return self.model.subgraphs[place[0]].tensors[place[1]]

    def _read(self, place: Place, reader: str) -> Array:
        if place in self._values:
            return self._values[place]
        tensor = self._tensor(place)
        if tensor.data is not None:
            return tensor.array()
        if tensor.is_variable or not tensor.size_bytes:
            return initial_value(tensor)
        raise InputError(f"{reader} reads tensor {tensor.name!r}, which nothing has produced")

    def _write(self, place: Place, values: Array) -> None:
        self._values[place] = values

    def _is_whole(self, place: Place) -> bool:
        return True

    def _call(self, number: int, inputs: Tensors, caller: str) -> list[Array]:
        if not 0 <= number < len(self.model.subgraphs) or len(inputs) != len(self.model.subgraphs[number].inputs):
            raise InputError(f"{caller} calls subgraph {number}, which is missing or has other inputs")
        if self._nested_calls >= _MOST_NESTED_CALLS:
            raise InputError(f"subgraph {number} calls itself")
        subgraph = self.model.subgraphs[number]
        for index, values in zip(subgraph.inputs, inputs, strict=True):
            self._write((number, index), values)
        last_reader = {
            index: position for position, operator in enumerate(subgraph.operators) for index in operator.inputs
        }
        self._nested_calls += 1
        for position, operator in enumerate(subgraph.operators):
            self._run_operator((number, position), operator)
            if number == 0 and not self.is_lost:
                whole = [index for index in operator.outputs if self._is_whole((0, index))]
                self.trace |= {index: self._values[0, index] for index in whole}
                self._values |= {(0, index): self.substitutes[index] for index in whole if index in self.substitutes}
            for index in set(operator.inputs) - {ABSENT, *subgraph.outputs}:
                if last_reader[index] == position and not subgraph.tensors[index].is_variable:
                    self._values.pop((number, index), None)
        self._nested_calls -= 1
        return [self._read((number, index), caller) for index in subgraph.outputs]

    def _run_operator(self, place: Place, operator: Operator) -> None:
        number, title = place[0], f"operator {operator_label(place)} ({operator.custom_code or operator.name})"
        operands = {
            index: self._read((number, index), title)
            for index in operator.inputs
            if index != ABSENT and self._tensor((number, index)).data is None
        }
        if operator.name in _RESOURCE_OPERANDS:
            results = self._use_resource(number, operator, title)
        elif operator.name in ("CALL_ONCE", "IF", "WHILE"):
            results = self._control(operator, [self._read((number, index), title) for index in operator.inputs], title)
        else:
            results = self._run_kernel(place, operator, operands, title)
        if len(results) != len(operator.outputs):
            raise InputError(f"{title} has {len(operator.outputs)} outputs, and gives {len(results)} results")
        for index, values in zip(operator.outputs, results, strict=True):
            self._write((number, index), values)

    def _use_resource(self, number: int, operator: Operator, title: str) -> list[Array]:
        if (len(operator.inputs), len(operator.outputs)) != _RESOURCE_OPERANDS[operator.name]:
            raise InputError(f"{title} has {len(operator.inputs)} inputs and {len(operator.outputs)} outputs")
        outputs = [initial_value(self._tensor((number, index))) for index in operator.outputs]
        if operator.name == "VAR_HANDLE":
            self._handles[number, operator.outputs[0]] = tuple(
                value or "" for value in operator.option_values().values()
            )
            return outputs
        handle = self._handles.get((number, operator.inputs[0]))
        if handle is None:
            self.gap, self.is_lost = self.gap or f"{title} is handed its variable by another subgraph", True
        elif operator.name == "ASSIGN_VARIABLE":
            self._resources[handle] = self._read((number, operator.inputs[1]), title)
        elif handle in self._resources:
            return [self._resources[handle]]
        return outputs

    def _control(self, operator: Operator, inputs: list[Array], title: str) -> list[Array]:
        """Where the values are unknown, each branch is taken once, so that all of it is checked."""
        options = operator.option_values()
        if operator.name == "CALL_ONCE":
            if options["init_subgraph_index"] not in self._initialised:
                self._initialised.add(options["init_subgraph_index"])
                self._call(options["init_subgraph_index"], [], title)
            return []
        if not inputs:
            raise InputError(f"{title} has no input")
        if operator.name == "IF":
            if self.gap:
                self._call(options["then_subgraph_index"], inputs[1:], title)
            branch = "then_subgraph_index" if inputs[0].all() and not self.gap else "else_subgraph_index"
            return self._call(options[branch], inputs[1:], title)
        for _ in range(_MOST_ITERATIONS):
            condition = self._call(options["cond_subgraph_index"], inputs, title)
            if len(condition) != 1:
                raise InputError(f"the condition of {title} has {len(condition)} outputs")
            if not condition[0].all() and not self.gap:
                return inputs
            inputs = self._call(options["body_subgraph_index"], inputs, title)
            if self.gap:
                return inputs
        raise InputError(f"{title} is still looping after {_MOST_ITERATIONS} turns")

    def _run_kernel(self, place: Place, operator: Operator, operands: dict[int, Array], title: str) -> list[Array]:
        outputs = [self._tensor((place[0], index)) for index in operator.outputs]
        if not self.is_lost:
            try:
                return self._kernel_results(place, operator, operands)
            except NoReferenceError as error:
                self.gap = self.gap or f"no reference kernel runs {title}" + f": {error}" * (not operator.is_custom)
            if operator.is_custom:
                return _stand_ins(outputs, list(operands.values()))
            self.is_lost = True
        return [initial_value(tensor) for tensor in outputs]

    def _kernel_results(self, place: Place, operator: Operator, operands: dict[int, Array]) -> list[Array]:
        subgraph = self.model.subgraphs[place[0]]
        if written := run_own_kernel(subgraph, operator, operands):
            result = written.pop(operator.outputs[0])
            for index, state in written.items():
                self._write((place[0], index), state)
            return [result]
        if operator.name == "TRANSPOSE_CONV" and operator.outputs and operands.keys() & operator.inputs[:1]:
            # Micro takes the output's shape from the file, and ignores the operand that states it.
            operands = operands | {operator.inputs[0]: np.array(subgraph.tensors[operator.outputs[0]].shape, np.int32)}
        private = operator.name.endswith(_OWNS_ITS_VARIABLES)
        fed = {i: values for i, values in operands.items() if not (private and subgraph.tensors[i].is_variable)}
        # Each run starts a fresh kernel, so one with state is taken through its earlier inputs again.
        history = self._histories[place] if private else []
        history.append(list(fed.values()))
        alone = excerpt(subgraph, [operator], list(fed), operator.outputs)
        tensors = list(alone.tensors)
        for index, values in zip(alone.inputs, fed.values(), strict=True):
            tensors[index] = replace(tensors[index], shape=values.shape, shape_signature=(), is_variable=False)
        results = run_on_litert(TfliteModel((replace(alone, tensors=tuple(tensors)),)), history)
        if [values.nbytes for values in results] != [tensors[index].size_bytes for index in alone.outputs]:
            raise NoReferenceError("its result does not have the shape that the file states")
        return results


def operator_label(place: Place) -> str:
    return f"{place[1]} of subgraph {place[0]}" if place[0] else str(place[1])


def _stand_ins(outputs: list[Tensor], operands: Tensors) -> list[Array]:
    """Results for a custom operator that depend on its operands alone.

    It is on the CPU in the original and in the compiled model, so the layers after it can still be compared.
    """
    generator = np.random.default_rng([zlib.crc32(values.tobytes()) for values in operands])
    return [np.asarray(generator.integers(1, 128, tensor.shape), tensor.type.dtype or np.int32) for tensor in outputs]
