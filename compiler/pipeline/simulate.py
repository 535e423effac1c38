"""Runs and checks a compiled model, on the machine of the family that it was compiled for."""

from __future__ import annotations

import numpy as np

from compiler.npu.family import family_of
from compiler.simulator.comparison.verdict import Verdict
from compiler.simulator.faults import NoReferenceError
from compiler.simulator.memory import Array, ByteState, Tensors
from compiler.simulator.runtime import Runtime
from compiler.simulator.verify import verify


class CompiledModel(Runtime):
    def __init__(self, compiled: bytes) -> None:
        super().__init__(compiled, lambda accelerator: family_of(accelerator).execution)

    def written_bytes(self, tensor: int) -> int:
        """How far into a tensor of the main subgraph the last inference wrote."""
        written = np.flatnonzero(self._memory.states[self._layout.tensors[0, tensor].span] != ByteState.NEVER_WRITTEN)
        return int(written[-1]) + 1 if written.size else 0


def run_compiled(compiled: bytes, inputs: Tensors) -> list[Array]:
    """One inference from a fresh state. Raises `SimulationError` for any fault."""
    model = CompiledModel(compiled)
    outputs = model.run(inputs)
    if model.gap:
        raise NoReferenceError(model.gap)
    return outputs


def verify_compiled(
    compiled: bytes, original: bytes | None = None, seed: int = 0, input_count: int | None = None
) -> Verdict:
    """Against the rules of the hardware, and against the reference kernels on the original if there is one."""
    return verify(CompiledModel(compiled), original, seed, input_count)
