"""Each of the ordinary files that users hand in compiles, or is refused with its cause and the cure."""

from collections import Counter

import pytest

from compiler.formats.tflite.reader import read_tflite
from compiler.pipeline.model import load_model
from compiler.support.errors import InputError
from tests.support.accelerators import U55
from tests.support.exact import assert_bit_exact, assert_exact_but_for_custom_operators
from tests.support.packages import operator_names, smallest_compilation
from tests.support.shared import shared_model, shared_path

NOT_QUANTISED = "not quantised.*full integer quantisation"
REFUSED = {
    "edgetpu_compiled_mobilenet_v1": "already compiled for an Edge TPU.*file that went into",
    "vela_compiled_person_detect": "already compiled for an Ethos-U.*file that went into",
    "float16_weights_ssd_mobilenet_v3": NOT_QUANTISED,
    "float32_resnet8": NOT_QUANTISED,
    "hybrid_kws_dscnn": NOT_QUANTISED,
    "git_lfs_pointer": "Git LFS pointer.*git lfs pull",
}
# The operators of the package.
COMPILED = {
    "float_io_ad01": {"QUANTIZE": 1, "ethos-u": 1, "DEQUANTIZE": 1},
    "metadata_zip_mobilenet_v1_025_224": {"ethos-u": 1},
    "resource_variables_okay_nabu": {
        "CALL_ONCE": 1,
        "VAR_HANDLE": 6,
        "READ_VARIABLE": 6,
        "ethos-u": 1,
        "ASSIGN_VARIABLE": 6,
    },
    "custom_postprocess_ssd_mobilenet_v2": {"ethos-u": 1, "DEQUANTIZE": 2, "TFLite_Detection_PostProcess": 1},
}
UNROLLED_LSTM = "unrolled_lstm_shape_ops_kws"
FRONT_END = "signal_custom_ops_audio_preprocessor"


def awkward(name):
    return shared_model(f"awkward/{name}").read_bytes()


def test_every_file_is_covered():
    assert {path.stem for path in shared_path("models/awkward").glob("*.tflite")} == {
        *REFUSED,
        *COMPILED,
        UNROLLED_LSTM,
        FRONT_END,
    }


@pytest.mark.parametrize("name", REFUSED)
def test_it_is_refused_with_cause_and_cure(name):
    with pytest.raises(InputError, match=f"^{name}.tflite: .*{REFUSED[name]}"):
        load_model(awkward(name), f"{name}.tflite")


@pytest.mark.parametrize("name", COMPILED)
def test_it_compiles_and_is_exact(name):
    compiled = smallest_compilation(awkward(name)).export(0)
    assert Counter(operator_names(read_tflite(compiled))) == COMPILED[name]
    check = assert_exact_but_for_custom_operators if name.startswith("custom_") else assert_bit_exact
    check(compiled, awkward(name))


def test_shape_operators_leave_nothing_but_the_float_edges_on_the_cpu():
    """Compiling and simulating its 890 operators is too slow for this suite."""
    operators = load_model(awkward(UNROLLED_LSTM), UNROLLED_LSTM).operators(U55)
    assert [operator.kind for operator in operators if operator.cpu_reason] == ["QUANTIZE", "DEQUANTIZE"]


def test_custom_operators_stay_on_the_cpu_with_a_reason():
    data = awkward(FRONT_END)
    compiled = smallest_compilation(data).export(0)
    assert_exact_but_for_custom_operators(compiled, data)
    source = read_tflite(data)
    custom = [name for name in operator_names(source) if name.startswith("Signal")]
    assert sorted(name for name in operator_names(read_tflite(compiled)) if name.startswith("Signal")) == sorted(custom)
    reported = load_model(data, FRONT_END).operators(U55)
    assert all(each.cpu_reason for each in reported if source.main.operators[each.index].is_custom)
