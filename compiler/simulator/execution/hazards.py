"""What may still be running when a command is issued, and the races that this leaves open.

The hardware compares no addresses. Values are computed one command at a time, so only these checks see a race.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import islice, product
from math import prod
from typing import NamedTuple

import numpy as np

from compiler.simulator.execution.feature_maps import FeatureMap, Span, Volume
from compiler.simulator.execution.launches import Launch
from compiler.simulator.faults import Fault, FaultKind
from compiler.simulator.memory import Access, Box, Memory
from compiler.target.accelerator import Accelerator

_OPERATIONS_IN_FLIGHT = 2


class TouchedBytes(NamedTuple):
    """All bytes that one command touches."""

    offset_bytes: int
    reads: Sequence[Access]  # an operation's feature maps come first
    writes: Sequence[Access]  # an operation's OFM comes first, if it goes to memory


class InFlight:
    def __init__(self, accelerator: Accelerator, memory: Memory) -> None:
        self._memory = memory
        self._transfer_limit = accelerator.transfers_in_flight
        self._operations: list[tuple[Launch, TouchedBytes]] = []
        self._transfers: list[TouchedBytes] = []

    def wait_for_operations(self, remaining: int) -> None:
        del self._operations[: max(0, len(self._operations) - remaining)]

    def wait_for_transfers(self, remaining: int) -> None:
        del self._transfers[: max(0, len(self._transfers) - remaining)]

    def start_transfer(self, touched: TouchedBytes) -> list[Fault]:
        self.wait_for_transfers(self._transfer_limit - 1)
        faults = self.races_with_transfers(touched)
        faults += self._races(touched, [earlier for _, earlier in self._operations], "operation", "KERNEL_WAIT")
        shared = self._memory.shared_byte(touched.reads[0], touched.writes[0])
        if shared is not None:
            message = f"the transfer both reads and writes {touched.reads[0].place(shared)}"
            faults.append(Fault(FaultKind.OVERLAP, message))
        self._transfers.append(touched)
        return faults

    def races_with_transfers(self, touched: TouchedBytes) -> list[Fault]:
        return self._races(touched, self._transfers, "transfer", "DMA_WAIT")

    def start_operation(self, operation: Launch, touched: TouchedBytes) -> list[Fault]:
        """Checks it against itself and the operation before."""
        self.wait_for_operations(_OPERATIONS_IN_FLIGHT - 1)
        faults = [Fault(FaultKind.OVERLAP, message) for message in _overlaps(self._memory, operation, touched)]
        for previous, earlier in self._operations:
            # BLOCKDEP holds back only the fetch of feature maps.
            constants = TouchedBytes(touched.offset_bytes, operation.weights + operation.scale_records, ())
            faults += self._races(constants, [earlier], "operation", "KERNEL_WAIT")
            problem = self._dependency_problem(operation, touched, previous, earlier)
            if problem:
                message = f"BLOCKDEP is {operation.block_dependency}, but {problem}"
                faults.append(Fault(FaultKind.BLOCK_DEPENDENCY, message))
        self._operations.append((operation, touched))
        return faults

    def _races(self, later: TouchedBytes, running: Sequence[TouchedBytes], noun: str, wait: str) -> list[Fault]:
        for since, earlier in enumerate(reversed(running)):
            for own, other in (
                *product(later.reads, earlier.writes),
                *product(later.writes, (*earlier.reads, *earlier.writes)),
            ):
                shared = self._memory.shared_byte(own, other)
                if shared is not None:
                    message = (
                        f"{own.place(shared)} is in this command's {own.name} and in the {other.name} of the {noun} at "
                        f"byte {earlier.offset_bytes}, which may still be running; {wait} {since} is missing"
                    )
                    return [Fault(FaultKind.MISSING_WAIT, message)]
        return []

    def _dependency_problem(
        self, operation: Launch, touched: TouchedBytes, previous: Launch, earlier: TouchedBytes
    ) -> str | None:
        """Job i may start while the previous operation's last BLOCKDEP - i blocks are unfinished."""
        depth = operation.block_dependency
        if depth and previous.table is not None and len(touched.writes) > 1:
            return f"it must be 0: this operation destroys the table of the one at byte {earlier.offset_bytes}"
        if not earlier.writes:
            return None
        written = earlier.writes[0]
        inputs = [
            feature_map
            for feature_map, read in zip(operation.inputs, touched.reads, strict=False)
            if read.start < written.end and written.start < read.end
        ]
        if not depth or not inputs:
            return None
        blocks = [
            previous.ofm.write_access(previous.written_volume(block))
            for block in islice(_blocks(previous, backwards=True), depth)
        ]
        conflicts = []
        for job, (block, channels) in enumerate(islice(_jobs(operation), depth)):
            for read in _job_reads(operation, inputs, block, channels):
                for from_end, write in enumerate(blocks[: depth - job]):
                    shared = self._memory.shared_byte(write, read)
                    if shared is not None:
                        conflicts.append((job + from_end, job, from_end, f"{read.place(shared)} ({read.name})"))
        if not conflicts:
            return None
        limit, job, from_end, place = min(conflicts)
        return (
            f"at most {limit} is safe: job {job} reads {place}, which the operation at byte {earlier.offset_bytes} "
            f"writes in block {from_end} from its end"
        )


def _blocks(operation: Launch, backwards: bool = False) -> Iterator[Volume]:
    """Depth first, then along the width, then down."""
    (height, width, depth), (rows, columns, channels) = operation.computed_shape, operation.block
    order = -1 if backwards else 1
    for y in range(0, height, rows)[::order]:
        for x in range(0, width, columns)[::order]:
            for c in range(0, depth, channels)[::order]:
                yield (y, min(y + rows, height)), (x, min(x + columns, width)), (c, min(c + channels, depth))


def _jobs(operation: Launch) -> Iterator[tuple[Volume, Span]]:
    """Each job's OFM block and IFM channels."""
    return ((block, channels) for block in _blocks(operation) for channels in operation.job_channels(block))


def _job_reads(operation: Launch, inputs: Sequence[FeatureMap], block: Volume, channels: Span) -> Iterator[Access]:
    for feature_map in inputs:
        if (volume := operation.read_volume(feature_map, block, channels)) is not None:
            yield feature_map.read_access(volume)


def _overlaps(memory: Memory, operation: Launch, touched: TouchedBytes) -> Iterator[str]:
    if not touched.writes:
        return
    written = touched.writes[0]
    if _writes_a_byte_twice(memory, written):
        yield "the OFM's tiles and strides put two elements on one byte"
    feature_maps = operation.inputs
    for number, read in enumerate(touched.reads):
        shared = memory.shared_byte(written, read)
        if shared is None:
            continue
        if number >= len(feature_maps) or not _one_to_one(memory, operation, feature_maps[number], written):
            yield f"the OFM overwrites its own {read.name} at {read.place(shared)}, and not one to one"


def _writes_a_byte_twice(memory: Memory, access: Access) -> bool:
    if len(access.boxes) == 1 and _strides_nest(access.boxes[0]):
        return False
    return memory.distinct_bytes(access) < sum(prod(box.shape) * box.element_bytes for box in access.boxes)


def _strides_nest(box: Box) -> bool:
    reach = box.element_bytes
    for stride, count in sorted(zip(map(abs, box.strides), box.shape, strict=True)):
        if count > 1 and stride < reach:
            return False
        reach += (count - 1) * stride
    return True


def _one_to_one(memory: Memory, operation: Launch, source: FeatureMap, written: Access) -> bool:
    """Every input element that is overwritten is read only by the output element that takes its place."""
    ofm = operation.ofm
    if not operation.reads_in_step(source):
        return False
    if source.shape != ofm.shape or source.dtype.itemsize != ofm.dtype.itemsize:
        return False
    pieces = source.pieces()
    if pieces == ofm.pieces():
        return True
    moved = source.addresses() != ofm.addresses()
    touched = memory.touched_elements(written, [piece.box for piece in pieces])
    return not any(
        np.any(moved[piece.part].reshape(hit.shape) & hit) for piece, hit in zip(pieces, touched, strict=True)
    )
