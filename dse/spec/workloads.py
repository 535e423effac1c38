"""Reads the `workloads` of a spec."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from yaml import MappingNode, Node

from compiler.support.errors import InputError
from compiler.support.quick_classes import replace
from compiler.support.units import parse_frequency_hz, parse_seconds
from dse.spec.axes import parse_switch
from dse.spec.document import Walker, text_of
from dse.spec.memory_reader import read_weights_in
from dse.spec.models import UNNAMED, models_of, named
from dse.spec.paths import MAX_WORKLOADS, Files, checked_name
from dse.spec.sweep import ZOO_PREFIX, Workload
from dse.spec.triggers import parse_probability, with_trigger
from dse.spec.zoo_parameters import ZOO_PARAMETERS, zoo_workloads

WORKLOAD_KEYS = (
    *("model", "zoo", "name", "rate", "deadline", "preserve_inputs", "after", "probability", "interruptible"),
    "weights_in",
    *ZOO_PARAMETERS,
)


def read_workloads(walker: Walker, node: Node, files: Files, memories: Sequence[str]) -> list[Workload]:
    workloads: list[Workload] = []
    triggers: dict[int, Node] = {}  # each `after`, by the workload's index
    items, errors_before = walker.items(node), len(walker.errors)
    for item in items:
        with walker.at(item, "workloads"):
            fields = walker.fields(item, "workloads", WORKLOAD_KEYS) if isinstance(item, MappingNode) else None
            weights_in = read_weights_in(walker, (fields or {}).get("weights_in"), memories)
            for workload in _read_workload(walker, item, fields, files):
                if fields and "after" in fields:
                    triggers[len(workloads)] = fields["after"]
                workloads.append(replace(workload, weights_in=weights_in))
        if len(workloads) > MAX_WORKLOADS:
            break
    with walker.at(node, "workloads"):
        if not items:
            raise InputError("names no model; give a path, a glob or zoo:NAME")
        workloads = named(workloads)
    if len(walker.errors) > errors_before:
        return []  # with some missing, the names in `after` and `chains` cannot be checked
    for index, after in triggers.items():
        with walker.at(after, "after"):
            workloads[index] = with_trigger(workloads, index, after.value if files.is_saved else text_of(after))
    return workloads if len(walker.errors) == errors_before else []


def _read_workload(walker: Walker, node: Node, fields: Mapping[str, Node] | None, files: Files) -> list[Workload]:
    if fields is None:
        return [Workload(name=UNNAMED, model=model) for model in models_of(text_of(node), files)]
    errors_before = len(walker.errors)
    given = [key for key in ZOO_PARAMETERS if key in fields]
    # A saved run files its results under these very texts, which may come from file names that nobody would type.
    is_verbatim = files.is_saved and {"name", "model"} <= fields.keys()
    workload = Workload(
        name=UNNAMED if is_verbatim else walker.value(fields, "name", checked_name, UNNAMED),
        model="",
        rate_hz=walker.value(fields, "rate", parse_frequency_hz, None),
        deadline_s=walker.value(fields, "deadline", parse_seconds, None),
        preserve_inputs=walker.value(fields, "preserve_inputs", parse_switch, False),
        probability=walker.value(fields, "probability", parse_probability, 1.0),
        interruptible=walker.value(fields, "interruptible", parse_switch, False),
    )
    if "probability" in fields and "after" not in fields:
        walker.fail(fields["probability"], "probability: needs `after`, the workload whose end asks for this one")
    if is_verbatim:
        saved = replace(workload, name=fields["name"].value, model=fields["model"].value)
        return zoo_workloads(walker, saved, fields, files) if given else [saved]
    if ("model" in fields) == ("zoo" in fields):
        raise InputError("each needs one `model`")
    models = models_of(text_of(fields["model"]) if "model" in fields else ZOO_PREFIX + text_of(fields["zoo"]), files)
    if len(walker.errors) > errors_before:
        return []
    if given and any(not model.startswith(ZOO_PREFIX) for model in models):
        raise InputError(f"{given[0]} is only for zoo models")
    if given:
        return zoo_workloads(walker, replace(workload, model=models[0]), fields, files)
    if workload.name and len(models) > 1:
        raise InputError(f"one name is given to {len(models)} files")
    return [replace(workload, model=model) for model in models]
