"""The limits on one command, taken alone. The compiler's own block search shares nothing with this."""

from __future__ import annotations

from collections.abc import Iterator

from compiler.npu.u55_u65.decode.operations import Function, Operation
from compiler.npu.u55_u65.geometry import geometry_of
from compiler.npu.u55_u65.registers import ElementwiseMode
from compiler.simulator.execution.launches import Kind, Transfer
from compiler.simulator.execution.legality import (
    ALIGNMENT_BYTES,
    alignment_problems,
    block_problems,
    buffered_plane,
    depth_problems,
    window_problems,
)
from compiler.simulator.faults import Fault, FaultKind
from compiler.support.arithmetic import ceil_div, round_up
from compiler.target.accelerator import Accelerator, FamilyName

_LARGEST_BLOCK = (32, 64, 128)
_BANK_BYTES = 1024
_OUTPUT_BANKS = 2
_TABLE_BANKS = 2
_SCALED_MODES = (
    ElementwiseMode.MUL,
    ElementwiseMode.ADD,
    ElementwiseMode.SUB,
    ElementwiseMode.ABS,
    ElementwiseMode.LRELU,
)
_BIT_MODES = (ElementwiseMode.CLZ, ElementwiseMode.SHL, ElementwiseMode.SHR)


def operation_faults(operation: Operation, accelerator: Accelerator) -> list[Fault]:
    findings = (
        (FaultKind.ILLEGAL_OPERATION, _operand_problems(operation)),
        (FaultKind.ILLEGAL_OPERATION, _type_problems(operation)),
        (FaultKind.ILLEGAL_OPERATION, _kernel_problems(operation)),
        (FaultKind.ILLEGAL_OPERATION, _scaling_problems(operation)),
        (FaultKind.ILLEGAL_BLOCK, block_problems(operation, geometry_of(accelerator).microblock, _LARGEST_BLOCK)),
        (FaultKind.SHRAM_LAYOUT, _buffer_problems(operation, accelerator)),
        (FaultKind.MISALIGNED, alignment_problems(operation)),
    )
    return [Fault(kind, message) for kind, messages in findings for message in messages]


def transfer_faults(transfer: Transfer, accelerator: Accelerator) -> Iterator[Fault]:
    for side in (transfer.source, transfer.destination):
        in_shram = side.region.name == "SHRAM"
        box = side.boxes[0]
        offset = box.address - side.region.window.start
        aligned = not (offset % ALIGNMENT_BYTES or box.shape[-1] % ALIGNMENT_BYTES)
        if not aligned and (in_shram or accelerator.family is FamilyName.U55):
            message = f"the {side.name} is {box.shape[-1]} bytes at offset {offset}; both must be multiples of 16"
            yield Fault(FaultKind.MISALIGNED, message)
        if in_shram and (side is transfer.source or offset < geometry_of(accelerator).lut_address):
            message = f"the {side.name} is {side.place(box.address)}; a transfer may only write the table area"
            yield Fault(FaultKind.SHRAM_LAYOUT, f"{message}, from byte {geometry_of(accelerator).lut_address}")


def _operand_problems(operation: Operation) -> Iterator[str]:
    kind, ifm, ofm = operation.kind, operation.ifm, operation.ofm
    for operand in operation.inputs:
        if operand.dtype.itemsize == 4 and operand.zero_point:
            yield f"a 32-bit {operand.name} must have zero point 0, not {operand.zero_point}"
        if operand.dtype.itemsize == 1 and operand.zero_point + 128 * (operand.dtype.kind == "i") not in range(256):
            yield f"the zero point of the {operand.name} is {operand.zero_point}, which is no {operand.dtype}"
    yield from depth_problems(operation)
    if operation.block_dependency > 3:
        yield f"BLOCKDEP is {operation.block_dependency}; at most 3 is allowed"
    if operation.output.function in (Function.TANH, Function.SIGMOID) and ofm.dtype != "int16":
        yield f"the built-in {operation.output.function.value} is only known for int16, not {ofm.dtype}"
    if operation.output.clip_type.itemsize > ofm.dtype.itemsize:
        yield f"the clip range {operation.output.clip_type} is wider than the OFM's {ofm.dtype}"
    bits = operation.buffers.accumulator_bits
    wide = ifm.dtype.itemsize == 2 and (operation.sums_channels or kind is Kind.DEPTHWISE)
    if bits < (40 if wide else 32) and kind not in (Kind.ELEMENTWISE, Kind.MAX_POOL):
        yield f"{bits}-bit accumulators are too narrow for a {kind.value} on {ifm.dtype}"


def _type_problems(operation: Operation) -> Iterator[str]:
    """The pairs of IFM and OFM types that Arm allows. A 1x1 average pool converts between any."""
    kind, kernel, ifm, ofm = operation.kind, operation.kernel, operation.ifm.dtype, operation.ofm.dtype
    if ifm.itemsize == 4 and kind not in (Kind.ELEMENTWISE, Kind.REDUCE_SUM):
        yield f"a {kind.value} takes no 32-bit input"
    has_window = kernel.y.extent * kernel.x.extent > 1
    if ifm != ofm and (kind is Kind.MAX_POOL or (kind is Kind.AVERAGE_POOL and has_window)):
        yield f"this {kind.value} turns {ifm} into {ofm}, but must keep its type"
    if operation.elementwise and operation.elementwise.mode in _BIT_MODES:
        mode = ElementwiseMode(operation.elementwise.mode)
        if ifm != "int32":
            yield f"{mode.name} reads only int32, not {ifm}"
        if ofm != "int32" and mode is not ElementwiseMode.SHR:
            yield f"{mode.name} writes only int32, not {ofm}"


def _kernel_problems(operation: Operation) -> Iterator[str]:
    kind, kernel = operation.kind, operation.kernel
    yield from window_problems(operation)
    height, width = kernel.y.extent, kernel.x.extent
    most_rows, most_area = (64, 4096) if operation.weights else (256, 65536)
    if height > most_rows or height * width > most_area:
        yield f"the kernel is {height}x{width}; a {kind.value} allows {most_rows} rows and an area of {most_area}"
    if kind is Kind.AVERAGE_POOL and kernel.padded and max(height, width) > 8:
        yield f"the kernel is {height}x{width}; a padded average pool allows 8x8"


def _scaling_problems(operation: Operation) -> Iterator[str]:
    elementwise = operation.elementwise
    if operation.weights and operation.output.scale is not None:
        yield f"a {operation.kind.value} takes its scales from records, but the global scale bit is set"
    if elementwise is None:
        return
    if elementwise.mode in _SCALED_MODES and operation.output.scale is None:
        yield f"{ElementwiseMode(elementwise.mode).name} needs the global scale bit"
    factors = (elementwise.scale_a.multiplier, elementwise.factor_b)
    wide = next((side for side in (operation.ifm, operation.ofm) if side.dtype.itemsize == 4), None)
    if wide and (elementwise.scaled_operand or factors != (1, 1)):
        found = f"mode {elementwise.scaled_operand} and factors {factors}"
        yield f"with a 32-bit {wide.name} the operands cannot be scaled, but they have {found}"
    elif not elementwise.scaled_operand and max(factors) >> 16:
        yield f"operand factors have 16 bits, but they are {factors}"
    # Vela's softmax leaves a multiplier on 32-bit operands, where it has no effect.
    multiplier = operation.output.scale.multiplier if operation.output.scale else 1
    if wide is operation.ofm and elementwise.mode in _SCALED_MODES and multiplier != 1:
        yield f"a 32-bit OFM can only be shifted, but the multiplier of OFM_SCALE is {multiplier}"


def _buffer_problems(operation: Operation, accelerator: Accelerator) -> Iterator[str]:
    buffers = operation.buffers
    keeps_table = geometry_of(accelerator).lut_always_reserved or operation.output.table is not None
    top = geometry_of(accelerator).shram_banks - _TABLE_BANKS * keeps_table
    input_banks = _input_banks(operation, accelerator)
    areas = [("IFM", _OUTPUT_BANKS, buffers.inputs_end, input_banks)]
    if buffers.ifm2_start is not None:
        areas = [
            ("IFM", _OUTPUT_BANKS, buffers.ifm2_start, input_banks),
            ("IFM2", buffers.ifm2_start, buffers.inputs_end, input_banks),
        ]
    areas.append(("accumulators", buffers.accumulators_start, top, _accumulator_banks(operation, accelerator)))
    for name, start, end, banks in areas:
        if end - start < banks:
            block = "x".join(map(str, operation.block))
            yield f"a block of {block} needs {banks} banks for its {name}, and has those from {start} to {end}"
    if buffers.inputs_end > buffers.accumulators_start:
        yield f"IFM_IB_END is {buffers.inputs_end}, above AB_START at {buffers.accumulators_start}"


def _input_banks(operation: Operation, accelerator: Accelerator) -> int:
    kernel, size = operation.kernel, operation.ifm.dtype.itemsize
    rows, columns = map(round_up, buffered_plane(operation), geometry_of(accelerator).microblock)
    if not operation.sums_channels:
        channels = operation.block[2]
    elif size == 2:
        channels = round_up(min(operation.ifm.shape[2], 16), 4)
    else:
        channels = round_up(min(operation.ifm.shape[2], 16 if kernel.part_kernel else 32), 8)
    size_bytes = rows * columns * round_up(channels * size, 8)
    return _double_buffer_banks(size_bytes, geometry_of(accelerator).input_granule_banks[size // 2])


def _accumulator_banks(operation: Operation, accelerator: Accelerator) -> int:
    if operation.kind is Kind.ELEMENTWISE:
        return 0
    rows, columns, channels = operation.block
    if geometry_of(accelerator).microblock[0] == 2 and operation.ofm.shape[0] == 1 and operation.kernel.y.extent == 1:
        rows = 1
    bits = operation.buffers.accumulator_bits
    granules = (8 if accelerator.macs >= 256 else 4, *geometry_of(accelerator).accumulator_granule_banks)
    granule = granules[(16, 32, 40).index(bits)]
    return _double_buffer_banks(rows * columns * round_up(channels, 8) * bits // 8, granule)


def _double_buffer_banks(size_bytes: int, granule_banks: int) -> int:
    return round_up(2 * ceil_div(size_bytes, _BANK_BYTES), granule_banks)
