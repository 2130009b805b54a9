"""The report: one HTML page with no script, which loads nothing from anywhere."""

import base64
import io
from importlib.resources import files

import matplotlib
from matplotlib.figure import Figure

from ab_pymc.agnostic import description
from ab_pymc.agnostic.result import Comparison
from ab_pymc.blocks import Block, Grid, Paragraph, as_html, escaped
from ab_pymc.inference.agreement import check_blocks
from ab_pymc.inference.diagnostics import diagnostics_blocks
from ab_pymc.io.findings import Findings

_TITLE = "Which predictor is best?"
_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"
_MOST_DIAGNOSED = 10
_MEANING = (
    "Pr(best) is the probability that a predictor would do best on average over all examples like "
    "these, given the ones seen. It says how sure the lead is, not how large."
)
_SENSITIVITY = (
    "A line that stays level shows an answer that does not hang on the setting. Lines that "
    "still cross as the last examples are added show a ranking that more could overturn."
)


def as_report(findings: Findings) -> str:
    """The whole page, conclusion first."""
    result, pair = findings.result, findings.pair
    pictures = {name: _picture(figure) for name, figure in findings.figures.items()}
    sections = {
        "Ranking": [as_html(findings.ranking), pictures["prob_best"], pictures["risks"]],
        "Head to head": [
            as_html([] if pair is None else description.pair_blocks(findings.run, pair)),
            pictures["pair"],
            pictures["pairwise"],
        ],
        "Assumptions": [as_html(description.assumption_blocks(findings.run))],
        "Sensitivity": [
            as_html([Paragraph(_SENSITIVITY)]),
            *(pictures[name] for name in ("prior_strength", "ess_ratio", "examples")),
        ],
        "Diagnostics": [as_html(_diagnostics(result))],
        "Checks": [as_html(_checks(findings)), pictures.get("check", "")],
        "Reproduce": _reproduction(findings),
    }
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
<title>{_TITLE}</title>
<style>
{files(__package__).joinpath("report.css").read_text(encoding="utf-8")}</style>
</head>
<body>
<header>
<h1>{_TITLE}</h1>
{as_html(_opening(findings))}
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
        *description.conclusion_blocks(findings.run),
        data,
        direction,
        *doubts,
        _checks(findings)[0],
        Paragraph(_MEANING, tone="quiet"),
    ]


def _checks(findings: Findings) -> list[Block]:
    if findings.check is None:
        return [Paragraph("The draws were not checked against other routes.")]
    return check_blocks(findings.check)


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
    call = ["import ab_pymc as ab", "", "result = ab.compare(", "    table,", *settings, ")"]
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


def _picture(figure: Figure) -> str:
    """An SVG stays sharp when a phone zooms in. Inside an img it can run nothing."""
    picture = io.BytesIO()
    # A fixed salt and no date make the same result give the same page.
    with matplotlib.rc_context({"svg.hashsalt": "ab_pymc", "svg.fonttype": "path"}):
        figure.savefig(picture, format="svg", metadata={"Date": None})
    source = f"data:image/svg+xml;base64,{base64.b64encode(picture.getvalue()).decode()}"
    description = escaped(f"{figure.get_suptitle()}. {' '.join(figure.get_supxlabel().split())}")
    return f'<img alt="{description}" src="{source}">'
