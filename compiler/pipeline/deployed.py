"""A compiled file from any compiler, as a `.tflite`, a raw `.npz` or a `.pte`: its needs, its check and its streams."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from compiler.formats.driver_payload import unpack_payload
from compiler.formats.executorch.model import DelegateCall, KernelCall, Method
from compiler.formats.executorch.reader import is_pte, read_pte
from compiler.formats.raw.npz import is_zip, read_npz
from compiler.formats.raw.program import RawProgram
from compiler.formats.tflite.calls import once_per_run
from compiler.formats.tflite.compiled import npu_operators
from compiler.formats.tflite.float_edges import without_float_edges
from compiler.formats.tflite.model import TfliteModel
from compiler.formats.tflite.reader import read_tflite
from compiler.formats.tflite.shapes.fixing import read_source
from compiler.formats.tflite.writer import write_tflite
from compiler.formats.tosa.reader import is_tosa, read_tosa
from compiler.frontends.executorch import runtime
from compiler.frontends.executorch.delegates import compiled_delegates, miscount, recorded_flags, tosa_delegates
from compiler.frontends.source_operator import SourceOperator
from compiler.pipeline.compiled import Needs, needs_of
from compiler.pipeline.footprint import separate_edge_bytes
from compiler.pipeline.replay import with_banks_of
from compiler.pipeline.results import Footprint
from compiler.pipeline.simulate import CompiledModel, verify_compiled
from compiler.simulator.comparison.inputs import random_inputs
from compiler.simulator.comparison.tosa import edge_bytes
from compiler.simulator.comparison.verdict import Verdict, verdict_of_delegates
from compiler.simulator.faults import Fault, FaultKind, SimulationError
from compiler.support.arithmetic import round_up
from compiler.support.errors import InputError
from compiler.support.quick_classes import dataclass, replace
from compiler.target.accelerator import Accelerator
from compiler.target.hardware import Hardware, Region

_LARGEST_CACHE_BYTES = 32 << 20


class Deployed(Protocol):
    @property
    def streams(self) -> list[tuple[Accelerator, NDArray[np.uint32]]]:
        """In running order, each with the NPU that it is for."""

    @property
    def flags(self) -> Mapping[str, str]:
        """The compiler's, if the file records them."""

    @property
    def needs(self) -> Needs: ...

    def placed_on(self, hardware: Hardware) -> Hardware:
        """With each region in the memory that the firmware has it read from."""

    def verify(self, original: bytes | None, seed: int) -> Verdict: ...


def open_deployed(data: bytes, name: str = "") -> Deployed:
    """The name tells only what a damaged file was meant to be."""
    if is_pte(data) or (name.lower().endswith(".pte") and not is_zip(data)):
        return _Pte(read_pte(data))
    if is_zip(data) or name.lower().endswith(".npz"):
        return _Raw(read_npz(data))
    return _Tflite(data, read_tflite(data))


def check_original(original: bytes) -> None:
    """Raises InputError unless it is a model that values can be compared with."""
    if is_pte(original):
        tosa_delegates(read_pte(original))
    else:
        (read_tosa if is_tosa(original) else read_tflite)(original)


@dataclass(frozen=True)
class _Tflite:
    data: bytes
    model: TfliteModel

    @property
    def streams(self) -> list[tuple[Accelerator, NDArray[np.uint32]]]:
        return once_per_run(self.model, [(each.accelerator, each.words) for each in npu_operators(self.model)])

    @property
    def flags(self) -> Mapping[str, str]:
        return {}

    @property
    def needs(self) -> Needs:
        return needs_of(self.model, len(self.data))

    def placed_on(self, hardware: Hardware) -> Hardware:
        return with_banks_of(self.data, hardware)

    def verify(self, original: bytes | None, seed: int) -> Verdict:
        return verify_compiled(self.data, _source_of(self.model, original), seed)


@dataclass(frozen=True)
class _Raw:
    """It has no runtime, and the firmware stores only its commands and constants."""

    program: RawProgram

    @property
    def streams(self) -> list[tuple[Accelerator, NDArray[np.uint32]]]:
        return [unpack_payload(self.program.payload)]

    @property
    def flags(self) -> Mapping[str, str]:
        return {}

    @property
    def needs(self) -> Needs:
        program = self.program
        state_bytes = sum({edge.offset: edge.tensor.size_bytes for edge in program.variables}.values())
        footprint = Footprint(
            arena_bytes=max(program.scratch_bytes - state_bytes, 0),
            cache_bytes=program.cache_bytes or 0,
            persistent_bytes=state_bytes,
            constant_bytes=len(program.constants),
            command_bytes=len(program.payload),
            file_bytes=len(program.constants) + len(program.payload),
            runtime_bytes=separate_edge_bytes(program.as_model()),
        )
        return Needs(footprint, ())

    def placed_on(self, hardware: Hardware) -> Hardware:
        return hardware

    def verify(self, original: bytes | None, seed: int) -> Verdict:
        program = self.program
        if original is not None and program.variables:
            verdict = self.verify(None, seed)
            excuse = "a raw file keeps the first values of its state in a pickle, which is not opened"
            return verdict if verdict.failed else replace(verdict, not_compared=excuse)
        original = _source_of(program.as_model(), original)
        if original is not None and not is_tosa(original):
            program = program.with_edges_of(without_float_edges(read_source(original)).main)
        return verify_compiled(write_tflite(program.as_model()), original, seed)


class _Pte:
    """Each delegate is checked alone, on inputs of its own. The CPU's kernels are costed, but not run."""

    def __init__(self, method: Method) -> None:
        self._method, self._programs = method, compiled_delegates(method)
        self.streams = [unpack_payload(program.payload) for program in self._programs]
        self.flags = recorded_flags(method)

    @cached_property
    def _delegates(self) -> list[_Raw]:
        return [_Raw(replace(program, cache_bytes=_used_cache_bytes(program))) for program in self._programs]

    @property
    def needs(self) -> Needs:
        method, distinct = self._method, {each.program for each in self._delegates}
        footprint = Footprint(
            arena_bytes=max(program.scratch_bytes for program in distinct),
            cache_bytes=max(program.cache_bytes or 0 for program in distinct),
            persistent_bytes=0,
            constant_bytes=sum(len(program.constants) for program in distinct) + runtime.cpu_constant_bytes(method),
            command_bytes=sum(len(program.payload) for program in distinct),
            file_bytes=runtime.stored_bytes(method),
            runtime_bytes=runtime.runtime_bytes(method),
        )
        calls = list(enumerate(method.calls))
        kernels = tuple(runtime.kernel_operator(call, at) for at, call in calls if isinstance(call, KernelCall))
        return Needs(footprint, kernels, tuple(_copy(call, at) for at, call in calls if isinstance(call, DelegateCall)))

    def verify(self, original: bytes | None, seed: int) -> Verdict:
        verdicts = []
        sources = self._sources(original)
        for call, delegate, source in zip(self._method.delegate_calls, self._delegates, sources, strict=True):
            verdict, program = delegate.verify(source, seed), delegate.program
            if problem := miscount(call, len(program.inputs) + len(program.outputs)):
                verdict = replace(verdict, faults=(Fault(FaultKind.ARENA_PLAN, problem), *verdict.faults))
            verdicts.append(verdict)
        return verdict_of_delegates(verdicts)

    def placed_on(self, hardware: Hardware) -> Hardware:
        return hardware

    def _sources(self, original: bytes | None) -> Sequence[bytes | None]:
        """One `.tosa` file is the source of the delegate that has its inputs and outputs."""
        if original is None:
            return [None] * len(self._programs)
        if not is_pte(original) and not is_tosa(original):
            raise InputError("a .pte is compared with the same model exported as TOSA: a .pte or a .tosa file")
        sources = tosa_delegates(read_pte(original)) if is_pte(original) else [original]
        if len(sources) == len(self._programs):
            return sources
        if is_pte(original):
            counts = f"they have {len(self._programs)} and {len(sources)} delegates"
            raise InputError(f"the two models do not belong together: {counts}")
        wanted = edge_bytes(read_tosa(original))
        match = _only([_edge_bytes(program.as_model()) == wanted for program in self._programs])
        return [original if number == match else None for number in range(len(self._programs))]


def _source_of(compiled: TfliteModel, original: bytes | None) -> bytes | None:
    """Of a `.pte`, the delegate that has the compiled model's inputs and outputs."""
    if original is None or not is_pte(original):
        return original
    sources = list(dict.fromkeys(tosa_delegates(read_pte(original))))
    return sources[_only([edge_bytes(read_tosa(source)) == _edge_bytes(compiled) for source in sources])]


def _edge_bytes(model: TfliteModel) -> list[list[int]]:
    main = model.main
    return [[main.tensors[index].size_bytes for index in side] for side in (main.inputs, main.outputs)]


def _only(matches: Sequence[bool]) -> int:
    if not any(matches):
        raise InputError("the two models do not belong together: no delegate has the other's inputs and outputs")
    if sum(matches) > 1:
        raise InputError("several delegates have these inputs and outputs; compare one .pte with the other")
    return matches.index(True)


def _copy(call: DelegateCall, index: int) -> SourceOperator:
    return SourceOperator(
        index=index,
        kind=call.delegate.backend,
        name="",
        mac_count=0,
        cpu_reason=None,
        input_elements=0,
        output_elements=0,
        copied_bytes=runtime.copied_bytes(call),
    )


def _used_cache_bytes(program: RawProgram) -> int:
    """A `.pte` does not record its need of a dedicated SRAM, so the program is run with a large one."""
    model = replace(program, cache_bytes=_LARGEST_CACHE_BYTES).as_model()
    if not needs_of(model, 0).footprint.cache_bytes:
        return 0
    simulated = CompiledModel(write_tflite(model))
    with suppress(SimulationError):  # the check itself reports the faults
        simulated.run(random_inputs(model, np.random.default_rng(0)))
    return round_up(simulated.written_bytes(npu_operators(model)[0].regions[Region.CACHE]), 16)
