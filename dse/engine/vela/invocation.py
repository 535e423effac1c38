"""A job in Vela's words."""

from __future__ import annotations

from collections.abc import Sequence

from compiler.formats.tosa.reader import is_tosa
from compiler.schedule.options import Options
from compiler.support.errors import InputError
from compiler.target.vela_ini.writer import ini_text, section_names
from dse.engine.backend import Job, Request

MODEL_STEM = "model"
_CONFIG_FILE = "system.ini"
_SYSTEM = "Dse"
_LARGEST_CACHE_BYTES = (1 << 31) - 1


def invocation(job: Job, model: bytes, flags: Sequence[str] = ()) -> tuple[list[str], dict[str, bytes]]:
    """The arguments, and the files that they name."""
    request = job.request or Request("Performance", None)
    cache_bytes = _LARGEST_CACHE_BYTES if request.arena_cache_bytes is None else request.arena_cache_bytes
    model_file = f"{MODEL_STEM}.{'tosa' if is_tosa(model) else 'tflite'}"
    system, mode = section_names(job.platform, job.family, _SYSTEM)
    arguments = [
        model_file,
        *("--accelerator-config", job.accelerator),
        *("--config", _CONFIG_FILE, "--system-config", system, "--memory-mode", mode),
        *("--optimise", request.optimise),
        *("--arena-cache-size", str(min(cache_bytes, _LARGEST_CACHE_BYTES))),
        "--enable-debug-db",
        *_option_flags(job.options),
        *flags,
    ]
    return arguments, {model_file: model, _CONFIG_FILE: ini_text(job.platform, job.family, _SYSTEM).encode()}


def _option_flags(options: Options) -> list[str]:
    """The flags for options that differ from the defaults, since not every release knows every flag."""
    if options.preserve_inputs:
        raise InputError("Vela cannot preserve a model's inputs; remove `preserve_inputs` or use the native compiler")
    flags = ["--disable-cascading"] * (not options.cascading) + ["--disable-buffering"] * (not options.weight_buffering)
    for flag, field in (
        ("--tensor-allocator", "allocator"),
        ("--max-block-dependency", "max_block_dependency"),
        ("--cpu-tensor-alignment", "cpu_tensor_alignment_bytes"),
    ):
        if getattr(options, field) != getattr(Options(), field):
            flags += [flag, str(getattr(options, field))]
    return flags
