"""The lists of kernels that are compiled ahead. After changing a kernel's arguments, run this file with Python."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
LISTINGS = {
    "ethos-u55-128": ROOT / "compiler/npu/u55_u65/kernels.json",
    "ethos-u85-256": ROOT / "compiler/npu/u85/kernels.json",
    "picks": ROOT / "dse/designs/picking/kernels.json",
}
RECORD = """
import json, sys
from compiler.support.jit import ahead, examples, kernels, loading
from compiler.support.jit.arguments import signature_of

entries, entry_for = [], kernels._entry_for

def recording(function, arguments):
    entry = json.loads(json.dumps(examples.described(examples.Example(function, arguments))))
    assert signature_of(examples.example_of(entry).arguments).text == signature_of(arguments).text
    entries.extend([entry] * (entry not in entries))
    return entry_for(function, arguments)

kernels._entry_for, ahead.compile_ahead = recording, lambda listing: None
if sys.argv[1] == "picks":
    from dse.designs.picking.picks import Need, joint_staircase
    from dse.designs.response import Times, worst_responses_ms
    from dse.designs.tasks import Task, TaskSet

    joint_staircase([[Need(1, 1, 1)]] * 2)
    worst_responses_ms(TaskSet((Task(1.0, 1.0),) * 2), [Times(0.1, 0.1, 0.0)] * 2)
else:
    from compiler.pipeline.model import load_model
    from compiler.pipeline.staircase import compile_staircase
    from compiler.target.resolve import resolve_target
    from dse.zoo.catalogue import build_zoo_model

    model = load_model(build_zoo_model("resnet8", {"width": 0.5, "input_size": 16}), "model")
    compile_staircase(model, resolve_target(sys.argv[1], None, "Shared_Sram").hardware)
print("[\\n" + ",\\n".join(map(json.dumps, entries)) + "\\n]")
"""


def called_kernels(name):
    return subprocess.run([sys.executable, "-c", RECORD, name], cwd=ROOT, stdout=subprocess.PIPE, check=True).stdout


@pytest.mark.parametrize("name", LISTINGS)
def test_a_listing_holds_the_kernels_that_are_called(name):
    assert json.loads(LISTINGS[name].read_bytes()) == json.loads(called_kernels(name)), __doc__


if __name__ == "__main__":
    for name, path in LISTINGS.items():
        path.write_bytes(called_kernels(name))
