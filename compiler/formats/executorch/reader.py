"""Bytes to a checked Method. Slot numbers follow ExecuTorch's schema with the identifier ET12."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache
from typing import TypeVar

from compiler.formats.executorch.model import Delegate, DelegateCall, KernelCall, Method, PteTensor
from compiler.formats.flatbuffer import Flatbuffer, Table, check_identifier, damaged
from compiler.formats.tensors import MAX_TENSOR_BYTES, check_shape
from compiler.support.errors import InputError

T = TypeVar("T")

IDENTIFIER = b"ET12"
MAX_DELEGATE_CALLS = 1000
MAX_ARGUMENTS = 2_000_000  # over all calls, with the members of lists

_EXTENDED_HEADER, _SEGMENT_BASE_POSITION = b"eh00", 24
_KERNEL, _DELEGATE, _JUMP = 1, 2, 4  # kinds of instruction
_TENSOR, _TENSOR_LISTS = 5, (10, 11)  # kinds of value
_TYPES_BY_BYTES = {
    1: (0, 1, 11, 12, 13, 16, 17, 23, 24, 25, 26),
    2: (2, 5, 15, 22, 27),
    4: (3, 6, 8, 14, 28),
    8: (4, 7, 9, 29),
    16: (10,),
}
_ELEMENT_BYTES = {code: size_bytes for size_bytes, codes in _TYPES_BY_BYTES.items() for code in codes}


def is_pte(data: bytes) -> bool:
    """Of any version."""
    return data[4:6] == b"ET" and data[6:8].isdigit()


def read_pte(data: bytes) -> Method:
    """The method that has delegates. Others, such as those that return a constant, count only in the file's size."""
    if is_pte(data) and data[4:8] != IDENTIFIER:
        raise InputError(f"this is ExecuTorch's format {data[4:8].decode()}; only {IDENTIFIER.decode()} is known")
    check_identifier(data, IDENTIFIER, "PyTorch .pte")
    return _Reader(bytes(data)).method()


def _item(items: Sequence[T], index: int, what: str) -> T:
    if not 0 <= index < len(items):
        raise damaged(f"it refers to {what} {index}, and has {len(items)}")
    return items[index]


def _child(table: Table, slot: int, what: str) -> Table:
    if (child := table.table(slot)) is None:
        raise damaged(f"{what} is empty")
    return child


class _Reader:
    def __init__(self, data: bytes) -> None:
        self._buffer = Flatbuffer(data)
        self._root = self._buffer.root()
        self._segments, self._inline = self._root.tables(4), self._root.tables(3)
        has_segments = data[8:12] == _EXTENDED_HEADER
        self._segment_base = self._buffer.unpack("Q", _SEGMENT_BASE_POSITION)[0] if has_segments else 0
        self._argument_count = 0

    def method(self) -> Method:
        segment_ends = (self._segment_base + each.scalar(0, "Q") + each.scalar(1, "Q") for each in self._segments)
        self._buffer.copy(max(segment_ends, default=0), 0)  # a cut file is noticed, whichever segment it lost
        plan = self._chosen(self._root.tables(1))
        values = _values(plan.tables(2))
        buffers = plan.vector(8, "q")[1:]
        if min(buffers, default=0) < 0 or sum(buffers) > MAX_TENSOR_BYTES:
            raise damaged(f"its planned buffers have {', '.join(map(str, buffers[:8]))} bytes")
        calls = self._calls(plan, values)
        if (count := sum(isinstance(call, DelegateCall) for call in calls)) > MAX_DELEGATE_CALLS:
            raise InputError(f"the program calls {count:,} delegates; the limit is {MAX_DELEGATE_CALLS:,}")
        segment = cache(self._segment)
        return Method(
            calls=tuple(calls),
            edges=tuple(dict.fromkeys(self._tensors(values, plan.vector(3, "i") + plan.vector(4, "i")))),
            output_bytes=sum(tensor.size_bytes for tensor in self._tensors(values, plan.vector(4, "i"))),
            tensors=tuple(dict.fromkeys(tensor for value in values for tensor in value)),
            planned_bytes=sum(buffers),
            value_count=len(values),
            argument_count=self._argument_count,
            named_data={entry.text(0): segment(entry.scalar(1, "I")) for entry in self._root.tables(7)},
            file_bytes=len(self._buffer.data),
        )

    def _chosen(self, plans: Sequence[Table]) -> Table:
        if not plans:
            raise damaged("it has no method")
        delegating = [plan for plan in plans if plan.vector_extent(7)[1]]
        if len(delegating) > 1:
            names = ", ".join(repr(plan.text(0)) for plan in delegating[:5])
            raise InputError(f"the methods {names} all have delegates; export each to a file of its own")
        return (delegating or plans)[0]

    def _calls(self, plan: Table, values: Sequence[tuple[PteTensor, ...]]) -> list[KernelCall | DelegateCall]:
        """Both branches of a condition count."""
        names, blob = [table.text(0) for table in plan.tables(6)], cache(self._blob)
        delegates = []
        for table in plan.tables(7):
            place = _child(table, 1, "a delegate")
            specs = {spec.text(0): spec.text(1) for spec in table.tables(2)}
            delegates.append(Delegate(table.text(0), blob(place.scalar(0, "b"), place.scalar(1, "I")), specs))
        calls: list[KernelCall | DelegateCall] = []
        for chain in plan.tables(5):
            for position, instruction in enumerate(chain.operator_tables(2)):
                kind, call = instruction.scalar(0, "B"), _child(instruction, 1, "an instruction")
                if kind == _JUMP and call.scalar(1, "i") <= position:
                    raise InputError(
                        "the program has a loop, so its time cannot be told; unroll it, or export its body"
                    )
                if kind == _KERNEL:
                    # The last argument is what the kernel returns, which repeats its outputs.
                    arguments = call.vector(1, "i")
                    outputs = self._tensors(values, arguments[-1:])
                    written = set(outputs)
                    inputs = tuple(each for each in self._tensors(values, arguments[:-1]) if each not in written)
                    calls.append(KernelCall(_item(names, call.scalar(0, "i"), "operator"), inputs, outputs))
                elif kind == _DELEGATE:
                    delegate = _item(delegates, call.scalar(0, "i"), "delegate")
                    calls.append(DelegateCall(delegate, self._tensors(values, call.vector(1, "i"))))
        return calls

    def _tensors(self, values: Sequence[tuple[PteTensor, ...]], indices: Sequence[int]) -> tuple[PteTensor, ...]:
        found = [_item(values, index, "value") for index in indices]
        self._argument_count += sum(max(len(value), 1) for value in found)
        if self._argument_count > MAX_ARGUMENTS:
            raise InputError(f"the program's calls have more than the limit of {MAX_ARGUMENTS:,} arguments")
        return tuple(tensor for value in found for tensor in value)

    def _blob(self, location: int, index: int) -> bytes:
        return self._segment(index) if location else _item(self._inline, index, "inline blob").blob(0)

    def _segment(self, index: int) -> bytes:
        segment = _item(self._segments, index, "segment")
        return self._buffer.copy(self._segment_base + segment.scalar(0, "Q"), segment.scalar(1, "Q"))


def _values(tables: Sequence[Table]) -> list[tuple[PteTensor, ...]]:
    """The tensors in each value: one, those of a list, or none."""
    kinds = [table.scalar(0, "B") for table in tables]
    single = [
        (_tensor(_child(table, 1, f"value {index}"), index),) if kind == _TENSOR else ()
        for index, (table, kind) in enumerate(zip(tables, kinds, strict=True))
    ]
    values: list[tuple[PteTensor, ...]] = list(single)
    for index, kind in enumerate(kinds):
        if kind in _TENSOR_LISTS:
            members = _child(tables[index], 1, f"value {index}").vector(0, "i")
            values[index] = tuple(tensor for at in members if at != -1 for tensor in _item(single, at, "value"))
    return values


def _tensor(table: Table, index: int) -> PteTensor:
    code, shape, extra = table.scalar(0, "b"), table.vector(2, "i"), table.table(9)
    if code not in _ELEMENT_BYTES:
        raise damaged(f"value {index} has the type number {code}")
    check_shape(f"value {index}", shape, 8 * _ELEMENT_BYTES[code])
    is_planned, is_external = table.table(6) is not None, extra is not None and extra.scalar(2, "b") == 1
    return PteTensor(
        shape=shape,
        element_bytes=_ELEMENT_BYTES[code],
        is_planned=is_planned,
        is_constant=not is_planned and (is_external or table.scalar(5, "I") > 0),
        is_external=is_external,
    )
