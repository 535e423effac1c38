import csv
import hashlib
import sys
from dataclasses import replace

import pytest

from compiler.pipeline.replay import replay_compiled
from compiler.schedule.options import Allocator, Options
from compiler.support.errors import InputError
from compiler.target.catalogue import read_catalogue
from compiler.target.resolve import platform_with_notes
from compiler.target.vela_ini.settings import Part
from dse.engine.backend import Job, ModelFile, Request
from dse.engine.vela.backend import VelaBackend
from dse.zoo.catalogue import build_zoo_model
from tests.support.shared import shared_model
from tests.support.vela import system_flags, vela_run

U55 = ("ethos-u55-128", "Ethos_U55_High_End_Embedded", "Shared_Sram")
U65 = ("ethos-u65-512", "Ethos_U65_High_End", "Dedicated_Sram")
U85 = ("ethos-u85-256", "Ethos_U85_SYS_DRAM_Mid", "Dedicated_Sram")
U85_FLASH = ("ethos-u85-128", "Ethos_U85_SYS_Flash_High", "Shared_Sram")
SMALLEST, FASTEST = Request("Size", 0), Request("Performance", None)


@pytest.fixture(scope="module")
def model():
    return build_zoo_model("mobilenet_v1", {})


def job_for(target, request=FASTEST, **options):
    accelerator, system, mode = target
    catalogue = read_catalogue()
    sections = catalogue.section(Part.SYSTEM, system), catalogue.section(Part.MODE, mode)
    return Job(
        model_sha256="",
        drop_float_edges=False,
        accelerator=accelerator,
        platform=platform_with_notes(accelerator.split("-")[1], *sections)[0],
        options=Options(**options),
        request=request,
    )


def compile_with(data, job, executable=None):
    return VelaBackend(executable).compile(job, ModelFile(hashlib.sha256(data).hexdigest(), "model.tflite", data))


def only_step(data, job):
    (step,) = compile_with(data, job).staircase.steps
    return step


def run_by_hand(data, target, cache_bytes):
    """With Arm's own ini. Gives the run and its summary."""
    run = vela_run(data, target[0], *system_flags(*target[1:]), "--arena-cache-size", cache_bytes, "--enable-debug-db")
    return run, run.files[f"model_summary_{target[1]}.csv"].decode()


def script(folder, body):
    path = folder / "my vela"
    path.write_text(f"#!/bin/sh\n{body}\n")
    path.chmod(0o755)
    return str(path)


@pytest.mark.parametrize("target", [U55, U65, U85, U85_FLASH, (*U55[:2], "Sram_Only")])
def test_it_gives_what_vela_gives_by_hand(model, target):
    job = job_for(target, Request("Performance", 60_000))
    compiled, (run, text) = compile_with(model, job), run_by_hand(model, target, 60_000)
    (step,), summary = compiled.staircase.steps, next(csv.DictReader(text.splitlines()))
    assert compiled.export(0) == run.compiled
    assert step.footprint.shared_sram_bytes(job.platform.mode) == 1024 * float(summary["sram_memory_used"])
    reported_kib = sum(float(value) for column, value in summary.items() if column.endswith("_memory_used"))
    assert (
        step.footprint.arena_bytes + step.footprint.cache_bytes + step.footprint.constant_bytes == 1024 * reported_kib
    )
    assert step.timing.cycles == replay_compiled(run.compiled, job.hardware).cycles
    assert sum(layer.cycles for layer in step.timing.layers) == step.timing.cycles
    assert {layer.source for layer in step.timing.layers} >= set(range(28))


def test_a_chain_is_charged_to_the_operator_at_its_head():
    staircase = compile_with(shared_model("resnet8_int8").read_bytes(), job_for(U85)).staircase
    cycles = {layer.source: layer.cycles for layer in staircase.steps[0].timing.layers}
    convolution, addition = staircase.operators[2:4]
    assert (convolution.kind, addition.kind, addition.cpu_reason) == ("CONV_2D", "ADD", None)
    assert cycles[convolution.index] >= convolution.mac_count / 256
    assert addition.index not in cycles


def test_requests_and_switches_reach_vela(model):
    smallest, fastest = (only_step(model, job_for(U55, request)) for request in (SMALLEST, FASTEST))
    assert smallest.footprint.arena_bytes < fastest.footprint.arena_bytes
    assert smallest.timing.cycles > fastest.timing.cycles
    for options in ({"cascading": False}, {"allocator": Allocator.LINEAR}):
        assert (
            only_step(model, job_for(U55, SMALLEST, **options)).footprint.arena_bytes > smallest.footprint.arena_bytes
        )
    assert only_step(model, job_for(U55, weight_buffering=False)).timing.cycles > fastest.timing.cycles
    assert only_step(model, job_for(U65, SMALLEST)).footprint.cache_bytes == 0
    with pytest.raises(InputError, match="cannot preserve"):
        only_step(model, job_for(U55, preserve_inputs=True))


@pytest.mark.parametrize(
    ("name", "on_cpu", "persistent_bytes"),
    [
        ("awkward/float_io_ad01", {"QUANTIZE", "DEQUANTIZE"}, 0),
        ("dtln_int8", set(), 2 * (128 + 2 * 128)),
    ],
)
def test_cpu_operators_and_state(name, on_cpu, persistent_bytes):
    staircase = compile_with(shared_model(name).read_bytes(), job_for(U55)).staircase
    assert {operator.kind for operator in staircase.operators if operator.cpu_reason} == on_cpu
    assert staircase.steps[0].footprint.persistent_bytes == persistent_bytes


def test_float_edges_can_be_left_out():
    job = replace(job_for(U55, SMALLEST), drop_float_edges=True)
    staircase = compile_with(shared_model("awkward/float_io_ad01").read_bytes(), job).staircase
    assert not any(operator.cpu_reason for operator in staircase.operators)
    assert staircase.steps[0].footprint.arena_bytes < 640 * 4  # the float input alone


def test_an_executable_gives_what_the_installed_vela_gives(model, tmp_path):
    executable = script(tmp_path, f'exec "{sys.executable}" -m ethosu.vela "$@"')
    assert compile_with(model, job_for(U55), executable).staircase == compile_with(model, job_for(U55)).staircase


@pytest.mark.parametrize(
    ("body", "error", "cause"),
    [
        ("echo 'Error: no room'; exit 1", InputError, "no compiled .tflite file: Error: no room"),
        ("exit 0", InputError, "gave no reason"),
        ("kill -SEGV $$", RuntimeError, "crashed with signal 11"),
    ],
)
def test_a_failing_vela_is_reported(model, tmp_path, body, error, cause):
    with pytest.raises(error, match=cause):
        compile_with(model, job_for(U55), script(tmp_path, body))
