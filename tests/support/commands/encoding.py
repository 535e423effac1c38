"""A table of actions by registers, back to words."""

import numpy as np

from compiler.formats.command_encoding import COMMAND, Losses, encode_streams


def streams_of(table, resent=False):
    """`resent` marks, by row and column, the registers that are sent even if they are unchanged."""
    commands, rows = np.zeros(len(table), COMMAND), np.arange(len(table))
    commands["action"], commands["parameter"], commands["row"] = table.actions, table.parameters, rows
    lost = np.zeros((len(table) + 1, table.registers.shape[1]), bool)
    lost[1:] = resent
    return encode_streams(table.command_set, commands, np.ascontiguousarray(table.registers), Losses(rows + 1, lost))[0]


def encode_commands(table, resent=False):
    return np.concatenate(streams_of(table, resent))
