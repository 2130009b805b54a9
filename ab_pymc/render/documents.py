"""The files that a result is exported to. Each format escapes names in its own way.

A ranking for a paper is CSV, Markdown or LaTeX. The report is one HTML page with no script, which
loads nothing from anywhere.
"""

from __future__ import annotations

import base64
import io
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from importlib.resources import files
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd
from rich.cells import cell_len

from ab_pymc import arguments
from ab_pymc.errors import InputError
from ab_pymc.render.blocks import Block, as_html, escaped
from ab_pymc.wording import printable
from ab_pymc.writing import PathLike, check_writable, write_text

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_TABLES = (".csv", ".md", ".tex")
_PAGES = (".html", ".htm")
_FORMULA = re.compile(r"\s*[=+\-@]|[\t\r]")
_MARKDOWN = re.compile(r"[\\`*_\[\]<>|$&~^{}:@]")
_LATEX = {
    **{character: f"\\{character}" for character in "&%$#_{}"},
    # In braces, so that they form no ligature and are not read as an argument of \\.
    **{character: f"{{{character}}}" for character in "[]*-!?"},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "'": r"\textquotesingle{}",
    "`": r"\textasciigrave{}",
    '"': r"{\ttfamily\char34}",
    "±": r"$\pm$",
}
_LATEX_CHARACTER = r"""% pdfLaTeX prints the code of a character that it lacks, and does not stop.
% XeLaTeX and LuaLaTeX print the character, given a font that has it.
\providecommand{\abchar}[2]{\ifdefined\Umathchar#1\else
  \ifcsname u8:\detokenize{#1}\endcsname#1\else[U+#2]\fi\fi}"""
# In points, at the type size of 8 that the table sets. A two-column article's column is 229 wide.
_COLUMN, _GAP, _DIGIT, _LETTER, _NARROWEST_NAME = 225, 6, 4.3, 4.6, 62
_PAGE, _MOST_IN_A_COLUMN = 340, 6  # a one-column article's text is 345 wide
_WIDTHS = {8: 1.0, 7: 0.94, 6: 0.865, 5: 0.8}  # of Computer Modern, by its size
_LINES_IN_A_FLOAT = 40
_INDENT = 9  # of a name's further lines
_WORD = re.compile(r"(?:\* )?(?:[A-Za-z0-9.]+[-_/ ]?|.)", re.DOTALL)

_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"


@dataclass(frozen=True, eq=False)
class PaperTable:
    """``provenance`` repeats the run, and ``summary`` is the unrounded table.

    ``spare`` is the column that a narrow page can do without.
    """

    header: list[str]
    rows: list[list[str]]
    caption: str
    provenance: list[str]
    warnings: Mapping[str, str]
    summary: pd.DataFrame
    spare: int | None = None

    @property
    def warning_lines(self) -> list[str]:
        return [f"Warning [{name}]: {text}" for name, text in self.warnings.items()]


def is_report(path: PathLike) -> bool:
    """Whether the name is a report's, or else a table's. Any other ending is refused."""
    ending = Path(path).suffix.lower()
    if ending not in (*_TABLES, *_PAGES):
        raise InputError(
            f"Cannot tell a format from {path}. End it in .csv, .md or .tex for the summary, or in "
            ".html for the report."
        )
    return ending in _PAGES


def export_options(path: PathLike, check: bool, top: int | None) -> tuple[bool, int | None]:
    """The arguments of an ``export``: whether it needs a check, and how many rows it shows."""
    needs_check = is_report(path) & arguments.flag("check", check)
    top = None if top is None else arguments.whole_number("top", top, at_least=1)
    check_writable([path])
    return needs_check, top


def write_table(table: PaperTable, path: PathLike) -> None:
    """Write it in the format that the name's ending gives."""
    if (ending := Path(path).suffix.lower()) == ".tex":
        write_text(as_latex(table, Path(path).stem), path)
    else:
        write_text((as_csv if ending == ".csv" else as_markdown)(table), path)


def as_csv(table: PaperTable) -> str:
    """Every predictor and every column of the summary, unrounded, and a last of any warnings."""
    # A spreadsheet would run such a name as a formula; the apostrophe is its mark for text.
    summary = table.summary.rename(index=lambda name: f"'{name}" if _FORMULA.match(name) else name)
    if table.warnings:  # on every row, so that sorting or filtering cannot lose them
        summary["warnings"] = printable(" ".join(table.warning_lines))
    text = summary.to_csv(lineterminator="\r\n")
    # Without a byte-order mark, Excel does not take a file for UTF-8.
    return text if text.isascii() else f"\ufeff{text}"


def as_markdown(table: PaperTable) -> str:
    """A pipe table, with its caption, provenance and warnings beneath."""
    cells = [[_markdown(name), *numbers] for name, *numbers in table.rows]
    rule = [":--", *["--:"] * (len(table.header) - 1)]
    lines = [f"| {' | '.join(row)} |" for row in (list(map(_markdown, table.header)), rule, *cells)]
    beneath = [" ".join([table.caption, *table.provenance]), *table.warning_lines]
    return "\n\n".join(["\n".join(lines), *map(_markdown, beneath)]) + "\n"


def as_latex(table: PaperTable, name: str) -> str:
    """Floats for ``\\input``, each of which fits in one column of a two-column article.

    A table with many columns spans the page instead.
    """
    header, *rows = (
        [cell for at, cell in enumerate(row) if at != table.spare]
        for row in (table.header, *table.rows)
    )
    rows = [[row[0], *(re.sub(r"^(.*) to (.*)$", r"[\1, \2]", x) for x in row[1:])] for row in rows]
    page, float_ = (_PAGE, "table*") if len(header) > _MOST_IN_A_COLUMN else (_COLUMN, "table")
    # Only numbers with many digits need an interval on two lines, or smaller type.
    is_stacked = _span(header, rows, stacked=False) + _NARROWEST_NAME > page / _WIDTHS[7]
    numbers = _span(header, rows, stacked=is_stacked)
    size = max((x for x in _WIDTHS if _WIDTHS[x] * (numbers + _NARROWEST_NAME) <= page), default=5)
    scale = _WIDTHS[size]
    widths = [_name_width(row[0]) for row in rows]
    room, longest, first = max(page / scale - numbers, 20), max(widths), "l"
    if wraps := longest > room or not all(row[0].isascii() for row in rows):
        first = (
            rf"p{{\ifdim\linewidth>{scale * (numbers + longest):.0f}pt {scale * longest:.0f}pt"
            rf"\else\dimexpr\linewidth-{scale * numbers:.0f}pt\relax\fi}}"
        )
    floats: list[list[str]] = [[]]
    used = 0.0
    for row, width in zip(rows, widths, strict=True):
        lines = max(-(-width // (0.9 * room)), 1 + is_stacked)
        if used + lines > _LINES_IN_A_FLOAT and floats[-1]:
            floats, used = [*floats, []], 0
        floats[-1].append(_latex_row(row, room if wraps else None, is_stacked))
        used += lines
    label = re.sub(r"[^A-Za-z0-9]+", "-", name).strip("-") or "ranking"
    # The caption has room for the warnings' names, and the comments above have their words.
    caption = table.caption + f" Warnings: {', '.join(table.warnings)}." * bool(table.warnings)
    opening = rf"\caption[Probability of being the best]{{{_latex(caption)}}}\label{{tab:{label}}}"
    text: list[str] = []
    for body in floats:
        text += [
            rf"\begin{{{float_}}}[tp]",
            r"\addtocounter{table}{-1}\caption[]{Continued.}" if text else opening,
            rf"\smallskip\centering\fontsize{{{size}}}{{{size + 1.5}}}\selectfont"
            rf"\setlength{{\tabcolsep}}{{{_GAP * scale / 2:.3g}pt}}",
            rf"\begin{{tabular}}{{@{{}}{first}{'r' * (len(header) - 1)}@{{}}}}",
            *(r"\toprule", " & ".join(map(_latex, header)) + r" \\", r"\midrule"),
            *body,
            *(r"\bottomrule", r"\end{tabular}", rf"\end{{{float_}}}"),
        ]
    if any(r"\abchar" in line for line in text):
        text.insert(0, _LATEX_CHARACTER)
    comments = [r"Needs \usepackage{booktabs}", *table.provenance, *table.warning_lines]
    return "\n".join([*(f"% {printable(line)}" for line in comments), *text, ""])


def _span(header: list[str], rows: list[list[str]], *, stacked: bool) -> float:
    """The width of all the columns of numbers."""
    columns = list(zip(header, *rows, strict=True))[1:]
    lines = (
        [x for cell in column for x in (cell.split(", ") if stacked else [cell])]
        for column in columns
    )
    return sum(max(map(_width, each)) + _GAP + 3 * stacked for each in lines)


def _width(cell: str) -> float:
    return sum(2.6 if c in ".,[]() il" else 6.7 if c in "<>-+%" else _DIGIT for c in cell)


def _name_width(name: str) -> float:
    return _LETTER * cell_len(name) + 3 * sum(c in "MWmw" or c.isupper() for c in name)


def _markdown(text: str) -> str:
    return _MARKDOWN.sub(r"\\\g<0>", printable(text))


def _latex(text: str) -> str:
    return "".join(
        "-"
        if c == "-" and "--" not in text
        else _LATEX.get(c) or (c if c.isascii() else rf"\abchar{{{c}}}{{{ord(c):04X}}}")
        for c in printable(text)
    ).replace(",,", ",{},")


def _latex_row(row: list[str], room: float | None, stacked: bool) -> str:
    """``room`` is the width of the names' column, if some of them must be wrapped."""
    name, *numbers = row
    ranges = (re.sub(r"^(\d+)-(\d+)$", r"\1~\2", number) for number in numbers)
    signed = " & ".join(re.sub(r"[-<>]", r"$\g<0>$", each).replace("~", "--") for each in ranges)
    if stacked:
        signed = re.sub(
            r"(\[[^]]*,) ([^]]*])", r"\\begin{tabular}[t]{@{}r@{}}{}\1\\\\\2\\end{tabular}", signed
        )
    if room is None:
        return rf"{_latex(name)} & {signed} \\"
    # TeX would find no place to break a name such as org/model_7b. A word that fits stays whole.
    pieces = [name]
    if _name_width(name) > room or not name.isascii():
        pieces = []
        for word in _WORD.findall(name):
            pieces += [word] if _name_width(word) <= room - _INDENT else re.findall(".{1,5}", word)
    text = r"\allowbreak{}".join(map(_latex, pieces))
    return rf"\raggedright\hangindent=1em {text} & {signed} \\"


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
    for are_figures, some in groupby(parts, lambda part: hasattr(part, "savefig")):
        run: list[Any] = list(some)
        html += list(map(_picture, run)) if are_figures else [as_html(run)]
    return "\n".join(html)


def _picture(figure: Figure) -> str:
    """An SVG stays sharp when a phone zooms in. Inside an img it can run nothing."""
    import matplotlib

    picture = io.BytesIO()
    # A fixed salt and no date make the same result give the same page.
    with matplotlib.rc_context({"svg.hashsalt": "ab_pymc", "svg.fonttype": "path"}):
        figure.savefig(picture, format="svg", metadata={"Date": None})
    source = f"data:image/svg+xml;base64,{base64.b64encode(picture.getvalue()).decode()}"
    description = escaped(
        f"{figure.get_suptitle() or figure.get_label()}. {' '.join(figure.get_supxlabel().split())}"
    )
    return f'<img alt="{description}" src="{source}">'
