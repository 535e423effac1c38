"""The versions of installed packages."""

from __future__ import annotations

import os
import sys
from contextlib import suppress


def installed_version(distribution: str) -> str | None:
    """As `importlib.metadata` gives it, which takes as long to import as a small model takes to compile."""
    prefix, suffix = distribution.replace("-", "_") + "-", ".dist-info"
    for folder in sys.path:
        with suppress(OSError):
            names = [name for name in os.listdir(folder or ".") if name.startswith(prefix[:-1])]  # noqa: PTH208 (quicker)
            found = [name for name in names if name.startswith(prefix) and name.endswith(suffix)]
            if len(found) == 1:
                return found[0][len(prefix) : -len(suffix)]
            if found or any(name.endswith(".egg-info") for name in names):
                break
    from importlib.metadata import PackageNotFoundError, version

    try:
        return version(distribution)
    except PackageNotFoundError:
        return None
