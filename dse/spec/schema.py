"""A JSON Schema of the spec, for completion and checks in editors. The reader is more lenient about spelling."""

from __future__ import annotations

import json
from collections.abc import Iterable
from typing import Any

from compiler.schedule.options import Allocator
from compiler.target.catalogue import read_catalogue
from compiler.target.named_memory import DeviceKind
from compiler.target.vela_ini.settings import Part
from dse.spec.application import HEADROOM_KEYS
from dse.spec.axes import ACCELERATOR_NAMES, AXES, AXIS_ALIASES, SWITCHES, Axis
from dse.spec.chips.chip import ALL_CHIPS
from dse.spec.chips.reader import CHIP_KEYS, REQUIRED_KEYS, shipping_chips
from dse.spec.memories import FIGURES
from dse.spec.metrics import METRICS
from dse.spec.reader import MAX_STEPS
from dse.spec.sweep import ZOO_PREFIX, PickFor, Runtime, Sampler, Strategy
from dse.spec.technology import COEFFICIENTS
from dse.spec.zoo_parameters import ZOO_PARAMETERS
from dse.zoo.catalogue import ZOO

_Schema = dict[str, Any]
_QUANTITY: _Schema = {"type": ["string", "number"]}
_TEXT: _Schema = {"type": "string"}
_SWITCH: _Schema = {"type": "boolean"}
_NUMBER: _Schema = {"type": "number", "minimum": 0}
_COUNT: _Schema = {"type": "integer", "minimum": 1}


def schema_text() -> str:
    technology = _mapping(name=_TEXT, **dict.fromkeys(COEFFICIENTS, _NUMBER))
    chain = _mapping(
        name=_TEXT,
        path=_said(_one_or_more(_TEXT), "Workloads, each of which comes `after` the one before."),
        deadline=_said(_TEXT, "From the first one's request to the last one's end."),
    )
    headroom = _mapping(**dict.fromkeys(HEADROOM_KEYS, _said(_QUANTITY, "Such as 20%.")))
    chip = _mapping(**{key: {"type": "object"} if key == "memories" else _QUANTITY for key in CHIP_KEYS})
    chips = {"type": "object", "additionalProperties": chip | {"required": list(REQUIRED_KEYS)}}
    schema = _mapping(
        name=_said(_TEXT, "Results go to results/NAME. Default: this file's stem."),
        workloads=_said(_one_or_more(_workload()), "The models, which share one NPU and one SRAM."),
        chains=_said(_one_or_more(chain), "Deadlines that span several workloads."),
        headroom=_said({"anyOf": [_QUANTITY, headroom]}, "Growth that the requirements allow. Default: 20% of time."),
        pick_for=_said({"enum": list(PickFor)}, "What decides where workloads compete for SRAM."),
        config=_said(_one_or_more(_TEXT), "More vela.ini files."),
        chips=_said(_one_or_more({"anyOf": [_TEXT, chips]}), "Chips of your own, or files of them."),
        sram_reserve=_said(_QUANTITY, "SRAM kept for the application: its stack and its buffers."),
        together=_said(_SWITCH, "If false, each workload has the whole chip to itself."),
        runtime=_said({"enum": list(Runtime)}, "Whose own bytes count in the budgets. Default: by the format."),
        memories=_said(_memories(), "Named memories behind the second port, in place of the system's one."),
        space=_mapping(**{name: _axis(AXES[AXIS_ALIASES.get(name, name)]) for name in (*AXES, *AXIS_ALIASES)}),
        objectives=_said(_one_or_more({"enum": list(METRICS)}), "What the Pareto front trades."),
        constraints=_mapping(**{name: _said(_one_or_more(_QUANTITY), each.meaning) for name, each in METRICS.items()}),
        weights=_said(_mapping(**dict.fromkeys(METRICS, _NUMBER)), "What `size` minimises. Default: area."),
        technology=_said({"anyOf": [_TEXT, technology]}, "Coefficients of area and energy, or a file of them."),
        search=_mapping(
            sampler={"enum": list(Sampler)},
            trials=_said(_COUNT, "The most distinct designs to propose."),
            variants=_said(_COUNT, "The most hardware variants to compile."),
            time=_said(_TEXT, "The longest time to search, such as 10 min."),
            seed={"type": "integer", "minimum": 0},
        ),
        cpu=_mapping(
            clock=_said(_QUANTITY, "Default: the NPU's."),
            cycles=_said({"type": "object", "additionalProperties": _QUANTITY}, "By an operator's kind or name."),
            allow_fallback=_said(_SWITCH, "If false, any operator on the CPU fails the run."),
            keep_float_edges=_said(_SWITCH, "If false, float conversions at a model's edges are left out."),
        ),
        steps=_said({"type": "integer", "minimum": 2, "maximum": MAX_STEPS}, "The most steps in a staircase."),
        compile_timeout=_said(_TEXT, "The longest time for one staircase."),
    )
    head = {"$schema": "http://json-schema.org/draft-07/schema#", "title": "An ethosu-dse sweep"}
    ends = dict.fromkeys(("from", "to", "step"), _QUANTITY)
    spread = _mapping(**ends, count=_COUNT, scale={"enum": ["linear", "log"]}) | {"required": ["from", "to"]}
    definitions = {"quantities": _one_or_more({"anyOf": [_QUANTITY, spread]})}
    return json.dumps({**head, **schema, "required": ["workloads"], "definitions": definitions}, indent=1) + "\n"


def _mapping(**properties: _Schema) -> _Schema:
    return {"type": "object", "additionalProperties": False, "properties": properties}


def _said(schema: _Schema, description: str) -> _Schema:
    return {"description": description, **schema}


def _one_or_more(schema: _Schema) -> _Schema:
    return {"anyOf": [schema, {"type": "array", "items": schema}]}


def _suggesting(names: Iterable[str]) -> _Schema:
    return {**_TEXT, "examples": list(names)}


def _workload() -> _Schema:
    model = _said(_suggesting(ZOO_PREFIX + name for name in ZOO), "A path, a glob or zoo:NAME.")
    described = _mapping(
        model=model,
        zoo={"enum": list(ZOO)},
        name=_TEXT,
        rate=_said(_QUANTITY, "Inferences a second, such as 5 Hz."),
        deadline=_said(_TEXT, "Such as 20 ms."),
        preserve_inputs=_said(_SWITCH, "If true, an inference never overwrites its input."),
        after=_said(_TEXT, "The workload whose end asks for this one, in place of a rate."),
        probability=_said(_QUANTITY, "The share of those ends that do, such as 2%."),
        interruptible=_said(_SWITCH, "If true, it is cut into pieces, between which more urgent workloads run."),
        weights_in=_said(_one_or_more(_TEXT), "The named memories for its constants. Default: chosen."),
        **dict.fromkeys(ZOO_PARAMETERS, _said({"$ref": "#/definitions/quantities"}, "For zoo models."))
        | {"sparse_2_4": _said(_one_or_more(_SWITCH), "For zoo models: two of each four weights are zero.")},
    )
    return {"anyOf": [model, described]}


def _memories() -> _Schema:
    kind = {"enum": list(DeviceKind)}
    figures = {
        name: _said(_one_or_more(kind) if name == "kind" else {"$ref": "#/definitions/quantities"}, figure.meaning)
        for name, figure in FIGURES.items()
    }
    return {"type": "object", "additionalProperties": {"anyOf": [kind, _mapping(**figures)]}}


def _axis(axis: Axis) -> _Schema:
    catalogue = read_catalogue()
    vela = {"anyOf": [_one_or_more(_TEXT), _mapping(path=_TEXT, flags=_said(_one_or_more(_TEXT), "Vela's own."))]}
    named: dict[str, _Schema] = {
        "compiler": {"anyOf": [{"enum": ["native", "vela"]}, {"type": "object", "additionalProperties": vela}]},
        "accelerator": _suggesting(ACCELERATOR_NAMES),
        "chip": _suggesting([ALL_CHIPS, *shipping_chips()]),
        "system": _suggesting(catalogue.names(Part.SYSTEM)),
        "memory_mode": _suggesting(catalogue.names(Part.MODE)),
        "strategy": _suggesting(Strategy),
        "allocator": _suggesting(Allocator),
        **dict.fromkeys((*SWITCHES, "resident_weights"), _SWITCH),
    }
    value = {"$ref": "#/definitions/quantities"} if axis.takes_ranges else _one_or_more(named.get(axis.name, _QUANTITY))
    return _said(value, axis.meaning)
