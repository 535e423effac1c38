"""Times command streams and compiled models, whichever compiler made them, with their family's timing model."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import NDArray

from compiler.formats.tflite.calls import once_per_run
from compiler.formats.tflite.compiled import RESIDENT_PREFIX, npu_operators
from compiler.formats.tflite.model import TfliteModel
from compiler.formats.tflite.reader import read_tflite
from compiler.npu.family import family_of
from compiler.schedule.program import Program
from compiler.simulator.measurement import Timing
from compiler.simulator.timing.attribution import Account
from compiler.simulator.timing.replay import replay_runs
from compiler.simulator.timing.streams import StreamWork, total_cycles
from compiler.simulator.timing.vela_sources import action_sources
from compiler.support.arithmetic import IntArray
from compiler.support.errors import InputError
from compiler.support.quick_classes import replace
from compiler.target.accelerator import Accelerator
from compiler.target.hardware import COMMAND_STREAM, Hardware, Region


def replay(
    streams: Sequence[NDArray[np.uint32]], hardware: Hardware, sources: Sequence[IntArray] | None = None
) -> Timing:
    """The streams run one after another. `sources` gives the source operator of each action in each of them."""
    return replay_runs([streams], hardware, family_of(hardware.accelerator).timing, sources)[0].timing()


def replay_programs(programs: Sequence[Program], hardware: Hardware) -> list[Account]:
    sources = [part for program in programs for part in program.sources]
    return replay_runs([each.streams for each in programs], hardware, family_of(hardware.accelerator).timing, sources)


def stream_work(words: NDArray[np.uint32], accelerator: Accelerator) -> StreamWork:
    """Decodes a stream once, for `work_cycles` on many memory systems."""
    return family_of(accelerator).timing.stream_work([words], accelerator)


def work_cycles(streams: Iterable[StreamWork], hardware: Hardware) -> float:
    return total_cycles(streams, hardware, family_of(hardware.accelerator).timing)


def sources_from_debug_database(
    text: str, streams: Sequence[NDArray[np.uint32]], accelerator: Accelerator
) -> list[IntArray]:
    """The `sources` of a model that Vela compiled."""
    return action_sources(text, [family_of(accelerator).timing.decode_commands(words) for words in streams])


def command_streams(compiled: bytes, accelerator: Accelerator) -> list[NDArray[np.uint32]]:
    """One for each `ethos-u` operator."""
    return _streams_of(read_tflite(compiled), accelerator)


def streams_of_a_run(compiled: bytes, accelerator: Accelerator) -> list[NDArray[np.uint32]]:
    """Each as often as one inference runs it."""
    model = read_tflite(compiled)
    return once_per_run(model, _streams_of(model, accelerator))


def _streams_of(model: TfliteModel, accelerator: Accelerator) -> list[NDArray[np.uint32]]:
    operators = npu_operators(model)
    for operator in operators:
        if operator.accelerator != accelerator:
            raise InputError(f"the model is compiled for {operator.accelerator.name}, not for {accelerator.name}")
    return [operator.words for operator in operators]


def replay_compiled(compiled: bytes, hardware: Hardware, sources: Sequence[IntArray] | None = None) -> Timing:
    """One inference of a `.tflite` file, as if the firmware had copied what is resident."""
    model = read_tflite(compiled)
    streams = once_per_run(model, _streams_of(model, hardware.accelerator))
    return replay(streams, with_banks_of(compiled, hardware), sources and once_per_run(model, sources))


def with_banks_of(compiled: bytes, hardware: Hardware) -> Hardware:
    """A bank that is not resident lies with the file, unless the hardware has a place for it."""
    places = {}
    for operator in npu_operators(read_tflite(compiled)):
        for region, tensor in operator.banks.items():
            places[region] = 0 if tensor.name.startswith(RESIDENT_PREFIX) else hardware.memory_index(Region.CONSTANTS)
        if operator.has_resident_commands:
            places[COMMAND_STREAM] = 0
    return replace(hardware, placements=tuple((places | dict(hardware.placements)).items()))
