"""The table that the searches work in, with a column for each buffer; and the pairs that are alive together."""

from __future__ import annotations

from compiler.schedule.memory.allocator.buffers import FIRST, LAST, SIZE
from compiler.support.arithmetic import IntArray
from compiler.support.jit.kernels import jit_inlined, jit_inner

# The rows after those of a `Buffer`. BEST are the addresses found. A search has further rows of its own.
GIVEN_ROW, FIRST_PAIR, _FILLED, KEY, ORDER, BEST, BARRED_FROM, BARRED_TO, OWN_ROWS = range(4, 13)
WORK_ROWS = OWN_ROWS + 7
# A buffer may not start in the open interval from BELOW under the OTHER's address to ABOVE over it.
OTHER, BELOW, ABOVE = range(3)


@jit_inner
def take_present(buffers: IntArray, work: IntArray) -> int:
    count = 0
    for row in range(len(buffers)):
        if buffers[row, LAST] >= 0:
            for column in range(buffers.shape[1]):
                work[column, count] = buffers[row, column]
            work[GIVEN_ROW, count] = row
            count += 1
    return count


@jit_inner
def sort_by_key(work: IntArray, count: int) -> None:
    """Shell's sort, which needs no room. Equal keys keep the order of their buffers."""
    for buffer in range(count):
        work[ORDER, buffer] = buffer
    gap = count
    while gap > 1:
        gap = gap // 3 + 1 if gap > 2 else 1
        for end in range(gap, count):
            buffer, place = work[ORDER, end], end
            while place >= gap:
                other = work[ORDER, place - gap]
                if work[KEY, other] < work[KEY, buffer] + (other < buffer):
                    break
                work[ORDER, place], place = other, place - gap
            work[ORDER, place] = buffer


@jit_inner
def count_pairs(work: IntArray, count: int) -> int:
    """Those that are alive together, both ways round. The work grows only with the pairs found."""
    for buffer in range(count):
        work[KEY, buffer] = work[FIRST, buffer]
    sort_by_key(work, count)
    for buffer in range(count + 1):
        work[FIRST_PAIR, buffer] = 0
    for place in range(count):
        earlier, following = work[ORDER, place], place + 1
        while following < count and work[FIRST, work[ORDER, following]] <= work[LAST, earlier]:
            work[FIRST_PAIR, work[ORDER, following] + 1] += 1
            following += 1
        work[FIRST_PAIR, earlier + 1] += following - place - 1
    for buffer in range(count):
        work[FIRST_PAIR, buffer + 1] += work[FIRST_PAIR, buffer]
    return int(work[FIRST_PAIR, count])


@jit_inner
def list_pairs(work: IntArray, count: int, pairs: IntArray) -> None:
    """Each buffer's neighbours, by their numbers. A column of `pairs` holds them in another order meanwhile."""
    for buffer in range(count):
        work[_FILLED, buffer] = work[FIRST_PAIR, buffer]
    for place in range(count):
        earlier, following = work[ORDER, place], place + 1
        while following < count and work[FIRST, work[ORDER, following]] <= work[LAST, earlier]:
            later = work[ORDER, following]
            pairs[work[_FILLED, earlier], BELOW], pairs[work[_FILLED, later], BELOW] = later, earlier
            work[_FILLED, earlier] += 1
            work[_FILLED, later] += 1
            following += 1
    for buffer in range(count - 1, -1, -1):
        for pair in range(work[FIRST_PAIR, buffer], work[FIRST_PAIR, buffer + 1]):
            work[_FILLED, pairs[pair, BELOW]] -= 1
            pairs[work[_FILLED, pairs[pair, BELOW]], OTHER] = buffer
    for buffer in range(count):
        for pair in range(work[FIRST_PAIR, buffer], work[FIRST_PAIR, buffer + 1]):
            pairs[pair, BELOW], pairs[pair, ABOVE] = work[SIZE, buffer], work[SIZE, pairs[pair, OTHER]]


@jit_inner
def allow(work: IntArray, count: int, pairs: IntArray, overlap: IntArray) -> None:
    """`overlap` is a row of `BufferSets.overlaps`."""
    overwritten_input, overwriting_output, input_after, output_after = overlap[1], overlap[2], overlap[3], overlap[4]
    for buffer in range(count):
        row = work[GIVEN_ROW, buffer]
        if row in (overwritten_input, overwriting_output):
            for pair in range(work[FIRST_PAIR, buffer], work[FIRST_PAIR, buffer + 1]):
                if row + work[GIVEN_ROW, pairs[pair, OTHER]] == overwritten_input + overwriting_output:
                    pairs[pair, ABOVE] = input_after if row == overwritten_input else output_after
                    pairs[pair, BELOW] = output_after if row == overwritten_input else input_after


@jit_inlined
def lowest_address(work: IntArray, barred: int, alignment_bytes: int) -> tuple[int, int]:
    """That lies in none of so many barred intervals; and how often they were gone through."""
    address, rounds, settled, spare_bits = 0, 0, False, alignment_bytes - 1
    while not settled:
        settled, rounds = True, rounds + 1
        for other in range(barred):
            if work[BARRED_FROM, other] < address < work[BARRED_TO, other]:
                address, settled = work[BARRED_TO, other] + spare_bits & ~spare_bits, False
    return address, rounds


@jit_inner
def next_random(state: int) -> int:
    """Lehmer's generator: the same on every machine."""
    return state * 48271 % 2147483647
