"""The largest network of a zoo family that meets the requirements on given hardware."""

from __future__ import annotations

import math
from collections.abc import Callable

from compiler.support.quick_classes import dataclass, replace
from compiler.support.units import tidy
from dse.designs.design import Design
from dse.runs.render.remarks import remarks_on
from dse.runs.run import Run
from dse.sizing.decision import size_run
from dse.sizing.verdicts import tightest, verdicts_of
from dse.spec.sweep import ZOO_PREFIX, Spec
from dse.zoo.catalogue import ZOO

# The values that are tried lie this far apart. An input of a few dozen elements goes up by one.
_WIDTH_STEP, _LARGE_INPUT_STEP, _LARGE_INPUT = 0.05, 8, 64
_MOST_GUESSES = 5  # after these, the search bisects
_MOST_GROWTH = 2.0  # large networks take long to compile, so they are approached from below


@dataclass(frozen=True, slots=True, kw_only=True)
class Trial:
    """One network on its best hardware: the cheapest that passes, or else the nearest miss."""

    spec: Spec
    design: Design
    reason: str  # why it fails; empty if it passes
    remarks: list[str]
    passing_chips: tuple[str, ...]

    @property
    def parameters(self) -> dict[str, float]:
        workload = self.spec.workloads[0]
        defaults = ZOO[workload.model.removeprefix(ZOO_PREFIX)].parameters
        return {name: workload.zoo_parameters.get(name, parameter.default) for name, parameter in defaults.items()}


@dataclass(frozen=True, slots=True, kw_only=True)
class Fit:
    parameter: str
    best: Trial | None  # None if even the smallest fails
    next_larger: Trial | None  # None if the largest of the zoo passes


def trial_of(run: Run) -> Trial:
    sizing = size_run(run)
    assert sizing.subject is not None
    reason = sizing.nearest_miss.reason if sizing.nearest_miss else ""
    passing = {ranked.design.values["chip"] for ranked in run.ranking if ranked.rank}
    return Trial(
        spec=run.spec,
        design=sizing.subject,
        reason=reason,
        remarks=remarks_on(run, sizing.subject),
        passing_chips=tuple(filter(passing.__contains__, run.spec.chips)),
    )


def largest_network(spec: Spec, parameter: str, evaluate: Callable[[Spec], Trial]) -> Fit:
    """The spec's one workload is a zoo model. The best passes, and the next value of its parameter does not."""
    workload = spec.workloads[0]
    known = ZOO[workload.model.removeprefix(ZOO_PREFIX)].parameters[parameter]
    step = _WIDTH_STEP if parameter == "width" else _LARGE_INPUT_STEP if known.default > _LARGE_INPUT else 1
    count = round((known.highest - known.lowest) / step) + 1
    values = [type(known.default)(tidy(known.lowest + index * step)) for index in range(count)]
    trials: dict[float, Trial] = {}

    def passes_and_share(value: float) -> tuple[bool, float | None]:
        nonlocal spec
        varied = replace(workload, zoo_parameters={**workload.zoo_parameters, parameter: value})
        trial = trials[value] = evaluate(replace(spec, workloads=(varied,)))
        if chips := trial.passing_chips:  # all later trials are larger, so the other chips are out
            spec = replace(spec, space={**spec.space, "chip": chips}, chips={name: spec.chips[name] for name in chips})
        return not trial.reason, _share_of_deadline(trial)

    best, next_larger = last_passing(values, known.default, passes_and_share)
    return Fit(
        parameter=parameter,
        best=None if best is None else trials[best],
        next_larger=None if next_larger is None else trials[next_larger],
    )


def last_passing(
    values: list[float], start: float, attempt: Callable[[float], tuple[bool, float | None]]
) -> tuple[float | None, float | None]:
    """Two neighbours among the rising `values`, of which the first passes and the second fails; None is off the end.

    `attempt` also gives the share of the allowed time that a value takes, if time is what decides. That only steers.
    """
    low, high, guess = -1, len(values), start
    shares: list[tuple[float, float]] = []
    while high - low > 1:
        index = min(range(low + 1, high), key=lambda index: abs(values[index] - guess))
        passes, share = attempt(value := values[index])
        low, high = (index, high) if passes else (low, index)
        if share and (share <= 1) == passes and len(shares) < _MOST_GUESSES:
            shares.append((value, share))
            guess = min(_crossing(shares), _MOST_GROWTH * value)
        elif high == len(values):
            guess = _MOST_GROWTH * value
        else:
            guess = values[max((low + high) // 2, 0)]
    return values[low] if low >= 0 else None, values[high] if high < len(values) else None


def _crossing(shares: list[tuple[float, float]]) -> float:
    """Where the share reaches 1, if it goes with the power of the value that the last two trials show."""
    value, share = shares[-1]
    power = math.log(share / shares[-2][1]) / math.log(value / shares[-2][0]) if len(shares) > 1 else 2.0
    return float(value * share ** (-1 / min(max(power, 0.3), 3.0)))


def _share_of_deadline(trial: Trial) -> float | None:
    verdict = tightest(verdicts_of(trial.design, trial.spec))
    if verdict is None or verdict.deadline_ms is None:
        return None
    return verdict.alone_ms * (1 + trial.spec.headroom.time) / verdict.deadline_ms
