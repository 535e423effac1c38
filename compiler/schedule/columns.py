"""The columns of a schedule's tables."""

from enum import IntEnum

NONE = -1


class Operation(IntEnum):
    """The columns of `Schedule.operations`."""

    PASS = 0
    FIRST_ROW = 1
    END_ROW = 2
    FIRST_CHANNEL = 3
    END_CHANNEL = 4
    TICK = 5  # the allocator's unit of time: a stage, or one slice of it
    LOAD = 6  # a row of `Schedule.loads`, or NONE
    TABLE_SLOT = 7  # or NONE
    DEPENDENCY = 8  # BLOCKDEP


class Load(IntEnum):
    """The columns of `Schedule.loads`: the weights of an operation, or its constant operand."""

    SOURCE = 0  # among the constants
    SIZE_BYTES = 1
    REGION = 2  # where operations read it
    ADDRESS = 3
    FIRST_TICK = 4  # of its buffer's life
    LAST_TICK = 5
    RECORDS_APART = 6  # if so, their offsets are addresses among the constants
    CORES = 7  # and seven more: for each core, the offset and length of its records and of its weights


LOAD_COLUMNS = Load.CORES + 8


class Transfer(IntEnum):
    """The columns of `Schedule.transfers`. All come from the constants."""

    BEFORE = 0  # the operation in front of which it is started
    NEEDED_BY = 1
    SOURCE = 2
    REGION = 3
    ADDRESS = 4
    SIZE_BYTES = 5
