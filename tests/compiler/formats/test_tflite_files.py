"""The reader and the writer, judged by LiteRT's own generated bindings."""

from dataclasses import replace

import flatbuffers
import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema

from compiler.formats.tflite.builder import ModelBuilder
from compiler.formats.tflite.builtins import BUILTIN_NAMES
from compiler.formats.tflite.model import Signature, Tensor, TensorType
from compiler.formats.tflite.option_schemas import SCHEMA_OF_KIND, SCHEMA_OF_OPERATOR
from compiler.formats.tflite.options import make_options
from compiler.formats.tflite.reader import read_tflite
from compiler.formats.tflite.writer import write_tflite
from compiler.support.errors import InputError
from tests.support.shared import shared_model


def names_of(enumeration):
    return {number: name for name, number in vars(enumeration).items() if not name.startswith("_")}


def plain(value):
    """Generated objects as comparable values, in which absent and empty are the same."""
    if isinstance(value, np.ndarray):
        value = value.tolist() if value.size < 100 else value.tobytes()
    if isinstance(value, list | tuple):
        return [plain(item) for item in value] or None
    if hasattr(value, "Pack"):
        return {name: content for name, item in vars(value).items() if (content := plain(item))} or None
    return value or None


def as_litert_sees_it(data):
    """With buffers and operator codes put in place of their indices, which the writer is free to change."""
    model = schema.ModelT.InitFromPackedBuf(data)
    for holder in [*(model.metadata or ()), *(tensor for graph in model.subgraphs for tensor in graph.tensors)]:
        holder.buffer = model.buffers[holder.buffer].data
    for operator in (operator for graph in model.subgraphs for operator in graph.operators):
        code = model.operatorCodes[operator.opcodeIndex]
        operator.opcodeIndex = [max(code.builtinCode, code.deprecatedBuiltinCode), code.version, code.customCode]
    return plain([model.subgraphs, model.metadata, model.signatureDefs, model.description])


def packed(model):
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), b"TFL3")
    return bytes(builder.Output())


def one_operator(name="ABS", **options):
    model = ModelBuilder()
    return model.to_model(model.operator(name, [model.input((1, 4)), np.ones(4, np.int8)], **options))


def generated_model():
    return schema.ModelT.InitFromPackedBuf(write_tflite(one_operator()))


@pytest.mark.parametrize(
    "name",
    [
        "person_detect_int8",
        "mobilenet_v1_025_128_uint8",
        "keyword_scrambled_svdf_int8",
        "nnse_lstm_int16x8",
        "awkward/resource_variables_okay_nabu",
        "awkward/signal_custom_ops_audio_preprocessor",
        "awkward/metadata_zip_mobilenet_v1_025_224",
        "awkward/vela_compiled_person_detect",
    ],
)
def test_a_real_model_survives_reading_and_writing(name):
    original = shared_model(name).read_bytes()
    model = read_tflite(original)
    written = write_tflite(model)
    assert as_litert_sees_it(written) == as_litert_sees_it(original)
    assert read_tflite(written) == model


def test_the_comparison_sees_a_changed_option():
    low, high = (write_tflite(one_operator("SOFTMAX", beta=beta)) for beta in (1.0, 2.0))
    assert as_litert_sees_it(low) != as_litert_sees_it(high)


def test_names_and_numbers_are_those_of_the_schema():
    assert dict(enumerate(BUILTIN_NAMES)).items() <= names_of(schema.BuiltinOperator).items()
    assert {member.value: member.name for member in TensorType}.items() <= names_of(schema.TensorType).items()
    assert SCHEMA_OF_OPERATOR.keys() <= set(BUILTIN_NAMES)


@pytest.mark.parametrize("name", SCHEMA_OF_OPERATOR)
def test_every_option_is_where_litert_looks_for_it(name):
    samples = {"?": True, "f": 1.5, "s": "text", "b": 1, "B": 200}
    values = {}
    for field, option in SCHEMA_OF_OPERATOR[name].fields.items():
        value = 0 if field.endswith("subgraph_index") else samples.get(option.code, 70000 + option.slot)
        values[field] = (value, value, value) if option.is_vector and option.code != "s" else value
    data = write_tflite(one_operator(name, **values))
    assert read_tflite(data).main.operators[0].option_values() == values

    theirs = schema.ModelT.InitFromPackedBuf(data).subgraphs[0].operators[0].builtinOptions
    ours = {field.replace("_", ""): value.encode() if value == "text" else value for field, value in values.items()}
    defaults = {
        field.replace("_", ""): value for field, value in one_operator(name).main.operators[0].option_values().items()
    }
    for field, value in vars(theirs).items():
        assert plain(value) == plain(ours[field.lower()])
        assert plain(getattr(type(theirs)(), field)) == plain(defaults[field.lower()])


def test_options_of_the_wrong_kind_count_as_none():
    operator = replace(one_operator("ADD").main.operators[0], options=make_options("SOFTMAX", beta=1.0))
    assert operator.option_values() == {"fused_activation_function": 0, "pot_scale_int16": True}


def test_options_that_we_have_no_schema_for_survive_with_their_vectors():
    model = generated_model()
    options = schema.StablehloConvolutionOptionsT()
    options.windowStrides, options.windowReversal, options.precisionConfig = [1 << 40, 2, 3], [True, False], [1, 2]
    options.inputBatchDimension, options.featureGroupCount = 16, -5
    operator = model.subgraphs[0].operators[0]
    operator.builtinOptions2Type, operator.builtinOptions2 = schema.BuiltinOptions2.StablehloConvolutionOptions, options
    model.operatorCodes[0].builtinCode = 4000
    read = read_tflite(packed(model))
    assert read.main.operators[0].name == "BUILTIN_4000"
    assert as_litert_sees_it(write_tflite(read)) == as_litert_sees_it(packed(model))


def test_a_field_that_is_newer_than_our_schema_survives(monkeypatch):
    original = write_tflite(one_operator("FULLY_CONNECTED", keep_num_dims=True, quant_spec=[1, 2, 3]))
    monkeypatch.delitem(SCHEMA_OF_KIND[SCHEMA_OF_OPERATOR["FULLY_CONNECTED"].kind].fields, "quant_spec")
    assert as_litert_sees_it(write_tflite(read_tflite(original))) == as_litert_sees_it(original)


def test_buffers_are_aligned_in_the_file_and_stored_once():
    model = ModelBuilder()
    contents = [bytes([200 + size]) * size for size in range(5, 30, 3)]
    data = model.to_bytes(*(model.constant(np.frombuffer(content, np.uint8)) for content in contents * 2))
    assert [(data.index(content) % 16, data.count(content)) for content in contents] == [(0, 1)] * len(contents)


def test_a_buffer_may_follow_the_flatbuffer():
    model = generated_model()
    model.buffers[1].data, model.buffers[1].offset, model.buffers[1].size = None, 4096, 4
    assert read_tflite(packed(model).ljust(4096, b"\0") + b"abcd").main.tensors[2].data == b"abcd"


def test_four_bit_weights_are_widened():
    assert Tensor("w", (3,), TensorType.INT4, data=bytes([0x7F, 0x08])).array().tolist() == [-1, 7, -8]


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "empty"),
        (b"\x1c\0\0", "truncated"),
        (b"version https://git-lfs.github.com/spec/v1\noid sha256:00\n", "Git LFS pointer.*git lfs pull"),
        (b"PK\x03\x04" + bytes(40), "not a TensorFlow Lite model.*zip"),
        (b"\n<!DOCTYPE html><html>", "web page"),
        (write_tflite(one_operator())[:-40], "truncated"),
    ],
)
def test_what_is_no_model_is_named(data, cause):
    with pytest.raises(InputError, match=f"^m.tflite: .*{cause}"):
        read_tflite(data, "m.tflite")


@pytest.mark.parametrize(
    ("part", "field", "value", "cause"),
    [
        ("model", "version", 2, "schema version 2"),
        ("model", "subgraphs", [], "no subgraph"),
        ("graph", "outputs", [9], "tensor 9"),
        ("operator", "inputs", [-2], "tensor -2"),
        ("operator", "outputs", [-1], "tensor -1"),
        ("operator", "opcodeIndex", 1, "operator code 1"),
        ("tensor", "buffer", 7, "buffer 7"),
        ("tensor", "shape", [5], "needs 5 bytes"),
        ("tensor", "shape", [-1, 4], "fixed shapes"),
        ("tensor", "shape", [1 << 30, 1 << 30], "no runtime can hold"),
        ("tensor", "type", 99, "unknown type 99"),
        ("tensor", "sparsity", schema.SparsityParametersT(), "sparse"),
    ],
)
def test_an_inconsistent_model_is_refused(part, field, value, cause):
    model = generated_model()
    graph = model.subgraphs[0]
    parts = {"model": model, "graph": graph, "operator": graph.operators[0], "tensor": graph.tensors[2]}
    setattr(parts[part], field, value)
    with pytest.raises(InputError, match=cause):
        read_tflite(packed(model))


def test_references_to_subgraphs_are_checked():
    with pytest.raises(InputError, match="subgraph 3"):
        read_tflite(write_tflite(one_operator("CALL_ONCE", init_subgraph_index=3)))
    with pytest.raises(InputError, match="subgraph 2"):
        read_tflite(write_tflite(replace(one_operator(), signatures=(Signature("main", 2, (), ()),))))


def test_a_small_file_cannot_ask_for_much_memory():
    model = generated_model()
    model.buffers = [schema.BufferT() for _ in range(1000)]
    for buffer in model.buffers:
        buffer.offset, buffer.size = 8, 100_000
    with pytest.raises(InputError, match="over and over"):
        read_tflite(packed(model) + bytes(100_000))
