"""The limits on one operation that hold in every family. Each function yields what is wrong."""

from __future__ import annotations

from collections.abc import Iterator

from compiler.simulator.execution.feature_maps import BRICK_CHANNELS, FeatureMap, Shape
from compiler.simulator.execution.launches import Axis, Kind, Launch, Upscale
from compiler.support.arithmetic import ceil_div

ALIGNMENT_BYTES = 16


def depth_problems(operation: Launch) -> Iterator[str]:
    kind, ifm_depth, depth = operation.kind, operation.ifm.shape[2], operation.computed_shape[2]
    if kind is Kind.REDUCE_SUM and depth != 1:
        yield f"a reduce-sum has an OFM of depth 1, not {depth}"
    if not operation.sums_channels and ifm_depth != depth:
        yield f"the IFM has depth {ifm_depth} and the OFM {depth}; this {kind.value} needs them equal"


def window_problems(operation: Launch) -> Iterator[str]:
    kind, kernel = operation.kind, operation.kernel
    if kind is Kind.ELEMENTWISE and kernel.upscale is not Upscale.NONE:
        yield "an elementwise operation cannot upscale"
    for name, axis in (("height", kernel.y), ("width", kernel.x)):
        if axis.stride > 3:
            yield f"the stride along the {name} is {axis.stride}; at most 3 is allowed"
        if (axis.extent - 1) % axis.dilation:
            yield f"no kernel with dilation 2 has a {name} of {axis.extent}"
        if axis.dilation > 1 and not operation.weights:
            yield f"a {kind.value} has no dilation"
        if axis.pad_before > 127 or axis.pad_after > 128:
            yield f"the padding of the {name} is {axis.pad_before} and {axis.pad_after}; the limits are 127 and 128"
    if kind is Kind.DEPTHWISE and kernel.part_kernel:
        yield "a depthwise convolution must leave the part-kernel bit clear"


def block_problems(operation: Launch, units: Shape, largest: Shape) -> Iterator[str]:
    block, depth = operation.block, operation.computed_shape[2]
    for name, size, unit, limit in zip(("height", "width", "depth"), block, units, largest, strict=True):
        if size % unit or size > limit:
            yield f"the block's {name} is {size}; it must be a multiple of {unit}, up to {limit}"
    if block[2] < depth and block[2] % BRICK_CHANNELS:
        yield f"a block of depth {block[2]} splits {depth} channels, so it must be a multiple of 16"


def buffered_plane(operation: Launch) -> tuple[int, int]:
    """The IFM rows and columns that one block needs for one sub-kernel."""
    kernel = operation.kernel

    def fetched(axis: Axis, outputs: int) -> int:
        covered = (outputs - 1) * axis.stride + min(axis.extent, kernel.sub_kernel_size)
        return ceil_div(covered + (kernel.upscale is Upscale.NEAREST), kernel.upscale_factor)

    return fetched(kernel.y, operation.block[0]), fetched(kernel.x, operation.block[1])


def alignment_problems(operation: Launch) -> Iterator[str]:
    for feature_map in (*operation.inputs, operation.ofm):
        yield from _map_alignment_problems(feature_map)
    for stream in operation.weights + operation.scale_records:
        offset, size_bytes = stream.start - stream.region.window.start, stream.end - stream.start
        if offset % ALIGNMENT_BYTES or size_bytes % ALIGNMENT_BYTES:
            yield f"the {stream.name} are {size_bytes} bytes at offset {offset}; both must be multiples of 16"


def _map_alignment_problems(feature_map: FeatureMap) -> Iterator[str]:
    unit = ALIGNMENT_BYTES if feature_map.bricks else feature_map.dtype.itemsize
    for tile in feature_map.tiles:
        if tile.offset % unit:
            yield f"a tile of the {feature_map.name} starts at {tile.offset}, which is no multiple of {unit}"
    for name, stride in zip("YXC", feature_map.strides, strict=True):
        if stride % unit:
            yield f"{feature_map.name}_STRIDE_{name} is {stride}, which is no multiple of {unit}"
