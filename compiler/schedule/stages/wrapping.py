"""Which storages may be rolling buffers on a system that lacks some way to wrap. The others stay whole."""

from __future__ import annotations

import numpy as np

from compiler.ir.passes import FeatureMap, NpuPass
from compiler.schedule.graph.dataflow import Dataflow
from compiler.schedule.graph.views import steps_of
from compiler.schedule.records import COLUMNS
from compiler.support.arithmetic import BoolArray
from compiler.target.uses import HardwareUse, HardwareUses


def may_wrap(flow: Dataflow, lacks: HardwareUses) -> BoolArray:
    on_npu, views = [each for each in flow.passes if isinstance(each, NpuPass)], []
    if HardwareUse.SECOND_INPUT_WRAP in lacks:
        views += [view for each in on_npu for view in _second_inputs(each)]
    if HardwareUse.COLUMN_WRAP in lacks:
        views += [view for each in on_npu for view in (*each.operands, each.ofm) if _steps_by_columns(view)]
    whole = {view.storage for view in views}
    return np.array([storage not in whole for storage in flow.storages], dtype=bool)


def _second_inputs(each: NpuPass) -> tuple[FeatureMap, ...]:
    """A family may give swapped operands, and those of a chain, to either input."""
    if each.swap_operands or (each.chain and each.kind.is_elementwise):
        return each.operands
    return each.operands[1:]


def _steps_by_columns(view: FeatureMap) -> bool:
    steps = steps_of(view)
    return steps is not None and steps.axis == COLUMNS and view.shape.width > 1
