"""The manual of operators. `python -m compiler.pipeline.manual` renews the page."""

from __future__ import annotations

from pathlib import Path

from compiler.lowering.manual import manual_of
from compiler.npu.u55_u65.rules.family import LOWERING


def operator_manual() -> str:
    return manual_of(LOWERING, "Ethos-U55 and U65")


if __name__ == "__main__":
    Path("docs/operators.md").write_text(operator_manual(), encoding="utf-8")
