import itertools
import math
import random

import pytest

from dse.designs.response import Task, load_of, worst_responses_ms

ONCE = math.inf
HORIZON = 150


def simulated_responses(tasks, arrivals, eager):
    """Plays the requests. `eager` is seen first among those that reach an idle NPU together."""
    queues, worst, now, was_idle = [list(times) for times in arrivals], [0] * len(tasks), 0, True
    while any(queues):
        waiting = [index for index, queue in enumerate(queues) if queue and queue[0] <= now]
        if not waiting:
            now, was_idle = min(queue[0] for queue in queues if queue), True
            continue
        chosen = eager if was_idle and eager in waiting else min(waiting, key=lambda index: tasks[index].deadline_ms)
        now, was_idle = now + tasks[chosen].duration_ms, False
        worst[chosen] = max(worst[chosen], now - queues[chosen].pop(0))
    return worst


def requests(task, offset, generator=None):
    times = [offset]
    while times[-1] + task.period_ms < HORIZON:
        times.append(times[-1] + task.period_ms + (generator.choice((0, 0, 0, 1, 3)) if generator else 0))
    return times


def brute_force(tasks, generator):
    """Every small phasing of strictly periodic requests, and random patterns of late ones."""
    phasings = itertools.product(range(3), repeat=len(tasks))
    patterns = [[requests(task, offset) for task, offset in zip(tasks, each, strict=True)] for each in phasings]
    patterns += [[requests(task, generator.randrange(30), generator) for task in tasks] for _ in range(20)]
    found = [simulated_responses(tasks, pattern, eager) for pattern in patterns for eager in range(len(tasks))]
    return tuple(map(max, zip(*found, strict=True)))


def random_tasks(generator):
    while True:
        periods = [generator.choice((5, 7, 8, 10, 12, 20, ONCE)) for _ in range(generator.choice((2, 3, 3, 4)))]
        tasks = tuple(Task(generator.randint(1, 5), period, generator.choice((5, 10, 20, ONCE))) for period in periods)
        if 0.4 < load_of(tasks) < 0.92:
            return tasks


@pytest.mark.parametrize("seed", range(40))
def test_the_analysis_equals_the_worst_of_a_brute_force_simulation(seed):
    generator = random.Random(seed)
    tasks = random_tasks(generator)
    assert worst_responses_ms(tasks) == brute_force(tasks, generator)


def test_a_later_request_of_a_busy_period_can_be_the_worst():
    """An analysis of only the first request gives 12 for the last task, and the simulation shows that it is wrong."""
    tasks = (Task(4, 10, 10), Task(4, 14, 13), Task(4, 14, 14))
    assert worst_responses_ms(tasks)[2] == brute_force(tasks, random.Random(0))[2] == 14


def test_a_request_waits_for_the_longest_inference_that_has_just_started():
    keywords, wake_words, on_demand = Task(0.5, 100, 100), Task(2, 200, 200), Task(2.15, ONCE, 5)
    assert worst_responses_ms((keywords, wake_words, on_demand)) == pytest.approx((4.65, 4.65, 4.15))


def test_overload_leaves_only_the_more_urgent_work_bounded():
    assert worst_responses_ms((Task(6, 10, 10), Task(9, 20, 20), Task(1, ONCE, ONCE))) == (15, math.inf, math.inf)


def test_a_load_of_almost_one_ends_with_a_safe_bound():
    tasks = (Task(5, 10, 10), Task(6.999999, 14, 14), Task(30, ONCE, ONCE))
    found, seen = worst_responses_ms(tasks), brute_force(tasks, random.Random(0))
    assert all(math.inf > bound >= response for bound, response in zip(found, seen, strict=True))
    assert found[1] < 1.2 * seen[1]
