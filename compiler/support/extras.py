"""The optional parts of an installation."""

from __future__ import annotations

import sys

# As in pyproject.toml.
EXTRAS = {
    "dask": ("distributed>=2025.1",),
    "vela": ("ethos-u-vela>=5.1,<5.3",),
}


def install_command(extra: str) -> str:
    """Names the packages themselves: we are on no index, so `ethosu-dse[extra]` could fetch a stranger's package."""
    python = f'"{sys.executable}"' if " " in sys.executable else sys.executable
    return " ".join([python, "-m pip install", *(f'"{package}"' for package in EXTRAS[extra])])
