import contextlib
from dataclasses import replace
from importlib.resources import files

import pytest
from hypothesis import given
from hypothesis import strategies as st

from compiler.support.errors import InputError, InvalidTargetError
from compiler.target.accelerator import BUSES
from compiler.target.catalogue import catalogue_of, read_catalogue
from compiler.target.hardware import MemoryKind, MemoryMode
from compiler.target.platform import build_platform
from compiler.target.resolve import resolve_target
from compiler.target.vela_ini.reader import names_in
from compiler.target.vela_ini.settings import Part
from compiler.target.vela_ini.writer import ini_text, section_names
from tests.support.damage import damaged_copies
from tests.support.shared import shared_path

PLAIN = """\
[System_Config.Base]
core_clock=200e6
axi0_port=Sram
axi1_port=OffChipFlash
Sram_clock_scale=1.0
Sram_read_latency=16
OffChipFlash_clock_scale=0.5
OffChipFlash_read_latency=64

[System_Config.Mine]
inherit=System_Config.Base
OffChipFlash_clock_scale=0.0625

[Memory_Mode.Mode]
const_mem_area=Axi1
arena_mem_area=Axi0
cache_mem_area=Axi0
arena_cache_size=393216
"""
SR100, SRW1500 = (f"{chip}MHz_tensor_vmem_weights" for chip in ("sr100_npu_400", "srw1500_npu_200"))
BASE, CHILD, MODE = PLAIN.split("\n\n")
FORMS = {
    "crlf": PLAIN.replace("\n", "\r\n").encode(),
    "byte-order mark": PLAIN.encode("utf-8-sig"),
    "utf-16": PLAIN.encode("utf-16"),
    "windows-1252": f"; caf\u00e9\n{PLAIN}".encode("cp1252"),
    "lower case": PLAIN.lower().encode(),
    "comments": ("# top\n" + PLAIN.replace("\n", "  ; why\n")).encode(),
    "colons and indents": PLAIN.replace("=", " : ").replace("\n", " \n\t").encode(),
    "parent later": f"{CHILD}\n{BASE}\n{MODE}".encode(),
    "inherit last": f"{BASE}\n[System_Config.Mine]\nOffChipFlash_clock_scale=1/16\ninherit=Base\n{MODE}".encode(),
    "units": PLAIN.replace("200e6", "200 MHz").replace("393216", "384 KiB").replace("=64", "=320 ns").encode(),
    "defaults": ("[DEFAULT]\ncore_clock=200e6\n" + PLAIN.replace("core_clock=200e6\n", "")).encode(),
}


@pytest.fixture
def resolve(tmp_path):
    def resolved(data, system="Mine", mode="Mode"):
        (tmp_path / "soc.ini").write_bytes(data if isinstance(data, bytes) else data.encode())
        return resolve_target("U55_128", system, mode, [tmp_path / "soc.ini"])

    return resolved


def test_values_and_assumed_defaults(resolve):
    target = resolve(PLAIN)
    flash, sram = target.hardware.external, target.hardware.sram
    assert (target.clock_hz, target.arena_cache_size, target.hardware.mode) == (2e8, 393216, MemoryMode.SHARED_SRAM)
    assert (flash.kind, flash.bytes_per_cycle, flash.read_latency_cycles) == (MemoryKind.FLASH, 0.5, 64)
    assert (sram.bytes_per_cycle, sram.max_reads, sram.max_writes) == (8, 32, 16)
    assert "Sram_max_reads=32" in target.notes[0]
    assert "OffChipFlash_burst_length=64" in target.notes[0]


def test_values_that_the_npu_cannot_use_are_pointed_out(resolve):
    target = resolve(PLAIN.replace("Sram_clock_scale=1.0", "Sram_clock_scale=2\nSram_max_reads=64"))
    assert target.notes[1:] == (
        "Mine: the driver's limits give Sram_max_reads=32",
        "Mine: its sram gives 16 bytes a cycle, but an Ethos-U55's port moves only 8",
    )
    assert resolve(PLAIN).notes[1:] == ()


def test_the_longer_burst_of_on_chip_flash_is_listed_as_assumed(resolve):
    assert "OnChipFlash_max_burst=128" in resolve(PLAIN.replace("OffChip", "OnChip")).notes[0]


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_system(resolve, form):
    found, plain = resolve(FORMS[form]), resolve(PLAIN)
    assert (found.platform, found.arena_cache_size) == (plain.platform, plain.arena_cache_size)


def test_a_section_name_changes_nothing(resolve):
    assert resolve(PLAIN.replace("Mine", "Ethos_U55_X"), "Ethos_U55_X").hardware == resolve(PLAIN).hardware


@pytest.mark.parametrize(
    ("old", "new", "line", "cause"),
    [
        ("Sram_read_latency", "Sram_read_latancy", 6, "did you mean Sram_read_latency"),
        ("Sram_read_latency=16", "sram_clock_scale=2", 6, "Sram_clock_scale is repeated; it first stands on line 5"),
        ("Sram_clock_scale=1.0", "Sram_clock_scale=0", 5, "Sram_clock_scale: '0' must be above zero"),
        ("=16", "=-1", 6, "Sram_read_latency: '-1' must be zero or more"),
        ("=0.5", "=0,5", 7, "ambiguous"),
        ("Sram_read_latency=16", "Sram_max_reads=0", 6, "above zero"),
        ("inherit=System_Config.Base", "inherit=System_Config.Bass", 11, "inherit: .*did you mean Base"),
        ("core_clock=200e6", "inherit=Mine", 11, "circle: Base -> Mine -> Base"),
        ("[System_Config.Mine]", "[system_config.BASE]", 10, "repeated"),
        ("[Memory_Mode.Mode]", "[Memory_Mod.Mode]", 14, "did you mean Memory_Mode"),
        ("axi0_port=Sram", "axi0_port", 3, "KEY=VALUE"),
        ("axi0_port=Sram", "axi0_port= ; to do", 3, "axi0_port has no value"),
        ("axi0_port=Sram", "Arena_Cache_Size=4K", 3, r"Arena_Cache_Size belongs in a \[Memory_Mode.NAME\]"),
        ("=0.5", "=200e6", 7, "OffChipFlash_clock_scale: '200e6' is out of range"),
        ("=0.5", "=1e-12", 7, "out of range"),
        ("=64", "=64 s", 8, "OffChipFlash_read_latency: '64 s' is out of range"),
        ("=64", "=1e15", 8, "out of range"),
        ("=200e6", "=200e6 MHz", 2, "out of range; the limit is 100 GHz"),
        ("Sram_read_latency=16", "Sram_burst_length=1e15", 6, "out of range"),
        ("inherit=System_Config.Base", "inherit=Mine", 11, "circle: Mine -> Mine"),
    ],
)
def test_a_fault_gets_its_file_line_and_key(resolve, old, new, line, cause):
    with pytest.raises(InputError, match=rf"soc\.ini:{line}: .*{cause}"):
        resolve(PLAIN.replace(old, new))


def test_every_fault_of_every_file_is_given_at_once_and_none_twice():
    first = PLAIN.replace("=16", "=-1").replace("Config.Base\nOff", "Config.Bass\nOff").replace("[Memory_Mode", "[Mode")
    second = "[System_Config.A]\ninherit=B\nclock=1\n[System_Config.B]\ninherit=A\n[System_Config.C]\ninherit=A"
    with pytest.raises(InputError) as caught:
        catalogue_of([("z.ini", first), ("a.ini", second), ("spec.yaml", "name: x\nsteps: 4")])
    places = [line.split(": ")[0] for line in str(caught.value).splitlines()]
    assert places == ["z.ini:6", "z.ini:11", "z.ini:14", "a.ini:3", "a.ini:5", "spec.yaml:1"]
    assert (caught.value.path, caught.value.line) == ("z.ini", 6)


def test_every_missing_file_is_named(tmp_path):
    with pytest.raises(InputError, match=r"a\.ini: cannot be read.*\n.*b\.ini: cannot be read"):
        read_catalogue([tmp_path / "a.ini", tmp_path / "b.ini"])


def test_a_flood_of_faults_is_cut_short():
    with pytest.raises(InputError, match="only 40 are listed") as caught:
        catalogue_of([("soc.ini", PLAIN + "no_such_key=1\n" * 50_000)])
    assert len(str(caught.value).splitlines()) == 41


def test_a_files_defaults_stand_above_a_parent_from_elsewhere_and_below_one_of_its_own(resolve):
    defaults = "[DEFAULT]\ncore_clock=300e6\n"
    assert resolve(defaults + PLAIN).clock_hz == 200e6
    assert resolve(defaults + PLAIN.replace("=System_Config.Base", "=Ethos_U55_Deep_Embedded")).clock_hz == 300e6


def test_a_section_is_found_with_or_without_its_part(resolve):
    assert resolve(PLAIN, "system_config.mine").system == "Mine"
    assert resolve(PLAIN.replace(".Mine", ".System_Config.X"), "System_Config.X").system == "System_Config.X"


def test_the_ports_tell_the_mode_and_unused_memories_are_dropped(resolve):
    target = resolve(PLAIN.replace("const_mem_area=Axi1", "const_mem_area=Axi0"))
    assert (target.hardware.mode, target.hardware.external) == (MemoryMode.SRAM_ONLY, None)
    same = [resolve_target("u65-256", f"Ethos_U65_{name}", "Sram_Only").hardware for name in ("Embedded", "Mid_End")]
    assert same[0] == same[1]


@pytest.mark.parametrize(
    "change", [{"bytes_per_cycle": 1e-12}, {"bytes_per_cycle": 1e9}, {"write_latency_cycles": 1e18}], ids=str
)
def test_a_memory_that_overrides_have_driven_out_of_range_is_no_hardware(change):
    platform = resolve_target("u55-128").platform
    with pytest.raises(InvalidTargetError, match=r"sram .* is out of range"):
        replace(platform, sram=replace(platform.sram, **change))


def test_flash_cannot_hold_the_arena():
    with pytest.raises(InvalidTargetError, match="flash, which cannot hold activations"):
        resolve_target("ethos-u55-128", memory_mode="dedicated-sram")


def test_with_no_name_the_file_comes_before_the_default(resolve):
    only = resolve(f"{BASE}\n{MODE}", None, None)
    assert (only.system, only.memory_mode, only.clock_hz) == ("Base", "Mode", 200e6)
    assert resolve(PLAIN.replace("Base", "Ethos_U55_High_End_Embedded"), None).clock_hz == 200e6
    assert resolve(PLAIN, "internal-default").clock_hz == 500e6
    assert resolve(PLAIN + MODE.replace(".Mode", ".Other"), mode=None).memory_mode == "Shared_Sram"
    with pytest.raises(InputError, match=r"name one.*Base, Mine"):
        resolve(PLAIN, None)


def test_the_built_in_systems_are_arms():
    pytest.importorskip("ethosu")
    catalogue = read_catalogue([str(files("ethosu") / "config_files" / "Arm" / "vela.ini")])
    assert len(catalogue.from_files) == 17
    for key, section in catalogue.from_files.items():
        ours = catalogue.builtin[key].settings
        assert {name: value for name, value in section.settings.items() if ours.get(name, 1) != value} == {}


@pytest.mark.parametrize(
    ("ours", "file", "theirs"),
    [
        ("Alif_HP_MRAM", "systems/openmv.ini", "RTSS_HP_SRAM_MRAM"),
        ("Alif_HP_OSPI", "systems/openmv.ini", "RTSS_HP_SRAM_OSPI"),
        ("Alif_HP_DTCM_MRAM", "systems/openmv.ini", "RTSS_HP_DTCM_MRAM"),
        ("Alif_HE_MRAM", "systems/openmv.ini", "RTSS_HE_SRAM_MRAM"),
        ("Himax_WE2", "systems/himax_fvp.ini", "My_Sys_Cfg"),
        ("Renesas_RA8P1", "measurements/systems.ini", "Ethos_U55_Renesas_RA8P1"),
        ("Synaptics_SR100_LPMEM", "systems/synaptics_sr100.ini", f"{SR100}_lpmem"),
        ("Synaptics_SR100_Flash66", "systems/synaptics_sr100.ini", f"{SR100}_flash66MHz"),
        ("Synaptics_SR100_Flash100", "systems/synaptics_sr100.ini", f"{SR100}_flash100MHz"),
        ("Synaptics_SRW1500_Flash48", "systems/synaptics_srw1500.ini", f"{SRW1500}_flash48MHz"),
        ("Synaptics_SRW1500_Flash100", "systems/synaptics_srw1500.ini", f"{SRW1500}_flash100MHz"),
    ],
)
def test_a_chips_built_in_system_is_its_vendors(ours, file, theirs):
    vendors = resolve_target("u55-256", theirs, "Shared_Sram", [shared_path(file)])
    assert resolve_target("u55-256", ours, "Shared_Sram").hardware == vendors.hardware
    assert resolve_target("u55-256", ours).clock_hz == vendors.clock_hz


def test_a_built_in_system_says_what_its_source_does_not_give():
    target = resolve_target("u55-256", "Renesas_RZG3E", "Dedicated_Sram")
    assert (target.clock_hz, [memory.bytes_per_cycle for memory in target.platform.memories]) == (1e9, [3.2, 3.2])
    assert "are fitted to measurements on a board" in target.notes[0]


def test_an_ethos_u85_is_a_target_like_any_other():
    assert resolve_target("U85_256").hardware.accelerator.name == "ethos-u85-256"


def test_every_vendors_file_loads():
    paths = [*shared_path("systems").glob("*.ini"), shared_path("measurements/systems.ini")]
    assert len(paths) >= 10
    for path in paths:
        systems = names_in(read_catalogue([path]).from_files.items(), Part.SYSTEM)
        assert systems
        assert all(resolve_target("u55-256", system, "Shared_Sram", [path]).clock_hz >= 1e8 for system in systems)


@pytest.mark.parametrize("mode", ["Sram_Only", "Shared_Sram", "Dedicated_Sram"])
def test_a_written_ini_reads_back(resolve, mode):
    catalogue = read_catalogue()
    system = catalogue.section(Part.SYSTEM, "Ethos_U65_Mid_End")
    platform, _ = build_platform(BUSES["u55"], system, catalogue.section(Part.MODE, mode))
    names = section_names(platform, "u55", "my chip")
    assert names == ("Ethos_U55_my_chip", mode)
    assert resolve(ini_text(platform, "u55", "my chip"), *names).platform == platform


def test_damage_gives_only_input_errors(resolve):
    refused = 0
    for data in damaged_copies(PLAIN.encode(), 200):
        try:
            resolve(data)
        except InputError:
            refused += 1
    assert 100 < refused < 200


@given(st.lists(st.sampled_from([*PLAIN.splitlines(), "inherit=Mine", "[DEFAULT]", "=", "[", "[.]"]), max_size=20))
def test_shuffled_lines_give_only_input_errors(lines):
    with contextlib.suppress(InputError):
        assert catalogue_of([("soc.ini", "\n".join(lines))]).from_files
