"""Every system and memory mode that can be named: the built-in ones, and those of the user's files."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from os import PathLike
from pathlib import Path

from compiler.support.errors import InputError
from compiler.support.quick_classes import dataclass
from compiler.support.text import ErrorList, folded, read_text
from compiler.target.systems import DEFAULT_NAMES, builtin_sections
from compiler.target.vela_ini.reader import SectionKey, WrittenSection, inherit, key_named, names_in, parse_ini
from compiler.target.vela_ini.settings import Part, Section

# Vela looks this path up inside its own package. Its sections are built in here.
ARM_FILE = "Arm/vela.ini"
# Vela's word for the accelerator's own default system or mode, whatever else the files define.
INTERNAL_DEFAULT = "internal-default"


@dataclass(frozen=True, slots=True)
class Catalogue:
    builtin: Mapping[SectionKey, Section]
    from_files: Mapping[SectionKey, Section]  # these hide built-in sections of the same name
    warnings: tuple[str, ...] = ()

    @property
    def both_ports(self) -> Section:
        """A mode that uses every memory of a system, whatever the user's files call Shared_Sram."""
        return self.builtin[Part.MODE, "shared_sram"]

    def names(self, part: Part) -> list[str]:
        return names_in({**self.builtin, **self.from_files}.items(), part)

    def section(self, part: Part, name: str) -> Section:
        sections = {**self.builtin, **self.from_files}
        return sections[key_named(part, name, sections, "system" if part is Part.SYSTEM else "memory mode")]

    def chosen(self, part: Part, name: str | None, family: str) -> Section:
        """With no name, the user's files come before the family's default."""
        default_system, default_mode = DEFAULT_NAMES[family]
        default = self.section(part, default_system if part is Part.SYSTEM else default_mode)
        if name:
            return default if name == INTERNAL_DEFAULT else self.section(part, name)
        own = names_in(self.from_files.items(), part)
        if len(own) == 1:
            return self.section(part, own[0])
        # A mode is a way to use a chip, and the default suits any. A wrong system is another chip.
        if own and default.name not in own and part is Part.SYSTEM:
            raise InputError(
                f"the config defines {len(own)} systems; name one, with --system-config or `system`: {', '.join(own)}"
            )
        return default

    def stated_cache_bytes(self, system: Section, mode: Section) -> int | None:
        """The size that the user's files give a dedicated SRAM. A vendor's file has no other place for it."""
        stating = self.from_files.get((Part.MODE, folded(mode.name)))
        if stating is None and (Part.SYSTEM, folded(system.name)) in self.from_files:
            stating = self.from_files.get((Part.MODE, "dedicated_sram"))
        return stating.settings.get("arena_cache_size") if stating else None


def catalogue_of(files: Iterable[tuple[str, str]], builtin: Mapping[SectionKey, Section] | None = None) -> Catalogue:
    """From the path and the text of each file. Of two sections with one name, the later stands.

    The InputError holds every fault of every file.
    """
    errors = ErrorList()
    written: dict[SectionKey, WrittenSection] = {}
    warnings = []
    for path, text in files:
        for key, section in parse_ini(text, path, errors.add).items():
            earlier = written.get(key)
            if earlier and (earlier.settings, earlier.parent) != (section.settings, section.parent):
                warnings.append(f"{path}:{section.line}: {section.name} replaces that of {earlier.path}")
            written[key] = section
    builtin = builtin or builtin_sections()
    from_files = inherit(written, builtin, errors.add)
    errors.raise_any()
    return Catalogue(builtin, from_files, tuple(warnings))


def is_arm_file(written: str, path: Path) -> bool:
    return written.replace("\\", "/").casefold() == ARM_FILE.casefold() and not path.exists()


def read_catalogue(config_files: Iterable[str | PathLike[str]] = ()) -> Catalogue:
    texts, errors = [], ErrorList()
    for path in map(Path, config_files):
        try:
            if not is_arm_file(str(path), path):
                texts.append((str(path), read_text(path)))
        except InputError as error:
            errors.add(error)
    errors.raise_any()
    return catalogue_of(texts)
