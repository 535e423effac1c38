"""Where values cannot be compared, nothing says that a program passed."""

import json

from tests.support.cli import cli
from tests.support.shared import shared_model, shared_path
from tests.support.sweeps import rows_of


def verified(model, space, tmp_path):
    spec = {"workloads": str(shared_path(f"models/{model}")), "space": {"sram": "1 MiB", **space}, "steps": 2}
    (tmp_path / "spec.yaml").write_text(json.dumps(spec))
    status, out, err = cli("run", tmp_path / "spec.yaml", "--out", tmp_path / "run", "--verify", "--jobs", 0)
    assert status == 0, err
    return out, rows_of(tmp_path / "run/verify.csv")


def test_verify_leaves_passed_empty(tmp_path):
    out, rows = verified("awkward/signal_custom_ops_audio_preprocessor.tflite", {"accelerator": "u55-128"}, tmp_path)
    found = {(row["passed"], row["values_compared"], "SignalWindow" in row["finding"]) for row in rows}
    assert found == {("", "false", True)}
    assert f"0 bit-exact, 0 failed, {len(rows)} not compared" in out


def test_both_compilers_programs_for_an_ethos_u85_are_verified_and_replayed(tmp_path):
    _, rows = verified("hello_world_int8.tflite", {"accelerator": "u85-256", "compiler": ["native", "vela"]}, tmp_path)
    assert {(row["passed"], row["values_compared"]) for row in rows} == {("true", "true")}
    points = rows_of(tmp_path / "run/points.csv")
    assert {(row["compiler"], row["estimator"]) for row in points} == {("native", "replay"), ("vela", "replay")}


def test_simulate_passes_a_program_only_against_its_original(tmp_path):
    original = shared_model("hello_world_int8")
    assert cli("compile", original, "--output-dir", tmp_path).status == 0
    [compiled] = tmp_path.glob("*.tflite")
    assert json.loads(cli("simulate", compiled, "--json").out)["passed"] is None
    fields = json.loads(cli("simulate", compiled, "--against", original, "--json").out)
    assert (fields["passed"], fields["compared"]["layers"], fields["compared"]["inputs"]) == (True, 3, 32)
