import numpy as np
import pytest

from dse.designs.hypervolume import hypervolume
from dse.designs.ranking import costs_of
from dse.runs import bundles
from dse.search import studies
from dse.search.genes import Genes
from dse.search.plan import plan_search
from dse.spec.sweep import Sampler
from tests.support.sweeps import MadeUp, spec_of, sweep_points, swept

SPACE = {
    "clock": {"from": "100 MHz", "to": "500 MHz", "count": 5},
    "flash_bandwidth": {"from": "50 MB/s", "to": "800 MB/s", "count": 10},
    "sram": ["2K", "8K", "32K"],
}
VARIANTS = 200


def sampled(**search):
    return spec_of(space=SPACE, search=search)


def test_auto_takes_the_grid_while_the_budget_covers_it():
    chosen = [
        plan_search(sampled(**search)).sampler for search in ({}, {"trials": 200}, {"trials": 199}, {"variants": 9})
    ]
    assert chosen == [Sampler.GRID, Sampler.GRID, Sampler.NSGA2, Sampler.NSGA2]


def test_the_grid_visits_every_design_once(monkeypatch):
    monkeypatch.setattr(bundles, "VARIANTS_AT_ONCE", 64)
    with swept(sampled(), backend=MadeUp()) as run:
        assert len({design.id for design in run.designs}) == len(run.designs) == 3 * VARIANTS
        assert run.is_exhaustive


@pytest.mark.parametrize("sampler", ["nsga2", "tpe", "random", "grid"])
def test_a_budget_holds_and_a_variant_gives_all_its_sizes(sampler, tmp_path):
    with swept(sampled(sampler=sampler, trials=30), tmp_path, MadeUp()) as run:
        assert (run.provenance.trials, run.is_exhaustive) == (30, False)
        assert len(run.designs) == 3 * len(run.variants) <= 90
    assert "better designs may lie among the rest" in (tmp_path / "run.json").read_text()
    with swept(sampled(sampler=sampler, variants=13), backend=MadeUp()) as run:
        assert len(run.variants) == 13


@pytest.mark.parametrize("sampler", ["nsga2", "tpe", "random"])
def test_a_seed_fixes_the_search_and_an_interrupted_one_resumes(sampler, tmp_path):
    spec = sampled(sampler=sampler, trials=30, seed=1)
    whole = sweep_points(spec, tmp_path / "whole", MadeUp())
    assert sweep_points(spec, tmp_path / "cut", MadeUp(fault="interrupt")) != whole
    assert sweep_points(spec, tmp_path / "cut", MadeUp()) == whole
    assert sweep_points(sampled(sampler=sampler, trials=30, seed=2), tmp_path / "other", MadeUp()) != whole


def test_a_time_budget_ends_the_search_with_something_to_show():
    with swept(sampled(time="1 ns"), backend=MadeUp()) as run:
        assert (len(run.variants), run.provenance.interrupted) == (1, False)


@pytest.mark.parametrize("sampler", ["nsga2", "random", "tpe"])
def test_a_sampler_stops_when_a_small_space_is_used_up(sampler):
    with swept(spec_of(search={"sampler": sampler}), backend=MadeUp()) as run:
        assert run.is_exhaustive


def test_survivors_breed_in_the_next_study():
    spec = sampled(sampler="nsga2", variants=100)
    genes = Genes(spec)
    search = studies.Studies(spec, plan_search(spec), genes)
    with swept(sampled(), backend=MadeUp()) as run:
        designs = {variant.position: [d for d in run.designs if d.variant is variant] for variant in run.variants}
    first = search.study
    while search.study is first:
        trials = search.ask(search.batch_size)
        for trial in trials:
            search.tell(trial, genes.design(trial.params, designs[genes.position(trial.params)]))
    generations = [search.study.sampler.get_trial_generation(search.study, trial) for trial in search.study.trials]
    assert generations == [0] * search.batch_size + [1] * search.batch_size


def test_nsga2_finds_more_of_the_front_than_random_does():
    space = SPACE | {"accelerator": ["u55-32", "u55-256"], "bus_share": {"from": 0.1, "to": 1, "count": 10}}
    best = {}
    for sampler in ("nsga2", "random"):
        search = {"sampler": sampler, "variants": 100}
        with swept(
            spec_of(space=space, objectives=["latency", "sram", "macs"], search=search), backend=MadeUp()
        ) as run:
            best[sampler] = hypervolume(np.log(costs_of(front_of(run), run.spec.objectives)), np.log([10, 2**16, 512]))
    assert best["nsga2"] > best["random"] > 0


def front_of(run):
    return [ranked.design for ranked in run.ranking if ranked.rank == 1]
