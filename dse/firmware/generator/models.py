"""What the source files say of each program, read from its file."""

from __future__ import annotations

import hashlib

from compiler.formats.tflite.compiled import UNPLANNED, arena_plan
from compiler.formats.tflite.model import Tensor, TfliteModel
from compiler.formats.tflite.reader import read_tflite
from compiler.formats.tflite.writer import BUFFER_ALIGNMENT
from compiler.pipeline.witness import Span
from compiler.support.arithmetic import round_up
from compiler.support.quick_classes import dataclass, replace
from dse.firmware.generator.c_text import identifiers
from dse.firmware.generator.description import Firmware, Program

_DIGEST_LETTERS = 8


@dataclass(frozen=True, slots=True)
class Edge:
    """An input or an output."""

    label: str
    tensor: Tensor
    offset: int
    is_output: bool
    handover_offset: int = 0

    @property
    def scales(self) -> tuple[float, ...]:
        return self.tensor.quantization.scales if self.tensor.quantization else ()

    @property
    def zero_points(self) -> tuple[int, ...]:
        stated = self.tensor.quantization.zero_points if self.tensor.quantization else ()
        return stated if len(stated) == len(self.scales) else (*stated, 0)[:1] * len(self.scales)


@dataclass(frozen=True, slots=True, kw_only=True)
class Model:
    program: Program
    identifier: str
    file: TfliteModel
    inputs: list[Edge]
    outputs: list[Edge]
    admits: list[int]  # 1 for each program that may run at its cuts

    @property
    def edges(self) -> list[Edge]:
        return self.inputs + self.outputs

    @property
    def slot_bytes(self) -> int:
        ends = (each.handover_offset + each.tensor.size_bytes for each in self.outputs)
        return round_up(max(ends, default=0), BUFFER_ALIGNMENT)

    @property
    def digest(self) -> str:
        return program_digest(self.program)

    @property
    def resource_variables(self) -> int:
        handles = (each for graph in self.file.subgraphs for each in graph.operators if each.name == "VAR_HANDLE")
        return len({tuple(each.option_values().values()) for each in handles})

    @property
    def span_lists(self) -> list[tuple[Span, ...]]:
        """The rounds mostly have the same."""
        return list(dict.fromkeys(job.spans for each in self.program.rounds for job in each.jobs))


def program_digest(program: Program) -> str:
    """Its `id` in the log: how the SHA-256 of its images begins."""
    return hashlib.sha256(b"".join(program.deployment.images.values())).hexdigest()[:_DIGEST_LETTERS]


def models_of(firmware: Firmware) -> list[Model]:
    models = []
    names = identifiers((program.name for program in firmware.programs), "model")
    for program, name in zip(firmware.programs, names, strict=True):
        file = read_tflite(program.deployment.images[program.deployment.file_in])
        inputs, outputs = _edges(file, is_output=False), _packed(_edges(file, is_output=True))
        admits = [int(index in program.interrupters) for index in range(len(names))]
        models.append(Model(program=program, identifier=name, file=file, inputs=inputs, outputs=outputs, admits=admits))
    return models


def _edges(file: TfliteModel, *, is_output: bool) -> list[Edge]:
    plan, main = arena_plan(file), file.main
    side, indices = ("OUTPUT", main.outputs) if is_output else ("INPUT", main.inputs)
    return [
        Edge(f"{side}{number}", main.tensors[at], plan[0][at] if plan else UNPLANNED, is_output)
        for number, at in enumerate(indices)
    ]


def _packed(outputs: list[Edge]) -> list[Edge]:
    """The widest types go first in a slot, so that each is aligned without a gap. Views of one result share it."""

    def place(edge: Edge) -> tuple[object, int]:
        return edge.label if edge.offset == UNPLANNED else edge.offset, edge.tensor.size_bytes

    offsets: dict[tuple[object, int], int] = {}
    for edge in sorted(outputs, key=lambda each: -each.tensor.type.bits):
        offsets.setdefault(place(edge), sum(size_bytes for _, size_bytes in offsets))
    return [replace(edge, handover_offset=offsets[place(edge)]) for edge in outputs]
