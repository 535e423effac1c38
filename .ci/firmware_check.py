"""Firmware links for a Cortex-M55 in the memory to provision, and passes its self-test on the host.

The doorbell, the families and the memory modes take too long for the suite, which damages one small design.
"""

import re
from pathlib import Path

import pytest

from compiler.target.resolve import resolve_target
from tests.support.firmware.exports import (
    SOUND,
    U55,
    U65,
    U85,
    WORD,
    assert_passes_in_its_memories,
    exported,
    exported_spec,
)
from tests.support.shared import shared_model
from tests.support.vela import require_vela


def test_the_doorbell(tmp_path):
    assert_passes_in_its_memories(exported_spec(tmp_path, Path(__file__).parents[1] / "sweeps" / "doorbell.yaml"))


@pytest.mark.parametrize(
    "space",
    [U55 | {"memory_mode": "Sram_Only"}, U65, U85, U85 | {"memory_mode": "Shared_Sram"}],
    ids=["sram_only", "u65", "u85", "u85_shared"],
)
def test_each_family_and_mode_passes_and_takes_the_estimated_cycles(tmp_path, space):
    sram = {} if space["memory_mode"] == "Sram_Only" else {"sram": "24 KiB", "resident_weights": True}
    design = exported(tmp_path, [SOUND, WORD | {"preserve_inputs": True}], space | sram)
    hardware = resolve_target(space["accelerator"], space["system"], space["memory_mode"], ()).hardware
    assert_passes_in_its_memories(design, hardware)


def test_operators_on_the_cpu_are_in_the_resolver(tmp_path):
    design = exported(tmp_path, [{"model": str(shared_model("awkward/resource_variables_okay_nabu"))}], U55)
    added = set(re.findall(r"resolver\.Add(\w+)\(\)", (design.firmware / "dse_micro.cc").read_text()))
    assert {"VarHandle", "ReadVariable", "AssignVariable", "CallOnce"} <= added and "Conv2D" not in added
    assert_passes_in_its_memories(design)


def test_velas_model_with_state_gets_an_arena_of_its_own(tmp_path):
    require_vela()
    design = exported(tmp_path, [SOUND, WORD], U55 | {"compiler": "vela", "strategy": "Size"})
    assert "DSE_BYTES_OF_ARENA_SOUND" in (design.firmware / "dse_design.h").read_text()
    assert_passes_in_its_memories(design)
