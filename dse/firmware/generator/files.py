"""Fills in the templates of `sources`."""

from __future__ import annotations

import zlib
from pathlib import Path
from typing import NamedTuple

from compiler.formats.tflite.model import TensorType
from dse.firmware.generator import c_text
from dse.firmware.generator.description import Firmware
from dse.firmware.generator.expectations import ROUNDS
from dse.firmware.generator.layout import Layout
from dse.firmware.generator.models import models_of
from dse.firmware.generator.operators import operators_of

_SOURCES = Path(__file__).with_name("sources")
_AS_THEY_ARE = ("dse.h", "dse.c", "dse_driver.cc")
_FILLED_IN = ("README.md", "dse.ld", "dse_design.h", "dse_design.c", "dse_micro.cc", "self_test.c")


class Sources(NamedTuple):
    files: dict[str, bytes]  # by name
    regions: dict[str, int]  # the bytes in each of the linker's regions
    missing_operators: list[str]


def sources_of(firmware: Firmware) -> Sources:
    import jinja2

    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_SOURCES),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters |= {
        "string_literal": c_text.string_literal,
        "float_literal": c_text.float_literal,
        "byte_rows": c_text.byte_rows,
        "crc": lambda data: f"{zlib.crc32(data)}u",
    }
    models = models_of(firmware)
    layout, operators = Layout(firmware, models), operators_of(model.file for model in models)
    environment.globals |= {
        "firmware": firmware,
        "models": models,
        "layout": layout,
        "operators": operators,
        "rounds": ROUNDS,
        "types": [f"DSE_{each.name}" for each in TensorType],
        "target_fields": _target_fields(firmware),
    }
    texts = {name: (_SOURCES / name).read_text() for name in _AS_THEY_ARE}
    texts |= {name: environment.get_template(f"{name}.jinja").render() for name in _FILLED_IN}
    for model, placed in zip(models, layout.models, strict=True):
        text = environment.get_template("dse_model.c.jinja").render(model=model, images=placed.images)
        texts[f"dse_model_{model.identifier}.c"] = text
    return Sources({name: text.encode() for name, text in texts.items()}, layout.regions, operators.missing)


def _target_fields(firmware: Firmware) -> str:
    system = c_text.word(firmware.system, "unnamed")
    return f"npu={firmware.accelerator} system={system} mode={firmware.mode.value} clock_hz={round(firmware.clock_hz)}"
