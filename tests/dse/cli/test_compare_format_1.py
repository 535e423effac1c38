"""A baseline of format 1 counted fewer bytes, which is no regression."""

import csv
import json
from pathlib import Path

import pytest

from tests.support.cli import cli
from tests.support.sweeps import rows_of

STORED = sorted((Path(__file__).parents[1] / "stored" / "format-1").iterdir())
SPEC = """
workloads: [zoo:ds_cnn]
space: {accelerator: [ethos-u55-128, ethos-u65-256], memory_mode: [%s], sram: %s}
steps: 3
"""


def sweep(folder, modes, sram, more=""):
    folder.with_suffix(".yaml").write_text(SPEC % (modes, sram) + more)
    done = cli("run", folder.with_suffix(".yaml"), "--out", folder, "--jobs", "0")
    assert done.status == 0, done.err
    return folder


def as_format_1(folder):
    """Today's programs, counted as that format did. The run must have `runtime: none`."""
    manifest, rows = json.loads((folder / "run.json").read_text()), rows_of(folder / "points.csv")
    for row in (row for row in rows if row["status"] == "ok"):
        stored = int(row["constant_bytes"]) + int(row["command_bytes"])
        is_sram_only = row["memory_mode"] == "Sram_Only"
        row["flash_bytes"] = stored * (row["accelerator"].startswith("ethos-u55") and not is_sram_only)
        if is_sram_only:
            tables = int(row["sram_bytes"]) - int(row["arena_bytes"]) - stored
            columns = ["sram_bytes", "alone_min_sram_bytes", "min_sram_bytes"]
            for column in columns + ["sram_budget_bytes"] * ("auto" in manifest["spec"]["space"]["sram"]):
                row[column] = int(row[column]) - tables
    with (folder / "points.csv").open("w", newline="") as file:
        writer = csv.DictWriter(
            file, [column for column in rows[0] if column != "runtime_bytes"], extrasaction="ignore"
        )
        writer.writeheader()
        writer.writerows(rows)
    spec = {key: value for key, value in manifest["spec"].items() if key not in ("runtime", "together")}
    (folder / "run.json").write_text(json.dumps(manifest | {"format_version": 1, "spec": spec}))
    return folder


@pytest.mark.parametrize("sram", ["auto", "1 MiB"])
def test_the_same_programs_show_no_change(tmp_path, sram):
    modes = "Shared_Sram, Sram_Only, Dedicated_Sram"
    base, new = (
        as_format_1(sweep(tmp_path / "base", modes, sram, "runtime: none")),
        sweep(tmp_path / "new", modes, sram),
    )
    assert int(rows_of(new / "points.csv")[0]["sram_bytes"]) > int(rows_of(base / "points.csv")[0]["sram_bytes"])
    for runs in ((base, new), (new, base)):
        result = json.loads(cli("compare", *runs, "--threshold", "0", "--json").out)
        assert (result["regressions"], result["changed_inputs"]) == ([], [])
        assert "counted neither the runtime" in result["notes"][0]
    assert "No step and no drift." in cli("history", base, new, "--threshold", "0").out


def test_a_budget_that_the_runtime_overfills_is_a_changed_input(tmp_path):
    steps = rows_of(sweep(tmp_path / "steps", "Shared_Sram", "auto", "runtime: none") / "points.csv")
    budgets = [int(row["sram_budget_bytes"]) for row in steps if row["accelerator"] == "ethos-u55-128"]
    sram = f"[{min(budgets)} B, {max(budgets)} B]"
    base = as_format_1(sweep(tmp_path / "base", "Shared_Sram", sram, "runtime: none"))
    cases = json.loads(cli("compare", base, sweep(tmp_path / "new", "Shared_Sram", sram), "--json").out)["regressions"]
    assert {(case["status"], case["cause"]) for case in cases} == {("does_not_fit", "input"), ("ok", "input")}


def test_the_runtime_does_not_excuse_a_program_that_outgrew_its_budget(tmp_path):
    base = as_format_1(sweep(tmp_path / "base", "Shared_Sram", "[14 KiB, 1 MiB]", "runtime: none"))
    new = sweep(tmp_path / "new", "Shared_Sram", "[14 KiB, 1 MiB], cascading: false, overlap: false")
    cases = json.loads(cli("compare", base, new, "--json").out)["regressions"]
    assert {case["cause"] for case in cases if case["status"] == "does_not_fit"} == {"program"}


def test_between_runs_of_today_the_runtime_is_a_setting(tmp_path):
    base, new = (sweep(tmp_path / name, "Shared_Sram", "1 MiB", f"runtime: {name}") for name in ("none", "tflm"))
    result = json.loads(cli("compare", base, new, "--json").out)
    assert result["changed_inputs"] == ["runtime from none to tflm"]
    assert {case["cause"] for case in result["regressions"]} == {"input"}


@pytest.mark.parametrize("stored", STORED, ids=lambda path: path.name)
def test_a_stored_run_can_be_compared_and_followed(stored):
    assert cli("compare", stored, stored).status == 0
    assert "No step and no drift." in cli("history", stored, stored).out
