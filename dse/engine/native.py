"""Our own compiler as a back end. The compiler is imported only where it runs."""

from __future__ import annotations

from functools import lru_cache
from typing import TYPE_CHECKING

from compiler.support.quick_classes import dataclass
from dse.engine.backend import Compiled, Job, ModelFile
from dse.engine.delegates import compile_delegates, is_delegated

if TYPE_CHECKING:
    from compiler.pipeline.model import Model

MODELS_KEPT = 16


@lru_cache(maxsize=MODELS_KEPT)
def loaded_model(file: ModelFile, drop_float_edges: bool) -> Model:
    """Kept between jobs, since a Model remembers its lowering and the lengths of its weight streams."""
    from compiler.pipeline.model import load_model

    model = load_model(file.data, file.path)
    return model.without_float_edges() if drop_float_edges else model


@dataclass(frozen=True, slots=True)
class NativeBackend:
    def version(self) -> str:
        return "native"

    def compile(self, job: Job, model: ModelFile) -> Compiled:
        from compiler.pipeline.staircase import compile_staircase

        if is_delegated(model):
            return compile_delegates(self, job, model)
        compilation = compile_staircase(loaded_model(model, job.drop_float_edges), job.hardware, job.options)
        state_bytes = tuple(schedule.persistent_bytes for schedule in compilation.schedules)
        return Compiled(compilation.staircase, compilation.export, state_bytes, compilation.export)
