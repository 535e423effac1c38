import pytest

from compiler.pipeline.replay import command_streams, replay_compiled, sources_from_debug_database
from compiler.support.errors import InputError
from tests.support.shared import shared_model
from tests.support.timing import hardware
from tests.support.vela import vela_run

CORES = pytest.mark.parametrize("core", [(), ("--debug-force-legacy-core",)], ids=["c++", "python"])


def compiled_and_database(name, *flags):
    run = vela_run(shared_model(name), "ethos-u55-128", "--enable-debug-db", *flags)
    return run.compiled, run.files["model_debug.xml"].decode()


def layers(compiled, database):
    accelerator = hardware().accelerator
    sources = sources_from_debug_database(database, command_streams(compiled, accelerator), accelerator)
    return {layer.source: layer for layer in replay_compiled(compiled, hardware(), sources).layers}


@CORES
def test_each_layer_gets_its_own_output_and_weights(core):
    found = layers(*compiled_and_database("kws_dscnn_int8", *core))
    assert list(found) == [*range(10), 11, 12]  # 10 is a reshape
    assert [found[index].traffic[0].feature_map_write_bytes for index in range(10)] == [25 * 5 * 64] * 9 + [64]
    assert [found[index].traffic[1].weight_read_bytes > 4096 for index in range(1, 9)] == [False, True] * 4


@CORES
def test_streams_that_look_alike_keep_their_order(core):
    assert list(layers(*compiled_and_database("keyword_scrambled_svdf_int8", *core)))[:6] == [0, 2, 4, 6, 8, 12]


def test_the_unlisted_pieces_of_a_split_operation_find_their_source():
    found = layers(*compiled_and_database("har_attention_int8", "--optimise", "Size"))
    assert -1 not in found
    assert len(found) > 20


def test_a_wrong_database_is_refused():
    compiled, database = compiled_and_database("kws_dscnn_int8")
    for wrong, message in (
        (compiled_and_database("keyword_scrambled_svdf_int8")[1], "another compilation"),
        (database.replace('"offset"', '"place"'), "damaged"),
        ("<debug/>", "--enable-debug-db"),
    ):
        with pytest.raises(InputError, match=message):
            layers(compiled, wrong)


def test_a_model_is_not_timed_on_another_accelerator():
    with pytest.raises(InputError, match="compiled for ethos-u55-128, not for ethos-u55-256"):
        replay_compiled(compiled_and_database("kws_dscnn_int8")[0], hardware("u55-256"))
