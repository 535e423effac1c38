"""A plain checker of Ethos-U85 command streams, for settings that the registers allow but no program of Vela's has."""

import numpy as np

from compiler.formats.command_stream import LAUNCHES, Action
from compiler.npu.u85.commands import decode_commands
from compiler.npu.u85.registers import ElementwiseMode, PoolMode, Reg, RoundingMode, Storage, TableFunction

_UNSCALED = 1  # a multiplier of 1 and no shift
_SCALE_BITS = (1 << 38) - 1


def u85_objections(streams):
    """A set of short reasons."""
    tables = (decode_commands(words).table for words in streams)
    return {reason for table in tables for reason, rows in _oddities(table).items() if rows.any()}


def _oddities(table):
    launches = np.isin(table.actions, LAUNCHES)
    elementwise, modes = table.actions == Action.ELEMENTWISE, table.parameters
    precision, rounding = table[Reg.IFM_PRECISION], table[Reg.OFM_SCALE] >> 45
    input_bits, output_bits = 8 << (precision >> 2 & 3), 8 << (table[Reg.OFM_PRECISION] >> 1 & 3)
    scales = (table[each] & _SCALE_BITS for each in (Reg.IFM_SCALE, Reg.IFM2_SCALE, Reg.OFM_SCALE))
    is_scaled = np.any([scale != _UNSCALED for scale in scales], axis=0)

    def computes(*names):
        return elementwise & np.isin(modes, [ElementwiseMode[name] for name in names])

    return {
        "a wait that leaves over one transfer": (table.actions == Action.DMA_WAIT) & (modes > 1),
        "a transfer of several rows": (table.actions == Action.DMA_START) & (table[Reg.DMA0_SRC_REGION] >> 9 == 1),
        "an arg-max along the height": (table.actions == Action.POOL) & (modes == PoolMode.ARGMAX_Y),
        "an upscaled IFM": launches & (table[Reg.IFM_UPSCALE] > 0),
        "stacked tiles": launches & (precision >> 14 == Storage.STACKED_TILES),
        "a 64-bit input": launches & (input_bits == 64),
        "a 64-bit result of no arg-max": launches & (output_bits == 64) & (table.actions != Action.POOL),
        "a rounding mode": launches & np.isin(rounding, (RoundingMode.DOUBLE_UPWARDS, RoundingMode.TRUNCATE)),
        "a widening table": launches
        & np.isin(table[Reg.ACTIVATION] & 31, (TableFunction.INT8_TO_INT16, TableFunction.INT16_TO_INT32)),
        "an operand that is rounded once": elementwise & (table[Reg.IFM_SCALE] >> 45 > 0),
        "XOR or a logical shift": computes("XOR", "LSR"),
        "a scaled MIN or MAX": computes("MIN", "MAX") & is_scaled,
        "a leaky ReLU of other than 16 bits": computes("LRELU") & (input_bits != 16),
        "a division of other than 32 bits": computes("DIV") & (input_bits != 32),
    }
