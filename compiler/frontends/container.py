"""What the pipeline needs of a model file, whatever its format and its runtime."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple, Protocol, TypeAlias

import numpy as np
from numpy.typing import NDArray

from compiler.frontends.image import ProgramImage
from compiler.frontends.source_operator import SourceOperator
from compiler.ir.graph import Graph
from compiler.lowering.family import LoweringFamily
from compiler.lowering.lower import Lowered
from compiler.support.arithmetic import IntArray
from compiler.target.hardware import Hardware


class Lifetime(NamedTuple):
    size_bytes: int
    first_tick: int
    last_tick: int


Allocate: TypeAlias = Callable[[Sequence[Lifetime]], IntArray]  # gives their addresses


class SubgraphNeeds(NamedTuple):
    """For tensors that the graph does not show. They lie at the end of the arena."""

    called_bytes: int = 0  # beyond the graph's own
    least_arena_bytes: int = 0  # which further entry points may use in place of the graph
    cache_bytes: int = 0


class Part(NamedTuple):
    """A loop's body, a branch or a further entry point, which is compiled as a model of its own."""

    number: int
    container: Container
    first_source: int  # the number of its first operator in the whole model
    runs: int  # in one inference


class Packaging(Protocol):
    """What is the same for all programs of one lowered model on one piece of hardware."""

    @property
    def subgraph_needs(self) -> SubgraphNeeds: ...

    @property
    def cpu_constant_bytes(self) -> int: ...

    @property
    def runtime_state_bytes(self) -> int:
        """State that the runtime places."""

    def runtime_bytes(self, planned_bytes: int) -> int:
        """What the runtime needs beyond the planned tensors and its state."""

    def frame_bytes(self, launch_count: int) -> int:
        """The most that the file holds besides the NPU's commands and constants."""

    def guard_streams(self) -> tuple[NDArray[np.uint32], ...]:
        """The command streams that the file runs after the program's own, if the arena holds state."""

    def with_streams(self, stream_counts: tuple[int, ...]) -> Packaging:
        """For programs whose islands are cut into so many streams."""

    def package(self, image: ProgramImage) -> bytes:
        """The deployable file."""


class Container(Protocol):
    """A model file. Its graph shows what stays on the CPU as `Opaque` nodes."""

    def graph(self, family: LoweringFamily) -> Graph: ...

    def operators(self, lowered: Lowered) -> tuple[SourceOperator, ...]: ...

    def has_products(self) -> bool:
        """Whether it may multiply two computed matrices, which each size of NPU does in its own way."""

    def parts(self) -> tuple[Part, ...]: ...

    def with_parts(self, files: Mapping[int, bytes]) -> Container:
        """With these compiled files in the place of those parts, for `packaging`."""

    def without_float_edges(self) -> Container:
        """With quantised inputs and outputs; itself if it has them already."""

    def packaging(self, lowered: Lowered, hardware: Hardware, allocate: Allocate) -> Packaging: ...
