"""Checks and times one compiled model."""

from __future__ import annotations

import os
from pathlib import Path

from compiler.pipeline.compiled import Needs
from compiler.pipeline.deployed import Deployed, check_original, open_deployed
from compiler.pipeline.replay import replay
from compiler.simulator.comparison.verdict import Verdict
from compiler.simulator.faults import FaultKind
from compiler.simulator.measurement import Timing
from compiler.support.errors import InputError, blamed_on
from compiler.support.quick_classes import dataclass
from compiler.support.text import read_bytes
from compiler.target.catalogue import ARM_FILE
from compiler.target.hardware import MemoryMode
from compiler.target.resolve import Target
from dse.designs.cpu_cost import CpuCost, cpu_cost
from dse.engine.models import MAX_MODEL_BYTES


@dataclass(frozen=True, slots=True)
class CompiledFile:
    path: Path
    content: Deployed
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
    with blamed_on(path):
        content = open_deployed(data, path.name)
        accelerators = sorted({accelerator.name for accelerator, _ in content.streams})
    if not accelerators:
        raise InputError("has no ethos-u operator; compile it first, with `ethosu-dse compile`", path)
    if len(accelerators) > 1:
        raise InputError(f"is compiled for several NPUs: {' and '.join(accelerators)}", path)
    return CompiledFile(path, content, accelerators[0])


def recorded_config(compiled: CompiledFile) -> list[Path]:
    """The vela.ini that the file was compiled with, unless it is Arm's. It is looked for beside the file too."""
    written = compiled.content.flags.get("--config", ARM_FILE).replace("\\", "/")
    if written.casefold().endswith(ARM_FILE.casefold()):
        return []
    for path in (Path(written), compiled.path.parent / Path(written).name):
        if path.suffix.casefold() == ".ini" and os.path.isfile(path):  # noqa: PTH113, which raises for a long name
            return [path]
    raise InputError(f"was compiled with {written!r}, which is not here; give it as --config", compiled.path)


def simulate_file(compiled: CompiledFile, original_path: Path | None, target: Target, seed: int) -> Simulation:
    original = None
    if original_path is not None:
        original = read_bytes(original_path, MAX_MODEL_BYTES)
        with blamed_on(original_path):
            check_original(original)
    try:
        needs = compiled.content.needs
        _check_target(compiled, needs, target)
        verdict = compiled.content.verify(original, seed)
        runs = all(fault.kind is FaultKind.BLOCK_DEPENDENCY for fault in verdict.faults)
        streams = [words for _, words in compiled.content.streams]
        timing = replay(streams, compiled.content.placed_on(target.hardware)) if runs else None
    except InputError as error:
        raise InputError(error.cause, error.path or compiled.path) from None
    cpu = cpu_cost(needs.cpu_operators + needs.copying, target.hardware, target.clock_hz)
    return Simulation(workload=compiled.path.stem, target=target, verdict=verdict, needs=needs, cpu=cpu, timing=timing)


def _check_target(compiled: CompiledFile, needs: Needs, target: Target) -> None:
    if target.accelerator.name != compiled.accelerator:
        raise InputError(f"the model is compiled for {compiled.accelerator}, not for {target.accelerator.name}")
    if needs.footprint.cache_bytes and target.platform.mode is not MemoryMode.DEDICATED_SRAM:
        raise InputError(
            f"the model is compiled for a dedicated SRAM, which {target.memory_mode} lacks; "
            "give the --memory-mode that it was compiled with"
        )
