"""Runs each distinct program of a run in the simulator, so that a gain cannot be a wrong answer."""

from __future__ import annotations

from collections import defaultdict
from typing import NamedTuple

from dse.designs.design import Design
from dse.engine.engine import CompilerJob, Engine
from dse.engine.executor import Lost
from dse.engine.tasks import Check, verify_programs
from dse.runs.run import Run


class ProgramCheck(NamedTuple):
    design: Design  # the first that uses the program
    workload: str
    program_hash: str
    check: Check

    @property
    def failed(self) -> bool:
        return self.check.failed


def verify_run(run: Run, engine: Engine) -> list[ProgramCheck]:
    assert engine.executor is not None
    seen = set()
    wanted: dict[CompilerJob, list[tuple[Design, str, str]]] = defaultdict(list)
    for design in run.designs:
        for point in design.points:
            if program := point.program:
                step, compiler_job = program.step, program.compiler_job
                identity = (
                    point.workload.name,
                    compiler_job.compiler,
                    compiler_job.job.accelerator,
                    step.program_hash,
                    step.footprint,
                )
                if identity in seen:
                    continue
                seen.add(identity)
                wanted[compiler_job].append((design, point.workload.name, step.program_hash))
    tasks = [
        engine.task(verify_programs, compiler_job, tuple(use[2] for use in uses))
        for compiler_job, uses in wanted.items()
    ]
    results = dict(engine.executor.run(tasks))
    checks = []
    for index, uses in enumerate(wanted.values()):
        result = results[index]
        found = [Check(False, False, result.reason)] * len(uses) if isinstance(result, Lost) else result
        checks += [ProgramCheck(*use, check) for use, check in zip(uses, found, strict=True)]
    return checks
