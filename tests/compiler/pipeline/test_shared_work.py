"""Work that steps and variants share must leave no trace in any result."""

import numpy as np
import pytest

from compiler.formats.command_stream import UNSET, Action, decode_streams
from compiler.npu.u55_u65.commands import COLUMN, CommandTable
from compiler.npu.u55_u65.registers import Reg
from compiler.pipeline.model import load_model
from compiler.pipeline.replay import replay
from compiler.pipeline.staircase import compile_staircase
from compiler.schedule.options import Options
from compiler.support.errors import StreamError
from compiler.target.resolve import resolve_target
from dse.zoo.catalogue import build_zoo_model
from tests.support.commands.encoding import streams_of

TARGETS = [
    ("ethos-u55-64", "Ethos_U55_Deep_Embedded", "Shared_Sram"),
    ("ethos-u55-64", "Ethos_U55_High_End_Embedded", "Shared_Sram"),
    ("ethos-u55-64", "Ethos_U55_High_End_Embedded", "Sram_Only"),
    ("ethos-u65-512", "Ethos_U65_High_End", "Dedicated_Sram"),
    ("ethos-u85-256", "Ethos_U85_SYS_Flash_Low", "Shared_Sram"),
    ("ethos-u85-256", "Ethos_U85_SYS_Flash_Low", "Sram_Only"),
]


def small_model():
    return load_model(build_zoo_model("resnet8", {"width": 0.5, "input_size": 16}), "model")


@pytest.fixture(scope="module")
def used_model():
    return small_model()


@pytest.mark.parametrize("target", TARGETS, ids="-".join)
def test_steps_are_the_same_when_each_is_made_alone_from_a_fresh_model(used_model, monkeypatch, target):
    hardware, options = resolve_target(*target).hardware, Options(steps=5)
    together = compile_staircase(used_model, hardware, options)
    monkeypatch.setattr("compiler.support.batches.BATCH_ROWS", 0)
    assert len(together.staircase.steps) > 1
    assert together.staircase.steps == compile_staircase(small_model(), hardware, options).staircase.steps
    for step, program in zip(together.staircase.steps, together.programs, strict=True):
        assert step.timing == replay(program.streams, hardware, program.sources)


def test_a_file_with_banks_is_not_given_the_frame_of_one_without():
    hardware, used, options = (
        resolve_target(*TARGETS[0]).hardware,
        small_model(),
        Options(resident_weights=True, steps=3),
    )
    compile_staircase(used, hardware, Options(steps=1))
    after, alone = (compile_staircase(model, hardware, options).staircase.steps for model in (used, small_model()))
    assert any(step.footprint.banks for step in alone)
    assert after == alone


def test_no_register_outlasts_its_stream():
    registers = np.full((6, len(Reg)), UNSET)
    registers[[0, 2], COLUMN[Reg.OFM_BASE0]] = 0  # as a payload, this looks like a STOP
    table = CommandTable(np.array([Action.CONV, Action.STOP] * 3), np.zeros(6, np.int64), registers)
    streams = streams_of(table)
    assert [len(words) for words in streams] == [4, 4, 2]
    decoded = decode_streams(streams, CommandTable)
    assert decoded.table[Reg.OFM_BASE0].tolist() == [0, 0, 0, 0, UNSET, UNSET]
    assert decoded.word_counts.tolist() == [3, 1, 3, 1, 1, 1]


def test_a_stream_that_breaks_off_does_not_run_into_the_next():
    broken, whole = np.array([Action.CONV, Reg.OFM_BASE0], np.uint32), np.array([Action.STOP], np.uint32)
    with pytest.raises(StreamError, match="ends at byte 8 without a STOP"):
        decode_streams([whole, broken, whole, whole], CommandTable)
