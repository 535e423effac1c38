"""A step that another beats gives its place to a candidate that was passed over."""

from compiler.pipeline import staircase
from compiler.pipeline.model import load_model
from compiler.schedule.options import Options
from compiler.target.resolve import resolve_target
from tests.support.shared import shared_path


def test_understudies_only_improve_a_staircase(monkeypatch):
    model = load_model(shared_path("models/kws_dscnn_int8.tflite").read_bytes(), "kws")
    hardware = resolve_target("u65-256", "Ethos_U65_High_End", "Dedicated_Sram").hardware

    def steps(understudies):
        monkeypatch.setattr(staircase, "_MOST_UNDERSTUDIES", understudies)
        compilation = staircase.compile_staircase(model, hardware, Options(steps=16))
        return {(step.footprint.cache_bytes, step.timing.cycles) for step in compilation.staircase.steps}

    monkeypatch.setattr(staircase, "_FAR_SLOWER", 0)
    plain, filled = steps(0), steps(24)
    assert filled - plain and len(filled) <= 16
    assert all(any(size <= room and cycles <= time for size, cycles in filled) for room, time in plain)
