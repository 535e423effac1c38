"""The manual of operators, written from the rules themselves."""

from __future__ import annotations

import inspect
import textwrap
from collections.abc import Callable, Iterator, Mapping

from compiler.ir.primitives import Compute
from compiler.lowering.family import LoweringFamily
from compiler.lowering.lower import phases
from compiler.lowering.rule import Rule, unbound
from compiler.lowering.selection import select_primitives
from compiler.support.quick_classes import replace

_WIDTH = 120
_EVERY_OPERATION = "Every NPU operation"

_INTRODUCTION = """\
# Operators

What runs on the NPU, within which limits, and how. It describes the {npu_names}, and then
[where the {other_name} differs](#on-the-{anchor}). `compiler.lowering.manual` generates this page from the rules, and
`python -m compiler.pipeline.manual` renews it.

A TensorFlow Lite operator that is not listed, or that breaks a limit, stays on the CPU, and reports give the limit and
the offending value. Axes, paddings, indices and the like must be constant. Results equal those of TFLite Micro's
reference kernels bit for bit, or LiteRT's where Micro has no kernel, except as listed under [Exactness](#exactness).
"""

_EXACTNESS = """\
## Exactness

| Operator | When | Difference from the reference |
|---|---|---|
| `LOGISTIC`, `TANH` | int16 input whose real value is beyond 174,762 either way, which takes a scale above 5.33 | \
TFLite Micro's 32-bit product wraps round, so it may give the opposite extreme: up to 32766 steps for `LOGISTIC` and \
65534 for `TANH`. The NPU gives the true function's value, with Vela's program too. |
| `ADD`, `SUB`, `MUL` | int32 whose result overflows | TFLite Micro's result is undefined. A U55 or U65 saturates, \
and a U85 keeps the low 32 bits. |
| `SPACE_TO_BATCH_ND` | with padding | TFLite Micro pads with a value that it never sets. We pad with the zero point, \
as LiteRT does. |
| `RSQRT`, `SQRT` | input below zero | The reference stops with an error. The table holds an end of the range. |
| `DIV` | 8 bits, by zero | TFLite Micro's result is undefined, and LiteRT stops. The NPU saturates, and gives 0 \
for 0. |
| `QUANTIZE` | of an infinity or a NaN, in a table | The reference's result is undefined. We saturate, and take a NaN \
for 0, as an Arm core does. |
| `SOFTMAX` | 8 bits, with 512 or more classes level with the largest | The reference aborts. The NPU's sum holds 4095 \
such classes, and overflows beyond. |
| `GREATER` | int16, on a U85 | Some releases of TFLite Micro always give false. We give LiteRT's result. |
| `NEG` | quantised | TFLite Micro has no kernel. LiteRT negates the stored integers, ignores the quantisation and \
wraps round at the lowest value. We negate the real value, and saturate. |
| `SQUARE`, `SIN`, `COS`, `FLOOR`, `CEIL`, `ROUND` | 8 bits | Neither has an int8 kernel. The table holds the real \
function, rounded. |
"""


def manual_of(family: LoweringFamily, npu_names: str, other: LoweringFamily, other_name: str) -> str:
    across = (phase for phase in dict.fromkeys(map(unbound, phases(family))) if phase is not select_primitives)
    rules = _named_rules(family)
    sections = [
        _INTRODUCTION.format(npu_names=npu_names, other_name=other_name, anchor=other_name.lower()),
        "## Each operator\n",
        *("\n".join(_section(f"### {title}", rule)) for title, rule in rules.items()),
        "\n".join(_section(f"## {_EVERY_OPERATION}", family.rules[Compute])),
        "\n".join(["## Across operators\n", *(_item(_reason(phase)) for phase in across), ""]),
        f"## On the {other_name}\n",
        *_differences(
            rules | {_EVERY_OPERATION: family.rules[Compute]},
            _named_rules(other) | {_EVERY_OPERATION: other.rules[Compute]},
        ),
        _EXACTNESS,
    ]
    return "\n".join(sections)


def _named_rules(family: LoweringFamily) -> dict[str, Rule]:
    return {_code_list(rule): _continued(rule, family) for rule in family.rules.values() if rule.names}


def _differences(described: Mapping[str, Rule], rules: Mapping[str, Rule]) -> Iterator[str]:
    for title, rule in rules.items():
        if (base := described.get(title)) is None:
            yield "\n".join(_section(f"### {title}", rule))
            continue
        ways, base_ways = (list(map(_reason, each.rewrites)) for each in (rule, base))
        changes = {
            "Further ways:": [way for way in ways if way not in base_ways],
            "Ways that it does not take:": [_first_sentence(way) for way in base_ways if way not in ways],
            "Further limits:": [limit for limit in _limits(rule) if limit not in _limits(base)],
            "Limits that it does not have:": [limit for limit in _limits(base) if limit not in _limits(rule)],
        }
        lists = ["\n".join([f"{label}\n", *map(_item, items), ""]) for label, items in changes.items() if items]
        if lists:
            yield "\n".join([f"### {title}\n", *lists])


def _continued(rule: Rule, family: LoweringFamily) -> Rule:
    """Users need not know of the operator in between, so its rule takes the place of the rewrite that gives it."""
    if rule.becomes is None:
        return rule
    then = family.rules[rule.becomes]
    return replace(rule, rewrites=rule.rewrites[:-1] + then.rewrites, limits=rule.limits + then.limits)


def _code_list(rule: Rule) -> str:
    return ", ".join(f"`{name}`" for name in rule.names)


def _section(heading: str, rule: Rule) -> Iterator[str]:
    yield f"{heading}\n"
    if rule.rewrites:
        yield "How, by the first that applies:\n" if len(rule.rewrites) > 1 else "How:\n"
        yield from (_item(_reason(rewrite)) for rewrite in rule.rewrites)
        yield ""
    yield "Limits:\n"
    yield from map(_item, _limits(rule))
    yield ""


def _first_sentence(text: str) -> str:
    return f"{text.split('. ')[0].rstrip('.')}."


def _limits(rule: Rule) -> list[str]:
    return [f"{_capitalised(limit.text)}." for limit in rule.limits + rule.final_limits]


def _capitalised(text: str) -> str:
    """A type's name keeps its spelling."""
    return text if text.split()[0][-1].isdigit() else text[0].upper() + text[1:]


def _reason(rewrite: Callable[..., object]) -> str:
    return " ".join((inspect.getdoc(unbound(rewrite)) or "").split())


def _item(text: str) -> str:
    return textwrap.fill(text, _WIDTH, initial_indent="- ", subsequent_indent="  ", break_on_hyphens=False)
