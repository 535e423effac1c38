"""The compiler's public interface. What is named here keeps working in every later release; all else is private."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import partial
from os import PathLike

from compiler.pipeline.model import load_model
from compiler.pipeline.provision import runtime_bytes
from compiler.pipeline.staircase import compile_staircase
from compiler.schedule.options import Options
from compiler.support.errors import InputError
from compiler.target.resolve import resolve_target

__all__ = ["CompiledStep", "InputError", "compile_steps"]


@dataclass(frozen=True, kw_only=True)
class CompiledStep:
    """One program of a staircase."""

    sram_bytes: int  # the program's own
    runtime_bytes: int  # what TensorFlow Lite Micro needs on top, in the arena's memory
    cycles: int  # of the NPU; an estimate, from a replay of the command stream
    _export: Callable[[], bytes] = field(repr=False, compare=False)

    def to_tflite(self) -> bytes:
        """The deployable model."""
        return self._export()


def compile_steps(
    model: bytes,
    accelerator: str,
    *,
    system: str | None = None,
    memory_mode: str | None = None,
    config: Iterable[str | PathLike[str]] = (),
) -> tuple[CompiledStep, ...]:
    """The programs of a `.tflite` or `.tosa` file, from the smallest to the fastest. Raises `InputError`."""
    target = resolve_target(accelerator, system, memory_mode, config)
    hardware, limit_bytes = target.hardware, target.most_sram_bytes
    compilation = compile_staircase(load_model(model, "the model"), hardware, Options())
    sizes = [step.footprint.sram_bytes(hardware.mode) for step in compilation.staircase.steps]
    if limit_bytes is not None and min(sizes) > limit_bytes:
        raise InputError(f"needs {min(sizes)} bytes of SRAM, and {target.system} has {limit_bytes}")
    return tuple(
        CompiledStep(
            sram_bytes=step.footprint.without_runtime().sram_bytes(hardware.mode),
            runtime_bytes=runtime_bytes([step.footprint]),
            cycles=step.timing.cycles,
            _export=partial(compilation.export, index),
        )
        for index, step in enumerate(compilation.staircase.steps)
        if limit_bytes is None or sizes[index] <= limit_bytes
    )
