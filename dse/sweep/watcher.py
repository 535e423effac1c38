"""What a sweep tells whoever shows its progress."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence

from dse.designs.design import Design
from dse.search.plan import Plan


class Watcher:
    """Receives a sweep's progress. This base class ignores it."""

    def started(self, plan: Plan) -> None:
        pass

    def advanced(self, variants: float) -> None:
        pass

    def found(self, designs: Sequence[Design]) -> None:
        pass

    def finished(self, tally: Counter[str], interrupted: bool) -> None:
        pass
