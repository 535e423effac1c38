"""The way back to Vela: what `size` and `export` say must be what Vela's own files need."""

import json
import shlex
import subprocess
import sys

import pytest
import yaml

from tests.support.cli import cli
from tests.support.vela import require_vela

SPACE = {"accelerator": "u55-128", "system": "Ethos_U55_High_End_Embedded", "memory_mode": "Shared_Sram"}


@pytest.fixture(autouse=True)
def _with_vela(monkeypatch):
    require_vela()
    monkeypatch.setattr("dse.runs.with_vela.is_vela_installed", lambda: True)


def sized(folder, *flags, space=SPACE, **workload):
    workloads = [{"model": "zoo:ds_cnn", "width": 0.25, "name": "word", "deadline": "50 ms", **workload}]
    (folder / "spec.yaml").write_text(yaml.safe_dump({"workloads": workloads, "space": space, "steps": 2}))
    finished = cli("size", folder / "spec.yaml", "--out", folder / "run", "--jobs", 0, "--json", *flags)
    assert finished.status == 0, finished.err
    return json.loads(finished.out)


def test_the_stated_need_is_that_of_the_exported_command(tmp_path):
    answer = sized(tmp_path)
    stated = answer["with_vela"]["as_exported"]
    assert not stated["fits"] and stated["sram_bytes"] > answer["choice"]["sram_budget_bytes"]
    assert answer["with_vela"]["smallest"]["sram_bytes"] <= stated["sram_bytes"]
    for finished in (cli("size", tmp_path / "run"), cli("export", tmp_path / "run", "--out", tmp_path / "out")):
        assert f"needs {stated['sram_bytes']:,} bytes" in (text := " ".join(finished.out.split()))
        assert "does not fit" in text and "--optimise Size" in text
    [path] = (tmp_path / "out").glob("*/export.json")
    manifest = json.loads(path.read_text())
    assert manifest["with_vela"] == answer["with_vela"]
    command = shlex.split(manifest["models"][0]["vela_command"])
    subprocess.run(
        [sys.executable, "-m", "ethosu.vela", *command[1:]], cwd=path.parent, check=True, capture_output=True
    )
    flags = ("--system-config", SPACE["system"], "--memory-mode", "Shared_Sram", "--json")
    simulated = json.loads(cli("simulate", path.parent / "output/word_vela.tflite", *flags).out)
    assert simulated["sram_bytes"] == stated["sram_bytes"]
    assert simulated["latency_ms"] == pytest.approx(stated["latency_ms"]["word"])


def test_a_kept_input_counts_as_a_copy_and_a_design_with_room_fits(tmp_path):
    space = SPACE | {"sram": "64 KiB"}
    plain, kept = (sized(tmp_path, space=space, preserve_inputs=each)["with_vela"] for each in (False, True))
    assert plain["as_exported"]["fits"] and plain["smallest"] is None
    assert kept["as_exported"]["sram_bytes"] >= plain["as_exported"]["sram_bytes"] + 49 * 10


def test_nothing_is_said_without_vela_or_when_asked_not_to(tmp_path, monkeypatch):
    assert sized(tmp_path, "--no-vela")["with_vela"] is None
    monkeypatch.setattr("dse.runs.with_vela.is_vela_installed", lambda: False)
    assert sized(tmp_path)["with_vela"] is None and "with Vela" not in cli("size", tmp_path / "run").out
