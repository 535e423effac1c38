"""The part of an original model that a compiled one was made from, and the tensors that both have."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence

from compiler.formats.tflite.compiled import is_compiled
from compiler.formats.tflite.float_edges import without_float_edges
from compiler.formats.tflite.layer_map import structure_digest
from compiler.formats.tflite.model import Subgraph, Tensor, TfliteModel
from compiler.simulator.excerpts import cut_model
from compiler.support.errors import InputError


def counterpart(original: TfliteModel, compiled: Subgraph, source_digest: int | None) -> TfliteModel:
    """The original, cut to the compiled model's inputs and outputs where it goes further, as with float edges."""
    if is_compiled(original):
        raise InputError("the original is itself compiled for an Ethos-U; give the model that it was made from")
    for model in (original, without_float_edges(original)):
        if structure_digest(model.main) == source_digest and _ends(model.main) == _ends(compiled):
            return model
    inputs = _same_ends(compiled, compiled.inputs, original.main, original.main.inputs)
    outputs = _same_ends(compiled, compiled.outputs, original.main, original.main.outputs)
    if (inputs, outputs) == (original.main.inputs, original.main.outputs):
        return original
    return cut_model(original, inputs, outputs)


def shared_tensors(compiled: Subgraph, source: Subgraph) -> dict[int, int]:
    """From the compiled model's index to the source's, for each tensor that is the same and has no twin in either."""
    ours, theirs = _by_description(compiled.tensors), _by_description(source.tensors)
    return {index: theirs[description] for description, index in ours.items() if description in theirs}


def _by_description(tensors: Sequence[Tensor]) -> dict[object, int]:
    descriptions = [(tensor.name, tensor.shape, tensor.type, tensor.quantization) for tensor in tensors]
    counts = Counter(descriptions)
    return {description: index for index, description in enumerate(descriptions) if counts[description] == 1}


def _ends(subgraph: Subgraph) -> list[list[object]]:
    sides = (subgraph.inputs, subgraph.outputs)
    return [[(subgraph.tensors[index].type, subgraph.tensors[index].size_bytes) for index in side] for side in sides]


def _same_ends(compiled: Subgraph, wanted: Sequence[int], original: Subgraph, ends: Sequence[int]) -> tuple[int, ...]:
    """By name if that is unambiguous, and otherwise by position."""
    found = []
    for position, index in enumerate(wanted):
        tensor = compiled.tensors[index]
        alike = [
            candidate
            for candidate, other in enumerate(original.tensors)
            if (other.type, other.size_bytes) == (tensor.type, tensor.size_bytes)
        ]
        named = [candidate for candidate in alike if original.tensors[candidate].name == tensor.name]
        if len(named) == 1:
            found.append(named[0])
        elif len(wanted) == len(ends) and ends[position] in alike:
            found.append(ends[position])
        else:
            description = f"{tensor.name!r}, {tensor.type.name.lower()}{list(tensor.shape)}"
            raise InputError(f"the two models do not belong together: the original has no tensor like {description}")
    return tuple(found)
