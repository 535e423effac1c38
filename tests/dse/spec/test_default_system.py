from dse.runs.schema.format_1 import migrated_spec
from dse.spec.reader import spec_from_document
from dse.spec.variants import every_variant
from tests.support.sweeps import TINY

BOARD = {"board.ini": "[System_Config.Board]\ninherit=Ethos_U55_High_End_Embedded\ncore_clock=100 MHz\n"}
DOCUMENT = {"workloads": [TINY], "config": list(BOARD), "space": {"accelerator": ["u55-128", "u65-256"]}}


def systems_of(document):
    return [variant.values["system"] for variant in every_variant(spec_from_document(document, "spec", BOARD))]


def test_a_spec_takes_the_only_system_of_its_config():
    assert systems_of(DOCUMENT) == ["Board", "Board"]


def test_a_run_of_format_1_keeps_the_systems_that_it_had():
    assert systems_of(migrated_spec(DOCUMENT)) == ["Ethos_U55_High_End_Embedded", "Ethos_U65_Client_Server"]
