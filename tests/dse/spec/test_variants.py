from dse.spec.variants import every_variant, resources_of
from tests.support.sweeps import spec_of


def variant(**space):
    [only] = every_variant(spec_of(space={"accelerator": "u55-128", **space}))
    return only


def test_under_another_clock_flash_keeps_its_rate_and_its_time():
    named, halved = variant().platform, variant(clock="250 MHz").platform
    assert halved.sram == named.sram
    assert (named.external.bytes_per_cycle, named.external.read_latency_cycles) == (1, 64)
    assert (halved.external.bytes_per_cycle, halved.external.read_latency_cycles) == (2, 32)


def test_real_units_become_cycles_at_the_designs_clock():
    flash = variant(clock="200 MHz", flash_bandwidth="50 MB/s", flash_latency="100 ns").platform.external
    assert (flash.bytes_per_cycle, flash.read_latency_cycles) == (0.25, 20)


def test_naming_a_systems_own_figures_changes_nothing():
    own = {"dram_bandwidth": "12 GB/s", "dram_latency": "500 ns", "sram_latency": 32, "clock": "1 GHz"}
    assert variant(accelerator="u65-256", **own).platform == variant(accelerator="u65-256").platform


def test_bus_share_slows_every_memory_but_costs_the_same_flash():
    shared = variant(bus_share="25%")
    assert [memory.bytes_per_cycle for memory in shared.platform.memories] == [2, 0.25]
    assert resources_of(shared)["flash_bandwidth"] == 500e6


def test_an_ini_key_overrides_the_system():
    assert variant(offchipflash_max_reads=7).platform.external.max_reads == 7
    assert variant(core_clock="100 MHz").platform.external == variant().platform.external


def test_hardware_that_cannot_exist():
    assert variant(memory_mode="Dedicated_Sram").platform is None
    assert "arena in flash" in variant(memory_mode="Dedicated_Sram").why_invalid
