"""What each plot draws is what the result says."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import ab_pymc as ab
from ab_pymc import plots
from ab_pymc.agnostic import figures

VALUES = np.random.default_rng(0).normal(size=(40, 3)) + np.array([0.6, 0, 0.3])


def names(figure):
    return [tick.get_text() for tick in figure.axes[0].get_yticklabels()]


def line(axes, label):
    (found,) = [each for each in axes.lines if each.get_label() == label]
    return found.get_xdata(), found.get_ydata()


def test_bars_are_the_probabilities_with_two_standard_errors(compared):
    result = compared(VALUES)
    figure, summary = plots.plot_prob_best(result), result.summary()
    whiskers, bars = figure.axes[0].containers
    assert summary["prob_best"].iloc[2] < 0.005  # which would be an empty bar
    summary, keys = summary.head(2), figure.axes[0].get_legend().get_patches()
    assert {key.get_facecolor() for key in keys} == {bar.get_facecolor() for bar in bars}
    assert names(figure) == list(summary.index)
    assert [bar.get_width() for bar in bars] == list(summary["prob_best"])
    ends = np.array(whiskers.lines[2][0].get_segments())[:, 1, 0]
    assert ends == pytest.approx((summary["prob_best"] + 2 * summary["mcse"]).clip(upper=1))


@pytest.mark.parametrize("values", [VALUES, VALUES * 1e-6, VALUES + 1e9])
def test_each_interval_is_on_the_row_of_its_name(compared, values):
    result = compared(values, higher_is_better=True)
    figure, summary = plots.plot_risks(result, probability=0.9), result.summary(0.9)
    (axes,) = figure.axes
    assert names(figure) == list(summary.index)
    assert "higher is better" in axes.get_xlabel()
    for row, (_, expected) in enumerate(summary.iterrows()):
        ends = np.ravel([each.get_xdata() for each in axes.lines if set(each.get_ydata()) == {row}])
        wanted = pytest.approx([expected["lower"], expected["upper"]], abs=expected["sd"] / 1000)
        assert [ends.min(), ends.max()] == wanted


@pytest.mark.parametrize("higher_is_better", [False, True])
def test_the_exact_curve_is_the_beta_density_in_the_users_units(compared, higher_is_better):
    table = {"a": [1] * 9 + [0] * 3, "b": [0] * 12}
    with pytest.warns(ab.DataWarning, match="overconfident"):
        result = compared(table, higher_is_better, prior_strength=0)
    axes = plots.plot_pair(result, "a", "b").axes[0]
    x, density = line(axes, "exact")
    assert density == pytest.approx(stats.beta(9, 3).pdf(x), abs=1e-3)
    heights, edges, _ = axes.patches[0].get_data()
    shares, exact = heights * np.diff(edges), np.diff(stats.beta(9, 3).cdf(edges))
    assert np.abs(shares - exact).max() < 4 * np.sqrt(exact.max() / 2000)


@pytest.mark.parametrize("model", ["dirichlet", "t"])
@pytest.mark.parametrize("groups", [None, np.arange(40) % 13])
def test_the_area_left_of_zero_is_the_pairs_probability(compared, model, groups):
    result = compared(VALUES + 1e9, model=model, groups=groups)
    x, density = line(plots.plot_pair(result, "f3", "f2").axes[0], "exact")
    step = x[1] - x[0]
    area = np.interp(0, x + step / 2, np.cumsum(density) * step)
    # The window leaves out about a thousandth at each end.
    assert area == pytest.approx(result.pair("f3", "f2").first, abs=0.005)


def test_the_rope_is_shaded_and_its_probabilities_are_given(tutorial):
    figure = plots.plot_pair(tutorial, rope=0.1)
    assert " ".join(figure.get_suptitle().split()) == (
        "A is better: 0.503 equivalent: 0.327 B is better: 0.169"
    )
    shade = figure.axes[0].patches[1]
    assert (shade.get_x(), shade.get_width()) == (-0.1, 0.2)


def test_efrons_lattice_is_drawn_as_spikes_without_a_curve(compared):
    result = compared({"a": [0, 1] * 10, "b": [1, 0] * 10}, model="bootstrap")
    figure = plots.plot_pair(result)
    tops = np.array(figure.axes[0].collections[0].get_segments())[:, 1]
    assert tops[:, 1].sum() == pytest.approx(1)
    assert np.diff(tops[:, 0]).min() == pytest.approx(0.1)
    assert "no exact curve" in figure.get_supxlabel()


def test_a_constant_difference_is_named_and_seen_beside_zero(compared):
    figure = plots.plot_pair(compared({"a": VALUES[:, 0], "b": VALUES[:, 0] + 0.1}))
    low, high = figure.axes[0].get_xlim()
    assert "is -0.1 in" in figure.get_supxlabel()
    assert low < -0.1 < 0 < high


@pytest.mark.parametrize("model", ["dirichlet", "t", "bootstrap"])
def test_the_matrix_is_pairwise_in_the_order_of_the_ranking(compared, model):
    result = compared(VALUES, model=model)
    order = result.summary().index
    figure = plots.plot_pairwise(result, rope=0.1)
    drawn = figure.axes[0].images[0].get_array().filled(0)
    assert drawn == pytest.approx(result.pairwise(0.1).loc[order, order].to_numpy())
    assert ("are exact" in figure.get_supxlabel()) == (model != "bootstrap")


def test_a_long_tables_matrix_says_that_it_comes_from_draws(tutorial, monkeypatch):
    monkeypatch.setattr(figures, "_EXACT_WORK", 5)
    figure = plots.plot_pairwise(tutorial)
    assert "from the draws" in figure.get_supxlabel()
    assert figure.axes[0].images[0].get_array()[0, 1] == pytest.approx(tutorial.prob_best["f1"])


def test_the_check_plot_shows_every_route_and_the_verdict(tutorial):
    check = tutorial.check()
    figure = plots.plot_check(tutorial, check)
    routes, pairs = figure.axes
    drawn = [container.lines[0].get_xdata() for container in routes.containers]
    assert np.transpose(drawn).astype(float) == pytest.approx(check.beside.to_numpy())
    assert list(line(pairs, "exact")[0]) == [0.6875]
    assert "passed" in figure.get_suptitle()
    failed = replace(check, table=check.table.assign(passed=False))
    assert "FAILED" in plots.plot_check(tutorial, failed).get_suptitle()


def test_fifty_long_names_fit_and_do_not_overlap(compared):
    long = [f"{'organisation/model-' * 5}{number:05}" for number in range(60)]
    table = pd.DataFrame(np.random.default_rng(1).random((30, 60)), columns=long)
    result = compared(table, draws=50)
    for plot in (plots.plot_prob_best, plots.plot_risks, plots.plot_pairwise):
        figure = plot(result)
        figure.draw_without_rendering()
        boxes = [tick.get_window_extent() for tick in figure.axes[0].get_yticklabels()]
        assert names(figure)[0].replace("\n", "").startswith(result.best_set()[0])
        assert len(boxes) == (result.prob_best.gt(0).sum() if plot is plots.plot_prob_best else 50)
        assert min(box.x0 for box in boxes) >= 0
        assert all(box.count_overlaps(boxes) == 1 for box in boxes)
        assert figure.axes[0].get_window_extent().width / figure.dpi > 4
        assert f"{60 - len(boxes)} more predictors" in " ".join(figure.get_supxlabel().split())


@pytest.mark.parametrize(
    ("plot", "message"),
    [
        (lambda result: plots.plot_prob_best(result.idata), "result of compare"),
        (lambda result: plots.plot_prob_best(result, top=0), "top must be at least 1"),
        (lambda result: plots.plot_risks(result, probability=95), "probability must be"),
        (lambda result: plots.plot_pair(result, "f1"), "Name both"),
        (lambda result: plots.plot_pair(result, "f1", "f9"), "no predictor named 'f9'"),
        (lambda result: plots.plot_pairwise(result, rope=-1), "rope must be"),
        (lambda result: plots.plot_check(result, True), "what result.check"),
        (lambda result: plots.plot_sensitivity(result, "prior"), "'prior_strength'"),
    ],
)
def test_bad_arguments_are_refused(tutorial, plot, message):
    with pytest.raises(ab.InputError, match=message):
        plot(tutorial)


def test_the_plot_of_cost_and_its_caption(compared):
    result = compared(VALUES)
    figure = plots.without_titles(plots.plot_cost(result, {"f1": 1, "f2": 9, "f3": 3}, 0.1))
    points = figure.axes[0].collections[1].get_offsets()
    assert points.tolist() == [
        [cost, result.summary()["risk"][name]] for name, cost in [("f1", 1), ("f3", 3), ("f2", 9)]
    ]
    assert not figure.get_suptitle() + figure.get_supxlabel()
    assert figure.get_label().startswith("The mean loss against the cost. Lines are 95%")
