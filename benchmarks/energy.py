"""The energy model against the three measurements that Alif published for the Ensemble E8.

    python -m benchmarks.energy

The measured programs were Vela's, so these are too. The model gets each measured time, and only energy is compared.
"""

from dataclasses import replace
from typing import NamedTuple

from dse.designs.physical import energy_uj
from tests.support.shared import SHARED
from tests.support.sweeps import spec_of, swept

BASELINE_MW = 74  # what the board draws before and after each inference


class Measurement(NamedTuple):
    chip: str
    memory_mode: str
    latency_ms: float
    power_mw: float


# YOLO-fastest for faces, from alifsemi/alif_ml-training.
MEASUREMENTS = (
    Measurement("alif-e8-he", "Shared_Sram", 12.07, 92.7),
    Measurement("alif-e8-u85", "Shared_Sram", 2.505, 134.4),
    Measurement("alif-e8-u85", "Sram_Only", 2.462, 130.4),
)


def modelled_uj(measurement):
    space = {"chip": measurement.chip, "memory_mode": measurement.memory_mode, "compiler": "vela"}
    with swept(spec_of(workloads=[str(SHARED / "models/yolo_fastest_face_192_int8.tflite")], space=space)) as run:
        (design,) = run.designs
        (point,) = design.points
        point = replace(point, program=replace(point.program, pieces_ms=(measurement.latency_ms,)))
        return energy_uj(run.spec.technology, design.variant, point, design.sram_budget_bytes)


def main():
    print(f"{'µJ':26}{'above the baseline':>20}{'model':>8}{'error':>8}{'whole board':>14}{'model':>8}{'error':>8}")
    for each in MEASUREMENTS:
        whole, baseline, model = each.power_mw * each.latency_ms, BASELINE_MW * each.latency_ms, modelled_uj(each)
        above = whole - baseline
        print(
            f"{each.chip:13}{each.memory_mode:13}{above:20.0f}{model:8.0f}{model / above - 1:+8.0%}"
            f"{whole:14.0f}{model + baseline:8.0f}{(model + baseline) / whole - 1:+8.0%}"
        )


if __name__ == "__main__":
    main()
