from hypothesis import given
from hypothesis import strategies as st

from compiler.schedule.family import TableMemory
from compiler.schedule.memory.table_slots import assign_slots

SLOT_BYTES = 256
TABLES = [bytes([number]) * size for number, size in enumerate([256] * 10 + [1024, 1024, 2048])]


def memory(survives):
    return TableMemory(address=0, slots=8, slot_bytes=SLOT_BYTES, survives_other_operations=survives)


def wrong_lookups(tables, islands, survives, slots, loads):
    """The plain checker: keep the 2 KiB, and list the operations that would not find their table."""
    area, wrong = bytearray(b"?" * 2048), []
    for operation, table in enumerate(tables):
        if islands[operation] != islands[operation - 1] or (table is None and not survives):
            area[:] = b"?" * 2048
        for load in loads:
            if load.operation == operation:
                area[load.slot * SLOT_BYTES : load.slot * SLOT_BYTES + len(load.table)] = load.table
        start = slots[operation] * SLOT_BYTES
        if table is not None and (start % len(table) or area[start : start + len(table)] != table):
            wrong.append(operation)
    return wrong


@given(st.lists(st.sampled_from([None, *TABLES]), max_size=40), st.booleans())
def test_every_operation_finds_its_table(tables, survives):
    islands = [operation // 25 for operation in range(len(tables))]
    assert wrong_lookups(tables, islands, survives, *assign_slots(tables, islands, memory(survives))) == []


def test_the_checker_sees_a_table_that_another_operation_destroyed():
    tables, islands = [TABLES[0], None, TABLES[0]], [0, 0, 0]
    assert wrong_lookups(tables, islands, False, *assign_slots(tables, islands, memory(True))) == [2]


def test_eight_small_tables_are_each_loaded_once():
    _, loads = assign_slots(TABLES[:8] * 3, [0] * 24, memory(True))
    assert len(loads) == 8
