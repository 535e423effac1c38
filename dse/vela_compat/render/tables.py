"""NAME_summary_SYSTEM.csv and NAME_per-layer.csv, with the columns and units of Vela 5.2."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

from compiler.pipeline.provision import memory_bytes
from compiler.simulator.measurement import LayerTiming, Limiter, Traffic
from compiler.support.quick_classes import replace
from compiler.target.hardware import MemoryKind, MemoryMode
from compiler.target.platform import Platform
from dse.report.cells import text_cell
from dse.sizing.memory import occupied_bytes_by_source
from dse.vela_compat.single import SingleProgram

# We do not tell the two kinds of flash apart, so on-chip flash is always unused.
_MEMORIES = {
    "sram": MemoryKind.SRAM,
    "dram": MemoryKind.DRAM,
    "on_chip_flash": None,
    "off_chip_flash": MemoryKind.FLASH,
}
_AREAS = {MemoryKind.SRAM: "SRAM", MemoryKind.DRAM: "DRAM", MemoryKind.FLASH: "Off-chip Flash"}
_TRAFFIC = ("feature_map_read_bytes", "feature_map_write_bytes", "weight_read_bytes", "weight_write_bytes")
PER_LAYER_COLUMNS = (
    *("Original Operator", "NNG Operator", "Target", "Staging Usage", "Peak% (Staging)", "Op Cycles"),
    *("Network% (cycles)", "NPU", "SRAM AC", "DRAM AC", "OnFlash AC", "OffFlash AC", "MAC Count", "Network% (MAC)"),
    *("Util% (MAC)", "Name"),
)


def summary_row(program: SingleProgram, network: str) -> dict[str, Any]:
    target, timing, footprint = program.target, program.step.timing, program.step.footprint
    platform, accelerator = target.platform, target.accelerator
    on_npu = [operator for operator in program.staircase.operators if operator.cpu_reason is None]
    mac_count = sum(operator.mac_count for operator in on_npu)
    rate = platform.clock_hz / timing.cycles if timing.cycles else 0.0
    external = (platform.external or platform.sram).kind
    budget_bytes = 1 << accelerator.address_bits if program.budget_bytes is None else program.budget_bytes
    return {
        "experiment": "default",
        "network": text_cell(network),
        "accelerator_configuration": f"Ethos_{accelerator.family.upper()}_{accelerator.macs}",
        "system_config": text_cell(target.system),
        "memory_mode": text_cell(target.memory_mode),
        "core_clock": platform.clock_hz,
        "arena_cache_size": budget_bytes / 1024,
        **{f"{name}_bandwidth": _rate(platform, kind) * platform.clock_hz / 2**30 for name, kind in _MEMORIES.items()},
        "weights_storage_area": _AREAS[external],
        "feature_map_storage_area": _AREAS[external if platform.mode is MemoryMode.DEDICATED_SRAM else MemoryKind.SRAM],
        "inferences_per_second": rate,
        "batch_size": 1,
        "inference_time": timing.cycles / platform.clock_hz,
        "passes_before_fusing": len(program.staircase.operators),
        "passes_after_fusing": sum(layer.source >= 0 and layer.cycles > 0 for layer in timing.layers),
        **{f"{name}_memory_used": _used_bytes(program, kind) / 1024 for name, kind in _MEMORIES.items()},
        "total_original_weights": sum(operator.constant_bytes for operator in on_npu),
        "total_npu_encoded_weights": footprint.constant_bytes,
        **dict(_traffic_columns(timing.traffic)),
        "nn_macs": mac_count,
        "nn_tops": 2 * mac_count * rate / 1e12,
        "cycles_npu": timing.cycles,
        **{f"cycles_{name}_access": _access_cycles(timing.traffic, platform, kind) for name, kind in _MEMORIES.items()},
        "cycles_total": timing.cycles,
    }


def per_layer_rows(program: SingleProgram) -> Iterator[list[Any]]:
    timing, operators, platform = program.step.timing, program.staircase.operators, program.target.platform
    layers = {layer.source: layer for layer in timing.layers}
    network_macs = sum(operator.mac_count for operator in operators if operator.cpu_reason is None)
    rows = [(op.index, op.kind, op.name, op.cpu_reason is None, op.mac_count) for op in operators]
    rows += [(source, "", "(commands of no operator)", True, 0) for source in layers.keys() - {row[0] for row in rows}]
    staging = _staging_bytes_by_source(program)
    peak_bytes = max(staging.values(), default=0)
    for source, kind, name, on_npu, mac_count in rows:
        layer = layers.get(source, LayerTiming(source=source, cycles=0, limiter=Limiter.WAITING, traffic=()))
        macs, staging_bytes = mac_count * on_npu, staging.get(source, 0)
        yield [
            *(text_cell(kind), text_cell(kind), "NPU" if on_npu else "CPU"),
            *(staging_bytes, _percent(staging_bytes, peak_bytes)),
            *(layer.cycles, _percent(layer.cycles, timing.cycles), layer.cycles),
            *(_access_cycles(layer.traffic, platform, memory) for memory in _MEMORIES.values()),
            *(macs, _percent(macs, network_macs), _percent(macs, layer.cycles * program.target.accelerator.macs)),
            text_cell(name),
        ]


def _staging_bytes_by_source(program: SingleProgram) -> dict[int, int]:
    """Of what --arena-cache-size limits, which includes a model's state unless that is in DRAM."""
    step, mode = program.step, program.target.platform.mode
    state_bytes = step.footprint.arena_cache_bytes(mode) - step.footprint.shared_sram_bytes(mode)
    return {source: state_bytes + size_bytes for source, size_bytes in occupied_bytes_by_source(step, mode).items()}


def _traffic_columns(traffic: Sequence[Traffic]) -> Iterator[tuple[str, int]]:
    for name, kind in _MEMORIES.items():
        for column in _TRAFFIC:
            yield f"{name}_{column}", sum(getattr(port, column) for port in traffic if port.memory is kind)
        yield f"{name}_total_bytes", _moved_bytes(traffic, kind)


def _used_bytes(program: SingleProgram, kind: MemoryKind | None) -> int:
    """The bytes used as Vela counts them: without the runtime, the file's tables, or the boot flash."""
    footprint = replace(program.step.footprint, runtime_bytes=0, file_bytes=0)
    return memory_bytes([footprint], program.target.platform)[kind] if kind else 0


def _rate(platform: Platform, kind: MemoryKind | None) -> float:
    return sum(memory.bytes_per_cycle for memory in platform.memories if memory.kind is kind)


def _moved_bytes(traffic: Sequence[Traffic], kind: MemoryKind | None) -> int:
    return sum(port.read_bytes + port.write_bytes for port in traffic if port.memory is kind)


def _access_cycles(traffic: Sequence[Traffic], platform: Platform, kind: MemoryKind | None) -> int:
    return round(_moved_bytes(traffic, kind) / (_rate(platform, kind) or 1))


def _percent(part: int, whole: int) -> float:
    return 100 * part / whole if whole else 0.0
