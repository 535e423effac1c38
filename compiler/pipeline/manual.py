"""The manual of operators. `python -m compiler.pipeline.manual` renews the page."""

from __future__ import annotations

from pathlib import Path

from compiler.lowering.manual import manual_of
from compiler.npu.u55_u65.rules import family as u55_u65
from compiler.npu.u85.rules import family as u85


def operator_manual() -> str:
    return manual_of(u55_u65.LOWERING, "Ethos-U55 and U65", u85.LOWERING, "Ethos-U85")


if __name__ == "__main__":
    Path("docs/operators.md").write_text(operator_manual(), encoding="utf-8")
