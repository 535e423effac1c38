"""Boards whose memories the probe is not told, and how well a system calibrated to them predicts other models."""

import json
from dataclasses import replace

import numpy as np

from compiler.pipeline.model import load_model
from compiler.pipeline.replay import replay
from compiler.pipeline.staircase import compile_staircase
from compiler.schedule.options import Options
from compiler.target.resolve import resolve_target
from compiler.target.vela_ini.settings import STANDARD_MODES
from tests.support.cli import cli

MLPERF_TINY = ("kws_dscnn_int8", "vww_96_int8", "resnet8_int8", "ad01_int8", "streaming_ww_int8")


def unknown_board(hardware, seed, *, other_bursts=False):
    """Each bandwidth is from a quarter of the system's to twice it, and each latency from half to four times."""
    random = np.random.default_rng(seed)

    def changed(memory, bus_bytes):
        rate, delay = 2 ** random.uniform(-2, 1), 2 ** random.uniform(-1, 2)
        memory = replace(
            memory,
            bytes_per_cycle=min(memory.bytes_per_cycle * rate, bus_bytes),
            read_latency_cycles=round(memory.read_latency_cycles * delay),
            write_latency_cycles=round(memory.write_latency_cycles * delay),
        )
        if not other_bursts:
            return memory
        bus = hardware.accelerator.bus
        return replace(
            memory,
            write_latency_cycles=round(memory.write_latency_cycles * 2 ** random.uniform(-1, 1)),
            burst_bytes=int(random.choice([16, 32, 64, 128])),
            max_reads=min(int(random.choice([2, 4, 8, 32])), bus.max_reads),
        )

    widths = [ports * hardware.accelerator.beat_bytes for ports in hardware.ports_used]
    sram, *external = map(changed, hardware.memories, widths)
    return replace(hardware, sram=sram, external=external[0] if external else None)


def calibrated(log, folder, hardware, *flags):
    """What calibrate prints, and the target that it wrote."""
    (folder / "serial.log").write_text(log, newline="")
    done = cli("calibrate", folder / "serial.log", "--out", folder / "board.ini", "--json", *flags)
    assert done.status == 0, done.err
    names = hardware.accelerator.name, None, STANDARD_MODES[hardware.mode][0]
    return json.loads(done.out), resolve_target(*names, [folder / "board.ini"])


def prediction_errors(data, target, board, driver_cycles):
    """Of a model's smallest and fastest program for the target, against their time on the board."""
    compilation = compile_staircase(load_model(data, "model.tflite"), target.hardware, Options(steps=2))
    return [
        (step.timing.cycles + target.platform.overhead_cycles) / (replay(program.streams, board).cycles + driver_cycles)
        - 1
        for step, program in zip(compilation.staircase.steps, compilation.programs, strict=True)
    ]
