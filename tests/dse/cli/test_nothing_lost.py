"""A command replaces only what it wrote for that purpose, and a finished run is never replaced by a different one."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from dse import api
from dse.engine.native import NativeBackend
from dse.runs.run import open_run
from tests.support.cli import cli
from tests.support.sweeps import TINY, rows_of

ROOT = Path(__file__).resolve().parents[3]
SPEC = {"workloads": [TINY], "space": {"accelerator": "u55-64", "sram": "64K"}, "steps": 2}
RUN = Path("results/t")


def files_in(folder):
    return {path.relative_to(folder): path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def earlier_runs():
    return sorted(Path("results").glob("t.earlier-*"))


def run(*flags, spec="t.yaml"):
    return cli("run", spec, "--jobs", 0, "--no-cache", *flags)


@pytest.fixture(scope="module")
def first(tmp_path_factory):
    folder = tmp_path_factory.mktemp("first")
    (folder / "t.yaml").write_text(yaml.safe_dump(SPEC))
    assert run("--verify", "--study", "--keep-programs", "--out", folder / RUN, spec=folder / "t.yaml").status == 0
    return folder


@pytest.fixture(autouse=True)
def finished(first, tmp_path, monkeypatch):
    """The files of the run in results/t."""
    shutil.copytree(first, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    return files_in(RUN)


def fail_with(error):
    def compile_nothing(*_):
        raise error

    return compile_nothing


@pytest.mark.parametrize(
    ("change", "error", "status"),
    [
        ({"workloads": [TINY | {"seed": 1}]}, None, 0),
        ({"workloads": [TINY | {"deadline": "1 s"}]}, None, 0),
        ({"steps": 3}, KeyboardInterrupt, 130),
        ({"steps": 3}, ZeroDivisionError, 3),
    ],
)
def test_a_run_that_differs_leaves_the_earlier_one_beside_it(finished, monkeypatch, change, error, status):
    Path("other").mkdir()
    Path("other/t.yaml").write_text(yaml.safe_dump(SPEC | change))
    with monkeypatch.context() as patch:
        if error:
            patch.setattr(NativeBackend, "compile", fail_with(error))
        done = run(spec="other/t.yaml")
    [earlier] = earlier_runs()
    assert (done.status, f"kept in {earlier}" in done.err, files_in(earlier) == finished) == (status, True, True)
    assert json.loads((RUN / "run.json").read_text())["earlier_run"] == earlier.name
    assert not (RUN / "optuna.log").exists()
    assert (RUN / "verify.csv").exists() == ("deadline" in str(change))  # only then are the programs the same
    assert {path.stem for path in RUN.glob("programs/*")} <= {row["program"] for row in rows_of(RUN / "points.csv")}
    if status == 130:
        assert (run(spec="other/t.yaml").status, earlier_runs()) == (0, [earlier])


def test_the_same_results_make_no_copy_and_keep_the_checks(finished):
    assert cli("report", RUN, "--objective", "energy").status == 0
    assert run().status == cli("size", Path("t.yaml").resolve(), "--jobs", 0).status == 0
    api.run("t.yaml", out=RUN)
    after = files_in(RUN)
    changed = {str(path) for path in finished if after[path] != finished[path]}
    assert (earlier_runs(), after.keys()) == ([], finished.keys())
    assert changed <= {"run.json", "report.html", "results.sqlite"}


def test_checks_do_not_vouch_for_another_compiler(finished, monkeypatch):
    monkeypatch.setattr(NativeBackend, "version", lambda _: "edited")
    assert (run().status, (RUN / "verify.csv").exists()) == (0, False)
    monkeypatch.setattr(NativeBackend, "version", lambda _: "edited again")
    assert run().status == 0
    assert [files_in(folder) for folder in earlier_runs()] == [finished]


def test_a_rerun_keeps_a_folder_of_format_1_as_it_was():
    stored = ROOT / "tests/dse/stored/format-1/kept-inputs"
    shutil.rmtree(RUN)
    shutil.copytree(stored, RUN)
    api.run("t.yaml", out=RUN)
    [earlier] = earlier_runs()
    assert files_in(earlier) | {Path("size.json"): (RUN / "size.json").read_bytes()} == files_in(stored)


@pytest.mark.skipif(os.name != "posix", reason="Windows replaces no open file")
def test_a_reader_keeps_its_run_while_another_replaces_it():
    with open_run(RUN) as opened:
        program = opened.designs[0].programs[0]
        assert run("--model", "zoo:autoencoder").status == 0
        assert opened.step(program).program_hash == program.step.program_hash


@pytest.mark.parametrize("name", ["a b#c%20d", "\u00e9&mode=ro", ":memory:"][: 3 if os.name == "posix" else 2])
def test_any_folder_name_will_do(name):
    assert run("--out", name).status == cli("size", name).status == 0


def test_a_run_in_the_current_folder_writes_nothing_outside_it(finished, monkeypatch):
    monkeypatch.chdir(RUN)
    assert run("--model", "zoo:autoencoder", "--out", ".", spec="../../t.yaml").status == 0
    [earlier] = Path().glob("earlier-*")
    assert (files_in(earlier) == finished, os.listdir("..")) == (True, ["t"])  # noqa: PTH208


def test_a_users_files_in_a_run_are_left_alone():
    theirs = [RUN / name for name in (".notes.partial", ".points.csv.1.partial", "notes.md", "programs/mine.npz")]
    for path in theirs:
        path.write_text("mine")
    assert run("--model", "zoo:autoencoder").status == cli("report", RUN).status == 0
    assert [path.read_text() for path in theirs] == ["mine"] * len(theirs)


@pytest.mark.parametrize("command", [("report", RUN), ("run", "t.yaml"), ("size", "t.yaml")])
def test_a_baseline_is_never_written_over(command):
    assert cli("compare", "base", RUN, "--accept").status == 0
    before = files_in("base")
    status, _, err = cli(*command, "--out", "base")
    assert (status, "baseline" in err, files_in("base") == before) == (2, True, True)


@pytest.mark.parametrize("name", ["report.html", "points.csv", "designs.csv"])
def test_report_replaces_its_own_files_and_no_others(name):
    assert cli("report", RUN, "--out", "site").status == cli("report", RUN, "--out", "site").status == 0
    Path("site", name).write_text("mine")
    before = files_in("site")
    assert (cli("report", RUN, "--out", "site").status, files_in("site") == before) == (2, True)


def test_report_keeps_a_table_that_was_copied_from_a_run():
    shutil.copy(RUN / "points.csv", ".")
    assert cli("report", RUN, "--out", ".").status == 2


@pytest.mark.parametrize(
    ("command", "name"),
    [(("init",), "sweeps/spec.schema.json"), (("compile", "--supported-ops-report"), "SUPPORTED_OPS.md")],
)
def test_a_file_of_a_fixed_name_is_replaced_only_if_it_was_generated(command, name):
    assert cli(*command).status == cli(*command).status == 0
    Path(name).write_text("mine")
    assert (cli(*command).status, Path(name).read_text()) == (2, "mine")


def test_a_closed_pipe_skips_no_work():
    (RUN / "verify.csv").unlink()
    reading, writing = os.pipe()
    os.close(reading)
    command = [sys.executable, "-m", "dse", "run", "t.yaml", "--verify", "--jobs", "0"]
    with os.fdopen(writing) as pipe:
        done = subprocess.run(command, stdout=pipe, stderr=pipe, env=os.environ | {"PYTHONPATH": str(ROOT)})
    assert (done.returncode, {row["passed"] for row in rows_of(RUN / "verify.csv")}) == (0, {"true"})
