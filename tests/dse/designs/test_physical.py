from dataclasses import asdict

import pytest

from compiler.support.errors import InputError
from dse.spec.metrics import parse_constraint
from dse.spec.reader import read_spec
from dse.spec.technology import COEFFICIENTS, default_technology
from tests.support.sweeps import TINY, rows_of, spec_of, swept

SPACE = {"accelerator": "ethos-u55-64", "sram": "256 KiB"}


def test_area_energy_and_power_follow_from_the_columns_of_points_csv(tmp_path):
    given = {name: index + 2 for index, name in enumerate(COEFFICIENTS)}
    given |= {"voltage_rise_per_ghz": 2, "sram_sleep_saving": 0.5}
    with swept(spec_of(workloads=[TINY | {"rate": "50 Hz"}], space=SPACE, technology=given), tmp_path):
        pass
    (point,), (design,) = rows_of(tmp_path / "points.csv"), rows_of(tmp_path / "designs.csv")
    latency_ms, cycles = float(point["latency_ms"]), float(point["cycles"])
    npu_mm2 = given["npu_mm2"] + 64 * given["mac_mm2"]
    on_die = {
        "mac_pj": float(point["mac_count"]),
        "sram_read_pj_per_byte": float(point["sram_read_bytes"]) / 2,  # a quarter of a MiB
        "sram_write_pj_per_byte": float(point["sram_write_bytes"]) / 2,
        "clock_pj_per_cycle": cycles,
        "clock_pj_per_mac_cycle": cycles * 64,
    }
    terms = {name: amount * 1.2**2 for name, amount in on_die.items()} | {  # 100 MHz above the reference
        "flash_pj_per_byte": float(point["flash_read_bytes"]),
        "active_mw": latency_ms * 1e6,
        "npu_leakage_mw_per_mm2": npu_mm2 * latency_ms * 1e6,
    }
    assert all(terms.values())
    energy_uj, load = sum(given[name] * amount for name, amount in terms.items()) / 1e6, latency_ms * 50 / 1e3
    leaking_mib = 1 / 4 - (1 / 4 - float(point["runtime_bytes"]) / 2**20) * (1 - load) / 2
    always_mw = given["sram_leakage_mw_per_mib"] * leaking_mib + given["sleep_mw"] + given["flash_standby_mw"]
    area = npu_mm2 + given["sram_mm2_per_mib"] / 4 + given["serial_interface_mm2"]
    assert float(design["area_mm2"]) == pytest.approx(area)
    assert float(design["energy_uj"]) == pytest.approx(energy_uj)
    assert float(design["power_mw"]) == pytest.approx(energy_uj * 50 / 1e3 + always_mw)
    assert float(design["npu_load"]) == pytest.approx(load)


def spec_with(tmp_path, technology_text):
    (tmp_path / "node.yaml").write_text(technology_text)
    (tmp_path / "spec.yaml").write_text("workloads: zoo:ds_cnn\ntechnology: node.yaml\n")
    return read_spec(tmp_path / "spec.yaml")


def test_a_technology_file_replaces_only_what_it_names(tmp_path):
    expected = asdict(default_technology()) | {"name": "node.yaml", "mac_pj": 0.1}
    assert asdict(spec_with(tmp_path, "mac_pj: 1e-1\n").technology) == expected


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("mac_pj: 1\nmac_pk: 2\n", r"node.yaml:2: .*did you mean mac_pj"),
        ("mac_pj: -1\n", "node.yaml:1: .*zero or more"),
        ("- 1\n", "should be a mapping"),
        ("", "is empty"),
    ],
)
def test_a_wrong_technology_file_is_refused_with_its_line(tmp_path, text, said):
    with pytest.raises(InputError, match=said):
        spec_with(tmp_path, text)


@pytest.mark.parametrize(
    ("metric", "text", "limit"),
    [
        *(("area", f"<= 0.5{unit}", 0.5) for unit in ("", " mm2", "mm^2", " mm\u00b2")),
        *(("energy", text, 2000) for text in ("2 mJ", "2000 uJ", "2000 \u00b5J")),
        ("power", "< 500 uW", 0.5),
        ("load", "<= 50%", 0.5),
    ],
)
def test_limits_take_their_usual_units(metric, text, limit):
    assert parse_constraint(metric, text).limit == limit
