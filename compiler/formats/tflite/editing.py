"""Dropping tensors from a model's main subgraph, which renumbers the rest."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from compiler.formats.tflite.model import ABSENT, Signature, Subgraph, TfliteModel
from compiler.support.quick_classes import replace


def used_tensors(subgraph: Subgraph) -> set[int]:
    used = {*subgraph.inputs, *subgraph.outputs}
    for operator in subgraph.operators:
        used.update(operator.inputs, operator.outputs, operator.intermediates)
    return used - {ABSENT}


def keep_tensors(model: TfliteModel, kept: Sequence[int]) -> TfliteModel:
    """Tensor `kept[n]` becomes tensor n. All used tensors must be among them."""
    numbers = {old: new for new, old in enumerate(kept)} | {ABSENT: ABSENT}

    def renumber(indices: Iterable[int]) -> tuple[int, ...]:
        return tuple(numbers[index] for index in indices)

    def renumber_signature(signature: Signature) -> Signature:
        inputs, outputs = (
            tuple((name, numbers[index]) for name, index in entries if index in numbers)
            for entries in (signature.inputs, signature.outputs)
        )
        return replace(signature, inputs=inputs, outputs=outputs) if signature.subgraph == 0 else signature

    main = model.main
    operators = tuple(
        replace(op, inputs=renumber(op.inputs), outputs=renumber(op.outputs), intermediates=renumber(op.intermediates))
        for op in main.operators
    )
    tensors = tuple(main.tensors[index] for index in kept)
    main = Subgraph(tensors, operators, renumber(main.inputs), renumber(main.outputs), main.name)
    signatures = tuple(map(renumber_signature, model.signatures))
    return replace(model, subgraphs=(main, *model.subgraphs[1:]), signatures=signatures)
