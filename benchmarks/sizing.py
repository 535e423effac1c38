"""The job of sweeps/always_on.yaml on the real MLPerf Tiny models, with our compiler and with Vela.

python -m benchmarks.sizing

Our replay times both compilers' programs. The result cache starts empty.
"""

import subprocess
import tempfile
from pathlib import Path

import yaml

from benchmarks.sweep_speed import OURS, run_command
from dse.engine.cache import FOLDER_VARIABLE
from tests.support.shared import SHARED
from tests.support.sweeps import rows_of

SPEC = Path(__file__).resolve().parents[1] / "sweeps/always_on.yaml"
REAL_MODELS = {"kws": "kws_dscnn_int8", "vww": "vww_96_int8", "resnet8": "resnet8_int8"}


def answer(folder, compiler):
    spec = yaml.safe_load(SPEC.read_text())
    for workload in spec["workloads"]:
        workload["model"] = str(SHARED / f"models/{REAL_MODELS[workload['name']]}.tflite")
    spec["space"]["compiler"] = compiler
    if compiler == "vela":
        spec["space"]["resident_weights"] = False
    path, run = folder / f"{compiler}.yaml", folder / compiler
    path.write_text(yaml.safe_dump(spec))
    cost = run_command([*OURS, "size", path, "--out", run, "--no-vela"], **{FOLDER_VARIABLE: str(folder / "cache")})
    print(f"\n==== {compiler}: {cost.wall_s:.1f} s wall, {cost.cpu_s:.1f} s of CPU\n", flush=True)
    subprocess.run([*OURS, "size", run], check=True)
    return run


def least_sram_bytes(run):
    """By MACs and by the flash's MB/s, which is None with the weights in SRAM. Vela has no resident weights."""
    least = {}
    for row in sorted(rows_of(run / "designs.csv"), key=lambda row: -int(row["sram_budget_bytes"] or 0)):
        if row["feasible"] == "true" and row["resident_weights"] == "false":
            rate = None if row["memory_mode"] == "Sram_Only" else round(float(row["flash_bandwidth_bytes_per_s"]) / 1e6)
            least[int(row["macs"]), rate] = int(row["sram_budget_bytes"])
    return least


def main():
    with tempfile.TemporaryDirectory() as scratch:
        ours, velas = (least_sram_bytes(answer(Path(scratch), compiler)) for compiler in ("native", "vela"))
    print("\nThe least SRAM that passes, in bytes: ours, and Vela's")
    for key in sorted(ours.keys() | velas.keys(), key=lambda key: (key[0], key[1] or 10**6)):
        weights = f"flash {key[1]} MB/s" if key[1] else "weights in SRAM"
        print(f"U55-{key[0]:<4} {weights:16} {ours.get(key, 'fails'):>8} {velas.get(key, 'fails'):>8}")


if __name__ == "__main__":
    main()
