"""From a YAML file to a Spec."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from yaml import MappingNode, Node

from compiler.schedule.options import Options
from compiler.support import units
from compiler.support.errors import InputError
from compiler.support.quick_classes import replace
from compiler.support.text import choose, folded, read_text
from compiler.target.catalogue import Catalogue, catalogue_of, is_arm_file
from dse.spec.application import HEADROOM_KEYS, read_chains, read_headroom
from dse.spec.axes import AXES, AXIS_ALIASES, parse_switch
from dse.spec.chips.chip import common_memories
from dse.spec.chips.reader import read_chips, with_shipping_chips
from dse.spec.chips.space import FIXED
from dse.spec.document import Walker, compose, nodes_of, text_of
from dse.spec.memories import by_memory
from dse.spec.memory_reader import read_memories, refuse_replaced_axes
from dse.spec.metrics import metric_named, parse_constraint, parse_weight
from dse.spec.models import workloads_of
from dse.spec.paths import Files, checked_name
from dse.spec.space import read_space
from dse.spec.sweep import MODEL_SUFFIXES, Constraint, Cpu, PickFor, Runtime, Sampler, Search, Spec, Workload
from dse.spec.technology import read_technology
from dse.spec.variants import resources_of, variant_axes, variant_of
from dse.spec.workloads import WORKLOAD_KEYS, read_workloads

SPEC_KEYS = (
    *("name", "workloads", "config", "chips", "sram_reserve", "space", "objectives", "constraints", "search"),
    *("cpu", "steps", "compile_timeout", "weights", "technology", "together", "runtime", "chains", "headroom"),
    *("memories", "pick_for"),
)
SEARCH_KEYS = ("sampler", "trials", "variants", "time", "seed")
CPU_KEYS = ("clock", "cycles", "allow_fallback", "keep_float_edges")
MAX_STEPS = 1000
MAX_CONFIG_FILES = 64
DEFAULT_COMPILE_TIMEOUT_S = 1800.0


def read_spec(path: Path, models: Sequence[str] = ()) -> Spec:
    """`models` replace the spec's workloads, and so drop its chains."""
    if path.suffix.casefold() in MODEL_SUFFIXES:
        raise InputError("is a model, not a spec; give a spec, and the model with --model", path)
    return _spec_of(compose(read_text(path), str(path)), str(path), models, None)


def spec_from_document(document: Mapping[str, Any], path: str, saved_configs: Mapping[str, str] | None = None) -> Spec:
    """From plain values, shaped as the YAML is, and as if they stood in a file at `path`.

    With `saved_configs`, the texts of a saved run's vela.ini files, no file is touched.
    """
    return _spec_of(nodes_of(document), path, (), saved_configs)


def _spec_of(root: Node, path: str, models: Sequence[str], saved_configs: Mapping[str, str] | None) -> Spec:
    walker = Walker(path)
    if not isinstance(root, MappingNode):
        raise InputError("should be a mapping, with at least `workloads`", path, root.start_mark.line + 1)
    fields = walker.pairs(root, "spec", _top_key)
    files = Files(Path(path).parent, is_saved=saved_configs is not None)
    config_texts, catalogue = _read_configs(walker, fields.get("config"), files, saved_configs)
    errors_before = len(walker.errors)
    known = partial(with_shipping_chips, read_chips(walker, fields.get("chips"), catalogue, files))
    space = read_space(walker, fields.get("space"), catalogue, files, None if walker.errors[errors_before:] else known)
    chips = {name: known()[name] for name in space.get("chip", ())}
    memories = read_memories(walker, fields.get("memories"), files)
    refuse_replaced_axes(walker, fields.get("space"), memories)
    if memories and "chip" in space:
        walker.fail(fields["memories"], f"memories: {FIXED}")
    memory_names = list(by_memory(memories)) or common_memories(list(chips.values()))
    workloads = _workloads(walker, root, fields.get("workloads"), files, models, memory_names)
    spec = Spec(
        name=walker.value(fields, "name", checked_name, Path(path).stem),
        path=path,
        workloads=tuple(workloads),
        chains=() if models else tuple(read_chains(walker, fields.get("chains"), workloads)),
        headroom=read_headroom(walker, fields.get("headroom")),
        pick_for=walker.value(fields, "pick_for", _parse_pick_for, PickFor.REQUIREMENTS),
        config_texts=config_texts,
        catalogue=catalogue or catalogue_of(()),
        space=space,
        chips=chips,
        objectives=tuple(dict.fromkeys(walker.values(fields.get("objectives"), "objectives", metric_named))),
        constraints=tuple(_read_constraints(walker, fields.get("constraints"))),
        weights=_read_weights(walker, fields.get("weights")),
        technology=read_technology(walker, fields.get("technology"), files),
        search=_read_search(walker, fields.get("search")),
        cpu=_read_cpu(walker, fields.get("cpu")),
        sram_reserve_bytes=walker.value(fields, "sram_reserve", partial(units.parse_size_bytes, allow_zero=True), 0),
        together=walker.value(fields, "together", parse_switch, True),
        runtime=walker.value(fields, "runtime", partial(_parse_runtime, workloads), _shared_runtime(workloads)),
        steps=walker.value(fields, "steps", _parse_steps, Options().steps),
        compile_timeout_s=walker.value(fields, "compile_timeout", units.parse_seconds, DEFAULT_COMPILE_TIMEOUT_S),
    )
    walker.raise_errors()
    spec = replace(spec, space={**spec.space, **memories})
    return replace(spec, objectives=spec.objectives or _default_objectives(spec))


def _top_key(text: str) -> str:
    homes = {"space": (*AXES, *AXIS_ALIASES), "workloads": WORKLOAD_KEYS, "search": SEARCH_KEYS, "cpu": CPU_KEYS}
    homes["headroom"] = HEADROOM_KEYS
    parents = [f"`{parent}`" for parent, keys in homes.items() if folded(text) in map(folded, keys)]
    if parents and folded(text) not in SPEC_KEYS:
        raise InputError(f"{text} belongs under {' or '.join(parents)}, indented")
    return choose(text, SPEC_KEYS, "key")


def _workloads(
    walker: Walker, root: Node, node: Node | None, files: Files, models: Sequence[str], memories: Sequence[str]
) -> list[Workload]:
    if models:
        return workloads_of(models)
    if node is None:
        walker.fail(root, "`workloads` is missing")
        return []
    return read_workloads(walker, node, files, memories)


def _read_configs(
    walker: Walker, node: Node | None, files: Files, saved: Mapping[str, str] | None
) -> tuple[Mapping[str, str], Catalogue | None]:
    def read(written: str) -> dict[str, str]:
        if is_arm_file(written, files.folder / written):
            return {}
        path = files.existing(written)
        return {str(path): read_text(path)}

    if saved is not None:
        return saved, catalogue_of(saved.items())
    errors_before = len(walker.errors)
    if node is not None and len(walker.items(node)) > MAX_CONFIG_FILES:
        walker.fail(node, f"config: more than the limit of {MAX_CONFIG_FILES} files")
        return {}, None
    texts = {path: text for file in walker.values(node, "config", read) for path, text in file.items()}
    try:
        return texts, catalogue_of(texts.items()) if len(walker.errors) == errors_before else None
    except InputError as error:
        walker.errors.append(error)
        return texts, None


def _parse_steps(text: str) -> int:
    steps = units.parse_count(text)
    if not 2 <= steps <= MAX_STEPS:
        raise InputError(f"{steps} should be from 2 to {MAX_STEPS}")
    return steps


def _runtime_of(workload: Workload) -> Runtime:
    return Runtime.EXECUTORCH if workload.model.casefold().endswith(".pte") else Runtime.TFLM


def _shared_runtime(workloads: Sequence[Workload]) -> Runtime | None:
    runtimes = set(map(_runtime_of, workloads))
    return runtimes.pop() if len(runtimes) == 1 else None


def _parse_runtime(workloads: Sequence[Workload], text: str) -> Runtime:
    runtime = Runtime(choose(text, Runtime, "runtime"))
    for workload in workloads:
        if runtime not in (Runtime.NONE, _runtime_of(workload)):
            runs = "only .pte files" if runtime is Runtime.EXECUTORCH else "no .pte file"
            raise InputError(
                f"{runtime} runs {runs}, so not {workload.name}; without `runtime`, each model has its own"
            )
    return runtime


def _read_constraints(walker: Walker, node: Node | None) -> list[Constraint]:
    constraints = []
    for mapping in walker.items(node):
        for metric, limits in walker.pairs(mapping, "constraints", metric_named).items():
            if not walker.items(limits):
                walker.fail(limits, f"{metric}: has no value")
            constraints += walker.values(limits, metric, partial(parse_constraint, metric))
    return constraints


def _read_weights(walker: Walker, node: Node | None) -> dict[str, float]:
    fields = walker.pairs(node, "weights", metric_named)
    return {metric: walker.value(fields, metric, parse_weight, 0.0) for metric in fields}


def _read_search(walker: Walker, node: Node | None) -> Search:
    fields = walker.fields(node, "search", SEARCH_KEYS)
    return Search(
        sampler=walker.value(fields, "sampler", _parse_sampler, Sampler.AUTO),
        trials=walker.value(fields, "trials", units.parse_count, None),
        variants=walker.value(fields, "variants", units.parse_count, None),
        time_s=walker.value(fields, "time", units.parse_seconds, None),
        seed=walker.value(fields, "seed", partial(units.parse_count, allow_zero=True), 0),
    )


def _parse_pick_for(text: str) -> PickFor:
    return PickFor(choose(text, PickFor, "aim"))


def _parse_sampler(text: str) -> Sampler:
    is_nsga2 = text.casefold().replace("-", "").replace("_", "") in ("nsgaii", "nsga2")
    return Sampler.NSGA2 if is_nsga2 else Sampler(choose(text, Sampler, "sampler"))


def _read_cpu(walker: Walker, node: Node | None) -> Cpu:
    fields = walker.fields(node, "cpu", CPU_KEYS)
    cycles = {}
    for operator, value in walker.pairs(fields.get("cycles"), "cycles", str).items():
        with walker.at(value, operator):
            cycles[operator] = units.parse_count(text_of(value).casefold().removesuffix("cycles"), allow_zero=True)
    return Cpu(
        clock_hz=walker.value(fields, "clock", units.parse_clock_hz, None),
        cycles=cycles,
        allow_fallback=walker.value(fields, "allow_fallback", parse_switch, True),
        keep_float_edges=walker.value(fields, "keep_float_edges", parse_switch, True),
    )


def _default_objectives(spec: Spec) -> tuple[str, ...]:
    """Latency, SRAM, and each other hardware resource that the space varies. Chips differ in all at once."""
    if spec.chips:
        return ("latency", "area")
    axes = variant_axes(spec)
    varied = [AXES[name].resource for name, values in axes.items() if len(values) > 1]
    for figures in by_memory(axes).values():
        rates = (figure for figure in ("bandwidth", "latency") if len(figures.get(figure, ())) > 1)
        varied += [f"{kind.memory_kind}_{figure}" for figure in rates for kind in figures["kind"]]
    first = {name: values[0] for name, values in axes.items()} | {"memory_mode": "Shared_Sram"}
    systems = [resources_of(variant_of(spec, first | {"system": system})) for system in axes["system"]]
    for resource in ("clock", "flash_bandwidth", "dram_bandwidth"):
        if len({system[resource] for system in systems if resource in system}) > 1:
            varied.append(resource)
    return tuple(dict.fromkeys(["latency", "sram", *filter(None, varied)]))
