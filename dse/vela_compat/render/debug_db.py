"""NAME_debug.xml: which commands belong to which operator, in the tables and columns of Vela's debug database."""

from __future__ import annotations

import csv
import io
from collections.abc import Iterable, Iterator, Sequence
from xml.sax.saxutils import quoteattr

import numpy as np

from compiler.formats.command_stream import LAUNCHES
from compiler.npu.family import family_of
from compiler.simulator.measurement import NO_SOURCE
from dse.report.cells import text_cell
from dse.report.console import printable
from dse.vela_compat.single import SingleProgram

_Row = Sequence[object]


def debug_database(program: SingleProgram, network: str) -> bytes:
    """An operator has the same id in each table: its index in the model, plus one."""
    operators = {operator.index: operator for operator in program.staircase.operators}
    sources = [(index + 1, text_cell(each.kind), index) for index, each in operators.items()]
    optimised = [(index + 1, index + 1, each.kind) for index, each in operators.items() if each.cpu_reason is None]
    perf = [
        (*[each.index + 1] * 3, each.kind, text_cell(each.name), layer.cycles, layer.cycles, each.mac_count)
        for layer in program.step.timing.layers
        if (each := operators.get(layer.source))
    ]
    perf_columns = ("id", "source_id", "optimised_id", "operator", "name", "op_cycles", "npu_cycles", "mac_count")
    tables = (
        _table("source", ("id", "operator", "ext_key"), sources),
        _table("optimised", ("id", "source_id", "operator"), optimised),
        _table("cmdstream", ("id",), [(number + 1,) for number in range(len(program.commands.streams))]),
        _table("queue", ("offset", "cmdstream_id", "optimised_id", "scheduled_id"), _queue(program)),
        _table("perf", perf_columns, perf),
    )
    head = f"<?xml version='1.0' encoding='UTF-8'?>\n<debug source={quoteattr(printable(network))}>\n"
    return (head + "".join(tables) + "</debug>\n").encode()


def _queue(program: SingleProgram) -> Iterator[_Row]:
    decode = family_of(program.target.accelerator).execution.decode_commands
    for number, (words, sources) in enumerate(zip(program.commands.streams, program.commands.sources, strict=True)):
        stream = decode(words)
        listed = np.isin(stream.table.actions, LAUNCHES) & (sources != NO_SOURCE)
        for word_offset, source in zip(stream.word_offsets[listed].tolist(), sources[listed].tolist(), strict=True):
            yield 4 * word_offset, number + 1, source + 1, source + 1


def _table(name: str, columns: Sequence[str], rows: Iterable[_Row]) -> str:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n", quoting=csv.QUOTE_NONNUMERIC).writerows([columns, *rows])
    # A name must not end the section, nor hold a character that XML forbids.
    safe = printable(text.getvalue()).replace("]]>", "]]]]><![CDATA[>")
    return f'<table name="{name}">\n<![CDATA[\n{safe}]]>\n</table>\n'
