"""Command streams written by hand, and ways to damage those of a compiled model.

A command is an action, its parameter and its registers by name. Keywords in capitals set registers; None unsets one.
"""

from dataclasses import dataclass, replace

import numpy as np

from compiler.formats.command_stream import HAS_PAYLOAD, UNSET, Action
from compiler.formats.driver_payload import pack_payload
from compiler.formats.tflite.compiled import npu_operators
from compiler.formats.tflite.reader import read_tflite
from compiler.formats.tflite.writer import write_tflite
from compiler.npu.family import family_of
from compiler.npu.u55_u65.commands import CommandTable, decode_commands
from compiler.npu.u55_u65.registers import ElementwiseMode, PoolMode
from compiler.npu.u55_u65.weights.order import WeightFormat, WeightOrder
from compiler.npu.u55_u65.weights.packing import pack_weights, packed_layout
from compiler.simulator.memory import AddressSpace, Memory
from compiler.target.accelerator import ACCELERATORS
from tests.support.commands.encoding import encode_commands

ARENA_BYTES = 1 << 16
GLOBAL_SCALE, TRUNCATE, NATURAL = 1 << 8, 1 << 14, 2 << 14


@dataclass(frozen=True)
class Map:
    address: int
    shape: tuple = (4, 4, 16)
    dtype: str = "int8"
    bricks: bool = False
    region: int = 1

    def registers(self, name):
        (height, width, depth), dtype = self.shape, np.dtype(self.dtype)
        size = dtype.itemsize
        values = {
            "REGION": self.region,
            "BASE0": self.address,
            "STRIDE_X": size * (16 if self.bricks else depth),
            "STRIDE_Y": size * width * (-(-depth // 16) * 16 if self.bricks else depth),
            "STRIDE_C": size * width * 16,
            "WIDTH0_M1": width - 1,
            "HEIGHT0_M1": height - 1,
            "PRECISION": (dtype.kind == "i") | size // 2 << (1 if name == "OFM" else 2) | self.bricks << 6,
            "ZERO_POINT": 0,
        }
        return {f"{name}_{field}": value for field, value in values.items()}


def _launch(action, parameter, ifm, ofm, output_bits, registers):
    """For an Ethos-U55-128, with blocks of 2x2x16 and no overlap with the operation before."""
    limits = np.iinfo("int16" if ofm.dtype == "int32" else ofm.dtype)
    settings = ifm.registers("IFM") | ofm.registers("OFM")
    settings |= {f"OFM_{axis}_M1": size - 1 for axis, size in zip(("HEIGHT", "WIDTH", "DEPTH"), ofm.shape, strict=True)}
    settings |= {f"IFM_PAD_{side}": 0 for side in ("TOP", "LEFT", "RIGHT", "BOTTOM")}
    settings |= {"IFM_DEPTH_M1": ifm.shape[2] - 1, "IFM_UPSCALE": 0, "BLOCKDEP": 0, "OFM_SCALE": 1}
    settings |= {"KERNEL_HEIGHT_M1": 0, "KERNEL_WIDTH_M1": 0, "KERNEL_STRIDE": 0}
    settings |= {"OFM_BLK_HEIGHT_M1": 1, "OFM_BLK_WIDTH_M1": 1, "OFM_BLK_DEPTH_M1": 15}
    settings |= {"IFM_IB_END": 10, "AB_START": 10, "ACC_FORMAT": 0}
    settings |= {"ACTIVATION": 0, "ACTIVATION_MIN": limits.min, "ACTIVATION_MAX": limits.max}
    settings["OFM_PRECISION"] |= output_bits
    return action, parameter, settings | registers


def pool(ifm, ofm, mode=PoolMode.AVERAGE, output_bits=GLOBAL_SCALE, **registers):
    """With no more settings, a copy."""
    return _launch(Action.POOL, mode, ifm, ofm, output_bits, registers)


def elementwise(mode, ifm, ifm2, ofm, output_bits=GLOBAL_SCALE, **registers):
    settings = {"IFM_IB_END": 22, "AB_START": 22}
    if ifm2 is not None:
        broadcast = sum(1 << axis for axis in range(3) if ifm2.shape[axis] != ofm.shape[axis])
        settings |= ifm2.registers("IFM2") | {"IFM2_BROADCAST": broadcast, "IFM2_IB_START": 10}
        settings |= {"OPA_SCALE": 1, "OPB_SCALE": 1}
    return _launch(Action.ELEMENTWISE, ElementwiseMode[mode], ifm, ofm, output_bits, settings | registers)


def conv(ifm, ofm, weights, **registers):
    """The command, with a scale of 1 and no bias, and the constants that it expects at address 0."""
    weight_format = WeightFormat(WeightOrder.DEPTH_FIRST, 16, 8)
    zeros = np.zeros(len(weights), np.int64)
    core = packed_layout(weights, weight_format).cores[0]
    settings = {"WEIGHT_REGION": 0, "WEIGHT_BASE": core.weight_offset, "WEIGHT_LENGTH": core.weight_length}
    settings |= {"SCALE_REGION": 0, "SCALE_BASE": core.scale_offset, "SCALE_LENGTH": core.scale_length}
    settings |= {"KERNEL_HEIGHT_M1": weights.shape[1] - 1, "KERNEL_WIDTH_M1": weights.shape[2] - 1}
    constants = pack_weights(weights, zeros, zeros + 1, zeros, weight_format)
    return _launch(Action.CONV, 0, ifm, ofm, 0, settings | registers), bytes(constants)


def dma(source, destination, size_bytes, source_region=1, destination_region=1, **registers):
    settings = {"DMA0_SRC_REGION": source_region, "DMA0_DST_REGION": destination_region}
    return (
        Action.DMA_START,
        0,
        settings | {"DMA0_SRC": source, "DMA0_DST": destination, "DMA0_LEN": size_bytes} | registers,
    )


def dma_wait(remaining=0):
    return Action.DMA_WAIT, remaining, {}


def kernel_wait(remaining=0):
    return Action.KERNEL_WAIT, remaining, {}


@dataclass(frozen=True)
class Outcome:
    faults: list
    arena: np.ndarray

    @property
    def kinds(self):
        return [str(fault.kind) for fault in self.faults]

    def values(self, dense_map):
        count = int(np.prod(dense_map.shape))
        return np.frombuffer(self.arena, dense_map.dtype, count, dense_map.address).reshape(dense_map.shape)


def stream_words(*commands, table_type=CommandTable, always_sent=()):
    """With a STOP at the end. Other registers than those `always_sent` are sent only when they change."""
    names = {register.name: register for register in table_type.command_set.registers}
    commands = (*commands, (Action.STOP, 0xFFFF, {}))
    registers = np.full((len(commands), len(names)), UNSET, np.int64)
    for row, (_, _, settings) in enumerate(commands):
        for name, value in settings.items():
            if value is not None:
                register = names[name]
                value %= 1 << (48 if register & HAS_PAYLOAD else 16)
                registers[row, table_type.command_set.columns[register]] = value
    actions, parameters = np.array([command[:2] for command in commands]).T
    return encode_commands(table_type(actions, parameters, registers), np.isin(list(names.values()), always_sent))


def run_stream(*commands, accelerator="u55-128", **memories):
    return run_words(stream_words(*commands), accelerator, **memories)


def run_words(words, accelerator, written=None, constants=b""):
    """`written` maps arena addresses to arrays. By default the arena's first half holds zeros."""
    accelerator = ACCELERATORS["ethos-" + accelerator.removeprefix("ethos-")]
    execution = family_of(accelerator).execution
    space = AddressSpace()
    flash, arena, shram = (space.reserve(size) for size in (len(constants), ARENA_BYTES, execution.internal_bytes))
    memory = Memory(space.size_bytes)
    memory.store(flash, constants)
    for address, values in ({0: np.zeros(ARENA_BYTES // 2, np.uint8)} if written is None else written).items():
        memory.store(arena.part(address, values.nbytes), values.tobytes())
    npu = execution.new_factory()(accelerator, memory, {0: flash, 1: arena}, shram, observers=())
    return Outcome(npu.run(execution.decode_commands(words)), memory.data[arena.span])


def first_table(compiled):
    """The commands of the model's first `ethos-u` operator. The table may be changed in place."""
    return decode_commands(npu_operators(read_tflite(compiled))[0].words).table


def with_first_table(compiled, table):
    return with_first_words(compiled, encode_commands(table))


def with_first_words(compiled, words):
    model = read_tflite(compiled)
    island = npu_operators(model)[0]
    payload = pack_payload(words, island.accelerator)
    index, tensors = model.main.operators[island.index].inputs[0], list(model.main.tensors)
    tensors[index] = replace(tensors[index], data=payload, shape=(len(payload),))
    return write_tflite(replace(model, subgraphs=(replace(model.main, tensors=tuple(tensors)), *model.subgraphs[1:])))
