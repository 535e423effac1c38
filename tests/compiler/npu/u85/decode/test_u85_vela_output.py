"""The proof of the U85 simulator: Vela's programs pass and give the reference's values, and damaged ones do not."""

import numpy as np
import pytest

from compiler.formats.command_stream import LAUNCHES, Action
from compiler.formats.tflite.compiled import npu_operators
from compiler.formats.tflite.reader import read_tflite
from compiler.npu.u85.commands import COLUMN, decode_commands
from compiler.npu.u85.registers import LOST_AROUND_CHAINS, Reg, Storage
from compiler.pipeline.compiled import needs_of
from compiler.pipeline.simulate import verify_compiled
from tests.support.commands.encoding import encode_commands
from tests.support.commands.streams import with_first_words
from tests.support.graphs.u85_cases import CASES, u85_case
from tests.support.shared import shared_model
from tests.support.vela import system_flags, vela_compile

SIZES = (128, 256, 512, 1024, 2048)


def compiled_for(original, macs, mode="Shared_Sram"):
    return vela_compile(original, f"ethos-u85-{macs}", *system_flags("Ethos_U85_SYS_DRAM_Mid", mode))


@pytest.mark.parametrize(
    ("name", "macs", "mode"),
    [
        ("vww_96_int8", 128, "Sram_Only"),
        ("kws_dscnn_int8", 256, "Shared_Sram"),
        ("streaming_ww_int8", 512, "Dedicated_Sram"),
        ("resnet8_int8", 1024, "Shared_Sram"),
        ("vww_96_int8", 2048, "Dedicated_Sram"),
        ("ds_cnn_s_int16x8", 256, "Sram_Only"),
    ],
)
def test_real_models_are_bit_exact_with_their_logits(name, macs, mode):
    original = shared_model(name).read_bytes()
    compiled = compiled_for(original, macs, mode)
    verdict = verify_compiled(compiled, original, input_count=2)
    assert verdict.passed and verdict.scope.has_logits, str(verdict)
    # A chaining buffer has the number of the cache's region.
    assert bool(needs_of(read_tflite(compiled), len(compiled)).footprint.cache_bytes) == (mode == "Dedicated_Sram")


@pytest.mark.parametrize(("seed", "name"), list(enumerate(CASES)))
def test_what_the_u85_adds_is_bit_exact(name, seed):
    original = u85_case(name, seed)
    compiled = compiled_for(original, SIZES[seed % 5])
    assert npu_operators(read_tflite(compiled))
    verdict = verify_compiled(compiled, original, input_count=2)
    assert verdict.passed, str(verdict)


class Program:
    """ResNet-8, whose table and whose choice of registers to send may be changed in place."""

    def __init__(self):
        self.original = shared_model("resnet8_int8").read_bytes()
        self.compiled = compiled_for(self.original, 256)
        stream = decode_commands(npu_operators(read_tflite(self.compiled))[0].words)
        self.table, self.sent = stream.table, np.zeros(stream.table.registers.shape, bool)
        self.sent[stream.write_rows, stream.write_columns] = True
        self.launches = np.flatnonzero(np.isin(self.table.actions, LAUNCHES))
        self.chain_heads = self.launches[self.table[Reg.OFM_PRECISION][self.launches] >> 14 == Storage.CHAINED]

    def verdict(self):
        words = encode_commands(self.table, self.sent)
        return verify_compiled(with_first_words(self.compiled, words), self.original, input_count=1)

    def fault_kinds(self):
        return {str(fault.kind) for fault in self.verdict().faults}


@pytest.fixture
def program():
    return Program()


def test_an_undamaged_table_passes(program):
    assert program.verdict().passed


@pytest.mark.parametrize("wait", [Action.DMA_WAIT, Action.KERNEL_WAIT])
def test_a_removed_wait_is_rejected(program, wait):
    first = np.flatnonzero(program.table.actions == wait)[0]
    program.table.actions[first] = Action.PMU_MASK
    assert program.fault_kinds() == {"missing_wait"}


def test_a_shifted_address_is_rejected(program):
    convolutions = program.launches[program.table.actions[program.launches] == Action.CONV]
    for row in convolutions:
        program.table[Reg.IFM_BASE0][row] += 16
        assert program.verdict().failed
        program.table[Reg.IFM_BASE0][row] -= 16


@pytest.mark.parametrize("change", [-1, 64])
def test_an_illegal_block_is_rejected(program, change):
    program.table[Reg.OFM_BLK_WIDTH_M1][program.launches[0]] += change
    assert "illegal_block" in program.fault_kinds()


def test_a_raised_block_dependency_is_rejected(program):
    program.table[Reg.BLOCKDEP][:] = 7
    assert program.fault_kinds() == {"block_dependency"}


@pytest.mark.parametrize("position", [0, 1, 2], ids=["head", "member", "after"])
def test_a_register_that_is_not_sent_again_around_a_chain_is_rejected(program, position):
    number = np.searchsorted(program.launches, program.chain_heads[0]) + position
    before, row = program.launches[number - 1 : number + 1]
    program.sent[before + 1 : row + 1, [COLUMN[register] for register in LOST_AROUND_CHAINS]] = False
    (fault,) = program.verdict().faults
    assert fault.kind == "unset_register" and "is needed but was not sent again" in fault.message


def test_a_cache_that_skips_unchanged_registers_is_rejected(program):
    program.sent[:] = False
    assert program.fault_kinds() == {"unset_register"}


@pytest.mark.parametrize(
    ("name", "register", "change"),
    [
        ("2:4 weights", Reg.WEIGHT_FORMAT, 0x10),
        ("deep layer", Reg.WEIGHT_FORMAT, 0x10),
        ("deep layer", Reg.WEIGHT_FORMAT, 0x01),
        ("deep layer", Reg.KERNEL_STRIDE, 0x04),
    ],
)
def test_weights_for_another_format_are_rejected(name, register, change):
    original = u85_case(name, 0)
    compiled = compiled_for(original, 256)
    table = decode_commands(npu_operators(read_tflite(compiled))[0].words).table
    table[register][table.actions == Action.CONV] ^= change
    assert verify_compiled(with_first_words(compiled, encode_commands(table)), original, input_count=1).failed
