"""How models are lowered for the Ethos-U85."""

from __future__ import annotations

from compiler.ir import operators as ops
from compiler.ir.passes import Kind
from compiler.ir.scaled import ScaledMatMul
from compiler.ir.tensors import DType
from compiler.lowering.family import LoweringFamily
from compiler.lowering.packing.abilities import PassAbilities
from compiler.lowering.rules import convolution, logic, resize
from compiler.lowering.rules.limits import NARROW, typed
from compiler.lowering.rules.operations import keep_pool_type
from compiler.lowering.rules.softmax import LargestClass, sum_in_groups
from compiler.npu.u85.rules import operations
from compiler.npu.u85.rules.matmul import native_product, product_of_words
from compiler.npu.u85.rules.reduction import halve_between_bricks, minimum_by_pooling, native_argmax, wide_extremum
from compiler.npu.u85.rules.resize import native_bilinear, native_nearest
from compiler.target.uses import HardwareUse

# No program is known to have upscaled its IFM on an Ethos-U85, so ours do not.
_UPSCALING = (
    convolution.transpose_by_upscaling,
    resize.repeat_by_upscaling,
    resize.interpolate_by_box,
    resize.double_by_kernel,
)
_MOVEMENTS = (ops.Take, ops.Transpose, ops.Concat, ops.Split, ops.Fill)
_EXTREMA = (ops.Minimum, ops.Maximum, ops.ReduceMax, ops.ReduceMin)

LOWERING = LoweringFamily(
    limits=operations.WINDOWS,
    abilities=PassAbilities(scalar_bytes=4, transposes=True, chain_passes=4, chain_operands=3),
    own_rules=(*operations.RULES, *logic.RULES),
    rewrites_without={HardwareUse.NARROW_ACCUMULATORS: operations.accumulate_widely},
    holds_resource_variables=True,
    further_kinds=logic.LOGIC_KINDS | {Kind.RESIZE},
    first_rewrites={
        ops.ArgMax: (native_argmax,),
        ops.ArgMin: (native_argmax,),
        ops.BatchMatMul: (product_of_words,),
        ops.ReduceMax: (wide_extremum, halve_between_bricks),
        LargestClass: (halve_between_bricks,),
        ops.ReduceMin: (wide_extremum, minimum_by_pooling),
        ops.ResizeBilinear: (native_bilinear,),
        ops.ResizeNearest: (native_nearest,),
        ScaledMatMul: (native_product,),
    },
    type_limits={
        ops.BatchMatMul: typed((DType.INT8, DType.INT16)),
        **dict.fromkeys(_MOVEMENTS, typed(logic.STORED_TYPES)),
        **dict.fromkeys(_EXTREMA, typed((*NARROW, DType.INT32))),
    },
    unused_rewrites=frozenset({*_UPSCALING, keep_pool_type, sum_in_groups}),
)
