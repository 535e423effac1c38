"""No way of asking gives a program that needs more SRAM than the chip has."""

import pytest

from compiler.api import compile_steps
from compiler.support.errors import InputError
from compiler.target.resolve import resolve_target
from compiler.target.vela_ini.writer import ini_text
from dse import api
from dse.engine.models import read_model
from dse.spec.models import workloads_of
from tests.support.cli import cli
from tests.support.shared import shared_model, shared_path
from tests.support.sweeps import MadeUp, spec_of, swept

NXP = {"accelerator": "ethos-u65-256", "system": "NXP_iMX93_U65", "memory_mode": "Dedicated_Sram"}
NXP_BYTES = 384 * 1024


@pytest.fixture
def small_chip(tmp_path):
    path = tmp_path / "chip.ini"
    path.write_text(
        "[System_Config.Small]\ninherit=System_Config.NXP_iMX93_U65\nsram_limit=10000\n"
        "[System_Config.Tiny]\ninherit=System_Config.Small\nsram_limit=16\n"
    )
    return path


def designs(backend=MadeUp(), config=(), **space):  # noqa: B008
    with swept(spec_of(config=[str(path) for path in config], space=NXP | space), backend=backend) as run:
        return run.designs


def test_the_linux_chips_have_their_limits_and_pass_them_on(tmp_path):
    (tmp_path / "board.ini").write_text("[System_Config.Board]\ninherit=NXP_iMX93_U65\ncore_clock=800 MHz\n")
    board = resolve_target("u65-256", "Board", config_files=[tmp_path / "board.ini"])
    assert board.sram_limit_bytes == NXP_BYTES
    assert resolve_target("u55-256", "Renesas_RZG3E").sram_limit_bytes == 0x3D000
    assert resolve_target("u65-256", "Ethos_U65_High_End").sram_limit_bytes is None
    (tmp_path / "again.ini").write_text(ini_text(board.platform, "u65", "Again", sram_limit_bytes=NXP_BYTES))
    again = resolve_target("u65-256", "Ethos_U65_Again", config_files=[tmp_path / "again.ini"])
    assert again.sram_limit_bytes == NXP_BYTES


def test_a_real_model_stays_within_the_imx93():
    model = shared_model("movenet_lightning_192_int8")
    unlimited = api.compile_model(model, **NXP | {"system": "Ethos_U65_High_End"})
    assert api.compile_model(model, **NXP).sram_bytes <= NXP_BYTES < unlimited.sram_bytes


@pytest.mark.parametrize("compiler", ["native", "vela"])
@pytest.mark.parametrize("sram", ["auto", "1 MiB"])
def test_a_sweep_picks_within_the_limit(small_chip, sram, compiler):
    found = designs(config=[small_chip], system="Small", sram=sram, compiler=compiler)
    assert 4096 < max(design.metrics["sram_used"] for design in found) <= 10000
    assert sram != "auto" or max(design.sram_budget_bytes for design in found) <= 10000


def test_a_model_that_needs_more_does_not_fit(small_chip):
    (design,) = designs(config=[small_chip], system="Tiny")
    assert design.status == "does_not_fit" and "and has 16:" in design.reason
    flags = ("--config", small_chip, "--system", "Tiny", "--arena-cache-size", "1 MiB")
    finished = cli("compile", "zoo:autoencoder", *flags, "--output-dir", small_chip.parent / "out")
    assert finished.status == 1 and "and has 16:" in finished.err
    with pytest.raises(InputError, match="Tiny has 16"):
        data = read_model(workloads_of(["zoo:autoencoder"])[0]).data
        compile_steps(data, "u55-128", system="Tiny", config=[small_chip])


@pytest.mark.parametrize("mode", [{"memory_mode": "Dedicated_Sram"}, {}])
def test_auto_stops_at_the_cache_in_a_vendors_file(tmp_path, mode):
    path = tmp_path / "vendor.ini"
    path.write_text(shared_path("systems/nxp_imx.ini").read_text().replace("393216", "10000"))
    space = {"accelerator": "ethos-u65-256", "system": "Ethos_U65_High_End", **mode}
    for sram, most_bytes in (("auto", 8192), ("1 MiB", 32768)):
        with swept(spec_of(config=str(path), space=space | {"sram": sram}), backend=MadeUp()) as run:
            assert max(design.metrics["sram_used"] for design in run.designs) == most_bytes
