"""Splits a model's constants among memories, where the best one has room for only some."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from compiler.schedule.problem import Problem, with_regions
from compiler.schedule.records import NONE
from compiler.schedule.search.constant_groups import WORD_BYTES, ConstantGroups, constant_groups, fill_stores
from compiler.schedule.search.frontier import Candidate
from compiler.schedule.search.plans import Plan
from compiler.support.quick_classes import replace
from compiler.target.ports import dma_cycles

_TYPICAL_LOAD_BYTES = 4096.0


class Splitter:
    """Works with estimated sizes. A program that turns out too large for a store is split again with less room."""

    def __init__(self, problem: Problem, frame_bytes: int) -> None:
        """`frame_bytes` are those of the file besides its commands and constants."""
        regions, hardware, sram = problem.regions, problem.hardware, problem.forms.sram_region
        load_cycles = [dma_cycles(_TYPICAL_LOAD_BYTES, region, sram, hardware) for region in regions.plain]
        self._by_speed = np.argsort(load_cycles, kind="stable")
        self.groups: ConstantGroups = constant_groups(problem, regions.plain[self._by_speed[-1]])
        fixed_bytes = problem.costs.constant_bytes[self.groups.of_pass == NONE].sum()
        fixed_bytes += sum(map(len, {table for table in problem.stages.flow.tables if table}))
        self._rooms_bytes = np.array(
            [math.inf if each.room_bytes is None else each.room_bytes for each in regions.stores]
        )
        self._rooms_bytes[0] -= frame_bytes + fixed_bytes
        self.problem = problem
        if len(regions.stores) > 1:
            self.problem = with_regions(problem, self._split(problem, self._rooms(self.groups.command_bytes)).sources)

    def fitted(self, candidate: Candidate) -> Candidate:
        """With room for its own commands, and with the faster memories left to what is not resident."""
        if len(self._rooms_bytes) == 1:
            return candidate
        rooms_bytes = self._rooms(WORD_BYTES * candidate.chain[:, Plan.WORDS].sum())
        return replace(candidate, problem=self._split(candidate.problem, rooms_bytes))

    def shrunk(self, candidate: Candidate, excess_bytes: Sequence[float]) -> Candidate:
        """Given how far its program overflowed each store; below zero where it left room."""
        regions, groups = self.problem.regions, self.groups
        used_bytes, region_of = (
            np.zeros(len(excess_bytes)),
            dict(zip(groups.of_pass, candidate.problem.sources.region, strict=True)),
        )
        for group, size_bytes in enumerate(groups.size_bytes.tolist()):
            used_bytes[regions.stores.index(regions.store_of(region_of[group]))] += size_bytes
        return replace(candidate, problem=self._split(candidate.problem, [*(used_bytes - excess_bytes)]))

    def _rooms(self, command_bytes: float) -> list[float]:
        return [self._rooms_bytes[0] - command_bytes, *self._rooms_bytes[1:]]

    def _split(self, problem: Problem, rooms_bytes: Sequence[float]) -> Problem:
        groups, sources, regions = self.groups, problem.sources, problem.regions
        is_resident = np.zeros(len(groups.size_bytes), dtype=bool)
        is_resident[groups.of_pass[sources.is_resident]] = True
        stores = self._by_speed[fill_stores(groups, is_resident, [rooms_bytes[store] for store in self._by_speed])]
        columns = np.append(stores, 0)[groups.of_pass] + len(regions.stores) * sources.is_resident
        return replace(problem, sources=replace(sources, region=np.array([*regions.plain, *regions.resident])[columns]))
