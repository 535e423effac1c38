"""A rerun is killed, or its disk fills, at each point where it writes. The folder always holds one whole run."""

import errno
import json
import os
import shutil
import signal
import sqlite3
import sys
from itertools import count
from pathlib import Path

import pytest
import yaml

from dse.regressions.saved_run import read_saved_run
from dse.runs.journal import WORK_NAME, current_file
from dse.runs.run import open_run
from dse.sweep import folder as report_folder
from dse.sweep import redraw
from tests.support.cli import cli
from tests.support.sweeps import TINY

pytestmark = pytest.mark.skipif(os.name != "posix", reason="forks")
RERUN = ("run", "new.yaml", "--out", "runs/run", "--jobs", 0)
EXTRAS = ("--verify", "--keep-programs", "--study")
FILES = ("points.csv", "designs.csv", "layers.csv", "report.html", "verify.csv")
UNDISTURBED = 100  # the exit status of a child that ended before the point of its fault


def write_spec(name, seed):
    space = {"accelerator": f"u55-{64 << seed}", "sram": "64K"}
    Path(name).write_text(yaml.safe_dump({"workloads": [TINY | {"seed": seed}], "space": space, "steps": 2}))


def files_of(folder):
    paths = {name: current_file(Path(folder), name) for name in FILES}
    return {name: path.read_bytes() for name, path in paths.items() if path.exists()}


def model_of(folder):
    """The one that all readers of the folder agree on."""
    with open_run(Path(folder)) as run:
        saved = read_saved_run(Path(folder))
        assert {point.program for point in saved.points} == {design.programs[0].id for design in run.designs}
        assert saved.model_hashes == {"tiny": run.models["tiny"].sha256}
        return run.models["tiny"].data


def exported_source(folder):
    shutil.rmtree("output", ignore_errors=True)
    assert cli("export", folder).status == 0
    [source] = Path("output").glob("*/source/*")
    return source.read_bytes()


@pytest.fixture
def runs(tmp_path, monkeypatch):
    """The folders `old` and `new`, of two models."""

    def write_brief_report(run, commands, path):
        path.write_text(f"{run.models['tiny'].sha256} {run.spec.objectives}")

    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("ETHOSU_DSE_CACHE_DIR", str(tmp_path / "cache"))
    for module in (report_folder, redraw):
        monkeypatch.setattr(module, "write_report", write_brief_report)
    for seed, (name, flags) in enumerate({"old": EXTRAS, "new": ["--verify"]}.items()):
        write_spec(f"{name}.yaml", seed)
        assert cli("run", f"{name}.yaml", "--out", name, "--jobs", 0, *flags).status == 0


def disturbed(arguments, fault, point):
    """Runs the command in a child, which meets the fault just before its write number `point`. Gives its status."""
    if child := os.fork():
        return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    status = 99
    try:
        writes = meet_fault(fault, point)
        status = cli(*arguments).status
        status = status if next(writes) > point else UNDISTURBED
    finally:
        os._exit(status)


def meet_fault(fault, point):
    import resource

    writes, connect = count(), sqlite3.connect

    def is_full():
        if next(writes) < point:
            return False
        if fault == "kill":
            os.kill(os.getpid(), signal.SIGKILL)
        resource.setrlimit(resource.RLIMIT_FSIZE, (0, 0))  # from here on, no file takes a byte
        return True

    def audit(event, arguments):
        opens_to_write = event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR)
        if opens_to_write or (event in ("os.remove", "os.rmdir") and os.path.lexists(arguments[0])):
            is_full()
        elif event in ("os.rename", "os.link", "os.mkdir") and is_full():
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    def watched_connect(*arguments, **keywords):
        database = connect(*arguments, **keywords)
        database.set_trace_callback(lambda statement: statement == "COMMIT" and is_full())
        return database

    sqlite3.connect = watched_connect
    sys.addaudithook(audit)
    return writes


def each_disturbance(arguments, fault):
    for point in count():
        shutil.rmtree("runs", ignore_errors=True)
        shutil.copytree("old", "runs/run")
        status = disturbed(arguments, fault, point)
        if status == UNDISTURBED:
            return
        assert status in ((-signal.SIGKILL,) if fault == "kill" else (0, 2)), point
        yield status


@pytest.mark.parametrize("fault", ["kill", "full disk"])
def test_a_rerun_leaves_one_whole_run_and_the_earlier_one(runs, fault):
    old, new = ((model_of(name), files_of(name)) for name in ("old", "new"))
    unchecked = new[0], {name: data for name, data in new[1].items() if name != "verify.csv"}
    outcomes, exported = [], set()
    for status in each_disturbance((*RERUN, *EXTRAS), fault):
        found = model_of("runs/run"), files_of("runs/run")
        assert found == new or (found in (old, unchecked) and status != 0)
        outcomes.append(found != old)
        earlier = sorted(Path("runs").rglob("*earlier-*"))
        assert all((model_of(folder), files_of(folder)) == old for folder in earlier)
        if (state := (found != old, len(earlier), len(list(Path("runs/run").iterdir())))) not in exported:
            exported.add(state)
            assert exported_source(earlier[0] if found != old else "runs/run") == old[0]
        assert json.loads(cli("size", "runs/run", "--json").out)["choice"]
        assert cli(*RERUN).status == 0
        [kept] = Path("runs").rglob("*earlier-*")
        assert files_of(kept) == old[1]
        assert files_of("runs/run") in (new[1], unchecked[1])
        assert [path.name for path in kept.glob("programs/*")] == [path.name for path in Path("old/programs").iterdir()]
        assert not Path("runs/run", WORK_NAME).exists()
    assert outcomes == sorted(outcomes)
    assert min(outcomes.count(False), outcomes.count(True)) >= 7  # at least one for each file


@pytest.mark.parametrize("fault", ["kill", "full disk"])
def test_reporting_again_changes_all_its_files_or_none(runs, fault):
    shutil.copytree("old", "ranked")
    assert cli("report", "ranked", "--objective", "energy").status == 0
    states = [files_of("old"), files_of("ranked")]
    arguments = ("report", "runs/run", "--objective", "energy")
    assert {states.index(files_of("runs/run")) for _ in each_disturbance(arguments, fault)} == {0, 1}


def test_init_on_a_full_disk_can_be_repeated(tmp_path):
    for point in count():
        if disturbed(("init", tmp_path / str(point)), "full disk", point) == UNDISTURBED:
            break
        assert cli("init", tmp_path / str(point)).status == 0
    assert point > 3
