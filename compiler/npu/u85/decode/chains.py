"""What one launch leaves inside the NPU for the next: a chain's result, or accumulators."""

from __future__ import annotations

from compiler.npu.u85.decode.operations import Operand, Operation
from compiler.npu.u85.registers import AccumulatorStart, Storage
from compiler.simulator.execution.fields import illegal
from compiler.simulator.execution.hazards import TouchedBytes
from compiler.simulator.execution.launches import Kind
from compiler.simulator.memory import Array
from compiler.support.quick_classes import replace

_MOST_MEMBERS = 4
_MOST_MEMORY_OPERANDS = 3


class Chain:
    """The members so far. An operation that writes to memory by itself is a chain of one."""

    def __init__(self) -> None:
        self.members: list[Operation] = []
        self.offset_bytes = 0  # of the head
        self._results: list[Array] = []  # by buffer

    def add(self, operation: Operation, offset_bytes: int) -> None:
        """Raises `CommandError` if it cannot be the next member."""
        number = len(self.members)
        if not number:
            self.offset_bytes = offset_bytes
        self.members.append(operation)
        buffers = {operand.buffer for operand in operation.operands if operand.storage is Storage.CHAINED}
        if buffers and max(buffers) >= number:
            raise illegal(f"chaining buffer {max(buffers)} is read, but no member of this chain has written it")
        if number:
            self._check_follower(operation, buffers)
        if operation.result.storage is not Storage.CHAINED:
            return
        if operation.kind in (Kind.RESIZE, Kind.IDLE_POOL):
            raise illegal(f"a {operation.kind.value} cannot start a chain")
        if number + 1 == _MOST_MEMBERS:
            raise illegal(f"a chain has at most {_MOST_MEMBERS} members")
        if operation.result.buffer != number:
            raise illegal(f"member {number} of a chain writes buffer {number}, not {operation.result.buffer}")

    def _check_follower(self, operation: Operation, buffers: set[int]) -> None:
        head, where = self.members[0], f"the chain from byte {self.offset_bytes}"
        if operation.kind is not Kind.ELEMENTWISE or len(self.members) - 2 not in buffers:
            raise illegal(f"{where} goes on, so this must be an elementwise operation on its last result")
        if operation.output.reorders:
            raise illegal("transposing, reversing and chaining exclude each other")
        for name, own, heads in (
            ("OFM size", operation.shape, head.shape),
            ("block", operation.block, head.block),
            ("micro-block", operation.microblock, head.microblock),
            ("accumulator width", operation.accumulators.bits, head.accumulators.bits),
            ("BLOCKDEP", operation.block_dependency, head.block_dependency),
        ):
            if own != heads:
                raise illegal(f"the {name} is {own}, but {heads} at the head of {where}")
        if (count := sum(len(member.inputs) for member in self.members)) > _MOST_MEMORY_OPERANDS:
            raise illegal(f"{where} has {count} operands in memory; at most {_MOST_MEMORY_OPERANDS} are allowed")

    def keep(self, result: Array) -> None:
        self._results.append(result)

    def values(self, operand: Operand) -> Array:
        values, wanted = self._results[operand.buffer], operand.map
        if values.shape != wanted.shape or values.itemsize != wanted.dtype.itemsize:
            written = f"buffer {operand.buffer} holds {values.dtype}{list(values.shape)}"
            raise illegal(f"the {wanted.name} is {wanted.dtype}{list(wanted.shape)}, but chaining {written}")
        return values.view(wanted.dtype)

    def as_one_operation(self) -> tuple[Operation, TouchedBytes]:
        """That is how it counts for KERNEL_WAIT and BLOCKDEP."""
        whole, *followers = self.members
        if followers:
            inputs = tuple(each for member in followers for each in member.inputs)
            whole = replace(whole, ofm=followers[-1].ofm, member_inputs=inputs)
        touched = touched_bytes(whole, self.offset_bytes)
        tables = [member.table for member in followers if member.table is not None]
        return whole, touched._replace(reads=[*touched.reads, *tables])


class KeptAccumulators:
    """Only the very next operation can go on from them."""

    def __init__(self) -> None:
        self._kept: tuple[Operation, Array] | None = None

    def keep(self, operation: Operation, values: Array) -> None:
        self._kept = operation, values

    def take(self, operation: Operation) -> Array | None:
        kept, self._kept = self._kept, None
        if operation.accumulators.start is not AccumulatorStart.KEPT:
            return None
        if kept is None:
            raise illegal("the accumulators are to be kept, but the operation before left none")
        forms = [(each.shape, each.microblock, each.accumulators.bits) for each in (kept[0], operation)]
        if forms[0] != forms[1]:
            raise illegal(f"kept accumulators cannot change their size, micro-block and bits: {forms[0]} to {forms[1]}")
        return kept[1]


def touched_bytes(operation: Operation, offset_bytes: int) -> TouchedBytes:
    reads = [*(feature_map.read_access() for feature_map in operation.inputs), *operation.constants]
    return TouchedBytes(offset_bytes, reads, [operation.ofm.write_access()] if operation.ofm.tiles else [])
