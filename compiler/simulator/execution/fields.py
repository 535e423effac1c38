"""Reads the registers that all families have and name alike: feature maps, the kernel and the block."""

from __future__ import annotations

from collections.abc import Mapping
from enum import IntEnum
from functools import cache
from typing import Any, ClassVar, NamedTuple, TypeVar

import numpy as np

from compiler.simulator.execution.feature_maps import BRICK_CHANNELS, FeatureMap, Shape, Tile
from compiler.simulator.execution.launches import Axis, Kernel, Upscale
from compiler.simulator.execution.machine import Registers
from compiler.simulator.faults import CommandError, FaultKind
from compiler.simulator.memory import RegionView
from compiler.support.arithmetic import ceil_div
from compiler.support.quick_classes import dataclass
from compiler.target.accelerator import Accelerator

_T = TypeVar("_T")
_Mode = TypeVar("_Mode", bound=IntEnum)


class MapRegisters(NamedTuple):
    region: IntEnum
    stride_x: IntEnum
    stride_y: IntEnum
    stride_c: IntEnum
    width0_m1: IntEnum
    height0_m1: IntEnum
    height1_m1: IntEnum
    precision: IntEnum
    zero_point: IntEnum
    base0: IntEnum
    base1: IntEnum
    base2: IntEnum
    base3: IntEnum


@cache
def map_registers(names: type[IntEnum], name: str) -> MapRegisters:
    return MapRegisters(*(names[f"{name}_{field.upper()}"] for field in MapRegisters._fields))


@dataclass(frozen=True, slots=True)
class FieldReader:
    """A family's decoder adds the rest. Only the registers that a launch needs are read."""

    names: ClassVar[type[IntEnum]]
    widest_element_bytes: ClassVar[int]

    accelerator: Accelerator
    regions: Mapping[int, RegionView]
    internal: RegionView
    registers: Registers

    def _value(self, name: str) -> int:
        return self.registers[self.names[name]]

    def _region(self, user: str, number: int) -> RegionView:
        if number not in self.regions:
            raise CommandError(FaultKind.OUTSIDE_REGION, f"{user}: the operator has no region {number}")
        return self.regions[number]

    def _shape(self, prefix: str) -> Shape:
        """Of the OFM, or of its block."""
        height, width, depth = (self._value(f"{prefix}_{axis}_M1") + 1 for axis in ("HEIGHT", "WIDTH", "DEPTH"))
        return height, width, depth

    def _upscale(self) -> Upscale:
        return member(Upscale, self._value("IFM_UPSCALE"), "IFM_UPSCALE")

    def _window(self) -> Kernel:
        upscale, setting = self._upscale(), self._value("KERNEL_STRIDE")
        y = Axis(
            self._value("KERNEL_HEIGHT_M1") + 1,
            1 + bits(setting, 1, 1) + 2 * bits(setting, 9, 3),
            1 + bits(setting, 4, 1),
            self._value("IFM_PAD_TOP"),
            self._value("IFM_PAD_BOTTOM"),
        )
        x = Axis(
            self._value("KERNEL_WIDTH_M1") + 1,
            1 + bits(setting, 0, 1) + 2 * bits(setting, 6, 3),
            1 + bits(setting, 3, 1),
            self._value("IFM_PAD_LEFT"),
            self._value("IFM_PAD_RIGHT"),
        )
        return Kernel(y, x, upscale, bool(bits(setting, 2, 1)), 4 if bits(setting, 5, 1) else 8)

    def _element_type(self, name: str) -> np.dtype[Any]:
        precision = self.registers[map_registers(self.names, name).precision]
        size = bits(precision, 1 if name == "OFM" else 2, 2)
        if 1 << size > self.widest_element_bytes:
            raise illegal(f"the element type of {name}_PRECISION has the reserved value {size << 1 | precision & 1}")
        return np.dtype(f"<{'ui'[precision & 1]}{1 << size}")

    def _feature_map(self, name: str, shape: Shape) -> FeatureMap:
        registers, own = self.registers, map_registers(self.names, name)
        dtype = self._element_type(name)
        bricks = choose({0: False, 1: True}, bits(registers[own.precision], 6, 2), f"the layout of {name}_PRECISION")
        address_bits = self.accelerator.address_bits
        strides = (
            signed(registers[own.stride_y], address_bits),
            BRICK_CHANNELS * dtype.itemsize if bricks else signed(registers[own.stride_x], address_bits),
            signed(registers[own.stride_c], address_bits) if bricks else 0,
        )
        zero_point = quantized(registers[own.zero_point], dtype)
        region = self._region(name, registers[own.region])
        return FeatureMap(name, region, shape, dtype, zero_point, bricks, strides, self._tiles(own, shape))

    def _tiles(self, own: MapRegisters, shape: Shape) -> tuple[Tile, ...]:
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


def ifm_plane(kernel: Kernel, ofm_shape: Shape) -> tuple[int, int]:
    """No register holds the IFM's height or width: they follow from the OFM, the kernel and the padding."""
    height = kernel.y.covered(ofm_shape[0]) - kernel.y.pad_before - kernel.y.pad_after
    width = kernel.x.covered(ofm_shape[1]) - kernel.x.pad_before - kernel.x.pad_after
    if height < 1 or width < 1:
        raise illegal(f"the padding leaves an IFM of {height}x{width}")
    return ceil_div(height, kernel.upscale_factor), ceil_div(width, kernel.upscale_factor)


def bits(value: int, lowest: int, count: int) -> int:
    return value >> lowest & ((1 << count) - 1)


def signed(value: int, width_bits: int) -> int:
    half = 1 << (width_bits - 1)
    return (value + half) % (2 * half) - half


def quantized(value: int, dtype: np.dtype[Any], width_bits: int = 16) -> int:
    return signed(value, width_bits) if dtype.kind == "i" else value


def choose(choices: Mapping[Any, _T], value: int, field: str) -> _T:
    if value not in choices:
        raise illegal(f"{field} has the reserved value {value}")
    return choices[value]


def member(modes: type[_Mode], value: int, field: str) -> _Mode:
    try:
        return modes(value)
    except ValueError:
        raise illegal(f"{field} has the reserved value {value}") from None


def illegal(message: str) -> CommandError:
    return CommandError(FaultKind.ILLEGAL_OPERATION, message)
