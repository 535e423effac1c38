"""From the registers at a launch to an operation."""

from __future__ import annotations

from typing import Any

import numpy as np

from compiler.formats.command_stream import Action
from compiler.npu.u85.decode.operations import (
    Accumulators,
    Operand,
    Operation,
    OutputStage,
    Resize,
    ResizeAxis,
    Scale,
)
from compiler.npu.u85.geometry import TABLE_MEMORY_BYTES, geometry_of
from compiler.npu.u85.registers import (
    MICROBLOCK_PLANES,
    SCALAR_BROADCAST,
    TRANSPOSES,
    WEIGHT_STREAMS,
    AccumulatorStart,
    ConvMode,
    ElementwiseMode,
    PoolMode,
    Reg,
    ResizeMode,
    RoundingMode,
    Storage,
    TableFunction,
)
from compiler.simulator.execution.feature_maps import FeatureMap, Shape, Tile
from compiler.simulator.execution.fields import (
    FieldReader,
    MapRegisters,
    bits,
    choose,
    ifm_plane,
    illegal,
    member,
    quantized,
    signed,
)
from compiler.simulator.execution.launches import Kernel, Kind, Upscale
from compiler.simulator.execution.scaling import Rounding
from compiler.simulator.memory import Access, linear_access

_KINDS: dict[int, dict[int, Kind]] = {
    Action.CONV: {ConvMode.WEIGHTS: Kind.CONV, ConvMode.MATMUL: Kind.MATMUL},
    Action.DEPTHWISE: {0: Kind.DEPTHWISE},
    Action.POOL: {
        PoolMode.MAX: Kind.MAX_POOL,
        PoolMode.AVERAGE: Kind.AVERAGE_POOL,
        PoolMode.REDUCE_SUM: Kind.REDUCE_SUM,
        PoolMode.SUM: Kind.SUM_POOL,
        PoolMode.NONE: Kind.IDLE_POOL,
        PoolMode.MIN: Kind.MIN_POOL,
        PoolMode.ARGMAX_X: Kind.ARGMAX_X,
        PoolMode.ARGMAX_Y: Kind.ARGMAX_Y,
    },
    Action.ELEMENTWISE: dict.fromkeys(ElementwiseMode, Kind.ELEMENTWISE),
    Action.RESIZE: dict.fromkeys(ResizeMode, Kind.RESIZE),
}
_UNARY = (ElementwiseMode.LRELU, ElementwiseMode.ABS, ElementwiseMode.CLZ, ElementwiseMode.NOT)
# function: the type of its index, the type of its result, and the bytes of its table
_TABLES = {
    TableFunction.UINT8: ("uint8", "uint8", 256),
    TableFunction.INT8: ("int8", "int8", 256),
    TableFunction.INT8_TO_INT16: ("int8", "int16", 512),
    TableFunction.INT8_TO_INT32: ("int8", "int32", 1024),
    TableFunction.INT16: ("int16", "int16", 2048),
    TableFunction.INT16_TO_INT32: ("int16", "int32", 2048),
    TableFunction.TANH: ("int32", "int16", 2048),
    TableFunction.SIGMOID: ("int32", "int16", 2048),
}
_USED_BITS = {
    Reg.IFM_PRECISION: 0xC0CD,
    Reg.IFM2_PRECISION: 0xC0CD,
    Reg.OFM_PRECISION: 0xFFC7,
    Reg.ACC_FORMAT: 0x0773,
    Reg.ACTIVATION: 0x10FF,
    Reg.WEIGHT_FORMAT: 0x0011,
    Reg.OFM_SCALE: 0xE7FF_7FFFFFFF,
    Reg.IFM_SCALE: 0x27FF_7FFFFFFF,
    Reg.IFM2_SCALE: 0x27FF_7FFFFFFF,
    Reg.RESIZE_X_SCALE_N_M1: 0x07FF,
    Reg.RESIZE_Y_SCALE_N_M1: 0x07FF,
    Reg.RESIZE_X_OFFSET: 0x0FFF,
    Reg.RESIZE_Y_OFFSET: 0x0FFF,
    Reg.RESIZE_X_STEP: 0x7FFF_07FF07FF,
    Reg.RESIZE_Y_STEP: 0x7FFF_07FF07FF,
}
_MOST_EARLY_BITS = 30


class Decoder(FieldReader):
    names = Reg
    widest_element_bytes = 8

    def operation(self, action: int, parameter: int) -> Operation:
        kind = choose(_KINDS[action], parameter, f"the mode of {Action(action).name}")
        shape = self._shape("OFM")
        accumulators, microblock = self._accumulators()
        output = self._output_stage()
        height, width, depth = (shape[axis] for axis in output.axes)
        result = self._operand("OFM", (height, width, depth))
        mode = ElementwiseMode(parameter) if kind is Kind.ELEMENTWISE else None
        kernel = Kernel(upscale=self._upscale()) if kind in (Kind.ELEMENTWISE, Kind.RESIZE) else self._window()
        if mode is None:
            operands = self._window_operands(kind, kernel, shape, accumulators)
        else:
            operands = self._elementwise_operands(mode, shape)
        has_weights = kind is Kind.CONV or kind is Kind.DEPTHWISE
        weight_format = self._checked(Reg.WEIGHT_FORMAT) if has_weights or kind is Kind.MATMUL else 0
        is_fast, is_sparse = bool(bits(weight_format, 0, 1)), bool(bits(weight_format, 4, 1))
        has_records = accumulators.has_output and not output.is_global and kind not in (Kind.ELEMENTWISE, Kind.RESIZE)
        ifm = operands[0].map
        return Operation(
            kind=kind,
            ifm=ifm,
            ifm2=operands[1].map if len(operands) > 1 else None,
            ofm=result.map,
            kernel=kernel,
            weights=self._weights(is_fast) if has_weights else (),
            scale_records=(self._scale_records(),) if has_records else (),
            table=self._table(output.function, result.map.dtype),
            block=self._shape("OFM_BLK"),
            slice_channels=self._slice_channels(kind, kernel, ifm.dtype.itemsize, is_sparse, microblock[2]),
            block_dependency=self.registers[Reg.BLOCKDEP],
            subtracts=mode is ElementwiseMode.SUB,
            shape=shape,
            operands=operands,
            result=result,
            microblock=microblock,
            accumulators=accumulators,
            output=output,
            elementwise=mode,
            negative_scale=self._scale(Reg.IFM2_SCALE) if mode is ElementwiseMode.LRELU else Scale(),
            resize=self._resize(ResizeMode(parameter)) if kind is Kind.RESIZE else None,
            has_fast_weights=is_fast,
            has_sparse_weights=is_sparse,
        )

    def _checked(self, register: Reg) -> int:
        """A value of the Ethos-U55 often sets bits that are reserved here."""
        value = self.registers[register]
        if reserved := value & ~_USED_BITS[register]:
            raise illegal(f"{register.name} has the reserved bits {reserved:#x} set")
        return value

    def _accumulators(self) -> tuple[Accumulators, Shape]:
        setting = self._checked(Reg.ACC_FORMAT)
        width_bits = choose({0: 32, 1: 48}, bits(setting, 0, 2), "the width of ACC_FORMAT")
        start = member(AccumulatorStart, bits(setting, 4, 2), "the start of ACC_FORMAT")
        plane = choose(dict(enumerate(MICROBLOCK_PLANES)), bits(setting, 8, 3), "the micro-block of ACC_FORMAT")
        for microblock in geometry_of(self.accelerator).microblocks:
            if microblock[:2] == plane:
                return Accumulators(width_bits, start, not bits(setting, 6, 1)), microblock
        raise illegal(f"{self.accelerator.name} has no micro-block of {plane[0]}x{plane[1]}")

    def _slice_channels(self, kind: Kind, kernel: Kernel, ifm_bytes: int, is_sparse: bool, group: int) -> int:
        if kind is Kind.REDUCE_SUM:
            return 32 if ifm_bytes == 4 else 64
        if kernel.part_kernel:
            return 16
        if is_sparse:
            return 128 if ifm_bytes == 1 else 64
        return 32 if ifm_bytes == 2 and group == 16 and self.accelerator.macs <= 256 else 64

    def _operand(self, name: str, shape: Shape) -> Operand:
        storage = Storage(bits(self._checked(Reg[f"{name}_PRECISION"]), 14, 2))
        if storage in (Storage.TILES, Storage.STACKED_TILES):
            return Operand(self._feature_map(name, shape), storage)
        buffer = self._value(f"{name}_REGION") if storage is Storage.CHAINED else 0
        return Operand(self._outside_memory(name, shape, self._value(f"{name}_ZERO_POINT")), storage, buffer)

    def _outside_memory(self, name: str, shape: Shape, zero_point: int) -> FeatureMap:
        dtype = self._element_type(name)
        return FeatureMap(name, self.internal, shape, dtype, quantized(zero_point, dtype), False, (0, 0, 0), ())

    def _tiles(self, own: MapRegisters, shape: Shape) -> tuple[Tile, ...]:
        registers, (height, width, _) = self.registers, shape
        if bits(registers[own.precision], 14, 2) == Storage.TILES:
            return super()._tiles(own, shape)
        second = min(registers[own.height0_m1] + 1, height)
        third = height if second == height else min(max(registers[own.height1_m1] + 1, second), height)
        stack = (((0, second), own.base0), ((second, third), own.base1), ((third, height), own.base2))
        return tuple(Tile(rows, (0, width), registers[base]) for rows, base in stack if rows[0] < rows[1])

    def _window_operands(
        self, kind: Kind, kernel: Kernel, shape: Shape, accumulators: Accumulators
    ) -> tuple[Operand, ...]:
        if kind is Kind.IDLE_POOL:
            ifm = Operand(self._outside_memory("IFM", shape, 0), Storage.NONE)
        elif kind is Kind.RESIZE:
            height, width = self._value("KERNEL_HEIGHT_M1") + 1, self._value("KERNEL_WIDTH_M1") + 1
            ifm = self._operand("IFM", (height, width, self._value("IFM_DEPTH_M1") + 1))
        else:
            ifm = self._operand("IFM", (*ifm_plane(kernel, shape), self._value("IFM_DEPTH_M1") + 1))
        if kind is Kind.MATMUL:
            return ifm, self._operand("IFM2", (1, shape[2], ifm.map.shape[2]))
        if accumulators.start is AccumulatorStart.IFM2:
            return ifm, self._operand("IFM2", shape)
        return (ifm,)

    def _elementwise_operands(self, mode: ElementwiseMode, shape: Shape) -> tuple[Operand, ...]:
        ifm = self._elementwise_operand("IFM", shape)
        return (ifm,) if mode in _UNARY else (ifm, self._elementwise_operand("IFM2", shape))

    def _elementwise_operand(self, name: str, shape: Shape) -> Operand:
        broadcast, scale = self._value(f"{name}_BROADCAST"), self._scale(Reg[f"{name}_SCALE"])
        if broadcast > SCALAR_BROADCAST:
            raise illegal(f"{name}_BROADCAST has the reserved value {broadcast}")
        is_scalar = broadcast == SCALAR_BROADCAST
        height, width, depth = (1 if is_scalar or bits(broadcast, axis, 1) else size for axis, size in enumerate(shape))
        if is_scalar != (bits(self._value(f"{name}_PRECISION"), 14, 2) == Storage.NONE):
            raise illegal(f"{name}_BROADCAST and the storage of {name}_PRECISION disagree on whether it is a scalar")
        operand = self._operand(name, (height, width, depth))
        scalar = quantized(self._value("OP_SCALAR") & 0xFFFFFFFF, operand.map.dtype, 32) if is_scalar else None
        return operand._replace(scalar=scalar, scale=scale)

    def _scale(self, register: Reg) -> Scale:
        setting, multiplier = divmod(self._checked(register), 1 << 32)
        mode = member(RoundingMode, bits(setting, 13, 3), f"the rounding of {register.name}")
        if bits(setting, 6, 5) > _MOST_EARLY_BITS:
            raise illegal(f"{register.name} has 31 early-rounding bits; at most {_MOST_EARLY_BITS} are allowed")
        return Scale(multiplier, bits(setting, 0, 6), Rounding[mode.name], bits(setting, 6, 5))

    def _output_stage(self) -> OutputStage:
        precision, activation = self._checked(Reg.OFM_PRECISION), self._checked(Reg.ACTIVATION)
        function = member(TableFunction, bits(activation, 0, 5), "the function of ACTIVATION")
        index_type = np.dtype(_TABLES[function][0]) if function else None
        limit_type = self._element_type("OFM") if index_type is None else index_type
        lowest, highest = (quantized(self._value(f"ACTIVATION_{end}"), limit_type) for end in ("MIN", "MAX"))
        return OutputStage(
            scale=self._scale(Reg.OFM_SCALE),
            is_global=bool(bits(precision, 8, 1)),
            function=function,
            index_type=index_type,
            limits=None if bits(activation, 12, 1) else (lowest, highest),
            axes=choose(TRANSPOSES, bits(precision, 11, 3), "the transpose of OFM_PRECISION"),
            reversed_axis=(None, 0, 1, 2)[bits(precision, 9, 2)],
        )

    def _table(self, function: TableFunction, ofm_type: np.dtype[Any]) -> Access | None:
        if not function:
            return None
        _, entry_type, size_bytes = _TABLES[function]
        if ofm_type != entry_type:
            raise illegal(f"the table function {function.name} gives {entry_type}, but the OFM is {ofm_type}")
        number = bits(self._value("ACTIVATION"), 5, 3)
        if number * size_bytes >= TABLE_MEMORY_BYTES:
            raise illegal(f"there is no table number {number} of {size_bytes} bytes")
        return linear_access("table", self.internal, number * size_bytes, size_bytes)

    def _weights(self, is_fast: bool) -> tuple[Access, ...]:
        registers, region = self.registers, self._region("weights", self._value("WEIGHT_REGION"))
        streams = []
        for decoder, (base, length) in enumerate(WEIGHT_STREAMS[: geometry_of(self.accelerator).decoders]):
            is_used = not (is_fast and decoder)
            if is_used != (registers[length] > 0):
                rule = "the fast decoder reads one stream" if is_fast else "each standard decoder reads a stream"
                raise illegal(f"{length.name} is {registers[length]}, but {rule}")
            if is_used:
                streams.append(linear_access("weights", region, registers[base], registers[length]))
        return tuple(streams)

    def _scale_records(self) -> Access:
        region = self._region("scale records", self._value("SCALE_REGION"))
        return linear_access("scale records", region, self._value("SCALE_BASE"), self._value("SCALE_LENGTH"))

    def _resize(self, mode: ResizeMode) -> Resize:
        for name in ("IFM_PAD_TOP", "IFM_PAD_LEFT", "IFM_PAD_BOTTOM", "IFM_PAD_RIGHT", "IFM2_ZERO_POINT"):
            if self._value(name):
                raise illegal(f"a resize needs {name} to be 0, not {self._value(name)}")
        if self._upscale() is not Upscale.NONE:
            raise illegal("a resize needs IFM_UPSCALE to be 0")
        return Resize(mode, self._resize_axis("Y"), self._resize_axis("X"))

    def _resize_axis(self, axis: str) -> ResizeAxis:
        units = self._checked(Reg[f"RESIZE_{axis}_SCALE_N_M1"]) + 1
        wholes, rests = divmod(self._checked(Reg[f"RESIZE_{axis}_STEP"]), 1 << 32)
        if max(bits(rests, 0, 11), bits(rests, 16, 11)) >= units:
            raise illegal(f"a remainder in RESIZE_{axis}_STEP is not less than its divisor, {units}")
        return ResizeAxis(
            units,
            bits(wholes, 0, 4) * units + bits(rests, 0, 11),
            signed(self._checked(Reg[f"RESIZE_{axis}_OFFSET"]), 12),
            bits(wholes, 4, 11) * units + bits(rests, 16, 11),
        )
