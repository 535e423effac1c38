"""Finds the banks of a deployable file, and takes out those that are stored in another memory."""

from __future__ import annotations

from collections.abc import Collection
from typing import NamedTuple

from compiler.formats.tflite.compiled import RESIDENT_PREFIX, npu_operators
from compiler.formats.tflite.model import Tensor, TfliteModel
from compiler.formats.tflite.reader import read_tflite
from compiler.formats.tflite.writer import BUFFER_ALIGNMENT, write_tflite
from compiler.support.quick_classes import replace
from compiler.target.hardware import COMMAND_STREAM


class BankInFile(NamedTuple):
    region: int  # or COMMAND_STREAM, of which there is one for each `ethos-u` operator
    offset: int  # from the start of the file
    data: bytes
    is_resident: bool


def banks_in(compiled: bytes) -> list[BankInFile]:
    """In the order of the main subgraph's tensors, which cutting does not change."""
    model = read_tflite(compiled)
    return [
        BankInFile(region, _aligned_offset(compiled, tensor.data), tensor.data, tensor.name.startswith(RESIDENT_PREFIX))
        for index, region in sorted(_bank_tensors(model).items())
        if (tensor := model.main.tensors[index]).data
    ]


def without_banks(compiled: bytes, regions: Collection[int]) -> bytes:
    """Each of these keeps a few bytes, so that the runtime has an address to give the driver, which redirects it."""
    model = read_tflite(compiled)
    tensors = list(model.main.tensors)
    for index, region in _bank_tensors(model).items():
        if region in regions:
            tensors[index] = _stub(tensors[index], region)
    return write_tflite(replace(model, subgraphs=(replace(model.main, tensors=tuple(tensors)), *model.subgraphs[1:])))


def _bank_tensors(model: TfliteModel) -> dict[int, int]:
    """The region of each, by its index in the main subgraph."""
    regions: dict[int, int] = {}
    for island in npu_operators(model):
        regions |= {island.regions[region]: region for region in island.banks}
        if island.has_resident_commands:
            regions[model.main.operators[island.index].inputs[0]] = COMMAND_STREAM
    return regions


def _stub(tensor: Tensor, region: int) -> Tensor:
    return replace(tensor, shape=(BUFFER_ALIGNMENT,), data=f"region {region}".encode().ljust(BUFFER_ALIGNMENT, b"\0"))


def _aligned_offset(file: bytes, data: bytes) -> int:
    """A buffer follows its length, which tells it from the same bytes inside another."""
    length = len(data).to_bytes(4, "little")
    offset = file.index(length + data) + len(length)
    while offset % BUFFER_ALIGNMENT:
        offset = file.index(length + data, offset - len(length) + 1) + len(length)
    return offset
