"""The manual of operators, written from the rules themselves."""

from __future__ import annotations

import inspect
import textwrap
from collections.abc import Callable, Iterator
from dataclasses import replace

from compiler.ir.primitives import Compute
from compiler.lowering.family import LoweringFamily
from compiler.lowering.lower import phases
from compiler.lowering.rule import Rule, unbound
from compiler.lowering.selection import select_primitives

_WIDTH = 120

_INTRODUCTION = """\
# Operators

What runs on the NPU, within which limits, and how. It is the same for {npu_names}. `compiler.lowering.manual`
generates this page from the rules, and `python -m compiler.pipeline.manual` renews it.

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
| `ADD`, `SUB`, `MUL` | int32 whose result overflows | TFLite Micro's result is undefined. The NPU saturates. |
| `RSQRT`, `SQRT` | input below zero | The reference stops with an error. The table holds an end of the range. |
| `SOFTMAX` | 8 bits, with 512 or more classes level with the largest | The reference aborts. The NPU's sum holds 4095 \
such classes, and overflows beyond. |
| `NEG` | quantised | TFLite Micro has no kernel. LiteRT negates the stored integers, ignores the quantisation and \
wraps round at the lowest value. We negate the real value, and saturate. |
| `SQUARE`, `SIN`, `COS`, `FLOOR`, `CEIL`, `ROUND` | 8 bits | Neither has an int8 kernel. The table holds the real \
function, rounded. |
"""


def manual_of(family: LoweringFamily, npu_names: str) -> str:
    across = (phase for phase in dict.fromkeys(map(unbound, phases(family))) if phase is not select_primitives)
    named = dict.fromkeys(rule for rule in family.rules.values() if rule.names)
    sections = [
        _INTRODUCTION.format(npu_names=npu_names),
        "## Each operator\n",
        *("\n".join(_section(f"### {_code_list(rule)}", _continued(rule, family))) for rule in named),
        "\n".join(_section("## Every NPU operation", family.rules[Compute])),
        "\n".join(["## Across operators\n", *(_item(_reason(phase)) for phase in across), ""]),
        _EXACTNESS,
    ]
    return "\n".join(sections)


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
    yield from (_item(f"{_capitalised(limit.text)}.") for limit in rule.limits + rule.final_limits)
    yield ""


def _capitalised(text: str) -> str:
    """A type's name keeps its spelling."""
    return text if text.split()[0][-1].isdigit() else text[0].upper() + text[1:]


def _reason(rewrite: Callable[..., object]) -> str:
    return " ".join((inspect.getdoc(unbound(rewrite)) or "").split())


def _item(text: str) -> str:
    return textwrap.fill(text, _WIDTH, initial_indent="- ", subsequent_indent="  ", break_on_hyphens=False)
