"""Killed parents and workers, full disks, and folders that are not ours."""

import errno
import json
import os
import signal
import sqlite3
import subprocess
import sys
import threading
from contextlib import closing
from pathlib import Path

import psutil
import pytest
import yaml

from compiler.support.errors import InputError
from dse.runs.run import open_run
from dse.runs.schema.store import Store
from dse.sweep import folder as report_folder
from tests.support.processes import is_gone, started_jobs, wait_until
from tests.support.sweeps import TINY, MadeUp, rows_of, spec_of, sweep_points, swept

ROOT = Path(__file__).resolve().parents[3]
SPACE = {"memory_mode": ["Shared_Sram", "Sram_Only"], "sram": ["4K", "16K"]}
JOBS = 8
# The real command, with made-up staircases that take a known time.
COMMAND = """
import signal
import sys
import dse.sweep.runner
from dse.cli.main import main
from tests.support.sweeps import MadeUp
backend = MadeUp(log=sys.argv.pop(), delay_s=float(sys.argv.pop()))
dse.sweep.runner.backend_of = lambda compiler: backend
signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job inherits it ignored
main()
"""


@pytest.fixture(scope="module")
def undisturbed(tmp_path_factory):
    return sweep_points(spec_of(space=SPACE), tmp_path_factory.mktemp("undisturbed"), MadeUp())


def start_run(folder, delay_s):
    (folder / "spec.yaml").write_text(yaml.safe_dump({"workloads": [TINY], "space": SPACE}))
    arguments = ["run", folder / "spec.yaml", "--out", folder / "run", "--jobs", "2", "--no-cache"]
    command = [sys.executable, "-c", COMMAND, *arguments, str(delay_s), folder / "log"]
    return subprocess.Popen(command, cwd=ROOT, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)


@pytest.mark.parametrize("moment", [0, 1, 5, JOBS])
def test_a_killed_parent_leaves_no_worker_and_resumes(tmp_path, undisturbed, moment):
    with start_run(tmp_path, delay_s=600 if moment == 1 else 0.2) as parent:
        wait_until(lambda: (tmp_path / "run").exists() and len(started_jobs(tmp_path / "log")) >= moment)
        parent.kill()
    wait_until(lambda: all(map(is_gone, started_jobs(tmp_path / "log"))))
    again = MadeUp(log=str(tmp_path / "again"))
    assert sweep_points(spec_of(space=SPACE), tmp_path / "run", again) == undisturbed
    # Two jobs may have been running, and one more on its way to the store.
    assert len(started_jobs(tmp_path / "again")) <= JOBS - moment + 3


@pytest.mark.skipif(os.name != "posix", reason="sends a signal")
def test_ctrl_c_writes_a_partial_report_and_resumes(tmp_path, undisturbed):
    with start_run(tmp_path, delay_s=1) as parent:
        wait_until(lambda: len(started_jobs(tmp_path / "log")) >= 4)
        parent.send_signal(signal.SIGINT)
        _, err = parent.communicate()
    assert (parent.returncode, "PARTIAL" in err, "Traceback" in err) == (130, True, False)
    assert all(map(is_gone, started_jobs(tmp_path / "log")))
    assert json.loads((tmp_path / "run" / "run.json").read_text())["partial"]
    assert set((tmp_path / "run" / "points.csv").read_bytes().splitlines()) < set(undisturbed.splitlines())
    assert sweep_points(spec_of(space=SPACE), tmp_path / "run", MadeUp()) == undisturbed


@pytest.mark.parametrize("moment", [1, 4, JOBS])
def test_a_killed_worker_costs_nothing(tmp_path, undisturbed, moment):
    def kill_worker():
        wait_until(lambda: len(started_jobs(tmp_path / "log")) >= moment)
        psutil.Process(started_jobs(tmp_path / "log")[-1]).kill()

    killer = threading.Thread(target=kill_worker)
    killer.start()
    points = sweep_points(
        spec_of(space=SPACE), tmp_path / "run", MadeUp(log=str(tmp_path / "log"), delay_s=0.2), jobs=2
    )
    killer.join()
    assert points == undisturbed


@pytest.mark.parametrize(
    ("fault", "reason"), [("crash", "crashed"), ("hang", "stopped after 6 s"), ("memory", "ran out of memory")]
)
def test_a_job_that_kills_its_worker_costs_only_its_own_points(tmp_path, undisturbed, fault, reason):
    spec = spec_of(space=SPACE, compile_timeout="6 s" if fault == "hang" else "1 h")
    sweep_points(spec, tmp_path, MadeUp(fault=fault), jobs=2)
    for row in rows_of(tmp_path / "points.csv"):
        assert (row["status"] == "error") == (reason in row["reason"]) == (row["accelerator"] == "ethos-u55-64")
    assert sweep_points(spec, tmp_path, MadeUp(log=str(tmp_path / "log"))) == undisturbed
    assert len(started_jobs(tmp_path / "log")) == 2


def test_one_workloads_fault_leaves_the_others_points(tmp_path):
    spec = spec_of(workloads=[TINY, TINY | {"name": "other", "seed": 1}], space={"accelerator": "u55-64", "sram": "8K"})
    with swept(spec, backend=MadeUp(fault="bug", once=str(tmp_path / "once"))) as run:
        [(design, rank, _)] = run.ranking
        assert (design.status, rank, [point.status for point in design.points]) == ("error", None, ["error", "ok"])


def test_a_changed_spec_reuses_what_applies_and_mixes_in_nothing(tmp_path):
    sweep_points(spec_of(space=SPACE), tmp_path / "run", MadeUp())
    changed = spec_of(space={"accelerator": ["u55-64", "u65-256"], "memory_mode": "Shared_Sram", "sram": "8K"})
    points = sweep_points(changed, tmp_path / "run", MadeUp(log=str(tmp_path / "log")))
    assert points == sweep_points(changed, tmp_path / "fresh", MadeUp())
    assert len(started_jobs(tmp_path / "log")) == 1


def test_two_runs_cannot_write_one_folder(tmp_path):
    with Store(tmp_path / "run"):
        with pytest.raises(InputError, match="another run"):  # which must not cost the first its lock
            Store(tmp_path / "run")
        with start_run(tmp_path, 0) as second:
            _, err = second.communicate()
    assert (second.returncode, "another run is using this folder" in err) == (2, True)


def make_foreign_store(folder):
    with closing(sqlite3.connect(folder / "results.sqlite")) as database:
        database.execute("CREATE TABLE theirs (x)")


def make_newer_store(folder):
    sweep_points(spec_of(), folder, MadeUp())
    with closing(sqlite3.connect(folder / "results.sqlite")) as database:
        database.execute("PRAGMA user_version = 99")


@pytest.mark.parametrize(
    ("prepare", "cause"),
    [
        (lambda folder: (folder / "points.csv").write_text("mine"), "not a run's"),
        (lambda folder: (folder / "run.json").write_text('{"format_version": 1}'), "not a run's"),
        (lambda folder: (folder / "run.json").write_text('{"format_version": 99, "tool": "ethosu-dse"}'), "format 99"),
        (lambda folder: (folder / "run.json").write_text('{"format_version": 1, "tool": "ethosu-dse"}'), "baseline"),
        (make_foreign_store, "not written by ethosu-dse"),
        (make_newer_store, "format 99"),
    ],
)
def test_a_folder_that_is_not_ours_or_is_newer_is_refused_untouched(tmp_path, prepare, cause):
    prepare(tmp_path)
    before = {path: (path.read_bytes(), path.stat().st_mtime_ns) for path in tmp_path.iterdir()}
    with pytest.raises(InputError, match=cause):
        sweep_points(spec_of(), tmp_path, MadeUp())
    assert {path: (path.read_bytes(), path.stat().st_mtime_ns) for path in tmp_path.iterdir()} == before


def test_a_full_disk_leaves_the_last_report_whole(tmp_path, monkeypatch):
    def write_half(run, path):
        path.write_text("half")
        raise OSError(errno.ENOSPC, "No space left on device")

    sweep_points(spec_of(space=SPACE), tmp_path, MadeUp())
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    monkeypatch.setattr(report_folder, "write_layers", write_half)
    with pytest.raises(OSError, match=r"layers\.csv"):
        sweep_points(spec_of(), tmp_path, MadeUp())
    assert {path: path.read_bytes() for path in tmp_path.iterdir() if path.is_file()} == before


def test_a_full_store_keeps_what_was_saved(tmp_path):
    with Store(tmp_path) as store:
        store.put("saved", b"record", "maker")
        store.commit()
        store._execute("PRAGMA max_page_count = 1")
        with pytest.raises(InputError, match="full; what was saved is kept"):
            store.put("large", bytes(100_000), "maker")
    with Store(tmp_path) as store:
        assert (store.get("saved"), store.get("large")) == (b"record", None)


@pytest.mark.parametrize(
    "damage",
    [
        "UPDATE records SET record = substr(record, 1, 50) WHERE rowid = 1",
        "UPDATE records SET record = 'text' WHERE rowid = 1",
        "UPDATE summary SET json = substr(json, 1, 50)",
        "UPDATE summary SET json = '{}'",
        "UPDATE models SET data = CAST(substr(data, 1, 99) || x'ff' || substr(data, 101) AS BLOB)",
        "DELETE FROM models",
        "DROP TABLE records",
    ],
)
def test_damage_is_refused_and_a_rerun_mends_it(tmp_path, undisturbed, damage):
    folder = tmp_path / "run"
    sweep_points(spec_of(space=SPACE), folder, MadeUp())
    with closing(sqlite3.connect(folder / "results.sqlite")) as database, database:
        database.execute(damage)
    with pytest.raises(InputError, match="damaged"), open_run(folder):
        pass
    assert sweep_points(spec_of(space=SPACE), folder, MadeUp()) == undisturbed
    with open_run(folder) as run:
        assert run.is_exhaustive
