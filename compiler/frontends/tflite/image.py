"""A compiled program, before it is put into a model file."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from compiler.formats.tflite.model import Metadata
from compiler.ir.passes import Storage
from compiler.target.hardware import Hardware


@dataclass(frozen=True, slots=True, eq=False, kw_only=True)
class ProgramImage:
    """An island is a maximal run of the graph's passes that holds an NpuPass and no CpuPass.

    `addresses` gives the arena offset, a multiple of 16, of every storage that is an input or output of the graph, is
    persistent, is touched by a CPU pass or lives from one island to another. All of those are dense NHWC.
    """

    hardware: Hardware
    streams: tuple[NDArray[np.uint32], ...] = field(repr=False)  # one for each island, in order
    constants: bytes = field(repr=False)  # region 0, which all islands share
    addresses: Mapping[Storage, int]
    arena_bytes: int  # region 1, persistent storage included
    cache_bytes: int  # region 2; 0 unless the SRAM is dedicated
    subgraph_offsets: tuple[tuple[int, ...], ...]  # the arena plan of each subgraph but the main one
    guards_arena: bool  # it holds bytes that must outlive the inference, this model's or another's
    metadata: tuple[Metadata, ...] = ()  # besides the arena plan
