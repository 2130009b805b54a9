"""The report: one HTML page with no script, which loads nothing from anywhere."""

import base64
import io
from collections.abc import Mapping, Sequence
from importlib.resources import files
from typing import Any

import matplotlib
import matplotlib.pyplot as plt
from matplotlib.figure import Figure

from ab_pymc.agnostic import description
from ab_pymc.agnostic.result import Comparison
from ab_pymc.agnostic.run import library_versions
from ab_pymc.algorithms import comparison
from ab_pymc.algorithms.comparison import AlgorithmComparison
from ab_pymc.algorithms.result import Result, answer_blocks
from ab_pymc.inference.check import Check, brief_check_blocks, check_blocks
from ab_pymc.inference.diagnostics import diagnostics_blocks
from ab_pymc.io.findings import Findings
from ab_pymc.render.blocks import Block, Code, Grid, Paragraph, as_html, escaped

_TITLE = "Which predictor is best?"
_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"
_MOST_DIAGNOSED = 10
_MEANING = (
    "Pr(best) is the probability that a predictor would do best on average over all examples like "
    "these, given the ones seen. It says how sure the lead is, not how large."
)
_INDEPENDENT_SETS = "The data sets are independent of one another, and are like those to come."
_ONE_SET = "The folds share their training rows, and any two are equally correlated."
_SENSITIVITY = (
    "A line that stays level shows an answer that does not hang on the setting. Lines that "
    "still cross as the last examples are added show a ranking that more could overturn."
)


def as_report(findings: Findings) -> str:
    """The whole page, conclusion first."""
    result, run, figures = findings.result, findings.run, findings.figures
    pictures = {name: _picture(figure) for name, figure in figures.items()}
    pair = findings.pair or run.pair(int(run.ranking[0]), int(run.ranking[1]), 0.0)
    varied = [
        pictures[name] for name in ("prior_strength", "ess_ratio", "examples") if name in pictures
    ]
    sections: dict[str, list[Any]] = {
        "Ranking": [as_html(findings.ranking), *map(pictures.get, ("prob_best", "risks", "ranks"))],
        "Parts": [as_html(findings.parts_blocks)] if findings.parts else [],
        "Head to head": [
            as_html(
                [
                    *description.pair_blocks(run, pair),
                    Paragraph(description.about_a_pair(run, pair)),
                ]
            ),
            pictures["pair"],
            pictures["pairwise"],
        ],
        f"More {run.problem.unit}s": [as_html(findings.some_outlook._blocks()), pictures["more"]],
        "Assumptions": [
            as_html(
                [description.independence_block(run.problem), *description.assumption_blocks(run)]
            )
        ],
        "Sensitivity": [as_html([Paragraph(_SENSITIVITY)]), *varied] if varied else [],
        "Diagnostics": [as_html(_diagnostics(result))],
        "Checks": [as_html(_checks(findings.check)), pictures.get("check", "")],
        "Reproduce": _reproduction(findings),
    }
    return _page(_TITLE, _opening(findings), sections)


def algorithms_report(
    result: AlgorithmComparison,
    detail: Result,
    check: Check | None,
    top: int | None,
    command: str | None,
) -> str:
    """The same for learning algorithms, with the pair ``detail`` head to head."""
    with plt.ioff():
        figures = [result.plot("ranks"), result.plot("matrix"), detail.plot()]
    titles = ("The mean rank of each algorithm", "Who beats whom", "The pair's posterior")
    ranks, matrix, pair = map(_picture, figures, titles)
    for figure in figures:
        plt.close(figure)
    assumed = comparison.assumption_blocks(result, [*result.notes, *detail.notes])
    independent = Paragraph(
        _INDEPENDENT_SETS if result.test != "correlated-t" else _ONE_SET, "Assumed"
    )
    versions = ", ".join(f"{name} {version}" for name, version in library_versions().items())
    typed: list[Block] = [] if command is None else [Paragraph("The command:"), Code(command)]
    sections = {
        "Ranking": [as_html(comparison.ranking_blocks(result, top or comparison.MOST_ROWS)), ranks],
        "Pairs": [as_html(comparison.matrix_blocks(result)), matrix],
        "Head to head": [as_html(answer_blocks(detail)), pair],
        "Assumptions": [as_html([independent, *assumed])],
        "Checks": [as_html(_checks(check))],
        "Reproduce": [as_html([*typed, Paragraph(f"{versions}.", "Versions")])],
    }
    doubts = [b for b in assumed if isinstance(b, Paragraph) and b.label in ("Warning", "Note")]
    direction = map(Paragraph, filter(None, [result._direction_note]))
    opening = [answer_blocks(detail)[-1], *direction, *assumed[:2], *doubts, _verdict(check)]
    return _page("Which algorithm is best?", opening, sections)


def _page(title: str, opening: list[Block], sections: Mapping[str, Sequence[Any]]) -> str:
    sections = {name: parts for name, parts in sections.items() if parts}
    anchors = {title: title.lower().replace(" ", "-") for title in sections}
    links = " ".join(f'<a href="#{anchor}">{title}</a>' for title, anchor in anchors.items())
    body = "\n".join(
        f'<section id="{anchors[title]}">\n<h2>{title}</h2>\n' + "\n".join(parts) + "\n</section>"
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


def _opening(findings: Findings) -> list[Block]:
    """The conclusion, and straight after it anything that should make a reader doubt it."""
    data, direction, *others = description.assumption_blocks(findings.run, reading=False)
    doubts = [b for b in others if isinstance(b, Paragraph) and b.label in ("Warning", "Note")]
    return [
        *description.conclusion_blocks(findings.run, findings.pair),
        *findings.gate_blocks,
        data,
        direction,
        *doubts,
        _verdict(findings.check),
        Paragraph(_MEANING, tone="quiet"),
    ]


def _verdict(check: Check | None) -> Block:
    return (_checks(None) if check is None else brief_check_blocks(check))[0]


def _checks(check: Check | None) -> list[Block]:
    if check is None:
        return [Paragraph("The draws were not checked against other routes.")]
    return check_blocks(check)


def _diagnostics(result: Comparison) -> list[Block]:
    if result.diagnostics is None:
        return [Paragraph("The draws are direct and independent: there are no chains to diagnose.")]
    table = result.diagnostics.table
    worst = table.sort_values("r_hat", ascending=False).head(_MOST_DIAGNOSED)
    rows = [
        [str(name), f"{r_hat:.3f}", f"{bulk:,.0f}", f"{tail:,.0f}"]
        for name, r_hat, bulk, tail in worst[["r_hat", "ess_bulk", "ess_tail"]].itertuples()
    ]
    blocks = diagnostics_blocks(result.diagnostics)
    blocks.append(Grid(["predictor", "R-hat", "bulk ESS", "tail ESS"], rows))
    if len(worst) < len(table):
        text = f"These are the {len(worst)} highest R-hats of {len(table):,}."
        blocks.append(Paragraph(text, tone="quiet"))
    return blocks


def _reproduction(findings: Findings) -> list[str]:
    result = findings.result
    settings = [f"    {name}={value!r}," for name, value in result.settings.items()]
    if result.table.groups is not None:
        settings.append("    groups=groups,  # each row's group")
    if result.table.strata is not None:
        settings.append("    strata=strata,  # each row's stratum")
    start = ["result = ab.compare(", "    table,"]
    if findings.run.problem.metric is not None:
        start = [
            "result = ab.compare_metric(",
            "    table,",
            "    None,  # the table has the truth",
        ]
    call = ["import ab_pymc as ab", "", *start, *settings, ")"]
    versions = ", ".join(f"{name} {version}" for name, version in result.versions.items())
    parts = [
        "<p>In Python, with the same table (a saved result keeps it, as "
        "<code>ab.load(path).table</code>):</p>",
        "<pre>" + "\n".join(map(escaped, call)) + "</pre>",
        as_html([Paragraph(f"{versions}.", "Versions")]),
    ]
    if findings.command is not None:
        parts[:0] = ["<p>The command:</p>", f"<pre>{escaped(findings.command)}</pre>"]
    return parts


def _picture(figure: Figure, title: str = "") -> str:
    """An SVG stays sharp when a phone zooms in. Inside an img it can run nothing."""
    picture = io.BytesIO()
    # A fixed salt and no date make the same result give the same page.
    with matplotlib.rc_context({"svg.hashsalt": "ab_pymc", "svg.fonttype": "path"}):
        figure.savefig(picture, format="svg", metadata={"Date": None})
    source = f"data:image/svg+xml;base64,{base64.b64encode(picture.getvalue()).decode()}"
    description = escaped(
        f"{title or figure.get_suptitle()}. {' '.join(figure.get_supxlabel().split())}"
    )
    return f'<img alt="{description}" src="{source}">'
