"""What we know of each chip's memory system beyond its vendor's settings for Vela.

`benchmarks/accuracy.py` fits the measured values again, and a test holds them to that fit.
"""

from __future__ import annotations

from typing import Any, NamedTuple

from compiler.support.units import Delay
from compiler.target.named_memory import DeviceKind
from compiler.target.vela_ini.settings import BUS_WIDTH_KEY, DEVICE_KEY, Settings


class ChipSystem(NamedTuple):
    settings: Settings  # these stand above the vendor's
    caveat: str
    parent: str | None  # the published system that it starts from, if the vendor gives none for it


def _system(
    bus_bytes: int, device: DeviceKind, caveat: str = "", parent: str | None = None, **settings: Any
) -> ChipSystem:
    """With the width of the chip's own bus, a memory keeps its bytes a second on any NPU."""
    return ChipSystem({BUS_WIDTH_KEY: bus_bytes, DEVICE_KEY: device, **settings}, caveat, parent)


_M55M1: dict[str, Any] = {"core_clock": 220e6, "Sram_clock_scale": 0.717, "inference_overhead": Delay(4450.0)}
_M55M1_CAVEAT = "the bandwidths and the driver's time are fitted to measurements on a board"
# Renesas's Linux clock driver runs the NPU at 1 GHz, but its bus at a quarter of a 1.6 GHz PLL.
_RZG3E_BUS_SCALE = 0.4

CHIP_SYSTEMS = {
    "Alif_HP_MRAM": _system(8, DeviceKind.MRAM),
    "Alif_HP_OSPI": _system(8, DeviceKind.SERIAL_FLASH),
    "Alif_HP_DTCM_MRAM": _system(8, DeviceKind.MRAM),
    "Alif_HE_MRAM": _system(8, DeviceKind.MRAM),
    "Alif_U85_MRAM": _system(16, DeviceKind.MRAM),
    "Alif_U85_OSPI": _system(16, DeviceKind.SERIAL_FLASH),
    "Himax_WE2": _system(8, DeviceKind.SERIAL_FLASH),
    "Nuvoton_M55M1": _system(8, DeviceKind.EMBEDDED_FLASH, _M55M1_CAVEAT, **_M55M1, OffChipFlash_clock_scale=0.134),
    "Nuvoton_M55M1_HyperRAM": _system(
        8, DeviceKind.PSRAM, _M55M1_CAVEAT, "Nuvoton_M55M1", **_M55M1, OffChipFlash_clock_scale=0.0889
    ),
    "Renesas_RA8P1": _system(8, DeviceKind.MRAM),
    "Renesas_RZG3E": _system(
        8,
        DeviceKind.DRAM,
        "its bus runs at 400 MHz; the latencies and the driver's time are fitted to measurements on a board",
        Sram_clock_scale=_RZG3E_BUS_SCALE,
        Sram_read_latency=Delay(136.0),
        Sram_write_latency=Delay(136.0),
        Sram_max_reads=4,  # as Renesas gives for the RA8P1
        Sram_max_writes=4,
        Dram_clock_scale=_RZG3E_BUS_SCALE,
        Dram_read_latency=Delay(694.0),
        Dram_write_latency=Delay(347.0),
        inference_overhead=Delay(seconds=152e-6),
    ),
    "Infineon_PSOC_Edge_QSPI": _system(8, DeviceKind.SERIAL_FLASH),
    "Synaptics_SR100_LPMEM": _system(8, DeviceKind.MRAM),  # a slow SRAM; this is the nearest kind on the die
    "Synaptics_SR100_Flash66": _system(8, DeviceKind.SERIAL_FLASH),
    "Synaptics_SR100_Flash100": _system(8, DeviceKind.SERIAL_FLASH),
    "Synaptics_SRW1500_Flash48": _system(8, DeviceKind.SERIAL_FLASH),
    "Synaptics_SRW1500_Flash100": _system(8, DeviceKind.SERIAL_FLASH),
    "NXP_iMX93_U65": _system(
        16,
        DeviceKind.DRAM,
        "the DRAM's latency and the driver's time are fitted to one measurement on a board",
        Dram_read_latency=Delay(400.0),
        Dram_write_latency=Delay(200.0),
        inference_overhead=Delay(seconds=108e-6),
    ),
}
