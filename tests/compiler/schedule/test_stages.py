import random

import numpy as np
import pytest

from compiler.schedule.graph.dataflow import NO_STORAGE, OFM, trace_dataflow
from compiler.schedule.graph.order import given_order
from compiler.schedule.graph.row_graph import BOTTOM_UP, TOP_DOWN
from compiler.schedule.stages.candidates import STRIPE_ROWS, WHOLE, candidate_stages
from compiler.schedule.stages.stripes import list_stripes
from tests.support.schedules import PassSketch


def stages_of(graph, preserve_inputs=False, cascading=True, overlap=True):
    flow = trace_dataflow(graph, given_order(graph), preserve_inputs)
    return candidate_stages(flow, cascading=cascading, overlap=overlap)


def find(stages, first, last, stripe_rows):
    height = STRIPE_ROWS.index(stripe_rows)
    (found,) = np.flatnonzero((stages.first == first) & (stages.last == last) & (stages.height == height))
    return found


def rolling_rows(stages, stage):
    return stages.member_rolling_rows[stages.first_member[stage] : stages.first_member[stage + 1]].tolist()


def lost_rows(stages, stage, direction, spare_rows=0, spare_bytes=0):
    """The plain checker: run the stripes on a memory of labelled bytes, and list each read of something else."""
    flow, first, last = stages.flow, stages.first[stage], stages.last[stage]
    overwritten_input, overwriting_output = stages.overwritten_input[stage], stages.overwriting_output[stage]
    held = dict(zip(flow.operands[first : last + 1, OFM], rolling_rows(stages, stage), strict=True))
    starts = {storage: number << 20 for number, storage in enumerate(flow.storages)}
    if overwritten_input != NO_STORAGE:
        lead = stages.lead_bytes[stage, direction, 0, 0] + spare_bytes
        sizes = flow.storages[overwritten_input].size_bytes - flow.storages[overwriting_output].size_bytes
        starts[flow.storages[overwriting_output]] = starts[flow.storages[overwritten_input]] + (
            lead + sizes if direction == BOTTOM_UP else -lead
        )

    def bytes_of(storage, row):
        rows, pitch = held.get(flow.number_of[storage], 0), storage.size_bytes // storage.shape.height
        start = starts[storage] + pitch * (row % (rows + spare_rows) if rows else row)
        return range(start, start + pitch)

    earlier = [storage for number, storage in enumerate(flow.storages) if flow.born[number] < first]
    memory = {byte: (s, row) for s in earlier for row in range(s.shape.height) for byte in bytes_of(s, row)}
    lost = []
    cascade = stages.row_graph.between(first, last)
    for member, start, end in list_stripes(cascade, direction, STRIPE_ROWS[stages.height[stage]]):
        each = flow.passes[first + member]
        axis, output = each.window.y, each.ofm.storage
        rows = (
            range(start, end)
            if direction == TOP_DOWN
            else range(output.shape.height - end, output.shape.height - start)
        )
        memory |= {byte: (output, row) for row in rows for byte in bytes_of(output, row)}
        for storage in each.reads:
            taps = {row * axis.stride - axis.pad_before + tap for row in rows for tap in range(axis.taps)}
            for row in taps & {*range(storage.shape.height)}:
                lost += [(storage.name, row)] * any(
                    memory.get(byte) != (storage, row) for byte in bytes_of(storage, row)
                )
    return lost


def random_graph(seed):
    dice = random.Random(seed)
    sketch = PassSketch(dice.randint(17, 30), 1, dice.randint(1, 3))
    latest = sketch.input
    for _ in range(3):
        if dice.random() < 0.5:
            taps = dice.choice([1, 3, 5])
            branch = sketch.pool(latest, taps, pad=taps // 2, depth=dice.randint(1, 6))
            latest = sketch.add(*dice.sample([latest, sketch.pool(branch, 3, pad=1, depth=latest.shape.depth)], 2))
        else:
            taps = dice.randint(1, 3)
            latest = sketch.pool(latest, taps, dice.randint(1, 2), dice.randrange(taps), dice.randint(1, 6))
    return sketch.graph(latest)


def residual_block():
    sketch = PassSketch(96, 1, 16)
    fork = sketch.pool(sketch.input, 3, pad=1)
    return sketch.graph(sketch.add(fork, sketch.pool(sketch.pool(fork, 3, pad=1), 3, pad=1)))


@pytest.mark.parametrize("seed", range(12))
def test_no_stripe_reads_a_row_that_was_overwritten(seed):
    stages = stages_of(random_graph(seed))
    striped = np.flatnonzero(stages.height != WHOLE)
    assert len(striped)
    for stage in striped:
        assert lost_rows(stages, stage, TOP_DOWN) == lost_rows(stages, stage, BOTTOM_UP) == []


@pytest.mark.parametrize("direction", [TOP_DOWN, BOTTOM_UP])
def test_the_checker_misses_a_single_row_or_byte(direction):
    stages = stages_of(residual_block())
    assert lost_rows(stages, find(stages, 1, 4, 2), direction, spare_rows=-1)
    assert lost_rows(stages, find(stages, 1, 1, 2), direction, spare_bytes=-1)


def test_a_fork_across_two_3x3_windows_holds_three_rows():
    stages = stages_of(residual_block())
    assert rolling_rows(stages, find(stages, 1, 4, 1)) == [3, 3, 1, 0]


def test_an_overlap_leads_by_the_stripe_and_the_padding():
    stages = stages_of(residual_block())
    assert stages.lead_bytes[find(stages, 1, 1, 4), :, 0, 0].tolist() == [5 * 16, 5 * 16]


def test_an_add_works_in_place_and_a_window_does_not():
    stages = stages_of(residual_block())
    assert stages.overwritten_input[find(stages, 4, 4, WHOLE)] != NO_STORAGE
    assert stages.overwritten_input[find(stages, 1, 1, WHOLE)] == NO_STORAGE


def test_a_preserved_input_is_never_a_donor():
    stages = stages_of(residual_block(), preserve_inputs=True)
    assert 0 in stages_of(residual_block()).overwritten_input
    assert 0 not in stages.overwritten_input


def test_cascading_and_overlap_can_each_be_turned_off():
    alone, apart = stages_of(residual_block(), cascading=False), stages_of(residual_block(), overlap=False)
    assert (alone.first == alone.last).all()
    assert (apart.overwritten_input == NO_STORAGE).all()


def test_a_very_tall_map_gets_only_tall_stripes():
    sketch = PassSketch(65536, 1, 16)
    stages = stages_of(sketch.graph(sketch.pool(sketch.pool(sketch.input, 3, pad=1), 3, pad=1)))
    assert {STRIPE_ROWS[height] for height in stages.height} == {WHOLE, 16, 32, 64, 128, 256, 512}


def test_a_long_line_gets_only_stripes_of_many_columns():
    sketch = PassSketch(1, 4000, 16)
    stages = stages_of(sketch.graph(sketch.pool(sketch.pool(sketch.input))))
    assert {STRIPE_ROWS[height] for height in stages.height} == {WHOLE, 16, 32, 64, 128, 256, 512}


def test_many_tall_maps_share_a_bounded_number_of_stripes():
    sketch = PassSketch(4096, 1, 16)
    latest = sketch.input
    for _ in range(40):
        latest = sketch.pool(latest, 3, pad=1)
    stages = stages_of(sketch.graph(latest))
    assert {STRIPE_ROWS[height] for height in stages.height} == {WHOLE, 8, 16, 32, 64, 128, 256, 512}


@pytest.mark.parametrize(("most_members", "longest"), [(10**6, [12, 11]), (1, [12, 4]), (0, [4, 4])])
def test_once_very_many_cascades_were_tried_the_rest_are_short(monkeypatch, most_members, longest):
    monkeypatch.setattr("compiler.schedule.stages.candidates.MOST_MEMBERS_TRIED", most_members)
    sketch = PassSketch(256, 1, 16)
    latest = sketch.input
    for _ in range(12):
        latest = sketch.pool(latest, 3, pad=1)
    stages = stages_of(sketch.graph(latest))
    assert [stages.last[stages.first == first].max() - first + 1 for first in (1, 2)] == longest
