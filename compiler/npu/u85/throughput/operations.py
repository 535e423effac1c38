"""What each operation of a table costs on one Ethos-U85."""

from __future__ import annotations

from functools import lru_cache

import numpy as np

from compiler.npu.throughput.tables import external_region_bits, ports_by_region, record_type, records_of
from compiler.npu.u85.geometry import geometry_of
from compiler.npu.u85.throughput.columns import Cost, Op
from compiler.npu.u85.throughput.constants import FITTED, Constants
from compiler.npu.u85.throughput.kernel import fill_costs
from compiler.npu.u85.throughput.units import Npu
from compiler.support.arithmetic import FloatArray, IntArray
from compiler.target.hardware import Hardware

OPERATION, _COST = record_type(Op, np.int64), record_type(Cost, np.float64)

# By MACs: the read buffers for the IFM, elementwise operands, standard weights and fast weights, in bytes.
_READ_BUFFERS = {
    128: (1664, 1024, 2048, 2048),
    256: (2048, 1664, 2048, 2048),
    512: (2048, 2048, 4096, 4096),
    1024: (4096, 4096, 6656, 3328),
    2048: (4096, 4096, 8192, 4096),
}


def operation_costs(operations: IntArray, hardware: Hardware, constants: Constants = FITTED) -> FloatArray:
    """`operations[row, Op]` to `costs[row, Cost]`."""
    costs = np.empty((len(operations), len(Cost)))
    rows = records_of(np.ascontiguousarray(operations, dtype=np.int64), OPERATION)
    fill_costs(rows, _npu_of(hardware, constants), constants, costs.view(_COST)[:, 0])
    return costs


@lru_cache(maxsize=16)
def _npu_of(hardware: Hardware, constants: Constants) -> Npu:
    accelerator, geometry = hardware.accelerator, geometry_of(hardware.accelerator)
    ifm, operands, weights, fast_weights = map(float, _READ_BUFFERS[accelerator.macs])
    return Npu(
        macs=float(accelerator.macs),
        decoders=float(geometry.decoders),
        input_buffer_bytes=float(geometry.input_buffer_bytes),
        accumulator_buffer_bytes=float(geometry.accumulator_buffer_bytes),
        write_bytes_per_cycle=32.0 if accelerator.macs == 2048 else 16.0,
        ifm_bytes_in_flight=ifm,
        operand_bytes_in_flight=operands,
        weight_bytes_in_flight=weights,
        fast_weight_bytes_in_flight=fast_weights,
        beat_bytes=float(accelerator.beat_bytes),
        ports=ports_by_region(hardware, constants),
        external_regions=external_region_bits(hardware),
    )
