"""Ties the commands of a model that Vela compiled to source operators, through its `--enable-debug-db` file."""

from __future__ import annotations

import csv
import re
from collections.abc import Sequence

import numpy as np

from compiler.formats.command_stream import LAUNCHES, DecodedStream, RegisterTable
from compiler.simulator.measurement import NO_SOURCE
from compiler.support.arithmetic import IntArray
from compiler.support.errors import InputError


def action_sources(text: str, streams: Sequence[DecodedStream[RegisterTable]]) -> list[IntArray]:
    """For `replay`. A command belongs to the next that is listed: of a split operation, only the last piece is."""
    listed = _listed_commands(text)
    sources = []
    for index, decoded in enumerate(streams):
        offsets = 4 * decoded.word_offsets
        actions = set(offsets.tolist())
        last_launch = set(offsets[np.isin(decoded.table.actions, LAUNCHES)][-1:].tolist())
        # Streams are listed in order, but one that only copies may be left out.
        position = next((i for i, commands in enumerate(listed) if last_launch <= commands.keys() <= actions), None)
        if position is None and last_launch:
            raise InputError(f"the debug database is of another compilation: nothing in it matches stream {index}")
        commands = {0: NO_SOURCE} if position is None else listed.pop(position)
        known = sorted(commands)
        following = np.minimum(np.searchsorted(known, offsets), len(known) - 1)
        sources.append(np.array([commands[offset] for offset in known], dtype=np.int64)[following])
    return sources


def _listed_commands(text: str) -> list[dict[int, int]]:
    """For each stream, the source operator by byte offset."""
    try:
        operator_of = _source_operators(text)
        source_of = {row["id"]: row["source_id"] for row in debug_table(text, "optimised")}
        streams: dict[int, dict[int, int]] = {}
        for row in debug_table(text, "queue"):
            commands = streams.setdefault(int(row["cmdstream_id"]), {})
            commands[int(row["offset"])] = operator_of.get(source_of.get(row["optimised_id"], ""), NO_SOURCE)
    except (KeyError, ValueError, TypeError, AttributeError, csv.Error) as error:
        raise InputError(f"the debug database is damaged, or from a Vela that we do not know: {error!r}") from None
    return [streams[key] for key in sorted(streams)]


def _source_operators(text: str) -> dict[str, int]:
    """Each operator's index in the model, by its id in the database."""
    return {row["id"]: int(row["ext_key"]) for row in debug_table(text, "source") if row["ext_key"].isdecimal()}


def debug_table(text: str, name: str) -> list[dict[str, str]]:
    """Each table is CSV inside XML. The large ones, which we do not need, are never parsed."""
    match = re.search(rf"<table name=[\"']{name}[\"']>\s*<!\[CDATA\[(.*?)\]\]>", text, re.DOTALL)
    if match is None:
        raise InputError(f"the debug database has no {name} table; Vela writes NAME_debug.xml with --enable-debug-db")
    return list(csv.DictReader(match[1].strip().splitlines()))
