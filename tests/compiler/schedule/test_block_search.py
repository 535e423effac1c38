"""The shortlists, against a plain search of one pass, cut and context at a time."""

import numpy as np
import pytest

from compiler.npu.family import family_of
from compiler.pipeline.model import load_model
from compiler.schedule.cost import tables
from compiler.schedule.cost.block_search import BlockSearch
from compiler.schedule.graph.dataflow import can_slice
from compiler.schedule.memory.weight_sizes import WeightSizes
from compiler.schedule.options import Options
from compiler.schedule.problem import best_stages, pose_problem
from compiler.schedule.stages.candidates import STRIPE_ROWS, WHOLE
from dse.zoo.catalogue import build_zoo_model
from tests.support.schedules import hardware_for


def posed(accelerator):
    hardware = hardware_for(accelerator)
    graph = load_model(build_zoo_model("resnet8", {}), "model").lowered(hardware.accelerator).graph
    search = BlockSearch(best_stages(graph, cascading=True, overlap=True, preserve_inputs=False), WeightSizes())
    return pose_problem(search, hardware, family_of(hardware.accelerator).npu(hardware), Options())


def plain_shortlist(problem, index, context, stripe_rows, slice_depth):
    flow, npu = problem.stages.flow, problem.npu
    shape, axis = flow.ofm_shapes[[index]], flow.stripe_axes[index]
    shape[0, axis] = min(stripe_rows or shape[0, axis], shape[0, axis])
    blocks, _ = npu.legal_blocks(npu.survey([flow.passes[index]]).needs, shape)
    blocks = blocks[slice_depth % blocks[:, 2] == 0]
    descriptions = problem.costs.descriptions[index, [context] * len(blocks)]
    figures = tables.operation_figures(descriptions, blocks, shape.repeat(len(blocks), axis=0), npu)
    scores = figures[:, tables.CYCLES] + tables.exposed_fill(figures, tables.OVERLAP_CYCLES)
    best = np.resize((scores + tables.port_penalty(figures)).argsort(kind="stable"), tables.SHORTLIST)
    return blocks[best], figures[best]


def wrong_entries(problem):
    stages, (column_of, figures, blocks), wrong = problem.stages, problem.costs.shortlists, []
    for index, context in np.argwhere(column_of).tolist():
        heights = set(stages.height[stages.member_stage[stages.member_pass == index]].tolist())
        cuts = [(height, STRIPE_ROWS[height], 0) for height in heights]
        if can_slice(each := stages.flow.passes[index]):
            cuts += [
                (tables.slice_cut(unit), WHOLE, unit) for unit in tables.SLICE_UNITS if unit < each.ofm.shape.depth
            ]
        for cut, *tile in cuts:
            entry = column_of[index, context], cut
            if not all(
                map(np.array_equal, (blocks[entry], figures[entry]), plain_shortlist(problem, index, context, *tile))
            ):
                wrong.append(entry)
    return wrong


@pytest.mark.parametrize("accelerator", ["ethos-u55-64", "ethos-u85-256"])
def test_shortlists_hold_the_best_legal_blocks_in_order(accelerator):
    assert not wrong_entries(posed(accelerator))


def test_the_plain_search_notices_a_wrong_block():
    problem = posed("ethos-u55-64")
    problem.costs.shortlists.blocks[1, WHOLE, -1, 0] += 1
    assert set(wrong_entries(problem)) == {(1, WHOLE)}
