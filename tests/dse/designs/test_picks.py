import math
import random
from itertools import product

from hypothesis import given, settings
from hypothesis import strategies as st

from dse.designs.picking.picks import Demands, Need, Pick, joint_staircase, passing_staircase, pick_within
from dse.designs.response import Times, worst_responses_ms
from dse.designs.tasks import Path, Task, TaskSet
from dse.spec.sweep import Strategy

needs = st.tuples(st.integers(0, 30), st.integers(0, 10), st.integers(95, 130)).map(lambda figures: Need(*figures))
workload_lists = st.lists(st.lists(needs, min_size=1, max_size=5), min_size=1, max_size=4)


def measure(chosen):
    size = max(need.shared_bytes for need in chosen) + sum(need.own_bytes for need in chosen)
    return size, sum(need.cost for need in chosen)


def pick_faults(workloads, budget, strategy, pick):
    """Tries every combination."""
    fitting = [found for chosen in product(*workloads) if (found := measure(chosen))[0] <= budget]
    if pick is None or not fitting:
        return [] if pick is None and not fitting else ["wrong about whether anything fits"]
    fastest = min(cycles for _, cycles in fitting)
    slack = {Strategy.BALANCED: 105, Strategy.SIZE: 10**6}.get(strategy, 100)
    best = min(found for found in fitting if 100 * found[1] <= slack * fastest)
    real = measure([steps[index] for steps, index in zip(workloads, pick.steps, strict=True)])
    return [f"{what} {found}, not {best}" for what, found in (("claims", pick[:2]), ("is", real)) if found != best]


@settings(max_examples=300)
@given(workload_lists, st.integers(0, 70), st.sampled_from(Strategy))
def test_the_pick_is_the_best_of_all_combinations(workloads, budget, strategy):
    assert pick_faults(workloads, budget, strategy, pick_within(joint_staircase(workloads), budget, strategy)) == []


def test_the_checker_sees_a_slower_pick_and_a_missed_fit():
    workloads = [[Need(1, 0, 20), Need(2, 0, 10)]]
    assert pick_faults(workloads, 2, Strategy.PERFORMANCE, Pick(1, 20, (0,)))
    assert pick_faults(workloads, 2, Strategy.PERFORMANCE, Pick(2, 10, (0,))) == ["is (1, 20), not (2, 10)"]
    assert pick_faults(workloads, 2, Strategy.PERFORMANCE, None)


@given(workload_lists, st.sampled_from(Strategy))
def test_without_competition_more_sram_slows_no_workload(workloads, strategy):
    workloads = [[need._replace(own_bytes=3) for need in steps] for steps in workloads]
    staircase = joint_staircase(workloads)
    picks = [pick for budget in range(50) if (pick := pick_within(staircase, budget, strategy))]
    for index, steps in enumerate(workloads):
        cycles = [steps[pick.steps[index]].cost for pick in picks]
        assert cycles == sorted(cycles, reverse=True)


def random_case(generator):
    """Steps trade SRAM for time, and some are cut into pieces."""
    tasks, workloads = [], []
    for index in range(generator.randint(2, 4)):
        after = index - 1 if index and generator.random() < 0.4 else None
        period = generator.choice((20, 40, 100, math.inf)) if after is None else tasks[after].period_ms
        tasks.append(Task(period, generator.choice((period, 14, 25, 60)), after))
        needs, may_cut = [], generator.random() < 0.5
        for _ in range(generator.randint(1, 5)):
            shared, own, count = generator.randint(1, 20), generator.randint(0, 20), generator.randint(1, 3) ** may_cut
            pieces = [(16 - (shared + own) / 3) * generator.uniform(0.7, 1.3) / count for _ in range(count)]
            held, flash = generator.randint(1, shared) * (count > 1), generator.randint(1, 9)
            needs.append(Need(shared, own, round(sum(pieces) * (index + 1)), held, Times.of(pieces), (flash,)))
        workloads.append(needs)
    chains = [Path((task.after, index), 35) for index, task in enumerate(tasks) if task.after is not None][:1]
    return workloads, Demands(TaskSet(tuple(tasks), tuple(chains)), 1.2, (generator.choice((18, 99)),))


def judged(chosen, demands):
    """The SRAM and the cost of a choice, or None if it fails."""
    tasks, times = demands.tasks, [need.times for need in chosen]
    responses = worst_responses_ms(tasks, times, demands.time_factor)
    is_late = any(response > path.deadline_ms for response, path in zip(responses, tasks.paths, strict=True))
    load = tasks.peak_load([each.duration_ms * demands.time_factor for each in times])
    if is_late or load > 1 or sum(need.limited[0] for need in chosen) > demands.limits[0]:
        return None
    offsets = tasks.offsets([need.held_bytes for need in chosen])
    return measure(
        [need._replace(shared_bytes=at + need.shared_bytes) for at, need in zip(offsets, chosen, strict=True)]
    )


def test_the_passing_picks_are_those_of_an_exhaustive_search():
    rescued = 0
    for seed in range(300):
        workloads, demands = random_case(random.Random(seed))
        unbeaten = []
        for size, cost in sorted(filter(None, (judged(chosen, demands) for chosen in product(*workloads)))):
            if not unbeaten or cost < unbeaten[-1][1]:
                unbeaten.append((size, cost))

        def verdicts(picks, workloads=workloads, demands=demands):
            return [judged(list(map(list.__getitem__, workloads, pick.steps)), demands) for pick in picks]

        picks = passing_staircase(workloads, demands)
        assert [pick[:2] for pick in picks] == verdicts(picks) == unbeaten, seed
        assert passing_staircase(workloads, demands, 40) == [pick for pick in picks if pick.sram_bytes < 40]
        rescued += not set(unbeaten) <= set(verdicts(joint_staircase(workloads)))
    assert rescued > 50  # so the least cost alone would not do


def test_a_staircase_may_have_thousands_of_picks():
    workloads = [[Need(5, own * 16**place, (15 - own) * 16**place) for own in range(16)] for place in range(3)]
    assert [pick[:2] for pick in joint_staircase(workloads)] == [(5 + own, 4095 - own) for own in range(4096)]
