"""Flags for a Vela, from the spec to the exported command."""

import json
import sys

import pytest
import yaml

from compiler.support.errors import InputError
from dse.spec.sweep import Compiler
from tests.support.cli import cli
from tests.support.sweeps import TINY, rows_of, spec_of

FLAGS = ("--ignore-ops", "ADD,MUL", "--disable-fwd")


def compilers(value):
    return spec_of(space={"compiler": value}).space["compiler"]


@pytest.mark.parametrize(
    "value",
    [
        {"mine": {"flags": list(FLAGS)}},
        {"mine": {"Flags": "--ignore-ops 'ADD,MUL'  --disable-fwd"}},
        {"mine": {"flags": ["--ignore-ops ADD,MUL", "\u2013disable-fwd"]}},
        {"name": "mine", "flags": " ".join(FLAGS)},
    ],
)
def test_flags_are_read_however_they_are_typed(value):
    assert compilers(value) == (Compiler("mine", None, FLAGS),)


def test_a_path_and_flags_go_together():
    assert compilers({"old": {"path": sys.executable, "flags": "--timing"}})[0] == Compiler(
        "old", sys.executable, ("--timing",)
    )


@pytest.mark.parametrize(
    ("value", "message"),
    [
        ({"mine": {"flags": "--optimise Size"}}, "set `space.strategy` instead"),
        ({"mine": {"flags": "--arena-cache=100"}}, "set `space.sram` instead"),
        ({"mine": {"flags": "--output-format raw"}}, "gives Vela --output-format"),
        ({"mine": {"flags": "disable-fwd"}}, "should start with --"),
        ({"mine": {"flags": "--ignore-ops 'ADD"}}, "no closing quotation"),
        ({"mine": {"flag": "--timing"}}, "did you mean flags"),
        ({"mine": "--disable-fwd"}, "is no path"),
        ({"mine": {}}, "needs a path, or flags"),
        ({"flags": "--timing"}, "belong to a named Vela"),
        ({"native": {"flags": "--timing"}}, "our own compiler"),
    ],
)
def test_a_mistake_is_named(value, message):
    with pytest.raises(InputError, match=message):
        compilers(value)


def test_flags_reach_vela_and_its_results_are_kept_apart(tmp_path):
    def run(flags):
        space = {"compiler": {"mine": {"flags": flags}}, "accelerator": "u55-128", "sram": "1 MiB", "strategy": "Size"}
        (tmp_path / "spec.yaml").write_text(yaml.safe_dump({"workloads": [TINY], "space": space}))
        cli("run", tmp_path / "spec.yaml", "--out", tmp_path / "run", "--jobs", 0)
        return rows_of(tmp_path / "run" / "points.csv")[0]

    assert "--no-such-flag" in run("--no-such-flag")["reason"]
    assert int(run("--timing")["arena_bytes"]) < int(run("--cpu-tensor-alignment 1024")["arena_bytes"])
    assert cli("export", tmp_path / "run", "--out", tmp_path / "out").status == 0
    [manifest] = (tmp_path / "out").glob("*/export.json")
    assert json.loads(manifest.read_text())["models"][0]["vela_command"].endswith(" --cpu-tensor-alignment 1024")
