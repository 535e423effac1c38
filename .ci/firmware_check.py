"""The doorbell's firmware links for a Cortex-M55 in the memory to provision, and passes its self-test on the host.

It takes too long for the suite, which has the same features on small models, and damages them.
"""

from pathlib import Path

from tests.support.exports import assert_passes_in_its_memories, exported_spec


def test_the_doorbell(tmp_path):
    design = exported_spec(tmp_path, Path(__file__).parents[1] / "sweeps" / "doorbell.yaml")
    assert_passes_in_its_memories(design)
