"""Finds the Python behind a `vela` command, if the command is a launcher that an installer wrote."""

from __future__ import annotations

import ast
import re
import shlex
import zipfile
from pathlib import Path

_MOST_LAUNCHER_BYTES = 1 << 20
# All that the launchers of pip, uv and conda mention. A script that says more may change what Vela does.
_LAUNCHER_WORDS = {"__name__", "re", "sub", "sys", "argv", "exit", "endswith", "removesuffix", "main"}
_LAUNCHER_IMPORTS = {"import re", "import sys", "from ethosu.vela.vela import main"}
# For a path that is long or has spaces, installers let the shell start Python.
_THROUGH_THE_SHELL = re.compile(r"""#!/bin/sh\n'''exec' ([^$`\n]+) "\$0" "\$@"\n' '''""")


def python_behind(executable: Path) -> list[str] | None:
    """The command that starts that Python. None for a wrapper or any other program, whose work we cannot follow."""
    try:
        if executable.stat().st_size > _MOST_LAUNCHER_BYTES:
            return None
        command, script = _windows_launcher(executable) if zipfile.is_zipfile(executable) else _script(executable)
        return command if command and _only_starts_vela(script) else None
    except (OSError, ValueError, SyntaxError, LookupError, zipfile.BadZipFile):
        return None


def _script(path: Path) -> tuple[list[str], str]:
    text = path.read_text(encoding="utf-8")
    if match := _THROUGH_THE_SHELL.match(text):
        return shlex.split(match[1]), text
    return text.partition("\n")[0][2:].split() if text.startswith("#!") else [], text


def _windows_launcher(path: Path) -> tuple[list[str], str]:
    """A small program, then a #! line, then an archive that holds the script."""
    with zipfile.ZipFile(path) as archive:
        (entry,) = archive.infolist()
        script = archive.read("__main__.py").decode()
    _, mark, line = path.read_bytes()[: entry.header_offset].rpartition(b"#!")
    return [word.strip('"') for word in shlex.split(line.decode(), posix=False)] if mark else [], script


def _only_starts_vela(script: str) -> bool:
    nodes = list(ast.walk(ast.parse(script)))
    imports = {ast.unparse(node) for node in nodes if isinstance(node, ast.Import | ast.ImportFrom)}
    words = {node.id for node in nodes if isinstance(node, ast.Name)}
    words |= {node.attr for node in nodes if isinstance(node, ast.Attribute)}
    return "main" in words and words <= _LAUNCHER_WORDS and imports <= _LAUNCHER_IMPORTS
