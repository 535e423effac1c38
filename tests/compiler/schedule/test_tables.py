import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from compiler.schedule.family import TableMemory
from compiler.schedule.memory.table_slots import assign_slots

SLOT_BYTES = 256
TABLES = [bytes([number]) * size for number, size in enumerate([256] * 10 + [1024, 1024, 2048])]


def memory(survives):
    return TableMemory(address=0, slots=8, slot_bytes=SLOT_BYTES, survives_other_operations=survives)


def assigned(tables, islands, survives):
    numbers = np.array([-1 if table is None else TABLES.index(table) for table in tables], dtype=np.int64)
    sizes = np.array([len(table or "") for table in tables], dtype=np.int64)
    return assign_slots(numbers, sizes, np.array(islands, dtype=np.int64), np.array([0, len(tables)]), memory(survives))


def wrong_lookups(tables, islands, survives, slots, is_loaded):
    """The plain checker: keep the 2 KiB, and list the operations that would not find their table."""
    area, wrong = bytearray(b"?" * 2048), []
    for operation, table in enumerate(tables):
        if islands[operation] != islands[operation - 1] or (table is None and not survives):
            area[:] = b"?" * 2048
        start = slots[operation] * SLOT_BYTES
        if is_loaded[operation]:
            area[start : start + len(table)] = table
        if table is not None and (start % len(table) or area[start : start + len(table)] != table):
            wrong.append(operation)
    return wrong


@given(st.lists(st.sampled_from([None, *TABLES]), max_size=40), st.booleans())
def test_every_operation_finds_its_table(tables, survives):
    islands = [operation // 25 for operation in range(len(tables))]
    assert wrong_lookups(tables, islands, survives, *assigned(tables, islands, survives)) == []


def test_the_checker_sees_a_table_that_another_operation_destroyed():
    tables, islands = [TABLES[0], None, TABLES[0]], [0, 0, 0]
    assert wrong_lookups(tables, islands, False, *assigned(tables, islands, True)) == [2]


def test_eight_small_tables_are_each_loaded_once():
    _, is_loaded = assigned(TABLES[:8] * 3, [0] * 24, True)
    assert is_loaded.sum() == 8
