import random
from itertools import permutations

import pytest

from compiler.ir.passes import CpuPass, Shape, Storage
from compiler.lowering.packing.demand import MOST_DEPENDENCIES
from compiler.lowering.packing.low_peak import WIDEST_GRAPH
from compiler.schedule.graph.order import given_order, low_peak_order
from tests.support.graphs.passes import RandomModel, lowered_graph
from tests.support.schedules import PassSketch


def peak_bytes(graph, order):
    """The plain checker: None if a pass runs before its input exists."""
    made, peak = set(graph.inputs), 0
    for place, each in enumerate(order):
        if not made.issuperset(each.reads):
            return None
        made.update(each.writes)
        wanted = {*graph.outputs, *each.writes, *(storage for later in order[place:] for storage in later.reads)}
        peak = max(peak, sum(storage.size_bytes for storage in made & wanted))
    return peak


def random_tree(seed):
    dice, sketch = random.Random(seed), PassSketch(1, 16, 8)  # a single row, which nothing can overlap
    storages = [sketch.input]
    for _ in range(6):
        storages.append(sketch.pool(dice.choice(storages), depth=dice.randint(1, 64)))
    read = {storage for each in sketch.passes for storage in each.reads}
    return sketch.graph(*(storage for storage in storages if storage not in read))


@pytest.mark.parametrize("seed", range(20))
def test_the_order_has_the_lowest_peak_of_all(seed):
    graph = random_tree(seed)
    peaks = [peak_bytes(graph, order) for order in permutations(given_order(graph))]
    assert peak_bytes(graph, low_peak_order(graph)) == min(filter(None, peaks))


def test_a_pass_that_can_overlap_its_input_is_the_last_to_read_it():
    sketch = PassSketch(16, 4, 8)
    large, small = sketch.pool(sketch.input, depth=8), sketch.pool(sketch.input, depth=1)
    assert [each.ofm.storage for each in low_peak_order(sketch.graph(large, small))] == [small, large]


def test_a_sum_that_frees_an_input_goes_first():
    m = RandomModel(0)
    first, second = m.data((1, 8, 8, 8)), m.data((1, 8, 8, 8))
    layers = m.layer(m.layer(first, 2), 2, (3, 3))
    graph = lowered_graph(m.to_bytes(layers, m.operator("ADD", [first, second], **m.quantisation())))
    assert [each.source for each in low_peak_order(graph)] == [2, 0, 1]


def test_the_checker_sees_a_pass_before_its_producer():
    sketch = PassSketch(4, 4, 8)
    graph = sketch.graph(sketch.pool(sketch.pool(sketch.input)))
    assert peak_bytes(graph, given_order(graph)[::-1]) is None


def test_a_wide_branch_is_finished_before_the_next_starts():
    sketch = PassSketch(4, 4, 1)
    wide = [sketch.pool(sketch.input, depth=100) for _ in range(2)]
    graph = sketch.graph(*(sketch.pool(storage, depth=1) for storage in wide))
    assert [each.source for each in low_peak_order(graph)] in ([1, 3, 2, 4], [2, 4, 1, 3])


def test_no_pass_crosses_a_cpu_pass():
    sketch = PassSketch(4, 4, 1)
    wide, aside = sketch.pool(sketch.input, depth=100), Storage("aside", Shape(4, 4, 100), 1)
    sketch.passes.append(CpuPass(source=2, reason="a test", reads=(sketch.input,), writes=(aside,)))
    graph = sketch.graph(sketch.pool(wide, depth=1))
    assert low_peak_order(graph) == given_order(graph)


def test_a_graph_too_wide_to_search_keeps_its_order():
    sketch = PassSketch(4, 4, 1)
    wide = [sketch.pool(sketch.input, depth=100) for _ in range(WIDEST_GRAPH + 1)]
    graph = sketch.graph(*(sketch.pool(storage, depth=1) for storage in wide))
    assert low_peak_order(graph) == given_order(graph)


def test_the_dependencies_between_two_large_batches_are_never_listed(monkeypatch):
    for module in ("compiler.schedule.graph.order", "compiler.lowering.packing.demand"):
        monkeypatch.setattr(f"{module}.storage_dependencies", None)
    model = RandomModel(0)
    batch = model.data((2 * MOST_DEPENDENCIES + 10, 3, 3, 2))
    graph = lowered_graph(model.to_bytes(model.layer(model.layer(batch, 2, (3, 3), padding="SAME"), 2, (3, 3))))
    assert low_peak_order(graph) == given_order(graph)
