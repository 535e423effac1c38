"""Real runs, each in a process of its own in which the compiler has been changed."""

import json
import subprocess
import sys

import pytest

from tests.support.cli import cli

SPEC = """
workloads: [zoo:resnet8, zoo:autoencoder]
space: {accelerator: ethos-u55-128, memory_mode: Sram_Only, sram: 1 MiB}
steps: 2
"""
# The scheduler is led to believe that deep blocks are slow for the one 3x3 convolution with 64 input channels.
WEAKEN_ONE_LAYER = """
from compiler.npu.u55_u65.throughput import operations
from compiler.npu.u55_u65.throughput.columns import Cost, Op
import compiler.npu.u55_u65.decode.timing

def misleading(table, *arguments, true_costs=operations.operation_costs):
    costs = true_costs(table, *arguments)
    is_layer = (table[:, Op.IFM_DEPTH] == 64) & (table[:, Op.KERNEL_HEIGHT] == 3)
    costs[is_layer & (table[:, Op.BLOCK_HEIGHT] * table[:, Op.BLOCK_WIDTH] > 8), Cost.CYCLES] *= 100
    return costs

operations.operation_costs = misleading
"""
CHANGE_A_CONSTANT = """
from compiler.npu.u55_u65.throughput import constants
constants.FITTED = constants.FITTED._replace(decode_weights_per_cycle=5.0)
from dse.engine import fingerprint
fingerprint.timing_hash = lambda: "as after an edit"
"""


def run_after(change, folder, *flags):
    (folder.parent / "spec.yaml").write_text(SPEC)
    script = f"{change}\nfrom dse.cli.main import main\nmain()"
    arguments = ["run", folder.parent / "spec.yaml", "--out", folder, "--no-cache", *(flags or ("--jobs", "0"))]
    subprocess.run([sys.executable, "-c", script, *arguments], check=True, capture_output=True)
    return folder


@pytest.fixture(scope="module")
def base(tmp_path_factory):
    return run_after("", tmp_path_factory.mktemp("runs") / "base")


def test_the_number_of_workers_changes_nothing(base, tmp_path):
    done = cli("compare", base, run_after("", tmp_path / "new", "--jobs", "2"), "--threshold", "0", "--json")
    assert done.status == 0
    assert {summary["best_change"] for summary in json.loads(done.out)["measures"].values()} == {0}


def test_a_weakened_layer_is_blamed_first_with_its_decision(base, tmp_path):
    done = cli("compare", base, run_after(WEAKEN_ONE_LAYER, tmp_path / "new"), "--json")
    (case,) = json.loads(done.out)["regressions"]
    assert (done.status, case["workload"], case["cause"]) == (1, "resnet8", "program")
    assert (case["layers"][0]["source"], next(iter(case["layers"][0]["decisions"]))) == (9, "block")


def test_a_changed_constant_is_an_estimator_change_that_rescoring_removes(base, tmp_path):
    new = run_after(CHANGE_A_CONSTANT, tmp_path / "new", "--jobs", "0", "--keep-programs")
    result = json.loads(cli("compare", base, new, "--json").out)
    assert result["estimator_changed"]
    assert {case["cause"] for case in result["regressions"]} == {"estimator"}
    assert "autoencoder" in {case["workload"] for case in result["regressions"]}

    rescored = json.loads(cli("compare", base, new, "--json", "--rescore").out)
    assert "autoencoder" not in {case["workload"] for case in rescored["regressions"]}
    assert rescored["measures"]["cycles"]["worst_change"] < result["measures"]["cycles"]["worst_change"] / 2

    for path in (new / "programs").iterdir():
        path.write_bytes(path.read_bytes()[:200])
    assert "cannot be replayed" in cli("compare", base, new, "--rescore").err
    (new / "programs").rename(new / "gone")
    assert "--keep-programs" in cli("compare", base, new, "--rescore").err
