"""The blob of an `EthosUBackend` delegate: named blocks, each with a head of 32 bytes and padded to 16."""

from __future__ import annotations

import struct
from collections.abc import Mapping

from compiler.formats.flatbuffer import damaged
from compiler.formats.raw.program import Edge, RawProgram, edge_of
from compiler.support.arithmetic import round_up
from compiler.support.errors import InputError

_HEAD = struct.Struct("<16sI?11x")  # name, length, and whether the data is a key of the program's named data
_EDGE = struct.Struct("<9i")  # six sizes, element bytes, offset, region
_COUNT_BYTES = 4
_ALIGNMENT_BYTES = 16
_FIRST, _LAST = "vela_bin_stream", "vela_end_stream"
_NAMES = (_FIRST, "cmd_data", "weight_data", "scratch_size", "inputs", "outputs", _LAST)


def read_blocks(blob: bytes, named_data: Mapping[str, bytes]) -> RawProgram:
    blocks = _blocks(blob, named_data)
    if missing := [name for name in _NAMES if name not in blocks]:
        raise damaged(f"a delegate lacks its block {missing[0]}")
    if len(blocks["scratch_size"]) != _COUNT_BYTES:
        raise damaged("a delegate's scratch size is no 32-bit number")
    return RawProgram(
        payload=blocks["cmd_data"],
        constants=blocks["weight_data"],
        scratch_bytes=int.from_bytes(blocks["scratch_size"], "little"),
        cache_bytes=None,
        inputs=_edges("input", blocks["inputs"]),
        outputs=_edges("output", blocks["outputs"]),
    )


def most_frame_bytes(edge_count: int) -> int:
    """What a blob holds besides the payload and the constants."""
    return len(_NAMES) * (_HEAD.size + _ALIGNMENT_BYTES) + edge_count * _EDGE.size


def _blocks(blob: bytes, named_data: Mapping[str, bytes]) -> dict[str, bytes]:
    blocks: dict[str, bytes] = {}
    position = 0
    while _LAST not in blocks and position + _HEAD.size <= len(blob):
        spelling, size_bytes, is_external = _HEAD.unpack_from(blob, position)
        name, start = spelling.partition(b"\0")[0].decode(errors="replace"), position + _HEAD.size
        if name not in _NAMES:
            raise InputError(f"a delegate has the block {name!r}: the file is damaged, or from a newer ExecuTorch")
        if name in blocks or (name == _FIRST) != (position == 0) or start + size_bytes > len(blob):
            raise damaged(f"the block {name} of a delegate is out of place or cut short")
        blocks[name] = blob[start : start + size_bytes]
        if is_external:
            key = blocks[name].decode(errors="replace")
            if key not in named_data:
                raise InputError(f"a delegate's {name} is in a .ptd file; export without external_block_placements")
            blocks[name] = named_data[key]
        position = start + round_up(size_bytes, _ALIGNMENT_BYTES)
    return blocks


def _edges(role: str, data: bytes) -> tuple[Edge, ...]:
    if len(data) != _COUNT_BYTES + _EDGE.size * int.from_bytes(data[:_COUNT_BYTES], "little"):
        raise damaged(f"a delegate's list of {role}s has the wrong length")
    rows = _EDGE.iter_unpack(data[_COUNT_BYTES:])
    return tuple(edge_of(role, number, row[:6], *row[6:]) for number, row in enumerate(rows))
