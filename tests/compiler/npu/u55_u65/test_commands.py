import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from compiler.formats.command_encoding import ONCE
from compiler.formats.command_stream import HAS_PAYLOAD, UNSET, Action
from compiler.npu.u55_u65.commands import COLUMN, CommandTable, decode_commands
from compiler.npu.u55_u65.registers import Reg
from compiler.support.errors import StreamError
from tests.support.commands.encoding import encode_commands


def table_of(*rows):
    registers = np.full((len(rows) + 1, len(Reg)), UNSET)
    for number, row in enumerate(rows):
        for register, value in row.items():
            registers[number, COLUMN[register]] = value
    return CommandTable(np.array([Action.CONV] * len(rows) + [Action.STOP]), np.zeros(len(rows) + 1, int), registers)


def words(*values):
    return np.array(values, dtype=np.uint32)


# Payloads that look like long commands or like STOP are what could derail a decoder.
long_values = st.sampled_from([0, 0x4000, 0x4004_4004, 0xFFFF_0000, 0x3F_0000_4020]) | st.integers(0, 2**48 - 1)
writes = st.sampled_from(Reg).flatmap(
    lambda register: st.tuples(st.just(register), long_values if register & HAS_PAYLOAD else st.integers(0, 0xFFFF))
)


@given(st.lists(st.lists(writes, max_size=8).map(dict), max_size=6))
def test_registers_keep_their_values_through_the_words(rows):
    decoded, held = decode_commands(encode_commands(table_of(*rows))).table, {}
    assert len(decoded) == len(rows) + 1
    for number, row in enumerate(rows):
        held |= row
        assert {r: decoded[r][number] for r in Reg if decoded[r][number] != UNSET} == held


def test_only_changes_are_sent():
    table = table_of({Reg.IFM_BASE0: 64, Reg.BLOCKDEP: 3}, {Reg.IFM_BASE0: 64, Reg.BLOCKDEP: 2})
    assert encode_commands(table).tolist() == [0x4000, 64, 0x3012F, 2, 0x2012F, 2, 0]


def test_a_spare_register_is_cleared_once_and_then_left_alone():
    table = table_of({Reg.IFM_BASE1: ONCE}, {Reg.IFM_BASE1: 64}, {Reg.IFM_BASE1: ONCE})
    assert encode_commands(table).tolist() == [0x4001, 0, 2, 0x4001, 64, 2, 2, 0]


def test_a_lost_register_is_sent_again_when_it_is_next_needed():
    table = table_of({Reg.BLOCKDEP: 3}, {}, {Reg.BLOCKDEP: 3}, {Reg.BLOCKDEP: 3})
    lost = np.zeros(table.registers.shape, bool)
    lost[1, COLUMN[Reg.BLOCKDEP]] = True
    assert encode_commands(table, lost).tolist() == [0x3012F, 2, 2, 0x3012F, 2, 2, 0]


def test_a_value_too_wide_for_its_register_is_not_cut_short():
    with pytest.raises(OverflowError, match="0x0111 of action 0 cannot hold 65536"):
        encode_commands(table_of({Reg.OFM_WIDTH_M1: 0x10000}))


@pytest.mark.parametrize(
    ("stream", "message"),
    [
        (words(2, 0x3FF, 0), "unknown command 0x03ff at byte 4"),
        (words(2, 0x4000), "ends at byte 8 without a STOP"),
        (words(), "ends at byte 0 without a STOP"),
    ],
)
def test_a_damaged_stream_is_refused_with_its_offset(stream, message):
    with pytest.raises(StreamError, match=message):
        decode_commands(stream)
