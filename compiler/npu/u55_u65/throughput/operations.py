"""What each operation of a table costs on one piece of hardware."""

from __future__ import annotations

from functools import lru_cache

import numpy as np

from compiler.npu.u55_u65.geometry import geometry_of
from compiler.npu.u55_u65.throughput.columns import Cost, Op
from compiler.npu.u55_u65.throughput.constants import FITTED, Constants
from compiler.npu.u55_u65.throughput.kernel import Npu, fill_costs
from compiler.support.arithmetic import FloatArray, IntArray
from compiler.target.hardware import REGIONS, Hardware
from compiler.target.ports import Port, port_of

# The kernel sees rows as records, so that it can name their columns.
_OPERATION = np.dtype([(column.name.lower(), np.int64) for column in Op])
_COST = np.dtype([(column.name.lower(), np.float64) for column in Cost])
_PORT = np.dtype([(name, np.float64) for name in Port._fields])


def operation_costs(operations: IntArray, hardware: Hardware, constants: Constants = FITTED) -> FloatArray:
    """`operations[row, Op]` to `costs[row, Cost]`."""
    costs = np.empty((len(operations), len(Cost)))
    rows = np.ascontiguousarray(operations, dtype=np.int64).view(_OPERATION)[:, 0]
    fill_costs(rows, _npu_of(hardware, constants), constants, costs.view(_COST)[:, 0])
    return costs


@lru_cache(maxsize=16)
def _npu_of(hardware: Hardware, constants: Constants) -> Npu:
    accelerator, geometry = hardware.accelerator, geometry_of(hardware.accelerator)
    height, width, depth = geometry.microblock
    ports = [port_of(memory, hardware, constants) for memory in hardware.memories]
    return Npu(
        macs=float(accelerator.macs),
        cores=float(geometry.cores),
        microblock_height=float(height),
        microblock_width=float(width),
        microblock_depth=float(depth),
        beat_bytes=float(accelerator.beat_bytes),
        ports=np.array([ports[hardware.memory_index(region)] for region in range(REGIONS)], dtype=_PORT),
        external_regions=sum(hardware.port_index(region) << region for region in range(REGIONS)),
    )
