"""The shell that every page shares: Jinja2 with escaping, and Plotly, the style and the data inlined."""

from __future__ import annotations

import base64
import gzip
import json
from collections.abc import Mapping
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from dse.report.sections import Bullets, Table

_FOLDER = Path(__file__).parent
_PLOTLY = "<plotly>"  # stands for its megabytes, which are never decoded. Escaped text cannot spell this


def write_page(path: Path, template: Path, data: Mapping[str, Any], **context: Any) -> None:
    """`template` extends shell.html, and its assets lie beside it. Its script gets `data` from `Page.start`."""
    import jinja2

    from dse.report.html.template_cache import TemplateCache

    loader = jinja2.FileSystemLoader([template.parent, _FOLDER])
    environment = jinja2.Environment(
        loader=loader,
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        bytecode_cache=TemplateCache(),
    )
    environment.globals["asset"] = lambda name: loader.get_source(environment, name)[0]
    environment.tests["table"] = lambda block: isinstance(block, Table)
    environment.tests["bullets"] = lambda block: isinstance(block, Bullets)
    text = environment.get_template(template.name).render(context, plotly=_PLOTLY, packed=_packed(data))
    before, after = text.encode(errors="backslashreplace").split(_PLOTLY.encode())
    with path.open("wb") as file:
        file.writelines((before, _plotly_script(), after))


def _plotly_script() -> bytes:
    """Read from the package's files, since importing it takes longer than writing the page."""
    package = find_spec("plotly")
    if package is None or package.origin is None:
        raise ModuleNotFoundError("No module named 'plotly'", name="plotly")
    return (Path(package.origin).parent / "package_data" / "plotly.min.js").read_bytes()


def _packed(data: Mapping[str, Any]) -> str:
    """A fifth of the size, and no name in it can end the script element."""
    text = json.dumps(data, separators=(",", ":"), allow_nan=False)
    return base64.b64encode(gzip.compress(text.encode(), compresslevel=4, mtime=0)).decode()
