"""Finds the logits in a program that has no layer map, such as Vela's.

An integer softmax starts by taking each row's largest value from the row, into 32 bits. What that subtraction reads is
the logits.
"""

from __future__ import annotations

import math
from collections import defaultdict

import numpy as np

from compiler.formats.tflite.model import Subgraph
from compiler.simulator.execution.launches import Executed, Kind, Launch
from compiler.simulator.memory import Array


def logit_tensors(subgraph: Subgraph) -> list[int]:
    return [index for operator in subgraph.operators if operator.name == "SOFTMAX" for index in operator.inputs[:1]]


class LogitRecorder:
    """For one inference."""

    def __init__(self, source: Subgraph) -> None:
        self._source = source
        self._stripes: defaultdict[tuple[np.dtype | None, int], list[Array]] = defaultdict(list)  # by type and classes
        self._has_pooled = False

    def __call__(self, operation: Launch, executed: Executed) -> None:
        ifm, ofm = executed.ifm, executed.ofm
        self._has_pooled |= operation.kind is Kind.MAX_POOL
        is_per_row = operation.ifm2 is not None and operation.ifm2.shape == (*ifm.shape[:2], 1)
        if self._has_pooled and operation.subtracts and is_per_row and ifm.itemsize < ofm.itemsize == 4:
            self._stripes[ifm.dtype, ifm.shape[2]].append(ifm.ravel())

    def layers(self) -> dict[int, Array]:
        """By tensor of the source. Two softmaxes of one type and width cannot be told apart, and are left out."""
        alike = defaultdict(list)
        for index in logit_tensors(self._source):
            tensor = self._source.tensors[index]
            alike[tensor.type.dtype, math.prod(tensor.shape[-1:])].append(index)
        found = {}
        for kind, (index, *others) in alike.items():
            shape, stripes = self._source.tensors[index].shape, self._stripes[kind]
            if stripes and not others and sum(map(len, stripes)) == math.prod(shape):
                found[index] = np.concatenate(stripes).reshape(shape)
        return found
