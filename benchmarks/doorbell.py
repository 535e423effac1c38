"""The job of sweeps/doorbell.yaml on trained models, and what interruption, MRAM and resident weights each save.

python -m benchmarks.doorbell

The result cache starts empty, so the first row's time is that of a new sweep. Later rows reuse its programs.
"""

import subprocess
import tempfile
from pathlib import Path

import yaml

from benchmarks.sweep_speed import OURS, run_command
from dse.engine.cache import FOLDER_VARIABLE
from tests.support.shared import SHARED

SPEC = Path(__file__).resolve().parents[1] / "sweeps/doorbell.yaml"
REAL_MODELS = {
    "wake": "streaming_ww_int8",
    "denoise": "dtln_int8",
    "person": "person_detect_int8",
    "face": "yolo_fastest_face_192_int8",
    "classify": "mobilenet_v2_035_160_int8",
}


def real_spec():
    spec = yaml.safe_load(SPEC.read_text())
    spec["workloads"] = [
        {key: value for key, value in each.items() if key not in ("width", "input_size")}
        | {"model": str(SHARED / f"models/{REAL_MODELS[each['name']]}.tflite")}
        for each in spec["workloads"]
    ]
    return spec


def cases(spec):
    uncut = [{**each, "interruptible": False} for each in spec["workloads"]]
    yield "everything", spec
    yield "no interruption", {**spec, "workloads": uncut}
    larger = {**spec["space"], "accelerator": "ethos-u55-256"}
    yield "no interruption, on a larger NPU", {**spec, "workloads": uncut, "space": larger}
    serial_only = {**spec, "memories": {"ospi": spec["memories"]["ospi"]}}
    not_resident = {"space": {**spec["space"], "resident_weights": False}}
    yield "no resident weights", spec | not_resident
    yield "no MRAM", serial_only
    yield "no MRAM and no resident weights", serial_only | not_resident


def main():
    with tempfile.TemporaryDirectory() as scratch:
        for number, (name, spec) in enumerate(cases(real_spec())):
            path, run = Path(scratch, f"{number}.yaml"), Path(scratch, str(number))
            path.write_text(yaml.safe_dump(spec, sort_keys=False))
            command = "run" if number else "size"  # `size` fails where no design passes
            cost = run_command([*OURS, command, path, "--out", run], **{FOLDER_VARIABLE: str(Path(scratch, "cache"))})
            print(f"\n==== {name}: {cost.wall_s:.1f} s wall, {cost.cpu_s:.1f} s of CPU\n", flush=True)
            subprocess.run([*OURS, "size", run], check=False)


if __name__ == "__main__":
    main()
