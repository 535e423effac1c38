import json
import math

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from compiler.simulator.timing.accuracy import accuracy_of
from compiler.target.accelerator import ACCELERATORS, BUSES
from compiler.target.platform import build_platform
from compiler.target.vela_ini.settings import Part
from dse.spec.variants import every_variant
from dse.sweep.largest import last_passing
from tests.support.cli import cli
from tests.support.sweeps import rows_of, spec_of

OWN = """tiny-soc:
  accelerator: u55-32
  clock: 50 MHz
  sram: 16 KiB
  memories:
    rom: {kind: mram, size: 48 KiB}
"""
SMALL = "workloads: [{model: 'zoo:autoencoder', width: 0.1, input_size: 8, deadline: 10 ms}]\nsteps: 2\n"


@pytest.fixture(autouse=True)
def in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "own.yaml").write_text(OWN)


@pytest.fixture(scope="module")
def shipping():
    spec = spec_of(space={"chip": "all"})
    return spec, {variant.values["chip"]: variant for variant in every_variant(spec)}


def test_a_chips_first_memory_is_that_of_its_system(shipping):
    spec, variants = shipping
    assert len(variants) == 15
    for name, variant in variants.items():
        section = spec.catalogue.section(Part.SYSTEM, variant.values["system"])
        system, _ = build_platform(BUSES[variant.family], section, spec.catalogue.both_ports)
        assert (variant.platform.clock_hz, variant.platform.memories[:2]) == (system.clock_hz, system.memories), name


def test_the_measured_chips_count_as_checked_in_each_memory_that_was_measured(shipping):
    checked = {
        (name, index)
        for name, variant in shipping[1].items()
        for index, memory in enumerate(variant.platform.memories[1:])
        if accuracy_of(ACCELERATORS[variant.accelerator], variant.platform, [memory]).is_checked
    }
    first = ("alif-e3-he", "alif-e7-he", "alif-e8-he", "nuvoton-m55m1", "nxp-imx93", "renesas-ra8p1", "renesas-rzg3e")
    assert checked == {(name, 0) for name in first} | {("nuvoton-m55m1", 1)}


def test_a_chip_with_several_npus_stands_for_each():
    assert spec_of(space={"chip": "Alif_E8"}).space["chip"] == ("alif-e8-hp", "alif-e8-he", "alif-e8-u85")


def test_size_chooses_among_chips_and_the_run_keeps_its_own(tmp_path):
    (tmp_path / "spec.yaml").write_text(f"{SMALL}chips: own.yaml\nspace: {{chip: [himax-we2, tiny-soc]}}\n")
    status, out, _ = cli("size", "spec.yaml", "--jobs", 0)
    assert (status, out.startswith("Choose tiny-soc"), "No board has checked" in out) == (0, True, True)
    rows = rows_of(tmp_path / "results/spec/designs.csv")
    assert {(row["chip"], row["accelerator"], row["sram_budget_bytes"], row["clock_hz"]) for row in rows} == {
        ("himax-we2", "ethos-u55-64", "2490368", "400000000"),
        ("tiny-soc", "ethos-u55-32", "16384", "50000000"),
    }
    compared = json.loads(cli("size", "results/spec", "--deadline", "1ns", "--json").out)["chips"]
    assert ("The chips" in out, {each["chip"] for each in compared}) == (True, {"himax-we2", "tiny-soc"})
    (tmp_path / "own.yaml").unlink()
    assert cli("size", "results/spec").out.startswith("Choose tiny-soc")
    assert cli("explain", "results/spec").status == cli("export", "results/spec").status == 0


@pytest.mark.parametrize(
    "text",
    [
        OWN,
        "name: tiny-soc\nNPU: Ethos-U55-32\nfrequency: 50MHz\nSRAM: 16 KiB\n",
        "chips:\n- {name: b, npu: u55-64, sram: 1 MiB}\n- {name: tiny-soc, npu: u55-32, clock: 50 MHz, sram: 16384}",
    ],
)
def test_list_names_the_shipping_chips_and_the_users(tmp_path, text):
    (tmp_path / "own.yaml").write_text(text)
    status, out, _ = cli("list", "chips", "--chips", "own.yaml")
    assert (status, "himax-we2" in out, "ethos-u55-32 at 50 MHz, 16 KiB SRAM" in out) == (0, True, True)


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("space:\n  chip: himax-we3\n", "spec.yaml:4: chip: unknown chip 'himax-we3'; did you mean himax-we2"),
        ("space:\n  chip: all\n  accelerator: u55-64\n", "spec.yaml:5: accelerator: a chip fixes this"),
        ("space:\n  sram: 64 KiB\n  chip: all\n", "spec.yaml:4: sram: a chip fixes this"),
        ("space:\n  chip: all\n  clock: 1 GHz\n", "spec.yaml:5: clock: a chip fixes this"),
        ("space:\n  chip: all\n  Sram_read_latency: 3\n", "spec.yaml:5: Sram_read_latency: a chip fixes this"),
        ("space: {chip: all}\nmemories:\n  m: {kind: mram}\n", "spec.yaml:5: memories: a chip fixes this"),
        ("chips:\n  x: {accelerator: u55-32, sram: 0}\n", "spec.yaml:4: sram: "),
        ("chips:\n  x: {accelerator: u55-32}\n", "spec.yaml:4: x: needs `sram`"),
        ("chips:\n  all: {accelerator: u55-32, sram: 1 MiB}\n", "spec.yaml:4: chips: all stands for every chip"),
        ("chips:\n  x: {accelerator: u55-32, sram: 1 MiB, system: Nope}\n", "spec.yaml:4: system: unknown system"),
        ("chips: bad.yaml\nspace: {chip: tiny-soc}\n", "bad.yaml:6: rom size: "),
        ("chips: himax-we2\n", "spec.yaml:3: chips: this is for chips of your own"),
        ("space: {chip: own.yaml}\n", "spec.yaml:3: chip: 'own.yaml' is a file"),
        ("chips: lost.yaml\n", "spec.yaml:3: chips: no file matches"),
    ],
)
def test_a_wrong_chip_is_refused_with_its_line(tmp_path, text, said):
    (tmp_path / "spec.yaml").write_text(SMALL + text)
    (tmp_path / "bad.yaml").write_text(OWN.replace("48 KiB", "0"))
    status, _, err = cli("run", "spec.yaml", "--dry-run")
    assert (status, err.count("error")) == (2, 1)
    assert said in " ".join(err.split())


def fit(*flags):
    status, out, _ = cli("fit", "zoo:autoencoder", "--chips", "own.yaml", "--chip", "tiny-soc", "--json", *flags)
    return status, json.loads(out)


def test_fit_stops_at_the_deadline_or_at_the_memory():
    status, found = fit("--maximise", "width", "--input-size", 16, "--deadline", "0.2ms")
    best, larger = found["best"], found["next_larger"]
    assert (status, best["input_size"], larger["width"]) == (0, 16, pytest.approx(best["width"] + 0.05))
    assert best["latency_ms"] * 1.2 <= 0.2 < larger["latency_ms"] * 1.2
    _, roomy = fit("--maximise", "width", "--input-size", 16)
    assert roomy["best"]["flash_bytes"] <= 48 * 1024 and "rom" in roomy["next_larger"]["reason"]
    status, found = fit("--maximise", "width", "--input-size", 16, "--deadline", "1us")
    assert (status, found["best"], found["next_larger"]["width"]) == (1, None, 0.1)


def test_of_several_chips_fit_names_the_one_that_runs_most():
    _, found = fit("--chip", "himax-we2", "--maximise", "width", "--input-size", 16, "--deadline", "0.2ms", "--jobs", 0)
    _, alone = fit("--maximise", "width", "--input-size", 16, "--deadline", "0.2ms")
    assert (found["best"]["chip"], found["best"]["width"]) == ("tiny-soc", alone["best"]["width"])


@pytest.mark.parametrize("flags", [("model.tflite",), ("zoo:ds_cnn", "--input-size", 9), ("zoo:ds_cnn", "--width", 99)])
def test_fit_refuses_what_it_cannot_vary(flags):
    assert cli("fit", *flags, "--chip", "himax-we2").status == 2


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.floats(1, 1200), st.floats(0.1, 4), st.floats(1, 1200))
def test_the_search_finds_the_edge_in_few_attempts(in_time, power, in_memory):
    values, tried = list(range(32, 1025, 8)), []

    def attempt(value):
        tried.append(value)
        return value <= min(in_time, in_memory), (value / in_time) ** power if value <= in_memory else None

    passing = [value for value in values if value <= min(in_time, in_memory)]
    expected = (max(passing, default=None), next((value for value in values if value not in passing), None))
    assert last_passing(values, 96, attempt) == expected
    assert len(set(tried)) == len(tried) <= 5 + 2 * math.log2(len(values))
