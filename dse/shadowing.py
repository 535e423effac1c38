"""Our package `compiler` has a common name, so a user's own module may come before it on Python's path."""

from __future__ import annotations

import os
import sys
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import find_spec
from pathlib import Path

_OWN_COMPILER = Path(__file__).parent.parent / "compiler" / "__init__.py"
_BAD_INPUT = 2  # dse.cli has the exit statuses, but cannot be imported without the compiler


def require_own_compiler() -> None:
    """Raises ImportError, or ends the command, if `import compiler` would give another module. Does not run that."""
    culprit = _foreign_path(find_spec("compiler"))
    if culprit is None:
        return
    message = (
        f"{culprit} hides the package `compiler` of ethosu-dse, since Python finds it first; "
        "rename it or take its folder off Python's path, and start Python again"
    )
    if _is_command():
        sys.stderr.write(f"error: {message}\n")
        raise SystemExit(_BAD_INPUT)
    raise ImportError(message, name="compiler", path=culprit)


def worker_search_path() -> str:
    """Our path, as PYTHONPATH. A folder with another `compiler` may have joined it since we imported our own."""
    folders = (str(Path(folder).absolute()) for folder in sys.path)
    return os.pathsep.join(
        folder for folder in folders if not _foreign_path(PathFinder.find_spec("compiler", [folder]))
    )


def _foreign_path(spec: ModuleSpec | None) -> str | None:
    """A folder with no `__init__.py` has no origin, and hides nothing."""
    if spec is None or spec.origin is None or Path(spec.origin).resolve() == _OWN_COMPILER.resolve():
        return None
    return str(Path(spec.origin).parent) if spec.submodule_search_locations else spec.origin


def _is_command() -> bool:
    """While Python looks for the module of `python -m dse`, the first argument is `-m`."""
    program = sys.argv[0] if sys.argv else ""
    return Path(program).stem == "ethosu-dse" or (program == "-m" and sys.orig_argv[-len(sys.argv)] == "dse")
