"""What each operation of a table costs on one piece of hardware."""

from __future__ import annotations

from functools import lru_cache

import numpy as np

from compiler.npu.throughput.tables import external_region_bits, ports_by_region, record_type, records_of
from compiler.npu.u55_u65.geometry import geometry_of
from compiler.npu.u55_u65.throughput.columns import Cost, Op
from compiler.npu.u55_u65.throughput.constants import FITTED, Constants
from compiler.npu.u55_u65.throughput.kernel import Npu, fill_costs
from compiler.support.arithmetic import FloatArray, IntArray
from compiler.target.hardware import Hardware

OPERATION, _COST = record_type(Op, np.int64), record_type(Cost, np.float64)


def operation_costs(operations: IntArray, hardware: Hardware, constants: Constants = FITTED) -> FloatArray:
    """`operations[row, Op]` to `costs[row, Cost]`."""
    costs = np.empty((len(operations), len(Cost)))
    rows = records_of(np.ascontiguousarray(operations, dtype=np.int64), OPERATION)
    fill_costs(rows, _npu_of(hardware, constants), constants, costs.view(_COST)[:, 0])
    return costs


@lru_cache(maxsize=16)
def _npu_of(hardware: Hardware, constants: Constants) -> Npu:
    accelerator, geometry = hardware.accelerator, geometry_of(hardware.accelerator)
    height, width, depth = geometry.microblock
    return Npu(
        macs=float(accelerator.macs),
        cores=float(geometry.cores),
        microblock_height=float(height),
        microblock_width=float(width),
        microblock_depth=float(depth),
        beat_bytes=float(accelerator.beat_bytes),
        ports=ports_by_region(hardware, constants),
        external_regions=external_region_bits(hardware),
    )
