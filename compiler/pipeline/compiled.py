"""What a compiled file, from any compiler, needs of the memories and leaves to the CPU."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from compiler.formats.tflite.compiled import NpuOperator, is_npu_operator, npu_operators
from compiler.formats.tflite.importer import import_tflite
from compiler.formats.tflite.model import ABSENT, TfliteModel
from compiler.isa.commands import decode_commands
from compiler.isa.registers import Reg
from compiler.pipeline.footprint import footprint_of
from compiler.pipeline.model import Model
from compiler.pipeline.results import Footprint, SourceOperator
from compiler.simulator.excerpts import excerpt
from compiler.target.hardware import Region

_REGION_REGISTERS = tuple(register for register in Reg if register.name.endswith("_REGION"))


@dataclass(frozen=True, slots=True)
class Needs:
    footprint: Footprint
    cpu_operators: tuple[SourceOperator, ...]  # numbered as in the compiled file


def needs_of(model: TfliteModel) -> Needs:
    footprint = footprint_of(model, has_cache=any(map(_uses_cache, npu_operators(model))))
    on_cpu = [index for index, operator in enumerate(model.main.operators) if not is_npu_operator(operator)]
    if not on_cpu:
        return Needs(footprint, ())
    operators = zip(on_cpu, _cpu_part(model, on_cpu).operators, strict=True)
    reason = "the compiled model has it on the CPU"
    return Needs(footprint, tuple(replace(each, index=index, cpu_reason=reason) for index, each in operators))


def _cpu_part(model: TfliteModel, on_cpu: list[int]) -> Model:
    """The CPU's operators as a model of their own, which takes all that the NPU gives them as inputs."""
    main = model.main
    operators = [main.operators[index] for index in on_cpu]
    produced = {index for operator in operators for index in operator.outputs}
    read = {index for operator in operators for index in operator.inputs} - produced - {ABSENT}
    inputs = [
        index for index in sorted(read) if main.tensors[index].data is None and not main.tensors[index].is_variable
    ]
    source = TfliteModel((excerpt(main, operators, inputs, sorted(produced - {ABSENT})), *model.subgraphs[1:]))
    return Model(path="", sha256="", source=source, graph=import_tflite(source))


def _uses_cache(island: NpuOperator) -> bool:
    """With one SRAM, Vela still lists a fast scratch tensor, but never addresses it."""
    table = decode_commands(island.words).table
    return any(np.any(table[register] & 0x1FF == Region.CACHE) for register in _REGION_REGISTERS)
