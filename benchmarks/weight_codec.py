"""Our weight encoder beside Vela's, on the very streams that Vela compiles each real model to.

python -m benchmarks.weight_codec [--accelerator NAME] [MODEL.tflite ...]
"""

import argparse
import math
import time
from pathlib import Path

import numpy as np

from compiler.npu.codec.decoder import decode_weights
from compiler.npu.codec.encoder import encode_weights, encoded_length
from compiler.npu.u55_u65.weights.order import WeightFormat, WeightOrder
from compiler.npu.u55_u65.weights.packing import pack_weights, packed_layout
from tests.support.commands.weight_streams import weight_streams
from tests.support.shared import SHARED
from tests.support.vela import VelaError, vela_compile, vela_decode_weights, vela_pack_weights

MOST_GROWTH = 1.02


def compare_sizes(models, accelerator):
    print(f"{'model':36}{'weights':>12}{'Vela bytes':>12}{'our bytes':>12}{'ratio':>8}{'ns/weight':>11}")
    ratios = []
    for model in models:
        try:
            velas = weight_streams(vela_compile(model, accelerator))
        except VelaError as error:
            print(f"{model.stem:36}{str(error).splitlines()[0]} left out")
            continue
        streams = [decode_weights(data) for data in velas]
        if not streams:
            continue
        ours = [encode_weights(stream) for stream in streams]
        for stream, our_data, vela_data in zip(streams, ours, velas, strict=True):
            if not stream.tolist() == vela_decode_weights(our_data) == vela_decode_weights(vela_data):
                raise SystemExit(f"{model}: the decoders disagree")
        count, our_bytes, vela_bytes = (sum(map(len, parts)) for parts in (streams, ours, velas))
        seconds = cpu_seconds(lambda streams=streams: [encoded_length(stream) for stream in streams])
        ratios.append(our_bytes / vela_bytes)
        print(
            f"{model.stem:36}{count:12,}{vela_bytes:12,}{our_bytes:12,}{ratios[-1]:8.3f}{1e9 * seconds / count:11.1f}"
        )
    mean = math.prod(ratios) ** (1 / len(ratios))
    print(f"{len(ratios)} models: geometric mean {mean:.3f}, worst {max(ratios):.3f}\n")
    return max(ratios) <= MOST_GROWTH


def compare_speeds():
    print(f"{'filters, reordering included':36}{'layout, us':>12}{'packed, us':>12}{'Vela, us':>12}{'Vela/layout':>12}")
    for order, shape in (
        (WeightOrder.DEPTH_FIRST, (8, 1, 1, 32)),
        (WeightOrder.DEPTHWISE, (64, 3, 3, 1)),
        (WeightOrder.PART_KERNEL, (64, 3, 3, 64)),
        (WeightOrder.DEPTH_FIRST, (320, 1, 1, 960)),
    ):
        values = np.random.default_rng(0).normal(0, 40, shape).clip(-127, 127).astype(np.int8)
        arguments = (values, WeightFormat(order, 16, 8))
        layout, vela = (cpu_seconds(work, *arguments) for work in (packed_layout, vela_pack_weights))
        packed = cpu_seconds(pack_weights, values, 0, 1, 1, arguments[1])
        name = f"{'x'.join(map(str, shape))} {order.value}"
        print(f"{name:36}{1e6 * layout:12.0f}{1e6 * packed:12.0f}{1e6 * vela:12.0f}{vela / layout:12.1f}")


def cpu_seconds(work, *arguments):
    """Of one call, after a first that loads the code."""
    work(*arguments)
    start, calls = time.process_time(), 0
    while time.process_time() - start < 0.05:
        work(*arguments)
        calls += 1
    return (time.process_time() - start) / calls


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", type=Path, default=sorted((SHARED / "models").glob("*.tflite")))
    parser.add_argument("--accelerator", default="ethos-u55-128")
    arguments = parser.parse_args()
    if not arguments.models:
        parser.error("name some models: there are none in ../shared/models")
    small_enough = compare_sizes(arguments.models, arguments.accelerator)
    compare_speeds()
    raise SystemExit(0 if small_enough else "some model's weights are over 2% larger than Vela's")


if __name__ == "__main__":
    main()
