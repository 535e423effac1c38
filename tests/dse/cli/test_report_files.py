"""`compare` and `history` replace only their own earlier reports."""

import shutil
from pathlib import Path

import pytest

from tests.support.cli import cli
from tests.support.saved_runs import EditableRun

RELEASED = Path(__file__).parents[1] / "stored" / "reports-1"
REPORTS = {
    "compare.md": ("compare", "--markdown"),
    "compare.xml": ("compare", "--junit"),
    "history.html": ("history", "--html"),
}
each_report = pytest.mark.parametrize("name", REPORTS)


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("runs")
    return EditableRun().write(folder / "base"), EditableRun().scale("cycles", 2).write(folder / "new")


def write(runs, name, path):
    command, flag = REPORTS[name]
    return cli(command, *runs, flag, path, *(["--top", "0"] if command == "compare" else []))


@each_report
def test_an_empty_file_and_any_earlier_report_are_replaced(runs, name, tmp_path):
    path, released = tmp_path / name, (RELEASED / name).read_bytes()
    assert write(runs, name, path).status != 2
    report = path.read_bytes()
    for earlier in (report, b"", released, released.replace(b"\r\n", b"\n").replace(b"\n", b"\r\n")):
        path.write_bytes(earlier)
        assert write(runs, name, path).status != 2
        assert path.read_bytes() == report


@each_report
def test_any_other_file_is_kept(runs, name, tmp_path):
    path, own = tmp_path / "mine", (RELEASED / name).read_bytes()
    other_reports = [(RELEASED / other).read_bytes() for other in REPORTS if other != name]
    others_tests = b'<?xml version="1.0"?>\n<testsuites a="1"><testsuite a="1" name="pytest"></testsuite></testsuites>'
    for data in (b"\x1c\0\0\0TFL3\xff", b"### Runs\n", others_tests, own + b"My notes.\n", *other_reports):
        path.write_bytes(data)
        done = write(runs, name, path)
        assert (done.status, "did not write it" in done.err, path.read_bytes()) == (2, True, data)


def test_nothing_is_written_if_either_name_is_refused(runs, tmp_path):
    shutil.copy(RELEASED / "history.html", tmp_path / "page")
    for junit in ("page", "out"):
        assert cli("compare", *runs, "--markdown", tmp_path / "out", "--junit", tmp_path / junit).status == 2
    assert [path.name for path in tmp_path.iterdir()] == ["page"]
