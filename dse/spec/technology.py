"""The coefficients of area and energy."""

from __future__ import annotations

from dataclasses import fields
from functools import cache
from pathlib import Path
from typing import Any

from yaml import MappingNode, Node

from compiler.support.errors import InputError
from compiler.support.quick_classes import dataclass, replace
from compiler.support.spellings import COEFFICIENT
from compiler.support.text import read_text
from compiler.support.units import parse_quantity
from dse.spec.document import Walker, compose, text_of
from dse.spec.paths import Files, checked_name


@dataclass(frozen=True, slots=True, kw_only=True)
class Technology:
    """technology.yaml explains each coefficient, and gives its default.

    A default here leaves its term out. Runs that were stored without that coefficient take it, and keep their figures.
    """

    name: str
    npu_mm2: float
    mac_mm2: float
    sram_mm2_per_mib: float
    mac_pj: float
    sram_read_pj_per_byte: float
    sram_write_pj_per_byte: float
    flash_pj_per_byte: float
    dram_pj_per_byte: float
    active_mw: float
    sram_leakage_mw_per_mib: float
    u65_area_ratio: float = 1.0
    u85_area_ratio: float = 1.0
    mram_mm2_per_mib: float = 0.0
    embedded_flash_mm2_per_mib: float = 0.0
    serial_interface_mm2: float = 0.0
    dram_interface_mm2: float = 0.0
    dram_mm2_per_gb_per_s: float = 0.0
    u85_mac_energy_ratio: float = 1.0
    mram_pj_per_byte: float = 0.0
    embedded_flash_pj_per_byte: float = 0.0
    psram_pj_per_byte: float = 0.0
    cpu_pj_per_cycle: float = 0.0
    clock_pj_per_cycle: float = 0.0
    clock_pj_per_mac_cycle: float = 0.0
    voltage_rise_per_ghz: float = 0.0
    npu_leakage_mw_per_mm2: float = 0.0
    dram_active_mw_per_gb_per_s: float = 0.0
    sram_sleep_saving: float = 0.0
    sleep_mw: float = 0.0
    flash_standby_mw: float = 0.0
    psram_standby_mw: float = 0.0
    dram_standby_mw: float = 0.0


COEFFICIENTS = tuple(field.name for field in fields(Technology) if field.name != "name")


@cache
def default_technology() -> Technology:
    text = Path(__file__).with_name("technology.yaml").read_text(encoding="utf-8")
    return Technology(**_values_in(text, "technology.yaml"))


def read_technology(walker: Walker, node: Node | None, files: Files) -> Technology:
    """A spec's `technology`: a file's name, or the coefficients themselves. Those left out keep their defaults."""
    if isinstance(node, MappingNode) and files.is_saved:
        return Technology(**_values(walker, node))
    if isinstance(node, MappingNode):
        return replace(_defaults_called("as in the spec"), **_values(walker, node))
    if node is not None:
        with walker.at(node, "technology"):
            return technology_file(text_of(node), files)
    return default_technology()


def technology_file(written: str, files: Files) -> Technology:
    path = files.existing(written)
    if not (text := read_text(path)).strip():
        raise InputError(f"is empty; give some of {', '.join(COEFFICIENTS)}", path)
    return replace(_defaults_called(path.name), **_values_in(text, str(path)))


def _defaults_called(name: str) -> Technology:
    return replace(default_technology(), name=name)


def _values_in(text: str, path: str) -> dict[str, Any]:
    walker = Walker(path)
    values = _values(walker, compose(text, path))
    walker.raise_errors()
    return values


def _values(walker: Walker, node: Node) -> dict[str, Any]:
    values: dict[str, Any] = {}
    for key, value in walker.fields(node, "technology", ("name", *COEFFICIENTS)).items():
        with walker.at(value, key):
            text = text_of(value)
            values[key] = checked_name(text) if key == "name" else _parse_coefficient(text)
    return values


def _parse_coefficient(text: str) -> float:
    return float(parse_quantity(text, COEFFICIENT, "a number", allow_zero=True))
