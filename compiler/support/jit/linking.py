"""Loads a kernel's object file without LLVM, whose import takes a tenth of a short command. For x86-64 Linux alone.

Code for a JIT refers to everything by its whole address. So it only has to be copied, with those addresses filled in.
"""

from __future__ import annotations

import ctypes
import mmap
import struct
import sys
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

# From the System V ABI and its supplement for x86-64.
_ELF_64_LITTLE_ENDIAN, _X86_64 = b"\x7fELF\x02\x01", 62
_HEADER = struct.Struct("<18xH20xQ12xH")  # the machine; the offset and the count of the sections
_SECTION = struct.Struct("<4xIQ8xQQIIQ8x")
_SYMBOL = struct.Struct("<I2xHQ8x")  # the offset of its name; its section; its offset there
_RELOCATION = struct.Struct("<QIIq")  # its offset; its type; its symbol; the addend
_ADDRESS = struct.Struct("<Q")
_PROGBITS, _SYMTAB, _RELA, _UNWIND = 1, 2, 4, 0x70000001
_WRITE, _ALLOC = 1, 2
_UNDEFINED, _R_X86_64_64 = 0, 1

_images: list[mmap.mmap] = []  # for as long as the process lives


class _Section(NamedTuple):
    kind: int
    flags: int
    offset: int
    size_bytes: int
    link: int
    info: int
    alignment_bytes: int


class _UnsupportedError(Exception):
    pass


@cache
def linux_host() -> str | None:
    """Tells kinds of CPU apart as finely as LLVM does. None on any other system."""
    try:
        with Path("/proc/cpuinfo").open() as file:
            lines = file.read(8192).partition("\n\n")[0].splitlines()
    except (OSError, ValueError):
        return None
    named = [line for line in lines if line.startswith(("vendor_id", "cpu family", "model\t", "flags"))]
    # NumPy asks the CPU itself, which under an emulator is not the one that Linux describes.
    features = getattr(np._core._multiarray_umath, "__cpu_features__", None)  # type: ignore[attr-defined]
    return repr((named, features)) if sys.platform == "linux" and len(named) == 4 and features else None


def linked_address(object_file: bytes, symbol: str) -> int | None:
    """None for a file with anything unusual in it, or where memory cannot be made executable."""
    if not (linux_host() and object_file.startswith(_ELF_64_LITTLE_ENDIAN)):
        return None
    try:
        return _link(object_file, symbol.encode())
    except (_UnsupportedError, OSError):
        return None


def _link(data: bytes, entry: bytes) -> int:
    machine, first, count = _HEADER.unpack_from(data)
    sections = [*map(_Section._make, _SECTION.iter_unpack(data[first : first + count * _SECTION.size]))]
    places, size_bytes = _places(sections)
    if machine != _X86_64:
        raise _UnsupportedError

    def contents(section: _Section) -> bytes:
        return data[section.offset : section.offset + section.size_bytes]

    image = mmap.mmap(-1, size_bytes, mmap.MAP_PRIVATE)
    base = ctypes.addressof(ctypes.c_char.from_buffer(image))
    for index, place in places.items():
        image[place : place + sections[index].size_bytes] = contents(sections[index])
    [table] = (section for section in sections if section.kind == _SYMTAB)
    names, symbols = contents(sections[table.link]), [*_SYMBOL.iter_unpack(contents(table))]

    def address_of(name_offset: int, section: int, offset: int) -> int:
        if section in places:
            return base + places[section] + offset
        name = names[name_offset : names.index(0, name_offset)].decode()
        if section != _UNDEFINED or not hasattr(_c_library(), name):  # LLVM may call `memset` or `ceil`
            raise _UnsupportedError
        return ctypes.cast(getattr(_c_library(), name), ctypes.c_void_p).value or 0

    for section in (each for each in sections if each.kind == _RELA and each.info in places):
        for offset, kind, index, addend in _RELOCATION.iter_unpack(contents(section)):
            if kind != _R_X86_64_64:
                raise _UnsupportedError
            _ADDRESS.pack_into(image, places[section.info] + offset, address_of(*symbols[index]) + addend)
    if _c_library().mprotect(ctypes.c_void_p(base), ctypes.c_size_t(size_bytes), mmap.PROT_READ | mmap.PROT_EXEC):
        raise _UnsupportedError
    _images.append(image)
    return next(address_of(*each) for each in symbols if names.startswith(entry + b"\0", each[0]))


def _places(sections: list[_Section]) -> tuple[dict[int, int], int]:
    """The offset in the image of each section of code or constants, and the image's size. A kernel never unwinds."""
    places, size_bytes = {}, 0
    for index, section in enumerate(sections):
        if section.flags & _ALLOC and section.kind != _UNWIND:
            if section.kind != _PROGBITS or section.flags & _WRITE or section.alignment_bytes > mmap.PAGESIZE:
                raise _UnsupportedError
            places[index] = size_bytes + -size_bytes % max(section.alignment_bytes, 1)
            size_bytes = places[index] + section.size_bytes
    return places, size_bytes


@cache
def _c_library() -> ctypes.CDLL:
    return ctypes.CDLL(None)
