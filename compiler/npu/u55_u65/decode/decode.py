"""From the registers at a launch to an operation or a transfer. Reads only the registers that the launch needs."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeVar

import numpy as np

from compiler.formats.command_stream import Action
from compiler.npu.u55_u65.decode.operations import (
    Buffers,
    Elementwise,
    Function,
    Operation,
    OutputStage,
    Rounding,
    Scale,
)
from compiler.npu.u55_u65.geometry import geometry_of
from compiler.npu.u55_u65.registers import ElementwiseMode, PoolMode, Reg
from compiler.simulator.execution.feature_maps import BRICK_CHANNELS, FeatureMap, Shape, Tile
from compiler.simulator.execution.launches import Axis, Kernel, Kind, Transfer, Upscale
from compiler.simulator.execution.machine import Registers
from compiler.simulator.faults import CommandError, FaultKind
from compiler.simulator.memory import Access, RegionView, access_of, linear_access, strided_box
from compiler.support.arithmetic import ceil_div
from compiler.target.accelerator import Accelerator, FamilyName

TABLE_AREA_BYTES = 2048
_TABLE_SLOT_BYTES = 256
_FIRST_TABLE_FUNCTION = 16

_T = TypeVar("_T")
_POOLS = {PoolMode.MAX: Kind.MAX_POOL, PoolMode.AVERAGE: Kind.AVERAGE_POOL, PoolMode.REDUCE_SUM: Kind.REDUCE_SUM}
_ELEMENTWISE_MODES = {mode.value: mode for mode in ElementwiseMode}
_UNARY = (ElementwiseMode.LRELU, ElementwiseMode.ABS, ElementwiseMode.CLZ)
_ROUNDINGS = {rounding.value: rounding for rounding in Rounding}
_UPSCALES = {upscale.value: upscale for upscale in Upscale}
_FUNCTIONS = {0: Function.CLAMP, 3: Function.TANH, 4: Function.SIGMOID} | dict.fromkeys(range(16, 24), Function.TABLE)
_ELEMENT_TYPES = {
    size << 1 | signed: np.dtype(f"<{'ui'[signed]}{1 << size}") for size in range(3) for signed in range(2)
}
_CLIP_TYPES: dict[int, np.dtype[Any]] = {2: np.dtype(np.uint8), 3: np.dtype(np.int8), 5: np.dtype(np.int16)}
_WEIGHTS = ((Reg.WEIGHT_BASE, Reg.WEIGHT_LENGTH), (Reg.WEIGHT1_BASE, Reg.WEIGHT1_LENGTH))
_SCALES = ((Reg.SCALE_BASE, Reg.SCALE_LENGTH), (Reg.SCALE1_BASE, Reg.SCALE1_LENGTH))


class _MapRegisters(NamedTuple):
    region: Reg
    stride_x: Reg
    stride_y: Reg
    stride_c: Reg
    width0_m1: Reg
    height0_m1: Reg
    height1_m1: Reg
    precision: Reg
    zero_point: Reg
    base0: Reg
    base1: Reg
    base2: Reg
    base3: Reg


_MAP_REGISTERS = {
    name: _MapRegisters(*(Reg[f"{name}_{field.upper()}"] for field in _MapRegisters._fields))
    for name in ("IFM", "IFM2", "OFM")
}


@dataclass(frozen=True, slots=True)
class Decoder:
    accelerator: Accelerator
    regions: Mapping[int, RegionView]
    shram: RegionView
    registers: Registers

    def operation(self, action: int, parameter: int) -> Operation:
        registers = self.registers
        kind = _kind(action, parameter)
        ofm_shape = (
            registers[Reg.OFM_HEIGHT_M1] + 1,
            registers[Reg.OFM_WIDTH_M1] + 1,
            registers[Reg.OFM_DEPTH_M1] + 1,
        )
        kernel = self._kernel(kind)
        ofm = self._feature_map("OFM", ofm_shape)
        ifm = self._feature_map("IFM", (*_ifm_plane(kernel, ofm_shape), registers[Reg.IFM_DEPTH_M1] + 1))
        elementwise, ifm2 = self._elementwise(parameter, ifm) if kind is Kind.ELEMENTWISE else (None, None)
        output = self._output_stage(kind, kernel, ofm)
        cores = self._cores()
        has_weights = kind is Kind.CONV or kind is Kind.DEPTHWISE
        has_records = has_weights or (output.scale is None and _pool_rescales(kind, kernel))
        weights = self._streams("weights", Reg.WEIGHT_REGION, _WEIGHTS[:cores]) if has_weights else ()
        records = self._streams("scale records", Reg.SCALE_REGION, _SCALES[:cores]) if has_records else ()
        block = (
            registers[Reg.OFM_BLK_HEIGHT_M1] + 1,
            registers[Reg.OFM_BLK_WIDTH_M1] + 1,
            registers[Reg.OFM_BLK_DEPTH_M1] + 1,
        )
        buffers = Buffers(
            registers[Reg.IFM_IB_END],
            None if ifm2 is None else registers[Reg.IFM2_IB_START],
            registers[Reg.AB_START],
            _choose({0: 32, 1: 40, 2: 16}, registers[Reg.ACC_FORMAT], "ACC_FORMAT"),
        )
        return Operation(
            kind=kind,
            ifm=ifm,
            ifm2=ifm2,
            ofm=ofm,
            kernel=kernel,
            weights=weights,
            scale_records=records,
            table=output.table,
            block=block,
            slice_channels=16 if ifm.dtype.itemsize == 1 and kernel.part_kernel else 32 // ifm.dtype.itemsize,
            block_dependency=registers[Reg.BLOCKDEP],
            subtracts=elementwise is not None and elementwise.mode == ElementwiseMode.SUB,
            elementwise=elementwise,
            output=output,
            cores=cores,
            buffers=buffers,
        )

    def transfer(self) -> Transfer:
        registers = self.registers
        sides = (
            ("source", registers[Reg.DMA0_SRC_REGION], registers[Reg.DMA0_SRC]),
            ("destination", registers[Reg.DMA0_DST_REGION], registers[Reg.DMA0_DST]),
        )
        dimensions = 1 + max(_bits(setting, 9, 2) for _, setting, _ in sides)
        if dimensions > (3 if self.accelerator.family is FamilyName.U65 else 1):
            raise _illegal(f"{self.accelerator.name} has no transfers of {dimensions} dimensions")
        shape = tuple(registers[size] for size in (Reg.DMA0_SIZE1, Reg.DMA0_SIZE0, Reg.DMA0_LEN)[-dimensions:])
        if 0 in shape:
            raise _illegal("the transfer is empty")
        return Transfer(*(self._transfer_side(name, setting, offset, shape) for name, setting, offset in sides))

    def _transfer_side(self, name: str, setting: int, offset: int, shape: tuple[int, ...]) -> Access:
        region = self.shram if _bits(setting, 8, 1) else self._region(name, setting & 0xFF)
        skips = [self.registers[skip] for skip in (Reg.DMA0_SKIP0, Reg.DMA0_SKIP1)[: _bits(setting, 9, 2)]] + [0, 0]
        strides = [1]
        for count, skip in zip(shape[:0:-1], skips, strict=False):
            strides.insert(0, count * strides[0] + skip)
        return access_of(name, region, [strided_box(region.window.start + offset, shape, tuple(strides))])

    def _region(self, user: str, number: int) -> RegionView:
        if number not in self.regions:
            raise CommandError(FaultKind.OUTSIDE_REGION, f"{user}: the operator has no region {number}")
        return self.regions[number]

    def _cores(self) -> int:
        if self.accelerator.family is FamilyName.U55:
            if Reg.PARALLEL_MODE in self.registers:
                raise _illegal("the Ethos-U55 has no PARALLEL_MODE")
            return 1
        cores = self.registers[Reg.PARALLEL_MODE] + 1
        if cores > geometry_of(self.accelerator).cores:
            raise _illegal(f"PARALLEL_MODE asks for {cores} cores of {geometry_of(self.accelerator).cores}")
        return cores

    def _kernel(self, kind: Kind) -> Kernel:
        registers = self.registers
        upscale = _choose(_UPSCALES, registers[Reg.IFM_UPSCALE], "IFM_UPSCALE")
        if kind is Kind.ELEMENTWISE:
            return Kernel(upscale=upscale)
        setting = registers[Reg.KERNEL_STRIDE]
        y = Axis(
            registers[Reg.KERNEL_HEIGHT_M1] + 1,
            1 + _bits(setting, 1, 1) + 2 * _bits(setting, 9, 3),
            1 + _bits(setting, 4, 1),
            registers[Reg.IFM_PAD_TOP],
            registers[Reg.IFM_PAD_BOTTOM],
        )
        x = Axis(
            registers[Reg.KERNEL_WIDTH_M1] + 1,
            1 + _bits(setting, 0, 1) + 2 * _bits(setting, 6, 3),
            1 + _bits(setting, 3, 1),
            registers[Reg.IFM_PAD_LEFT],
            registers[Reg.IFM_PAD_RIGHT],
        )
        return Kernel(y, x, upscale, bool(_bits(setting, 2, 1)), 4 if _bits(setting, 5, 1) else 8)

    def _element_type(self, name: str) -> np.dtype[Any]:
        precision = self.registers[_MAP_REGISTERS[name].precision]
        size = _bits(precision, 1 if name == "OFM" else 2, 2)
        return _choose(_ELEMENT_TYPES, size << 1 | precision & 1, f"the element type of {name}_PRECISION")

    def _feature_map(self, name: str, shape: Shape) -> FeatureMap:
        registers, own = self.registers, _MAP_REGISTERS[name]
        dtype = self._element_type(name)
        bricks = _choose({0: False, 1: True}, _bits(registers[own.precision], 6, 2), f"the layout of {name}_PRECISION")
        bits = self.accelerator.address_bits
        strides = (
            _signed(registers[own.stride_y], bits),
            BRICK_CHANNELS * dtype.itemsize if bricks else _signed(registers[own.stride_x], bits),
            _signed(registers[own.stride_c], bits) if bricks else 0,
        )
        zero_point = _quantized(registers[own.zero_point], dtype)
        region = self._region(name, registers[own.region])
        return FeatureMap(name, region, shape, dtype, zero_point, bricks, strides, self._tiles(own, shape))

    def _tiles(self, own: _MapRegisters, shape: Shape) -> tuple[Tile, ...]:
        registers = self.registers
        height, width, _ = shape
        middle = min(registers[own.width0_m1] + 1, width)
        tiles = []
        for columns, upper_height, upper_base, lower_base in (
            ((0, middle), own.height0_m1, own.base0, own.base2),
            ((middle, width), own.height1_m1, own.base1, own.base3),
        ):
            if columns[0] < columns[1]:
                split = min(registers[upper_height] + 1, height)
                tiles.append(Tile((0, split), columns, registers[upper_base]))
                if split < height:
                    tiles.append(Tile((split, height), columns, registers[lower_base]))
        return tuple(tiles)

    def _elementwise(self, parameter: int, ifm: FeatureMap) -> tuple[Elementwise, FeatureMap | None]:
        registers = self.registers
        mode = _choose(_ELEMENTWISE_MODES, parameter, "the elementwise mode")
        if mode in _UNARY:
            return Elementwise(mode), None
        broadcast = registers[Reg.IFM2_BROADCAST]
        dtype = self._element_type("IFM2")
        if dtype != ifm.dtype:
            raise _illegal(f"IFM is {ifm.dtype} and IFM2 is {dtype}; they must have one type")
        scalar = ifm2 = None
        if _bits(broadcast, 7, 1):
            scalar = _quantized(registers[Reg.IFM2_SCALAR], dtype) - _quantized(registers[Reg.IFM2_ZERO_POINT], dtype)
        else:
            height, width, depth = (1 if _bits(broadcast, axis, 1) else size for axis, size in enumerate(ifm.shape))
            ifm2 = self._feature_map("IFM2", (height, width, depth))
        swapped = bool(_bits(broadcast, 6, 1))
        if mode not in (ElementwiseMode.ADD, ElementwiseMode.SUB):
            return Elementwise(mode, scalar, swapped), ifm2
        precision = registers[Reg.IFM_PRECISION]
        scaled = _choose({0: 0, 1: 1, 2: 2}, _bits(precision, 8, 2), "the operand scaling mode")
        rounding = _choose(_ROUNDINGS, _bits(precision, 14, 2), "the operand rounding")
        scale_a, factor_b = self._scale(Reg.OPA_SCALE), self._scale(Reg.OPB_SCALE).multiplier
        return Elementwise(mode, scalar, swapped, scaled, rounding, scale_a, factor_b), ifm2

    def _scale(self, register: Reg) -> Scale:
        shift, multiplier = divmod(self.registers[register], 1 << 32)
        if shift > 63:
            raise _illegal(f"the shift of {register.name} is {shift}; at most 63 is allowed")
        return Scale(multiplier, shift)

    def _output_stage(self, kind: Kind, kernel: Kernel, ofm: FeatureMap) -> OutputStage:
        registers = self.registers
        precision, activation = registers[Reg.OFM_PRECISION], registers[Reg.ACTIVATION]
        global_scale = _bits(precision, 8, 1)
        function = _choose(_FUNCTIONS, _bits(activation, 0, 5), "the function of ACTIVATION")
        clip_range = _bits(activation, 12, 3)
        clip_type = _choose(_CLIP_TYPES, clip_range, "the clip range of ACTIVATION") if clip_range else ofm.dtype
        table = None
        if function is Function.TABLE:
            table = self._table(_bits(activation, 0, 5) - _FIRST_TABLE_FUNCTION, clip_type, ofm.dtype)
        rescales = kind is not Kind.MAX_POOL and not (kind is Kind.AVERAGE_POOL and kernel.padded)
        return OutputStage(
            _choose(_ROUNDINGS, _bits(precision, 14, 2), "the rounding of OFM_PRECISION"),
            self._scale(Reg.OFM_SCALE) if global_scale and rescales else None,
            function,
            clip_type,
            _quantized(registers[Reg.ACTIVATION_MIN], clip_type),
            _quantized(registers[Reg.ACTIVATION_MAX], clip_type),
            table,
        )

    def _table(self, slot: int, index_type: np.dtype[Any], entry_type: np.dtype[Any]) -> Access:
        size_bytes = {(1, 1): 256, (1, 4): 1024, (2, 2): 2048}.get((index_type.itemsize, entry_type.itemsize))
        if size_bytes is None:
            raise _illegal(f"there is no table from {index_type} to {entry_type}")
        if slot * _TABLE_SLOT_BYTES % size_bytes:
            raise _illegal(f"a table of {size_bytes} bytes cannot start at slot {slot}")
        return linear_access(
            "table", self.shram, geometry_of(self.accelerator).lut_address + slot * _TABLE_SLOT_BYTES, size_bytes
        )

    def _streams(self, name: str, region: Reg, cores: tuple[tuple[Reg, Reg], ...]) -> tuple[Access, ...]:
        registers = self.registers
        view = self._region(name, registers[region])
        channels = registers[Reg.OFM_DEPTH_M1] + 1
        streams = []
        for core, (base, length) in enumerate(cores):
            if (registers[length] > 0) != (core < channels):
                raise _illegal(f"{length.name} is {registers[length]} for an OFM of {channels} channels")
            if core < channels:
                streams.append(linear_access(name, view, registers[base], registers[length]))
        return tuple(streams)


def _kind(action: int, parameter: int) -> Kind:
    if action == Action.POOL:
        return _choose(_POOLS, parameter, "the pooling mode")
    if action == Action.ELEMENTWISE:
        return Kind.ELEMENTWISE
    return Kind.CONV if action == Action.CONV else Kind.DEPTHWISE


def _pool_rescales(kind: Kind, kernel: Kernel) -> bool:
    return kind is Kind.REDUCE_SUM or (kind is Kind.AVERAGE_POOL and not kernel.padded)


def _ifm_plane(kernel: Kernel, ofm_shape: Shape) -> tuple[int, int]:
    """No register holds the IFM's height or width: they follow from the OFM, the kernel and the padding."""
    height = kernel.y.covered(ofm_shape[0]) - kernel.y.pad_before - kernel.y.pad_after
    width = kernel.x.covered(ofm_shape[1]) - kernel.x.pad_before - kernel.x.pad_after
    if height < 1 or width < 1:
        raise _illegal(f"the padding leaves an IFM of {height}x{width}")
    return ceil_div(height, kernel.upscale_factor), ceil_div(width, kernel.upscale_factor)


def _bits(value: int, lowest: int, count: int) -> int:
    return value >> lowest & ((1 << count) - 1)


def _signed(value: int, bits: int) -> int:
    half = 1 << (bits - 1)
    return (value + half) % (2 * half) - half


def _quantized(value: int, dtype: np.dtype[Any]) -> int:
    return _signed(value, 16) if dtype.kind == "i" else value


def _choose(choices: Mapping[Any, _T], value: int, field: str) -> _T:
    if value not in choices:
        raise _illegal(f"{field} has the reserved value {value}")
    return choices[value]


def _illegal(message: str) -> CommandError:
    return CommandError(FaultKind.ILLEGAL_OPERATION, message)
