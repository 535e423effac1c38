"""A model file, read once and lowered once."""

from __future__ import annotations

import hashlib
from dataclasses import dataclass, replace
from functools import cached_property

from compiler.formats.tflite.compiled import is_compiled
from compiler.formats.tflite.float_edges import without_float_edges
from compiler.formats.tflite.model import TfliteModel
from compiler.formats.tflite.reader import IDENTIFIER, read_tflite
from compiler.formats.tosa.reader import is_tosa, read_tosa
from compiler.frontends.tflite.importer import import_tflite
from compiler.frontends.tflite.operators import operators_of_other_subgraphs, source_operator
from compiler.frontends.tosa.importer import import_tosa
from compiler.frontends.tosa.operators import tosa_operators
from compiler.frontends.tosa.program import checked_program
from compiler.ir.graph import Graph
from compiler.ir.passes import CpuPass
from compiler.ir.tensors import DType
from compiler.lowering.lower import Lowered, lower
from compiler.pipeline.results import SourceOperator
from compiler.support.errors import InputError, blamed_on


@dataclass(frozen=True, eq=False, kw_only=True)
class Model:
    path: str
    sha256: str
    source: TfliteModel
    graph: Graph
    tosa_operators: tuple[SourceOperator, ...] = ()  # which the graph's nodes do not match one to one

    def without_float_edges(self) -> Model:
        """With quantised inputs and outputs. Operators are numbered afresh, and the hash stays the file's."""
        return self._quantised_at_the_edges

    @cached_property
    def _quantised_at_the_edges(self) -> Model:
        source = without_float_edges(self.source)
        return self if source is self.source else replace(self, source=source, graph=import_tflite(source))

    @cached_property
    def lowered(self) -> Lowered:
        """U55 and U65 have the same operations and limits, so this holds for both."""
        with blamed_on(self.path):
            return lower(self.graph, self.source)

    @cached_property
    def operators(self) -> tuple[SourceOperator, ...]:
        if self.tosa_operators:
            return self.tosa_operators
        reasons = {step.source: step.reason for step in self.lowered.graph.passes if isinstance(step, CpuPass)}
        main = (source_operator(node, reasons.get(node.source)) for node in self.graph.nodes)
        return (*main, *operators_of_other_subgraphs(self.source))


def load_model(data: bytes, path: str, *, must_be_compilable: bool = True) -> Model:
    """`path` only names the file in errors. A model that need not be compilable serves only to show its graph."""
    sha256 = hashlib.sha256(data).hexdigest()
    with blamed_on(path):
        if is_tosa(data) or (path.lower().endswith(".tosa") and data[4:8] != IDENTIFIER):
            program = checked_program(read_tosa(data))
            graph, source = import_tosa(program)
            return Model(path=path, sha256=sha256, source=source, graph=graph, tosa_operators=tosa_operators(program))
        source = read_tflite(data)
        _refuse_compiled(source)
        graph = import_tflite(source)
        if must_be_compilable:
            _refuse_unusable(graph)
    return Model(path=path, sha256=sha256, source=source, graph=graph)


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
