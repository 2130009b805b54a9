"""Pictures from a page's own examples. Comments ask for them, so an unbuilt page shows no gap.

``<!-- picture: what it shows -->`` runs the ``python`` block before it, and becomes the next figure
that the block opened. ``<!-- run -->`` runs a block that later ones need. No other block is run.
"""

import io
import re
from contextlib import chdir, redirect_stderr, redirect_stdout
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import matplotlib.pyplot as plt
from sphinx.application import Sphinx

from ab_pymc import plots

PART = re.compile(
    r"^```python\n(?P<code>.*?)^```|^<!-- (?:run|picture: (?P<alt>.*?)) -->",
    re.DOTALL | re.MULTILINE,
)
FOLDER = "_build/pictures"
PIXELS_AN_INCH = 90


def illustrate(app: Sphinx, page: str, source: list[str]) -> None:
    names: dict[str, Any] = {}
    waiting, count = "", 0

    def replace(part: re.Match[str]) -> str:
        nonlocal waiting, count
        if part["code"]:
            waiting = part["code"]
            return part[0]
        with redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()):
            exec(compile(waiting, f"{page}.md", "exec"), names)
        waiting = ""
        if not part["alt"]:
            return ""
        if not plt.get_fignums():
            raise ValueError(f"No example in {page}.md draws: {part['alt']}")
        count += 1
        return picture(app, f"{FOLDER}/{page}-{count}.png", part["alt"])

    with TemporaryDirectory() as scratch, chdir(scratch):  # the examples write files
        source[0] = PART.sub(replace, source[0])
    if plt.get_fignums():
        raise ValueError(f"An example in {page}.md draws a figure that no comment asks for.")
    if count:
        for module in Path(plots.__file__).parent.glob("*.py"):
            app.env.note_dependency(module)


def picture(app: Sphinx, file: str, alt: str) -> str:
    """Save the oldest open figure, and return the Markdown that shows it."""
    figure = plt.figure(plt.get_fignums()[0])
    (app.srcdir / FOLDER).mkdir(parents=True, exist_ok=True)
    figure.savefig(app.srcdir / file, dpi=2 * PIXELS_AN_INCH)  # sharp on dense screens
    plt.close(figure)
    width = round(figure.get_figwidth() * PIXELS_AN_INCH)
    return f"```{{image}} /{file}\n:alt: {' '.join(alt.split())}\n:width: {width}px\n```"


def setup(app: Sphinx) -> None:
    plt.switch_backend("agg")
    app.connect("source-read", illustrate)
