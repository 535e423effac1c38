"""The machine code behind picks and response times."""

from __future__ import annotations

from pathlib import Path

from dse.spec.sweep import Spec

LISTING = Path(__file__).with_suffix(".json")


def compile_search_ahead(spec: Spec) -> None:
    """It is needed as soon as the first staircases are there."""
    if len(spec.workloads) > 1 and spec.together:
        from compiler.support.jit.ahead import compile_at_once

        compile_at_once(LISTING)
