"""The figures of a design that objectives and constraints may name."""

from __future__ import annotations

import re
from collections.abc import Callable
from functools import partial

from compiler.support import spellings, units
from compiler.support.errors import InputError
from compiler.support.quick_classes import dataclass
from compiler.support.text import choose, folded, quoted
from compiler.target.hardware import MemoryKind
from dse.spec.sweep import Constraint

_LEAST_BUS_SHARE = 0.001  # far below any real bus; with much less, a count of cycles overflows


@dataclass(frozen=True, slots=True)
class Unit:
    """Values are in the unit that ends the column's name."""

    parse: Callable[[str], float]
    show: Callable[[float], str]
    suffix: str = ""  # makes an exact value parse back


def _scaled_time(per_second: float, text: str) -> float:
    return units.tidy(units.parse_seconds(text, allow_zero=True) * per_second)


def _parse_share(text: str, *, least: float = 0.0) -> float:
    share = units.parse_number(text, allow_zero=True)
    if share < least:
        raise InputError(f"{quoted(text.strip())} must be at least {least:.1%}")
    if share > 1:
        raise InputError(f"{quoted(text.strip())} is more than the whole; write a share such as 0.5 or 50%")
    return share


def _measured_in(unit: str, kind: spellings.Spellings) -> Unit:

    def parse(text: str) -> float:
        plain = re.sub(r"mm\^?2", "mm\u00b2", text)
        return float(units.parse_quantity(plain, kind, f"an amount, such as 2 {unit}", allow_zero=True))

    return Unit(parse, lambda value: f"{value:.3g} {unit}" if value < 100 else f"{value:,.0f} {unit}")


BYTES = Unit(partial(units.parse_size_bytes, allow_zero=True), units.format_size)
COUNT = Unit(partial(units.parse_count, allow_zero=True), "{:,.0f}".format)
SHARE = Unit(partial(_parse_share, least=_LEAST_BUS_SHARE), "{:.0%}".format)
HERTZ = Unit(units.parse_clock_hz, partial(units.format_rate, unit="Hz"))
BYTES_PER_SECOND = Unit(units.parse_bytes_per_second, partial(units.format_rate, unit="B/s"))
MILLISECONDS = Unit(partial(_scaled_time, 1e3), lambda ms: f"{ms:.4g} ms" if ms < 1e4 else f"{ms:.0f} ms", " ms")
NANOSECONDS = Unit(partial(_scaled_time, 1e9), "{:.4g} ns".format, " ns")
SQUARE_MM = _measured_in("mm\u00b2", spellings.AREA)
MICROJOULES = _measured_in("\u00b5J", spellings.ENERGY)
MILLIWATTS = _measured_in("mW", spellings.POWER)
LOAD = Unit(_parse_share, "{:.1%}".format)


@dataclass(frozen=True, slots=True)
class Metric:
    name: str
    column: str
    unit: Unit
    meaning: str
    maximise: bool = False


METRICS = {
    metric.name: metric
    for metric in (
        Metric("latency", "latency_ms", MILLISECONDS, "one inference of each workload, the CPU's share included"),
        Metric("cycles", "cycles", COUNT, "NPU cycles for one inference of each workload"),
        Metric("sram", "sram_budget_bytes", BYTES, "the SRAM that the design has"),
        Metric("sram_used", "sram_bytes", BYTES, "the SRAM that it uses, the reserve included"),
        Metric("macs", "macs", COUNT, "the NPU's MACs per cycle"),
        Metric("flash", "flash_bytes", BYTES, "constants and commands in flash"),
        Metric("dram", "dram_bytes", BYTES, "everything in DRAM"),
        Metric("traffic", "external_traffic_bytes", BYTES, "flash and DRAM traffic for one inference of each workload"),
        Metric(
            "bandwidth",
            "external_bytes_per_s",
            BYTES_PER_SECOND,
            "flash and DRAM traffic over the latency, for the workload where that is highest",
        ),
        Metric("cpu_ops", "cpu_ops", COUNT, "source operators left on the CPU"),
        Metric("area", "area_mm2", SQUARE_MM, "of the NPU, the memories on the die and the interfaces, to first order"),
        Metric("energy", "energy_uj", MICROJOULES, "of one inference of each workload, to first order"),
        Metric("power", "power_mw", MILLIWATTS, "the average at the workloads' rates, with leakage, sleep and standby"),
        Metric("load", "npu_load", LOAD, "the share of the time that the NPU is taken, at the workloads' rates"),
        Metric("memory_size", "memory_size_bytes", BYTES, "the stated sizes of the named memories, added up"),
        Metric("clock", "clock_hz", HERTZ, "the NPU's clock"),
        Metric("bus_share", "bus_share", SHARE, "the part of each memory's bandwidth that the NPU gets"),
        *(
            Metric(f"{kind}_bandwidth", f"{kind}_bandwidth_bytes_per_s", BYTES_PER_SECOND, f"the {kind}'s peak rate")
            for kind in MemoryKind
        ),
        *(
            Metric(f"{kind}_latency", f"{kind}_latency_ns", NANOSECONDS, f"the {kind}'s read latency", maximise=True)
            for kind in MemoryKind
        ),
    )
}


def metric_named(text: str) -> str:
    """A column's name will do as well."""
    by_column = {metric.column: name for name, metric in METRICS.items()}
    return by_column.get(folded(text)) or choose(text, METRICS, "metric")


def parse_weight(text: str) -> float:
    return units.parse_number(text, allow_zero=True)


def parse_constraint(metric: str, text: str) -> Constraint:
    """With no sign, the limit is on the worse side."""
    spelt = text.strip().replace("\u2264", "<=").replace("\u2265", ">=")
    sign = re.match(r"[<>=!]*", spelt)
    assert sign is not None
    if sign[0] not in ("", "<=", ">=", "<", ">"):
        raise InputError(f"{quoted(text)} should start with <=, <, >= or >")
    comparison = sign[0] or (">=" if METRICS[metric].maximise else "<=")
    return Constraint(metric, comparison, METRICS[metric].unit.parse(spelt[sign.end() :]))
