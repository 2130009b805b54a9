"""What a result says, as blocks, and how those are drawn as text and as HTML.

A result describes itself once, as a list of blocks. The terminal, ``repr``, Jupyter and the HTML
report all draw that list, and each escapes the text in its own way. No number is cut or folded.
"""

import io
import math
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from html import escape
from itertools import zip_longest
from typing import Literal

from rich.cells import cell_len, chop_cells
from rich.console import Console
from rich.text import Text

from ab_pymc.wording import printable

_STYLES = {"plain": "", "strong": "bold", "good": "green", "bad": "bold red", "quiet": "dim"}
_STAND_INS = {"±": "+/-", "─": "-"}
_LABEL_WIDTH = 10
_NARROWEST_NAME = 12
_GAP = 2
_INDENT = 4

# Colours that read on light and dark notebooks alike.
_CSS = {
    "plain": "",
    "strong": "font-weight:600",
    "good": "border-left:4px solid #009e73;padding-left:.6em",
    "bad": "border-left:4px solid #d55e00;padding-left:.6em;font-weight:600",
    "quiet": "opacity:.75;font-size:.9em",
}
_NAME = "text-align:left;white-space:pre-wrap;overflow-wrap:anywhere;min-width:7em"
_NUMBER = "text-align:right;white-space:nowrap"


@dataclass(frozen=True)
class Paragraph:
    """Plain text, optionally after a short label such as "Prior"."""

    text: str
    label: str = ""
    tone: Literal["plain", "strong", "good", "bad", "quiet"] = "plain"


@dataclass(frozen=True)
class Grid:
    """A table of formatted cells. The first ``text_columns`` hold names, the rest numbers."""

    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    text_columns: int = 1


@dataclass(frozen=True)
class Code:
    """Lines to copy, which are never folded."""

    text: str


type Block = Paragraph | Grid | Code


class Displayed:
    """A result that shows its blocks as its ``repr``, and as HTML in Jupyter."""

    def _blocks(self) -> Sequence[Block]:
        raise NotImplementedError

    def __repr__(self) -> str:
        return as_text(self._blocks())

    def _repr_html_(self) -> str:
        return as_html(self._blocks())


@dataclass(frozen=True, repr=False)
class Described(Displayed):
    """Blocks that are only there to be shown."""

    blocks: Sequence[Block]

    def _blocks(self) -> Sequence[Block]:
        return self.blocks


def warning_blocks(warnings: Mapping[str, str]) -> list[Block]:
    """Each warning, after the name that a gate accepts it by."""
    return [Paragraph(f"[{name}] {text}", "Warning", "bad") for name, text in warnings.items()]


def probability_text(probability: float, draws: float = math.inf) -> str:
    """Three decimals, and never more certainty than (effective) ``draws`` can show."""
    # An event unseen in n draws may still have probability 3 / n.
    edge = min(max(math.ceil(3000 / draws) / 1000, 0.001), 0.5)
    if draws == math.inf and probability in (0, 1):
        return f"{probability:.0f}"
    if probability < edge:
        return f"<{edge:.3f}"
    if probability > 1 - edge:
        return f">{1 - edge:.3f}"
    return f"{probability:.3f}"


def number_texts(values: Sequence[float], resolution: float) -> list[str]:
    """Numbers in one format, with enough digits to tell apart two that are ``resolution`` apart."""
    largest = max((abs(value) for value in values if math.isfinite(value)), default=0.0)
    if not 0 < resolution < math.inf or largest == 0:
        return [f"{value:.6g}" for value in values]
    decimals = -math.floor(math.log10(resolution))
    if -4 <= decimals <= 7:
        return [f"{value:z.{max(decimals, 0)}f}" for value in values]
    digits = min(max(math.floor(math.log10(largest)) + decimals, 1), 16)
    return [f"{value:z.{digits}e}" for value in values]


def print_blocks(blocks: Iterable[Block]) -> None:
    """Print to the terminal, at its width."""
    console = Console(force_jupyter=False)
    lines = _Page(console.width, console.encoding).lines(blocks)
    console.print(Text("\n").join(lines), soft_wrap=True)


def as_text(blocks: Iterable[Block]) -> str:
    """Plain text, 80 columns wide, that standard output is able to print."""
    page = _Page(80, getattr(sys.stdout, "encoding", None) or "utf-8")
    return "\n".join(line.plain for line in page.lines(blocks))


class _Page:
    """Lays out lines as Text, which unlike a str is never searched for markup or emoji codes."""

    def __init__(self, width: int, encoding: str) -> None:
        self._width = max(width, 2 * _NARROWEST_NAME)
        self._encoding = encoding
        self._console = Console(file=io.StringIO(), force_jupyter=False)

    def lines(self, blocks: Iterable[Block]) -> Iterator[Text]:
        blocks = list(blocks)
        labels = [self._plain(b.label) if isinstance(b, Paragraph) else "" for b in blocks]
        margin = max([_LABEL_WIDTH, *map(cell_len, labels)]) + 1
        for position, (block, label) in enumerate(zip(blocks, labels, strict=True)):
            if position and not (label and labels[position - 1]):
                yield Text()
            if isinstance(block, Grid):
                yield from self._grid(block)
            elif isinstance(block, Code):
                yield from (Text(self._plain(line)) for line in block.text.split("\n"))
            else:
                yield from self._paragraph(block, label, margin if label else 0)

    def _plain(self, text: str) -> str:
        """The text with whatever the encoding lacks spelled out, so that names stay distinct."""
        for character, stand_in in _STAND_INS.items():
            if not character.encode(self._encoding, "ignore").decode(self._encoding):
                text = text.replace(character, stand_in)
        return printable(text).encode(self._encoding, "backslashreplace").decode(self._encoding)

    def _wrapped(self, text: str, width: int) -> list[str]:
        if cell_len(text) <= width:
            return [text]
        lines = Text(text).wrap(self._console, max(width, 2), overflow="fold")
        return [line.plain.rstrip() for line in lines]

    def _paragraph(self, paragraph: Paragraph, label: str, margin: int) -> Iterator[Text]:
        for line in self._wrapped(self._plain(paragraph.text), self._width - margin):
            yield Text.assemble((_padded(label, margin), "bold"), (line, _STYLES[paragraph.tone]))
            label = ""

    def _grid(self, grid: Grid) -> Iterator[Text]:
        """Columns of numbers that do not fit side by side continue in a second table."""
        table = [[self._plain(cell) for cell in row] for row in (grid.header, *grid.rows)]
        widths = [max(map(cell_len, column)) for column in zip(*table, strict=True)]
        names = grid.text_columns
        if _span(widths) > self._width:  # a title gives way before any number does
            for column in range(names, len(widths)):
                pieces = [*table[0][column].split(), *(row[column] for row in table[1:])]
                widths[column] = max(map(cell_len, pieces), default=0)
        room = self._width - sum(min(w, _NARROWEST_NAME) + _GAP for w in widths[:names])
        parts: list[list[int]] = [[]]
        for column in range(names, len(widths)):
            if parts[-1] and _span([widths[c] for c in (*parts[-1], column)]) > room:
                parts.append([])
            parts[-1].append(column)
        for position, part in enumerate(parts):
            if position:
                yield Text()
            columns = [*range(names), *part]
            cells = [[row[c] for c in columns] for row in table]
            yield from self._table(cells, [widths[c] for c in columns], names)

    def _table(self, table: list[list[str]], widths: list[int], names: int) -> Iterator[Text]:
        while _span(widths) > self._width and max(widths[:names], default=0) > _NARROWEST_NAME:
            widths[widths.index(max(widths[:names]))] -= 1
        yield from (Text(line, "bold") for line in self._row(table[0], widths, names))
        yield Text(self._plain("─") * _span(widths))
        for row in table[1:]:
            if names == 1 < len(row) and cell_len(row[0]) > widths[0]:
                # A long name goes above its numbers, where it can still be read and copied whole.
                first = chop_cells(row[0], self._width)[0]
                rest = row[0][len(first) :]
                yield Text(first)
                for line in chop_cells(rest, self._width - _INDENT) if rest else ():
                    yield Text(" " * _INDENT + line)
                row = ["", *row[1:]]
            yield from map(Text, self._row(row, widths, names))

    def _row(self, cells: list[str], widths: list[int], names: int) -> Iterator[str]:
        for line in zip_longest(*map(self._wrapped, cells, widths), fillvalue=""):
            padded = (_padded(cell, widths[c], right=c >= names) for c, cell in enumerate(line))
            yield (" " * _GAP).join(padded).rstrip()


def _span(widths: Sequence[int]) -> int:
    return sum(widths) + _GAP * (len(widths) - 1)


def _padded(text: str, width: int, *, right: bool = False) -> str:
    space = " " * (width - cell_len(text))
    return space + text if right else text + space


def as_html(blocks: Iterable[Block]) -> str:
    """An HTML fragment that needs no style sheet."""
    body = "\n".join(map(_html_block, blocks))
    # The classes keep MathJax from reading a name such as $x$ as a formula.
    return f'<div class="ab-pymc tex2jax_ignore mathjax_ignore">\n{body}\n</div>'


def escaped(text: str) -> str:
    """Text as it must be written in an element or a quoted attribute, to stay that text."""
    return escape(printable(text))


def _html_block(block: Block) -> str:
    if isinstance(block, Code):
        return "<pre>" + "\n".join(map(escaped, block.text.split("\n"))) + "</pre>"
    return _html_grid(block) if isinstance(block, Grid) else _html_paragraph(block)


def _html_paragraph(paragraph: Paragraph) -> str:
    label = f"<b>{escaped(paragraph.label)}:</b> " if paragraph.label else ""
    margin = ".2em" if paragraph.label else ".8em"
    style = f"margin:{margin} 0;overflow-wrap:anywhere;{_CSS[paragraph.tone]}"
    return f'<p style="{style}">{label}{escaped(paragraph.text)}</p>'


def _html_grid(grid: Grid) -> str:
    def row(tag: str, cells: Sequence[str]) -> str:
        styles = [_NAME] * grid.text_columns + [_NUMBER] * len(cells)
        drawn = (
            f'<{tag} style="padding:.15em .6em;{style}">{escaped(cell)}</{tag}>'
            for style, cell in zip(styles, cells, strict=False)
        )
        return f"<tr>{''.join(drawn)}</tr>"

    body = "\n".join(row("td", cells) for cells in grid.rows)
    return (
        '<div style="overflow-x:auto;margin:.8em 0"><table>\n'
        f"<thead>{row('th', grid.header)}</thead>\n<tbody>\n{body}\n</tbody></table></div>"
    )
