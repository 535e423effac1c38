import pytest

from compiler.support.errors import InputError
from compiler.target.resolve import resolve_target
from compiler.target.uses import HardwareUse
from compiler.target.vela_ini.writer import ini_text, section_names
from dse.engine.fingerprint import digest

BASE = "Ethos_U55_High_End_Embedded"


def target(tmp_path, text, system="Mine"):
    (path := tmp_path / "mine.ini").write_text(text)
    return resolve_target("ethos-u55-128", system, "Shared_Sram", [path])


def lacking(tmp_path, names):
    return target(tmp_path, f"[System_Config.Mine]\ninherit={BASE}\nlacks={names}\n")


@pytest.mark.parametrize("names", ["computed_weights", "Computed-Weights, computed_weights,"])
def test_a_system_may_lack_a_use(tmp_path, names):
    mine = lacking(tmp_path, names)
    assert mine.hardware.lacks == (HardwareUse.COMPUTED_WEIGHTS,)
    assert digest(mine.platform) != digest(lacking(tmp_path, "none").platform)
    written = target(tmp_path, ini_text(mine.platform, "u55", "Mine"), section_names(mine.platform, "u55", "Mine")[0])
    assert written.hardware == mine.hardware


def test_none_is_the_default(tmp_path):
    assert lacking(tmp_path, "none").platform == resolve_target("ethos-u55-128", BASE, "Shared_Sram").platform


def test_an_unknown_use_is_named(tmp_path):
    with pytest.raises(InputError, match="did you mean computed_weights"):
        lacking(tmp_path, "computed_weight")
