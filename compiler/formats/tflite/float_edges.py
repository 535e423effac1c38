"""A model without the conversions from and to floating point at its edges, which firmware rarely keeps."""

from __future__ import annotations

from collections import Counter

from compiler.formats.tflite.editing import keep_tensors, used_tensors
from compiler.formats.tflite.model import Signature, TensorType, TfliteModel
from compiler.support.quick_classes import replace


def without_float_edges(model: TfliteModel) -> TfliteModel:
    """The quantised tensor behind each conversion takes its place. Gives the same object if there is nothing to drop.

    A conversion stays if anything else needs its floating-point side.
    """
    main = model.main
    readers = Counter(index for operator in main.operators for index in operator.inputs)
    substitutes: dict[int, int] = {}
    kept = []
    for operator in main.operators:
        if operator.name in ("QUANTIZE", "DEQUANTIZE") and len(operator.inputs) == len(operator.outputs) == 1:
            (source,), (result,) = operator.inputs, operator.outputs
            real, whole = (source, result) if operator.name == "QUANTIZE" else (result, source)
            converts = main.tensors[real].type is TensorType.FLOAT32 and "INT" in main.tensors[whole].type.name
            enters = real == source and real in main.inputs and readers[real] == 1 and real not in main.outputs
            leaves = real == result and real in main.outputs and not readers[real] and not main.tensors[whole].data
            if converts and (enters or leaves):
                substitutes[real] = whole
                continue
        kept.append(operator)
    if not substitutes or not kept:
        return model
    inputs, outputs = (tuple(substitutes.get(index, index) for index in side) for side in (main.inputs, main.outputs))
    main = replace(main, operators=tuple(kept), inputs=inputs, outputs=outputs)
    signatures = tuple(_redirected(signature, substitutes) for signature in model.signatures)
    edited = replace(model, subgraphs=(main, *model.subgraphs[1:]), signatures=signatures)
    return keep_tensors(edited, sorted(used_tensors(main)))


def _redirected(signature: Signature, substitutes: dict[int, int]) -> Signature:
    inputs, outputs = (
        tuple((name, substitutes.get(index, index)) for name, index in side)
        for side in (signature.inputs, signature.outputs)
    )
    return replace(signature, inputs=inputs, outputs=outputs) if signature.subgraph == 0 else signature
