"""Memory maps, sources of power and area, the curve through resident weights, and families side by side."""

import pytest

from compiler.target.hardware import MemoryKind
from dse.report.sections import print_sections
from dse.sizing.decision import size_run
from dse.sizing.memory import provision
from dse.sizing.memory_map import arena_setter, memory_maps
from dse.sizing.render.budgets import memory_map_sections, source_sections
from dse.sizing.render.residence import residence_sections
from dse.sizing.render.side_by_side import side_by_side_sections
from dse.spec.metrics import BYTES, MILLISECONDS
from tests.support.sweeps import TINY, MadeUp, spec_of, swept

DENSE = {"model": "zoo:autoencoder", "name": "dense", "width": 0.25, "input_size": 64, "preserve_inputs": True}
U55 = {"accelerator": "u55-128", "memory_mode": ["Shared_Sram", "Sram_Only"], "resident_weights": [False, True]}
U65 = {"accelerator": "u65-256", "system": "Ethos_U65_High_End", "memory_mode": ["Shared_Sram", "Dedicated_Sram"]}
NAMED = {"mram": {"size": "12 KiB"}, "ospi": {"kind": "serial_flash", "bandwidth": "50 MB/s"}}
SETTINGS = {
    "u55": {"space": U55, "sram_reserve": 512},
    "u65": {"space": U65},
    "named": {"space": U55 | {"memory_mode": "Shared_Sram"}, "memories": NAMED},
    "apart": {"space": U55, "together": False},
}


def sweep(name):
    workloads = [TINY | {"rate": "50 Hz"}, DENSE | {"after": "tiny"} if name != "apart" else DENSE]
    return swept(spec_of(workloads=workloads, steps=3, **SETTINGS[name]), use_cache=True)


@pytest.fixture(scope="module")
def run():
    with sweep("u55") as run:
        yield run


@pytest.mark.parametrize("name", SETTINGS)
def test_the_maps_add_up_to_what_is_provisioned_and_only_shared_bytes_overlap(name):
    kinds = {"SRAM": MemoryKind.SRAM, "DRAM": MemoryKind.DRAM}
    with sweep(name) as run:
        for design in (design for design in run.designs if "latency" in design.metrics):
            maps, used = memory_maps(design, run.spec), dict.fromkeys(provision(run, design), 0)
            for each in maps:
                used[kinds.get(each.name, MemoryKind.FLASH)] += each.used_bytes
                assert each.used_bytes <= (each.size_bytes or each.used_bytes)
                own = [holding for holding in each.holdings if not holding.is_shared]
                shared_bytes = max((holding.end_bytes for holding in each.holdings if holding.is_shared), default=0)
                assert name == "apart" or shared_bytes + sum(holding.size_bytes for holding in own) == each.used_bytes
            assert used == {kind: sum(parts.values()) for kind, parts in provision(run, design).items()}
    assert name != "named" or [each.name for each in maps] == ["SRAM", "mram", "ospi"]


def test_the_map_names_each_owner_and_fits_the_terminal(run, monkeypatch, capsys):
    design = max(run.designs, key=lambda design: design.resident_bytes)
    dense = design.programs[1].footprint
    [holding] = (
        each for each in memory_maps(design, run.spec)[0].holdings if each.owner == "dense" and not each.is_shared
    )
    assert holding.parts["resident weights"] == dense.resident_bytes > 0
    assert holding.parts["state and kept inputs"] == 64
    assert arena_setter(design, run.spec)[0].program.footprint.arena_bytes == max(
        program.footprint.arena_bytes for program in design.programs
    )
    monkeypatch.setenv("COLUMNS", "80")
    print_sections(memory_map_sections(design, run.spec))
    lines = capsys.readouterr().out.splitlines()
    assert max(map(len, lines)) <= 80 and any(line.split()[:2] == ["reserve", "512"] for line in lines)


def test_the_sources_add_up_to_the_power_and_the_area(run):
    design = run.designs[0]
    for (title, [table]), metric in zip(source_sections(design, run.spec), ("power", "area"), strict=True):
        amounts = [float(row[1].split()[0]) for row in table.rows]
        assert sum(amounts) == pytest.approx(design.metrics[metric], rel=0.01) and metric in title.lower()
        assert amounts == sorted(amounts, reverse=True)


def test_the_curve_through_resident_weights_agrees_with_the_designs(run):
    [(_, [_, table])] = residence_sections(run, size_run(run).choice)
    shared = [design for design in run.designs if design.values["memory_mode"] == "Shared_Sram"]
    fastest = min(shared, key=lambda design: (design.metrics["latency"], design.metrics["sram"]))
    plain_ms = min(design.metrics["latency"] for design in shared if not design.values["resident_weights"])
    assert fastest.metrics["latency"] < plain_ms
    sizes = (BYTES.show(fastest.metrics["sram"]), BYTES.show(fastest.resident_bytes))
    assert table.rows[-1] == [*sizes, MILLISECONDS.show(plain_ms), MILLISECONDS.show(fastest.metrics["latency"])]
    in_sram = next(design for design in run.designs if design.values["memory_mode"] == "Sram_Only")
    assert residence_sections(run, in_sram) == []


def test_each_npu_of_several_families_has_a_row_and_each_family_a_neighbour(run):
    assert side_by_side_sections(run) == []
    npus = ["u85-256", "u55-32", "u55-128", "u55-256", "u65-256", "u65-512"]
    spec = spec_of(workloads=[TINY | {"deadline": "0.5 ms"}], space={"accelerator": npus})
    with swept(spec, backend=MadeUp()) as run:
        [(title, [_, hardware, results, _, failures])], sizing = side_by_side_sections(run), size_run(run)
    assert (title, [row[0].lower() for row in hardware.rows]) == ("The families", [*npus[1:], npus[0]])
    assert [row[-1] for row in hardware.rows] == ["fails"] + ["passes"] * 5 and failures.lines[0].startswith("U55-32")
    assert hardware.rows[1][1] == sizing.choice.id and "error" in results.headers
    others = {ranked.design.variant.accelerator[6:] for ranked in sizing.variations}
    assert others == {"u55-32", "u55-256", "u65-256", "u85-256"}
