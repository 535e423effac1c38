import itertools
import math
import random
import statistics

import pytest

from dse.designs.response import Times, worst_responses_ms
from dse.designs.tasks import Path, Task, TaskSet
from dse.designs.timeline import worst_scenario

ONCE = math.inf
HORIZON = 150
MOMENT = 1 / 1024  # a request that comes this much later is not seen in time


class Play:
    """Plays requests on one NPU, and knows nothing of the analysis. `requests` has the times of each root's."""

    def __init__(self, tasks, pieces, requests, fires=lambda: True):
        self.worst, self.interrupted, self.most_waiting = [0] * len(tasks.paths), set(), [0] * len(pieces)
        due = sorted(((time, root) for root, times in requests.items() for time in times), reverse=True)
        queues, done, now = [[] for _ in pieces], [0] * len(pieces), 0
        by_rank = sorted(range(len(pieces)), key=tasks.ranks.__getitem__)
        while due or any(queues):
            while due and due[-1][0] <= now:
                time, root = due.pop()
                queues[root].append({root: time})
            task = next((task for task in by_rank if queues[task]), None)
            if task is None:
                now = due[-1][0]
                continue
            self.interrupted |= {(other, task) for other, count in enumerate(done) if count and other != task}
            now += pieces[task][done[task]]
            done[task] = (done[task] + 1) % len(pieces[task])
            if done[task]:
                continue
            asked = queues[task].pop(0)
            for index, path in enumerate(tasks.paths):
                if path.tasks[-1] == task:
                    self.worst[index] = max(self.worst[index], now - asked[path.tasks[0]])
            for follower, each in enumerate(tasks.tasks):
                if each.after == task and fires():
                    queues[follower].append(asked | {follower: now})
                    waiting = len(queues[follower]) - bool(done[follower])
                    self.most_waiting[task] = max(self.most_waiting[task], waiting)


def periodic(task, offset, generator=None):
    times = [offset]
    while times[-1] + task.period_ms < HORIZON:
        times.append(times[-1] + task.period_ms + (generator.choice((0, 0, 0, 1, 3)) if generator else 0))
    return times


def plays(tasks, pieces, generator):
    """Each root in turn starts, and the others come together at each moment of its work; and random patterns."""
    roots = {index: task for index, task in enumerate(tasks.tasks) if task.after is None}
    for first in roots:
        work = sum(sum(pieces[task]) for task, lineage in enumerate(tasks.lineages) if lineage[0] == first)
        for moment, delay in ((0, 0), *((moment, MOMENT) for moment in range(work))):
            others = {root: [moment + delay, *periodic(task, moment)[1:]] for root, task in roots.items()}
            yield Play(tasks, pieces, others | {first: periodic(roots[first], 0)})
    for _ in range(10):
        requests = {root: periodic(task, 30 * generator.random(), generator) for root, task in roots.items()}
        shorter = [[time * generator.choice((1, 1, 0.6)) for time in own] for own in pieces]
        yield Play(tasks, shorter, requests, lambda: generator.random() < 0.8)


def brute_force(tasks, pieces, generator):
    return tuple(map(max, zip(*(play.worst for play in plays(tasks, pieces, generator)), strict=True)))


def bounds(tasks, pieces):
    return worst_responses_ms(tasks, [Times.of(own) for own in pieces])


def plain(*rows):
    """Tasks with no triggers or cuts, each a duration, a period and a deadline."""
    return TaskSet(tuple(Task(period, deadline) for _, period, deadline in rows)), [[row[0]] for row in rows]


def random_application(generator):
    while True:
        tasks, chains = [], []
        for index in range(generator.randint(3, 6)):
            after = generator.randrange(index) if index and generator.random() < 0.55 else None
            period = generator.choice((8, 10, 20, 25, 40, 60, ONCE)) if after is None else tasks[after].period_ms
            tasks.append(Task(period, generator.choice((period, period, 6, 15, 30, 70)), after))
        lineages = TaskSet(tuple(tasks)).lineages
        for lineage in generator.sample(lineages, 3):
            if len(lineage) > 1:
                chains.append(Path(lineage[generator.randrange(len(lineage) - 1) :], generator.choice((12, 35, ONCE))))
        pieces = [[generator.randint(1, 3) for _ in range(generator.choice((1, 1, 2, 4)))] for _ in tasks]
        found = TaskSet(tuple(tasks), tuple(chains))
        if chains and 0.3 < found.peak_load([sum(own) for own in pieces]) < 0.92:
            return found, pieces


@pytest.mark.parametrize("seed", range(30))
def test_without_triggers_or_cuts_the_analysis_equals_the_worst_of_a_brute_force_simulation(seed):
    generator, rows = random.Random(seed), []
    while not 0.4 < sum(duration / period for duration, period, _ in rows) < 0.92:
        periods = [generator.choice((5, 7, 8, 10, 12, 20, ONCE)) for _ in range(generator.choice((2, 3, 3, 4)))]
        rows = [(generator.randint(1, 5), period, generator.choice((5, 10, 20, ONCE))) for period in periods]
    assert bounds(*plain(*rows)) == pytest.approx(brute_force(*plain(*rows), generator), abs=2 * MOMENT)


def test_with_chains_and_cuts_a_bound_is_never_below_the_simulation_and_mostly_meets_it():
    of_tasks, of_chains = [], []
    for seed in range(120):
        generator = random.Random(seed)
        tasks, pieces = random_application(generator)
        pairs = zip(bounds(tasks, pieces), brute_force(tasks, pieces, generator), strict=True)
        ratios = [bound / seen for bound, seen in pairs]
        assert min(ratios) >= 1 - 1e-9, seed
        of_tasks += ratios[: len(pieces)]
        of_chains += ratios[len(pieces) :]
    assert statistics.median(of_tasks) < 1.02
    assert statistics.median(of_chains) < 1.02


def test_the_simulation_interrupts_and_queues_no_more_than_the_sram_is_planned_for():
    interruptions = passing = 0
    for seed in range(40):
        generator = random.Random(seed)
        tasks, pieces = random_application(generator)
        passes = all(bound <= path.deadline_ms for bound, path in zip(bounds(tasks, pieces), tasks.paths, strict=True))
        passing += passes
        for play in plays(tasks, pieces, generator):
            interruptions += len(play.interrupted)
            assert play.interrupted <= set(tasks.interruptions)
            assert not passes or all(most <= tasks.waiting_results(task) for task, most in enumerate(play.most_waiting))
    assert interruptions
    assert passing


def test_the_case_on_the_time_line_is_never_above_the_bound_and_mostly_meets_it():
    ratios = []
    for seed in range(60):
        tasks, pieces = random_application(random.Random(seed))
        pairs = zip(tasks.paths, bounds(tasks, pieces), strict=True)
        ratios += [worst_scenario(tasks, pieces, path).response_ms / bound for path, bound in pairs]
    assert max(ratios) == statistics.median(ratios) == 1
    assert min(ratios) > 0


def test_a_later_request_of_a_busy_period_can_be_the_worst():
    """An analysis of only the first request gives 12 for the last task, and the simulation shows that it is wrong."""
    application = plain((4, 10, 10), (4, 14, 13), (4, 14, 14))
    assert bounds(*application)[2] == brute_force(*application, random.Random(0))[2] == 14


def test_a_request_waits_for_the_longest_inference_that_has_just_started():
    assert bounds(*plain((0.5, 100, 100), (2, 200, 200), (2.15, ONCE, 5))) == pytest.approx((4.65, 4.65, 4.15))


def test_the_doorbell_by_hand():
    """The chain's 80 ms, less its last piece, let in ten requests of the audio task."""
    audio, person = Task(10, 10), Task(200, 200)
    tasks = TaskSet((audio, person, Task(200, 200, 1), Task(200, 200, 2)), (Path((1, 2, 3), 150),))
    found = bounds(tasks, [[2], [5], [7] * 5, [8] * 5])
    assert (found[0], found[-1]) == (8 + 2, 80 + 10 * 2)
    assert tasks.offsets([0, 0, 700, 900]) == [900, 0, 0, 0]


def test_a_follower_that_ends_in_good_time_never_holds_up_its_own_trigger():
    tasks = TaskSet((Task(200, 20), Task(200, 200, 0)))
    assert bounds(tasks, [[5], [60]]) == (5, 60)


def test_overload_leaves_only_the_more_urgent_work_bounded():
    assert bounds(*plain((6, 10, 10), (9, 20, 20), (1, ONCE, ONCE))) == (15, math.inf, math.inf)


def test_a_load_of_almost_one_ends_with_a_safe_bound():
    tasks, pieces = plain((5, 10, 10), (6.999999, 14, 14), (30, ONCE, ONCE))
    starts = itertools.product((0, MOMENT), repeat=3)
    requests = [dict(enumerate(map(periodic, tasks.tasks, offsets))) for offsets in starts]
    found, seen = bounds(tasks, pieces), list(map(max, *(Play(tasks, pieces, each).worst for each in requests)))
    assert all(math.inf > bound >= response for bound, response in zip(found, seen, strict=True))
    assert found[1] < 1.2 * seen[1]
