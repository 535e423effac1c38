"""Looks behind a layer's clamp, where a channel that is nearly always clamped would hide its weights."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

import numpy as np

from compiler.formats.tflite.model import ABSENT, Subgraph
from compiler.simulator.kernels.call import Operand
from compiler.simulator.kernels.catalogue import unclamped_result
from compiler.simulator.memory import Array

_REACH = 1 << 20  # far beyond any clamp, and short of where 32-bit arithmetic ends


def unclamped_pairs(
    source: Subgraph, simulated: Mapping[int, Array], results: Mapping[int, Array], operands: Mapping[int, Array]
) -> Iterator[tuple[int, Array, Array]]:
    """A tensor, what the program had before it clamped it, and what it should have had.

    `results` are the reference's, and `operands` is what its operators read. The clamped value is right too, since a
    program may clamp in an earlier operation.
    """
    for operator in source.operators:
        index = operator.outputs[0] if operator.outputs else ABSENT
        if index not in simulated or index not in results:
            continue
        is_known = all(at == ABSENT or at in operands or source.tensors[at].data is not None for at in operator.inputs)
        if is_known and (wanted := unclamped_result(source, operator, operands)) is not None:
            clamped = Operand(source.tensors[index], results[index])
            actual = np.clip(simulated[index] + clamped.zero_point, -_REACH, _REACH)
            wanted = np.clip(wanted.reshape(actual.shape), -_REACH, _REACH)
            yield index, actual, np.where(actual == clamped.values, actual, wanted)
