"""Many small tables as one. A NumPy call costs about the same for ten rows as for a thousand."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import accumulate, pairwise, repeat
from typing import Any, TypeVar

import numpy as np

from compiler.support.arithmetic import IntArray

BATCH_ROWS = 3072  # more would gain little, and leave the CPU's caches
_KEPT_BYTES = 16 << 20

_Item = TypeVar("_Item")
_Rows = TypeVar("_Rows")


def keep_freed_memory() -> None:
    """Once glibc has freed a block this large, it no longer returns smaller ones to the system, to fault in again."""
    np.empty(_KEPT_BYTES, dtype=np.uint8)


def batches(
    items: Iterable[_Item], rows_of: Callable[[_Item], int], kind_of: Callable[[_Item], object] = lambda _: None
) -> Iterator[list[_Item]]:
    """Neighbours of one kind with at most `BATCH_ROWS` rows together, or one item that has more."""
    batch: list[_Item] = []
    rows = 0
    for item in items:
        if batch and (rows + rows_of(item) > BATCH_ROWS or kind_of(item) != kind_of(batch[0])):
            yield batch
            batch, rows = [], 0
        batch.append(item)
        rows += rows_of(item)
    if batch:
        yield batch


def joined(tables: Sequence[_Rows]) -> _Rows:
    """Arrays one after another; or dataclasses of arrays, field by field."""
    first: Any = tables[0]
    if isinstance(first, np.ndarray):
        return np.concatenate(tables)  # type: ignore[arg-type,return-value]
    fields = {name: joined([getattr(table, name) for table in tables]) for name in first.__dataclass_fields__}
    return type(tables[0])(**fields)


def from_columns(kind: type[_Item], count: int, **columns: Iterable[Any]) -> list[_Item]:
    """So many of a dataclass with slots, given a column for each field. Twice as fast as calling it for each."""
    made: list[Any] = [*map(object.__new__, repeat(kind, count))]
    for name in kind.__dataclass_fields__:  # type: ignore[attr-defined]
        deque(map(getattr(kind, name).__set__, made, columns[name]), maxlen=0)
    return made


def split(rows: _Rows, counts: Iterable[int]) -> list[_Rows]:
    """The reverse, for anything that can be sliced."""
    return [rows[first:end] for first, end in pairwise(accumulate(counts, initial=0))]  # type: ignore[index]


def offsets(counts: Sequence[int] | IntArray, repeats: Sequence[int] | IntArray) -> IntArray:
    """Where each table starts among the joined ones, given their `counts` of rows; each so many times."""
    sizes = np.array(counts, dtype=np.int64)
    return np.asarray(sizes.cumsum() - sizes).repeat(repeats)


def distinct_rows(table: IntArray) -> tuple[IntArray, IntArray]:
    """The first row of each kind, and for every row the number of its kind."""
    rows = np.ascontiguousarray(table).view(np.dtype((np.void, table.shape[1] * table.itemsize)))[:, 0]
    _, firsts, kinds = np.unique(rows, return_index=True, return_inverse=True)
    return firsts, kinds
