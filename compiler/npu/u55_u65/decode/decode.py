"""From the registers at a launch to an operation or a transfer. Reads only the registers that the launch needs."""

from __future__ import annotations

from typing import Any

import numpy as np

from compiler.formats.command_stream import Action
from compiler.npu.u55_u65.decode.operations import (
    Buffers,
    Elementwise,
    Function,
    Operation,
    OutputStage,
    Scale,
)
from compiler.npu.u55_u65.geometry import geometry_of
from compiler.npu.u55_u65.registers import ElementwiseMode, PoolMode, Reg
from compiler.simulator.execution.feature_maps import FeatureMap
from compiler.simulator.execution.fields import FieldReader, bits, choose, ifm_plane, illegal, quantized
from compiler.simulator.execution.launches import Kernel, Kind, Transfer
from compiler.simulator.execution.scaling import Rounding
from compiler.simulator.memory import Access, access_of, linear_access, strided_box
from compiler.target.accelerator import FamilyName

TABLE_AREA_BYTES = 2048
_TABLE_SLOT_BYTES = 256
_FIRST_TABLE_FUNCTION = 16

_POOLS = {PoolMode.MAX: Kind.MAX_POOL, PoolMode.AVERAGE: Kind.AVERAGE_POOL, PoolMode.REDUCE_SUM: Kind.REDUCE_SUM}
_ELEMENTWISE_MODES = {mode.value: mode for mode in ElementwiseMode}
_UNARY = (ElementwiseMode.LRELU, ElementwiseMode.ABS, ElementwiseMode.CLZ)
_ROUNDINGS = {0: Rounding.DOUBLE, 1: Rounding.TRUNCATE, 2: Rounding.NATURAL}
_FUNCTIONS = {0: Function.CLAMP, 3: Function.TANH, 4: Function.SIGMOID} | dict.fromkeys(range(16, 24), Function.TABLE)
_CLIP_TYPES: dict[int, np.dtype[Any]] = {2: np.dtype(np.uint8), 3: np.dtype(np.int8), 5: np.dtype(np.int16)}
_WEIGHTS = ((Reg.WEIGHT_BASE, Reg.WEIGHT_LENGTH), (Reg.WEIGHT1_BASE, Reg.WEIGHT1_LENGTH))
_SCALES = ((Reg.SCALE_BASE, Reg.SCALE_LENGTH), (Reg.SCALE1_BASE, Reg.SCALE1_LENGTH))


class Decoder(FieldReader):
    names = Reg
    widest_element_bytes = 4

    def operation(self, action: int, parameter: int) -> Operation:
        registers = self.registers
        kind = _kind(action, parameter)
        ofm_shape = self._shape("OFM")
        kernel = Kernel(upscale=self._upscale()) if kind is Kind.ELEMENTWISE else self._window()
        ofm = self._feature_map("OFM", ofm_shape)
        ifm = self._feature_map("IFM", (*ifm_plane(kernel, ofm_shape), registers[Reg.IFM_DEPTH_M1] + 1))
        elementwise, ifm2 = self._elementwise(parameter, ifm) if kind is Kind.ELEMENTWISE else (None, None)
        output = self._output_stage(kind, kernel, ofm)
        cores = self._cores()
        has_weights = kind is Kind.CONV or kind is Kind.DEPTHWISE
        has_records = has_weights or (output.scale is None and _pool_rescales(kind, kernel))
        weights = self._streams("weights", Reg.WEIGHT_REGION, _WEIGHTS[:cores]) if has_weights else ()
        records = self._streams("scale records", Reg.SCALE_REGION, _SCALES[:cores]) if has_records else ()
        buffers = Buffers(
            registers[Reg.IFM_IB_END],
            None if ifm2 is None else registers[Reg.IFM2_IB_START],
            registers[Reg.AB_START],
            choose({0: 32, 1: 40, 2: 16}, registers[Reg.ACC_FORMAT], "ACC_FORMAT"),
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
            block=self._shape("OFM_BLK"),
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
        dimensions = 1 + max(bits(setting, 9, 2) for _, setting, _ in sides)
        if dimensions > (3 if self.accelerator.family is FamilyName.U65 else 1):
            raise illegal(f"{self.accelerator.name} has no transfers of {dimensions} dimensions")
        shape = tuple(registers[size] for size in (Reg.DMA0_SIZE1, Reg.DMA0_SIZE0, Reg.DMA0_LEN)[-dimensions:])
        if 0 in shape:
            raise illegal("the transfer is empty")
        return Transfer(*(self._transfer_side(name, setting, offset, shape) for name, setting, offset in sides))

    def _transfer_side(self, name: str, setting: int, offset: int, shape: tuple[int, ...]) -> Access:
        region = self.internal if bits(setting, 8, 1) else self._region(name, setting & 0xFF)
        skips = [self.registers[skip] for skip in (Reg.DMA0_SKIP0, Reg.DMA0_SKIP1)[: bits(setting, 9, 2)]] + [0, 0]
        strides = [1]
        for count, skip in zip(shape[:0:-1], skips, strict=False):
            strides.insert(0, count * strides[0] + skip)
        return access_of(name, region, [strided_box(region.window.start + offset, shape, tuple(strides))])

    def _cores(self) -> int:
        if self.accelerator.family is FamilyName.U55:
            if Reg.PARALLEL_MODE in self.registers:
                raise illegal("the Ethos-U55 has no PARALLEL_MODE")
            return 1
        cores = self.registers[Reg.PARALLEL_MODE] + 1
        if cores > geometry_of(self.accelerator).cores:
            raise illegal(f"PARALLEL_MODE asks for {cores} cores of {geometry_of(self.accelerator).cores}")
        return cores

    def _elementwise(self, parameter: int, ifm: FeatureMap) -> tuple[Elementwise, FeatureMap | None]:
        registers = self.registers
        mode = choose(_ELEMENTWISE_MODES, parameter, "the elementwise mode")
        if mode in _UNARY:
            return Elementwise(mode), None
        broadcast = registers[Reg.IFM2_BROADCAST]
        dtype = self._element_type("IFM2")
        if dtype != ifm.dtype:
            raise illegal(f"IFM is {ifm.dtype} and IFM2 is {dtype}; they must have one type")
        scalar = ifm2 = None
        if bits(broadcast, 7, 1):
            scalar = quantized(registers[Reg.IFM2_SCALAR], dtype) - quantized(registers[Reg.IFM2_ZERO_POINT], dtype)
        else:
            height, width, depth = (1 if bits(broadcast, axis, 1) else size for axis, size in enumerate(ifm.shape))
            ifm2 = self._feature_map("IFM2", (height, width, depth))
        swapped = bool(bits(broadcast, 6, 1))
        if mode not in (ElementwiseMode.ADD, ElementwiseMode.SUB):
            return Elementwise(mode, scalar, swapped), ifm2
        precision = registers[Reg.IFM_PRECISION]
        scaled = choose({0: 0, 1: 1, 2: 2}, bits(precision, 8, 2), "the operand scaling mode")
        rounding = choose(_ROUNDINGS, bits(precision, 14, 2), "the operand rounding")
        scale_a, factor_b = self._scale(Reg.OPA_SCALE), self._scale(Reg.OPB_SCALE).multiplier
        return Elementwise(mode, scalar, swapped, scaled, rounding, scale_a, factor_b), ifm2

    def _scale(self, register: Reg) -> Scale:
        shift, multiplier = divmod(self.registers[register], 1 << 32)
        if shift > 63:
            raise illegal(f"the shift of {register.name} is {shift}; at most 63 is allowed")
        return Scale(multiplier, shift)

    def _output_stage(self, kind: Kind, kernel: Kernel, ofm: FeatureMap) -> OutputStage:
        registers = self.registers
        precision, activation = registers[Reg.OFM_PRECISION], registers[Reg.ACTIVATION]
        global_scale = bits(precision, 8, 1)
        function = choose(_FUNCTIONS, bits(activation, 0, 5), "the function of ACTIVATION")
        clip_range = bits(activation, 12, 3)
        clip_type = choose(_CLIP_TYPES, clip_range, "the clip range of ACTIVATION") if clip_range else ofm.dtype
        table = None
        if function is Function.TABLE:
            table = self._table(bits(activation, 0, 5) - _FIRST_TABLE_FUNCTION, clip_type, ofm.dtype)
        rescales = kind is not Kind.MAX_POOL and not (kind is Kind.AVERAGE_POOL and kernel.padded)
        return OutputStage(
            choose(_ROUNDINGS, bits(precision, 14, 2), "the rounding of OFM_PRECISION"),
            self._scale(Reg.OFM_SCALE) if global_scale and rescales else None,
            function,
            clip_type,
            quantized(registers[Reg.ACTIVATION_MIN], clip_type),
            quantized(registers[Reg.ACTIVATION_MAX], clip_type),
            table,
        )

    def _table(self, slot: int, index_type: np.dtype[Any], entry_type: np.dtype[Any]) -> Access:
        size_bytes = {(1, 1): 256, (1, 4): 1024, (2, 2): 2048}.get((index_type.itemsize, entry_type.itemsize))
        if size_bytes is None:
            raise illegal(f"there is no table from {index_type} to {entry_type}")
        if slot * _TABLE_SLOT_BYTES % size_bytes:
            raise illegal(f"a table of {size_bytes} bytes cannot start at slot {slot}")
        return linear_access(
            "table", self.internal, geometry_of(self.accelerator).lut_address + slot * _TABLE_SLOT_BYTES, size_bytes
        )

    def _streams(self, name: str, region: Reg, cores: tuple[tuple[Reg, Reg], ...]) -> tuple[Access, ...]:
        registers = self.registers
        view = self._region(name, registers[region])
        channels = registers[Reg.OFM_DEPTH_M1] + 1
        streams = []
        for core, (base, length) in enumerate(cores):
            if (registers[length] > 0) != (core < channels):
                raise illegal(f"{length.name} is {registers[length]} for an OFM of {channels} channels")
            if core < channels:
                streams.append(linear_access(name, view, registers[base], registers[length]))
        return tuple(streams)


def _kind(action: int, parameter: int) -> Kind:
    if action == Action.POOL:
        return choose(_POOLS, parameter, "the pooling mode")
    if action == Action.ELEMENTWISE:
        return Kind.ELEMENTWISE
    return Kind.CONV if action == Action.CONV else Kind.DEPTHWISE


def _pool_rescales(kind: Kind, kernel: Kernel) -> bool:
    return kind is Kind.REDUCE_SUM or (kind is Kind.AVERAGE_POOL and not kernel.padded)
