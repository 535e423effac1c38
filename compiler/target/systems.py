"""The memory systems and modes that need no file: Arm's examples, and the published settings of shipping chips."""

from __future__ import annotations

from typing import Any, NamedTuple

from compiler.support.quick_classes import replace
from compiler.support.text import folded
from compiler.support.units import Delay
from compiler.target.chip_systems import CHIP_SYSTEMS
from compiler.target.hardware import MemoryMode
from compiler.target.vela_ini.reader import SectionKey
from compiler.target.vela_ini.settings import AREA_KEYS, SRAM_LIMIT_KEY, STANDARD_MODES, Part, Section


class _Port(NamedTuple):
    """None where the source gives no figure."""

    clock_scale: float
    burst_length: int
    read_latency: int
    write_latency: int | None = None
    max_reads: int | None = None
    max_writes: int | None = None
    ports_used: int | None = None
    max_burst: int | None = None


_ARM = "Arm's example, from Vela 5.2.0"
_ALIF = "alifsemi/alif_ml-embedded-evaluation-kit, ensemble_vela.ini"
_HIMAX = "HimaxWiseEyePlus/YOLOv8_on_WE2, himax_vela.ini"
_NUVOTON = "OpenNuvoton/NuML_Toolkit, default_vela.ini"
_RA8P1 = "a copy of renesas/ruhmi-framework-mcu, mcu_compile.py; unconfirmed"
_RZG3E = "renesas-rz/rz-ethos-u, RZG3E_vela.ini"
_INFINEON = "a user's copy from ModusToolbox ML Pack 3.0.0, pse84_u55.ini"
_SYNAPTICS = "synaptics-astra-mcu/sr-model-compiler"
_NXP = "nxp-imx/ethos-u-vela, vela.ini"
_FLASH, _DRAM = "OffChipFlash", "Dram"

# name, MHz, SRAM, the second memory and its figures, source
# fmt: off
_SYSTEMS = (
    ("Ethos_U55_Deep_Embedded", 200, _Port(1, 32, 32, 32, 8, 8), _FLASH, _Port(1 / 16, 128, 64, 0, 2, 0), _ARM),
    ("Ethos_U55_High_End_Embedded", 500, _Port(1, 32, 32, 32, 4, 4), _FLASH, _Port(1 / 8, 128, 64, 0, 2, 0), _ARM),
    ("Ethos_U65_Embedded", 500, _Port(1, 32, 32, 32, 8, 8), _FLASH, _Port(1 / 16, 128, 64, 0, 2, 0), _ARM),
    ("Ethos_U65_Mid_End", 500, _Port(1, 32, 32, 32, 8, 8), _DRAM, _Port(15 / 32, 128, 500, 250, 12, 6), _ARM),
    ("Ethos_U65_High_End", 1000, _Port(1, 32, 32, 32, 16, 16), _DRAM, _Port(15 / 64, 128, 500, 250, 24, 12), _ARM),
    ("Ethos_U65_Client_Server", 1000, _Port(1, 32, 32, 32, 16, 16), _DRAM, _Port(3 / 4, 128, 500, 250, 24, 12), _ARM),
    ("Ethos_U85_SYS_Flash_Low", 200, _Port(1, 64, 8, 8, 8, 8, 2), _FLASH, _Port(1 / 16, 128, 32, 0, 2, 0), _ARM),
    ("Ethos_U85_SYS_Flash_High", 500, _Port(1, 64, 32, 32, 8, 8, 2), _FLASH, _Port(1 / 16, 128, 64, 0, 2, 0), _ARM),
    ("Ethos_U85_SYS_DRAM_Low", 500, _Port(1, 64, 16, 16, 8, 8, 2), _DRAM, _Port(15 / 32, 128, 500, 250, 24, 12), _ARM),
    ("Ethos_U85_SYS_DRAM_Mid", 1000, _Port(1, 64, 32, 32, 8, 8, 2), _DRAM, _Port(3 / 4, 128, 500, 250, 64, 32), _ARM),
    ("Ethos_U85_SYS_DRAM_High", 1000, _Port(1, 64, 32, 32, 8, 8, 4), _DRAM, _Port(3 / 4, 128, 500, 250, 64, 32, 2),
     _ARM),
    ("Alif_HP_MRAM", 400, _Port(0.762, 8, 29, 29), _FLASH, _Port(0.121, 16, 60), _ALIF),
    ("Alif_HP_OSPI", 400, _Port(0.762, 8, 29, 29), _FLASH, _Port(0.052, 16, 108), _ALIF),
    ("Alif_HP_DTCM_MRAM", 400, _Port(0.889, 32, 5, 5), _FLASH, _Port(0.118, 64, 60), _ALIF),
    ("Alif_HE_MRAM", 160, _Port(1, 8, 13, 13), _FLASH, _Port(0.303, 16, 24), _ALIF),
    ("Alif_U85_MRAM", 400, _Port(1, 32, 2, ports_used=2), _FLASH, _Port(0.121, 256, 15), _ALIF),
    ("Alif_U85_OSPI", 400, _Port(1, 32, 2, ports_used=2), _FLASH, _Port(0.052, 16, 54), _ALIF),
    ("Himax_WE2", 400, _Port(1, 32, 16, 16), _FLASH, _Port(1 / 64, 32, 64), _HIMAX),
    ("Nuvoton_M55M1", 200, _Port(1, 32, 32, 32), _FLASH, _Port(1 / 8, 128, 64), _NUVOTON),
    ("Renesas_RA8P1", 500, _Port(0.465, 32, 32, 32, 4, 4), _FLASH, _Port(0.465, 128, 64, 0, 2, 0, max_burst=128),
     _RA8P1),
    ("Renesas_RZG3E", 1000, _Port(1, 32, 32, 32), _DRAM, _Port(1, 128, 500, 250), _RZG3E),
    ("Infineon_PSOC_Edge_QSPI", 400, _Port(0.47, 64, 12, 12, 8, 8), _FLASH, _Port(0.025, 128, 100, 100, 4, 0),
     _INFINEON),
    ("Synaptics_SR100_LPMEM", 400, _Port(1, 64, 4, 4, 4, 4), _FLASH, _Port(1 / 4, 64, 4, 0, 4, 0), _SYNAPTICS),
    ("Synaptics_SR100_Flash66", 400, _Port(1, 64, 4, 4, 4, 4), _FLASH, _Port(0.1675, 64, 64, 0, 2, 0), _SYNAPTICS),
    ("Synaptics_SR100_Flash100", 400, _Port(1, 64, 4, 4, 4, 4), _FLASH, _Port(1 / 4, 64, 64, 0, 2, 0), _SYNAPTICS),
    ("Synaptics_SRW1500_Flash48", 200, _Port(0.5, 64, 4, 4, 4, 4), _FLASH, _Port(0.24, 64, 10, 0, 2, 0), _SYNAPTICS),
    ("Synaptics_SRW1500_Flash100", 200, _Port(0.5, 64, 4, 4, 4, 4), _FLASH, _Port(0.5, 64, 20, 0, 2, 0), _SYNAPTICS),
    ("NXP_iMX93_U65", 1000, _Port(1, 32, 32, 32), _DRAM, _Port(15 / 64, 128, 500, 250), _NXP),
)
# fmt: on

# The cache in NXP's ini; the cache in Renesas's, which is also the whole SRAM of the NPU in its device tree.
_SRAM_LIMITS_KIB = {"NXP_iMX93_U65": 384, "Renesas_RZG3E": 244}

# name, the ports of the constants, the arena and the cache, KiB of cache
_MODES = (
    *((name, ports, None) for name, ports in STANDARD_MODES.values()),
    *((f"Dedicated_Sram_{kib}KB", STANDARD_MODES[MemoryMode.DEDICATED_SRAM][1], kib) for kib in (256, 384, 512)),
)

# The system and the mode that Vela takes for each family when none is named.
DEFAULT_NAMES = {
    "u55": ("Ethos_U55_High_End_Embedded", "Shared_Sram"),
    "u65": ("Ethos_U65_Client_Server", "Dedicated_Sram_384KB"),
    "u85": ("Ethos_U85_SYS_DRAM_Mid", "Dedicated_Sram_384KB"),
}


def builtin_sections() -> dict[SectionKey, Section]:
    """The published sections, with what we know of each chip besides."""
    sections = published_sections()
    for name, known in CHIP_SYSTEMS.items():
        published = sections[Part.SYSTEM, folded(known.parent or name)]
        sections[Part.SYSTEM, folded(name)] = replace(
            published, name=name, settings={**published.settings, **known.settings}, caveat=known.caveat
        )
    return sections


def published_sections() -> dict[SectionKey, Section]:
    """As Arm and the vendors give them. Runs of format 1 were made with these, and find their records by them."""
    sections = {}
    for name, megahertz, sram, memory, port, source in _SYSTEMS:
        settings: dict[str, Any] = {"core_clock": megahertz * 1e6, "axi0_port": "Sram", "axi1_port": memory}
        settings |= _port_settings("Sram", sram) | _port_settings(memory, port)
        if name in _SRAM_LIMITS_KIB:
            settings[SRAM_LIMIT_KEY] = _SRAM_LIMITS_KIB[name] * 1024
        sections[Part.SYSTEM, folded(name)] = Section(name=name, settings=settings, origin=source)
    for name, ports, cache_kib in _MODES:
        settings = dict(zip(AREA_KEYS, ports, strict=True))
        if cache_kib:
            settings["arena_cache_size"] = cache_kib * 1024
        sections[Part.MODE, folded(name)] = Section(name=name, settings=settings, origin=_ARM)
    return sections


def _port_settings(memory: str, port: _Port) -> dict[str, Any]:
    return {
        f"{memory}_{key}": Delay(float(value)) if key.endswith("latency") else value
        for key, value in port._asdict().items()
        if value is not None
    }
