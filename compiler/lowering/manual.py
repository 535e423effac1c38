"""The manual of operators, written from the rules themselves. `python -m compiler.lowering.manual` renews the page."""

from __future__ import annotations

import inspect
import textwrap
from collections.abc import Callable, Iterator
from pathlib import Path

from compiler.lowering.lower import STAGES
from compiler.lowering.rule import Rule
from compiler.lowering.rules.catalogue import RULES
from compiler.lowering.selection import select_primitives
from compiler.npu.u55_u65.rules import limits as hardware

_WIDTH = 120

_INTRODUCTION = """\
# Operators

What runs on the NPU, within which limits, and how. It is the same for Ethos-U55 and U65. This page is generated from
the rules in `compiler/lowering/` by `python -m compiler.lowering.manual`.

A TensorFlow Lite operator that is not listed, or that breaks a limit, stays on the CPU, and reports give the limit and
the offending value. Axes, paddings, indices and the like must be constant. Results equal those of TFLite Micro's
reference kernels bit for bit, or LiteRT's where Micro has no kernel, except as listed under [Exactness](#exactness).
"""

_EXACTNESS = """\
## Exactness

| Operator | When | Difference from the reference |
|---|---|---|
| `LOGISTIC`, `TANH` | int16 input whose real value is beyond 174,762 either way, which takes a scale above 5.33 | \
The reference's 32-bit product wraps round, so it may give the opposite extreme: up to 32766 steps for `LOGISTIC` and \
65534 for `TANH`. The NPU gives the true function's value, with Vela's program too. |
| `ADD`, `SUB`, `MUL` | int32 whose result overflows | The reference's result is undefined. The NPU saturates. |
| `RSQRT`, `SQRT` | input below zero | The reference stops with an error. The table holds an end of the range. |
| `SOFTMAX` | 8 bits, with 512 or more classes level with the largest | The reference aborts. The NPU's sum holds 4095 \
such classes, and overflows beyond. |
| `NEG` | quantised | TFLite Micro has no kernel. LiteRT negates the stored integers, ignores the quantisation and \
wraps round at the lowest value. We negate the real value, and saturate. |
| `SQUARE`, `SIN`, `COS`, `FLOOR`, `CEIL`, `ROUND` | 8 bits | Neither has an int8 kernel. The table holds the real \
function, rounded. |
"""


def operator_manual() -> str:
    stages = (stage for stage in dict.fromkeys(STAGES) if stage is not select_primitives)
    sections = [
        _INTRODUCTION,
        "## Each operator\n",
        *("\n".join(_section(f"### {_code_list(rule)}", rule)) for rule in RULES if rule.names),
        "\n".join(_section("## Every NPU operation", hardware.RULES[0])),
        "\n".join(["## Across operators\n", *(_item(_reason(stage)) for stage in stages), ""]),
        _EXACTNESS,
    ]
    return "\n".join(sections)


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
    return " ".join((inspect.getdoc(rewrite) or "").split())


def _item(text: str) -> str:
    return textwrap.fill(text, _WIDTH, initial_indent="- ", subsequent_indent="  ", break_on_hyphens=False)


if __name__ == "__main__":
    Path("docs/operators.md").write_text(operator_manual(), encoding="utf-8")
