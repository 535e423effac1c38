"""Which subgraphs call which, and how often each runs in one inference."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple, TypeVar

from compiler.formats.tflite.compiled import arena_plan, arena_plan_metadata, is_npu_operator
from compiler.formats.tflite.model import Operator, Subgraph, TensorType, TfliteModel
from compiler.support.quick_classes import replace

MOST_RUNS = 10_000

_T = TypeVar("_T")
_CALLERS = ("IF", "WHILE", "CALL_ONCE")
_COUNTING: Mapping[str, Callable[..., int]] = {
    "ADD": lambda left, right: left + right,
    "SUB": lambda left, right: left - right,
    "LESS": lambda left, right: left < right,
    "LESS_EQUAL": lambda left, right: left <= right,
    "GREATER": lambda left, right: left > right,
    "GREATER_EQUAL": lambda left, right: left >= right,
    "NOT_EQUAL": lambda left, right: left != right,
    "LOGICAL_AND": lambda left, right: left and right,
    "RESHAPE": lambda value, *_: value,
}
_COUNTERS = (TensorType.INT32, TensorType.INT64, TensorType.BOOL)


class Runs(NamedTuple):
    of_subgraph: tuple[int, ...]  # each entry point and branch runs once, as does a loop of unknown length
    turns: dict[tuple[int, int], int]  # of each loop that the file fixes, by its subgraph and its index there


def callees(model: TfliteModel, operator: Operator) -> list[int]:
    """A loop's condition comes before its body."""
    numbers = operator.option_values().values() if operator.name in _CALLERS else ()
    return [number for number in numbers if 0 < number < len(model.subgraphs)]


def call_order(model: TfliteModel) -> list[int]:
    """Each subgraph after all that call it, unless they call each other."""
    finished: list[int] = []
    seen: set[int] = set()
    stack = [(number, False) for number in range(len(model.subgraphs))]
    while stack:
        number, is_done = stack.pop()
        if is_done:
            finished.append(number)
        elif number not in seen:
            seen.add(number)
            stack.append((number, True))
            stack += [(each, False) for call in model.subgraphs[number].operators for each in callees(model, call)]
    return finished[::-1]


def entry_points(model: TfliteModel) -> list[int]:
    """The subgraphs that none calls: the main one, and further signatures."""
    called = {number for graph in model.subgraphs for each in graph.operators for number in callees(model, each)}
    return [number for number in range(len(model.subgraphs)) if number not in called]


def runs_of(model: TfliteModel) -> Runs:
    runs, turns = dict.fromkeys(entry_points(model), 1), {}
    for number in call_order(model):
        graph, own = model.subgraphs[number], runs.get(number, 1)
        for index, operator in enumerate(graph.operators):
            called = callees(model, operator)
            counts = [1] * len(called)
            if operator.name == "WHILE" and len(called) == 2:
                start = [_constant(graph, tensor) for tensor in operator.inputs]
                count = _turns(model.subgraphs[called[0]], model.subgraphs[called[1]], start)
                if count is not None and own * count <= MOST_RUNS:
                    turns[number, index], counts = count, [count + 1, count]
            for callee, count in zip(called, counts, strict=True):
                runs[callee] = min(runs.get(callee, 0) + own * count, 2 * MOST_RUNS)
    return Runs(tuple(runs.get(number, 1) for number in range(len(model.subgraphs))), turns)


def once_per_run(model: TfliteModel, per_operator: Sequence[_T]) -> list[_T]:
    """Given an entry for each `ethos-u` operator, one for each time that it runs."""
    runs = runs_of(model).of_subgraph if len(model.subgraphs) > 1 else (1,)
    counts = [runs[at] for at, graph in enumerate(model.subgraphs) for each in graph.operators if is_npu_operator(each)]
    return [entry for entry, count in zip(per_operator, counts, strict=True) for _ in range(count)]


def is_counter(graph: Subgraph, index: int) -> bool:
    tensor = graph.tensors[index]
    return tensor.type in _COUNTERS and 8 * tensor.size_bytes == tensor.type.bits


def with_main(model: TfliteModel, entry_point: int) -> TfliteModel:
    """That subgraph changes places with the main one. Of the metadata, only the arena plan still holds."""
    order = [{0: entry_point, entry_point: 0}.get(number, number) for number in range(len(model.subgraphs))]
    plan = arena_plan(model)
    metadata = (arena_plan_metadata([plan[number] for number in order]),) if plan else ()
    return replace(model, subgraphs=tuple(model.subgraphs[n] for n in order), metadata=metadata, signatures=())


def _turns(condition: Subgraph, body: Subgraph, values: Sequence[int | None]) -> int | None:
    """Runs the loop on its counters alone. None if its end depends on anything else."""
    for turn in range(MOST_RUNS + 1):
        goes_on = _counted(condition, values)
        if len(goes_on) != 1 or goes_on[0] is None:
            return None
        if not goes_on[0]:
            return turn
        values = _counted(body, values)
    return None


def _counted(graph: Subgraph, inputs: Sequence[int | None]) -> list[int | None]:
    known = dict(zip(graph.inputs, inputs, strict=False))

    def value(index: int) -> int | None:
        return known[index] if index in known else _constant(graph, index)

    for operator in graph.operators:
        if len(operator.inputs) == 2 and operator.name in _COUNTING and operator.outputs:
            operands = [value(index) for index in operator.inputs[: 1 if operator.name == "RESHAPE" else 2]]
            if None not in operands and is_counter(graph, operator.outputs[0]):
                known[operator.outputs[0]] = _COUNTING[operator.name](*operands)
    return [value(index) for index in graph.outputs]


def _constant(graph: Subgraph, index: int) -> int | None:
    tensor = graph.tensors[index]
    is_fixed = is_counter(graph, index) and len(tensor.data or b"") >= tensor.size_bytes and not tensor.is_variable
    return int(tensor.array().item()) if is_fixed else None
