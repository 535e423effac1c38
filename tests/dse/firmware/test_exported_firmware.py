"""From a spec to firmware that links for a Cortex-M55, and tests itself on the host."""

import re
import shutil

import numpy as np
import pytest

from tests.support.cli import cli
from tests.support.firmware.exports import IMAGE, SOUND, U55, WORD, assert_passes_in_its_memories, causes, exported
from tests.support.firmware.host_board import HostBoard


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
