"""The compressed weight streams that a compiled model's operations read."""

from collections import defaultdict

from compiler.formats.command_stream import Action
from compiler.formats.tflite.compiled import npu_operators
from compiler.formats.tflite.reader import read_tflite
from compiler.npu.u55_u65.commands import decode_commands
from compiler.npu.u55_u65.geometry import geometry_of
from compiler.npu.u55_u65.registers import Reg

CORE_REGISTERS = ((Reg.WEIGHT_BASE, Reg.WEIGHT_LENGTH), (Reg.WEIGHT1_BASE, Reg.WEIGHT1_LENGTH))


def weight_streams(compiled):
    """Each distinct stream once, followed through the transfers that bring it to SRAM."""
    streams = {}
    for operator in npu_operators(read_tflite(compiled)):
        table = decode_commands(operator.words).table
        regions = defaultdict(bytearray, {0: bytearray(operator.constants)})
        for row, action in enumerate(table.actions):
            if action == Action.DMA_START and table[Reg.DMA0_SRC_REGION][row] == 0:
                source, address, length = (int(table[r][row]) for r in (Reg.DMA0_SRC, Reg.DMA0_DST, Reg.DMA0_LEN))
                memory = regions[table[Reg.DMA0_DST_REGION][row]]
                memory.extend(bytes(max(0, address - len(memory))))
                memory[address : address + length] = regions[0][source : source + length]
            elif action in (Action.CONV, Action.DEPTHWISE):
                memory = regions[table[Reg.WEIGHT_REGION][row]]
                for base, length in CORE_REGISTERS[: geometry_of(operator.accelerator).cores]:
                    streams[bytes(memory[table[base][row] : table[base][row] + table[length][row]])] = None
    return [stream for stream in streams if stream]
