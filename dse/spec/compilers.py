"""Named values of the `compiler` axis: a Vela executable, flags for it, or both."""

from __future__ import annotations

import re
import shlex
import shutil
from collections.abc import Mapping
from pathlib import Path

from yaml import MappingNode, Node

from compiler.support.errors import InputError
from compiler.support.text import choose, folded, quoted
from dse.spec.document import Walker, text_of
from dse.spec.paths import Files, checked_name
from dse.spec.sweep import Compiler

_KEYS = ("path", "flags")
_DASHES = re.compile("^[\u2010-\u2015\u2212]+-?")  # what a word processor makes of --
# With one of these, the compiled file would not be the one that the sweep times and counts. The value sets it instead.
_SET_BY_THE_SWEEP = {
    "--accelerator-config": "space.accelerator",
    "--config": "config",
    "--system-config": "space.system",
    "--memory-mode": "space.memory_mode",
    "--optimise": "space.strategy",
    "--arena-cache-size": "space.sram",
    "--output-dir": "",
    "--output-format": "",
}


def named_compilers(walker: Walker, node: Node, files: Files) -> list[Compiler]:
    """`{NAME: PATH}`, `{NAME: {path: PATH, flags: FLAGS}}` or `{name: NAME, path: PATH, flags: FLAGS}`."""
    named = walker.pairs(node, "compiler", checked_name)
    if "name" in named and len(named) > 1 and named.keys() <= {"name", *_KEYS}:
        return [_compiler(walker, checked_name(text_of(named["name"])), named, files)]
    if "flags" in named:
        raise InputError("flags belong to a named Vela, as in {plain_vela: {flags: --disable-chaining}}")
    return [_compiler(walker, name, _settings(walker, value), files) for name, value in named.items()]


def _settings(walker: Walker, node: Node) -> Mapping[str, Node]:
    if isinstance(node, MappingNode):
        return walker.pairs(node, "compiler", lambda key: choose(key, _KEYS, "key"))
    return {"path": node}


def _compiler(walker: Walker, name: str, settings: Mapping[str, Node], files: Files) -> Compiler:
    if folded(name) == "native":
        raise InputError("native is our own compiler; choose another name")
    flags = _flags([text_of(item) for item in walker.items(settings.get("flags"))])
    if "path" in settings:
        return Compiler(name, _executable(text_of(settings["path"]), files), flags)
    if not flags:
        raise InputError(f"{name} needs a path, or flags")
    return Compiler(name, None, flags)


def _executable(written: str, files: Files) -> str:
    if written.startswith("--"):
        raise InputError(f"{quoted(written)} is no path; write flags as in {{NAME: {{flags: {written}}}}}")
    on_path = None if re.search(r"[/\\]", written) else shutil.which(written)
    return str(Path(on_path or files.existing(written)).absolute())


def _flags(texts: list[str]) -> tuple[str, ...]:
    """Each text is split as a shell would. Vela also takes the start of a flag for the whole."""
    try:
        words = [_DASHES.sub("--", word) for text in texts for word in shlex.split(text)]
    except ValueError as error:
        raise InputError(f"flags: {str(error).lower()}") from None
    if words and not words[0].startswith("--"):
        raise InputError(f"flags: {quoted(words[0])} should start with --")
    for flag in (word.partition("=")[0] for word in words if word.startswith("--")):
        for own, key in _SET_BY_THE_SWEEP.items():
            if own.startswith(flag):
                raise InputError(f"flags: the sweep gives Vela {own}" + f"; set `{key}` instead" * bool(key))
    return tuple(words)
