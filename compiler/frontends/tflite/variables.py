"""Resource variables as variable tensors, which lie in the arena, where the NPU reads and writes them itself.

The runtime fills a variable tensor with its zero point before the first inference. That takes the place of the subgraph
that gives resource variables their first values.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping

from compiler.formats.tflite import model as tflite
from compiler.frontends.tflite.importer import import_tensor
from compiler.ir import operators as ops
from compiler.ir.graph import Graph, Node
from compiler.ir.primitives import Assemble, Place, Store
from compiler.ir.tensors import Tensor
from compiler.support.quick_classes import dataclass, replace

RESOURCE_KINDS = frozenset({"CALL_ONCE", "VAR_HANDLE", "READ_VARIABLE", "ASSIGN_VARIABLE"})
_TYPES = (tflite.TensorType.INT8, tflite.TensorType.INT16, tflite.TensorType.INT32)
_Name = tuple[str, str]  # of a resource variable: its container, and its name in that


@dataclass(frozen=True, slots=True)
class WithState:
    """Operators keep their numbers. Each variable takes the number of the first handle to it."""

    model: tflite.TfliteModel
    graph: Graph


def with_variable_tensors(model: tflite.TfliteModel, graph: Graph) -> WithState | None:
    """None unless that goes for all of them, and leaves nothing else to do at start-up."""
    first_values, names = _first_values(model), _handles(model.main)
    if not names or not first_values.keys() >= {*names.values()}:
        return None
    places = {name: handle for handle, name in reversed(names.items())}
    tensors = list(model.main.tensors)
    for name, place in places.items():
        tensors[place] = first_values[name]
    by_name = {name: import_tensor(tensors[place], place) for name, place in places.items()}
    variables = {handle: by_name[name] for handle, name in names.items()}
    if not all(_suits(node, variables) for node in graph.nodes) or variables.keys() & {*model.main.outputs}:
        return None
    main = replace(model.main, tensors=tuple(tensors))
    return WithState(replace(model, subgraphs=(main,)), replace(graph, nodes=_with_stores_last(graph, variables)))


def _handles(subgraph: tflite.Subgraph) -> dict[int, _Name]:
    options = ((each, each.option_values()) for each in subgraph.operators if each.name == "VAR_HANDLE")
    return {
        output: (values["container"], values["shared_name"]) for each, values in options for output in each.outputs[:1]
    }


def _first_values(model: tflite.TfliteModel) -> dict[_Name, tflite.Tensor]:
    """A variable tensor for each that the model's one other subgraph fills, if that is called first."""
    first = model.main.operators[0] if model.main.operators else None
    if len(model.subgraphs) != 2 or not first or first.name != "CALL_ONCE":
        return {}
    if first.option_values()["init_subgraph_index"] != 1 or any(each.subgraph for each in model.signatures):
        return {}
    start_up, found = model.subgraphs[1], {}
    names = _handles(start_up)
    for each in start_up.operators:
        if each.name != "VAR_HANDLE":
            assigns = each.name == "ASSIGN_VARIABLE" and len(each.inputs) == 2 and each.inputs[0] in names
            if not assigns or not (variable := _starting_as(start_up.tensors[each.inputs[1]], names[each.inputs[0]])):
                return {}
            found[names[each.inputs[0]]] = variable
    return found


def _starting_as(constant: tflite.Tensor, name: _Name) -> tflite.Tensor | None:
    """Only int8 starts at its zero point, and the other types at 0."""
    if constant.type not in _TYPES or not constant.size_bytes or len(constant.data or b"") < constant.size_bytes:
        return None
    values = constant.array()
    value = int(values.flat[0]) * (constant.type is tflite.TensorType.INT8)
    quantization = tflite.Quantization((1.0,), (value,))
    variable = tflite.Tensor(name[1], constant.shape, constant.type, quantization, is_variable=True)
    return variable if (values == value).all() else None


def _suits(node: Node[ops.Operator], variables: Mapping[int, Tensor]) -> bool:
    if node.kind not in ("READ_VARIABLE", "ASSIGN_VARIABLE"):
        return node.kind not in ("IF", "WHILE") and not any(t.index in variables for t in node.inputs + node.parameters)
    operands = node.inputs + node.outputs
    if len(operands) != 2 or len(node.outputs) != (node.kind == "READ_VARIABLE") or operands[0].index is None:
        return False
    variable = variables.get(operands[0].index)
    return variable is not None and (variable.dtype, variable.shape) == (operands[1].dtype, operands[1].shape)


def _with_stores_last(graph: Graph, variables: Mapping[int, Tensor]) -> tuple[Node[ops.Operator], ...]:
    """A read is then a view, of the variable or of what was last assigned to it."""
    assignments: dict[Tensor, Node[ops.Operator]] = {}
    nodes = []
    for node in graph.nodes:
        if node.kind not in RESOURCE_KINDS:
            nodes.append(node)
        elif node.inputs and node.input.index is not None:
            variable = variables[node.input.index]
            if node.kind == "ASSIGN_VARIABLE":
                assignments[variable] = node
            else:
                value = assignments[variable].inputs[1] if variable in assignments else variable
                nodes.append(replace(node, op=ops.Reshape(), inputs=(value,)))
    nodes += _stores(assignments, _views_of_state(nodes))
    vanished = {node.source for node in graph.nodes} - {node.source for node in nodes}
    return (*nodes, *(_nothing(graph.nodes[source], graph.outputs[0]) for source in sorted(vanished)))


def _views_of_state(nodes: list[Node[ops.Operator]]) -> set[Tensor]:
    """All that lowering might find to be one. A layer and a concatenation always write memory of their own."""
    views: set[Tensor] = set()
    for node in nodes:
        joins = isinstance(node.op, ops.Concat) and sum(tensor.elements > 0 for tensor in node.inputs) > 1
        writes = joins or isinstance(node.op, ops.Conv | ops.DepthwiseConv | ops.FullyConnected)
        if not writes and any(tensor.is_variable or tensor in views for tensor in node.inputs):
            views.update(node.outputs)
    return views


def _stores(assignments: Mapping[Tensor, Node[ops.Operator]], views: set[Tensor]) -> Iterator[Node[ops.Operator]]:
    """What may be a view of a variable is set aside before any is overwritten."""
    values = {variable: node.inputs[1] for variable, node in assignments.items()}
    for variable, node in assignments.items():
        if (value := values[variable]) in views:
            values[variable] = replace(value, name=f"{value.name}/new", index=None)
            whole = Assemble((Place((0,) * len(value.shape), (1,) * len(value.shape)),))
            yield replace(node, op=whole, inputs=(value,), outputs=(values[variable],))
    for variable, node in assignments.items():
        yield replace(node, op=Store(), inputs=(values[variable], variable))


def _nothing(node: Node[ops.Operator], known: Tensor) -> Node[ops.Operator]:
    """A view that nothing reads, so that the operator is still listed."""
    return replace(node, op=ops.Reshape(), inputs=(known,), outputs=(replace(known, index=None, data=None),))
