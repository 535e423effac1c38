"""Simulators in which one use of the hardware goes wrong. They share no logic with the product's detector."""

from compiler.simulator.execution.launches import Kind
from compiler.simulator.execution.machine import Machine
from compiler.target.accelerator import FamilyName
from compiler.target.uses import HardwareUse

_ADD, _SUB = 1, 2


def _wraps_by_columns(registers, launch, npu):
    maps = [each for each in (*launch.inputs, launch.ofm) if each.tiles]
    return any(registers[f"{each.name}_WIDTH0_M1"] + 1 < each.shape[1] for each in maps if each.shape[0] == 1)


def _second_input_wraps(registers, launch, npu):
    if launch.ifm2 is None or not launch.ifm2.tiles:
        return False
    rows, columns, _ = launch.ifm2.shape
    return registers["IFM2_HEIGHT0_M1"] + 1 < rows or registers["IFM2_WIDTH0_M1"] + 1 < columns


def _overwrites_its_own_input(registers, launch, npu):
    """That of an earlier stripe of the same layer."""
    if not (launch.scale_records and launch.ifm.tiles and launch.ofm.tiles):
        return False
    layer = launch.scale_records[0].start, npu._memory.data[launch.weights[0].start : launch.weights[0].end].tobytes()
    earlier = vars(npu).setdefault("earlier_stripes", {}).setdefault(layer, [])
    overwrites = any(npu._memory.shared_byte(read, launch.ofm.write_access()) is not None for read in earlier)
    earlier.append(launch.ifm.read_access())
    return overwrites and launch.ofm.shape[:2] != (1, 1)


def _has_unequal_factors(registers, launch, npu):
    sums = launch.kind is Kind.ELEMENTWISE and launch.elementwise.mode in (_ADD, _SUB)
    return sums and not registers["IFM_PRECISION"] >> 8 & 3 and registers["OPA_SCALE"] != registers["OPB_SCALE"]


def _is_as_written(read, written, memory):
    """Whether it has bytes of a map that is still as an operation left it."""
    over = (each for each in written if memory.shared_byte(read, each[0]) is not None)
    return any((ofm.load(memory) == values.astype(ofm.dtype)).all() for _, ofm, values in over)


def _reads_computed_weights(registers, launch, npu):
    return (
        launch.weights
        and registers["WEIGHT_REGION"]
        and _is_as_written(launch.weights[0], npu.written[-64:], npu._memory)
    )


def _rounds_once(registers, launch, npu):
    if not launch.weights or launch.ifm.dtype.itemsize > 1:
        return False
    is_u85 = npu._accelerator.family is FamilyName.U85
    return registers["OFM_SCALE"] >> 45 == 1 if is_u85 else registers["OFM_PRECISION"] >> 14 == 2


def _subtracts_into_a_byte(registers, launch, npu):
    return launch.subtracts and (launch.ifm.dtype.itemsize, launch.ofm.dtype.itemsize, registers["ACTIVATION_MAX"]) == (
        4,
        1,
        1,
    )


def _reads_what_a_stream_left(registers, launch, npu):
    """Not for models with CPU operators, whose jobs pass whole tensors so."""
    memory = npu._memory
    left, memory.written = vars(npu).setdefault("left", vars(memory).get("written", [])), npu.written
    alike = [each for each in left if each[1].strides == launch.ifm.strides]
    return launch.ifm.tiles and _is_as_written(launch.ifm.read_access(), alike, memory)


_GOES_WRONG = {
    HardwareUse.SECOND_INPUT_WRAP: _second_input_wraps,
    HardwareUse.COLUMN_WRAP: _wraps_by_columns,
    HardwareUse.STRIPE_OVERLAP: _overwrites_its_own_input,
    HardwareUse.UNEQUAL_FACTORS: _has_unequal_factors,
    HardwareUse.FURTHER_REGIONS: lambda registers, launch, npu: launch.weights and registers["WEIGHT_REGION"] > 2,
    HardwareUse.SEPARATE_SCALES: lambda registers, launch, npu: (
        launch.weights and registers["WEIGHT_REGION"] != registers["SCALE_REGION"]
    ),
    HardwareUse.COMPUTED_WEIGHTS: _reads_computed_weights,
    HardwareUse.SINGLE_ROUNDING: _rounds_once,
    HardwareUse.CLAMPED_DIFFERENCE: _subtracts_into_a_byte,
    HardwareUse.RESUMED_STREAMS: _reads_what_a_stream_left,
    HardwareUse.NARROW_ACCUMULATORS: lambda registers, launch, npu: (
        launch.weights and launch.ifm.dtype.itemsize == 2 and not registers["ACC_FORMAT"] & 3
    ),
    HardwareUse.CHAINING: lambda registers, launch, npu: registers["OFM_PRECISION"] >> 14 == 2,
    HardwareUse.FAST_DECODER: lambda registers, launch, npu: launch.weights and registers["WEIGHT_FORMAT"] & 1,
}


def break_use(monkeypatch, use):
    """From now on, an operation that makes the use gets the lowest bit of every result wrong."""
    shown, set_registers = Machine._shown, Machine._set_registers

    def remembering(npu, registers, values):
        vars(npu).setdefault("sent", {}).update(zip((each.name for each in registers), values, strict=True))
        set_registers(npu, registers, values)

    def broken(npu, launch, executed):
        written = vars(npu).setdefault("written", [])
        if _GOES_WRONG[use](npu.sent, launch, npu):
            executed = executed._replace(ofm=executed.ofm ^ 1)
        written += [(launch.ofm.write_access(), launch.ofm, executed.ofm)] if launch.ofm.tiles else []
        return shown(npu, launch, executed)

    monkeypatch.setattr(Machine, "_shown", broken)
    monkeypatch.setattr(Machine, "_set_registers", remembering)
