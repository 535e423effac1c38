"""A compiled program, before it is put into a model file."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import field
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from compiler.ir.passes import NpuPass, Storage
from compiler.support.quick_classes import dataclass
from compiler.target.hardware import Hardware, Region

FIRST_BANK = len(Region)  # further regions of constants follow those that every program has


class Launch(NamedTuple):
    of: NpuPass
    is_bottom_up: bool  # its stripes are computed from the last row to the first


class BankImage(NamedTuple):
    data: bytes
    is_resident: bool


@dataclass(frozen=True, slots=True, eq=False, kw_only=True)
class ProgramImage:
    """An island is a maximal run of the graph's passes that holds an NpuPass and no CpuPass.

    `addresses` gives the arena offset, a multiple of 16, of every storage that is an input or output of the graph, is
    persistent, is touched by a CPU pass or lives from one island to another. All of those are dense NHWC.
    """

    hardware: Hardware
    streams: tuple[NDArray[np.uint32], ...] = field(repr=False)  # in order
    constants: bytes = field(repr=False)  # region 0, which all islands share
    addresses: Mapping[Storage, int]
    arena_bytes: int  # region 1, persistent storage included
    cache_bytes: int  # region 2; 0 unless the SRAM is dedicated
    guards_arena: bool  # it holds bytes that must outlive the inference, this model's or another's
    banks: Mapping[int, BankImage] = field(default_factory=dict, repr=False)  # further constants, by region
    has_resident_commands: bool = False
    stream_counts: tuple[int, ...] = ()  # of each island, if any has more than one
    own_arena_bytes: int = 0  # where the model's tensors end, with those of its other subgraphs
    launches: tuple[Launch, ...] = field(default=(), repr=False)  # in the order in which they run
