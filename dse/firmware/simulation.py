"""Checks and times one compiled model."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

from compiler.formats.tflite.compiled import npu_operators
from compiler.formats.tflite.model import TfliteModel
from compiler.formats.tflite.reader import read_tflite
from compiler.formats.tosa.reader import is_tosa
from compiler.pipeline.compiled import Needs, needs_of
from compiler.pipeline.replay import replay_compiled
from compiler.pipeline.simulate import verify_compiled
from compiler.simulator.comparison.verdict import Verdict
from compiler.simulator.faults import FaultKind
from compiler.simulator.measurement import Timing
from compiler.support.errors import InputError, blamed_on
from compiler.support.text import read_bytes
from compiler.target.hardware import MemoryMode
from compiler.target.resolve import Target
from dse.designs.cpu_cost import CpuCost, cpu_cost
from dse.engine.models import MAX_MODEL_BYTES


@dataclass(frozen=True, slots=True)
class CompiledFile:
    path: Path
    data: bytes
    model: TfliteModel
    accelerator: str


@dataclass(frozen=True, slots=True, kw_only=True)
class Simulation:
    workload: str
    target: Target
    verdict: Verdict
    needs: Needs
    cpu: CpuCost
    timing: Timing | None  # none after a fault, unless it is only a block dependency

    @property
    def latency_ms(self) -> float | None:
        if self.timing is None:
            return None
        cycles = self.timing.cycles + self.target.platform.overhead_cycles
        return (cycles / self.target.clock_hz + self.cpu.seconds) * 1e3


def read_compiled(path: Path) -> CompiledFile:
    data = read_bytes(path, MAX_MODEL_BYTES)
    model = read_tflite(data, path)
    with blamed_on(path):
        islands = npu_operators(model)
    if not islands:
        raise InputError("has no ethos-u operator; compile it first, with `ethosu-dse compile`", path)
    return CompiledFile(path, data, model, islands[0].accelerator.name)


def simulate_file(compiled: CompiledFile, original_path: Path | None, target: Target, seed: int) -> Simulation:
    original = None
    if original_path is not None:
        original = read_bytes(original_path, MAX_MODEL_BYTES)
        if not is_tosa(original):
            read_tflite(original, original_path)  # so that a damaged file is named rightly
    try:
        needs = needs_of(compiled.model, len(compiled.data))
        _check_target(compiled, needs, target)
        verdict = verify_compiled(compiled.data, original, seed)
        runs = all(fault.kind is FaultKind.BLOCK_DEPENDENCY for fault in verdict.faults)
        timing = replay_compiled(compiled.data, target.hardware) if runs else None
    except InputError as error:
        raise InputError(error.cause, error.path or compiled.path) from None
    cpu = cpu_cost(needs.cpu_operators, target.hardware, target.clock_hz)
    return Simulation(workload=compiled.path.stem, target=target, verdict=verdict, needs=needs, cpu=cpu, timing=timing)


def _check_target(compiled: CompiledFile, needs: Needs, target: Target) -> None:
    if target.accelerator.name != compiled.accelerator:
        raise InputError(f"the model is compiled for {compiled.accelerator}, not for {target.accelerator.name}")
    if needs.footprint.cache_bytes and target.platform.mode is not MemoryMode.DEDICATED_SRAM:
        raise InputError(
            f"the model is compiled for a dedicated SRAM, which {target.memory_mode} lacks; "
            "give the --memory-mode that it was compiled with"
        )
