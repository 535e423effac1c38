"""The compiler jobs behind a hardware variant's designs."""

from __future__ import annotations

from functools import lru_cache
from typing import Any

from compiler.formats.executorch.reader import is_pte
from compiler.schedule.options import Options, Store
from compiler.support.quick_classes import replace
from compiler.target.accelerator import BUSES
from compiler.target.hardware import Memory, MemoryMode
from compiler.target.platform import Platform
from dse.engine.backend import Job, ModelFile
from dse.engine.engine import CompilerJob
from dse.spec.sweep import Spec, Workload
from dse.spec.variants import Variant

FURTHER_STEPS = ("resident_weights", "frugal")  # switches of Options
_NOMINAL_CLOCK_HZ = 1e9
_FIRST_MEMORY = Store(1)  # behind the second port, where a memory mode has the constants


def compiler_job_for(
    spec: Spec, variant: Variant, workload: Workload, model: ModelFile, stores: tuple[Store, ...] = ()
) -> CompilerJob:
    """Leaves out what no cycle count depends on, so that variants which differ only there share their work.

    Without `stores`, the constants lie where the variant has placed them.
    """
    stores = stores or (variant.stores or {}).get(workload.name, (_FIRST_MEMORY,))
    has_rivals = spec.together and len(spec.workloads) > 1
    is_cut = workload.interruptible and has_rivals and variant.compiler.is_native
    platform, options = _platform_and_options(variant, stores, workload.preserve_inputs, is_cut)
    job = Job(
        model_sha256=model.sha256,
        drop_float_edges=not spec.cpu.keep_float_edges,
        accelerator=variant.accelerator,
        platform=platform,
        options=options,
    )
    return CompilerJob(variant.compiler, job)


@lru_cache(maxsize=64)
def _platform_and_options(
    variant: Variant, stores: tuple[Store, ...], preserve_inputs: bool, is_cut: bool
) -> tuple[Platform, Options]:
    """Most of a variant's workloads share them."""
    assert variant.platform is not None
    platform = replace(_in_use(variant.platform, stores), clock_hz=_NOMINAL_CLOCK_HZ, overhead_cycles=0.0, device=None)
    options = replace(variant.options, preserve_inputs=preserve_inputs, interruptible=is_cut)
    return (
        platform if BUSES[variant.family].joins_ports else replace(platform, ports_used=(1, 1)),
        options if stores == (_FIRST_MEMORY,) else replace(options, stores=stores),
    )


def with_further_steps(compiler_job: CompilerJob, kind: str | None) -> CompilerJob:
    """The job for one of FURTHER_STEPS, or with None for the plain steps, which all variants and strategies share."""
    job = compiler_job.job
    switches: dict[str, Any] = {name: name == kind for name in FURTHER_STEPS}
    return replace(compiler_job, job=replace(job, options=replace(job.options, **switches)))


def can_have_banks(model: ModelFile) -> bool:
    """ExecuTorch gives the NPU one region of constants, so a .pte is neither split nor resident."""
    return not is_pte(model.data)


def _in_use(platform: Platform, stores: tuple[Store, ...]) -> Platform:
    """An idle memory keeps its place, so that traffic is in the variant's order, but loses its figures."""
    if not platform.further:
        return platform
    used = {store.memory for store in stores} | ({1} if platform.mode is MemoryMode.DEDICATED_SRAM else set())
    external, *further = (each if at in used else _idle(each) for at, each in enumerate(platform.memories[1:], 1))
    return replace(platform, external=external, further=tuple(further))


def _idle(memory: Memory) -> Memory:
    return Memory(
        kind=memory.kind,
        bytes_per_cycle=1.0,
        burst_bytes=1,
        read_latency_cycles=0.0,
        write_latency_cycles=0.0,
        max_reads=1,
        max_writes=1,
    )
