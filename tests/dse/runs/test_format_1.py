"""Format 1 stored only the names of built-in systems, and keyed its records by their figures."""

import hashlib
import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from dse.engine.backend import ModelFile
from dse.runs.jobs import compiler_job_for
from dse.runs.render.tables import system_hash
from dse.runs.schema import format_1
from dse.spec.variants import every_variant
from tests.support.cli import cli
from tests.support.sweeps import spec_of

MODES = ["Sram_Only", "Shared_Sram", "Dedicated_Sram", *(f"Dedicated_Sram_{size}KB" for size in (256, 384, 512))]
# Of the ids and keys that the release gave each system, in every mode and family.
RELEASED = {
    "Ethos_U55_Deep_Embedded": "c896ca11",
    "Ethos_U55_High_End_Embedded": "cf6b46b9",
    "Ethos_U65_Embedded": "3f1cab9f",
    "Ethos_U65_Mid_End": "2ce9eddc",
    "Ethos_U65_High_End": "169746dd",
    "Ethos_U65_Client_Server": "c12379a7",
    "Ethos_U85_SYS_Flash_Low": "34222bd9",
    "Ethos_U85_SYS_Flash_High": "aee82835",
    "Ethos_U85_SYS_DRAM_Low": "44435e56",
    "Ethos_U85_SYS_DRAM_Mid": "832eaf28",
    "Ethos_U85_SYS_DRAM_High": "db7ebc3c",
    "Alif_HP_MRAM": "50ebca98",
    "Alif_HP_OSPI": "9782740a",
    "Alif_HP_DTCM_MRAM": "59efbdc3",
    "Alif_HE_MRAM": "f1e098c7",
    "Alif_U85_MRAM": "960431fa",
    "Alif_U85_OSPI": "4841e2ce",
    "Himax_WE2": "0376cb2a",
    "Nuvoton_M55M1": "282ead3a",
    "Renesas_RA8P1": "1f468c3f",
    "Renesas_RZG3E": "00d61439",
    "Infineon_PSOC_Edge_QSPI": "2bf7759c",
    "Synaptics_SR100_LPMEM": "f54979cc",
    "Synaptics_SR100_Flash66": "67471ef4",
    "Synaptics_SR100_Flash100": "b4336f68",
    "Synaptics_SRW1500_Flash48": "5ce69704",
    "Synaptics_SRW1500_Flash100": "b8935a49",
    "NXP_iMX93_U65": "2d308a16",
}


def hash_of(system):
    space = {
        "compiler": "vela",
        "accelerator": ["u55-64", "u65-256", "u85-256"],
        "system": system,
        "memory_mode": MODES,
    }
    spec, model = format_1.with_its_systems(spec_of(space=space)), ModelFile("m", "", b"")
    text = "".join(
        system_hash(variant)
        + format_1.record_key("h", "v", compiler_job_for(spec, variant, spec.workloads[0], model).job)
        if variant.platform
        else "-"
        for variant in every_variant(spec)
    )
    return hashlib.sha256(text.encode()).hexdigest()[:8]


def test_every_released_system_still_finds_its_records():
    """To change a built-in system's figures, first give its old ones to the migration."""
    assert {system: hash_of(system) for system in RELEASED} == RELEASED


@pytest.mark.parametrize("summary", ['{"spec": {"space"', "{}", "[1]", json.dumps({"spec": None})])
def test_a_damaged_summary_is_an_input_error(tmp_path, summary):
    copy = shutil.copytree(Path(__file__).parents[1] / "stored/format-1/kept-inputs", tmp_path / "run")
    with closing(sqlite3.connect(copy / "results.sqlite")) as database, database:
        database.execute("UPDATE summary SET json = ?", (summary,))
    status, _, err = cli("size", copy)
    assert (status, "summary is damaged" in err) == (2, True)
