"""How the probe names its programs, which is all that its log says about their purpose."""

from __future__ import annotations

from compiler.target.uses import HardwareUse

CONTROL = "probe_control"
WHOLE_LAYERS, THIN_STRIPES = "whole_layers", "thin_stripes"


def check_name(use: HardwareUse) -> str:
    return f"probe_use_{use}"


def timing_name(what: str) -> str:
    return f"probe_time_{what}"


def checked_use(name: str) -> HardwareUse | None:
    return next((use for use in HardwareUse if name == check_name(use)), None)
