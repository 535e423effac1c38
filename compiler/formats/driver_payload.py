"""The payload that the Ethos-U driver is handed: which hardware it is for, then the command stream.

The Cortex-M driver takes the format `COP1`, a list of actions. Linux's takes `COP2`, a header before the stream.
"""

from __future__ import annotations

import struct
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

# Name, version and length; the entry's kind and length; its metadata's length, name, version and length; the
# configuration and architecture; where the edges lie; the SRAM that is needed; and padding to 16 bytes.
_SECOND_HEADER = struct.Struct("<4sII4x II I4sII II II4x i")
_SECOND_MAGIC = b"COP2"
_FILE_HEAD_BYTES, _ENTRY_HEAD_BYTES, _METADATA_BYTES, _FACTS_BYTES = 16, 8, 36, 20
_EDGES_IN_ARENA, _EDGES_APART = 1, 2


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


def pack_second_format(words: ArrayLike, accelerator: Accelerator, sram_bytes: int, *, separate_io: bool) -> bytes:
    stream = np.asarray(words, dtype="<u4").tobytes()
    length_bytes = _SECOND_HEADER.size - _FILE_HEAD_BYTES + len(stream)
    frame = (_SECOND_MAGIC, 1, length_bytes, 1, length_bytes - _ENTRY_HEAD_BYTES)
    hardware = (accelerator.config_word, _ARCHITECTURE_IDS[accelerator.family])
    edges = _EDGES_APART if separate_io else _EDGES_IN_ARENA
    metadata = (_METADATA_BYTES, b"VEUM", 1, _FACTS_BYTES, *hardware, edges, sram_bytes)
    return _SECOND_HEADER.pack(*frame, *metadata, -1) + stream


def has_separate_io(data: bytes) -> bool:
    return data.startswith(_SECOND_MAGIC) and _unpack_second_format(data)[2]


def _unpack_second_format(data: bytes) -> tuple[Accelerator, NDArray[np.uint32], bool]:
    if len(data) < _SECOND_HEADER.size:
        raise StreamError("the driver payload is cut short in its COP2 header")
    _, version, _, kind, entry_bytes, metadata_bytes, name, _, _, config, _, edges, _, _ = _SECOND_HEADER.unpack_from(
        data
    )
    is_known = (version, kind, metadata_bytes, name) == (1, 1, _METADATA_BYTES, b"VEUM")
    if not is_known or edges not in (_EDGES_IN_ARENA, _EDGES_APART):
        raise StreamError("the driver payload has a COP2 header that is damaged, or of a later version")
    count, held = (_FILE_HEAD_BYTES + _ENTRY_HEAD_BYTES + entry_bytes) // 4, len(data) // 4
    if not _SECOND_HEADER.size // 4 <= count <= held:
        raise StreamError(f"the driver payload announces {count} words and holds {held}")
    return _accelerator_of(config), np.frombuffer(data, "<u4", count)[_SECOND_HEADER.size // 4 :], edges == _EDGES_APART


def unpack_payload(data: bytes) -> tuple[Accelerator, NDArray[np.uint32]]:
    words = np.frombuffer(data, "<u4", len(data) // 4)
    if data.startswith(_SECOND_MAGIC):
        return _unpack_second_format(data)[:2]
    if words.size == 0 or words[0] != _MAGIC:
        raise StreamError("the driver payload does not start with COP1 or COP2")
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
