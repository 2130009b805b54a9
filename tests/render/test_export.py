"""The summary as CSV, Markdown and LaTeX."""

import html
import re

import numpy as np
import pandas as pd
import pytest
from markdown_it import MarkdownIt

import ab_pymc as ab

NAMES = ["<b>x</b>", "=1+1", "a_b$%[red]", 'p|q,"r"', "*x* `y` \\z &amp;", "-1", "@a", "模型"]


def compared(names):
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(20, len(names))), columns=names)
    return ab.compare(table, False, method="direct", draws=100, random_seed=0)


@pytest.fixture(scope="module")
def result():
    return compared(NAMES)


def written(result, path, **options):
    result.export(path, **options)
    return path.read_text(encoding="utf-8")


def test_csv_keeps_every_row_and_digit_and_holds_no_formula(result, tmp_path):
    path = tmp_path / "summary.CSV"
    assert written(result, path, top=2).startswith("\ufeff")
    read = pd.read_csv(path, index_col="predictor")
    assert {name for name in read.index if name[0] in "'=+-@"} == {"'=1+1", "'-1", "'@a"}
    assert read.rename(index=lambda name: name.removeprefix("'")).equals(result.summary())


def test_markdown_renders_each_name_as_it_is(result, tmp_path):
    page = MarkdownIt().enable("table").render(written(result, tmp_path / "summary.md"))
    cells = re.findall(r'<td style="text-align:left">([^<]*)</td>', page)
    assert [html.unescape(c).removeprefix("* ") for c in cells] == list(result.summary().index)
    assert "seed 0" in page


def test_latex_escapes_each_name(result, tmp_path):
    text = written(result, tmp_path / "summary.tex")
    text = text.replace(r"\allowbreak{}", "")
    assert r"\textless{}b\textgreater{}x\textless{}/b\textgreater{} &" in text
    assert r"a\_b\$\%{[}red{]} &" in text
    assert r"\textbackslash{}z \&amp; &" in text
    assert r"\abchar{模}{6A21}" in text and r"\providecommand{\abchar}" in text
    rows = [line for line in text.splitlines() if line.endswith(r"\\")]
    assert [len(re.findall(r"(?<!\\)&", row)) for row in rows] == [4] * (len(NAMES) + 1)


def test_a_long_latex_table_breaks_across_pages_and_top_shortens_it(tmp_path):
    result = compared([f"{'model-' * 15}{number}" for number in range(30)])
    assert written(result, tmp_path / "all.tex").count(r"\caption[]{Continued.}") > 1
    few = written(result, tmp_path / "few.tex", top=3)
    assert few.count(r"\begin{table}") == 1
    assert "Only the first 3 are shown" in few


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("summary.xlsx", {}, "End it in .csv"),
        ("absent/report.html", {}, "Cannot write"),
        ("summary.md", {"top": 0}, "top must be"),
        ("report.html", {"pair": ("=1+1", "-1")}, "what result.pair"),
    ],
)
def test_bad_requests_are_refused_and_leave_nothing(result, tmp_path, name, options, message):
    with pytest.raises(ab.InputError, match=message):
        result.export(tmp_path / name, **options)
    assert not list(tmp_path.iterdir())
