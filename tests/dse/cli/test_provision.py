"""The bytes that a design asks for are enough for its exported files, as they are."""

import json

import numpy as np
import pytest
import yaml

from compiler.formats.tflite.compiled import arena_plan, npu_operators
from compiler.formats.tflite.reader import read_tflite
from compiler.pipeline.replay import replay_compiled
from compiler.pipeline.simulate import CompiledModel
from compiler.simulator.comparison.inputs import random_inputs
from compiler.simulator.reference import run_reference_sequence
from compiler.simulator.sharing import SharedMemory
from dse import api
from tests.support.cli import cli
from tests.support.schedules import hardware_for
from tests.support.shared import shared_model
from tests.support.sweeps import TINY, rows_of

U55 = {"accelerator": "ethos-u55-128", "system": "Ethos_U55_High_End_Embedded", "strategy": "Size"}
U65 = {"accelerator": "ethos-u65-256", "system": "Ethos_U65_High_End", "memory_mode": "Dedicated_Sram"}
FRAME_BYTES, STATE_BYTES = 192 * 192, 768


def sweep(folder, workloads, space=U55, **document):
    (folder / "spec.yaml").write_text(yaml.safe_dump({"workloads": workloads, "space": space, "steps": 2, **document}))
    finished = cli("run", folder / "spec.yaml", "--out", folder / "run", "--jobs", 0)
    assert finished.status == 0, finished.err
    return rows_of(folder / "run" / "points.csv")


def export(folder):
    """The manifest, each file's bytes, and the memory to provision."""
    finished = cli("export", folder / "run", "--out", folder / "out")
    assert finished.status == 0, finished.err
    [path] = (folder / "out").glob("*/export.json")
    manifest = json.loads(path.read_text())
    files = [(path.parent / model["file"]).read_bytes() for model in manifest["models"]]
    return manifest, files, json.loads(cli("size", folder / "run", "--json").out)["provision"]


def test_a_kept_frame_and_a_models_state_survive_the_other_workloads(tmp_path):
    names = ("yolo_fastest_face_192_int8", "mobilenet_v2_035_160_int8", "dtln_int8")
    workloads = [{"model": str(shared_model(name)), "preserve_inputs": name == names[0]} for name in names]
    points = sweep(tmp_path, workloads)[:3]
    manifest, files, provision = export(tmp_path)
    assert [int(point["persistent_bytes"]) for point in points] == [FRAME_BYTES, 0, STATE_BYTES]
    arena_bytes = max(int(point["arena_bytes"]) for point in points) + FRAME_BYTES + STATE_BYTES
    assert provision["sram"]["total_bytes"] == arena_bytes + sum(int(point["runtime_bytes"]) for point in points)
    assert provision["flash"]["total_bytes"] >= sum(map(len, files))
    # The runtime puts its kernels' scratch after a file's own tensors, so each file must claim all the state.
    assert {island.scratch_bytes for file in files for island in npu_operators(read_tflite(file))} == {arena_bytes}
    assert [replay_compiled(file, hardware_for()).cycles for file in files] == [int(row["cycles"]) for row in points]

    board, generator = SharedMemory([CompiledModel(file) for file in files]), np.random.default_rng(0)
    frame, image, *sounds = (random_inputs(board.models[index].model, generator) for index in (0, 1, 2, 2))
    heard = [board.run(2, sounds[0])]
    board.run(0, frame)
    board.run(1, image)
    heard.append(board.run(2, sounds[1]))
    offset = manifest["models"][0]["state_offset"]
    assert board.arena[offset : offset + FRAME_BYTES].tobytes() == frame[0].tobytes()
    np.testing.assert_equal(heard, run_reference_sequence(shared_model(names[2]).read_bytes(), sounds))


def test_state_that_vela_placed_keeps_an_arena_of_its_own(tmp_path):
    workloads = [str(shared_model(name)) for name in ("kws_dscnn_int8", "dtln_int8")]
    sweep(tmp_path, workloads, {**U55, "compiler": "vela", "strategy": "Performance"})
    manifest, files, provision = export(tmp_path)
    assert [model["shares_arena"] for model in manifest["models"]] == [True, False]
    arenas = [npu_operators(read_tflite(file))[0].scratch_bytes for file in files]
    assert provision["sram"]["activations_bytes"] + provision["sram"]["state_bytes"] >= sum(arenas)


# The least arena in which a 32-bit TensorFlow Lite Micro ran each, beyond the planned bytes and the CPU's state.
@pytest.mark.parametrize(
    ("name", "measured_bytes"),
    [
        ("kws_dscnn_int8", 464),
        ("vww_96_int8", 464),
        ("dtln_int8", 560),
        ("awkward/float_io_ad01", 576),
        ("rnnoise_int8", 1104),
        ("awkward/resource_variables_okay_nabu", 2416),
        ("keyword_scrambled_svdf_int8", 5424),
    ],
)
def test_the_runtimes_bytes_are_never_too_few_and_not_many_more(tmp_path, name, measured_bytes):
    point = sweep(tmp_path, [str(shared_model(name))])[0]
    planned_bytes, runtime_bytes = (
        int(point["arena_bytes"]) + int(point["persistent_bytes"]),
        int(point["runtime_bytes"]),
    )
    assert measured_bytes <= runtime_bytes <= 1.25 * measured_bytes + 1024
    assert int(point["min_sram_bytes"]) == int(point["sram_bytes"]) == planned_bytes + runtime_bytes


@pytest.mark.parametrize(("name", "beyond_cache_bytes"), [("kws_dscnn_int8", 480), ("yolo_fastest_face_192_int8", 592)])
def test_the_runtime_reserves_a_dedicated_cache_in_dram_too(tmp_path, name, beyond_cache_bytes):
    point = sweep(tmp_path, [str(shared_model(name))], U65)[-1]
    measured_bytes = int(point["cache_bytes"]) + beyond_cache_bytes - int(point["arena_bytes"])
    assert measured_bytes <= int(point["runtime_bytes"]) <= 1.25 * measured_bytes + 1024
    assert int(point["dram_bytes"]) == sum(int(point[f"{part}_bytes"]) for part in ("arena", "runtime", "flash"))
    assert point["sram_bytes"] == point["cache_bytes"]


def test_with_no_runtime_only_the_programs_bytes_count(tmp_path):
    for space in (U55, U65):
        point = sweep(tmp_path, [TINY], space, runtime="none")[-1]
        assert point["runtime_bytes"] == "0"
        assert point["sram_bytes"] == point["arena_bytes" if space is U55 else "cache_bytes"]


@pytest.mark.parametrize("space", [U55, {**U55, "memory_mode": "Sram_Only"}, U65, {**U55, "compiler": "vela"}])
def test_flash_holds_the_whole_file_wherever_it_runs_from(tmp_path, space):
    point = sweep(tmp_path, [str(shared_model("keyword_scrambled_svdf_int8"))], {**space, "sram": "1 MiB"})[0]
    _, [file], provision = export(tmp_path)
    assert len(file) <= int(point["flash_bytes"]) == provision["flash"]["total_bytes"] <= len(file) + 512
    if space.get("memory_mode") == "Sram_Only":
        assert int(point["sram_bytes"]) > len(file) + int(point["arena_bytes"]) + int(point["persistent_bytes"])


@pytest.mark.parametrize(("name", "on_cpu"), [("two_signatures", 0), ("while_body", 3)])
def test_every_subgraph_is_listed_and_has_its_place_in_the_arena(tmp_path, name, on_cpu):
    path = shared_model(f"reported/{name}")
    finished = cli("compile", path, "--forbid-cpu-fallback", "--output-dir", tmp_path)
    assert finished.status == (on_cpu > 0)
    assert f"3 on the NPU, {on_cpu} on the CPU" in finished.out
    compiled = api.compile_model(path, "ethos-u55-128")
    model = read_tflite(compiled.data)
    for subgraph, offsets in list(zip(model.subgraphs, arena_plan(model), strict=True))[1:]:
        for tensor, offset in zip(subgraph.tensors, offsets, strict=True):
            assert tensor.data is not None or 0 <= offset <= compiled.sram_bytes - tensor.size_bytes
    (tmp_path / "compiled.tflite").write_bytes(compiled.data)
    simulated = json.loads(cli("simulate", tmp_path / "compiled.tflite", "--against", path, "--json").out)
    assert simulated["status"] == "ok" and simulated["values_compared"]
    assert simulated["cpu_ops"] == on_cpu


@pytest.mark.parametrize("compiler", ["native", "vela"])
def test_workloads_that_are_not_together_get_what_each_would_alone(tmp_path, compiler):
    workloads = [{"model": "zoo:ds_cnn", "rate": "600 Hz"}, {"model": "zoo:resnet8", "rate": "300 Hz"}]
    space = {**U55, "compiler": compiler, "strategy": ["Size", "Performance"], "sram": [1024, 14000, 20000, 65536]}
    apart = sweep(tmp_path, workloads, space, together=False)
    designs = rows_of(tmp_path / "run" / "designs.csv")
    columns = ("status", "cycles", "sram_bytes", "program_hash")
    for index, workload in enumerate(workloads):
        alone = sweep(tmp_path, [workload], space)
        assert [[row[name] for name in columns] for row in apart[index::2]] == [
            [row[name] for name in columns] for row in alone
        ]
    assert {row["status"] for row in apart} == {"ok", "does_not_fit"}
    for design in (design for design in designs if design["status"] == "ok"):
        points = [row for row in apart if row["design"] == design["design"]]
        assert all(row["response_ms"] in (row["latency_ms"], "") for row in points)
        for column in ("sram_bytes", "flash_bytes"):
            assert int(design[column]) == max(int(row[column]) for row in points)


def test_a_design_that_misses_its_requirements_is_exported_only_by_force(tmp_path):
    design = sweep(tmp_path, [{**TINY, "deadline": "1 ns"}])[0]["design"]
    refused = cli("export", tmp_path / "run", design, "--out", tmp_path / "out")
    assert refused.status == 1 and "its deadline is" in refused.err and "--force" in refused.err
    assert not (tmp_path / "out").exists()
    assert cli("export", tmp_path / "run", design, "--out", tmp_path / "out", "--force").status == 0
    [manifest] = (tmp_path / "out").glob("*/export.json")
    assert json.loads(manifest.read_text())["meets_requirements"] is False
