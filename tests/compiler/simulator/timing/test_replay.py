from dataclasses import fields, replace

import numpy as np
import pytest

from compiler.formats.command_stream import Action
from compiler.npu.u85.registers import Reg as U85Reg
from compiler.npu.u85.registers import Storage
from compiler.pipeline.replay import replay
from compiler.simulator.measurement import Limiter, Traffic
from compiler.support.errors import StreamError
from compiler.target.resolve import resolve_target
from tests.support.accelerators import U55_U65_ACCELERATORS
from tests.support.commands.streams import Map, dma, dma_wait, elementwise, kernel_wait, pool, stream_words
from tests.support.published import bandwidth_floor_cycles
from tests.support.timing import DRAM, FLASH, SRAM, convolution, hardware, random_commands

BUFFERED = {"WEIGHT_REGION": 1, "SCALE_REGION": 1}
BUSY_MACS = convolution((32, 32, 32), 32, kernel=3, **BUFFERED)
BIG = Map(0, (64, 64, 32), bricks=True)
BUSY_SRAM = pool(BIG, replace(BIG, bricks=False), mode=0, OFM_BLK_HEIGHT_M1=15, OFM_BLK_WIDTH_M1=15)
SLOWER = {
    "bytes_per_cycle": lambda value: value * 0.8,
    "burst_bytes": lambda value: value * 2,
    "read_latency_cycles": lambda value: value * 1.5 + 3,
    "write_latency_cycles": lambda value: value * 1.5 + 3,
    "max_reads": lambda value: max(1, value // 2),
    "max_writes": lambda value: max(1, value // 2),
}


def timed(*commands, target=None):
    return replay([stream_words(*commands)], target or hardware())


def cycles(*commands, target=None):
    return timed(*commands, target=target).cycles


def random_case(seed):
    rng = np.random.default_rng(seed)

    def varied(memory):
        return replace(
            memory,
            bytes_per_cycle=float(rng.choice([0.2, 1, 4, 8])),
            read_latency_cycles=float(rng.choice([0, 16, 500])),
            max_reads=int(rng.choice([2, 8, 32])),
        )

    external = (None, varied(FLASH), varied(DRAM))[seed % 3]
    commands, mac_count = random_commands(rng, int(rng.choice([1, 3, 20])))
    return commands, mac_count, hardware(rng.choice(list(U55_U65_ACCELERATORS)), varied(SRAM), external)


def test_cycles_never_fall_below_the_macs_or_a_port():
    for seed in range(300):
        commands, mac_count, target = random_case(seed)
        timing = timed(*commands, target=target)
        assert timing.cycles >= mac_count / target.accelerator.macs, seed
        assert timing.cycles >= bandwidth_floor_cycles(timing, target), seed


def test_a_slower_memory_never_speeds_up_a_stream():
    for seed in range(120):
        commands, _, target = random_case(seed)
        streams = [stream_words(*commands)]
        before = replay(streams, target).cycles
        for port in ("sram", "external")[: 1 + bool(target.external)]:
            memory = getattr(target, port)
            for field, slower in SLOWER.items():
                changed = replace(target, **{port: replace(memory, **{field: slower(getattr(memory, field))})})
                assert replay(streams, changed).cycles >= before, (seed, port, field)


def test_layers_sum_to_the_total_however_the_commands_are_shared_out():
    amounts = [field.name for field in fields(Traffic) if field.name.endswith("_bytes")]
    for seed in range(60):
        commands, _, target = random_case(seed)
        streams = [stream_words(*commands)] * 2
        sources = list(np.random.default_rng(seed).integers(-1, 4, (2, len(commands) + 1)))
        timing, whole = replay(streams, target, sources), replay(streams, target)
        assert [layer.source for layer in timing.layers] == np.unique(sources).tolist()
        assert sum(layer.cycles for layer in timing.layers) == whole.cycles == 2 * cycles(*commands, target=target)
        for port, total in enumerate(whole.traffic):
            for amount in amounts:
                assert sum(getattr(layer.traffic[port], amount) for layer in timing.layers) == getattr(total, amount)
            average = (total.read_bytes + total.write_bytes) / whole.cycles
            assert average <= total.peak_bytes_per_cycle <= (target.sram, target.external)[port].bytes_per_cycle


def test_a_transfer_from_flash_hides_behind_compute_until_it_is_waited_for():
    transfer, alone = dma(0, 0, 20_000, source_region=0), cycles(BUSY_MACS)
    assert cycles(transfer, BUSY_MACS, dma_wait()) < alone + 400
    assert cycles(transfer, dma_wait(), BUSY_MACS) > alone + 19_000


def test_a_transfer_and_an_operation_share_the_sram():
    transfer, alone = dma(0, 0, 80_000), cycles(BUSY_SRAM)
    assert cycles(transfer, BUSY_SRAM, dma_wait()) == pytest.approx(alone + 20_000, rel=0.1)


def test_only_the_u65_overlaps_the_latency_of_two_transfers():
    transfers = [dma(0, 0, 128, source_region=0, destination_region=2)] * 20
    u55, u65 = (cycles(*transfers, target=hardware(name, external=DRAM)) for name in ("u55-256", "u65-256"))
    assert u55 > 20 * 500 > u65 > 10 * 500


def test_a_transfer_is_not_slowed_by_the_one_behind_it():
    transfers = [dma(0, 0, 37_500, source_region=0, destination_region=2)] * 4
    assert cycles(*transfers, target=hardware("u65-256", external=DRAM)) == pytest.approx(41_000, rel=0.02)


def test_each_step_of_block_dependency_and_each_wait_costs():
    def stripes(blockdep, *between):
        stripe = convolution((4, 32, 16), 16, block=(4, 8, 16), BLOCKDEP=blockdep, **BUFFERED)
        return cycles(*[stripe, *between] * 50)

    assert stripes(3, kernel_wait()) > stripes(0) > stripes(1) > stripes(3) >= stripes(3, kernel_wait(1)) - 200


def test_thin_stripes_are_bound_by_their_commands_in_slow_flash():
    row = Map(0, (1, 2, 16))
    stripes = [pool(row, row, IFM_BASE0=32 * y, OFM_BASE0=32 * y, BLOCKDEP=3) for y in range(1000)]
    timing = timed(*stripes, target=hardware(external=replace(FLASH, bytes_per_cycle=0.125)))
    assert timing.cycles == pytest.approx(1000 * 5 * 4 / 0.125, rel=0.02)
    assert timing.layers[0].limiter is Limiter.FLASH


def test_traffic_is_split_by_memory_and_kind():
    commands = dma(0, 0, 4096, source_region=0), dma(0, 0, 256, 0, 0x103), dma(0, 0, 512), dma_wait()
    commands += (convolution((8, 8, 16), 32, WEIGHT_REGION=1),)
    sram, flash = timed(*commands).traffic
    assert (sram.feature_map_read_bytes, sram.feature_map_write_bytes) == (512 + 2048, 512 + 1024)
    assert (sram.weight_read_bytes, sram.weight_write_bytes, sram.command_read_bytes) == (512, 4096, 0)
    assert (flash.weight_read_bytes, flash.write_bytes) == (4096 + 256 + 160, 0)
    assert flash.command_read_bytes == stream_words(*commands).nbytes


def test_registers_left_by_a_convolution_do_not_burden_an_elementwise_operation():
    action, mode, settings = elementwise("ADD", BIG, BIG, BIG)
    careless = action, mode, {name: value for name, value in settings.items() if not name.startswith("KERNEL")}
    streams = [stream_words(BUSY_MACS, careless)]
    sram, _ = replay(streams, hardware(), [np.array([0, 1, 1])]).layers[1].traffic
    assert (sram.feature_map_read_bytes, sram.weight_read_bytes) == (2 * 64 * 64 * 32, 0)


@pytest.mark.parametrize(
    ("commands", "external", "limiter"),
    [
        ([BUSY_MACS], FLASH, Limiter.MACS),
        (
            [convolution((1, 1, 128), 512, weight_bytes=1024, block=(1, 2, 128), **BUFFERED)],
            FLASH,
            Limiter.WEIGHT_DECODE,
        ),
        ([elementwise("ADD", BIG, BIG, BIG, OFM_BLK_HEIGHT_M1=15)], FLASH, Limiter.OUTPUT_STAGE),
        ([BUSY_SRAM], FLASH, Limiter.SRAM),
        ([BUSY_SRAM], DRAM, Limiter.DRAM),
        ([convolution((1, 1, 128), 512)], FLASH, Limiter.FLASH),
        ([dma(0, 0, 200_000, source_region=0), dma_wait(), BUSY_MACS], FLASH, Limiter.FLASH),
        ([pool(Map(0, (1, 1, 16)), Map(0, (1, 1, 16)))] * 30, FLASH, Limiter.WAITING),
    ],
)
def test_limiters(commands, external, limiter):
    assert timed(*commands, target=hardware(external=external)).layers[0].limiter is limiter


def test_a_model_without_npu_work_takes_no_cycles():
    timing = replay([], hardware())
    assert (timing.cycles, timing.layers, [traffic.read_bytes for traffic in timing.traffic]) == (0, (), [0, 0])


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ([0x0111, 0x03FF, 0], "unknown command 0x03ff at byte 4"),
        ([0x0111, 0x0112], "ends at byte 8"),
        ([0x0111, Action.CONV, 0], "operation at byte 4 of the stream has no OFM_HEIGHT_M1"),
        ([0x0130, 0x0131, Action.DMA_START, 0], "transfer at byte 8 of the stream has no DMA0_LEN"),
    ],
)
def test_a_damaged_stream_is_refused_with_the_offset(words, message):
    with pytest.raises(StreamError, match=message):
        replay([np.array(words, np.uint32)], hardware())


def test_a_chain_does_not_go_on_in_the_next_stream():
    sizes = [U85Reg[f"OFM_{block}{axis}_M1"] for block in ("", "BLK_") for axis in ("HEIGHT", "WIDTH", "DEPTH")]
    whole = np.array([*sizes, Action.POOL, Action.STOP], np.uint32)
    hands_on = np.array([U85Reg.OFM_PRECISION | Storage.CHAINED << 30, *whole], np.uint32)
    target = resolve_target("ethos-u85-256", None, "Shared_Sram").hardware
    with pytest.raises(StreamError, match="the chain at byte 28 of the stream never ends"):
        replay([whole[-1:], whole, hands_on, whole], target)


def test_any_flipped_bit_gives_a_time_or_a_message():
    rng = np.random.default_rng(0)
    intact, outcomes = stream_words(*random_commands(rng, 6)[0]), set()
    for _ in range(1000):
        words = intact.copy()
        words[rng.integers(len(words), size=3)] ^= (1 << rng.integers(32, size=3)).astype(np.uint32)
        try:
            outcomes.add(replay([words], hardware()).cycles > 0)
        except StreamError as error:
            assert "at byte" in str(error)
            outcomes.add("refused")
    assert outcomes == {True, "refused"}
