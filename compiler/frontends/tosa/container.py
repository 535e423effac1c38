"""A `.tosa` file as a container. TOSA has no runtime of its own, so it is deployed with TensorFlow Lite Micro."""

from __future__ import annotations

from collections.abc import Mapping

from compiler.formats.tflite import model as tflite
from compiler.formats.tosa.model import TosaTensor
from compiler.formats.tosa.outline import outline
from compiler.formats.tosa.reader import read_tosa
from compiler.frontends.container import Allocate, Packaging, Part
from compiler.frontends.source_operator import SourceOperator
from compiler.frontends.tflite.packaging import MicroPackaging
from compiler.frontends.tosa.graph import TosaGraph, checked_graph
from compiler.frontends.tosa.importer import import_tosa
from compiler.frontends.tosa.operators import tosa_operators
from compiler.ir.graph import Graph
from compiler.ir.tensors import DType
from compiler.lowering.family import LoweringFamily
from compiler.lowering.lower import Lowered
from compiler.support.quick_classes import dataclass
from compiler.target.hardware import Hardware


@dataclass(frozen=True, eq=False)
class TosaContainer:
    tosa: TosaGraph

    def graph(self, family: LoweringFamily) -> Graph:
        return import_tosa(self.tosa, family)

    def operators(self, lowered: Lowered) -> tuple[SourceOperator, ...]:
        return tosa_operators(self.tosa)

    def has_products(self) -> bool:
        return any(node.name == "MATMUL" for node in self.tosa.nodes)

    def parts(self) -> tuple[Part, ...]:
        return ()

    def with_parts(self, files: Mapping[int, bytes]) -> TosaContainer:
        return self

    def without_float_edges(self) -> TosaContainer:
        return self

    def packaging(self, lowered: Lowered, hardware: Hardware, allocate: Allocate) -> Packaging:
        return MicroPackaging(_interface(self.tosa, lowered.source), lowered, hardware, allocate)


def open_tosa(data: bytes) -> TosaContainer:
    return TosaContainer(checked_graph(read_tosa(data)))


def _interface(tosa: TosaGraph, graph: Graph) -> tflite.TfliteModel:
    """The edges have the signs that TOSA keeps in its operators."""
    unsigned = {tensor for tensor, read in zip(tosa.inputs, graph.inputs, strict=True) if read.dtype is DType.UINT8}
    unsigned |= {node.output for node in tosa.nodes if node.parameters.get("output_unsigned")}

    def describe(tensor: TosaTensor) -> tflite.Tensor:
        sign = "U" if tensor in unsigned else ""
        return tflite.Tensor(tensor.name, tensor.shape, tflite.TensorType[sign + tensor.type.name])

    inputs, outputs = (list(map(describe, side)) for side in (tosa.inputs, tosa.outputs))
    return tflite.TfliteModel((outline(inputs, outputs, tosa.operators),))
