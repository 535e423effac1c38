from itertools import product

from dse.engine.backend import ModelFile
from dse.engine.backlog import Backlog, group_of
from dse.engine.executor import Task

ACCELERATORS = ("32", "64", "128", "256")


def two_workers_in_turn(models):
    """The groups that each works on, in order."""
    files = [ModelFile(name, name, bytes(size)) for name, size in models.items()]
    tasks = [Task(print, None, file, name) for name, _, file in product(ACCELERATORS, range(2), files)]
    backlog, done = Backlog(tasks), ([], [])
    while backlog:
        for own, other in (done, done[::-1]):
            known = {group.model_sha256 for group in own}
            own.append(group_of(backlog.take(own[-1] if own else None, known, other[-1:])[1]))
    assert sorted(done[0] + done[1]) == sorted(map(group_of, tasks))
    return [list(dict.fromkeys(own)) for own in done]


def test_workers_that_share_a_model_start_from_opposite_ends():
    found = [[group.accelerator for group in own] for own in two_workers_in_turn({"only": 1})]
    assert found == [["32", "64"], ["256", "128"]]


def test_each_keeps_to_a_model_of_its_own_and_the_largest_starts_first():
    first, second = two_workers_in_turn({"small": 1, "large": 9})
    assert (first, second) == tuple([(name, model) for name in ACCELERATORS] for model in ("large", "small"))
