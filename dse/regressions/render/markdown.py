"""Sections as Markdown, for a pull request."""

from __future__ import annotations

import html
import re
from collections.abc import Iterable
from pathlib import Path

from dse.regressions.render.output import ReportKind, report_file
from dse.report.console import printable
from dse.report.sections import Block, Bullets, Section, Table


def markdown_text(sections: Iterable[Section]) -> str:
    parts = []
    for title, blocks in sections:
        if blocks:
            parts += [f"### {_text(title)}", *map(_block, blocks)]
    return "\n\n".join(parts) + "\n"


def write_markdown(sections: Iterable[Section], path: Path, kind: ReportKind) -> None:
    with report_file(path, kind) as written:
        written.write_text(markdown_text(sections), "utf-8", "backslashreplace")


def _block(block: Block) -> str:
    if isinstance(block, Table):
        rule = [":--" if index in block.left else "--:" for index in range(len(block.headers))]
        rows = [map(_text, block.headers), rule, *(map(_text, row) for row in block.rows)]
        return "\n".join(f"| {' | '.join(cells)} |" for cells in rows)
    return "\n".join(f"- {_text(line)}" for line in block.lines) if isinstance(block, Bullets) else _text(block)


def _text(words: str) -> str:
    words = re.sub(r"([\\`*_\[\]|#~$!])", r"\\\1", html.escape(printable(" ".join(words.split())), quote=False))
    # A mention or a bare address would become a link on a pull request.
    return re.sub(r"(@|:(?=//)|(?<=www)\.)", "\\1\u2060", words)
