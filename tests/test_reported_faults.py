"""Faults that users of other Ethos-U tools have reported, tried through our commands.

Those about budgets, CPU work, sizing, exports and repeatable runs stand with their commands, in tests/dse.
"""

import json
from pathlib import Path

import numpy as np
import pytest

from compiler.formats.tflite.builder import ModelBuilder
from dse.runs.run import open_run
from tests.support.cli import cli
from tests.support.sweeps import rows_of

PROFILE = """
[System_Config.{name}]
inherit=System_Config.Ethos_U55_High_End_Embedded
OffChipFlash_clock_scale={scale}
OffChipFlash_read_latency={latency}
"""
SPARSE_INI = """[System_Config.Board]\x20
core_clock=400e6\x20\x20
axi0_port=Sram\x20
axi1_port=OffChipFlash
Sram_clock_scale=1.0
Dram_clock_scale=0.75
OffChipFlash_clock_scale=0.125\x20
[Memory_Mode.Mine]
const_mem_area=Axi1
arena_mem_area=Axi0
cache_mem_area=Axi0
"""


@pytest.fixture(autouse=True)
def _in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write_chain(*, transposed=False):
    """Three convolutions with wide maps between them, as one converter or another would export them."""
    builder, generator = ModelBuilder(), np.random.default_rng(0)
    tensor = builder.input((1, 32, 32, 3), scale=0.05)
    for layer, depth in enumerate((32, 32, 4)):
        if transposed and layer == 2:
            tensor = builder.operator("TRANSPOSE", [tensor, [0, 3, 1, 2]], tensor.shape)
        weights = generator.integers(-127, 128, (depth, 3, 3, tensor.shape[3]), dtype=np.int8)
        tensor = builder.conv(tensor, weights, 0.001, scale=0.05)
    if transposed:
        tensor = builder.operator("TRANSPOSE", [tensor, [0, 3, 1, 2]], (1, 4, 32, 32))
    Path("net.tflite").write_bytes(builder.to_bytes(tensor))


def succeeds(*arguments):
    finished = cli(*arguments)
    assert finished.status == 0, finished.err
    return finished


def sweep(out, space, more=""):
    Path("spec.yaml").write_text(f"workloads: net.tflite\nsteps: 4\nspace: {{accelerator: u55-128, {space}}}\n{more}")
    return succeeds("run", "spec.yaml", "--out", out, "--jobs", 0)


def test_a_sparse_ini_loads_with_its_defaults_listed_and_a_real_fault_is_located():
    write_chain()
    flags = ("net.tflite", "--config", "board.ini", "--system-config", "Board", "--memory-mode", "Mine", "--steps", 2)
    Path("board.ini").write_text(SPARSE_INI)
    _, out, err = succeeds("compile", *flags)
    assert "400 MHz" in out and "flash 400 MB/s" in out
    assert "assumed" in err and "OffChipFlash_max_reads" in err and "Dram" not in err
    Path("board.ini").write_text(SPARSE_INI.replace("0.125", "0"))
    status, _, err = cli("compile", *flags)
    assert (status, "board.ini:7: OffChipFlash_clock_scale" in err) == (2, True)


def test_stripes_lower_the_peak_which_is_the_highest_address_in_use():
    write_chain()
    arenas = []
    for flags in (["--disable-cascading"], []):
        succeeds("compile", "net.tflite", "--optimise", "Size", "--steps", 2, *flags)
        # The simulator refuses any access beyond the arena.
        arenas.append(json.loads(succeeds("simulate", "output/net_vela.tflite", "--json").out)["arena_bytes"])
    whole, striped = arenas
    assert striped < 32 * 32 * 32 <= whole
    sweep("run", "strategy: Size, sram: 1 MiB")
    assert int(rows_of("run/points.csv")[0]["arena_bytes"]) == striped
    with open_run(Path("run")) as run:
        buffers = run.step(run.designs[0].programs[0]).allocations
    assert max(buffer.address + buffer.size_bytes for buffer in buffers) == striped


def test_an_attention_block_compiles_and_is_exact():
    builder = ModelBuilder()
    tokens = builder.input((1, 6, 2, 8), scale=0.05)
    heads = builder.operator("TRANSPOSE", [tokens, [0, 2, 1, 3]], (1, 2, 6, 8))
    scores = builder.operator("BATCH_MATMUL", [heads, heads], (1, 2, 6, 6), scale=0.5, adj_y=True)
    mixed = builder.operator("BATCH_MATMUL", [builder.softmax(scores), heads], (1, 2, 6, 8), scale=0.05, zero_point=0)
    Path("net.tflite").write_bytes(builder.to_bytes(mixed))
    assert "4 on the NPU, 0 on the CPU" in succeeds("compile", "net.tflite", "--steps", 2).out
    assert "bit for bit" in succeeds("simulate", "output/net_vela.tflite", "--against", "net.tflite").out


def test_each_profile_is_reported_by_its_figures():
    write_chain()
    profiles = (("Mram", 0.5, "20 ns"), ("Ospi", 0.025, "400 ns"))
    Path("soc.ini").write_text("".join(PROFILE.format(name=n, scale=s, latency=t) for n, s, t in profiles))
    said = " ".join(sweep("run", "system: [Mram, Ospi], sram: 1 MiB", "config: soc.ini").out.split())
    assert "flash 2 GB/s (20 ns)" in said and "flash 100 MB/s (400 ns)" in said
    cycles = {row["system"]: int(row["cycles"]) for row in rows_of("run/points.csv")}
    assert cycles["Mram"] < cycles["Ospi"]


def test_two_exports_of_one_network_differ_by_their_transposes():
    for name, transposed in (("plain", False), ("transposed", True)):
        write_chain(transposed=transposed)
        sweep(name, "sram: 1 MiB")
    status, out, _ = cli("compare", "plain", "transposed")
    assert status == 1 and out.index("The inputs differ") < out.index("TRANSPOSE") < out.index("added")
    [case] = json.loads(cli("compare", "plain", "transposed", "--json").out)["regressions"]
    added = [layer for layer in case["layers"] if layer["edit"]]
    assert sorted((layer["source"], layer["operator"], layer["edit"]) for layer in added) == [
        (2, "TRANSPOSE", "added"),
        (4, "TRANSPOSE", "added"),
    ]
    assert all(layer["decisions"]["runs_on"]["new"] == "npu" for layer in added)
    assert all(layer["base_cycles"] > 0 for layer in case["layers"] if layer["operator"] == "CONV_2D")


def test_every_json_answer_has_a_version_and_a_newer_run_is_refused():
    write_chain()
    sweep("run", "sram: 1 MiB")
    succeeds("compile", "net.tflite", "--steps", 2)
    Path("board.csv").write_text("compiled,cycles\noutput/net_vela.tflite,90000\n")
    readers = (["size", "run"], ["explain", "run"], ["compare", "run", "run"], ["history", "run"])
    for command in (*readers, ["simulate", "output/net_vela.tflite"], ["calibrate", "board.csv"]):
        assert json.loads(succeeds(*command, "--json").out)["format_version"] == 1, command
    manifest = Path("run/run.json")
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {"format_version": 99}))
    for command in readers:
        status, _, err = cli(*command)
        assert (status, "a run of format 99" in err) == (2, True), command
