"""A step that another beats gives its place to a candidate that was passed over."""

from compiler.pipeline import staircase
from compiler.pipeline.model import load_model
from compiler.target.resolve import resolve_target
from tests.support.shared import shared_path


def test_understudies_only_improve_a_staircase(monkeypatch):
    model = load_model(shared_path("models/tosa/resnet8_int8.tosa").read_bytes(), "resnet8")

    def steps(understudies):
        monkeypatch.setattr(staircase, "_MOST_UNDERSTUDIES", understudies)
        compilation = staircase.compile_staircase(model, resolve_target("u55-256").hardware)
        return {(step.footprint.arena_bytes, step.timing.cycles) for step in compilation.staircase.steps}

    monkeypatch.setattr(staircase, "_FAR_SLOWER", 0)
    plain, filled = steps(0), steps(24)
    assert filled - plain and len(filled) <= 24
    assert all(any(size <= room and cycles <= time for size, cycles in filled) for room, time in plain)
