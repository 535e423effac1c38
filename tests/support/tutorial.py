"""The steps of docs/tutorial.md. It needs only the standard library, since .ci/wheel_check.py runs them too."""

import math
import re
import shlex
from pathlib import Path
from typing import NamedTuple

PAGE = Path(__file__).resolve().parents[2] / "docs/tutorial.md"
# A program that writes the tutorial's model into the working directory.
WRITE_MODEL = """
from pathlib import Path
from dse.zoo.catalogue import build_zoo_model
Path("resnet8.tflite").write_bytes(build_zoo_model("resnet8", {}))
"""
_STEP = re.compile(r"^```sh\nethosu-dse (.*?)^```\n\n```text\n(.*?)^```$", re.DOTALL | re.MULTILINE)
_MEASURED = re.compile(r"(\d+(?:,\d{3})+|\d+\.\d+)")
# The page need not change with every small gain of the compiler.
_TOLERANCE = 0.05


class Step(NamedTuple):
    arguments: list[str]
    shown: str  # parts of what it prints, with `...` between them

    def missing_from(self, printed):
        """The parts that were not printed, however the lines were wrapped."""
        parts = [" ".join(part.split()) for part in self.shown.split("...\n")]
        return [part for part in parts if not _is_in(part, " ".join(printed.split()))]


def tutorial_steps():
    found = _STEP.findall(PAGE.read_text("utf-8"))
    return [Step(shlex.split(command.replace("\\\n", " ")), shown) for command, shown in found]


def _is_in(part, printed):
    pieces = _MEASURED.split(part)
    pattern = r"(\d[\d,.]*)".join(map(re.escape, pieces[::2]))
    return any(all(map(_is_close, pieces[1::2], found.groups())) for found in re.finditer(pattern, printed))


def _is_close(shown, printed):
    return math.isclose(*(float(text.rstrip(".").replace(",", "")) for text in (shown, printed)), rel_tol=_TOLERANCE)
