"""The `COP1` payload that the Ethos-U driver is handed: which hardware it is for, then the command stream."""

from __future__ import annotations

from enum import IntEnum

import numpy as np
from numpy.typing import ArrayLike, NDArray

from compiler.support.errors import InputError, StreamError
from compiler.target.accelerator import ACCELERATORS, Accelerator, FamilyName

HEADER_BYTES = 32  # as we write it
MAX_STREAM_WORDS = 1 << 22

_MAGIC = int.from_bytes(b"COP1", "little")
_RELEASE = 0x0010  # only logged by the driver
_ARCHITECTURE_IDS = {FamilyName.U55: 0x10066001, FamilyName.U65: 0x10066001, FamilyName.U85: 0x20007000}
_CHECKED_CONFIG_BITS = 0xF800000F  # product, custom DMA and MACs


class _Action(IntEnum):
    CONFIG = 1
    STREAM = 2
    NO_OP = 5


def pack_payload(words: ArrayLike, accelerator: Accelerator) -> bytes:
    stream = np.asarray(words, dtype="<u4")
    if stream.size >= MAX_STREAM_WORDS:
        raise InputError(f"the command stream has {stream.nbytes} bytes, and the driver takes less than 16 MiB")
    config = (_Action.CONFIG | _RELEASE << 16, accelerator.config_word, _ARCHITECTURE_IDS[accelerator.family])
    padding = (_Action.NO_OP,) * 3  # the stream must start at a multiple of 16 bytes
    announcement = _Action.STREAM | (stream.size >> 16) << 8 | (stream.size & 0xFFFF) << 16
    return np.array([_MAGIC, *config, *padding, announcement], dtype="<u4").tobytes() + stream.tobytes()


def unpack_payload(data: bytes) -> tuple[Accelerator, NDArray[np.uint32]]:
    words = np.frombuffer(data, "<u4", len(data) // 4)
    if data[:4] == b"COP2":
        raise StreamError("the driver payload has the format COP2; compile the model for COP1")
    if words.size == 0 or words[0] != _MAGIC:
        raise StreamError("the driver payload does not start with COP1")
    accelerator, position = None, 1
    while position < words.size:
        word = int(words[position])
        position += 1
        if word & 0xFF == _Action.CONFIG and position < words.size:
            accelerator = _accelerator_of(int(words[position]))
            position += 2
        elif word & 0xFF == _Action.STREAM:
            count = (word >> 8 & 0xFF) << 16 | word >> 16
            if accelerator is None:
                raise StreamError("the driver payload does not say which accelerator it is for")
            if position + count > words.size:
                raise StreamError(f"the driver payload announces {count} words and holds {words.size - position}")
            return accelerator, words[position : position + count]
        elif word & 0xFF != _Action.NO_OP:
            raise StreamError(f"the driver payload has an unknown or incomplete action {word & 0xFF}")
    raise StreamError("the driver payload holds no command stream")


def _accelerator_of(config_word: int) -> Accelerator:
    for accelerator in ACCELERATORS.values():
        if (accelerator.config_word ^ config_word) & _CHECKED_CONFIG_BITS == 0:
            return accelerator
    raise StreamError(f"the model is compiled for configuration {config_word:#010x}, which is no known Ethos-U")
