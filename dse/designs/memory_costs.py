"""What each memory behind the second port costs in area and energy."""

from __future__ import annotations

from functools import lru_cache
from typing import NamedTuple

from compiler.target.hardware import MemoryKind
from compiler.target.named_memory import DeviceKind
from dse.spec.technology import Technology
from dse.spec.variants import Variant

_NAMES = {
    DeviceKind.MRAM: "MRAM",
    DeviceKind.EMBEDDED_FLASH: "embedded flash",
    DeviceKind.SERIAL_FLASH: "flash",
    DeviceKind.PSRAM: "PSRAM",
    DeviceKind.DRAM: "DRAM",
}


class MemoryCost(NamedTuple):
    name: str
    kind: DeviceKind
    pj_per_byte: float
    fixed_mm2: float = 0.0
    mm2_per_mib: float = 0.0
    standby_mw: float = 0.0
    active_mw: float = 0.0  # while an inference that touches it runs
    size_bytes: int | None = None

    @property
    def keeps_its_data(self) -> bool:
        return self.kind.memory_kind is MemoryKind.FLASH


@lru_cache(maxsize=1024)
def memory_costs(technology: Technology, variant: Variant) -> tuple[MemoryCost, ...]:
    """In the order of the platform's memories, without the SRAM."""
    platform = variant.platform
    if platform is None or platform.external is None:
        return ()
    if not variant.memories:
        by_port = DeviceKind.DRAM if platform.external.kind is MemoryKind.DRAM else DeviceKind.SERIAL_FLASH
        bytes_per_s = platform.external.bytes_per_cycle * platform.clock_hz / variant.values.get("bus_share", 1.0)
        return (_typical(technology, platform.device or by_port, float(f"{bytes_per_s:.6g}")),)
    costs = []
    for memory in variant.memories:
        cost = _typical(technology, memory.kind, memory.bytes_per_s)
        costs.append(
            cost._replace(
                name=memory.name,
                size_bytes=memory.size_bytes,
                pj_per_byte=cost.pj_per_byte if memory.pj_per_byte is None else memory.pj_per_byte,
                standby_mw=cost.standby_mw if memory.standby_mw is None else memory.standby_mw,
                fixed_mm2=cost.fixed_mm2 if memory.area_mm2 is None else memory.area_mm2,
                mm2_per_mib=cost.mm2_per_mib if memory.area_mm2 is None else 0.0,
            )
        )
    return tuple(costs)


def _typical(technology: Technology, kind: DeviceKind, bytes_per_s: float) -> MemoryCost:
    name, serial_mm2 = _NAMES[kind], technology.serial_interface_mm2
    match kind:
        case DeviceKind.MRAM:
            return MemoryCost(name, kind, technology.mram_pj_per_byte, mm2_per_mib=technology.mram_mm2_per_mib)
        case DeviceKind.EMBEDDED_FLASH:
            pj_per_byte, mm2_per_mib = technology.embedded_flash_pj_per_byte, technology.embedded_flash_mm2_per_mib
            return MemoryCost(name, kind, pj_per_byte, mm2_per_mib=mm2_per_mib)
        case DeviceKind.SERIAL_FLASH:
            standby_mw = technology.flash_standby_mw
            return MemoryCost(name, kind, technology.flash_pj_per_byte, serial_mm2, standby_mw=standby_mw)
        case DeviceKind.PSRAM:
            standby_mw = technology.psram_standby_mw
            return MemoryCost(name, kind, technology.psram_pj_per_byte, serial_mm2, standby_mw=standby_mw)
        case DeviceKind.DRAM:
            return MemoryCost(
                name,
                kind,
                technology.dram_pj_per_byte,
                technology.dram_interface_mm2 + technology.dram_mm2_per_gb_per_s * bytes_per_s / 1e9,
                standby_mw=technology.dram_standby_mw,
                active_mw=technology.dram_active_mw_per_gb_per_s * bytes_per_s / 1e9,
            )
