"""Where values cannot be compared, nothing says that a program passed."""

import json

import pytest

from tests.support.cli import cli
from tests.support.shared import shared_model, shared_path
from tests.support.sweeps import rows_of


@pytest.mark.parametrize(
    ("model", "space", "cause"),
    [
        ("awkward/signal_custom_ops_audio_preprocessor.tflite", {"accelerator": "u55-128"}, "SignalWindow"),
        ("hello_world_int8.tflite", {"accelerator": "u85-256", "compiler": "vela"}, "Ethos-U85"),
    ],
)
def test_verify_leaves_passed_empty(model, space, cause, tmp_path):
    spec = {"workloads": str(shared_path(f"models/{model}")), "space": {"sram": "1 MiB", **space}, "steps": 2}
    (tmp_path / "spec.yaml").write_text(json.dumps(spec))
    status, out, err = cli("run", tmp_path / "spec.yaml", "--out", tmp_path / "run", "--verify", "--jobs", 0)
    assert status == 0, err
    rows = rows_of(tmp_path / "run/verify.csv")
    assert {(row["passed"], row["values_compared"], cause in row["finding"]) for row in rows} == {("", "false", True)}
    assert f"0 bit-exact, 0 failed, {len(rows)} not compared" in out


def test_simulate_passes_a_program_only_against_its_original(tmp_path):
    original = shared_model("hello_world_int8")
    assert cli("compile", original, "--output-dir", tmp_path).status == 0
    [compiled] = tmp_path.glob("*.tflite")
    assert json.loads(cli("simulate", compiled, "--json").out)["passed"] is None
    fields = json.loads(cli("simulate", compiled, "--against", original, "--json").out)
    assert (fields["passed"], fields["compared"]["layers"], fields["compared"]["inputs"]) == (True, 3, 32)
