"""Times a compiled model, whichever compiler made it."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from compiler.formats.tflite.compiled import npu_operators
from compiler.formats.tflite.reader import read_tflite
from compiler.simulator.measurement import Timing
from compiler.simulator.timing.replay import replay
from compiler.support.arithmetic import IntArray
from compiler.support.errors import InputError
from compiler.target.accelerator import Accelerator
from compiler.target.hardware import Hardware


def command_streams(compiled: bytes, accelerator: Accelerator) -> list[NDArray[np.uint32]]:
    """One for each `ethos-u` operator."""
    operators = npu_operators(read_tflite(compiled))
    for operator in operators:
        if operator.accelerator != accelerator:
            raise InputError(f"the model is compiled for {operator.accelerator.name}, not for {accelerator.name}")
    return [operator.words for operator in operators]


def replay_compiled(compiled: bytes, hardware: Hardware, sources: Sequence[IntArray] | None = None) -> Timing:
    """Each `ethos-u` operator of a `.tflite` file runs once."""
    return replay(command_streams(compiled, hardware.accelerator), hardware, sources)
