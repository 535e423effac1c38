from dataclasses import replace

import pytest

from compiler.formats.command_stream import Action
from compiler.npu.u55_u65.registers import SHRAM_REGION, ElementwiseMode, PoolMode
from compiler.npu.u55_u65.throughput.columns import Cost, Op, blank_operations
from compiler.npu.u55_u65.throughput.constants import FITTED
from compiler.npu.u55_u65.throughput.operations import operation_costs
from compiler.target.ports import command_cycles, dma_cycles, dma_port_cycles
from tests.support.timing import DRAM, FLASH, SRAM, hardware

PLAIN = {
    "ACTION": Action.CONV,
    "OFM_HEIGHT": 16,
    "OFM_WIDTH": 16,
    "OFM_DEPTH": 32,
    "IFM_DEPTH": 64,
    "BLOCK_HEIGHT": 8,
    "BLOCK_WIDTH": 8,
    "BLOCK_DEPTH": 16,
    "IFM_BRICKS": 1,
    "IFM2_BRICKS": 1,
    "OFM_BRICKS": 1,
    "IFM_REGION": 1,
    "IFM2_REGION": 1,
    "OFM_REGION": 1,
}
WINDOW = {"KERNEL_HEIGHT": 3, "KERNEL_WIDTH": 3, "PAD_TOP": 1, "PAD_LEFT": 1, "PAD_BOTTOM": 1, "PAD_RIGHT": 1}
ADD = {"ACTION": Action.ELEMENTWISE, "MODE": ElementwiseMode.ADD}
OUTPUTS = 16 * 16 * 32


def cost(target=None, **columns):
    operations = blank_operations(1)
    for name, value in (PLAIN | columns).items():
        operations[0, Op[name]] = value
    return operation_costs(operations, target or hardware())[0]


@pytest.mark.parametrize("name", ["u55-32", "u55-64", "u55-128", "u55-256", "u65-256", "u65-512"])
def test_a_well_shaped_convolution_uses_every_mac(name):
    target = hardware(name)
    peak_cycles = OUTPUTS * 64 * 9 / target.accelerator.macs
    assert cost(target, **WINDOW)[Cost.MAC_CYCLES] == peak_cycles
    assert cost(target, **WINDOW, IFM_ELEMENT_BYTES=2)[Cost.MAC_CYCLES] == 2 * peak_cycles


def test_a_depthwise_convolution_uses_an_eighth_of_the_macs_on_taps_in_fours():
    assert cost(ACTION=Action.DEPTHWISE, **WINDOW)[Cost.MAC_CYCLES] == OUTPUTS * 12 / (128 / 8)


def test_one_row_stripes_waste_half_of_a_two_row_micro_block_unless_the_kernel_has_one_row():
    def mac_cycles(height, **columns):
        return cost(hardware("u55-256"), OFM_HEIGHT=height, **columns)[Cost.MAC_CYCLES]

    assert mac_cycles(1, KERNEL_HEIGHT=3) == mac_cycles(2, KERNEL_HEIGHT=3)
    assert mac_cycles(1) == mac_cycles(2) / 2


def test_tiny_blocks_are_bound_by_the_weight_decoder():
    tiny = cost(BLOCK_HEIGHT=1, BLOCK_WIDTH=4, **WINDOW)
    assert tiny[Cost.DECODE_CYCLES] == pytest.approx(64 * 32 * 64 * 9 / FITTED.decode_weights_per_cycle)
    assert tiny[Cost.CYCLES] > tiny[Cost.DECODE_CYCLES] > 4 * tiny[Cost.MAC_CYCLES]


def test_weights_and_scales_are_read_again_for_each_spatial_block():
    costs = cost(WEIGHT_BYTES=2048, SCALE_BYTES=320)
    assert (costs[Cost.WEIGHT_READ_BYTES], costs[Cost.SCALE_READ_BYTES]) == (4 * 2048, 4 * 320)
    assert costs[Cost.EXTERNAL_CYCLES] == 4 * (2048 + 320) / FLASH.bytes_per_cycle


@pytest.mark.parametrize(
    ("columns", "read_bytes"),
    [
        ({}, 2 * 16 * 16 * 64),
        ({"IFM_DEPTH": 32}, 16 * 16 * 32),
        (WINDOW, 2 * 18 * 18 * 64),
        (WINDOW | {"ACTION": Action.DEPTHWISE}, 18 * 18 * 32),
        ({"ACTION": Action.POOL, "MODE": PoolMode.AVERAGE, "UPSCALE": 1}, 8 * 8 * 32),
        ({"IFM_DEPTH": 4}, 16 * 16 * 16),
        ({"IFM_DEPTH": 4, "IFM_BRICKS": 0}, 16 * 16 * 4),
        ({"IFM_DEPTH": 4, "IFM_BRICKS": 0, "IFM_PIXEL_STRIDE": 16}, 16 * 16 * 8),
    ],
    ids=[
        "each depth block",
        "one slice stays",
        "halos",
        "depthwise",
        "upscaled",
        "empty lanes",
        "dense",
        "whole beats",
    ],
)
def test_input_traffic(columns, read_bytes):
    assert cost(**columns)[Cost.IFM_READ_BYTES] == read_bytes


@pytest.mark.parametrize(("broadcast", "read_bytes"), [(0, OUTPUTS), (3, 4 * 32), (128, 0)])
def test_a_broadcast_operand_is_read_once_for_each_block(broadcast, read_bytes):
    assert cost(**ADD, IFM2_BROADCAST=broadcast)[Cost.IFM2_READ_BYTES] == read_bytes


@pytest.mark.parametrize(
    ("columns", "cycles_per_element"),
    [
        ({}, (2, 0.25, 0.125)),
        ({"ACTIVATION": 16}, (2, 1, 0.5)),
        ({"IFM_ELEMENT_BYTES": 2}, (3, 0.375, 0.1875)),
        ({"ACTION": Action.POOL, "MODE": PoolMode.MAX}, (1, 0.125, 0.0625)),
        (ADD, (4, 0.5, 0.25)),
        (ADD | {"OPERAND_SCALING": 1}, (6, 0.75, 0.375)),
        (ADD | {"IFM_ELEMENT_BYTES": 4}, (3, 1.125, 0.5625)),
        (ADD | {"IFM_ELEMENT_BYTES": 4, "IFM2_BROADCAST": 128}, (2, 0.625, 0.3125)),
        (ADD | {"MODE": ElementwiseMode.MUL, "OFM_ELEMENT_BYTES": 4}, (3, 0.5, 0.25)),
    ],
)
def test_output_stage_rates(columns, cycles_per_element):
    rates = [cost(hardware(name), **columns)[Cost.OUTPUT_CYCLES] / OUTPUTS for name in ("u55-32", "u55-256", "u65-512")]
    assert tuple(rates) == cycles_per_element


def test_deep_linear_maps_are_slower_than_bricks():
    assert cost(**ADD, IFM_BRICKS=0, IFM2_BRICKS=0, OFM_BRICKS=0)[Cost.SRAM_CYCLES] == 2 * cost(**ADD)[Cost.SRAM_CYCLES]


def test_small_blocks_cannot_hide_the_latency_of_dram():
    costs = cost(hardware("u65-256", external=DRAM), **ADD, BLOCK_HEIGHT=2, BLOCK_WIDTH=8)
    assert costs[Cost.CYCLES] > costs[Cost.BLOCKS] * DRAM.read_latency_cycles / 2 > costs[Cost.EXTERNAL_CYCLES]


def test_reads_in_flight_and_the_longest_burst_bound_a_transfer():
    def cycles_per_byte(**changes):
        target = hardware(external=replace(FLASH, bytes_per_cycle=8, **changes))
        return dma_cycles(1e7, 0, SHRAM_REGION, target) / 1e7

    round_trip = FLASH.read_latency_cycles + FITTED.turnaround_cycles
    assert cycles_per_byte() == pytest.approx(1 / 8, rel=1e-3)
    assert cycles_per_byte(max_reads=2) == pytest.approx((round_trip + 8) / 128, rel=1e-3)
    assert cycles_per_byte(max_reads=2, longest_burst_bytes=128) == pytest.approx((round_trip + 16) / 256, rel=1e-3)


def test_a_transfer_within_one_memory_occupies_it_twice_and_a_short_one_costs_a_granule():
    assert dma_port_cycles(8000.0, 1, 2, hardware()) == (2000, 0)
    assert dma_port_cycles(16.0, 0, 1, hardware()) == (4, 128)


def test_no_memory_is_faster_than_the_bus():
    assert (cost(hardware(sram=replace(SRAM, bytes_per_cycle=64))) == cost()).all()


def test_commands_come_no_faster_than_their_memory():
    assert command_cycles(100.0, hardware(external=replace(FLASH, bytes_per_cycle=0.125))) == 3200
