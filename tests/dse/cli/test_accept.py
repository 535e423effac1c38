"""`compare --accept` leaves one whole baseline, and touches nothing else."""

import errno
import itertools
import os
import shutil

import pytest

from dse.regressions.saved_run import read_saved_run
from tests.support.cli import cli
from tests.support.saved_runs import FILES, EditableRun

OLD_PROGRAM, NEW_PROGRAM = "0123456789abcdef.npz", "fedcba9876543210.npz"


def with_program(folder, name):
    (folder / "programs").mkdir()
    (folder / "programs" / name).write_text(name)
    return folder


@pytest.fixture
def runs(tmp_path):
    """They differ in each of their files."""
    other = EditableRun().scale("cycles", 2).rename("renamed")
    old, new = EditableRun().write(tmp_path / "old"), other.write(tmp_path / "new")
    return with_program(old, OLD_PROGRAM), with_program(new, NEW_PROGRAM)


def before_each_write(patch, action):
    for module, name in ((shutil, "copyfile"), *((os, name) for name in ("rename", "replace", "unlink", "fsync"))):

        def watched(*arguments, true_function=getattr(module, name), **options):  # noqa: B008
            action()
            return true_function(*arguments, **options)

        patch.setattr(module, name, watched)


def whole_run_in(folder, runs):
    """Also checks that the next `--accept` works."""
    found = read_saved_run(folder)
    (index,) = [index for index, run in enumerate(runs) if repr(read_saved_run(run).points) == repr(found.points)]
    assert (folder / "programs" / (OLD_PROGRAM, NEW_PROGRAM)[index]).exists()
    assert cli("compare", folder, runs[1], "--accept").status == 0
    assert {path.name for path in folder.iterdir()} == {*FILES, "programs"}
    assert [(folder / name).read_bytes() for name in FILES] == [(runs[1] / name).read_bytes() for name in FILES]
    return index


def test_a_kill_at_any_write_leaves_one_whole_baseline(runs, tmp_path, monkeypatch):
    baseline, killed = shutil.copytree(runs[0], tmp_path / "baseline"), []

    def keep_what_a_kill_would_leave():
        killed.append(shutil.copytree(baseline, tmp_path / f"killed{len(killed)}", copy_function=os.link))

    with monkeypatch.context() as patch:
        before_each_write(patch, keep_what_a_kill_would_leave)
        assert cli("compare", baseline, runs[1], "--accept").status == 0
    found = [whole_run_in(folder, runs) for folder in killed]
    assert (found == sorted(found), set(found)) == (True, {0, 1})


def test_a_full_disk_at_any_write_leaves_one_whole_baseline(runs, tmp_path, monkeypatch):
    found = set()
    for failing in itertools.count():
        baseline, writes = shutil.copytree(runs[0], tmp_path / f"baseline{failing}"), itertools.count()

        def fill(writes=writes, failing=failing):
            if next(writes) == failing:
                raise OSError(errno.ENOSPC, "No space left on device")

        with monkeypatch.context() as patch:
            before_each_write(patch, fill)
            status = cli("compare", baseline, runs[1], "--accept").status
        found.add((status, whole_run_in(baseline, runs)))
        if next(writes) <= failing:
            break
    assert found == {(2, 0), (2, 1), (0, 1)}


@pytest.mark.parametrize("name", FILES)
def test_a_users_file_of_the_same_name_is_kept(runs, tmp_path, name):
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine" / name).write_text("x,y\n1,2\n")
    assert cli("compare", tmp_path / "mine", runs[1], "--accept").status == 2
    assert [(path.name, path.read_text()) for path in (tmp_path / "mine").iterdir()] == [(name, "x,y\n1,2\n")]


def test_a_damaged_baseline_is_replaced_and_only_our_programs_go(runs):
    old, new = runs
    (old / "points.csv").write_text((old / "points.csv").read_text()[:200])
    (old / "programs" / "inputs.npz").write_text("mine")
    assert cli("compare", old, new, "--accept").status == 0
    assert {path.name for path in (old / "programs").iterdir()} == {NEW_PROGRAM, "inputs.npz"}
