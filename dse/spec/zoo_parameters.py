"""Reads the parameters of a zoo model: values, lists and ranges."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from functools import partial
from itertools import product

from yaml import Node

from compiler.support.errors import InputError
from compiler.support.quick_classes import replace
from compiler.support.units import parse_count, parse_number
from dse.spec.axes import Axis, parse_switch
from dse.spec.document import Walker
from dse.spec.paths import MAX_WORKLOADS, Files
from dse.spec.space import axis_values
from dse.spec.sweep import ZOO_PREFIX, Workload
from dse.zoo.catalogue import ZOO, Parameter


def _parser(parameter: Parameter) -> Callable[[str], float]:
    is_whole = isinstance(parameter.default, int)
    if is_whole and (parameter.lowest, parameter.highest) == (0, 1):
        return lambda text: int(parse_switch(text))
    return partial(parse_count if is_whole else parse_number, allow_zero=parameter.lowest == 0)


def _parse_sparsity(text: str) -> float:
    if text.replace(" ", "") == "2:4":
        raise InputError("is a share of the weights; for 2:4, write `sparse_2_4: true`")
    return parse_number(text, allow_zero=True)


# In the order in which their values end a workload's name.
ZOO_PARAMETERS = {key: _parser(each) for model in ZOO.values() for key, each in model.parameters.items()}
ZOO_PARAMETERS["sparsity"] = _parse_sparsity


def zoo_workloads(walker: Walker, workload: Workload, fields: Mapping[str, Node], files: Files) -> list[Workload]:
    """One for each combination of the parameters' values. Those that vary end its name."""
    model = workload.model.removeprefix(ZOO_PREFIX)
    values = {key: _values(walker, model, key, fields[key], files) for key in ZOO_PARAMETERS if key in fields}
    if (count := math.prod(map(len, values.values()))) > MAX_WORKLOADS:
        raise InputError(f"{count:,} combinations are more than the limit of {MAX_WORKLOADS} workloads")
    workloads = []
    for combination in product(*values.values()):
        parameters = dict(zip(values, combination, strict=True))
        ending = "".join(f"_{value:.15g}" for key, value in parameters.items() if len(values[key]) > 1)
        name = (workload.name or model) + ending if ending else workload.name
        workloads.append(replace(workload, name=name, zoo_parameters=parameters))
    return workloads


def _values(walker: Walker, model: str, key: str, node: Node, files: Files) -> tuple[float, ...]:
    """None at all if any is wrong."""
    values = axis_values(walker, Axis(key, ZOO_PARAMETERS[key], "", takes_ranges=True), node, None, files)
    with walker.at(node, key):
        if key not in (known := ZOO[model].parameters):
            raise InputError(f"zoo:{model} has no such parameter; it has {', '.join(known)}")
        for value in values:
            known[key].parse(value, f"for zoo:{model} it")
        return values
    return ()
