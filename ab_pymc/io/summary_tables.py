"""The summary as CSV, Markdown and LaTeX. Each escapes names in its own way."""

import re
from collections.abc import Sequence

from rich.cells import cell_len

from ab_pymc.agnostic.description import LEVEL, assumption_blocks
from ab_pymc.blocks import Grid, Paragraph
from ab_pymc.io.findings import Findings
from ab_pymc.wording import printable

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
_ROWS_ON_A_PAGE = 25
_LETTERS_ON_A_LINE = 66
_SHORT_NAME = 12
_BREAKABLE = re.compile(r"(?:\* )?(?:[A-Za-z0-9.]{1,12}[-_/ ]?|.)", re.DOTALL)


def as_csv(findings: Findings) -> str:
    """Every predictor and every column of the summary, unrounded."""
    summary = findings.result.summary(LEVEL)
    # A spreadsheet would run such a name as a formula; the apostrophe is its mark for text.
    summary = summary.rename(index=lambda name: f"'{name}" if _FORMULA.match(name) else name)
    text = summary.to_csv(lineterminator="\r\n")
    # Without a byte-order mark, Excel does not take a file for UTF-8.
    return text if text.isascii() else f"\ufeff{text}"


def as_markdown(findings: Findings) -> str:
    """A pipe table, with its legend and assumptions beneath."""
    header, rows, note = _paper_table(findings)
    cells = [[_markdown(name), *numbers] for name, *numbers in (header, *rows)]
    rule = [":--", *["--:"] * (len(header) - 1)]
    lines = [f"| {' | '.join(row)} |" for row in (cells[0], rule, *cells[1:])]
    return "\n".join([*lines, "", _markdown(note), ""])


def as_latex(findings: Findings) -> str:
    """A table for ``\\input``: a float, or a longtable if it may not fit on a page."""
    header, rows, note = _paper_table(findings)
    widths = [max(map(cell_len, column)) for column in zip(header, *rows, strict=True)]
    room = max(_LETTERS_ON_A_LINE - sum(widths[1:]), _SHORT_NAME)
    first = f"p{{{0.5 * room:g}em}}" if widths[0] > room else "l"
    columns = f"{{@{{}}{first}{'r' * (len(header) - 1)}@{{}}}}"
    head = [r"\toprule", " & ".join(map(_latex, header)) + r" \\", r"\midrule"]
    body = [_latex_row(row, room) for row in rows]
    caption = rf"\caption[Probability of being the best]{{{_latex(note)}}}"
    long_names = [size for row in rows if (size := cell_len(row[0])) > room]
    if len(rows) + sum(1 + size // _LETTERS_ON_A_LINE for size in long_names) <= _ROWS_ON_A_PAGE:
        packages = "booktabs"
        lines = [r"\begin{table}", r"\centering\small", caption + r"\smallskip"]
        lines += [rf"\begin{{tabular}}{columns}"]
        lines += [*head, *body, r"\bottomrule", r"\end{tabular}", r"\end{table}"]
    else:
        packages = "booktabs,longtable"
        lines = [r"\begingroup\small", rf"\begin{{longtable}}{columns}", caption + r" \\", *head]
        lines += [r"\endfirsthead", *head, r"\endhead", r"\bottomrule", r"\endfoot", *body]
        lines += [r"\end{longtable}", r"\endgroup"]
    if any(r"\abchar" in line for line in lines):
        lines.insert(0, _LATEX_CHARACTER)
    return "\n".join([rf"% Needs \usepackage{{{packages}}}", *lines, ""])


def _paper_table(findings: Findings) -> tuple[list[str], list[list[str]], str]:
    grid, legend = findings.ranking
    assert isinstance(grid, Grid) and isinstance(legend, Paragraph)
    header, *rows = ([row[0].removeprefix("  "), *row[1:]] for row in (grid.header, *grid.rows))
    assumed = [
        b for b in assumption_blocks(findings.run, reading=False) if isinstance(b, Paragraph)
    ]
    failed = findings.check is not None and not findings.check.passed
    warning = ["Warning: these draws did not pass their check."] if failed else []
    return header, rows, " ".join([*(block.text for block in assumed), legend.text, *warning])


def _markdown(text: str) -> str:
    return _MARKDOWN.sub(r"\\\g<0>", printable(text))


def _latex(text: str) -> str:
    return "".join(
        _LATEX.get(c) or (c if c.isascii() else rf"\abchar{{{c}}}{{{ord(c):04X}}}")
        for c in printable(text)
    ).replace(",,", ",{},")


def _latex_row(row: Sequence[str], room: int) -> str:
    """As in the terminal, a name too long for its column goes above its numbers."""
    name, *numbers = row
    signed = " & ".join(re.sub(r"[-<>]", r"$\g<0>$", number) for number in numbers)
    if cell_len(name) <= room:
        return rf"{_latex(name)} & {signed} \\"
    # TeX would find no place to break a name such as org/model_7b.
    pieces = r"\allowbreak{}".join(map(_latex, _BREAKABLE.findall(name)))
    span = rf"\multicolumn{{{len(row)}}}{{@{{}}p{{0.9\linewidth}}@{{}}}}"
    return rf"{span}{{\raggedright\hangindent=1em {pieces}}} \\* & {signed} \\"
