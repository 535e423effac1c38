"""Vela's own estimate of cycles and traffic, for the Ethos-U85, whose commands our replay does not know."""

from __future__ import annotations

import csv
from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress

from compiler.simulator.measurement import NO_SOURCE, LayerTiming, Limiter, Timing, Traffic
from compiler.simulator.timing.vela_sources import debug_table, source_operators
from compiler.support.errors import InputError
from compiler.target.hardware import MemoryKind
from compiler.target.platform import Platform

_Row = Mapping[str, str]

# In Sram_Only, Vela calls the constants' part of the SRAM on-chip flash.
_NAMES = {MemoryKind.SRAM: ("Sram", "OnChipFlash"), MemoryKind.FLASH: ("OffChipFlash",), MemoryKind.DRAM: ("Dram",)}
_SUMMARY_PREFIXES = {"Sram": "sram", "OnChipFlash": "on_chip_flash", "OffChipFlash": "off_chip_flash", "Dram": "dram"}
_CONSTANTS = ("Weights", "Scales", "Lut")


def estimated_timing(summary: str, debug_database: str, platform: Platform, command_bytes: int) -> Timing:
    """The totals are the summary's. They are split by operator only if the debug database adds up to them.

    Vela does not count the fetching of commands; their bytes are added here, and cost no cycles.
    """
    try:
        whole = _timing_of({NO_SOURCE: [_summary_as_row(summary)]}, platform, command_bytes)
    except (KeyError, ValueError, TypeError, StopIteration) as error:
        raise InputError(f"this Vela wrote no summary that we can read: {error!r}") from None
    with suppress(KeyError, ValueError, TypeError):
        detailed = _timing_of(_rows_by_source(debug_database), platform, command_bytes)
        if _totals(detailed) == _totals(whole):
            return detailed
    return whole


def _totals(timing: Timing) -> list[int]:
    return [timing.cycles, *(traffic.read_bytes + traffic.write_bytes for traffic in timing.traffic)]


def _timing_of(groups: Mapping[int, Sequence[_Row]], platform: Platform, command_bytes: int) -> Timing:
    layers = [
        LayerTiming(
            source=source,
            cycles=_total(rows, ["op_cycles"]),
            limiter=_limiter(rows, platform),
            traffic=_traffic(rows, platform, command_bytes if source == NO_SOURCE else 0),
        )
        for source, rows in sorted(groups.items())
    ]
    traffic = _traffic([row for rows in groups.values() for row in rows], platform, command_bytes)
    return Timing(cycles=sum(layer.cycles for layer in layers), traffic=traffic, layers=tuple(layers))


def _summary_as_row(text: str) -> _Row:
    """Under the debug database's names. Scales and tables are only in the totals, and are taken for weights read."""
    summary = next(csv.DictReader(text.splitlines()))

    def number(column: str) -> int:
        return round(float(summary[column]))

    row = {"op_cycles": number("cycles_total"), "npu_cycles": number("cycles_npu")}
    for name, prefix in _SUMMARY_PREFIXES.items():
        known = {
            f"{name}FeatureMap_read": number(f"{prefix}_feature_map_read_bytes"),
            f"{name}FeatureMap_write": number(f"{prefix}_feature_map_write_bytes"),
            f"{name}Weights_write": number(f"{prefix}_weight_write_bytes"),
        }
        row |= known | {f"{name}Weights_read": number(f"{prefix}_total_bytes") - sum(known.values())}
        row[f"{name}_ac"] = number(f"cycles_{prefix}_access")
    return {column: str(value) for column, value in row.items()}


def _rows_by_source(text: str) -> dict[int, list[_Row]]:
    operator_of = source_operators(text)
    details = {row["id"]: row for row in debug_table(text, "perf_debug")}
    groups: dict[int, list[_Row]] = defaultdict(list, {NO_SOURCE: []})
    for row in debug_table(text, "perf"):
        if row["operator"] != "Passthrough":  # which is work on the CPU
            groups[operator_of.get(row["source_id"], NO_SOURCE)].append(details[row["id"]] | row)
    return groups


def _total(rows: Sequence[_Row], columns: Sequence[str]) -> int:
    return sum(int(row.get(column) or 0) for row in rows for column in columns)


def _limiter(rows: Sequence[_Row], platform: Platform) -> Limiter:
    busy = {Limiter.MACS: _total(rows, ["npu_cycles"])}
    for memory in platform.memories:
        busy[Limiter(memory.kind.value)] = _total(rows, [f"{name}_ac" for name in _NAMES[memory.kind]])
    return max(busy, key=busy.__getitem__)


def _traffic(rows: Sequence[_Row], platform: Platform, command_bytes: int) -> tuple[Traffic, ...]:
    return tuple(
        _memory_traffic(rows, memory.kind, command_bytes if memory is platform.memories[-1] else 0)
        for memory in platform.memories
    )


def _memory_traffic(rows: Sequence[_Row], kind: MemoryKind, command_bytes: int) -> Traffic:
    def columns(uses: Sequence[str], *directions: str) -> list[str]:
        return [f"{name}{use}_{direction}" for name in _NAMES[kind] for use in uses for direction in directions]

    everything = columns(("FeatureMap", *_CONSTANTS), "read", "write")
    rates = (_total([row], everything) / max(int(row["op_cycles"]), 1) for row in rows)
    return Traffic(
        memory=kind,
        feature_map_read_bytes=_total(rows, columns(["FeatureMap"], "read")),
        feature_map_write_bytes=_total(rows, columns(["FeatureMap"], "write")),
        weight_read_bytes=_total(rows, columns(_CONSTANTS, "read")),
        weight_write_bytes=_total(rows, columns(_CONSTANTS, "write")),
        command_read_bytes=command_bytes,
        peak_bytes_per_cycle=max(rates, default=0.0),
    )
