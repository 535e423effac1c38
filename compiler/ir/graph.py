"""The source graph: what a model computes, whatever its format."""

from __future__ import annotations

from typing import Generic, TypeAlias, TypeVar

from compiler.ir.operators import Operator
from compiler.ir.tensors import Tensor
from compiler.support.quick_classes import dataclass

Op_co = TypeVar("Op_co", bound=Operator, covariant=True)


@dataclass(frozen=True, slots=True, eq=False)
class Node(Generic[Op_co]):
    op: Op_co
    inputs: tuple[Tensor, ...]
    outputs: tuple[Tensor, ...]
    source: int  # the number of the file's operator that it comes from
    kind: str  # of that operator, as the format spells it
    parameters: tuple[Tensor, ...] = ()  # that operator's other operands, which only its CPU kernel would read
    fused_sources: tuple[int, ...] = ()

    @property
    def input(self) -> Tensor:
        return self.inputs[0]

    @property
    def output(self) -> Tensor:
        return self.outputs[0]

    def with_op(self, op: Operator) -> Node[Operator]:
        return Node(op, self.inputs, self.outputs, self.source, self.kind, self.parameters, self.fused_sources)


Replacement: TypeAlias = list[Node[Operator]]  # in order; they write the outputs of the node that they replace


@dataclass(frozen=True, slots=True, eq=False)
class Graph:
    """Each tensor is an input, a constant, a variable or the output of one node, which comes before its readers."""

    nodes: tuple[Node[Operator], ...]
    inputs: tuple[Tensor, ...]
    outputs: tuple[Tensor, ...]
