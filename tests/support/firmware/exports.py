"""Sizes and exports a spec, and holds its firmware to the memory that was to be provisioned."""

import json
from pathlib import Path
from typing import NamedTuple

import yaml

from tests.support.cli import cli
from tests.support.firmware.cortex_m import linked_bytes
from tests.support.firmware.host_board import HostBoard, parsed

SOUND = {"model": "zoo:dtln", "name": "sound", "width": 0.1, "input_size": 16}
IMAGE = {"model": "zoo:mobilenet_v1", "name": "look", "input_size": 32}
WORD = {"model": "zoo:ds_cnn", "name": "word", "width": 0.25}
U55 = {"accelerator": "u55-32", "system": "Ethos_U55_High_End_Embedded", "memory_mode": "Shared_Sram"}
U65 = {"accelerator": "u65-256", "system": "Ethos_U65_High_End", "memory_mode": "Dedicated_Sram"}
U85 = {"accelerator": "u85-128", "system": "Ethos_U85_SYS_DRAM_Mid", "memory_mode": "Dedicated_Sram"}


class Exported(NamedTuple):
    folder: Path
    provision: dict
    manifest: dict
    out: str

    @property
    def firmware(self):
        return self.folder / "firmware"


def exported(folder, workloads, space, **spec):
    (folder / "spec.yaml").write_text(yaml.safe_dump({"workloads": workloads, "space": space, "steps": 2, **spec}))
    return exported_spec(folder, folder / "spec.yaml")


def exported_spec(folder, path):
    sized = cli("size", path, "--out", folder / "run", "--jobs", 0, "--json")
    assert sized.status == 0, sized.out + sized.err
    finished = cli("export", folder / "run", "--out", folder / "out")
    assert finished.status == 0, finished.err
    [manifest] = (folder / "out").glob("*/export.json")
    provision = json.loads(sized.out)["provision"]
    return Exported(manifest.parent, provision, json.loads(manifest.read_text()), " ".join(finished.out.split()))


def causes(board):
    return {name: fields.get("cause") for name, fields in parsed(board.self_test()).items()}


def assert_passes_in_its_memories(design, hardware=None):
    """A file may be a little smaller than its bound, and so may a copy of it or of its commands."""
    board = HostBoard(design.firmware, hardware)
    results = parsed(board.self_test())
    assert [each["status"] for each in results.values()] == ["pass"] * len(design.manifest["models"]), results
    assert not board.faults
    assert not hardware or all(abs(int(each["cycles"]) - int(each["estimated"])) < 20 for each in results.values())
    linked, [stated] = linked_bytes(design.firmware), design.manifest["firmware"]
    assert {name: size for name, size in linked.items() if name.startswith("DSE")} == stated["linker_regions"]
    by_kind = dict.fromkeys(design.provision, 0)
    for name, size_bytes in stated["linker_regions"].items():
        by_kind[{"DSE_IN_SRAM": "sram", "DSE_IN_DRAM": "dram", "DSE_IN_PSRAM": "dram"}.get(name, "flash")] += size_bytes
    slack_bytes = sum(512 + 16 * len(model["pieces"]) for model in design.manifest["models"])
    for kind, parts in design.provision.items():
        holds_files = kind == "flash" or parts.keys() & {"constants_bytes", "resident_bytes"}
        assert 0 <= parts["total_bytes"] - by_kind[kind] <= slack_bytes * bool(holds_files), (kind, parts, by_kind)
