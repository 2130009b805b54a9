"""What every figure shares: colours, safe labels, room for names however long, and saving."""

import textwrap
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, Self

import matplotlib.pyplot as plt
import numpy as np
from matplotlib import font_manager
from matplotlib.axes import Axes
from matplotlib.backend_bases import FigureCanvasBase
from matplotlib.figure import Figure
from matplotlib.text import Text
from numpy.typing import NDArray
from rich.cells import cell_len, chop_cells

from ab_pymc import arguments
from ab_pymc.arguments import Floats
from ab_pymc.errors import InputError
from ab_pymc.wording import counted, printable
from ab_pymc.writing import PathLike, replacing

# One variable's distribution, as SciPy freezes it.
type Distribution = Any

# Okabe and Ito's palette, which colour-blind readers can tell apart.
BLUE, ORANGE, GREEN, VERMILION, SKY, PURPLE, GREY = (
    "#0072b2",
    "#e69f00",
    "#009e73",
    "#d55e00",
    "#56b4e9",
    "#cc79a7",
    "#777777",
)
_BUNDLED_FONT = "DejaVu Sans"

SMALL = 9  # points
LINE = 0.16  # inches that a line of small text takes
_LETTER = 0.075  # and a letter of it
_MOST_SHOWN = 200
_NAME_WIDTH = 52


def new_axes(width: float = 7.0, height: float = 4.0) -> tuple[Figure, Axes]:
    """A figure with one plain set of axes."""
    figure, axes = plt.subplots(figsize=(width, height), layout="constrained")
    axes.spines[["top", "right"]].set_visible(False)
    return figure, axes


def legend_above(axes: Axes, *entries: Any, **style: Any) -> None:
    """A legend between the title and the plot, where it can hide nothing."""
    axes.legend(
        *entries, loc="lower left", bbox_to_anchor=(0, 1), frameon=False, fontsize=SMALL, **style
    )


def histogram(axes: Axes, draws: Floats, edges: Floats, **style: Any) -> None:
    """The density of the draws between these edges. Draws out of sight still count."""
    density = np.histogram(draws, edges)[0] / draws.size / np.diff(edges)
    axes.stairs(density, edges, fill=True, **style)


def label(text: str) -> str:
    """A user's text as matplotlib must be given it, to draw it as it is and not as a formula."""
    return drawable(text).replace("$", r"\$")


def drawable(text: str) -> str:
    """Text in which a character that no installed font has is spelled out, not left as a box."""
    return "".join(c if _family_with(c) else ascii(c)[1:-1] for c in printable(text))


def add_fonts(figure: Figure) -> Figure:
    """Give each text the further fonts that it needs, as for Chinese."""
    for text in figure.findobj(Text):
        if not text.get_text().isascii():
            needed = filter(None, map(_family_with, text.get_text()))
            text.set_fontfamily(list(dict.fromkeys([*text.get_fontfamily(), *needed])))
    return figure


def check_picture_format(path: PathLike) -> None:
    """Refuse a file name that does not end like a picture's."""
    if Path(path).suffix[1:].lower() not in FigureCanvasBase.get_supported_filetypes():
        raise InputError(f"Cannot tell a picture format from {path}. End it in .png, .svg or .pdf.")


def save_figure(figure: Figure, path: PathLike) -> None:
    """Write the figure in the format that the name's ending gives, and close it."""
    check_picture_format(path)
    with replacing(path) as scratch:
        add_fonts(figure).savefig(scratch, dpi=150)
    plt.close(figure)


@cache
def _family_with(character: str) -> str | None:
    if character.isascii():
        return _BUNDLED_FONT
    # Last Resort has every character, but only as a box.
    fonts = [
        font
        for font in font_manager.fontManager.ttflist
        if font.style == "normal" and font.weight in (400, "normal") and "Resort" not in font.name
    ]
    for font in sorted(fonts, key=lambda font: (font.name != _BUNDLED_FONT, font.name)):
        with suppress(OSError, RuntimeError):  # removed since it was listed, or not scalable
            if font_manager.get_font(font.fname).get_char_index(ord(character)):
                return font.name
    return None


@dataclass(frozen=True)
class Leaders:
    """The predictors that a plot shows, likeliest best first."""

    columns: list[int]
    labels: list[str]
    hidden: int

    @classmethod
    def of(cls, names: Sequence[str], ranking: NDArray[Any], top: int, *, fewest: int = 1) -> Self:
        top = arguments.whole_number("top", top, at_least=fewest)
        columns = [int(column) for column in ranking[: min(top, _MOST_SHOWN)]]
        return cls(columns, name_labels(names[j] for j in columns), len(names) - len(columns))

    @property
    def width(self) -> float:
        """Inches for the widest name."""
        return _LETTER * max(cell_len(line) for name in self.labels for line in name.split("\n"))

    @property
    def row_height(self) -> float:
        return 0.07 + LINE * max(name.count("\n") + 1 for name in self.labels)

    @property
    def left_out(self) -> str:
        return f"Not shown: {counted(self.hidden, 'more predictor')}." if self.hidden else ""

    def size(self, plot_width: float = 5.5) -> tuple[float, float]:
        """Inches for a figure with a row for each name."""
        return plot_width + max(self.width, 1), 1.8 + self.row_height * max(len(self.labels), 3)

    def name_rows(self, axes: Axes) -> None:
        """Put the leader at y = 0, on top."""
        axes.set_yticks(range(len(self.labels)), self.labels, fontsize=SMALL)
        axes.set_ylim(len(self.labels) - 0.5, -0.5)
        axes.tick_params(axis="y", length=0)


def name_labels(names: Iterable[str]) -> list[str]:
    """Names on at most two lines. Any that look alike once shortened are numbered."""
    labels = [_name_label(name) for name in names]
    return [
        f"{name} ({place})" if labels.count(name) > 1 else name
        for place, name in enumerate(labels, 1)
    ]


def finish(figure: Figure, title: str, *notes: str) -> Figure:
    """Add the title and, beneath the plot, how to read it."""
    figure.suptitle(title, fontweight="bold", fontsize=12)
    lines = textwrap.wrap(" ".join(filter(None, notes)), int(figure.get_figwidth() / _LETTER))
    figure.set_figheight(figure.get_figheight() + LINE * len(lines))
    figure.supxlabel("\n".join(lines), fontsize=SMALL, color="#444444")
    return add_fonts(figure)


def without_titles(figure: Figure) -> Figure:
    """Take a plot's title and its note off it, for a paper that sets its own caption.

    Their words become the figure's label, which ``figure.get_label()`` gives.
    """
    words = [" ".join(text.split()) for text in (figure.get_suptitle(), figure.get_supxlabel())]
    if any(words):
        figure.set_label(". ".join(filter(None, words)).replace("?.", "?").replace(r"\$", "$"))
    lines = len(figure.get_supxlabel().splitlines()) + 2 * bool(words[0])
    figure.set_figheight(figure.get_figheight() - LINE * lines)
    for text in figure.suptitle(""), figure.supxlabel(""):
        text.set(visible=False, in_layout=False)
    return figure


def _name_label(name: str) -> str:
    text = drawable(name)
    if cell_len(text) > 2 * _NAME_WIDTH:
        start, end = (chop_cells(part, _NAME_WIDTH - 1)[0] for part in (text, text[::-1]))
        lines = [f"{start}…", end[::-1]]
    else:
        lines = chop_cells(text, _NAME_WIDTH)
    return "\n".join(map(label, lines))
