import pytest

from compiler.npu.family import family_of
from compiler.npu.u55_u65.geometry import geometry_of
from compiler.target.accelerator import ACCELERATORS
from tests.support.accelerators import U55_U65_ACCELERATORS


@pytest.mark.parametrize("accelerator", ACCELERATORS.values(), ids=ACCELERATORS)
def test_the_config_word_names_the_product_and_the_macs(accelerator):
    assert ("u55", "u65", "u85")[accelerator.config_word >> 28] == accelerator.family
    assert 1 << (accelerator.config_word & 0xF) == accelerator.macs


@pytest.mark.parametrize("accelerator", U55_U65_ACCELERATORS.values(), ids=U55_U65_ACCELERATORS)
def test_the_config_word_agrees_with_the_family_about_shram(accelerator):
    geometry = geometry_of(accelerator)
    assert accelerator.config_word >> 8 & 0xFF == geometry.shram_banks * geometry.cores
    assert family_of(accelerator).execution.internal_bytes >= 1024 * geometry.shram_banks
