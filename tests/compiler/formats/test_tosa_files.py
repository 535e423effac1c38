from collections import Counter

import pytest

from compiler.formats.tosa.model import RoundingMode, TosaType
from compiler.formats.tosa.reader import is_tosa, read_tosa
from compiler.support.errors import InputError
from tests.support.shared import shared_model, shared_path
from tests.support.tosa import TosaBuilder


def identity(version=(1, 0)):
    graph = TosaBuilder()
    return graph.to_bytes(graph.operator("IDENTITY", [graph.input((2, 3))]), version=version)


def test_a_converted_model_is_read():
    data = shared_path("models/tosa/kws_dscnn_int8_logits.tosa").read_bytes()
    model = read_tosa(data)
    counts = Counter(operator.name for operator in model.operators)
    assert (counts["CONV2D"], counts["DEPTHWISE_CONV2D"], counts["RESCALE"], counts["AVG_POOL2D"]) == (6, 4, 10, 1)
    assert [(t.shape, t.type) for t in model.inputs + model.outputs] == [
        ((1, 49, 10, 1), TosaType.INT8),
        ((1, 12), TosaType.INT8),
    ]
    first = next(operator for operator in model.operators if operator.name == "CONV2D")
    assert first.attributes == {"pad": (4, 5, 1, 1), "stride": (2, 2), "dilation": (1, 1)}
    assert is_tosa(data)
    assert not is_tosa(shared_model("kws_dscnn_int8").read_bytes())


@pytest.mark.parametrize(
    ("type_name", "values"),
    [
        ("BOOL", [1, 0, 1]),
        ("INT4", [-7, 7, -1]),
        ("INT8", [-128, 127]),
        ("INT16", [-32768, 300]),
        ("INT32", [-(2**31), 70000]),
        ("INT48", [-(2**47), -5, 2**40 + 1]),
    ],
)
def test_constants_of_every_width(type_name, values):
    graph = TosaBuilder()
    (constant,) = read_tosa(graph.to_bytes(graph.constant(values, type_name))).outputs
    assert (constant.type.name, constant.values.tolist()) == (type_name, values)


def test_attributes_and_shape_operands():
    graph = TosaBuilder()
    scaled = graph.rescale(graph.input((2, 3)), "INT16", [1, 2, 3], [4, 5, 6], unsigned=(True, False))
    *_, rescale, reshape = read_tosa(graph.to_bytes(graph.reshape(scaled, 6, 1))).operators
    assert rescale.attributes == {
        "scale32": True,
        "rounding_mode": RoundingMode.DOUBLE_ROUND,
        "per_channel": True,
        "input_unsigned": True,
        "output_unsigned": False,
    }
    assert reshape.inputs[1].values.tolist() == [6, 1]


def test_operators_come_out_in_working_order():
    graph = TosaBuilder()
    output = graph.operator("CLZ", [graph.operator("ABS", [graph.input((4,), "INT32")])])
    graph.operators.reverse()
    assert [operator.name for operator in read_tosa(graph.to_bytes(output)).operators] == ["ABS", "CLZ"]


def test_a_cycle_is_refused():
    graph = TosaBuilder()
    output = graph.operator("ABS", [graph.input((4,), "INT32")])
    graph.operators[0][1][0] = output.index
    with pytest.raises(InputError, match="nothing writes"):
        read_tosa(graph.to_bytes(output))


def test_another_version_is_refused_by_name():
    assert len(read_tosa(identity()).operators) == 1
    with pytest.raises(InputError, match=r"^m.tosa: this is TOSA 1\.1\.0.*convert the model to TOSA 1\.0"):
        read_tosa(identity((1, 1)), "m.tosa")
