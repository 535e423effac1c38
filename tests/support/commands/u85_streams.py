"""Ethos-U85 command streams written by hand, in the form of `streams.py`."""

import numpy as np

from compiler.formats.command_stream import Action
from compiler.npu.u85.commands import CommandTable
from compiler.npu.u85.registers import LOST_AROUND_CHAINS, ElementwiseMode, PoolMode, Storage
from tests.support.commands.streams import GLOBAL_SCALE, run_words, stream_words

CLAMP_OFF = 1 << 12
MICROBLOCK_2X2 = 3 << 8
NO_OUTPUT = 1 << 6


def _map_registers(name, feature_map, storage):
    """A chained map's address is its buffer."""
    registers = feature_map.registers(name)
    dtype = np.dtype(feature_map.dtype)
    size = dtype.itemsize.bit_length() - 1 << (1 if name == "OFM" else 2)
    registers[f"{name}_PRECISION"] = (dtype.kind == "i") | size | feature_map.bricks << 6 | storage << 14
    if storage is Storage.CHAINED:
        registers[f"{name}_REGION"] = feature_map.address
    return registers


def launch(action, mode, ifm, ofm, ifm2=None, output_bits=GLOBAL_SCALE, storages=None, **registers):
    """For an Ethos-U85-512, with blocks of 2x2x16. `storages` is by the name of the map."""
    settings = {}
    for name, feature_map in {"IFM": ifm, "IFM2": ifm2, "OFM": ofm}.items():
        if feature_map is not None:
            settings |= _map_registers(name, feature_map, (storages or {}).get(name, Storage.TILES))
    settings["OFM_PRECISION"] |= output_bits
    is_wide = np.dtype(ofm.dtype).itemsize > 2
    limits = np.iinfo("int16" if is_wide else ofm.dtype)
    settings |= {f"OFM_{axis}_M1": size - 1 for axis, size in zip(("HEIGHT", "WIDTH", "DEPTH"), ofm.shape, strict=True)}
    settings |= {f"IFM_PAD_{side}": 0 for side in ("TOP", "LEFT", "RIGHT", "BOTTOM")}
    settings |= {"IFM_DEPTH_M1": ifm.shape[2] - 1, "IFM_UPSCALE": 0, "BLOCKDEP": 0, "OFM_SCALE": 1, "WEIGHT_FORMAT": 0}
    settings |= {"KERNEL_HEIGHT_M1": 0, "KERNEL_WIDTH_M1": 0, "KERNEL_STRIDE": 0, "ACC_FORMAT": MICROBLOCK_2X2}
    settings |= {"OFM_BLK_HEIGHT_M1": 1, "OFM_BLK_WIDTH_M1": 1, "OFM_BLK_DEPTH_M1": 15}
    settings |= {"ACTIVATION": CLAMP_OFF * is_wide, "ACTIVATION_MIN": limits.min, "ACTIVATION_MAX": limits.max}
    return action, mode, settings | registers


def pool(ifm, ofm, mode="SUM", **options):
    """With no more settings, a copy."""
    return launch(Action.POOL, PoolMode[mode], ifm, ofm, **options)


def elementwise(mode, ifm, ifm2, ofm, **options):
    settings = {}
    for name, operand in {"IFM": ifm, "IFM2": ifm2}.items():
        if operand is not None:
            broadcast = sum(1 << axis for axis in range(3) if operand.shape[axis] != ofm.shape[axis])
            settings |= {f"{name}_BROADCAST": broadcast, f"{name}_SCALE": 1}
    return launch(Action.ELEMENTWISE, ElementwiseMode[mode], ifm, ofm, ifm2, **settings | options)


def chained(*names):
    return {"storages": dict.fromkeys(names, Storage.CHAINED)}


def run_stream(*commands, accelerator="u85-512", **memories):
    words = stream_words(*commands, table_type=CommandTable, always_sent=LOST_AROUND_CHAINS)
    return run_words(words, accelerator, **memories)
