from dataclasses import replace

import pytest

from compiler.pipeline.replay import replay
from compiler.simulator.measurement import Limiter
from tests.support.commands.streams import dma, dma_wait, stream_words
from tests.support.timing import DRAM, FLASH, convolution, hardware

RESIDENT, FURTHER = 3, 4
ONE_EXTERNAL = hardware()
SPLIT = replace(ONE_EXTERNAL, further=(replace(DRAM, bytes_per_cycle=0.25),), placements=((RESIDENT, 0), (FURTHER, 2)))
WEIGHT_BYTES, SCALE_BYTES = 256 * 256, 2560


def fully_connected(region):
    return convolution((1, 1, 256), 256, WEIGHT_REGION=region, SCALE_REGION=region)


def timed(target, *commands):
    return replay([stream_words(*commands)], target)


@pytest.mark.parametrize(("region", "index"), [(RESIDENT, 0), (0, 1), (FURTHER, 2)])
def test_weights_count_against_the_memory_of_their_region(region, index):
    traffic = timed(SPLIT, fully_connected(region)).traffic
    assert [each.memory for each in traffic] == [memory.kind for memory in SPLIT.memories]
    assert [each.weight_read_bytes for each in traffic] == [
        (WEIGHT_BYTES + SCALE_BYTES) * (at == index) for at in range(3)
    ]


def test_each_memory_behind_the_second_port_has_its_own_speed_and_limiter():
    resident, flash, dram = (timed(SPLIT, fully_connected(region)) for region in (RESIDENT, 0, FURTHER))
    assert resident.cycles < WEIGHT_BYTES / FLASH.bytes_per_cycle < flash.cycles < 4 * WEIGHT_BYTES < dram.cycles
    assert (flash.layers[0].limiter, dram.layers[0].limiter) == (Limiter.FLASH, Limiter.DRAM)
    assert flash.cycles == timed(ONE_EXTERNAL, fully_connected(0)).cycles


def test_a_transfer_from_a_further_region_moves_weights_at_its_speed():
    timing = timed(SPLIT, dma(0, 0, 4096, FURTHER, 1), dma_wait(0))
    sram, flash, dram = timing.traffic
    assert (sram.weight_write_bytes, flash.weight_read_bytes, dram.weight_read_bytes) == (4096, 0, 4096)
    assert timing.cycles > 4 * 4096


@pytest.mark.parametrize(
    "changes", [{"placements": ((3, 2),)}, {"placements": ((8, 0),)}, {"external": None, "further": (DRAM,)}]
)
def test_a_region_or_a_memory_that_cannot_exist_is_refused(changes):
    with pytest.raises(ValueError, match="memor"):
        replace(ONE_EXTERNAL, **changes)
