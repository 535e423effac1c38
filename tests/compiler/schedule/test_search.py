import numpy as np
import pytest

from compiler.pipeline.model import load_model
from compiler.pipeline.staircase import compile_staircase
from compiler.schedule.options import Options
from compiler.schedule.search.budgets import Point, first_budgets, next_budgets, where_it_bends
from compiler.schedule.search.chains import Channel, Demand, fastest_chains
from compiler.schedule.search.plans import Plan
from compiler.target.resolve import resolve_target
from tests.support.shared import shared_model

PASSES = 6
CHANNEL = Channel(cycles_per_byte=1.0, latency_cycles=0.0)


def plans_of(*rows):
    table = np.zeros((len(rows), len(Plan)))
    table[:, [Plan.INPUT_OVERHANG_BYTES, Plan.OUTPUT_OVERHANG_BYTES]] = -1
    for plan, row in zip(table, rows, strict=True):
        for name, value in row.items():
            plan[Plan[name.upper()]] = value
    return table[np.argsort(table[:, Plan.LAST], kind="stable")]


def search(plans, budgets):
    """No pass is known to await its weights."""
    passes = int(plans[-1, Plan.LAST]) + 1
    return fastest_chains([plans], np.array(budgets), Demand(*np.zeros((2, passes)), np.zeros(passes, int)), CHANNEL)


def loading(size_bytes, chunk_bytes):
    sizes = {"buffer_bytes": size_bytes, "load_bytes": size_bytes, "first_load_bytes": chunk_bytes}
    return {**sizes, "chunk_bytes": chunk_bytes, "cycles": 10, "tail_cycles": 10}


def random_plans(seed):
    dice = np.random.default_rng(seed)
    spans = [(index, index) for index in range(PASSES)] + [sorted(dice.integers(PASSES, size=2)) for _ in range(14)]
    return plans_of(
        *({"first": a, "last": b, "sram_bytes": dice.integers(100), "cycles": dice.integers(1, 999)} for a, b in spans)
    )


def least_cycles(plans, budget_bytes, start=0):
    """The plain checker: try every chain."""
    moves = plans[(plans[:, Plan.FIRST] == start) & (plans[:, Plan.SRAM_BYTES] <= budget_bytes)]
    rest = (plan[Plan.CYCLES] + least_cycles(plans, budget_bytes, plan[Plan.LAST] + 1) for plan in moves)
    return 0 if start == PASSES else min(rest, default=np.inf)


@pytest.mark.parametrize("seed", range(20))
def test_the_search_finds_the_fastest_chain_under_every_budget(seed):
    plans, budgets = random_plans(seed), np.arange(0, 110, 10)
    chains = search(plans, budgets)
    cycles = chains.cycles
    assert cycles.tolist() == [least_cycles(plans, budget) for budget in budgets]
    for column in np.flatnonzero(np.isfinite(cycles)):
        chain = plans[chains.chain(column)]
        assert chain[:, Plan.CYCLES].sum() == cycles[column]
        assert chain[:, Plan.SRAM_BYTES].max() == chains.peak_bytes[column] <= budgets[column]


def test_the_checker_prefers_a_chain_that_the_search_was_not_shown():
    slow = [{"first": index, "last": index, "cycles": 10} for index in range(PASSES)]
    cycles = search(plans_of(*slow), [0]).cycles
    assert least_cycles(plans_of(*slow, {"first": 0, "last": 1, "cycles": 5}), 0) < cycles[0]


def test_weights_load_behind_earlier_work_where_there_is_room():
    plans = plans_of(
        {"first": 0, "last": 0, "sram_bytes": 200, "cycles": 500, "later_load_bytes": 100},
        {"first": 1, "last": 1, "sram_bytes": 150, **loading(100, 100)},
    )
    cycles = search(plans, [200, 400]).cycles
    assert cycles.tolist() == [610, 510]


@pytest.mark.parametrize(("chunk_bytes", "waited_cycles"), [(50, 140.1), (400, 390.1)])
def test_a_transfer_starts_only_when_all_of_it_has_room(chunk_bytes, waited_cycles):
    plans = plans_of(
        {"first": 0, "last": 0, "sram_bytes": 700, "cycles": 1000, "later_load_bytes": 400},
        {"first": 1, "last": 1, "sram_bytes": 0, "cycles": 10, "later_load_bytes": 400},
        {"first": 2, "last": 2, "sram_bytes": 400, **loading(400, chunk_bytes)},
    )
    assert search(plans, [1000]).cycles[0] == pytest.approx(1020 + waited_cycles)


@pytest.mark.parametrize(("budget_bytes", "is_buffered"), [(1400, False), (1499, False), (1500, True)])
def test_a_pass_must_fit_the_gaps_beside_a_map_that_was_left_midway(budget_bytes, is_buffered):
    """Maps of 1,000 bytes. The first pass needs gaps of 200 and 200, and the second of 100 and 300."""

    def shifting(index, shift_bytes, weight_bytes, cycles):
        overhangs = dict.fromkeys(("input_overhang_bytes", "output_overhang_bytes"), shift_bytes)
        sizes = {"sram_bytes": 1000 + shift_bytes + weight_bytes, "buffer_bytes": weight_bytes}
        return {"first": index, "last": index, "cycles": cycles, **overhangs, **sizes}

    start = {"first": 0, "last": 0, "sram_bytes": 1400}
    plans = plans_of(start, shifting(1, 200, 200, 10), shifting(2, 100, 300, 10), shifting(2, 100, 0, 99))
    assert search(plans, [budget_bytes]).cycles[0] == (20 if is_buffered else 109)


def test_budgets_lie_in_the_same_places_however_large_the_weights():
    few, more = (first_budgets(9000, roomy_bytes, 24) for roomy_bytes in (70_000, 72_000))
    assert few[:-1] == more[:-1]
    assert {9000, 12 << 10, 16 << 10, 24 << 10, 64 << 10, 70_000} <= {*few}


def test_the_search_goes_on_at_an_edge_and_on_a_slope_but_not_on_a_plain():
    points = [Point(1024, 900, 1024), Point(2048, 500, 2000), Point(4096, 450, 2000), Point(8192, 450, 2000)]
    assert next_budgets(points) == [1984, 2000, 2016, 3072]


def test_a_steep_step_is_kept_though_it_is_narrow():
    sram_bytes, cycles = np.array([1000.0, 1100, 1110, 2000, 4000]), np.array([900.0, 700, 500, 490, 400])
    assert where_it_bends(sram_bytes, cycles, 4) == [0, 1, 2, 4]


def test_no_cycles_are_spent_on_room_for_weights_that_nobody_awaits():
    rivals = [{"sram_bytes": 900, "cycles": 1000}, {"sram_bytes": 0, "cycles": 1100}]
    plans = plans_of(*({"first": 0, "last": 0, "later_load_bytes": 1000, **rival} for rival in rivals))
    cycles = search(plans, [1000]).cycles
    assert cycles.tolist() == [1000]


def test_the_steps_kept_are_both_ends_and_the_knee():
    sram_bytes, cycles = np.array([10.0, 20, 21, 30, 40, 80]) * 1024, np.array([900.0, 890, 300, 310, 295, 290])
    assert where_it_bends(sram_bytes, cycles, 3) == [0, 2, 5]
    assert where_it_bends(sram_bytes, cycles, 9) == [0, 1, 2, 4, 5]
    assert where_it_bends(sram_bytes, cycles, 1) == [0]


def test_twice_the_macs_are_no_slower_where_the_flash_sets_the_pace():
    model = load_model(shared_model("mobilenet_v2_035_160_int8").read_bytes(), "model.tflite")
    small, large = (
        compile_staircase(model, resolve_target(name, "Alif_HP_OSPI", "Shared_Sram").hardware, Options(steps=2))
        for name in ("ethos-u55-128", "ethos-u55-256")
    )
    assert len(large.staircase.steps) == 2
    assert large.staircase.steps[-1].timing.cycles <= 1.01 * small.staircase.steps[-1].timing.cycles


def test_short_operations_that_wait_for_their_weights_do_not_displace_the_fastest_step():
    model = load_model(shared_model("streaming_ww_int8").read_bytes(), "model.tflite")
    hardware = resolve_target("ethos-u85-256", "Ethos_U85_SYS_DRAM_Mid", "Shared_Sram").hardware
    free, plain = (compile_staircase(model, hardware, Options(steps=2, cascading=each)) for each in (True, False))
    assert free.staircase.steps[-1].timing.cycles <= 1.03 * plain.staircase.steps[-1].timing.cycles
