"""What each operation of a table costs on one piece of hardware."""

from __future__ import annotations

import numpy as np

from compiler.npu.u55_u65.throughput.columns import Cost, Op
from compiler.npu.u55_u65.throughput.constants import FITTED, Constants
from compiler.npu.u55_u65.throughput.kernel import Npu, fill_costs
from compiler.npu.u55_u65.throughput.ports import port_index, port_of
from compiler.support.arithmetic import FloatArray, IntArray
from compiler.target.hardware import Hardware

# The kernel sees rows as records, so that it can name their columns.
_OPERATION = np.dtype([(column.name.lower(), np.int64) for column in Op])
_COST = np.dtype([(column.name.lower(), np.float64) for column in Cost])


def operation_costs(operations: IntArray, hardware: Hardware, constants: Constants = FITTED) -> FloatArray:
    """`operations[row, Op]` to `costs[row, Cost]`."""
    accelerator = hardware.accelerator
    height, width, depth = accelerator.microblock
    npu = Npu(
        macs=float(accelerator.macs),
        cores=float(accelerator.cores),
        microblock_height=float(height),
        microblock_width=float(width),
        microblock_depth=float(depth),
        beat_bytes=float(accelerator.beat_bytes),
        sram=port_of(hardware.sram, hardware, constants),
        external=port_of(hardware.external or hardware.sram, hardware, constants),
        external_regions=sum(port_index(region, hardware) << region for region in range(8)),
    )
    costs = np.empty((len(operations), len(Cost)))
    rows = np.ascontiguousarray(operations, dtype=np.int64).view(_OPERATION)[:, 0]
    fill_costs(rows, npu, constants, costs.view(_COST)[:, 0])
    return costs
