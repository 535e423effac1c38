from dataclasses import replace

import numpy as np
import pytest

from compiler.support.errors import InputError
from dse.designs.hypervolume import RunningFront
from dse.designs.ranking import pareto_ranks
from dse.engine.record import Status
from dse.runs.run import open_run
from dse.spec.sweep import Constraint
from tests.support.sweeps import TINY, MadeUp, spec_of, swept


def peeled_ranks(costs):
    ranks, left = {}, list(range(len(costs)))
    while left:
        front = [i for i in left if not any((costs[j] <= costs[i]).all() and (costs[j] < costs[i]).any() for j in left)]
        ranks |= dict.fromkeys(front, max(ranks.values(), default=0) + 1)
        left = [i for i in left if i not in front]
    return [ranks[i] for i in range(len(costs))]


@pytest.mark.parametrize("objectives", [1, 2, 3, 5])
def test_ranks_equal_those_of_peeling_and_ties_share_a_rank(objectives):
    costs = np.random.default_rng(objectives).integers(0, 4, (60, objectives)).astype(float)
    assert pareto_ranks(costs) == peeled_ranks(costs)


def test_infeasible_designs_come_last_with_their_reason():
    spec = spec_of(space={"sram": ["2K", "8K", "9K"]}, constraints={"macs": "< 256"}, sram_reserve=100)
    with swept(spec, backend=MadeUp()) as run:
        ranks = [ranked.rank for ranked in run.ranking]
        assert ranks == [1] * 6 + [None] * 6
        assert {ranked.reason for ranked in run.ranking[6:]} == {
            "macs is 256, not < 256",
            "needs 4196 bytes of SRAM and has 2048: 2148 too few",
        }


def test_a_missed_deadline_makes_a_design_infeasible():
    with swept(spec_of(workloads=[TINY | {"deadline": "0.2 ms"}]), backend=MadeUp()) as run:
        assert {ranked.design.metrics["latency"] <= 0.2 for ranked in run.ranking if ranked.rank} == {True}
        assert "tiny" in run.ranking[-1].reason
        assert "deadline" in run.ranking[-1].reason


def test_a_slower_memory_is_the_cheaper_one():
    space = {"accelerator": "u55-64", "sram": "8K", "flash_latency": ["100 ns", "200 ns"]}
    with swept(spec_of(space=space), backend=MadeUp()) as run:
        assert [(ranked.design.metrics["flash_latency"], ranked.rank) for ranked in run.ranking] == [(200, 1), (100, 2)]


def test_auto_gives_every_step_and_the_hypervolume_grows():
    with swept(spec_of(sram_reserve=4), backend=MadeUp()) as run:
        assert [design.sram_budget_bytes for design in run.designs[:5]] == [4100, 8196, 16388, 32772, 4100]
        front, volumes = RunningFront(run.spec), []
        for design in run.designs:
            front.add([design])
            volumes.append(front.measure()[1])
        assert volumes == sorted(volumes)
        assert volumes[0] < volumes[-1]


def test_a_run_reopens_with_nothing_but_its_folder(tmp_path):
    ini = tmp_path / "soc.ini"
    ini.write_text("[System_Config.Mine]\ninherit=Ethos_U55_Deep_Embedded\ncore_clock=100e6\n")
    spec = spec_of(config=str(ini), space={"system": "mine", "memory_mode": ["Shared_Sram", "Dedicated_Sram"]})
    with swept(spec, tmp_path / "run", MadeUp(fault="bug")) as run:
        before = [(design.id, design.status, design.metrics, rank, reason) for design, rank, reason in run.ranking]
    assert {status for _, status, *_ in before} == {Status.OK, Status.ERROR, Status.INVALID}
    ini.unlink()
    with open_run(tmp_path / "run") as run:
        assert [
            (design.id, design.status, design.metrics, rank, reason) for design, rank, reason in run.ranking
        ] == before
        program = run.design(before[0][0][:6].upper()).programs[0]
        assert run.step(program).timing.layers[0].cycles == program.step.timing.cycles
        assert run.staircase(program).steps[program.step_index] == run.step(program)
        stricter = replace(run, spec=replace(run.spec, constraints=(Constraint("macs", "<=", 32),)))
        assert {ranked.design.variant.macs for ranked in stricter.ranking if ranked.rank} == {32}
        with pytest.raises(InputError, match="no design is called"):
            run.design("0")


def test_a_compiler_that_overruns_its_budget_does_not_fit():
    space = {
        "compiler": "vela",
        "accelerator": "u55-64",
        "sram": ["2K", "8K", "1M"],
        "strategy": ["Size", "Performance"],
    }
    with swept(spec_of(space=space), backend=MadeUp(overrun_bytes=16)) as run:
        used = [design.metrics.get("sram_used") for design in run.designs]
        assert used == [None, None, 4096, None, 4096, 32768]
        assert (
            run.designs[3].reason
            == "the compiler overran the budget: it needs 8208 bytes of SRAM and has 8192: 16 too few"
        )
        assert {design.min_sram_bytes for design in run.designs} == {4096}
    with swept(spec_of(space=space | {"sram": "auto", "strategy": "Performance"}), backend=MadeUp()) as run:
        assert [design.metrics["sram_used"] for design in run.designs] == list(range(4096, 32769, 4096))
