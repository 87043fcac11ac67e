"""Reports: each is one HTML file that needs no other."""

import base64
import io
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import jinja2
from matplotlib.figure import Figure

from suc_torch.evaluation.figures import missing_glyphs_allowed
from suc_torch.files import write_text


def write_page(path: Path, template: str, figures: Mapping[str, Figure], **values: Any) -> None:
    """`template` is a path in this package. It finds the figures' URLs in `pictures`."""
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("suc_torch", "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["number"] = lambda value: "–" if value is None else f"{value:.2f}"
    pictures = {name: _picture(figure) for name, figure in figures.items()}
    write_text(path, environment.get_template(template).render(pictures=pictures, **values))


def _picture(figure: Figure) -> str:
    """As an image, no text in it can become part of the page."""
    content = io.BytesIO()
    with missing_glyphs_allowed():
        figure.savefig(content, format="png", dpi=150)
    return data_url("image/png", content.getvalue())


def data_url(kind: str, content: bytes) -> str:
    return f"data:{kind};base64,{base64.b64encode(content).decode()}"
