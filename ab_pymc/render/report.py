"""The report: one HTML page with no script, which loads nothing from anywhere."""

import base64
import io
from collections.abc import Mapping, Sequence
from importlib.resources import files
from itertools import groupby
from typing import Any

import matplotlib
from matplotlib.figure import Figure

from ab_pymc.render.blocks import Block, as_html, escaped

_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"


def as_page(
    title: str, opening: Sequence[Block], sections: Mapping[str, Sequence[Block | Figure]]
) -> str:
    """The whole page. A section with nothing in it is left out."""
    sections = {name: parts for name, parts in sections.items() if parts}
    anchors = {title: title.lower().replace(" ", "-") for title in sections}
    links = " ".join(f'<a href="#{anchor}">{title}</a>' for title, anchor in anchors.items())
    body = "\n".join(
        f'<section id="{anchors[title]}">\n<h2>{title}</h2>\n{_html(parts)}\n</section>'
        for title, parts in sections.items()
    )
    return f"""<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="{_POLICY}">
<title>{title}</title>
<style>
{files(__package__).joinpath("report.css").read_text(encoding="utf-8")}</style>
</head>
<body>
<header>
<h1>{title}</h1>
{as_html(opening)}
</header>
<nav>{links}</nav>
<main>
{body}
</main>
</body>
</html>
"""


def _html(parts: Sequence[Block | Figure]) -> str:
    html = []
    for are_figures, some in groupby(parts, lambda part: isinstance(part, Figure)):
        run: list[Any] = list(some)
        html += list(map(_picture, run)) if are_figures else [as_html(run)]
    return "\n".join(html)


def _picture(figure: Figure) -> str:
    """An SVG stays sharp when a phone zooms in. Inside an img it can run nothing."""
    picture = io.BytesIO()
    # A fixed salt and no date make the same result give the same page.
    with matplotlib.rc_context({"svg.hashsalt": "ab_pymc", "svg.fonttype": "path"}):
        figure.savefig(picture, format="svg", metadata={"Date": None})
    source = f"data:image/svg+xml;base64,{base64.b64encode(picture.getvalue()).decode()}"
    description = escaped(
        f"{figure.get_suptitle() or figure.get_label()}. {' '.join(figure.get_supxlabel().split())}"
    )
    return f'<img alt="{description}" src="{source}">'
