"""Fits bandwidths, latencies and the per-inference overhead, and finds out which of them the data determine."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from enum import StrEnum

import numpy as np

from compiler.support.arithmetic import FloatArray
from compiler.support.quick_classes import dataclass, replace
from compiler.target.hardware import Memory
from compiler.target.platform import Platform
from compiler.target.resolve import Target
from dse.calibration.least_squares import loss, minimise, misfit
from dse.calibration.memory_search import search_memories
from dse.calibration.samples import Sample
from dse.calibration.unknowns import Quantity, Unknown, unknowns_of, ways_to_change, with_values

_EXPECTED_NOISE = 0.07  # about that of microcontroller boards, until the residuals show another
_FIRST_GUESSES = (-1.4, 0.0, 1.0)  # the model has plateaus, so the descent starts from several places
_FARTHEST = 7.0
_MOST_FOLDS = 6
_RULED_OUT = 2.7  # the rise in misfit that rejects a value with 90% confidence
CHANGE_TRIED = 1.5  # a value is determined if the data rule out this much more and this much less


class Evidence(StrEnum):
    DETERMINED = "determined"
    AT_LEAST = "at_least"
    AT_MOST = "at_most"
    UNDETERMINED = "undetermined"


@dataclass(frozen=True, slots=True, kw_only=True)
class FittedValue:
    unknown: Unknown
    value: float
    evidence: Evidence


@dataclass(frozen=True, slots=True, kw_only=True)
class Residual:
    name: str
    measured_cycles: float
    before_cycles: float
    fitted_cycles: float
    left_out_cycles: float | None  # from a fit without this file; None if there is no other


@dataclass(frozen=True, slots=True, kw_only=True)
class Calibration:
    family: str
    start_system: str
    platform: Platform
    sram_limit_bytes: int | None  # of the system that it started from
    idle_memory: Memory | None  # behind the second port, if no measurement used it
    values: tuple[FittedValue, ...]
    residuals: tuple[Residual, ...]
    found_bursts: tuple[Memory, ...] = ()  # the memories in which a probe showed other bursts or reads in flight


@dataclass(frozen=True, slots=True)
class _Problem:
    samples: Sequence[Sample]
    unknowns: Sequence[Unknown]
    noise: float = _EXPECTED_NOISE

    def values(self, coordinates: FloatArray) -> list[float]:
        return [unknown.value_at(at) for unknown, at in zip(self.unknowns, coordinates.tolist(), strict=True)]

    def cycles(self, values: Sequence[float]) -> FloatArray:
        platforms = {sample.target.platform for sample in self.samples}
        fitted = {platform: with_values(platform, self.unknowns, values) for platform in platforms}
        return np.array([_cycles(sample, fitted[sample.target.platform]) for sample in self.samples])

    def residuals(self, coordinates: FloatArray) -> FloatArray:
        measured = np.array([sample.cycles for sample in self.samples], dtype=np.float64)
        return np.log(self.cycles(self.values(coordinates)) / measured) / self.noise

    def loss(self, coordinates: FloatArray) -> float:
        return loss(self.residuals(coordinates), coordinates)

    def bounds(self) -> tuple[FloatArray, FloatArray]:
        ends = np.array(
            [[unknown.coordinate_of(end) for end in (unknown.least, unknown.most)] for unknown in self.unknowns]
        )
        return ends[:, 0], ends[:, 1]


def calibrate(samples: Sequence[Sample]) -> Calibration:
    target = _fullest_target(samples)
    return _calibration(samples, *_fit(samples, target.platform), _left_out_cycles(samples, target.platform))


def _fullest_target(samples: Sequence[Sample]) -> Target:
    return max((sample.target for sample in samples), key=lambda target: len(target.platform.memories))


def _calibration(
    samples: Sequence[Sample], problem: _Problem, best: FloatArray, left_out: Mapping[Sample, float]
) -> Calibration:
    target = _fullest_target(problem.samples)
    values = [_rounded(unknown, value) for unknown, value in zip(problem.unknowns, problem.values(best), strict=True)]
    return Calibration(
        family=target.accelerator.family,
        start_system=target.system,
        platform=with_values(target.platform, problem.unknowns, values),
        sram_limit_bytes=target.sram_limit_bytes,
        idle_memory=None if target.platform.external else samples[0].second_memory,
        values=tuple(
            FittedValue(unknown=unknown, value=values[index], evidence=_evidence(problem, best, index))
            for index, unknown in enumerate(problem.unknowns)
        ),
        residuals=tuple(
            Residual(
                name=sample.name,
                measured_cycles=sample.cycles,
                before_cycles=_cycles(sample, sample.target.platform),
                fitted_cycles=fitted,
                left_out_cycles=left_out.get(sample),
            )
            for sample, fitted in zip(samples, problem.cycles(values).tolist(), strict=True)
        ),
    )


def calibrate_to_probe(samples: Sequence[Sample]) -> Calibration:
    """Each of a probe's programs has a purpose of its own, so none is left out and no simple change is tried."""
    target, (platform, noise) = samples[0].target, search_memories(samples)
    accelerators, fewest_cycles = {target.accelerator}, min(sample.cycles for sample in samples)
    unknowns, starts = (unknowns_of(each, accelerators, fewest_cycles) for each in (platform, target.platform))
    problem = _Problem(
        [replace(each, target=replace(target, platform=platform)) for each in samples], unknowns, 2 * noise
    )
    calibration = _calibration(samples, problem, np.zeros(len(unknowns)), {})
    values = (replace(value, unknown=start) for value, start in zip(calibration.values, starts, strict=True))
    return replace(calibration, values=tuple(values), found_bursts=_changed_bursts(target.platform, platform))


def _changed_bursts(start: Platform, found: Platform) -> tuple[Memory, ...]:
    pairs = zip(start.memories, found.memories, strict=True)
    return tuple(new for old, new in pairs if (old.burst_bytes, old.max_reads) != (new.burst_bytes, new.max_reads))


def with_driver(calibration: Calibration, start_cycles: float, measured_cycles: int | None) -> Calibration:
    """For a fit to the cycles in which the NPU was active, since the driver's were counted apart."""
    *memories, own = calibration.values
    cycles = start_cycles if measured_cycles is None else own.value + measured_cycles
    evidence = Evidence.UNDETERMINED if measured_cycles is None else Evidence.DETERMINED
    overhead = FittedValue(unknown=replace(own.unknown, start=start_cycles), value=cycles, evidence=evidence)
    platform = replace(calibration.platform, overhead_cycles=cycles)
    return replace(calibration, platform=platform, values=(*memories, overhead))


def _cycles(sample: Sample, platform: Platform) -> float:
    return sample.cycles_on(platform) + platform.overhead_cycles


def _fit(samples: Sequence[Sample], platform: Platform) -> tuple[_Problem, FloatArray]:
    """The simplest change that the data call for, and the problem with the noise that its residuals show."""
    accelerators = {sample.target.accelerator for sample in samples}
    problem = _Problem(samples, unknowns_of(platform, accelerators, min(sample.cycles for sample in samples)))
    ways = ways_to_change(len(platform.memories))
    fits: list[FloatArray] = []
    for directions in ways:
        fits.append(_best_along(problem, directions, fits))
    for _ in range(2):
        # The expected noise counts as one more row, so that a perfect fit to few rows is not believed.
        squares = _EXPECTED_NOISE**2 + problem.noise**2 * min(misfit(problem.residuals(fit)) for fit in fits)
        problem = replace(problem, noise=math.sqrt(squares / (1 + max(0, len(samples) - len(fits[0]) / 2))))
        fits[-1] = minimise(problem.residuals, min(fits, key=problem.loss), *problem.bounds())
    scores = [misfit(problem.residuals(fit)) + _RULED_OUT * len(way) for fit, way in zip(fits, ways, strict=True)]
    return problem, fits[int(np.argmin(scores))]


def _best_along(problem: _Problem, directions: FloatArray, simpler_fits: Sequence[FloatArray]) -> FloatArray:
    lower, upper = problem.bounds()
    far = np.full(len(directions), _FARTHEST)

    def place(amounts: FloatArray) -> FloatArray:
        return np.clip(amounts @ directions, lower, upper)

    grid = np.array(list(itertools.product(_FIRST_GUESSES, repeat=len(directions))))
    _, distinct = np.unique(place(grid), axis=0, return_index=True)
    projections = [fit @ np.linalg.pinv(directions) for fit in simpler_fits]
    pools = [pool for pool in (list(grid[distinct]), projections) if pool]
    guesses = [min(pool, key=lambda amounts: problem.loss(place(amounts))) for pool in pools]
    fits = (minimise(lambda amounts: problem.residuals(place(amounts)), guess, -far, far) for guess in guesses)
    return min(map(place, fits), key=problem.loss)


def _left_out_cycles(samples: Sequence[Sample], platform: Platform) -> dict[Sample, float]:
    """Each file is left out in turn or, if there are many, each of a few groups."""
    paths = list(dict.fromkeys(sample.path for sample in samples))
    folds = min(len(paths), _MOST_FOLDS)
    predicted: dict[Sample, float] = {}
    for fold in range(folds if folds > 1 else 0):
        hidden = [sample for sample in samples if sample.path in paths[fold::folds]]
        problem, best = _fit([sample for sample in samples if sample not in hidden], platform)
        cycles = _Problem(hidden, problem.unknowns).cycles(problem.values(best))
        predicted.update(zip(hidden, cycles.tolist(), strict=True))
    return predicted


def _evidence(problem: _Problem, best: FloatArray, index: int) -> Evidence:
    """Holds the value higher, then lower, and sees whether the others can make up for it."""
    fitted_misfit = misfit(problem.residuals(minimise(problem.residuals, best, *problem.bounds())))
    ruled_out: list[bool | None] = []
    for change in (-math.log(CHANGE_TRIED), math.log(CHANGE_TRIED)):
        lower, upper = problem.bounds()
        held = float(np.clip(best[index] + change, lower[index], upper[index]))
        if abs(held - best[index]) < abs(change) / 2:
            ruled_out.append(None)  # the value is at the end of what is possible
            continue
        lower[index] = upper[index] = held
        refits = (minimise(problem.residuals, start, lower, upper) for start in _starts(problem, best, lower, upper))
        ruled_out.append(all(misfit(problem.residuals(refit)) - fitted_misfit > _RULED_OUT for refit in refits))
    if False not in ruled_out:
        return Evidence.DETERMINED if True in ruled_out else Evidence.UNDETERMINED
    return Evidence.AT_LEAST if ruled_out[0] else Evidence.AT_MOST if ruled_out[1] else Evidence.UNDETERMINED


def _starts(problem: _Problem, best: FloatArray, lower: FloatArray, upper: FloatArray) -> Iterator[FloatArray]:
    """A value that does not matter where it stands may take over further on, as bandwidth does from latency."""
    yield best
    jumps = np.concatenate([np.eye(len(best)) * length for length in np.linspace(-3, 3, 25)])
    yield min(np.unique(np.clip(best + jumps, lower, upper), axis=0), key=lambda at: misfit(problem.residuals(at)))


def _rounded(unknown: Unknown, value: float) -> float:
    return float(f"{value:.4g}") if unknown.quantity is Quantity.BANDWIDTH else round(value)
