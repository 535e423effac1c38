"""A `.tflite` file as a container."""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from contextlib import suppress
from dataclasses import field
from functools import cached_property
from itertools import accumulate

from compiler.formats.tflite.calls import runs_of
from compiler.formats.tflite.compiled import is_compiled
from compiler.formats.tflite.float_edges import without_float_edges
from compiler.formats.tflite.model import TfliteModel
from compiler.formats.tflite.reader import read_tflite
from compiler.formats.tflite.shapes.fixing import read_source
from compiler.frontends.container import Allocate, Packaging, Part
from compiler.frontends.source_operator import SourceOperator
from compiler.frontends.tflite.edits import Edits, with_counters_on_cpu, with_kinds_on_cpu, with_symmetric_weights
from compiler.frontends.tflite.importer import import_tflite
from compiler.frontends.tflite.operators import counted, operators_of_other_subgraphs, source_operator
from compiler.frontends.tflite.packaging import MicroPackaging, file_layout
from compiler.frontends.tflite.subgraphs import alone, start_up_subgraphs, with_subgraphs
from compiler.frontends.tflite.variables import RESOURCE_KINDS, WithState, with_variable_tensors
from compiler.ir.graph import Graph
from compiler.ir.passes import CpuPass
from compiler.ir.tensors import DType
from compiler.lowering.family import LoweringFamily
from compiler.lowering.lower import Lowered
from compiler.lowering.rules.matmul import has_products
from compiler.support.errors import InputError
from compiler.support.quick_classes import dataclass, replace
from compiler.target.hardware import Hardware


@dataclass(frozen=True)
class TfliteContainer:
    model: TfliteModel
    main: Graph = field(compare=False)
    cpu_kinds: frozenset[str] = frozenset()
    compiled_parts: Mapping[int, TfliteModel] = field(default_factory=dict, compare=False)

    def graph(self, family: LoweringFamily) -> Graph:
        return self._with_state.graph if family.holds_resource_variables and self._with_state else self.main

    @cached_property
    def _with_state(self) -> WithState | None:
        return None if self.cpu_kinds & RESOURCE_KINDS else with_variable_tensors(self.model, self.main)

    def _model_of(self, lowered: Lowered) -> TfliteModel:
        return self._with_state.model if self._with_state and lowered.source is self._with_state.graph else self.model

    def operators(self, lowered: Lowered) -> tuple[SourceOperator, ...]:
        reasons = {each.source: each.reason for each in lowered.graph.passes if isinstance(each, CpuPass)}
        main = (source_operator(node, reasons.get(node.source)) for node in self.main.nodes)
        model = self._model_of(lowered)
        return counted(model, (*main, *operators_of_other_subgraphs(model)))

    def has_products(self) -> bool:
        return has_products(self.main)

    def parts(self) -> tuple[Part, ...]:
        """A subgraph stays on the CPU if it has state, runs only at start-up, or has shapes that are not fixed."""
        model, parts = self.model, []
        firsts = accumulate(len(graph.operators) for graph in model.subgraphs)
        runs, at_start_up = runs_of(model).of_subgraph, start_up_subgraphs(model)
        for number, (graph, first_source) in enumerate(zip(model.subgraphs[1:], firsts, strict=False), 1):
            if graph.operators and number not in at_start_up and not any(each.is_variable for each in graph.tensors):
                with suppress(InputError):
                    part = _imported(alone(model, number), self.cpu_kinds)
                    part = replace(part, main=with_counters_on_cpu(part.main, graph))
                    parts.append(Part(number, part, first_source, runs[number]))
        return tuple(parts)

    def with_parts(self, files: Mapping[int, bytes]) -> TfliteContainer:
        return replace(self, compiled_parts={number: read_tflite(data) for number, data in files.items()})

    def without_float_edges(self) -> TfliteContainer:
        model = without_float_edges(self.model)
        return self if model is self.model else _imported(model, self.cpu_kinds)

    def packaging(self, lowered: Lowered, hardware: Hardware, allocate: Allocate) -> Packaging:
        if (key := (lowered, file_layout(hardware), allocate)) not in self._packagings:
            source, parts = with_subgraphs(self._model_of(lowered), self.compiled_parts), self.compiled_parts
            self._packagings[key] = MicroPackaging(
                source, lowered, hardware, allocate, parts=parts, original=self.model
            )
        return self._packagings[key]

    @cached_property
    def _packagings(self) -> dict[Hashable, Packaging]:
        return {}


def open_tflite(data: bytes, *, must_be_compilable: bool = True, edits: Edits | None = None) -> TfliteContainer:
    model = read_source(data)
    _refuse_compiled(model)
    edits = edits or Edits()
    container = _imported(with_symmetric_weights(model) if edits.symmetric_weights else model, edits.cpu_kinds)
    if must_be_compilable:
        _refuse_unusable(container.main)
    return container


def _imported(model: TfliteModel, cpu_kinds: frozenset[str]) -> TfliteContainer:
    return TfliteContainer(model, with_kinds_on_cpu(import_tflite(model), cpu_kinds), cpu_kinds)


def _refuse_compiled(source: TfliteModel) -> None:
    cure = "give the .tflite file that went into that compiler instead"
    if is_compiled(source):
        raise InputError(f"the model is already compiled for an Ethos-U; {cure}")
    if any(operator.custom_code == "edgetpu-custom-op" for operator in source.main.operators):
        raise InputError(f"the model is already compiled for an Edge TPU; {cure}")


def _refuse_unusable(graph: Graph) -> None:
    if not graph.nodes or not graph.outputs:
        raise InputError("the model computes nothing: it has no operator or no output")
    tensors = [tensor for node in graph.nodes for tensor in node.inputs + node.outputs]
    computed = {tensor.dtype for tensor in tensors if not tensor.is_constant}
    if computed & {DType.FLOAT32, DType.FLOAT16} and not computed & {DType.INT8, DType.UINT8, DType.INT16}:
        has_byte_weights = any(tensor.dtype is DType.INT8 for tensor in tensors)
        cause = "only its weights are integers" if has_byte_weights else "it computes in floating point"
        raise InputError(
            f"the model is not quantised: {cause}, and the NPU needs integer activations; convert it again with full "
            "integer quantisation, which takes a representative data set"
        )
