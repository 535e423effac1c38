"""Which of a model's operators Vela left on the CPU."""

from __future__ import annotations

from collections.abc import Collection, Sequence

from compiler.formats.tflite.model import TfliteModel
from compiler.frontends.source_operator import SourceOperator
from compiler.support.quick_classes import replace

CPU_REASON = "Vela leaves it on the CPU"


def placed_operators(
    operators: Sequence[SourceOperator], compiled: TfliteModel, with_npu_work: Collection[int]
) -> tuple[SourceOperator, ...]:
    """Each CPU operator of the compiled file is taken for the source operator of its kind that is most like it."""
    reasons: dict[int, str] = {}
    remaining = [(graph, operator) for graph in compiled.subgraphs for operator in graph.operators]
    for graph, operator in remaining:
        outputs = [graph.tensors[index] for index in operator.outputs]
        name = outputs[0].name if outputs else ""
        kind = operator.kind
        candidates = [source for source in operators if source.kind == kind and source.index not in reasons]
        if candidates:
            likest = min(candidates, key=lambda source: (source.index in with_npu_work, source.name != name))
            reasons[likest.index] = CPU_REASON
    return tuple(replace(source, cpu_reason=reasons.get(source.index)) for source in operators)
