"""Compiled templates, kept beside Python's own bytecode. Compiling them takes longer than writing a small page."""

from __future__ import annotations

import sys
import zlib
from contextlib import suppress
from importlib.util import cache_from_source
from pathlib import Path

import jinja2
from jinja2.bccache import Bucket


class TemplateCache(jinja2.FileSystemBytecodeCache):
    """It only saves time, so a file that cannot be read or written is passed over."""

    def __init__(self) -> None:
        # Jinja2 notices a changed template, but neither its own version nor the settings that page.py gives it.
        settings = zlib.crc32(Path(__file__).with_name("page.py").read_bytes())
        pattern = f"%s.{sys.implementation.cache_tag}.{jinja2.__version__}.{settings:x}.template"
        super().__init__(str(Path(cache_from_source(__file__)).parent), pattern)

    def load_bytecode(self, bucket: Bucket) -> None:
        try:
            super().load_bytecode(bucket)
        except Exception:
            bucket.reset()

    def dump_bytecode(self, bucket: Bucket) -> None:
        with suppress(OSError):
            super().dump_bytecode(bucket)
