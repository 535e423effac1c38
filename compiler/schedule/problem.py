"""What the scheduler works out before it searches: first for a model, then for a model on one piece of hardware."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import accumulate

from compiler.ir.passes import CpuPass, NpuPass, PassGraph
from compiler.schedule.cost.block_search import BlockSearch
from compiler.schedule.cost.tables import CostTables
from compiler.schedule.family import Npu
from compiler.schedule.graph.dataflow import trace_dataflow
from compiler.schedule.graph.order import given_order, low_peak_order
from compiler.schedule.memory.banks import BankRegions, Sources, bank_regions
from compiler.schedule.memory.layouts import Forms, storage_forms
from compiler.schedule.memory.stage_memory import least_peak_bytes, stage_memory
from compiler.schedule.options import Options
from compiler.schedule.stages.candidates import Stages, candidate_stages
from compiler.support.arithmetic import IntArray
from compiler.support.errors import InputError
from compiler.support.quick_classes import dataclass, replace
from compiler.target.hardware import Hardware, MemoryMode
from compiler.target.uses import HardwareUses


@dataclass(frozen=True, slots=True, eq=False)
class Problem:
    stages: Stages
    forms: Forms
    costs: CostTables
    search: BlockSearch
    hardware: Hardware
    npu: Npu
    options: Options
    regions: BankRegions
    sources: Sources
    job_depths: IntArray  # of each pass
    largest_dependency: int  # that both the NPU and the options allow


def best_stages(
    graph: PassGraph, *, cascading: bool, overlap: bool, preserve_inputs: bool, lacks: HardwareUses = ()
) -> Stages:
    """The candidate stages of the order that needs less SRAM: at the least, and then without stripes."""

    def stages_of(order: Sequence[NpuPass | CpuPass]) -> Stages:
        flow = trace_dataflow(graph, order, preserve_inputs)
        return candidate_stages(flow, cascading=cascading, overlap=overlap, lacks=lacks)

    given, found = given_order(graph), low_peak_order(graph)
    stages = stages_of(given)
    places = {each: place for place, each in enumerate(given, 1)}
    latest = accumulate((places[each] for each in found), max)
    # A pass that keeps its place has moved too, if other passes have run before it.
    moved = [
        place
        for place, (each, last) in enumerate(zip(found, latest, strict=True), 1)
        if not places[each] == last == place
    ]
    if not moved:
        return stages
    # Passes that fit under the peak uncut have no part in it, such as the small ones of a softmax.
    peaks_bytes, uncut_bytes = _needs_bytes(stages)
    if uncut_bytes[moved].max() < peaks_bytes[0]:
        return stages
    other = stages_of(found)
    return other if _needs_bytes(other)[0] < peaks_bytes else stages


def least_arena_bytes(graph: PassGraph) -> int:
    """Of its smallest program in a shared SRAM, with the usual options."""
    (least_bytes, _), _ = _needs_bytes(best_stages(graph, cascading=True, overlap=True, preserve_inputs=False))
    return least_bytes


def pose_problem(search: BlockSearch, hardware: Hardware, npu: Npu, options: Options) -> Problem:
    stages, forms = search.stages, search.forms(hardware.mode)
    sources = Sources.in_the_file(len(stages.flow.passes), len(stages.first))
    largest, asked = npu.largest_block_dependency, options.max_block_dependency
    if asked is not None and not 0 <= asked <= largest:
        raise InputError(f"an {hardware.accelerator.name} takes a block dependency from 0 to {largest}, not {asked}")
    return Problem(
        stages=stages,
        forms=forms,
        costs=search.cost_tables(forms, npu, *_buffering(hardware, options), sources.region),
        search=search,
        hardware=hardware,
        npu=npu,
        options=options,
        regions=bank_regions(hardware, options),
        sources=sources,
        job_depths=search.job_depths(npu),
        largest_dependency=largest if asked is None else asked,
    )


def with_regions(problem: Problem, sources: Sources) -> Problem:
    """Costed again, for constants that lie in other memories."""
    buffering = _buffering(problem.hardware, problem.options)
    costs = problem.search.cost_tables(problem.forms, problem.npu, *buffering, sources.region)
    return replace(problem, costs=costs, sources=sources)


def _buffering(hardware: Hardware, options: Options) -> tuple[bool, bool]:
    """Whether constants may be loaded into SRAM, and whether they may be resident there."""
    is_outside = hardware.mode is not MemoryMode.SRAM_ONLY
    return options.weight_buffering and is_outside, bool(bank_regions(hardware, options).resident)


def _needs_bytes(stages: Stages) -> tuple[tuple[int, int], IntArray]:
    """The least peak and the peak without stripes; and what each pass needs uncut."""
    forms = storage_forms(stages.flow, MemoryMode.SHARED_SRAM)
    sram_bytes = stage_memory(stages, forms, forms.policies()[0]).sram_bytes
    uncut_bytes = sram_bytes[stages.is_uncut]
    return (least_peak_bytes(stages, sram_bytes), int(uncut_bytes.max())), uncut_bytes
