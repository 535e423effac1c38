"""YAML as raw text with line numbers. No type is guessed, and errors are collected, to be given all at once."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from itertools import pairwise
from typing import Any, TypeVar

import yaml
from yaml import MappingNode, Node, ScalarNode, SequenceNode

from compiler.support.errors import InputError, as_one_error
from compiler.support.text import choose, folded, quoted
from compiler.support.units import refuse_missing_units

MAX_DEPTH = 16
MAX_NODES = 20_000
MAX_ALIASES = 100
_NULLS = ("", "~", "null", "Null", "NULL")
_MISREAD = re.compile(
    r"""
    "[^"\n]{0,4096}" | '[^'\n]{0,4096}'
    | (?P<before> [:-][ ]{1,40} | [\[,][ ]{0,40} )
      (?P<unquoted> >=?[ ]{0,40}\.?\d[\w. /%^+-]{0,60}?  # a limit, which YAML takes for a folded block
        | \*[\w*/\\.-]{0,200}\.(?:tflite|tosa|pte)  # a glob, which it takes for an alias
      ) (?= [ ]{0,40} (?: [}\]\#] | ,\D | $ ) )
    """,
    re.MULTILINE | re.VERBOSE,
)

T = TypeVar("T")


class _BoundedLoader(yaml.BaseLoader):
    depth = nodes = aliases = 0

    def compose_node(self, parent: Any, index: Any) -> Any:
        self.depth += 1
        self.nodes += 1
        self.aliases += self.check_event(yaml.AliasEvent)
        counts = ((self.depth, MAX_DEPTH, "levels"), (self.nodes, MAX_NODES, "values"))
        for count, limit, what in (*counts, (self.aliases, MAX_ALIASES, "aliases")):
            if count > limit:
                raise yaml.MarkedYAMLError(
                    problem=f"more than the limit of {limit:,} {what}", problem_mark=self.get_mark()
                )
        node = super().compose_node(parent, index)
        self.depth -= 1
        return node


def _mended(found: re.Match[str]) -> str:
    if found["unquoted"]:
        return f"{found['before']}'{found['unquoted']}'"
    # In a double-quoted Windows path, the backslashes are not escapes.
    plain = re.sub(r'\\(?:[\\/"]|u[0-9a-fA-F]{4}|x[0-9A-F]{2})', "", found[0])
    return found[0].replace("\\", "\\\\") if found[0][0] == '"' and "\\" in plain else found[0]


def _as_meant(text: str) -> str:
    """Mends what people type and YAML refuses or misreads. Every line keeps its number."""
    return _MISREAD.sub(_mended, text.replace("\t", "  "))


def nodes_of(value: Any) -> Node:
    """Plain values, as if they stood on the first line of a file."""
    mark = yaml.Mark("", 0, 0, 0, None, 0)
    value = value.tolist() if hasattr(value, "tolist") else value  # from NumPy or pandas
    if isinstance(value, Mapping):
        return MappingNode("", [(nodes_of(key), nodes_of(item)) for key, item in value.items()], mark, mark)
    if isinstance(value, list | tuple | range):
        return SequenceNode("", [nodes_of(item) for item in value], mark, mark)
    return ScalarNode("", "" if value is None else str(value), mark, mark, style=None if value is None else '"')


def compose(text: str, path: str) -> Node:
    try:
        node: Node | None = yaml.compose(_as_meant(text), _BoundedLoader)
    except yaml.MarkedYAMLError as error:
        mark = error.problem_mark or error.context_mark
        began = f" ({error.context}, from line {error.context_mark.line + 1})" if error.context_mark else ""
        raise InputError(f"not valid YAML: {error.problem}{began}", path, mark.line + 1 if mark else None) from None
    except (yaml.YAMLError, ValueError, OverflowError) as error:
        line = text.count("\n", 0, error.position) + 1 if isinstance(error, yaml.reader.ReaderError) else None
        raise InputError(f"not valid YAML: {str(error).splitlines()[0]}", path, line) from None
    if node is None:
        raise InputError("is empty; a spec needs at least `workloads`", path)
    return node


def is_null(node: Node) -> bool:
    return isinstance(node, ScalarNode) and not node.style and node.value in _NULLS


def text_of(node: Node) -> str:
    if not isinstance(node, ScalarNode):
        raise InputError(f"should be one value, not a {'list' if isinstance(node, SequenceNode) else 'mapping'}")
    if re.search("[\0\ud800-\udfff]", node.value):
        raise InputError("holds a character that is not text")
    # Blanks, and the curly quotes of a word processor, go from both ends.
    kept = re.search(r"[^\s\u2018\u2019\u201c\u201d](.*[^\s\u2018\u2019\u201c\u201d])?", node.value, re.DOTALL)
    if is_null(node) or kept is None:
        raise InputError("has no value")
    return kept[0]


class Walker:
    """A part that is wrong is recorded and gives its default, so that the rest is still checked."""

    def __init__(self, path: str) -> None:
        self.path = path
        self.errors: list[InputError] = []

    def fail(self, node: Node, cause: str) -> None:
        self.errors.append(InputError(cause, self.path, node.start_mark.line + 1))

    @contextmanager
    def at(self, node: Node, key: str) -> Iterator[None]:
        """Records an InputError of the block against this node."""
        try:
            yield
        except InputError as error:
            self.fail(node, f"{key}: {error}")

    @contextmanager
    def at_item(self, node: Node, key: str) -> Iterator[None]:
        """As `at`, where a list may stand."""
        with self.at(node, key):
            try:
                yield
            except InputError:
                if isinstance(node, ScalarNode) and not node.style and ", " in node.value:
                    raise InputError(f"{quoted(node.value)} is read as one value; a list goes in [brackets]") from None
                raise

    def raise_errors(self) -> None:
        if self.errors:
            raise as_one_error(self.errors)

    def value(self, fields: Mapping[str, Node], key: str, parse: Callable[[str], T], default: T) -> T:
        if key in fields:
            with self.at(fields[key], key):
                return parse(text_of(fields[key]))
        return default

    def values(self, node: Node | None, key: str, parse: Callable[[str], T]) -> list[T]:
        found, items = [], self.items(node)
        for item in items:
            with self.at_item(item, key):
                found.append(parse(text_of(item)))
        if node is not None and len(found) == len(items) > 1:
            with self.at(node, key):
                refuse_missing_units([text_of(item) for item in items], parse)
        return found

    def items(self, node: Node | None) -> list[Node]:
        """One value counts as a list of one."""
        if node is None or is_null(node):
            return []
        if not isinstance(node, SequenceNode):
            return [node]
        for left, right in pairwise(node.value):
            self._refuse_split_number(left, right)
        return list(node.value)

    def pairs(self, node: Node | None, what: str, key_named: Callable[[str], str]) -> dict[str, Node]:
        if node is None or is_null(node):
            return {}
        if not isinstance(node, MappingNode):
            self.fail(node, f"{what} should be a mapping of `key: value` lines")
            return {}
        fields: dict[str, Node] = {}
        for index, (key_node, value) in enumerate(node.value):
            if index and self._refuse_split_number(node.value[index - 1][1], key_node):
                continue
            with self.at(key_node, what):
                text = text_of(key_node)
                if ":" in text and is_null(value):
                    raise InputError(f"{quoted(text)} needs a space after its colon")
                key = key_named(text)
                if key in fields:
                    raise InputError(f"{key} is repeated; it first stands on line {fields[key].start_mark.line + 1}")
                fields[key] = value
        return fields

    def fields(
        self, node: Node | None, what: str, keys: Collection[str], aliases: Mapping[str, str] | None = None
    ) -> dict[str, Node]:
        return self.pairs(node, what, lambda text: (aliases or {}).get(folded(text)) or choose(text, keys, "key"))

    def _refuse_split_number(self, left: Node, right: Node) -> bool:
        """YAML reads `[1,000]` as two values, and `[1,5 MB]` too."""
        touching = isinstance(left, ScalarNode) and isinstance(right, ScalarNode) and not left.style
        if not touching or left.end_mark.index + 1 != right.start_mark.index:
            return False
        written = f"{left.value},{right.value}"
        if not re.fullmatch(r"[<>= ]*(\d+,0\d.*|\d{1,3},(\d{3}(\D.*)?|\d+ ?[^\d. ].*))", written):
            return False
        self.fail(left, f"{quoted(written)} is ambiguous; drop the comma from one number, or put a space between two")
        return True
