"""Targets by short names, and small graphs for the scheduler."""

from compiler.ir.passes import (
    Activation,
    Axis,
    Element,
    FeatureMap,
    Kind,
    NpuPass,
    PassGraph,
    Shape,
    StartupPass,
    Storage,
    Window,
)
from compiler.pipeline.model import load_model
from compiler.pipeline.staircase import compile_staircase
from compiler.schedule.options import Options
from compiler.target.resolve import resolve_target
from tests.support.accelerators import U55_U65_ACCELERATORS

MEMORY_MODES = ("Sram_Only", "Shared_Sram", "Dedicated_Sram")
EVERY_TARGET = [(accelerator, mode) for accelerator in U55_U65_ACCELERATORS for mode in MEMORY_MODES]


def hardware_for(accelerator="ethos-u55-128", mode="Shared_Sram"):
    has_dram = "u65" in accelerator or mode == "Dedicated_Sram"
    return resolve_target(
        accelerator, "Ethos_U65_High_End" if has_dram else "Ethos_U55_High_End_Embedded", mode
    ).hardware


def compiled(data, accelerator="ethos-u55-128", mode="Shared_Sram", **options):
    return compile_staircase(load_model(data, "model.tflite"), hardware_for(accelerator, mode), Options(**options))


class PassSketch:
    """Builds a PassGraph of max pools and adds, which is all that memory planning can tell apart."""

    def __init__(self, height, width, depth):
        self.input = Storage("input", Shape(height, width, depth), 1)
        self.passes = [StartupPass(writes=(self.input,))]

    def pool(self, source, taps=1, stride=1, pad=0, depth=None):
        height, width, source_depth = source.shape
        shape = Shape((height + 2 * pad - taps) // stride + 1, width, depth or source_depth)
        return self._add(Kind.MAX_POOL, shape, source, window=Window(y=Axis(taps, stride, 1, pad)))

    def add(self, first, second):
        return self._add(Kind.ADD, first.shape, first, ifm2=view_of(second))

    def graph(self, *outputs):
        return PassGraph(passes=tuple(self.passes), inputs=(self.input,), outputs=outputs)

    def _add(self, kind, shape, source, **fields):
        number = len(self.passes)
        output = Storage(f"t{number}", shape, 1)
        limits = Activation(-128, 127)
        self.passes.append(
            NpuPass(kind=kind, ifm=view_of(source), ofm=view_of(output), activation=limits, source=number, **fields)
        )
        return output


def view_of(storage):
    return FeatureMap.dense(storage, Element.INT8, 0)
