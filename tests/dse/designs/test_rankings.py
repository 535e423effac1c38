"""Comparisons whose outcome any architect knows beforehand."""

import pytest

from dse.designs.physical import area_by_source, power_by_source
from dse.sizing.decision import size_run
from dse.spec.variants import every_variant, resources_of
from tests.support.sweeps import TINY, spec_of, swept


def by_axis(axis, metric, workloads=None, **space):
    space = {"accelerator": "u55-128", "sram": "64 KiB", **space}
    with swept(spec_of(workloads=workloads or [TINY | {"rate": "10 Hz"}], space=space, steps=2)) as run:
        return {design.values[axis]: design.metrics[metric] for design in run.designs}


@pytest.mark.parametrize("metric", ["energy", "power"])
def test_mram_on_the_die_beats_flash_outside(metric):
    found = by_axis("system", metric, system=["Alif_HP_MRAM", "Alif_HP_OSPI"])
    assert found["Alif_HP_MRAM"] < 0.5 * found["Alif_HP_OSPI"]


@pytest.mark.parametrize("mode", ["Shared_Sram", "Sram_Only"])
def test_a_lower_clock_takes_less_power_for_the_same_work(mode):
    found = by_axis("clock", "power", clock=["25 MHz", "400 MHz", "1 GHz"], memory_mode=mode)
    assert found[25e6] < found[400e6] < found[1e9]


def test_each_later_family_is_larger():
    spec = spec_of(space={"compiler": "vela", "accelerator": ["u55-256", "u65-256", "u85-256"]})
    u55, u65, u85 = (area_by_source(spec.technology, variant, 0, ())["NPU"] for variant in every_variant(spec))
    assert u55 < u65 < u85


def test_dram_is_not_a_cheap_way_to_save_sram():
    spec = spec_of(workloads=[TINY], space={"accelerator": ["u55-256", "u65-256"]}, steps=2)
    with swept(spec) as run:
        assert any(design.sram_budget_bytes == 0 for design in run.designs)
        assert size_run(run).choice.variant.accelerator == "ethos-u55-256"
    areas = by_axis("dram_bandwidth", "area", accelerator="u65-256", dram_bandwidth=["2 GB/s", "12 GB/s"])
    assert areas[2e9] < areas[12e9]


def test_a_chips_memory_keeps_its_bytes_a_second_on_any_npu():
    space = {"compiler": "vela", "accelerator": ["u55-256", "u65-256", "u85-256"], "system": "Alif_HP_MRAM"}
    variants = every_variant(spec_of(space=space | {"memory_mode": "Shared_Sram"}))
    assert {resources_of(variant)["flash_bandwidth"] for variant in variants} == {387.2e6}


def test_a_triggered_workload_draws_its_share():
    def power(probability):
        later = TINY | {"name": "later", "after": "first", "probability": probability}
        return by_axis("sram", "power", [TINY | {"name": "first", "rate": "10 Hz"}, later])[65536]

    assert power("0%") < power("10%") == pytest.approx(0.9 * power("0%") + 0.1 * power("100%"))


def test_the_sources_add_up_and_only_retained_sram_leaks_in_sleep():
    space = {"accelerator": "u55-128", "sram": "64 KiB", "memory_mode": ["Shared_Sram", "Sram_Only"]}
    with swept(spec_of(workloads=[TINY | {"rate": "1 Hz"}], space=space, steps=2)) as run:
        shared, only = (power_by_source(run.spec, each.variant, 65536, each.points) for each in run.designs)
        assert [sum(shared.values()), sum(only.values())] == [design.metrics["power"] for design in run.designs]
    assert shared["SRAM leakage"] < only["SRAM leakage"]
    assert ("flash standby" in shared, "flash standby" in only) == (True, False)
