"""Prints Vela's version and where its code lies. It runs in that Vela's Python, so it imports nothing of ours."""

from __future__ import annotations

import importlib
import importlib.util
import json
import os
import sys
import sysconfig
from pathlib import Path

# An editable install may keep each of these in another place, and Vela may load them only once it compiles.
_PARTS = ("ethosu", "ethosu.vela", "ethosu.regor", "ethosu.mlw_codec")


def _code_paths(loaded_before: set[str]) -> list[tuple[str, str]]:
    """Each with its module's name: Vela's own folders, and the files that it has loaded from other packages."""
    paths = []
    for name in _PARTS:
        if (spec := importlib.util.find_spec(name)) is not None:
            paths += [(name, path) for path in spec.submodule_search_locations or [str(spec.origin)]]
    standard = tuple({sysconfig.get_path("stdlib"), str(Path(os.__file__).parent)})
    for name in sorted(sys.modules.keys() - loaded_before):
        path = getattr(sys.modules[name], "__file__", None)
        if path and (not path.startswith(standard) or "-packages" in path):
            paths.append((name, path))
    return paths


def main() -> None:
    if sys.path[0] == "":
        sys.path[0] = sys.argv[1]  # Python looks beside a launcher, and not in the working folder
    loaded_before = set(sys.modules) - {"sitecustomize", "usercustomize"}
    vela = importlib.import_module("ethosu.vela.vela")
    found = {"version": vela.__version__, "python": sys.version_info[:2], "paths": _code_paths(loaded_before)}
    sys.stdout.write("\n" + json.dumps(found))


if __name__ == "__main__":
    main()
