"""A small application with a chain and interruptions, from the spec to the exported files."""

import json
from functools import partial

import numpy as np
import pytest
import yaml

from compiler.formats.executorch.reader import read_pte
from compiler.formats.tflite.reader import read_tflite
from compiler.pipeline.simulate import CompiledModel
from compiler.simulator.comparison.inputs import random_inputs
from compiler.simulator.reference import run_reference, run_reference_sequence
from compiler.simulator.sharing import SharedMemory
from dse.zoo.catalogue import build_zoo_model
from tests.support.cli import cli
from tests.support.exact import cut_at_logits
from tests.support.shared import shared_path

U55 = {"accelerator": "u55-32", "system": "Ethos_U55_High_End_Embedded", "memory_mode": "Shared_Sram"}
U65 = {"accelerator": "u65-256", "system": "Ethos_U65_High_End", "memory_mode": "Dedicated_Sram"}
U85 = {"accelerator": "u85-128", "system": "Ethos_U85_SYS_Flash_High", "memory_mode": "Shared_Sram"}
MARKUP = "<i>sound</i>"


def sized(folder, space, period_us, *flags, **document):
    """A chain of two image models, each of which takes longer than the period of the sound."""
    (folder / "image.tflite").write_bytes(cut_at_logits(build_zoo_model("resnet8", {})))
    workloads = [
        {"model": "zoo:dtln", "name": MARKUP, "width": 0.1, "input_size": 16, "rate": f"{1e6 / period_us:.0f} Hz"},
        {"model": "image.tflite", "name": "look", "rate": "5 Hz", "preserve_inputs": True, "interruptible": True},
        {"model": "image.tflite", "name": "name", "after": "look", "probability": "2%", "interruptible": True},
    ]
    chains = [{"name": "visitor", "path": ["look", "name"], "deadline": "100 ms"}]
    spec = {"workloads": workloads, "chains": chains, "space": space, "steps": 2, **document}
    (folder / "spec.yaml").write_text(yaml.safe_dump(spec))
    return answer("size", folder / "spec.yaml", "--out", folder / "run", "--jobs", 0, *flags)


def answer(*arguments):
    finished = cli(*arguments, "--json")
    assert finished.status in (0, 1), finished.err
    return json.loads(finished.out)


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("application")
    assert sized(folder, U55, 500)["design"]
    return folder / "run"


@pytest.mark.parametrize(("space", "period_us"), [(U55, 500), (U65, 40), (U85, 200)], ids=["u55", "u65", "u85"])
def test_the_exported_models_are_exact_with_the_sound_at_every_cut(tmp_path, space, period_us):
    provision = sized(tmp_path, space, period_us)["provision"]
    assert cli("export", tmp_path / "run", "--out", tmp_path / "out").status == 0
    [path] = (tmp_path / "out").glob("*/export.json")
    models = json.loads(path.read_text())["models"]
    files, sources = ([(path.parent / model[key]).read_bytes() for model in models] for key in ("file", "source"))
    chip, generator = SharedMemory([CompiledModel(file) for file in files]), np.random.default_rng(0)
    cuts = [len(model["pieces"]) - 1 for model in models[1:]]
    assert min(cuts) > 0
    sounds = [random_inputs(read_tflite(sources[0]), generator) for _ in range(sum(cuts) + 1)]
    frames, heard = [random_inputs(read_tflite(source), generator) for source in sources[1:]], []

    def listen():
        heard.append(chip.run(0, sounds[len(heard)]))

    for index, (frame, count) in enumerate(zip(frames, cuts, strict=True), start=1):
        np.testing.assert_equal(chip.run(index, frame, [listen] * count), run_reference(sources[index], frame))
    listen()  # this shows the state that the interruptions left
    np.testing.assert_equal(heard, run_reference_sequence(sources[0], sounds))
    assert chip.arena[models[1]["state_offset"] :].tobytes().startswith(frames[0][0].tobytes())

    sram, shared = provision["sram"], chip.cache if space is U65 else chip.arena
    assert len(shared) == sram["total_bytes"] - sram.get("runtime_bytes", 0) - sram.get("handover_bytes", 0)
    assert sum(map(len, files)) <= provision["flash"]["total_bytes"]


def test_what_is_held_at_cuts_needs_room_in_a_named_dram_too(tmp_path):
    memories = {"psram": {"bandwidth": "4 GB/s"}, "mram": {"bandwidth": "16 GB/s", "latency": "20 ns"}}
    found = sized(tmp_path, U65 | {"sram": "4 KiB"}, 80, memories=memories)
    assert found["choice"]["workloads"][1]["pieces_ms"][1:]
    memories["psram"]["size"] = found["provision"]["dram"]["total_bytes"] - 16
    assert "bytes of psram" in sized(tmp_path, U65 | {"sram": "4 KiB"}, 80, memories=memories)["nearest_miss"]["reason"]


def test_without_interruption_nothing_passes(tmp_path, run):
    spec = (run.parent / "spec.yaml").read_text().replace("interruptible: true", "interruptible: false")
    (run.parent / "uncut.yaml").write_text(spec)
    found = answer("size", run.parent / "uncut.yaml", "--out", tmp_path, "--jobs", 0)
    assert found["design"] is None and f"{MARKUP} responds in up to" in found["nearest_miss"]["reason"]


def test_the_figures_follow_from_the_pieces_and_the_probability(run):
    found = answer("size", run)
    sound, look, name = found["choice"]["workloads"]
    longest_ms = max(look["pieces_ms"] + name["pieces_ms"])
    assert sound["response_ms"] == pytest.approx(longest_ms + sound["latency_ms"])
    assert sound["response_with_headroom_ms"] == pytest.approx(1.2 * sound["response_ms"])
    assert sound["response_with_headroom_ms"] <= 0.5 < 1.2 * (1.6 * longest_ms + sound["latency_ms"])
    load = (2000 * sound["latency_ms"] + 5 * look["latency_ms"] + 0.1 * name["latency_ms"]) / 1e3
    assert found["choice"]["npu_load"] == pytest.approx(load)
    assert found["provision"]["sram"]["handover_bytes"] == 16  # ten logits, aligned


def test_headroom_decides_and_the_answer_without_it_is_shown(run):
    usual = answer("size", run)
    grown = answer("size", run, "--headroom", "sram=30%")
    assert grown["choice"]["sram_budget_bytes"] >= 1.3 * grown["choice"]["sram_bytes"]
    assert usual["without_headroom"]["design"] == answer("size", run, "--headroom", "none")["design"]
    hopeless = answer("size", run, "--headroom", "time=5000%")
    assert hopeless["design"] is None and hopeless["without_headroom"]
    assert "with 5000% headroom" in hopeless["nearest_miss"]["reason"]


def test_the_time_lines_reach_the_bounds_within_the_sram(run):
    found = answer("explain", run)
    sound, visitor = found["timelines"]
    assert (sound["of"], visitor["of"]) == (MARKUP, "visitor")
    assert sound["response_ms"] == pytest.approx(found["workloads"][0]["response_ms"])
    assert visitor["response_ms"] == pytest.approx(found["chains"][0]["response_ms"])
    [wait] = sound["waits"]
    assert wait["waiting_ms"] == pytest.approx(sound["response_ms"] - found["workloads"][0]["latency_ms"])
    turns = visitor["turns"]
    assert [turn["start_ms"] for turn in turns[1:]] == pytest.approx([turn["end_ms"] for turn in turns[:-1]])
    assert {turn["workload"] for turn in turns if turn["held_bytes"]} == {MARKUP}
    assert 0.9 * found["sram_bytes"] < max(turn["sram_bytes"] for turn in turns) <= found["sram_bytes"]


def test_the_time_line_is_drawn_and_names_stay_text(run, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    lines = cli("explain", run).out.splitlines()
    lanes = [line.split()[1] for line in lines if line.startswith(MARKUP) and "#" in line.split()[1]]
    assert len(lanes) == 2 and lanes[0].startswith("--") and lanes[0].endswith("#")
    page, turns = (run / "report.html").read_text(), [each["turns"] for each in answer("explain", run)["timelines"]]
    assert page.count('<rect class="runs"') == sum(map(len, turns))
    assert MARKUP not in page and "&lt;i&gt;sound&lt;/i&gt; waits for look" in page


def test_flags_state_an_application_and_some_cannot_amend_a_run(tmp_path, run):
    flags = ["--rate", "5Hz", "--after", "b=a", "--probability", "2%", "--chain", "a,b:1s", "--accelerator", "u55-32"]
    found = answer("size", "a=zoo:autoencoder", "b=zoo:autoencoder", *flags, "--out", tmp_path, "--jobs", 0)["choice"]
    assert [each["mean_rate_hz"] for each in found["workloads"]] == [5, pytest.approx(0.1)]
    assert found["chains"][0]["response_ms"] == pytest.approx(found["latency_ms"])
    refused = partial(cli, "size", run)
    assert "needs a new sweep" in refused("--interruptible", "look").err
    assert "has no rate of its own" in refused("--rate", "name=1Hz").err
    assert refused("--chain", "name,look").status == 2


def test_a_pte_hands_over_the_results_of_its_method(tmp_path):
    path = shared_path("models/executorch/cpu_between_u55_uncompiled.pte")
    flags = ["--after", "b=a", "--accelerator", "u55-128", "--out", tmp_path, "--jobs", 0]
    found, result = answer("size", f"a={path}", "b=zoo:autoencoder", *flags), read_pte(path.read_bytes()).edges[-1]
    assert 0 <= found["provision"]["sram"]["handover_bytes"] - result.size_bytes < 16
