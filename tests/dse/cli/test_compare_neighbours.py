"""Workloads that share one SRAM move each other's picks."""

import json

import pytest

from tests.support.cli import cli


@pytest.fixture
def sweep(tmp_path):
    names = iter(range(100))

    def run(workloads, space="sram: 1 MiB, strategy: Size", more=""):
        folder = tmp_path / f"run{next(names)}"
        spec = f"workloads: [{workloads}]\nspace: {{accelerator: ethos-u55-128, {space}}}\nsteps: 4\n{more}"
        folder.with_suffix(".yaml").write_text(spec)
        done = cli("run", folder.with_suffix(".yaml"), "--out", folder, "--jobs", "0")
        assert done.status == 0, done.err
        return folder

    return run


def causes(base, new):
    cases = json.loads(cli("compare", base, new, "--json").out)["regressions"]
    return {(case["cause"], *case["neighbours"]) for case in cases if case["workload"] == "ds_cnn"}


def with_another_compiler(folder):
    manifest = json.loads((folder / "run.json").read_text())
    (folder / "run.json").write_text(json.dumps(manifest | {"codegen_hash": "edited"}))
    return folder


ALONE, SMALL = "zoo:ds_cnn", "zoo:ds_cnn, {name: other, model: 'zoo:autoencoder'}"
LARGE = "zoo:ds_cnn, {name: other, model: 'zoo:mobilenet_v1'}"


@pytest.mark.parametrize(("before", "after"), [(SMALL, LARGE), (LARGE, SMALL), (ALONE, LARGE), (LARGE, ALONE)])
def test_a_neighbour_that_is_swapped_added_or_removed_is_the_cause(sweep, before, after):
    base, new = sweep(before), sweep(after)
    assert causes(base, new) == {("neighbour", "other")}
    assert "cause: a changed neighbour in the same SRAM (other)" in cli("compare", base, new).out
    assert "from a changed neighbour in the same SRAM (other)" in cli("history", base, new).out
    assert causes(base, with_another_compiler(new)) == {("neighbour", "other")}


def test_a_neighbour_that_leaves_no_room_is_the_cause(sweep):
    base, new = (sweep(workloads, "sram: 16 KiB", "runtime: none") for workloads in (SMALL, LARGE))
    assert "or working, from a changed neighbour in the same SRAM (other)" in cli("history", base, new).out
    assert causes(base, with_another_compiler(new)) == {("neighbour", "other")}


def test_a_neighbour_whose_programs_changed_is_the_cause(sweep):
    base, new = sweep(SMALL), with_another_compiler(sweep(LARGE))
    manifest = json.loads((new / "run.json").read_text())
    manifest["models"] = json.loads((base / "run.json").read_text())["models"]
    (new / "run.json").write_text(json.dumps(manifest))
    assert causes(base, new) == {("neighbour", "other")}


def test_a_neighbour_does_not_excuse_a_worse_program(sweep):
    base = sweep(SMALL, "sram: 1 MiB")
    assert causes(base, sweep(LARGE, "sram: 1 MiB, weight_buffering: false")) == {("program",)}


def test_workloads_that_are_apart_move_nothing(sweep):
    base, new = (sweep(workloads, more="together: false") for workloads in (SMALL, LARGE))
    assert causes(base, new) == set()
    assert causes(sweep(LARGE), new) == {("input",)}
    assert "together from True to False" in cli("compare", sweep(LARGE), new).out
