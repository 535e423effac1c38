"""The files of an exported `.pte` workload: each delegate's program, and the lines that make ExecuTorch build them."""

from __future__ import annotations

import re
from collections.abc import Container, Sequence
from itertools import count

from dse.firmware.export import Artifact
from dse.vela_compat.render.raw import raw_output

_MODULE = '''"""Makes ExecuTorch build one exported design. Quantise and export the model as for its source, and then:

    program = to_edge_transform_and_lower(exported, partitioner=[partitioner()]).to_executorch()
"""

from pathlib import Path

from executorch.backends.arm.ethosu import EthosUCompileSpec, EthosUPartitioner
{imports}

def partitioner():
{stand_in}    compile_spec = EthosUCompileSpec(
        {accelerator!r},
        system_config={system!r},
        memory_mode={mode!r},
        config_ini=str(Path(__file__).resolve().with_name({ini!r})),
        extra_flags={flags!r},
    )
    return EthosUPartitioner(compile_spec)
'''


def delegate_files(artifact: Artifact, stem: str) -> dict[str, bytes]:
    """In running order."""
    accelerator = artifact.program.compiler_job.job.hardware.accelerator
    files = (raw_output(data, accelerator, artifact.workload) for data in artifact.delegates)
    return {f"{stem}.{number}_vela.npz": data for number, data in enumerate(files)}


def module_name(stem: str, taken: Container[str]) -> str:
    """One that Python can import, and that differs from the `taken` names in more than letter case."""
    plain = re.sub(r"\W", "_", stem, flags=re.ASCII).lower()
    return next(name for n in count(1) if (name := f"build_{plain}{f'_{n}' * (n > 1)}.py") not in taken)


def build_module(flags: Sequence[str], *, is_native: bool) -> bytes:
    """`flags` are those of `compile`. ExecuTorch writes four of them itself."""
    words = [word.replace(" ", "=", 1) for word in " ".join(["", *flags]).split(" --")[1:]]
    given = {name: value for name, _, value in (word.partition("=") for word in words)}
    return _MODULE.format(
        imports="\nimport dse.api\n" * is_native,
        stand_in="    dse.api.use_in_executorch()\n" * is_native,
        accelerator=given.pop("accelerator-config"),
        system=given.pop("system-config"),
        mode=given.pop("memory-mode"),
        ini=given.pop("config"),
        flags=[f"--{name}={value}".removesuffix("=") for name, value in given.items()],
    ).encode()
