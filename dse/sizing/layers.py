"""One inference, source operator by source operator."""

from __future__ import annotations

from compiler.frontends.source_operator import SourceOperator
from compiler.pipeline.results import Decision, Step
from compiler.simulator.measurement import Limiter, Traffic
from compiler.support.quick_classes import dataclass
from compiler.target.hardware import MemoryKind
from dse.designs.design import Point


@dataclass(frozen=True, slots=True, kw_only=True)
class Layer:
    source: int
    operator: SourceOperator | None  # None for commands that belong to no operator
    cycles: int
    cpu_ms: float
    limiter: Limiter | None  # None if the NPU does nothing for it
    mac_utilisation: float | None
    traffic: tuple[Traffic, ...]  # in the order of `Platform.memories`; empty if the NPU does nothing for it
    decision: Decision | None

    @property
    def moved_bytes(self) -> list[int]:
        """Read and written, in each memory."""
        return [port.read_bytes + port.write_bytes for port in self.traffic]

    @property
    def traffic_bytes(self) -> dict[MemoryKind, int]:
        totals: dict[MemoryKind, int] = {}
        for port, moved_bytes in zip(self.traffic, self.moved_bytes, strict=True):
            totals[port.memory] = totals.get(port.memory, 0) + moved_bytes
        return totals


def layers_of(point: Point, step: Step, macs: int) -> list[Layer]:
    """Those that take time, on the NPU or on the CPU. Their cycles add up to the step's."""
    assert point.cpu is not None
    operators = {operator.index: operator for operator in point.operators}
    timings = {layer.source: layer for layer in step.timing.layers if layer.cycles or layer.traffic}
    decisions = {decision.source: decision for decision in step.decisions}
    layers = []
    for source in sorted(timings.keys() | point.cpu.ms_by_operator.keys()):
        operator, timing = operators.get(source), timings.get(source)
        mac_count = operator.mac_count if operator and operator.cpu_reason is None else 0
        layers.append(
            Layer(
                source=source,
                operator=operator,
                cycles=timing.cycles if timing else 0,
                cpu_ms=point.cpu.ms_by_operator.get(source, 0.0),
                limiter=timing.limiter if timing else None,
                mac_utilisation=mac_count / (timing.cycles * macs) if mac_count and timing and timing.cycles else None,
                traffic=timing.traffic if timing else (),
                decision=decisions.get(source),
            )
        )
    return layers
