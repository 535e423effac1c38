"""The proof of the simulator: Vela's programs pass and give the reference's values, and damaged ones do not."""

import numpy as np
import pytest

from compiler.formats.command_stream import LAUNCHES, Action
from compiler.npu.u55_u65.registers import Reg
from compiler.pipeline.simulate import verify_compiled
from tests.support.accelerators import U55_U65_ACCELERATORS
from tests.support.commands.streams import first_table, with_first_table
from tests.support.exact import assert_bit_exact, cut_at_logits
from tests.support.shared import MLPERF_TINY, shared_model, shared_path
from tests.support.vela import system_flags, vela_compile


def check(name, accelerator="ethos-u55-128", *flags, logits=False):
    original = shared_model(name).read_bytes()
    original = cut_at_logits(original) if logits else original
    assert_bit_exact(vela_compile(original, accelerator, *flags), original)


@pytest.mark.parametrize("logits", [False, True], ids=["outputs", "logits"])
@pytest.mark.parametrize("accelerator", U55_U65_ACCELERATORS)
@pytest.mark.parametrize("name", MLPERF_TINY)
def test_mlperf_tiny_is_bit_exact(name, accelerator, logits):
    check(name, accelerator, logits=logits)


@pytest.mark.parametrize("strategy", ["Size", "Performance"])
@pytest.mark.parametrize(
    ("accelerator", "system", "mode"),
    [
        ("ethos-u55-32", "Ethos_U55_High_End_Embedded", "Sram_Only"),
        ("ethos-u55-256", "Ethos_U55_Deep_Embedded", "Shared_Sram"),
        ("ethos-u65-512", "Ethos_U65_High_End", "Dedicated_Sram"),
    ],
)
def test_memory_modes_and_cascades(accelerator, system, mode, strategy):
    check("vww_96_int8", accelerator, "--optimise", strategy, *system_flags(system, mode), logits=True)


@pytest.mark.parametrize(
    "name",
    [
        "ds_cnn_s_int16x8",
        "mobilenet_v1_025_128_uint8",
        "rnnoise_int8",
        "har_attention_int8",
        "awkward/resource_variables_okay_nabu",
        "single_ops/seanet_leaky_relu0",
        "single_ops/seanet_sub1",
        "single_ops/seanet_transpose_conv1",
    ],
)
def test_other_types_tables_cpu_operators_and_state(name):
    check(name, "ethos-u55-64")


def test_a_program_from_vela_3():
    compiled = shared_path("measurements/compiled/kws_micronet_m_vela320_u55-128.tflite").read_bytes()
    assert_bit_exact(compiled, shared_model("micronet_kws_m_int8").read_bytes())


@pytest.fixture
def original():
    return cut_at_logits(shared_model("kws_dscnn_int8").read_bytes())


@pytest.fixture
def compiled(original):
    return vela_compile(original, "ethos-u55-128", *system_flags("Ethos_U55_High_End_Embedded", "Shared_Sram"))


def fault_kinds(compiled, table):
    return {str(fault.kind) for fault in verify_compiled(with_first_table(compiled, table)).faults}


def launches(table):
    return np.flatnonzero(np.isin(table.actions, LAUNCHES))


def test_an_undamaged_table_passes(compiled, original):
    assert_bit_exact(with_first_table(compiled, first_table(compiled)), original)


@pytest.mark.parametrize("wait", [Action.DMA_WAIT, Action.KERNEL_WAIT])
def test_a_removed_wait_is_rejected(compiled, wait):
    table = first_table(compiled)
    first = np.flatnonzero(table.actions == wait)[0]
    assert fault_kinds(compiled, table.select(np.arange(len(table)) != first)) == {"missing_wait"}


def test_a_raised_block_dependency_is_rejected(compiled):
    table = first_table(compiled)
    table[Reg.BLOCKDEP][launches(table)[-1]] += 1
    assert fault_kinds(compiled, table) == {"block_dependency"}


def test_a_shifted_address_is_rejected(compiled, original):
    for row in launches(first_table(compiled)):
        table = first_table(compiled)
        table[Reg.IFM_BASE0][row] += 16
        assert verify_compiled(with_first_table(compiled, table), original).failed


def test_an_illegal_block_is_rejected(compiled):
    table = first_table(compiled)
    table[Reg.OFM_BLK_WIDTH_M1][launches(table)[0]] -= 1
    assert fault_kinds(compiled, table) == {"illegal_block"}


def test_a_wrong_value_is_a_mismatch(compiled, original):
    table = first_table(compiled)
    table[Reg.OFM_ZERO_POINT][launches(table)[-1]] += 1
    verdict = verify_compiled(with_first_table(compiled, table), original)
    assert (verdict.faults, verdict.passed, verdict.mismatches[0].largest_error) == ((), False, 1)
