"""Area, energy and power by their sources, to first order. docs/energy.md gives the formulas."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple, TypeAlias

from compiler.simulator.measurement import Traffic
from compiler.target.hardware import MemoryKind
from dse.designs.design import Point, sharing_groups
from dse.designs.memory_costs import MemoryCost, memory_costs
from dse.spec.sweep import Spec
from dse.spec.technology import Technology
from dse.spec.triggers import mean_rates_hz
from dse.spec.variants import Variant

BySource: TypeAlias = dict[str, float]  # a memory's sources begin with its name

_MIB = 1 << 20
_REFERENCE_CLOCK_HZ = 400e6
_HIGHEST_VOLTAGE_RATIO = 2.0  # no process allows more, whatever clock is asked for


class Inference(NamedTuple):
    """What the energy of one inference depends on."""

    macs: int
    traffic: Sequence[Traffic]
    latency_ms: float
    cpu_ms: float


class _Energy(NamedTuple):
    """Of one inference in µJ, or of many in mW. Only the SRAM's part depends on the SRAM's size."""

    others: BySource
    sram_at_one_mib: float

    def by_source(self, sram_bytes: int) -> BySource:
        return {"SRAM access": self.sram_at_one_mib * math.sqrt(sram_bytes / _MIB), **self.others}


class _Duty(NamedTuple):
    """The steady state of workloads that share the chip."""

    power: _Energy
    awake_share: float
    retained_bytes: int


def area_by_source(technology: Technology, variant: Variant, sram_bytes: int, points: Sequence[Point]) -> BySource:
    """In mm² of the die. A memory on the die is as large as stated, or else as large as what it stores."""
    areas = {"NPU": _npu_mm2(technology, variant), "SRAM": technology.sram_mm2_per_mib * sram_bytes / _MIB}
    costs = memory_costs(technology, variant)
    for index, cost in enumerate(costs, start=1):
        size_bytes = cost.mm2_per_mib and (cost.size_bytes or _stored_bytes(tuple(points), index))
        areas[f"{cost.name} {'array' if cost.kind.is_on_die else 'interface'}"] = (
            cost.fixed_mm2 + cost.mm2_per_mib * size_bytes / _MIB
        )
    if not any(cost.keeps_its_data for cost in costs):
        areas["boot flash interface"] = technology.serial_interface_mm2
    return areas


def energy_uj(technology: Technology, variant: Variant, point: Point, sram_bytes: int) -> float:
    """The energy of one inference."""
    return sum(_point_energy(technology, variant, point).by_source(sram_bytes).values())


def point_energy_by_source(technology: Technology, variant: Variant, point: Point, sram_bytes: int) -> BySource:
    return _point_energy(technology, variant, point).by_source(sram_bytes)


def inference_energy_uj(technology: Technology, variant: Variant, inference: Inference, sram_bytes: int) -> BySource:
    return _energy(technology, variant, inference).by_source(sram_bytes)


def power_by_source(spec: Spec, variant: Variant, sram_bytes: int, points: Sequence[Point]) -> BySource:
    """The average in mW at the workloads' mean rates. Of workloads that each have the chip alone, the highest."""
    technology, powers = spec.technology, []
    for duty in _duties(technology, variant, tuple(points)):
        idle_bytes = max(0, sram_bytes - duty.retained_bytes - spec.sram_reserve_bytes)
        leaking_bytes = sram_bytes - idle_bytes * (1 - duty.awake_share) * min(technology.sram_sleep_saving, 1)
        leakage_mw = technology.sram_leakage_mw_per_mib * leaking_bytes / _MIB
        powers.append({**duty.power.by_source(sram_bytes), "SRAM leakage": leakage_mw})
    return max(powers, key=lambda sources: sum(sources.values()))


def physical_metrics(spec: Spec, variant: Variant, sram_bytes: int, points: Sequence[Point]) -> dict[str, float]:
    """The metrics that depend on the SRAM's size. Energy and power need a program for every point."""
    area = sum(area_by_source(spec.technology, variant, sram_bytes, points).values())
    metrics = {"sram": sram_bytes, "area": round(area, 9)}  # so that equal areas tie
    if all(point.program for point in points):
        metrics["energy"] = sum(energy_uj(spec.technology, variant, point, sram_bytes) for point in points)
        metrics["power"] = sum(power_by_source(spec, variant, sram_bytes, points).values())
    return metrics


def npu_macs(point: Point) -> int:
    return sum(operator.mac_count for operator in point.operators if operator.cpu_reason is None)


def _npu_mm2(technology: Technology, variant: Variant) -> float:
    ratio = {"u65": technology.u65_area_ratio, "u85": technology.u85_area_ratio}.get(variant.family, 1.0)
    return ratio * (technology.npu_mm2 + technology.mac_mm2 * variant.macs)


@lru_cache(maxsize=1024)
def _stored_bytes(points: tuple[Point, ...], memory_index: int) -> int:
    footprints = ([point.program.footprint for point in group if point.program] for group in sharing_groups(points))
    return max(sum(each.stored_bytes_by_memory().get(memory_index, 0) for each in group) for group in footprints)


@lru_cache(maxsize=4096)
def _point_energy(technology: Technology, variant: Variant, point: Point) -> _Energy:
    assert point.program is not None and point.cpu is not None
    traffic, latency_ms = point.program.step.timing.traffic, point.program.latency_ms
    return _energy(technology, variant, Inference(npu_macs(point), traffic, latency_ms, point.cpu.milliseconds))


def _energy(technology: Technology, variant: Variant, inference: Inference) -> _Energy:
    assert variant.platform is not None
    clock_hz, latency_ms = variant.platform.clock_hz, inference.latency_ms
    voltage = 1 + technology.voltage_rise_per_ghz * (clock_hz - _REFERENCE_CLOCK_HZ) / 1e9
    uj_per_pj = min(max(voltage, 1 / _HIGHEST_VOLTAGE_RATIO), _HIGHEST_VOLTAGE_RATIO) ** 2 / 1e6
    mac_pj = technology.mac_pj * (technology.u85_mac_energy_ratio if variant.family == "u85" else 1)
    cycle_pj = technology.clock_pj_per_cycle + technology.clock_pj_per_mac_cycle * variant.macs
    sources = {
        "MACs": uj_per_pj * mac_pj * inference.macs,
        "clock": uj_per_pj * cycle_pj * clock_hz * latency_ms / 1e3,
        "CPU operators": uj_per_pj * technology.cpu_pj_per_cycle * clock_hz * inference.cpu_ms / 1e3,
        "NPU leakage": technology.npu_leakage_mw_per_mm2 * _npu_mm2(technology, variant) * latency_ms,
        "rest of the chip": technology.active_mw * latency_ms,
    }
    for cost, moved_bytes in _moved_bytes(technology, variant, inference.traffic):
        sources[f"{cost.name} access"] = cost.pj_per_byte * moved_bytes / 1e6 + cost.active_mw * latency_ms
    sram_pj = sum(
        technology.sram_read_pj_per_byte * port.read_bytes + technology.sram_write_pj_per_byte * port.write_bytes
        for port in inference.traffic
        if port.memory is MemoryKind.SRAM
    )
    return _Energy(sources, uj_per_pj * sram_pj)


def _moved_bytes(technology: Technology, variant: Variant, traffic: Sequence[Traffic]) -> list[tuple[MemoryCost, int]]:
    """Of each memory behind the second port that an inference touches."""
    moved = (port.read_bytes + port.write_bytes for port in traffic if port.memory is not MemoryKind.SRAM)
    return [(cost, count) for cost, count in zip(memory_costs(technology, variant), moved, strict=False) if count]


@lru_cache(maxsize=4096)
def _duties(technology: Technology, variant: Variant, points: tuple[Point, ...]) -> list[_Duty]:
    rates_hz = dict(zip(points, mean_rates_hz([point.workload for point in points]), strict=True))
    return [_duty(technology, variant, {point: rates_hz[point] for point in group}) for group in sharing_groups(points)]


def _duty(technology: Technology, variant: Variant, rates_hz: dict[Point, float]) -> _Duty:
    """A memory that no inference touches is taken to be switched off, or not fitted."""
    assert variant.platform is not None
    power_mw: BySource = defaultdict(float)
    sram_mw, awake_share, retained_bytes = 0.0, 0.0, 0
    for point, rate_hz in rates_hz.items():
        assert point.program is not None
        energy = _point_energy(technology, variant, point)
        for source, microjoules in energy.others.items():
            power_mw[source] += microjoules * rate_hz / 1e3
        for cost, _ in _moved_bytes(technology, variant, point.program.step.timing.traffic):
            power_mw[f"{cost.name} standby"] = cost.standby_mw
        sram_mw += energy.sram_at_one_mib * rate_hz / 1e3
        awake_share += point.program.latency_ms * rate_hz / 1e3
        retained_bytes += point.program.footprint.own_sram_bytes(variant.platform.mode)
    return _Duty(_Energy({**power_mw, "sleep": technology.sleep_mw}, sram_mw), min(awake_share, 1.0), retained_bytes)
