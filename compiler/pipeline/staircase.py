"""The pipeline: a model and a piece of hardware in, a staircase of measured programs out."""

from __future__ import annotations

import hashlib
import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import field
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from compiler.formats.driver_payload import MAX_STREAM_WORDS
from compiler.frontends.container import Container
from compiler.ir.passes import NpuPass
from compiler.lowering.lower import Lowered
from compiler.npu.family import family_of, kernel_listing
from compiler.pipeline import describe
from compiler.pipeline.joining import thinned
from compiler.pipeline.model import Model
from compiler.pipeline.package import Package
from compiler.pipeline.parts import CompiledPart, PartChoice, part_choices, part_options
from compiler.pipeline.replay import replay_programs
from compiler.pipeline.results import Footprint, SharedArena, Staircase, Step
from compiler.schedule.build import Build, Builder
from compiler.schedule.cost.block_search import BlockSearch
from compiler.schedule.cuts import cut_schedules
from compiler.schedule.family import Npu
from compiler.schedule.memory.banks import with_banks
from compiler.schedule.memory.lower_bound import arena_lower_bound_bytes
from compiler.schedule.memory.weight_sizes import WeightSizes
from compiler.schedule.options import Options, Store
from compiler.schedule.problem import best_stages, pose_problem
from compiler.schedule.program import Emitter, Program
from compiler.schedule.schedule import Schedule
from compiler.schedule.search.budgets import where_it_bends
from compiler.schedule.search.frontier import (
    TOLL_CYCLES_PER_BYTE,
    Candidate,
    at_bends,
    bolder_candidates,
    without_tolls,
)
from compiler.schedule.search.residency import plain_candidates, resident_candidates
from compiler.schedule.search.splitting import Splitter
from compiler.simulator.measurement import Timing
from compiler.simulator.timing.attribution import Account
from compiler.support.batches import batches, keep_freed_memory
from compiler.support.errors import InputError
from compiler.support.jit.ahead import compile_ahead
from compiler.support.quick_classes import dataclass, replace
from compiler.target.hardware import Hardware, MemoryMode
from compiler.target.uses import HardwareUse, HardwareUses

_FILE_LIMIT_BYTES = 1 << 31  # sizes and arena offsets are signed 32-bit numbers
_MOST_UNDERSTUDIES = 2
_FAR_SLOWER = 1.1  # than the search reckoned
_AS_FAST = 1.004  # of the fastest step's cycles
_MOST_SPLITS = 4  # of one candidate, until its program fits its stores
_FASTER, _SHORTER = 0.95, 0.9  # the shares of the cycles at which a further step, or a finer cut of it, is worth having


@dataclass(frozen=True, slots=True, eq=False)
class Compilation:
    staircase: Staircase
    schedules: tuple[Schedule, ...]  # one for each step
    programs: tuple[Program, ...]
    packages: tuple[Package, ...]  # these two differ between the steps of an upright network and a turned one
    emitters: tuple[Emitter, ...]
    choices: tuple[PartChoice | None, ...]  # if the NPU runs other subgraphs too

    @property
    def package(self) -> Package:
        """Of the smallest step."""
        return self.packages[0]

    def export(self, step_index: int, arena: SharedArena | None = None) -> bytes:
        """The deployable model of one step. In a shared arena it differs only in its addresses."""
        schedule, program = self.schedules[step_index], self.programs[step_index]
        choice, package = self.choices[step_index], self.packages[step_index]
        package = package.of(choice.packed(arena.cache_offset if arena else 0)) if choice else package
        if arena is None:
            return package.file(schedule, program, schedule.arena_bytes)
        schedule = schedule.raised(arena.tensor_offset, arena.cache_offset)
        moved = schedule.with_arena(arena.state_offset)
        [program] = self.emitters[step_index].emit([moved], package.hardware.accelerator)
        return package.file(moved, program, schedule.arena_bytes, arena.size_bytes)


class _Emitted(NamedTuple):
    schedule: Schedule
    program: Program
    build: Build


class _Built(NamedTuple):
    step: Step
    schedule: Schedule
    program: Program
    build: Build
    account: Account
    maker: _StepMaker
    choice: PartChoice | None = None


class _Tools(NamedTuple):
    """Each keeps what the schedules of one order of passes have in common."""

    search: BlockSearch
    builder: Builder
    emitter: Emitter
    describer: describe.Describer


@dataclass
class _SharedWork:
    """What a model's staircases have in common, whatever the hardware. It lives as long as the model does."""

    sizes: WeightSizes = field(default_factory=WeightSizes)
    tools: dict[tuple[bool, bool, bool, HardwareUses], _Tools] = field(default_factory=dict)


_SHARED_WORK: WeakKeyDictionary[Lowered, _SharedWork] = WeakKeyDictionary()


def compile_staircase(model: Model, hardware: Hardware, options: Options | None = None) -> Compilation:
    options, accelerator = options or Options(), hardware.accelerator
    compile_ahead(kernel_listing(accelerator))
    lowered, family = model.lowered(accelerator, hardware.lacks), family_of(accelerator)
    choices = list(part_choices(model.container, list(_compiled_parts(model, hardware, options))))
    hardware = with_banks(hardware, options)
    # Where SRAM holds the weights, a quicker and larger format of them is for further steps alone.
    spared = {*family.larger_weights} - {*hardware.lacks} if hardware.mode is MemoryMode.SRAM_ONLY else set()
    compact = replace(hardware, lacks=tuple(sorted({*hardware.lacks, *spared})))
    container, npu = choices[0].packed() if choices else model.container, family.npu(compact)
    builder = _StepMaker.of(lowered, container, hardware, npu, options)
    problem, makers = builder.splitter.problem, [builder]
    if not (choices or problem.regions.resident) and (turned := model.turned(accelerator, hardware.lacks)):
        makers.append(_StepMaker.of(turned, container, hardware, npu, options))

    tried = [entry for maker, own in _candidates(makers) for entry in maker.build(own, begins_with_smallest=True)]
    if spared and options.steps > 1:
        quick = _StepMaker.of(lowered, container, hardware, family.npu(hardware), replace(options, steps=2))
        tried += quick.build(plain_candidates(quick.splitter.problem, quick.splitter.groups)[-1:])
    built = _within_stores(tried, problem.regions.stores)
    if not built:
        raise InputError(
            "the model is too large: a .tflite file addresses 2 GiB, and the driver takes 16 MiB of commands",
            model.path,
        )

    toll = TOLL_CYCLES_PER_BYTE * options.frugal
    kept = _undominated(built, hardware.mode, toll)
    dropped = [entry for entry in built if all(entry is not other for other in kept)]
    kept += [entry for maker in makers for entry in maker.understudies([own for own in dropped if own.maker is maker])]
    built = _undominated(_within_stores(kept, problem.regions.stores), hardware.mode, toll)
    if not (options.frugal or problem.regions.resident):
        built = _without_idle_end(built)
    if len(built) > options.steps:
        built = thinned(built, options.steps) if spared else _at_bends(built, hardware.mode, options.steps)
    alike = batches(built, lambda each: len(each.schedule.flow.passes), lambda each: each.maker)
    built = [entry for batch in alike for entry in batch[0].maker.described(batch)]
    if choices:  # the runtime's loops are not cut, so neither is such a model
        built = [entry for choice in choices for entry in builder.with_parts(built, choice)]
        built = _undominated(_within_stores(built, problem.regions.stores), hardware.mode, 0)
        built = thinned(built, options.steps)
    elif options.interruptible and HardwareUse.RESUMED_STREAMS not in hardware.lacks:
        built += [cut for entry in _worth_cutting(built) for cut in entry.maker.cut(entry)]
    steps, schedules, programs, _, _, made_by, picked = zip(*built, strict=True)
    staircase = Staircase(
        mode=hardware.mode,
        steps=steps,
        operators=model.operators(accelerator, hardware.lacks),
        lower_bound_bytes=min(
            arena_lower_bound_bytes(maker.package.lowered.graph, options.preserve_inputs) for maker in makers
        ),
    )
    packages, emitters = zip(*((maker.package, maker.tools.emitter) for maker in made_by), strict=True)
    return Compilation(staircase, schedules, programs, packages, emitters, picked)


def _tools(lowered: Lowered, hardware: Hardware, options: Options) -> _Tools:
    shared, family = _SHARED_WORK.setdefault(lowered, _SharedWork()), family_of(hardware.accelerator)
    cascading, overlap, preserve_inputs = options.cascading, options.overlap, options.preserve_inputs
    key = (cascading, overlap, preserve_inputs, hardware.lacks)
    if key not in shared.tools:
        keep_freed_memory()
        stages = best_stages(
            lowered.graph, cascading=cascading, overlap=overlap, preserve_inputs=preserve_inputs, lacks=hardware.lacks
        )
        shared.tools[key] = _Tools(
            BlockSearch(stages, shared.sizes),
            Builder(stages, shared.sizes),
            family.emitter(stages.flow),
            describe.Describer(stages.flow, family),
        )
    return shared.tools[key]


def _candidates(makers: Sequence[_StepMaker]) -> Iterator[tuple[_StepMaker, list[Candidate]]]:
    """An upright and a turned network share the steps, but each keeps its smallest."""
    frontiers = [plain_candidates(maker.splitter.problem, maker.splitter.groups) for maker in makers]
    everything, options = [each for own in frontiers for each in own], makers[0].splitter.problem.options
    chosen = [everything[at] for at in at_bends(everything, options.steps)] if len(makers) > 1 else everything
    for maker, (smallest, *others) in zip(makers, frontiers, strict=True):
        own = [smallest, *(each for each in others if each in chosen)]
        if maker.splitter.problem.regions.resident:
            own = resident_candidates(maker.splitter.problem, maker.splitter.groups, own)
        elif options.steps > 1 and not options.frugal and own[-1] is chosen[-1]:
            own += bolder_candidates(own[-1])
        yield maker, own


def _compiled_parts(model: Model, hardware: Hardware, options: Options) -> Iterator[CompiledPart]:
    for part, own in model.parts:
        if any(isinstance(each, NpuPass) for each in own.lowered(hardware.accelerator, hardware.lacks).graph.passes):
            compilation = compile_staircase(own, hardware, part_options(options))
            yield CompiledPart(part, compilation.staircase, compilation.export)


class _StepMaker:
    def __init__(self, splitter: Splitter, package: Package, tools: _Tools) -> None:
        self.splitter, self.package, self.tools = splitter, package, tools

    @staticmethod
    def of(lowered: Lowered, container: Container, hardware: Hardware, npu: Npu, options: Options) -> _StepMaker:
        tools = _tools(lowered, hardware, options)
        problem = pose_problem(tools.search, hardware, npu, options)
        package = Package(container, lowered, hardware, problem.regions)
        return _StepMaker(Splitter(problem, package.frame_bytes), package, tools)

    def build(self, candidates: Iterable[Candidate], *, begins_with_smallest: bool = False) -> list[_Built]:
        """Not yet described, and without those that no file or driver could hold."""
        fitted = [self.splitter.fitted(without_tolls(each)) for each in candidates]
        builds = self.tools.builder.build(fitted, begins_with_smallest=begins_with_smallest)
        emitted = self._emitted((each.schedule, each) for each in builds)
        if len(self.splitter.problem.regions.stores) > 1:
            emitted = (self._split_again(each, begins_with_smallest and not at) for at, each in enumerate(emitted))
        return list(self._measured(each for each in emitted if _is_deployable(each.schedule, each.program)))

    def described(self, built: Sequence[_Built]) -> list[_Built]:
        steps, schedules = [entry.step for entry in built], [entry.schedule for entry in built]
        steps = self.tools.describer.described(steps, schedules, (entry.account.timing() for entry in built))
        return [entry._replace(step=step) for entry, step in zip(built, steps, strict=True)]

    def understudies(self, dropped: Sequence[_Built]) -> list[_Built]:
        """A step that fell far short of its promise leaves a gap, which a candidate beside it may fill."""
        misses = [
            (entry.step.timing.cycles / max(candidate.cycles, 1), candidate.understudy)
            for entry in dropped
            if (candidate := entry.build.candidate).understudy
        ]
        worst = sorted(misses, key=lambda miss: -miss[0])[:_MOST_UNDERSTUDIES]
        return self.build([each for miss, each in worst if miss > _FAR_SLOWER])

    def with_parts(self, built: Sequence[_Built], choice: PartChoice) -> Iterator[_Built]:
        builder = _StepMaker(self.splitter, self.package.of(choice.packed()), self.tools)
        for entry in builder._measured(builder._emitted((each.build.schedule, each.build) for each in built)):
            yield entry._replace(step=choice.joined(self.described([entry])[0].step), choice=choice)

    def cut(self, whole: _Built) -> Iterator[_Built]:
        """Ever finer versions, as long as the longest piece gets shorter and the file fits its memories."""
        problem, longest_cycles = self.splitter.problem, math.inf
        for entry in self._measured(self._emitted((each, whole.build) for each in cut_schedules(whole.build))):
            step, cycles = entry.step, max(entry.step.timing.stream_cycles)
            fits = max(_excess_bytes(step.footprint, problem.regions.stores)) <= 0
            if fits and len(entry.program.streams) > 1 and cycles < _SHORTER * longest_cycles:
                pieces = describe.pieces(entry.schedule, step.timing, problem.options.cpu_tensor_alignment_bytes)
                longest_cycles = cycles
                yield from self.described([entry._replace(step=replace(step, pieces=pieces))])

    def _split_again(self, emitted: _Emitted, is_smallest: bool) -> _Emitted:
        """Until the program fits its stores."""
        stores = self.splitter.problem.regions.stores
        for _ in range(_MOST_SPLITS - 1):
            excess_bytes = _excess_bytes(self.package.footprint(emitted.schedule, emitted.program), stores)
            if max(excess_bytes) <= 0:
                break
            candidate = self.splitter.shrunk(emitted.build.candidate, excess_bytes)
            [build] = self.tools.builder.build([candidate], begins_with_smallest=is_smallest)
            [emitted] = self._emitted([(build.schedule, build)])
        return emitted

    def _emitted(self, built: Iterable[tuple[Schedule, Build]]) -> Iterator[_Emitted]:
        package, alignment_bytes = self.package, self.splitter.problem.options.cpu_tensor_alignment_bytes
        for batch in batches(built, lambda each: _commands(each[0])):
            schedules = [package.with_subgraphs(schedule, alignment_bytes) for schedule, _ in batch]
            programs = self.tools.emitter.emit(schedules, package.hardware.accelerator)
            yield from map(_Emitted, schedules, programs, (build for _, build in batch))

    def _measured(self, emitted: Iterable[_Emitted]) -> Iterator[_Built]:
        package = self.package
        for batch in batches(
            emitted, lambda each: _commands(each.schedule), lambda each: each.schedule.has_resident_commands
        ):
            runs = [package.as_run(schedule, program) for schedule, program, _ in batch]
            accounts = replay_programs(runs, package.hardware_of(batch[0].schedule))
            for each, account in zip(batch, accounts, strict=True):
                yield _Built(_bare_step(each.schedule, each.program, package, account.totals), *each, account, self)


def _commands(schedule: Schedule) -> int:
    return len(schedule.operations) + len(schedule.transfers)


def _without_idle_end(built: list[_Built]) -> list[_Built]:
    """People size their SRAM by the fastest step, so it must not be far larger for next to nothing."""
    enough_cycles = _AS_FAST * built[-1].step.timing.cycles
    return built[: 1 + next(at for at, entry in enumerate(built) if entry.step.timing.cycles <= enough_cycles)]


def _at_bends(built: Sequence[_Built], mode: MemoryMode, count: int) -> list[_Built]:
    points = [(each.step.footprint.without_runtime().sram_bytes(mode), each.step.timing.cycles) for each in built]
    sram_bytes, cycles = np.array(points, dtype=float).T
    return [built[index] for index in where_it_bends(sram_bytes, cycles, count)]


def _worth_cutting(built: Sequence[_Built]) -> list[_Built]:
    """Each has several cut versions, so only the smallest, the fastest and those clearly faster than the one before."""
    kept = [built[0]]
    for entry in built[1:]:
        if entry is built[-1] or entry.step.timing.cycles < _FASTER * kept[-1].step.timing.cycles:
            kept.append(entry)
    return kept


def _excess_bytes(footprint: Footprint, stores: Sequence[Store]) -> list[float]:
    held = footprint.stored_bytes_by_memory()
    return [-math.inf if each.room_bytes is None else held.get(each.memory, 0) - each.room_bytes for each in stores]


def _within_stores(built: list[_Built], stores: Sequence[Store]) -> list[_Built]:
    """Those that fit. If none does, the nearest, which tells the bytes needed."""
    excesses = [sum(max(each, 0) for each in _excess_bytes(entry.step.footprint, stores)) for entry in built]
    return [entry for entry, excess in zip(built, excesses, strict=True) if excess == min(excesses)]


def _is_deployable(schedule: Schedule, program: Program) -> bool:
    regions_bytes = (
        schedule.arena_bytes + schedule.persistent_bytes,
        schedule.cache_bytes,
        sum(each.size_bytes for each in (schedule.constants, *schedule.banks.values())),
    )
    return max(regions_bytes) < _FILE_LIMIT_BYTES and all(len(words) < MAX_STREAM_WORDS for words in program.streams)


def _undominated(built: list[_Built], mode: MemoryMode, toll_cycles_per_byte: float) -> list[_Built]:
    """From the smallest up, each that is faster than all before it, with the toll on its external traffic."""

    def cycles(entry: _Built) -> float:
        moved_bytes = sum(port.read_bytes + port.write_bytes for port in entry.step.timing.traffic[1:])
        return entry.step.timing.cycles + toll_cycles_per_byte * moved_bytes

    sizes = (entry.step.footprint.without_runtime().sram_bytes(mode) for entry in built)
    kept, least_cycles = [], math.inf
    for _, own_cycles, at in sorted(zip(sizes, map(cycles, built), range(len(built)), strict=True)):
        if own_cycles < least_cycles:
            kept.append(built[at])
            least_cycles = own_cycles
    return kept


def _bare_step(schedule: Schedule, program: Program, package: Package, timing: Timing) -> Step:
    """With all that decides whether it is kept."""
    commands = b"".join(stream.tobytes() for stream in program.streams) + b"resident" * schedule.has_resident_commands
    return Step(
        program_hash=hashlib.sha256(commands).hexdigest()[:16],
        footprint=package.footprint(schedule, program),
        timing=timing,
        estimated_cycles=round(schedule.estimated_cycles),
        decisions=(),
        allocations=(),
        peak_live_bytes=0,
        peak_stage=0,
    )
