import json

import pytest

from compiler.npu.u55_u65.registers import Reg
from tests.support.cli import cli
from tests.support.commands.streams import first_table, with_first_table
from tests.support.shared import shared_model
from tests.support.vela import system_flags, vela_compile

SHARED_SRAM = ("--system-config", "Ethos_U55_High_End_Embedded", "--memory-mode", "Shared_Sram")


@pytest.fixture
def original():
    return shared_model("ad01_int8")


@pytest.fixture
def compiled(original, tmp_path):
    path = tmp_path / "ad01_vela.tflite"
    path.write_bytes(vela_compile(original, "ethos-u55-128", *system_flags(*SHARED_SRAM[1::2])))
    return path


def damage(path, register, value):
    table = first_table(path.read_bytes())
    table[register][:] = value
    path.write_bytes(with_first_table(path.read_bytes(), table))


def test_a_right_model_is_checked_and_timed(compiled, original):
    status, out, _ = cli("simulate", compiled, "--against", original, *SHARED_SRAM)
    assert status == 0
    assert "ethos-u55-128" in out and "bit for bit" in out and "NPU cycles" in out and "estimates" in out


def test_json_has_the_names_of_the_points(compiled):
    fields = json.loads(cli("simulate", compiled, "--json", *SHARED_SRAM).out)
    assert (fields["status"], fields["values_compared"], fields["cpu_ops"], fields["dram_bytes"]) == ("ok", False, 0, 0)
    assert fields["latency_ms"] == pytest.approx(fields["cycles"] / 500e3)
    assert fields["flash_bytes"] == compiled.stat().st_size
    assert fields["flash_read_bytes"] == pytest.approx(fields["flash_bytes"], rel=0.05)
    assert 640 <= fields["sram_bytes"] < 2048


def test_a_fault_exits_1_and_is_not_timed(compiled):
    damage(compiled, Reg.OFM_BLK_WIDTH_M1, 2)
    status, out, _ = cli("simulate", compiled, "--json")
    fields = json.loads(out)
    assert (status, fields["status"], fields["cycles"]) == (1, "error", None)
    assert fields["faults"][0]["kind"] == "illegal_block" and fields["faults"][0]["offset_bytes"] > 0


def test_a_block_dependency_exits_1_but_is_timed(compiled):
    damage(compiled, Reg.BLOCKDEP, 3)
    status, out, _ = cli("simulate", compiled)
    assert status == 1 and "block_dependency" in out and "NPU cycles" in out


def test_a_mismatch_exits_1(compiled, original):
    damage(compiled, Reg.OFM_ZERO_POINT, 0)
    status, out, _ = cli("simulate", compiled, "--against", original)
    assert status == 1 and "values differ" in out


def test_cpu_operators_are_costed(tmp_path):
    path = tmp_path / "model.tflite"
    path.write_bytes(vela_compile(shared_model("awkward/float_io_ad01")))
    fields = json.loads(cli("simulate", path, "--json").out)
    assert fields["cpu_ops"] == 2 and 0 < fields["cpu_ms"] < fields["latency_ms"]


def test_bad_input_exits_2_and_names_the_file(compiled, original, tmp_path):
    cut, dedicated = tmp_path / "cut.tflite", tmp_path / "dedicated.tflite"
    cut.write_bytes(compiled.read_bytes()[:100])
    flags = system_flags("Ethos_U65_High_End", "Dedicated_Sram")
    dedicated.write_bytes(vela_compile(original, "ethos-u65-256", *flags))
    for arguments, message in [
        ((tmp_path / "missing.tflite",), "missing.tflite"),
        ((cut,), "cut.tflite"),
        ((compiled, "--against", cut), "cut.tflite"),
        ((original,), "compile it first"),
        ((compiled, "--accelerator", "u55-32"), "compiled for ethos-u55-128"),
        ((compiled, "--against", shared_model("kws_dscnn_int8")), "do not belong together"),
        ((dedicated, "--memory-mode", "Shared_Sram"), "dedicated SRAM"),
    ]:
        status, out, err = cli("simulate", *arguments)
        assert (status, out, message in err) == (2, "", True), err
