import pkgutil
import re
import subprocess
import sys
from pathlib import Path

import pytest

from dse.cli import commands
from dse.cli.parser import Parser
from tests.support.cli import cli

COMMANDS = re.findall(r"^  (\w+) ", cli("--help").out, re.MULTILINE)
REQUIRED_FLAGS = {"fit": ("--chip", "a", "--maximise", "width")}


def test_the_help_lists_the_commands_and_is_an_error_without_one():
    assert len(COMMANDS) == len(list(pkgutil.iter_modules(commands.__path__)))
    assert (cli().status, cli().err) == (2, cli("-h").out)


@pytest.mark.parametrize("command", COMMANDS)
def test_each_command_has_help_and_refuses_an_unknown_flag(command):
    status, out, _ = cli(command, "--help")
    assert (status, out.startswith(f"usage: ethosu-dse {command}")) == (0, True)
    status, _, err = cli(command, "a", *REQUIRED_FLAGS.get(command, ()), "--frobnicate")
    assert (status, "unknown flag '--frobnicate'" in err) == (2, True)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["rnu"], "did you mean run?"),
        (["run"], "required: SPEC"),
        (["run", "a", "b"], "unexpected argument 'b'"),
        (["run", "a", "--no_cache"], "did you mean --no-cache?"),
        (["run", "a", "--dry"], "did you mean --dry-run?"),
        (["run", "a", "--jobs", "-1"], "'-1' is not a whole number from 0 to 1024"),
        (["run", "a", "--jobs", "two"], "'two' is not a whole number"),
        (["list", "sytems"], "did you mean systems?"),
        (["compile", "zoo:ds_cnn", "--out", "x"], "could be --output-dir or --output-format"),
    ],
)
def test_a_wrong_command_line_names_its_fault(arguments, message):
    status, _, err = cli(*arguments)
    assert (status, message in err) == (2, True), err


def test_flags_may_stand_between_other_arguments_and_a_repeated_one_starts_empty():
    parser = Parser("test", "")
    parser.add_argument("names", nargs="+")
    parser.add_repeatable("--rate", help="")
    assert vars(parser.parse(["a", "--rate", "1", "b", "--rate=2"])) == {"names": ["a", "b"], "rate": ["1", "2"]}
    assert parser.parse(["a"]).rate == []


def test_a_name_after_two_dashes_is_no_flag():
    assert "-m.tflite" in cli("compile", "--timing", "--", "-m.tflite").err.partition("error")[2]
    assert "unknown flag" not in cli("run", "--", "-s.yaml").err


def test_compile_takes_flags_cut_short_as_vela_does(tmp_path):
    status, out, err = cli(
        "compile", "zoo:autoencoder", "--acc", "ethos-u55-32", "--opt=Size", "--tim", "--output-d", tmp_path
    )
    assert (status, "ethos-u55-32" in out, "--timing is ignored" in err) == (0, True, True)
    assert (tmp_path / "autoencoder_vela.tflite").exists()


def test_the_version():
    assert cli("--version") == cli("compile", "--version")
    assert re.fullmatch(r"ethosu-dse \d\S*\n", cli("--version").out)


def test_a_reader_that_leaves_gets_no_complaint():
    command = [sys.executable, "-m", "dse", "--help"]
    with subprocess.Popen(
        command, cwd=Path(__file__).parents[3], stdout=subprocess.PIPE, stderr=subprocess.PIPE
    ) as child:
        child.stdout.close()
        assert child.stderr.read() == b""
