"""Seeded int8 weights, distributed as trained ones are."""

from __future__ import annotations

import math

import numpy as np
from numpy.typing import NDArray


class WeightSource:
    """Draws only raw bits: NumPy promises to keep those the same in every release, and not its distributions."""

    def __init__(self, seed: int) -> None:
        self._generator = np.random.PCG64(seed)

    def uniform(self, *shape: int) -> NDArray[np.int8]:
        count = math.prod(shape)
        words = self._generator.random_raw(count // 8 + 1).astype("<u8", copy=False)
        return words.view(np.int8)[:count].reshape(shape)

    def filters(self, channels: int, taps: int, *, per_channel: bool, sparsity: float) -> NDArray[np.int8]:
        """As a converter does, this scales the largest weight of each channel, or of the tensor, to 127."""
        values = self._bell(channels, taps)
        # Trained weights have heavier tails than a bell curve, and far heavier when all channels share one scale.
        if per_channel:
            values *= self.uniform(channels, taps) + np.float32(384)
        else:
            values *= self._bell(channels, taps)
            values *= np.abs(self._bell(channels, 1)) + np.float32(64)
        magnitudes = np.abs(values)
        if pruned := int(sparsity * values.size):
            values[magnitudes < np.partition(magnitudes, pruned, axis=None)[pruned]] = 0
        values *= np.float32(127) / np.maximum(magnitudes.max(axis=1 if per_channel else None, keepdims=True), 1)
        return np.rint(values, out=values).astype(np.int8)

    def _bell(self, *shape: int) -> NDArray[np.float32]:
        total = self.uniform(4, *shape).sum(axis=0, dtype=np.int16)
        return np.asarray(total + 2, np.float32)


def two_of_four(weights: NDArray[np.int8]) -> NDArray[np.int8]:
    """Keeps the two largest of each four neighbours in a row, and the earlier of equals."""
    rows, depth = weights.shape
    fours = np.pad(weights, [(0, 0), (0, -depth % 4)]).reshape(-1, 4)
    np.put_along_axis(fours, np.argsort(-np.abs(fours), axis=1, kind="stable")[:, 2:], 0, axis=1)
    return fours.reshape(rows, -1)[:, :depth]
