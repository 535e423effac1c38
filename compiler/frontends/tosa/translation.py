"""What a rule works with while it turns one TOSA operator, and those that fuse into it, into IR."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from compiler.formats.tosa.model import TosaTensor, TosaType
from compiler.frontends.tosa.curves import Curves
from compiler.frontends.tosa.nodes import Node
from compiler.frontends.tosa.ranges import Ranges
from compiler.ir import graph as ir
from compiler.ir.builder import Builder, whole_range
from compiler.ir.operators import Opaque, Operator
from compiler.ir.passes import Rounding, Scale, Weights
from compiler.ir.scaled import Requantisation
from compiler.ir.tensors import Dims, DType, Quantization, Tensor
from compiler.lowering.family import LoweringFamily
from compiler.lowering.rule import RefusalError, expand
from compiler.support.arithmetic import IntArray

DTYPES = {
    TosaType.BOOL: DType.INT8,
    TosaType.INT8: DType.INT8,
    TosaType.INT16: DType.INT16,
    TosaType.INT32: DType.INT32,
}


class OutputStage(NamedTuple):
    """A RESCALE, as what the NPU does last to a wide result. The default leaves the result as it is."""

    dtype: DType = DType.INT32
    multipliers: Sequence[int] = (1,)  # one, or one for each channel
    shifts: Sequence[int] = (0,)
    rounding: Rounding = Rounding.NATURAL
    zero_point: int = 0

    @property
    def scale(self) -> Scale | None:
        """None if the channels differ."""
        scales = set(map(Scale, self.multipliers, self.shifts))
        return scales.pop() if len(scales) == 1 else None

    @property
    def settings(self) -> dict[str, Any]:
        """For `Builder.compute`."""
        return {"rounding": self.rounding, "output_zero_point": self.zero_point}

    def requantisation(self, *input_zero_points: int) -> Requantisation:
        activation = whole_range(self.dtype.element)
        return Requantisation(input_zero_points=input_zero_points, activation=activation, **self.settings)

    def weights(self, values: IntArray, bias: IntArray | int = 0) -> Weights:
        columns = (np.full(len(values), column, np.int64) for column in (bias, self.multipliers, self.shifts))
        return Weights(np.ascontiguousarray(values, np.int16), *columns)


class Analysis:
    """What is known about the whole graph."""

    def __init__(self, nodes: Sequence[Node], outputs: Sequence[TosaTensor]) -> None:
        self.curves = Curves(nodes)
        self.writers = {node.output: node for node in nodes}
        self.ranges = Ranges(self.writers, self.curves)
        self.tensors: dict[TosaTensor, Tensor] = {}
        self.readers: dict[TosaTensor, list[Node]] = defaultdict(list)
        for node in nodes:
            for tensor in dict.fromkeys(node.inputs):
                self.readers[tensor].append(node)
        self._outputs = set(outputs)

    def private_writer(self, tensor: TosaTensor) -> Node | None:
        """The operator that computes a tensor for one reader alone."""
        is_private = len(self.readers[tensor]) == 1 and tensor not in self._outputs and tensor.values is None
        return self.writers.get(tensor) if is_private else None

    def tensor(self, source: TosaTensor) -> Tensor:
        if source not in self.tensors:
            self.tensors[source] = plain_tensor(source)
        return self.tensors[source]


def plain_tensor(source: TosaTensor) -> Tensor:
    """TOSA keeps zero points and scales in its operators, so a tensor stands for its own integers."""
    if source.type not in DTYPES:
        raise RefusalError("the NPU cannot store 48-bit data: one RESCALE must follow at once")
    dtype = DTYPES[source.type]
    data = None if source.values is None else source.values.astype(dtype)
    return Tensor(source.name, source.shape, dtype, Quantization.of(1.0), data)


class Translation:
    def __init__(self, node: Node, analysis: Analysis, family: LoweringFamily) -> None:
        self.analysis = analysis
        self.family = family
        self.curves = analysis.curves
        self.output = analysis.tensor(node.output)
        self.build = Builder(ir.Node(Opaque(node.name), (), (self.output,), node.source, node.name))
        self.operands: set[TosaTensor] = set()

    def read(self, tensor: TosaTensor) -> Tensor:
        """Only what some rule reads is computed. All else has been fused away."""
        self.operands.add(tensor)
        return self.analysis.tensor(tensor)

    def fuse(
        self, op: Operator, operands: Sequence[tuple[TosaTensor, Dims]], dtype: DType, shape: Dims
    ) -> Tensor | None:
        """One operator on these tensors, each in a shape of its own. If the NPU cannot run it, nothing is read."""
        inputs = tuple(Tensor(tensor.name, dims, self.analysis.tensor(tensor).dtype) for tensor, dims in operands)
        try:
            expand(ir.Node(op, inputs, (Tensor(self.output.name, shape, dtype),), 0, ""), self.family.rules)
        except RefusalError:
            return None
        return self.build.add(
            op, [self.build.reshape(self.read(tensor), dims) for tensor, dims in operands], dtype, shape
        )
