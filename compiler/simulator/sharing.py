"""Several compiled models in one arena and one cache, where one may run between another's `ethos-u` operators."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np

from compiler.simulator.memory import Array, Tensors
from compiler.simulator.runtime import Runtime


class SharedMemory:
    """Each model keeps its own record of which bytes are valid, and gets the chip's bytes whenever it has the NPU."""

    def __init__(self, models: Sequence[Runtime]) -> None:
        """The models must not have run yet."""
        self.models = models
        by_memory = zip(*(model.shared_bytes for model in models), strict=True)
        self.arena, self.cache = (np.zeros(max(map(len, views)), np.uint8) for views in by_memory)
        for model in models:
            self.arena[: len(model.shared_bytes[0])] |= model.shared_bytes[0]  # its first state; all else is 0

    def run(self, index: int, inputs: Tensors, at_cuts: Sequence[Callable[[], object]] = ()) -> list[Array]:
        """One inference. Each of `at_cuts` is called after one more of its `ethos-u` operators, and may run others."""
        model, waiting = self.models[index], iter(at_cuts)

        def pause() -> None:
            if (meanwhile := next(waiting, None)) is not None:
                self._take_from(model)
                meanwhile()
                self._give_to(model)
                model.reset_npu()

        self._give_to(model)
        model.after_island = pause
        try:
            return model.run(inputs)
        finally:
            model.after_island = None
            self._take_from(model)

    def _give_to(self, model: Runtime) -> None:
        for own, shared in zip(model.shared_bytes, (self.arena, self.cache), strict=True):
            own[:] = shared[: len(own)]

    def _take_from(self, model: Runtime) -> None:
        for own, shared in zip(model.shared_bytes, (self.arena, self.cache), strict=True):
            shared[: len(own)] = own
