"""Hardware and random command streams for tests of the timing model. The streams can be timed, but not run."""

from dataclasses import replace

import numpy as np

from compiler.formats.command_stream import Action
from compiler.npu.u55_u65.registers import PoolMode
from compiler.target.accelerator import accelerator_named
from compiler.target.hardware import Hardware, Memory, MemoryKind, MemoryMode
from tests.support.commands.streams import Map, dma, dma_wait, elementwise, kernel_wait, pool

SRAM = Memory(
    kind=MemoryKind.SRAM,
    bytes_per_cycle=8,
    burst_bytes=32,
    read_latency_cycles=32,
    write_latency_cycles=32,
    max_reads=32,
    max_writes=16,
)
FLASH = replace(SRAM, kind=MemoryKind.FLASH, bytes_per_cycle=1, burst_bytes=128, read_latency_cycles=64)
DRAM = replace(FLASH, kind=MemoryKind.DRAM, bytes_per_cycle=3.75, read_latency_cycles=500, write_latency_cycles=250)


def hardware(accelerator="u55-128", sram=SRAM, external=FLASH):
    modes = {FLASH.kind: MemoryMode.SHARED_SRAM, DRAM.kind: MemoryMode.DEDICATED_SRAM}
    mode = modes[external.kind] if external else MemoryMode.SRAM_ONLY
    return Hardware(accelerator=accelerator_named(accelerator), sram=sram, external=external, mode=mode)


def convolution(ofm, ifm_depth, kernel=1, block=(8, 8, 16), weight_bytes=None, action=Action.CONV, **registers):
    """With bricks on both sides, and weights in region 0 that do not compress."""
    weight_bytes = weight_bytes or 16 * -(-(kernel**2) * ifm_depth * ofm[2] // 16)
    settings = {f"OFM_BLK_{axis}_M1": size - 1 for axis, size in zip(("HEIGHT", "WIDTH", "DEPTH"), block, strict=True)}
    settings |= {"KERNEL_HEIGHT_M1": kernel - 1, "KERNEL_WIDTH_M1": kernel - 1}
    settings |= {"WEIGHT_REGION": 0, "WEIGHT_LENGTH": weight_bytes, "SCALE_REGION": 0, "SCALE_LENGTH": 10 * ofm[2]}
    maps = Map(0, (*ofm[:2], ifm_depth), bricks=True), Map(0, ofm, bricks=True)
    return action, 0, pool(*maps, **settings | registers)[2]


def random_commands(rng, count):
    """Also gives the number of multiplications in them."""
    commands, mac_count = [], 0
    for _ in range(count):
        command, macs = _random_launch(rng)
        mac_count += macs
        transfer = dma(0, 0, 16 << int(rng.integers(12)), int(rng.choice([0, 0, 1])), int(rng.choice([1, 2, 0x103])))
        others = [transfer, transfer, dma_wait(int(rng.integers(2))), kernel_wait(int(rng.integers(2)))]
        commands += [others[index] for index in rng.permutation(4)[: rng.integers(4)]] + [command]
    return commands, mac_count


def _random_launch(rng):
    def pick(*values):
        return values[rng.integers(len(values))]

    shape, kernel = (pick(1, 1, 2, 7, 24), pick(1, 5, 16, 40), pick(1, 3, 16, 40, 128)), pick(1, 1, 3, 10)
    block = pick(2, 4, 16), pick(2, 8, 32), pick(16, 32, 128)
    settings = {"BLOCKDEP": pick(0, 1, 2, 3), "IFM_REGION": pick(1, 2), "OFM_REGION": pick(1, 2)}
    ifm, ofm = (Map(0, shape, pick("int8", "int8", "int16"), pick(True, False)) for _ in range(2))
    kind = pick("conv", "conv", "depthwise", "pool", "add")
    if kind == "pool":
        return pool(ifm, ofm, pick(*PoolMode), KERNEL_WIDTH_M1=kernel - 1, **settings), 0
    if kind == "add":
        return elementwise("ADD", ifm, replace(ifm, region=pick(0, 1)), ofm, **settings), 0
    depth, action = (pick(1, 8, 48), Action.CONV) if kind == "conv" else (1, Action.DEPTHWISE)
    settings |= {"WEIGHT_REGION": pick(0, 2), "KERNEL_STRIDE": pick(0, 3, 4)}
    return convolution(shape, depth, kernel, block, action=action, **settings), int(np.prod(shape)) * kernel**2 * depth
