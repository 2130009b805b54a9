"""Tables and reports for a paper, of predictors and of algorithms."""

import json
import re
import subprocess

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from scipy import stats

import ab_pymc as ab
from ab_pymc.render.algorithm_figures import joined
from tests.tables import direct, real_valued, words, zero_one

LONG = [f"WWW-{number}/Meta-Llama-3.1-70B_Instruct_quantised" for number in range(60)]
ODD = ["<b>x</b>", "a_b$%[red]", "*x* `y` \\z &amp;", "-1--2", "模型", "Gérard"]


def scores():
    rng = np.random.default_rng(0)
    values = 80 + np.array([3, 2.8, 1, 0]) + rng.normal(size=(20, 4))
    return pd.DataFrame(values, columns=["svm", "forest", "k_nn", "tree"]).rename_axis("dataset")


@pytest.fixture(scope="module")
def algorithms():
    return ab.algorithms.compare(
        scores().reset_index(), higher_is_better=True, draws=500, random_seed=0
    )


@pytest.mark.latex
@pytest.mark.filterwarnings("ignore::ab_pymc.DataWarning")
@pytest.mark.parametrize("size", ["10pt", "12pt"])
def test_latex_compiles_within_one_column_of_two(tmp_path, algorithms, size):
    results = {
        "short": direct(zero_one(100, 3), draws=100),
        "long": direct(ab.Table(zero_one(100, 60), LONG), draws=100),
        "odd": direct(ab.Table(-real_valued(30, 6), ODD), draws=100),
        "digits": direct(ab.Table(1e9 + real_valued(30, 3) / 1e3, LONG[:3]), draws=100),
    }
    for name, result in results.items():
        result.export(tmp_path / f"{name}.tex", margin=0.01 * (name == "long"))
    algorithms.export(tmp_path / "algorithms.tex")
    body = "".join(
        rf"See \ref{{tab:{x}}}.\input{{{x}}}\clearpage " for x in [*results, "algorithms"]
    )
    start = rf"\documentclass[twocolumn,{size}]{{article}}\usepackage{{booktabs}}\begin{{document}}"
    (tmp_path / "paper.tex").write_text(start + body + r"\end{document}")
    for _ in range(2):
        command = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "paper.tex"]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, errors="replace")
    assert done.returncode == 0, done.stdout[-2000:]
    assert not re.findall(r"Overfull.*|Float too large.*|undefined.*", done.stdout)


def test_the_caption_is_for_a_reader_and_the_seed_is_in_a_comment(tmp_path):
    direct(zero_one(100, 3), draws=100).export(tmp_path / "my results.tex")
    lines = (tmp_path / "my results.tex").read_text().splitlines()
    (caption,) = (line for line in lines if line.startswith(r"\caption"))
    assert caption.endswith(r"\label{tab:my-results}")
    assert not re.search("seed|Monte Carlo|±|pm", caption)
    assert any(line.startswith("%") and "seed 0" in line for line in lines)
    assert not any(r"\pm" in line for line in lines)


def test_mean_ranks_have_the_intervals_of_their_bayesian_bootstrap(algorithms):
    ranks = scores().rank(axis=1, ascending=False)
    draws = np.random.default_rng(1).dirichlet(np.ones(20), 40_000) @ ranks.to_numpy()
    plain = ab.algorithms.compare(
        scores().reset_index(), higher_is_better=True, prior_strength=0, draws=500, random_seed=0
    ).rank_intervals()
    assert ((algorithms.rank_intervals() - plain) * [-1, 1] > -1e-9).all(axis=None)
    for ends, level in zip(plain.to_numpy().T, (0.025, 0.975), strict=True):
        assert np.abs((draws < ends).mean(axis=0) - level).max() < 4.5 * np.sqrt(0.025 / 2000)


def test_the_size_of_a_difference_between_algorithms(algorithms):
    gap, gaps = algorithms.pair("svm", "tree").difference(), scores().eval("svm - tree")
    assert (gap.lower, gap.upper) == pytest.approx(stats.ttest_1samp(gaps, 0).confidence_interval())
    one = ab.algorithms.correlated_t(
        scores()["svm"], scores()["tree"], folds=10, higher_is_better=False
    )
    assert one.difference().mean == pytest.approx(gaps.mean())
    assert one.difference().upper == pytest.approx(one.distribution.ppf(0.975))
    assert "svm minus forest is" in words(algorithms) or "forest minus svm is" in words(algorithms)


def test_the_diagram_joins_exactly_those_that_cannot_be_told_apart(algorithms):
    for seed in range(20):
        alike = np.triu(np.random.default_rng(seed).random((6, 6)) < 0.6, 1)
        shown = np.zeros((6, 6), dtype=bool)
        for members in joined(alike | alike.T):
            shown[np.ix_(members, members)] = True
        assert np.array_equal(np.triu(shown, 1), alike)
    figure = algorithms.plot("ranks")
    assert [0, 1] in [list(line.get_ydata()) for line in figure.axes[1].lines]
    plt.close(figure)


def test_the_algorithms_command_writes_every_format(run, tmp_path):
    scores().to_csv(tmp_path / "scores.csv")
    outputs = [
        x for ending in ("csv", "md", "tex") for x in ("--export", tmp_path / f"out.{ending}")
    ]
    outputs += [
        "--report",
        tmp_path / "out.html",
        "--plot",
        tmp_path / "out.png",
        "--plot-kind",
        "ranks",
    ]
    given = "algorithms", tmp_path / "scores.csv", "--higher-is-better", "--draws", 300, "--seed", 0
    outcome = run(*given, *outputs, "--json")
    found = json.loads(outcome.stdout)
    assert outcome.exit_code == 0
    saved = pd.read_csv(tmp_path / "out.csv", index_col=0)
    assert saved.loc["svm", ["rank_lower", "rank_upper"]].tolist() == pytest.approx(
        found["rank_intervals"]["svm"]
    )
    assert (tmp_path / "out.html").read_text().count("data:image/svg") == 3
    assert r"k\_nn" in (tmp_path / "out.md").read_text()
    assert run(*given, "--export", tmp_path / "scores.csv").exit_code == 2
