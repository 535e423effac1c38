"""What a compiled file, from any compiler, needs of the memories and leaves to the CPU."""

from __future__ import annotations

from compiler.formats.tflite.compiled import NpuOperator, is_npu_operator, npu_operators
from compiler.formats.tflite.model import TfliteModel
from compiler.frontends.source_operator import SourceOperator
from compiler.frontends.tflite.importer import import_operators
from compiler.frontends.tflite.operators import counted, operators_of_other_subgraphs, source_operator
from compiler.npu.family import family_of
from compiler.pipeline.footprint import footprint_of
from compiler.pipeline.results import Footprint
from compiler.support.quick_classes import dataclass, replace
from compiler.target.hardware import Region


@dataclass(frozen=True, slots=True)
class Needs:
    footprint: Footprint
    cpu_operators: tuple[SourceOperator, ...]  # numbered as in the compiled file
    copying: tuple[SourceOperator, ...] = ()  # NPU operators whose edges the runtime copies


def needs_of(model: TfliteModel, file_bytes: int) -> Needs:
    footprint = footprint_of(model, file_bytes, has_cache=any(map(_uses_cache, npu_operators(model))))
    reason = "the compiled model has it on the CPU"
    main = (source_operator(node, reason) for node in import_operators(model.main, 0))
    listed = zip(
        counted(model, (*main, *operators_of_other_subgraphs(model))),
        (operator for subgraph in model.subgraphs for operator in subgraph.operators),
        strict=True,
    )
    on_cpu = (replace(each, cpu_reason=reason) for each, operator in listed if not is_npu_operator(operator))
    return Needs(footprint, tuple(on_cpu))


def _uses_cache(island: NpuOperator) -> bool:
    """With one SRAM, Vela still lists a fast scratch tensor, but never addresses it."""
    return family_of(island.accelerator).timing.decode_commands(island.words).table.addresses_region(Region.CACHE)
