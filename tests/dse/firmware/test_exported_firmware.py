"""From a spec to firmware that links for a Cortex-M55, and tests itself on the host."""

import re
import shutil

import numpy as np
import pytest

from compiler.target.resolve import resolve_target
from tests.support.cli import cli
from tests.support.exports import assert_passes_in_its_memories, causes, exported
from tests.support.host_board import HostBoard
from tests.support.shared import shared_model
from tests.support.vela import require_vela

SOUND = {"model": "zoo:dtln", "name": "sound", "width": 0.1, "input_size": 16}
IMAGE = {"model": "zoo:mobilenet_v1", "name": "look", "input_size": 32}
WORD = {"model": "zoo:ds_cnn", "name": "word", "width": 0.25}
U55 = {"accelerator": "u55-32", "system": "Ethos_U55_High_End_Embedded", "memory_mode": "Shared_Sram"}
U65 = {"accelerator": "u65-256", "system": "Ethos_U65_High_End", "memory_mode": "Dedicated_Sram"}
U85 = {"accelerator": "u85-128", "system": "Ethos_U85_SYS_DRAM_Mid", "memory_mode": "Dedicated_Sram"}


@pytest.fixture(scope="module")
def small_doorbell(tmp_path_factory):
    """All that a design can ask of the firmware, on small models."""
    workloads = [
        SOUND | {"rate": "1000 Hz"},
        IMAGE | {"rate": "5 Hz", "preserve_inputs": True, "interruptible": True},
        WORD | {"after": "look"},
    ]
    memories = {"mram": {"size": "128 KiB"}, "ospi": {"kind": "serial_flash"}}
    space = U55 | {"resident_weights": True, "sram": "48 KiB"}
    design = exported(tmp_path_factory.mktemp("small"), workloads, space, memories=memories)
    sound, look, _ = design.manifest["models"]
    assert sound["tensor_offset"] and sound["resident_bytes"] and sound["state_offset"]
    assert look["pieces"] and look["handover_bytes"] and len(look["images"]) == 2
    return design


def test_all_features_together_pass(small_doorbell):
    assert_passes_in_its_memories(small_doorbell)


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


def test_workloads_that_are_alone_get_a_folder_each(tmp_path):
    design = exported(tmp_path, [SOUND, WORD], U55, together=False)
    assert {path.name: causes(HostBoard(path)) for path in design.firmware.iterdir()} == {
        "sound": {"sound": None},
        "word": {"word": None},
    }


def edited(design, folder, name, pattern, replace):
    shutil.copytree(design.firmware, folder / "edited")
    path = folder / "edited" / name
    text, count = re.subn(pattern, replace, path.read_text(), count=1)
    assert count
    path.write_text(text)
    return HostBoard(folder / "edited")


def test_a_damaged_weight_is_named_and_nothing_runs(small_doorbell, tmp_path):
    pattern = r"(dse_image1_look.*\n(?:.*\n){500})(\d+)"
    board = edited(small_doorbell, tmp_path, "dse_model_look.c", pattern, lambda m: f"{m[1]}{int(m[2]) ^ 1}")
    assert causes(board) == {"sound": "not_run", "look": "constants", "word": "not_run"}


def test_a_damaged_resident_copy_is_named(small_doorbell):
    header, board = (small_doorbell.firmware / "dse_design.h").read_text(), HostBoard(small_doorbell.firmware)
    offset = int(re.search(r"DSE_OFFSET_OF_RESIDENT\d+_SOUND (\d+)", header)[1])
    board.after_start = lambda: np.bitwise_xor.at(board.array("dse_ram_sram"), offset + 40, 1)
    assert causes(board)["sound"] == "copy"


@pytest.mark.parametrize(
    ("name", "pattern", "change", "cause"),
    [
        ("dse_design.h", r"(DSE_INPUT0_OFFSET_LOOK \()(\d+)", 16, "offset"),
        ("dse_design.h", r"(DSE_OFFSET_OF_ARENA )(\d+)", -1024, "copy"),
        ("dse_design.c", r"(redirects_look\[\] = \{\n(?:.*\n)*?.*dse_image1_look \+ )(\d+)", 16, "layers|run"),
    ],
    ids=["input", "arena", "redirect"],
)
def test_a_damaged_offset_fails(small_doorbell, tmp_path, name, pattern, change, cause):
    board = edited(small_doorbell, tmp_path, name, pattern, lambda m: f"{m[1]}{int(m[2]) + change}")
    assert re.search(cause, str(causes(board)))


def test_a_model_that_must_not_run_at_a_cut_is_seen_there(small_doorbell, tmp_path):
    """The model that comes after it has its tensors on what is held."""
    board = edited(small_doorbell, tmp_path, "dse_design.c", r"(admits_look.*\{1, 0, )0", r"\g<1>1")
    assert causes(board)["look"] == "interrupted"


def test_a_second_export_takes_the_same_folder_unless_its_firmware_was_edited(tmp_path):
    design = exported(tmp_path, [SOUND], U55)
    assert cli("export", tmp_path / "run", "--out", tmp_path / "out").status == 0
    assert len(list((tmp_path / "out").iterdir())) == 1
    (design.firmware / "dse.ld").write_text("mine")
    assert cli("export", tmp_path / "run", "--out", tmp_path / "out").status == 0
    assert len(list((tmp_path / "out").iterdir())) == 2 and (design.firmware / "dse.ld").read_text() == "mine"
