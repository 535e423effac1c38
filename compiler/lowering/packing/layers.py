"""Which tensors of the source model the NPU writes out, and where."""

from __future__ import annotations

from collections.abc import Iterator

from compiler.ir.graph import Graph
from compiler.ir.operators import Reshape
from compiler.ir.passes import NpuPass, Storage
from compiler.ir.primitives import Select
from compiler.ir.tensors import Dims, Tensor
from compiler.lowering.packing.placement import Packed
from compiler.lowering.packing.turning import as_in_the_model
from compiler.lowering.packing.views import View
from compiler.support.quick_classes import dataclass


@dataclass(frozen=True, slots=True)
class Layer:
    """Offset and strides count the tensor's elements, and are those of a storage that is not turned."""

    tensor: int  # its index in the model file
    storage: Storage
    offset: int
    strides: Dims  # empty for a dense one


def written_layers(graph: Graph, packed: Packed) -> Iterator[Layer]:
    """A tensor that is only another view of a layer is left out, and so is one that was fused away.

    So is one that is written transposed, since a layer map gives no stride between an OFM's channels.
    """
    results = [step.ofm for step in packed.graph.passes if isinstance(step, NpuPass)]
    written = {ofm.storage for ofm in results} - {ofm.storage for ofm in results if ofm.channel_stride != 1}
    written -= {ofm.storage for ofm in results if not as_in_the_model(ofm)}
    written -= set(packed.graph.persistent)
    covered: set[Tensor] = set()
    for node in graph.nodes:
        for tensor in node.outputs:
            view = packed.views[tensor]
            is_alias = isinstance(node.op, Reshape | Select) and packed.views[node.input].buffer is view.buffer
            if is_alias and node.input in covered:
                covered.add(tensor)
            elif tensor.index is not None and view.buffer.storage in written:
                covered.add(tensor)
                is_dense = view.strides == View.dense(view.buffer, view.shape).strides
                yield Layer(tensor.index, view.buffer.storage, view.offset, () if is_dense else view.strides)
