"""Runs and checks a compiled model, on the machine of the family that it was compiled for."""

from __future__ import annotations

import numpy as np

from compiler.formats.tflite.calls import entry_points, with_main
from compiler.formats.tflite.compiled import npu_operators
from compiler.formats.tflite.shapes.fixing import read_source
from compiler.formats.tflite.writer import write_tflite
from compiler.formats.tosa.reader import is_tosa
from compiler.npu.family import family_of
from compiler.simulator.comparison.verdict import Verdict, verdict_of_entry_points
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
    simulated = CompiledModel(compiled)
    verdict, model = verify(simulated, original, seed, input_count), simulated.model
    for number in sorted(set(entry_points(model)[1:]) & {each.subgraph for each in npu_operators(model)}):
        source = None if original is None or is_tosa(original) else read_source(original)
        own_original = write_tflite(with_main(source, number)) if source and number < len(source.subgraphs) else None
        own = verify(CompiledModel(write_tflite(with_main(model, number))), own_original, seed, input_count)
        verdict = verdict_of_entry_points(verdict, own, number)
    return verdict
