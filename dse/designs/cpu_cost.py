"""A rough Cortex-M55 cost for the operators that stay on the CPU. docs/accuracy.md gives the sources."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import NamedTuple

from compiler.frontends.source_operator import SourceOperator
from compiler.support.quick_classes import dataclass, replace
from compiler.support.text import folded
from compiler.target.accelerator import ACCELERATORS, FamilyName
from compiler.target.hardware import TABLE_REGION, Hardware, Region
from compiler.target.ports import dma_cycles
from dse.designs.estimate_errors import CPU_ASSUMED, CPU_PROFILED, CPU_UNKNOWN, GIVEN, Allowance

FLOOR_CYCLES = 1000  # what the interpreter spends on a reshape, and so on any operator
_WITH_ONE_WIDE_PORT = ACCELERATORS["ethos-u65-256"]
_KERNEL_CODE_BYTES = 4096  # assumed; it lies with the constants, as the NPU's commands do


class _Rate(NamedTuple):
    """What one kind of operator costs, in CPU cycles."""

    fixed: float = FLOOR_CYCLES
    per_mac: float = 0.0
    per_input: float = 0.0
    per_output: float = 0.0
    is_profiled: bool = False  # from a published profile of this kind of operator, and not assumed


_KINDS_BY_RATE = {
    _Rate(per_mac=1.06, per_output=4, is_profiled=True): "CONV_2D",
    _Rate(per_mac=2.86, per_output=4, is_profiled=True): "DEPTHWISE_CONV_2D",
    _Rate(fixed=2400, per_mac=0.76, per_output=4, is_profiled=True): "FULLY_CONNECTED",
    _Rate(fixed=2400, per_mac=0.76, per_output=170): """
        SVDF LSTM RNN UNIDIRECTIONAL_SEQUENCE_LSTM UNIDIRECTIONAL_SEQUENCE_RNN BIDIRECTIONAL_SEQUENCE_LSTM
        BIDIRECTIONAL_SEQUENCE_RNN""",
    _Rate(per_mac=2.86, per_output=78): "TRANSPOSE_CONV BATCH_MATMUL CONV_3D CONV_3D_TRANSPOSE",
    _Rate(per_input=2.1, per_output=20, is_profiled=True): "AVERAGE_POOL_2D MAX_POOL_2D",
    _Rate(fixed=3500, per_input=170, is_profiled=True): "SOFTMAX LOG_SOFTMAX",
    _Rate(per_input=170, is_profiled=True): """
        MEAN SUM REDUCE_MAX REDUCE_MIN REDUCE_PROD REDUCE_ANY REDUCE_ALL CUMSUM L2_NORMALIZATION L2_POOL_2D
        LOCAL_RESPONSE_NORMALIZATION TOPK_V2""",
    _Rate(per_input=20): "ARG_MAX ARG_MIN",
    _Rate(per_output=170, is_profiled=True): """
        LOGISTIC TANH EXP LOG SQRT RSQRT SIN COS POW ELU GELU ATAN2 COMPLEX_ABS RESIZE_BILINEAR""",
    _Rate(per_output=78, is_profiled=True): """
        ADD ADD_N SUB MUL DIV FLOOR_DIV FLOOR_MOD MAXIMUM MINIMUM SQUARED_DIFFERENCE SQUARE ABS NEG SIGN FLOOR CEIL
        ROUND RELU RELU6 RELU_N1_TO_1 RELU_0_TO_1 LEAKY_RELU PRELU HARD_SWISH EQUAL NOT_EQUAL LESS LESS_EQUAL GREATER
        GREATER_EQUAL LOGICAL_AND LOGICAL_OR LOGICAL_NOT SELECT SELECT_V2 BITWISE_XOR RIGHT_SHIFT FAKE_QUANT""",
    _Rate(per_output=20): """
        QUANTIZE DEQUANTIZE CAST TRANSPOSE PAD PADV2 MIRROR_PAD STRIDED_SLICE SLICE GATHER GATHER_ND SCATTER_ND TILE
        REVERSE_V2 SPACE_TO_DEPTH DEPTH_TO_SPACE SPACE_TO_BATCH_ND BATCH_TO_SPACE_ND RESIZE_NEAREST_NEIGHBOR
        BROADCAST_TO EMBEDDING_LOOKUP ONE_HOT DYNAMIC_UPDATE_SLICE RANGE REAL IMAG""",
    _Rate(per_output=4): "CONCATENATION SPLIT SPLIT_V PACK UNPACK FILL ZEROS_LIKE READ_VARIABLE",
    _Rate(per_input=1): "RESHAPE SQUEEZE EXPAND_DIMS BITCAST ASSIGN_VARIABLE",
    _Rate(): "SHAPE RANK VAR_HANDLE CALL_ONCE BROADCAST_ARGS",
}
_RATES = {kind: rate for rate, kinds in _KINDS_BY_RATE.items() for kind in kinds.split()}
# ExecuTorch's kernels are taken to cost what their nearest TensorFlow Lite operator does.
_EXECUTORCH_KERNELS = {
    "BATCH_MATMUL": "convolution mm bmm addmm linear",
    "MAX_POOL_2D": "max_pool2d max_pool2d_with_indices avg_pool2d _adaptive_avg_pool2d",
    "SOFTMAX": "_softmax _log_softmax native_layer_norm native_group_norm",
    "SUM": "mean sum var prod amax amin max min any cumsum topk sort",
    "ARG_MAX": "argmax argmin",
    "EXP": """
        exp expm1 log log1p log2 log10 sqrt rsqrt sin cos tan sinh cosh tanh sigmoid erf gelu elu glu pow atan2
        upsample_bilinear2d""",
    "ADD": """
        add sub rsub mul div floor_divide fmod remainder reciprocal maximum minimum abs neg sign floor ceil round trunc
        clamp relu hardtanh leaky_relu eq ne lt le gt ge where masked_fill logical_and logical_or logical_xor
        logical_not bitwise_and bitwise_or bitwise_xor bitwise_not _native_batch_norm_legit_no_training""",
    "QUANTIZE": """
        quantize_per_tensor dequantize_per_tensor quantize_per_channel dequantize_per_channel _to_copy
        _to_dim_order_copy _clone_dim_order permute_copy transpose_copy t_copy constant_pad_nd reflection_pad1d
        reflection_pad2d replication_pad1d replication_pad2d slice_copy select_copy expand_copy repeat flip roll gather
        scatter index index_select index_put embedding pixel_shuffle pixel_unshuffle upsample_nearest2d arange""",
    "CONCATENATION": """
        cat stack split_copy split_with_sizes_copy unbind_copy full full_like zeros ones view_copy squeeze_copy
        unsqueeze_copy alias_copy clone copy copy_""",
    "SHAPE": "et_view",
}
_NEAREST_KINDS = {name: kind for kind, names in _EXECUTORCH_KERNELS.items() for name in names.split()}


@dataclass(frozen=True, slots=True, kw_only=True)
class CpuCost:
    seconds_by_operator: Mapping[int, float]  # by source index
    unknown: tuple[SourceOperator, ...]  # charged only the floor, which makes the total a lower bound

    @property
    def seconds(self) -> float:
        return sum(self.seconds_by_operator.values())


def cpu_cost(
    operators: Iterable[SourceOperator],
    hardware: Hardware,
    npu_clock_hz: float,
    cpu_clock_hz: float | None = None,
    overrides: Mapping[str, int] | None = None,
) -> CpuCost:
    """`overrides` gives all of an operator's CPU cycles, by its name or else by its kind."""
    cpu_clock_hz = cpu_clock_hz or npu_clock_hz
    seconds, unknown = {}, []
    for operator in operators:
        if operator.cpu_reason is None:
            if operator.copied_bytes:
                copy = replace(operator, kind="", mac_count=0, constant_bytes=0, output_elements=0)
                copy = replace(copy, input_elements=operator.copied_bytes)
                seconds[operator.index] = _seconds(copy, _RATES["RESHAPE"], hardware, npu_clock_hz, cpu_clock_hz)
            continue
        given = _given_cycles(operator, overrides or {})
        if given is not None:
            seconds[operator.index] = operator.runs * given / cpu_clock_hz
            continue
        if (rate := _rate_of(operator)) is None:
            unknown.append(operator)
        seconds[operator.index] = operator.runs * _seconds(
            operator, rate or _Rate(), hardware, npu_clock_hz, cpu_clock_hz
        )
    return CpuCost(seconds_by_operator=seconds, unknown=tuple(unknown))


def allowance_for(operator: SourceOperator, overrides: Mapping[str, int]) -> Allowance:
    """How far to trust the time that `cpu_cost` gives it."""
    if _given_cycles(operator, overrides) is not None:
        return GIVEN
    if (rate := _rate_of(operator)) is None:
        return CPU_UNKNOWN
    # Only 8-bit kernels were profiled.
    return CPU_PROFILED if rate.is_profiled and operator.is_8_bit else CPU_ASSUMED


def _rate_of(operator: SourceOperator) -> _Rate | None:
    """ExecuTorch's kinds begin with their library, as in `aten::sort`."""
    if operator.turns is not None:  # each turn copies the loop's values to its condition, to its body and back
        return _Rate(fixed=FLOOR_CYCLES * (operator.turns + 1), per_output=3 * (operator.turns + 1))
    library, _, name = operator.kind.rpartition("::")
    return _RATES.get(_NEAREST_KINDS.get(name, "") if library else operator.kind)


def _given_cycles(operator: SourceOperator, overrides: Mapping[str, int]) -> int | None:
    by_kind = {folded(key): cycles for key, cycles in overrides.items()}
    return overrides.get(operator.name, by_kind.get(folded(operator.kind)))


def _seconds(operator: SourceOperator, rate: _Rate, hardware: Hardware, npu_hz: float, cpu_hz: float) -> float:
    return _compute_cycles(operator, rate) / cpu_hz + _memory_cycles(operator, hardware) / npu_hz


def _compute_cycles(operator: SourceOperator, rate: _Rate) -> float:
    return (
        rate.fixed
        + rate.per_mac * max(operator.mac_count / max(operator.runs, 1), operator.constant_bytes)
        + rate.per_input * operator.input_elements
        + rate.per_output * operator.output_elements
    )


def _memory_cycles(operator: SourceOperator, hardware: Hardware) -> float:
    """The CPU waits for flash and DRAM as the NPU would. If it did not, leaving the NPU could look like a gain."""
    if hardware.accelerator.family is FamilyName.U85:  # the CPU has neither its several ports nor its read buffers
        hardware = replace(hardware, accelerator=_WITH_ONE_WIDE_PORT)
    constant_bytes = operator.constant_bytes + _KERNEL_CODE_BYTES * (_rate_of(operator) is not None)
    elements = operator.input_elements + operator.output_elements
    return sum(
        float(dma_cycles(float(size_bytes), region, TABLE_REGION, hardware))
        for size_bytes, region in ((constant_bytes, Region.CONSTANTS), (elements, Region.ARENA))
        if size_bytes and hardware.memory_of(region) is not hardware.sram
    )
