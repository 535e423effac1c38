"""What a check found, and how much it looked at."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from compiler.simulator.faults import Fault
from compiler.simulator.memory import Array
from compiler.support.quick_classes import dataclass, replace


@dataclass(frozen=True, slots=True, kw_only=True)
class Mismatch:
    output: str  # the name of the tensor
    operator: int | None  # of the original, which writes it
    kind: str
    is_first: bool  # no layer before it differs
    inference: int
    differing: int
    elements: int
    largest_error: float  # in the tensor's quantized units
    first_index: tuple[int, ...]
    delegate: int | None = None  # of a .pte, whose operators it counts

    def __str__(self) -> str:
        writer = "" if self.operator is None else f" of operator {self.operator} ({self.kind})"
        writer += "" if self.delegate is None else f" in delegate {self.delegate}"
        return (
            f"{'the first to differ is ' * self.is_first}output {self.output!r}{writer}, inference {self.inference}: "
            f"{self.differing} of {self.elements} values differ, by up to {self.largest_error:g}; "
            f"the first is at {list(self.first_index)}"
        )


def mismatch_of(
    actual: Array, expected: Array, output: str, operator: int | None, kind: str, inference: int, *, is_first: bool
) -> Mismatch | None:
    wrong = (actual != expected) & ~(np.isnan(actual) & np.isnan(expected))
    if not wrong.any():
        return None
    return Mismatch(
        output=output,
        operator=operator,
        kind=kind,
        is_first=is_first,
        inference=inference,
        differing=int(wrong.sum()),
        elements=actual.size,
        largest_error=float(np.abs(actual[wrong].astype(np.float64) - expected[wrong]).max()),
        first_index=tuple(map(int, np.unravel_index(wrong.argmax(), wrong.shape))),
    )


@dataclass(frozen=True, slots=True, kw_only=True)
class Scope:
    """What was compared."""

    inputs: int = 0
    layers: int = 0  # with the outputs
    is_every_layer: bool = False  # that the program writes
    has_logits: bool | None = None  # None without a softmax

    def __str__(self) -> str:
        if self.is_every_layer:
            return f"Every layer that the program writes ({self.layers}) equals"
        logits = {None: "", True: " and the logits", False: ", but not the logits, which were not found"}
        tensors = f"{self.layers} tensor{'s' * (self.layers != 1)}"
        return f"What the file shows ({tensors}: the outputs{logits[self.has_logits]}) equals"


@dataclass(frozen=True, slots=True, kw_only=True)
class Verdict:
    faults: tuple[Fault, ...] = ()
    mismatches: tuple[Mismatch, ...] = ()
    not_compared: str | None = None  # why the values were not compared
    scope: Scope = Scope()

    @property
    def compared(self) -> bool:
        return self.not_compared is None

    @property
    def failed(self) -> bool:
        return bool(self.faults or self.mismatches)

    @property
    def passed(self) -> bool | None:
        """None if nothing was found, but the values were not compared."""
        return False if self.failed else self.compared or None

    def __str__(self) -> str:
        lines = [*map(str, self.faults + self.mismatches)]
        if not self.faults:
            lines.append("The commands are legal and free of hazards.")
        if not self.compared and self.scope.layers:
            lines.append(f"The outputs were not compared: {self.not_compared}.")
            lines.append("No difference was found in the layers that could be compared.")
        elif not self.compared:
            lines.append(f"Values were not compared: {self.not_compared}.")
        elif not self.mismatches:
            inputs = f"{self.scope.inputs} input{'s' * (self.scope.inputs != 1)}"
            lines.append(f"{self.scope} the reference kernels' bit for bit, on {inputs}.")
        return "\n".join(lines)


def verdict_of_entry_points(earlier: Verdict, own: Verdict, subgraph: int) -> Verdict:
    """With that of a further entry point, which was checked as a main subgraph. Only its results are seen."""
    faults = (replace(fault, operator=f"{fault.operator} of subgraph {subgraph}") for fault in own.faults)
    mismatches = (replace(found, kind=f"{found.kind}, in subgraph {subgraph}") for found in own.mismatches)
    return Verdict(
        faults=(*earlier.faults, *faults),
        mismatches=(*earlier.mismatches, *mismatches),
        not_compared=earlier.not_compared or own.not_compared,
        scope=replace(earlier.scope, layers=earlier.scope.layers + own.scope.layers, is_every_layer=False),
    )


def verdict_of_delegates(verdicts: Sequence[Verdict]) -> Verdict:
    """For a model whose delegates were checked one by one."""
    numbered, scopes = list(enumerate(verdicts)), [each.scope for each in verdicts if each.scope.inputs]
    excuses = {number: each.not_compared for number, each in numbered if each.not_compared}
    if len(excuses) == len(verdicts) and len(set(excuses.values())) == 1:
        excuse = excuses[0]
    else:
        excuse = "; ".join(f"for delegate {number}, {text}" for number, text in excuses.items())
    return Verdict(
        faults=tuple(replace(fault, operator=f"0 of delegate {at}") for at, each in numbered for fault in each.faults),
        mismatches=tuple(replace(found, delegate=at) for at, each in numbered for found in each.mismatches),
        not_compared=excuse or None,
        scope=Scope(
            inputs=min((scope.inputs for scope in scopes), default=0),
            layers=sum(scope.layers for scope in scopes),
            is_every_layer=all(each.scope.is_every_layer for each in verdicts),
        ),
    )
