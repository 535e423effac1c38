from itertools import product

from hypothesis import given, settings
from hypothesis import strategies as st

from dse.designs.picks import Need, Pick, joint_staircase, pick_within
from dse.spec.sweep import Strategy

needs = st.builds(Need, st.integers(0, 30), st.integers(0, 10), st.integers(95, 130))
workload_lists = st.lists(st.lists(needs, min_size=1, max_size=5), min_size=1, max_size=4)


def measure(chosen):
    size = max(need.shared_bytes for need in chosen) + sum(need.own_bytes for need in chosen)
    return size, sum(need.cycles for need in chosen)


def pick_faults(workloads, budget, strategy, pick):
    """Tries every combination."""
    fitting = [found for chosen in product(*workloads) if (found := measure(chosen))[0] <= budget]
    if pick is None or not fitting:
        return [] if pick is None and not fitting else ["wrong about whether anything fits"]
    fastest = min(cycles for _, cycles in fitting)
    slack = {Strategy.PERFORMANCE: 100, Strategy.BALANCED: 105, Strategy.SIZE: 10**6}[strategy]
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
        cycles = [steps[pick.steps[index]].cycles for pick in picks]
        assert cycles == sorted(cycles, reverse=True)
