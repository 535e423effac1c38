"""The parser that every command declares its arguments to.

It is argparse, as Vela's is. Typer and its pydantic take as long to start as `vela` takes to compile a small model.
"""

from __future__ import annotations

import argparse
import difflib
from collections.abc import Callable, Sequence
from typing import Any, NoReturn

from compiler.support.errors import InputError


class Parser(argparse.ArgumentParser):
    """Flags and other arguments may come in any order."""

    def __init__(self, prog: str, description: str) -> None:
        self.flags: list[str] = []
        self.rewrite: Callable[[list[str]], list[str]] = list  # sees the arguments before they are parsed
        super().__init__(prog, description=description, allow_abbrev=False)

    def add_argument(self, *names: str, **settings: Any) -> argparse.Action:
        self.flags += (name for name in names if name.startswith("--"))
        return super().add_argument(*names, **settings)

    def add_switch(self, *flags: str, **settings: Any) -> None:
        self.add_argument(*flags, action="store_true", **settings)

    def add_repeatable(self, *flags: str, help: str, **settings: Any) -> None:
        self.add_argument(*flags, action="append", default=[], help=f"{help} Repeatable.", **settings)

    def add_json(self) -> None:
        self.add_switch("--json", help="Print JSON instead of text.")

    def parse(self, arguments: Sequence[str]) -> argparse.Namespace:
        given, unknown = self.parse_known_intermixed_args(self.rewrite(list(arguments)))
        if flag := next((argument for argument in unknown if argument.startswith("-")), None):
            self.error(unknown_flag(flag, self.flags))
        if unknown:
            self.error(f"unexpected argument {unknown[0]!r}")
        return given

    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message}\nsee `{self.prog} --help`")


def unknown_flag(argument: str, flags: Sequence[str]) -> str:
    flag = argument.partition("=")[0]
    nearest = difflib.get_close_matches(flag[:100].lower().replace("_", "-"), flags, n=1)
    return f"unknown flag {flag!r}" + (f"; did you mean {nearest[0]}?" if nearest else "")


def whole_number(least: int, most: int | None = None) -> Callable[[str], int]:
    def parse(text: str) -> int:
        try:
            if least <= (number := int(text)) and (most is None or number <= most):
                return number
        except ValueError:
            pass
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number from {least}{f' to {most}' if most else ''}")

    return parse
