"""A run as an Optuna journal, which optuna-dashboard opens. Every design is a trial."""

from __future__ import annotations

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import optuna
from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution
from optuna.storages import JournalStorage
from optuna.storages.journal import BaseJournalBackend

from dse.designs.design import Design
from dse.designs.requirements import misses
from dse.engine.record import Status
from dse.runs.run import Run
from dse.search.studies import directions_of, objective_values
from dse.spec.axes import exact_text
from dse.spec.metrics import METRICS

MOST_TRIALS = 20_000  # the dashboard takes half a minute to serve half as many


class _ListBackend(BaseJournalBackend):
    """Optuna's own file back end syncs the disk after every record."""

    def __init__(self) -> None:
        self.logs: list[dict[str, Any]] = []

    def read_logs(self, log_number_from: int) -> Iterable[dict[str, Any]]:
        return self.logs[log_number_from:]

    def append_logs(self, logs: list[dict[str, Any]]) -> None:
        self.logs += logs


def write_study(run: Run, path: Path) -> None:
    """The best-ranked designs, of those that have figures."""
    spec, backend = run.spec, _ListBackend()
    designs = [ranked.design for ranked in run.ranking if ranked.design.status is Status.OK][:MOST_TRIALS]
    study = optuna.create_study(
        storage=JournalStorage(backend), study_name=spec.name, directions=directions_of(spec.objectives)
    )
    study.set_user_attr("objectives", [METRICS[name].column for name in spec.objectives])
    parameters = [_parameters(design) for design in designs]
    distributions = {name: _distribution([row[name] for row in parameters]) for name in spec.space if designs}
    for design, values in zip(designs, parameters, strict=True):
        trial = optuna.create_trial(
            params=values,
            distributions=distributions,
            values=objective_values(design, spec.objectives),
            user_attrs={"design": design.id},
            # The one form that both Optuna and the dashboard read.
            system_attrs={"constraints": [sum(miss.excess for miss in misses(design, spec))]},
        )
        study.add_trial(trial)
    path.write_text("".join(json.dumps(log) + "\n" for log in backend.logs), encoding="utf-8")


def _parameters(design: Design) -> dict[str, float | str]:
    return {
        name: float(value) if type(value) in (int, float) else exact_text(value)
        for name, value in design.values.items()
    }


def _distribution(values: list[Any]) -> BaseDistribution:
    if isinstance(values[0], float):
        return FloatDistribution(min(values), max(values))
    return CategoricalDistribution(list(dict.fromkeys(values)))
