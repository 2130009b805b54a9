"""What every plot shares: colours, safe labels and saving."""

from contextlib import suppress
from functools import cache
from pathlib import Path

import matplotlib.pyplot as plt
from matplotlib import font_manager
from matplotlib.axes import Axes
from matplotlib.backend_bases import FigureCanvasBase
from matplotlib.figure import Figure
from matplotlib.text import Text

from ab_pymc.errors import InputError
from ab_pymc.wording import printable
from ab_pymc.writing import PathLike, replacing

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


def new_axes(width: float = 7.0, height: float = 4.0) -> tuple[Figure, Axes]:
    """A figure with one plain set of axes."""
    figure, axes = plt.subplots(figsize=(width, height), layout="constrained")
    axes.spines[["top", "right"]].set_visible(False)
    return figure, axes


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
