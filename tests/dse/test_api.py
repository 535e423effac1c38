import dataclasses
import inspect

import numpy as np
import pytest

from compiler.pipeline.simulate import verify_compiled
from dse import api
from dse.zoo.catalogue import build_zoo_model
from tests.support.sweeps import TINY, rows_of

SPEC = {"workloads": [TINY], "space": {"accelerator": ["u55-32", "u55-256"], "sram": ["16 B", "64 KiB"]}}


def test_the_public_names_are_still_there():
    """Add to this, and never take from it."""
    promised = {
        "run": "spec out jobs",
        "size": "sources deadline headroom out jobs",
        "compile_model": "model accelerator system memory_mode config strategy arena_cache_bytes",
        "use_in_executorch": "strategy arena_cache_bytes",
        "Design": "id rank reason columns response_ms arena_cache_bytes",
        "Sizing": "design runner_up nearest_miss timing_verdict tolerated_slowdown safer_design provision_bytes",
        "CompiledModel": "data sram_bytes provision_bytes cycles latency_ms",
        "DoesNotFitError": "needed_bytes available_bytes",
        "InputError": "cause",
    }
    assert set(api.__all__) == set(promised)
    for name, parts in promised.items():
        assert set(parts.split()) <= set(inspect.signature(getattr(api, name)).parameters)


def test_run_gives_the_rows_of_designs_csv(tmp_path):
    designs = api.run(SPEC, out=tmp_path)
    for design, row in zip(designs, rows_of(tmp_path / "designs.csv"), strict=True):
        assert (design.id, str(design.rank or ""), design.reason) == (row["design"], row["rank"], row["reason"])
        for column in row.keys() - {"design", "rank", "reason", "feasible", "status"}:
            value = design.columns.get(column, "")
            assert value == (row[column] if isinstance(value, str) else pytest.approx(float(row[column])))
    assert api.size(tmp_path) == api.size(SPEC)


def test_size_writes_nothing_unless_asked(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    sizing = api.size(SPEC, deadline="1 s")
    assert sizing.design.columns["accelerator"] == "ethos-u55-32"
    assert sizing.provision_bytes == {name: sizing.design.columns[f"{name}_bytes"] for name in ("sram", "flash")}
    missed = api.size(SPEC, deadline="1 ns")
    assert dataclasses.replace(missed, nearest_miss=None) == api.Sizing(
        design=None, runner_up=None, nearest_miss=None, tolerated_slowdown=None, provision_bytes={}
    )
    assert "deadline" in missed.nearest_miss.reason
    assert not list(tmp_path.iterdir())


def test_compile_model_keeps_its_budget(tmp_path):
    path = tmp_path / "tiny.tflite"
    path.write_bytes(build_zoo_model("autoencoder", {"width": 0.1, "input_size": 8}))
    with pytest.raises(api.DoesNotFitError) as caught:
        api.compile_model(path, "ethos-u55-128", arena_cache_bytes=1)
    compiled = api.compile_model(path, "ethos-u55-128", arena_cache_bytes=caught.value.needed_bytes)
    assert compiled.sram_bytes == caught.value.needed_bytes
    assert compiled.latency_ms == pytest.approx(compiled.cycles / 5e5)
    assert verify_compiled(compiled.data, path.read_bytes()).passed


def test_values_may_be_given_as_a_notebook_has_them(tmp_path):
    space = {"accelerator": "u55-32", "sram": range(4096, 8193, 4096), "clock": np.linspace(1e8, 2e8, 2)}
    designs = api.run({"workloads": [TINY], "space": space, "steps": np.int64(2)})
    found = sorted((design.columns["sram_budget_bytes"], design.columns["clock_hz"]) for design in designs)
    assert found == [(4096, 1e8), (4096, 2e8), (8192, 1e8), (8192, 2e8)]
    (tmp_path / "soc.ini").write_text("[Memory_Mode.Small]\ninherit=Memory_Mode.Shared_Sram\narena_cache_size=16\n")
    with pytest.raises(api.DoesNotFitError, match="has 16:"):
        api.compile_model("zoo:autoencoder", "u55-32", memory_mode="Small", config=tmp_path / "soc.ini")


@pytest.mark.parametrize(
    "call",
    [
        lambda: api.run({"workloads": "zoo:nothing"}),
        lambda: api.run(SPEC, jobs=-1),
        lambda: api.size(),
        lambda: api.size(SPEC, deadline=10),
        lambda: api.size(SPEC, "zoo:ds_cnn"),
        lambda: api.compile_model("missing.tflite", "ethos-u55-128"),
    ],
)
def test_bad_input_raises_input_error(call):
    with pytest.raises(api.InputError):
        call()


def test_a_design_s_arena_budget_compiles_to_what_fits_its_sram():
    for design in api.run({"workloads": ["zoo:autoencoder"], "space": {"accelerator": "u55-32"}}):
        (budget_bytes,) = design.arena_cache_bytes.values()
        compiled = api.compile_model("zoo:autoencoder", "u55-32", arena_cache_bytes=budget_bytes)
        assert budget_bytes < compiled.provision_bytes["sram"] == design.columns["sram_budget_bytes"]
