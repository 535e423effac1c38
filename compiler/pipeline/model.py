"""A model file, read once, and lowered once for each family of NPUs."""

from __future__ import annotations

import hashlib
from dataclasses import field
from functools import cached_property

from compiler.formats.tflite.reader import IDENTIFIER
from compiler.frontends.container import Container, Part
from compiler.frontends.source_operator import SourceOperator
from compiler.frontends.tflite.container import open_tflite
from compiler.frontends.tflite.edits import Edits
from compiler.ir.graph import Graph
from compiler.lowering.family import LoweringFamily
from compiler.lowering.lower import Lowered, lower
from compiler.lowering.packing.placement import TooManyPassesError
from compiler.lowering.packing.turning import is_wide
from compiler.npu.family import family_of
from compiler.support.errors import InputError, blamed_on
from compiler.support.quick_classes import dataclass, replace
from compiler.target.accelerator import Accelerator
from compiler.target.uses import HardwareUse, HardwareUses

_WORTH_TURNING = 0.95  # of the smallest arena


@dataclass(frozen=True, eq=False, kw_only=True)
class Model:
    path: str
    sha256: str
    container: Container
    _graphs: dict[LoweringFamily, Graph] = field(default_factory=dict, init=False, repr=False)
    _lowered: dict[LoweringFamily, Lowered] = field(default_factory=dict, init=False, repr=False)
    _turned: dict[Lowered, Lowered | None] = field(default_factory=dict, init=False, repr=False)
    _operators: dict[Lowered, tuple[SourceOperator, ...]] = field(default_factory=dict, init=False, repr=False)

    def without_float_edges(self) -> Model:
        """With quantised inputs and outputs. Operators are numbered afresh, and the hash stays the file's."""
        return self._quantised_at_the_edges

    @cached_property
    def _quantised_at_the_edges(self) -> Model:
        container = self.container.without_float_edges()
        return self if container is self.container else replace(self, container=container)

    @cached_property
    def parts(self) -> tuple[tuple[Part, Model], ...]:
        return tuple((part, replace(self, container=part.container)) for part in self.container.parts())

    def graph(self, accelerator: Accelerator, lacks: HardwareUses = ()) -> Graph:
        return self._graph(self._family(accelerator, lacks, lacks))

    def lowered(self, accelerator: Accelerator, lacks: HardwareUses = ()) -> Lowered:
        """If computed weights take too many passes, it does without them."""
        family, plain = (self._family(accelerator, lacks, uses) for uses in (lacks, tuple(HardwareUse)))
        if family not in self._lowered:
            with blamed_on(self.path):
                try:
                    self._lowered[family] = lower(self._graph(family), family)
                except TooManyPassesError:
                    if family is plain:
                        raise
                    self._lowered[family] = lower(self._graph(plain), plain)
        return self._lowered[family]

    def turned(self, accelerator: Accelerator, lacks: HardwareUses = ()) -> Lowered | None:
        """Lowered on its side as well, if it is wide and its smallest program is then clearly smaller."""
        upright = self.lowered(accelerator, lacks)
        if upright not in self._turned:
            self._turned[upright] = None
            if is_wide(upright.graph):
                from compiler.schedule.problem import least_arena_bytes  # showing a model needs no scheduler

                turned = lower(upright.source, upright.family, turned=True)
                if least_arena_bytes(turned.graph) < _WORTH_TURNING * least_arena_bytes(upright.graph):
                    self._turned[upright] = turned
        return self._turned[upright]

    def _family(self, accelerator: Accelerator, lacks: HardwareUses, products_lack: HardwareUses) -> LoweringFamily:
        npus = family_of(accelerator)
        family = npus.product_lowering(accelerator, products_lack) if self._has_products else npus.lowering
        return family.without(lacks)

    @cached_property
    def _has_products(self) -> bool:
        return self.container.has_products()

    def _graph(self, family: LoweringFamily) -> Graph:
        """A front end may apply the family's rules as it imports."""
        if family not in self._graphs:
            with blamed_on(self.path):
                self._graphs[family] = self.container.graph(family)
        return self._graphs[family]

    def operators(self, accelerator: Accelerator, lacks: HardwareUses = ()) -> tuple[SourceOperator, ...]:
        lowered = self.lowered(accelerator, lacks)
        if lowered not in self._operators:
            operators = list(self.container.operators(lowered))
            for part, model in self.parts:
                for at, own in enumerate(model.operators(accelerator, lacks), part.first_source):
                    operators[at] = replace(operators[at], cpu_reason=own.cpu_reason)
            self._operators[lowered] = tuple(operators)
        return self._operators[lowered]


def load_model(data: bytes, path: str, *, must_be_compilable: bool = True, edits: Edits | None = None) -> Model:
    """`path` only names the file in errors. A model that need not be compilable serves only to show its graph."""
    with blamed_on(path):
        container = None if data[4:8] == IDENTIFIER else _open_other_format(data, path)
        container = container or open_tflite(data, must_be_compilable=must_be_compilable, edits=edits)
    return Model(path=path, sha256=hashlib.sha256(data).hexdigest(), container=container)


def _open_other_format(data: bytes, path: str) -> Container | None:
    """Their many modules are imported only for a file that is no `.tflite`."""
    from compiler.formats.executorch.reader import is_pte
    from compiler.formats.tosa.reader import is_tosa
    from compiler.frontends.executorch.delegates import NOT_COMPILED_HERE
    from compiler.frontends.tosa.container import open_tosa

    if is_pte(data):
        raise InputError(NOT_COMPILED_HERE)
    return open_tosa(data) if is_tosa(data) or path.lower().endswith(".tosa") else None
