import math
import random
from dataclasses import replace

import pytest

from dse.runs.run import open_run
from dse.sizing.cost_order import without_repeats
from dse.sizing.decision import size_run
from dse.spec.amend import Amendments
from tests.support.sweeps import TINY, MadeUp, rows_of, spec_of, swept

NAMES = ("a", "b", "c")
SPACE = {
    "sram": [2048, 4096, 8192, 12000, 16384, 32768, 65536],
    "strategy": ["Size", "Performance"],
    "clock": ["200 MHz", "400 MHz"],
    "flash_bandwidth": ["50 MB/s", "100 MB/s", "400 MB/s"],
}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("run")
    with swept(spec_of(workloads=[TINY | {"name": name} for name in NAMES], space=SPACE), folder, MadeUp()):
        return folder


def exhaustive(folder, deadline_ms, most_sram_bytes=math.inf, cost=None, slower=1.0):
    """What passes, cheapest first, from points.csv alone. Only `a` has a deadline, so it waits for one other."""
    designs = {}
    for point in rows_of(folder / "points.csv"):
        designs.setdefault(point["design"], []).append(point)
    passing = []
    for name, (first, *others) in designs.items():
        if first["status"] == "ok":
            macs, sram = int(first["accelerator"].split("-")[2]), int(first["sram_budget_bytes"])
            area = 0.07 + 0.05 + 0.001 * macs + 1.1 * sram / 2**20
            flash, clock = float(first["flash_bandwidth_bytes_per_s"]), float(first["clock_hz"])
            response = float(first["latency_ms"]) + max(float(other["latency_ms"]) for other in others)
            if response * slower <= deadline_ms and sram <= most_sram_bytes:
                passing.append((round(cost(area, flash), 6) if cost else 0, area, flash, clock, response, name))
    return sorted(passing)


def sized(folder, **amendments):
    with open_run(folder, amend=Amendments(**amendments).apply) as run:
        return size_run(run)


def equals_of_the_first(passing):
    return {row[-1] for row in passing if row[:-1] == passing[0][:-1]}


@pytest.mark.parametrize("seed", range(20))
def test_the_choice_is_that_of_an_exhaustive_search(folder, seed):
    generator = random.Random(seed)
    deadline_ms, most = round(0.3 * 1.2**seed, 3), generator.choice((8192, 20000, 10**6))
    power = generator.choice((0, 0, 0.2, 1))
    weights = ["area=1", f"flash_bandwidth={power}"] if power else []
    sizing = sized(folder, deadlines=[f"a={deadline_ms}ms"], constraints=[f"sram<={most}"], weights=weights)
    cost = power and (lambda area, flash: area * flash**power)
    passing, as_estimated = (exhaustive(folder, deadline_ms, most, cost, slower) for slower in (1.2, 1.0))
    assert (
        sizing.without_headroom.id in equals_of_the_first(as_estimated) if as_estimated else not sizing.without_headroom
    )
    if passing:
        assert sizing.choice.id in equals_of_the_first(passing)
        assert sizing.nearest_miss is None
        assert all(ranked.reason and ranked.rank is None for ranked in sizing.cheaper_neighbours)
    else:
        assert sizing.choice is None
        assert "deadline" in sizing.nearest_miss.reason or "sram" in sizing.nearest_miss.reason


@pytest.mark.parametrize("deadline_ms", [0.8, 1.5, 2.1])
def test_the_choice_flips_exactly_at_the_stated_timing_errors(folder, deadline_ms):
    sizing = sized(folder, deadlines=[f"a={deadline_ms}ms"], headrooms=["none"])

    def cheapest(slower):
        return equals_of_the_first(exhaustive(folder, deadline_ms, slower=slower))

    slowest, fastest = 1 + sizing.tolerated_slowdown, 1 - sizing.rival.speed_up
    assert sizing.choice.id in cheapest(slowest * 0.999) & cheapest(fastest * 1.001)
    assert sizing.choice.id not in cheapest(slowest * 1.001) | cheapest(fastest * 0.999)
    assert sizing.rival.design.id in cheapest(fastest * 0.9999)
    assert (sizing.safer or sizing.choice).id in cheapest(1 / (1 - 0.281))


def test_the_runner_up_saves_something_and_the_neighbours_are_cheaper(folder):
    sizing = sized(folder, deadlines=["a=1.5ms"])
    choice, other = sizing.choice.metrics, sizing.runner_up.metrics
    assert sizing.runner_up.id in [row[-1] for row in exhaustive(folder, 1.5)]
    assert any(other[name] < choice[name] for name in ("macs", "sram", "clock", "flash_bandwidth"))
    lowered = set()
    for neighbour, _, _ in sizing.cheaper_neighbours:
        assert neighbour.metrics["area"] <= choice["area"]
        lowered |= {
            name for name in ("macs", "sram", "clock", "flash_bandwidth") if neighbour.metrics[name] < choice[name]
        }
    assert lowered == {"macs", "sram", "clock", "flash_bandwidth"}


def test_waiting_alone_can_fail_a_design(folder):
    alone_ms = min(float(row["latency_ms"]) for row in rows_of(folder / "points.csv") if row["latency_ms"])
    sizing = sized(folder, deadlines=[f"a={1.6 * alone_ms}ms"])
    assert sizing.choice is None
    assert "waiting included" in sizing.nearest_miss.reason
    assert sizing.rival.speed_up == pytest.approx(1 - 1.6 / (2 * 1.2), abs=1e-4)


def test_rates_beyond_the_npu_are_infeasible(folder):
    assert "of the NPU's time" in sized(folder, rates=["3 kHz"]).nearest_miss.reason


def test_designs_that_only_add_unused_sram_are_folded_away(folder):
    with open_run(folder) as run:
        kept = [ranked.design for ranked in without_repeats(run.ranking) if ranked.design.variant is run.variants[0]]
    assert sorted(design.sram_budget_bytes for design in kept) == [2048, 4096, 8192, 16384, 32768]


def test_weights_order_a_rank_and_leave_the_ranks_alone(folder):
    with open_run(folder) as run:
        by_weight = {
            name: replace(run, spec=replace(run.spec, weights={name: 1.0})).ranking for name in ("latency", "area")
        }
        for name, ranking in by_weight.items():
            assert ranking[0].design.metrics[name] == min(each.design.metrics[name] for each in ranking if each.rank)
            assert set(ranking) == set(run.ranking)
