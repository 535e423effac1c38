"""Paths and names in a spec, typed on any system."""

from __future__ import annotations

import difflib
import glob
import os
import re
import unicodedata
from itertools import islice
from pathlib import Path

from compiler.support.errors import InputError
from compiler.support.quick_classes import dataclass
from compiler.support.text import quoted

MAX_WORKLOADS = 256
_LONGEST_NAME = 200


@dataclass(frozen=True, slots=True)
class Files:
    folder: Path  # that relative paths start from
    is_saved: bool = False  # a saved run holds its own copies, so no file need exist

    def existing(self, written: str) -> Path:
        found = self._literal(written)
        if found is None:
            raise InputError(self._missing(written))
        return found

    def matching(self, written: str) -> list[Path]:
        """A file of exactly this name comes before a pattern."""
        found = self._literal(written)
        if found is not None or not re.search(r"[*?\[]", written):
            return [self.existing(written)]
        pattern = os.path.expanduser(written.replace("\\", "/"))  # noqa: PTH111
        matches = glob.iglob(pattern, root_dir=self.folder, recursive=True)  # noqa: PTH207 (it may be absolute)
        paths = islice((self.folder / match for match in matches if (self.folder / match).is_file()), MAX_WORKLOADS + 1)
        return sorted(paths) or [self.existing(written)]

    def _literal(self, written: str) -> Path | None:
        if self.is_saved:
            return Path(written)
        for spelling in (written, written.replace("\\", "/")):
            # An accent may be one character or two, and macOS keeps the second form.
            for form in (spelling, unicodedata.normalize("NFC", spelling), unicodedata.normalize("NFD", spelling)):
                path = self.folder / os.path.expanduser(form)  # noqa: PTH111 (Path's own raises for an unknown user)
                if os.path.exists(path):  # noqa: PTH110 (Path's own raises for a name that is too long)
                    return path
        return None

    def _missing(self, written: str) -> str:
        path = self.folder / written.replace("\\", "/")
        try:
            neighbours = [entry.name for entry in islice(path.parent.iterdir(), 2000)]
        except (OSError, ValueError):
            neighbours = []
        nearest = difflib.get_close_matches(path.name[:_LONGEST_NAME], neighbours, n=1, cutoff=0.7)
        return f"no file matches {str(path)[:300]}" + (f"; did you mean {nearest[0]}?" if nearest else "")


def checked_name(text: str) -> str:
    if len(text) > _LONGEST_NAME or any(unicodedata.category(letter) in ("Cc", "Cs") for letter in text):
        raise InputError(f"{quoted(text)} should be at most {_LONGEST_NAME} characters, on one line")
    return unicodedata.normalize("NFC", text)


def file_name_for(name: str) -> str:
    """A user's name as one part of a path, on any system."""
    return re.sub(r'[<>:"/\\|?*]', "_", name).strip(". ") or "_"
