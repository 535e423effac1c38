"""Vela compiles, and we measure what it wrote. Our compiler is imported only where a job runs."""

from __future__ import annotations

import hashlib
import shlex

from compiler.formats.tflite.float_edges import without_float_edges
from compiler.formats.tflite.reader import read_tflite
from compiler.formats.tflite.writer import write_tflite
from compiler.pipeline.footprint import driver_payloads, footprint_of
from compiler.pipeline.results import Staircase, Step
from compiler.simulator.measurement import Timing
from compiler.support.errors import InputError
from compiler.support.quick_classes import dataclass, replace
from compiler.target.accelerator import ACCELERATORS
from compiler.target.hardware import MemoryMode
from dse.engine.backend import Compiled, Job, ModelFile, Request
from dse.engine.delegates import compile_delegates, is_delegated
from dse.engine.native import loaded_model
from dse.engine.vela.identity import vela_version
from dse.engine.vela.invocation import MODEL_STEM, invocation
from dse.engine.vela.placement import placed_operators
from dse.engine.vela.runner import VelaRun, run_vela

_COMPILED_FILE = f"{MODEL_STEM}_vela.tflite"
_MOST_REASON_CHARACTERS = 300


@dataclass(frozen=True, slots=True)
class VelaBackend:
    executable: str | None  # None for the Vela installed beside us
    flags: tuple[str, ...] = ()

    def version(self) -> str:
        return " ".join([vela_version(self.executable), *map(shlex.quote, self.flags)])

    def compile(self, job: Job, model: ModelFile) -> Compiled:
        from compiler.schedule.memory.lower_bound import arena_lower_bound_bytes

        if is_delegated(model):
            return compile_delegates(self, job, model)
        source = loaded_model(model, job.drop_float_edges)
        is_edited = source is not loaded_model(model, False)
        run = self._run(job, write_tflite(without_float_edges(read_tflite(model.data))) if is_edited else model.data)
        data = run.files[_COMPILED_FILE]
        compiled = read_tflite(data)
        footprint = footprint_of(compiled, len(data), has_cache=job.platform.mode is MemoryMode.DEDICATED_SRAM)
        timing = _timing(job, run)
        # Vela tells neither its choices nor its buffers in a form that every release keeps.
        step = Step(
            program_hash=hashlib.sha256(b"".join(driver_payloads(compiled))).hexdigest()[:16],
            footprint=footprint,
            timing=timing,
            estimated_cycles=timing.cycles,
            decisions=(),
            allocations=(),
            peak_live_bytes=footprint.shared_sram_bytes(job.platform.mode),
            peak_stage=0,
        )
        with_npu_work = {layer.source for layer in timing.layers}
        npu = ACCELERATORS[job.accelerator]
        staircase = Staircase(
            mode=job.platform.mode,
            steps=(step,),
            operators=placed_operators(source.operators(npu), compiled, with_npu_work),
            lower_bound_bytes=arena_lower_bound_bytes(source.lowered(npu).graph, False),
        )
        return Compiled(staircase, lambda _: data)

    def _run(self, job: Job, model: bytes) -> VelaRun:
        run = run_vela(self.executable, *invocation(job, model, self.flags))
        if run.status > 0 and job.platform.mode is MemoryMode.DEDICATED_SRAM and job.request == Request("Size", 0):
            # Vela's Python core cannot do without a cache.
            run = run_vela(self.executable, *invocation(replace(job, request=Request("Size", None)), model, self.flags))
        if run.status < 0:
            raise RuntimeError(f"Vela crashed with signal {-run.status}")
        if run.status or _COMPILED_FILE not in run.files:
            last_line = run.log.strip().rpartition("\n")[2][:_MOST_REASON_CHARACTERS]
            raise InputError(f"Vela wrote no compiled .tflite file: {last_line or 'it gave no reason'}")
        return run


def _timing(job: Job, run: VelaRun) -> Timing:
    from compiler.pipeline.replay import command_streams, replay_compiled, sources_from_debug_database

    debug_database = run.text(f"{MODEL_STEM}_debug")
    streams = command_streams(run.files[_COMPILED_FILE], job.hardware.accelerator)
    try:
        sources = sources_from_debug_database(debug_database, streams, job.hardware.accelerator)
    except InputError:
        sources = None  # the totals do not depend on it
    return replay_compiled(run.files[_COMPILED_FILE], job.hardware, sources)
