"""Area, energy and power, to first order."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import lru_cache

from compiler.target.hardware import MemoryKind
from dse.designs.design import Point
from dse.spec.technology import Technology

_MIB = 1 << 20


def area_mm2(technology: Technology, macs: int, sram_bytes: int) -> float:
    """The area of the NPU and the SRAM. Rounded, so that equal areas tie."""
    return round(technology.npu_mm2 + technology.mac_mm2 * macs + technology.sram_mm2_per_mib * sram_bytes / _MIB, 9)


def energy_uj(technology: Technology, point: Point, sram_bytes: int) -> float:
    """The energy of one inference."""
    fixed_pj, sram_pj_at_one_mib = _energy_parts_pj(technology, point)
    return (fixed_pj + sram_pj_at_one_mib * math.sqrt(sram_bytes / _MIB)) / 1e6


@lru_cache(maxsize=4096)
def _energy_parts_pj(technology: Technology, point: Point) -> tuple[float, float]:
    assert point.program is not None
    macs = sum(operator.mac_count for operator in point.operators if operator.cpu_reason is None)
    fixed_pj = technology.mac_pj * macs + technology.active_mw * point.program.latency_ms * 1e6
    sram_pj = 0.0
    for port in point.program.step.timing.traffic:
        if port.memory is MemoryKind.SRAM:
            sram_pj += technology.sram_read_pj_per_byte * port.read_bytes
            sram_pj += technology.sram_write_pj_per_byte * port.write_bytes
        else:
            per_byte = technology.flash_pj_per_byte if port.memory is MemoryKind.FLASH else technology.dram_pj_per_byte
            fixed_pj += per_byte * (port.read_bytes + port.write_bytes)
    return fixed_pj, sram_pj


def physical_metrics(technology: Technology, macs: int, sram_bytes: int, points: Sequence[Point]) -> dict[str, float]:
    """The metrics that depend on the SRAM's size. Energy and power need a program for every point."""
    metrics = {"sram": sram_bytes, "area": area_mm2(technology, macs, sram_bytes)}
    if all(point.program for point in points):
        energies = [energy_uj(technology, point, sram_bytes) for point in points]
        powers_uw = [energy * (point.workload.rate_hz or 0) for energy, point in zip(energies, points, strict=True)]
        busy_uw = max(powers_uw) if points[0].is_alone else sum(powers_uw)
        metrics["energy"] = sum(energies)
        metrics["power"] = busy_uw / 1e3 + technology.sram_leakage_mw_per_mib * sram_bytes / _MIB
    return metrics
