"""Reads vela.ini text as its author meant it. Each fault is reported, and the reading goes on."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import field
from typing import Any

from compiler.support.errors import InputError
from compiler.support.quick_classes import dataclass
from compiler.support.text import choose, folded, quoted
from compiler.target.vela_ini.settings import KEYS, Part, Section

MAX_SECTIONS = 2000

SectionKey = tuple[Part, str]  # the name is folded
Reporter = Callable[[InputError], None]
_ALL_KEYS = {key: parser for keys in KEYS.values() for key, parser in keys.items()}
_PART_OF_KEY = {folded(key): part for part, keys in KEYS.items() for key in keys}
_HEADERS = "[System_Config.NAME] or [Memory_Mode.NAME]"


@dataclass(slots=True)
class WrittenSection:
    """As it stands in its file, before inheritance. `part` is None for [DEFAULT], and under a faulty header."""

    part: Part | None
    name: str
    path: str
    line: int
    settings: dict[str, Any] = field(default_factory=dict)
    key_lines: dict[str, int] = field(default_factory=dict)
    parent: str | None = None
    file_defaults: Mapping[str, Any] = field(default_factory=dict)


def parse_ini(text: str, path: str, report: Reporter) -> dict[SectionKey, WrittenSection]:
    lines = [re.split(r"[;#]|//", line, maxsplit=1)[0].strip() for line in text.split("\n")]
    header_lines = [number for number, line in enumerate(lines, start=1) if line[:1] == "[" and not _is_default(line)]
    if not header_lines:  # one fault is enough for a file of another kind
        report(_no_sections(lines, path))
        return {}
    if len(header_lines) > MAX_SECTIONS:
        report(InputError(f"more than the limit of {MAX_SECTIONS} sections", path, header_lines[MAX_SECTIONS]))
        return {}
    defaults = WrittenSection(None, "DEFAULT", path, 0)
    sections: dict[SectionKey, WrittenSection] = {}
    current: WrittenSection | None = None
    for number, line in enumerate(lines, start=1):
        try:
            if line.startswith("["):
                current = WrittenSection(None, "", path, number)  # takes the keys if the header is faulty
                current = defaults if _is_default(line) else _open_section(line, current, sections)
            elif line:
                _add_setting(current, line, number)
        except InputError as error:
            report(InputError(error.cause, path, number))
    for (part, _), section in sections.items():
        section.file_defaults = {key: value for key, value in defaults.settings.items() if key in KEYS[part]}
    return sections


def _no_sections(lines: list[str], path: str) -> InputError:
    number, first = next(((number, line) for number, line in enumerate(lines, start=1) if line), (None, ""))
    if not first or _is_default(first):
        return InputError(f"holds no {_HEADERS} section", path)
    return InputError(f"{quoted(first)} stands before any section, and the file holds no {_HEADERS}", path, number)


def _is_default(header: str) -> bool:
    return folded(header.strip("[]")) == "default"


def _open_section(header: str, section: WrittenSection, sections: dict[SectionKey, WrittenSection]) -> WrittenSection:
    part_name, _, name = (piece.strip() for piece in header[1:-1].partition("."))
    if not header.endswith("]") or not name:
        raise InputError(f"{quoted(header)} should be {_HEADERS}")
    part = Part(choose(part_name, Part, "kind of section"))
    key = (part, folded(name))
    if key in sections:
        raise InputError(f"section {quoted(header)} is repeated; it first stands on line {sections[key].line}")
    section.part, section.name = part, name
    sections[key] = section
    return section


def _add_setting(section: WrittenSection | None, line: str, number: int) -> None:
    pieces = re.split(r"[=:]", line, maxsplit=1)
    if len(pieces) != 2:
        raise InputError(f"{quoted(line)} should be KEY=VALUE")
    if section is None:
        raise InputError(f"{quoted(pieces[0].strip())} stands before any [section]")
    key = _key_in(section, pieces[0].strip())
    if key in section.key_lines:
        raise InputError(f"{key} is repeated; it first stands on line {section.key_lines[key]}")
    section.key_lines[key] = number
    value = pieces[1].strip().strip("\"'\u2018\u2019\u201c\u201d")
    if not value:
        raise InputError(f"{key} has no value")
    if key == "inherit":
        section.parent = value
        return
    try:
        section.settings[key] = _ALL_KEYS[key](value)
    except InputError as error:
        raise InputError(f"{key}: {error.cause}") from None


def _key_in(section: WrittenSection, text: str) -> str:
    if section.part is None:
        return choose(text, _ALL_KEYS if section.name == "DEFAULT" else ["inherit", *_ALL_KEYS], "key")
    home = _PART_OF_KEY.get(folded(text), section.part)
    if home is not section.part:
        raise InputError(f"{text} belongs in a [{home}.NAME] section")
    return choose(text, ["inherit", *KEYS[section.part]], "key")


def inherit(
    written: Mapping[SectionKey, WrittenSection], known: Mapping[SectionKey, Section], report: Reporter
) -> dict[SectionKey, Section]:
    """A parent may stand anywhere in `written`, or else be one of `known`."""
    everything: dict[SectionKey, Section | WrittenSection] = {**known, **written}
    done = {key: section for key, section in known.items() if key not in written}
    for start in written:
        chain: dict[SectionKey, WrittenSection] = {}
        key: SectionKey | None = start
        while key is not None and key not in done:
            section = chain[key] = written[key]
            try:
                key = _parent_key(key[0], section, everything, chain)
            except InputError as error:
                report(InputError(f"inherit: {error.cause}", section.path, section.key_lines["inherit"]))
                key = None
        for link, section in reversed(chain.items()):
            # A parent in the same file has taken that file's defaults already, and its own keys stand above them.
            defaults = {} if key and key in written and written[key].path == section.path else section.file_defaults
            settings = {**(done[key].settings if key else {}), **defaults, **section.settings}
            done[link] = Section(name=section.name, settings=settings, origin=f"{section.path}:{section.line}")
            key = link
    return {key: done[key] for key in written}


def _parent_key(
    part: Part,
    section: WrittenSection,
    sections: Mapping[SectionKey, Section | WrittenSection],
    descendants: Mapping[SectionKey, WrittenSection],
) -> SectionKey | None:
    if section.parent is None:
        return None
    key = key_named(part, section.parent.strip("[]"), sections, f"{part} section")
    if key in descendants:
        circle = list(descendants)[list(descendants).index(key) :]
        raise InputError(f"goes in a circle: {' -> '.join(sections[link].name for link in (*circle, key))}")
    return key


def key_named(part: Part, text: str, sections: Mapping[SectionKey, Section | WrittenSection], what: str) -> SectionKey:
    """Of `NAME` or `PART.NAME`. The error gives the nearest name."""
    prefix, dot, rest = text.partition(".")
    has_prefix = dot and folded(prefix) == folded(part) and (part, folded(text)) not in sections
    name = rest.strip() if has_prefix else text
    if (part, folded(name)) not in sections:
        name = choose(name, names_in(sections.items(), part), what)
    return part, folded(name)


def names_in(sections: Iterable[tuple[SectionKey, Section | WrittenSection]], part: Part) -> list[str]:
    return [section.name for (its_part, _), section in sections if its_part is part]
