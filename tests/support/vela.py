"""Vela as a black box: a model and flags in, its files out."""

import functools
import importlib
from dataclasses import dataclass
from pathlib import Path

from dse.engine.vela.runner import run_vela
from tests.support.shared import skip_or_fail


class VelaError(RuntimeError):
    """Vela refused the model or crashed. The message is all that it printed."""


@dataclass(frozen=True)
class VelaRun:
    files: dict  # name -> bytes; the model is called "model"
    log: str

    @property
    def compiled(self):
        return self.files["model_vela.tflite"]


def vela_compile(model, accelerator="ethos-u55-128", *flags):
    """The compiled .tflite, as bytes. `model` is a path or the bytes of a .tflite file."""
    return vela_run(model, accelerator, *flags).compiled


def vela_run(model, accelerator="ethos-u55-128", *flags):
    """Everything that Vela wrote and printed. Equal calls are answered from memory."""
    data, suffix = (model, ".tflite") if isinstance(model, bytes) else (Path(model).read_bytes(), Path(model).suffix)
    return _run(data, suffix, ("--accelerator-config", accelerator, *map(str, flags)))


def require_vela():
    _import("ethosu.vela")


def system_flags(system, memory_mode, config="Arm/vela.ini"):
    return ("--config", str(config), "--system-config", system, "--memory-mode", memory_mode)


def vela_encode_weights(stream):
    return bytes(_import("ethosu.mlw_codec").encode(stream.tolist()))


def vela_decode_weights(data):
    return _import("ethosu.mlw_codec").decode(bytearray(data))


def vela_pack_weights(values, weight_format):
    """One core's filters, ordered and compressed by Vela."""
    api = _import("ethosu.vela.api")
    order = weight_format.order.name
    return api.npu_encode_weights(
        api.NpuAccelerator.Ethos_U55_32 if weight_format.microblock_depth == 4 else api.NpuAccelerator.Ethos_U55_128,
        values.astype("int16"),
        (weight_format.dilation_x, weight_format.dilation_y),
        8 * weight_format.ifm_bytes,
        weight_format.block_depth,
        order == "DEPTHWISE",
        api.NpuBlockTraversal.PART_KERNEL_FIRST if order == "PART_KERNEL" else api.NpuBlockTraversal.DEPTH_FIRST,
    )


def _import(module):
    try:
        return importlib.import_module(module)
    except ImportError:
        skip_or_fail("needs ethos-u-vela")


@functools.cache
def _run(data, suffix, flags):
    _import("ethosu.vela")
    run = run_vela(None, [f"model{suffix}", *flags], {f"model{suffix}": data})
    if run.status:
        raise VelaError(f"Vela exited with {run.status}:\n{run.log}")
    return VelaRun(dict(run.files), run.log)
