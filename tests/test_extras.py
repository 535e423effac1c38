import sys
import tomllib
from pathlib import Path

from compiler.support.extras import EXTRAS, install_command
from dse.zoo.catalogue import build_zoo_model
from tests.support.cli import cli

PROJECT = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text(encoding="utf-8"))["project"]


def test_the_command_installs_what_the_extra_would_and_never_names_the_project():
    declared = PROJECT["optional-dependencies"]
    assert {extra: list(packages) for extra, packages in EXTRAS.items()} == {
        extra: packages for extra, packages in declared.items() if packages and extra not in ("dev", "fuzz")
    }
    assert install_command("vela").endswith(f' -m pip install "{declared["vela"][0]}"')


def test_values_are_compared_without_any_extra(tmp_path, monkeypatch):
    (tmp_path / "net.tflite").write_bytes(build_zoo_model("ds_cnn", {"width": 0.25}))
    assert cli("compile", tmp_path / "net.tflite", "--output-dir", tmp_path, "--steps", 2).status == 0
    for module in ("tflite_micro", "tflite_micro.python.tflite_micro.runtime"):
        monkeypatch.setitem(sys.modules, module, None)
    status, out, _ = cli("simulate", tmp_path / "net_vela.tflite", "--against", tmp_path / "net.tflite")
    assert status == 0 and "Every layer that the program writes" in out
    assert any(package.startswith("ai-edge-litert") for package in PROJECT["dependencies"])
