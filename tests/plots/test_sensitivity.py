"""The sensitivity plots follow the closed form, and say when they show something else."""

import numpy as np
import pytest
from scipy import special

import ab_pymc as ab
from ab_pymc import plots
from ab_pymc.agnostic import figures
from ab_pymc.agnostic.problem import Problem, with_examples

VALUES = np.random.default_rng(0).normal(size=(30, 3))
TUTORIAL = {
    "prior_strength": lambda s: special.betainc(s / 4 + 1, s / 4 + 2, 0.5),
    "ess_ratio": lambda rho: special.betainc(1 + rho, 1 + 2 * rho, 0.5),
}


def leader(figure):
    return figure.axes[0].lines[0].get_data()


def note(figure):
    return " ".join(figure.get_supxlabel().split())


@pytest.mark.parametrize("to", TUTORIAL)
def test_draws_follow_the_theorem(tutorial, to):
    x, chance = leader(plots.plot_sensitivity(tutorial, to))
    assert chance == pytest.approx(TUTORIAL[to](x), abs=4 * 0.5 / np.sqrt(2000))


@pytest.mark.parametrize("to", TUTORIAL)
def test_large_tables_get_the_theorem_itself(tutorial, to, monkeypatch):
    monkeypatch.setattr(figures, "_MOST_DRAWN_EXAMPLES", 5)
    figure = plots.plot_sensitivity(tutorial, to)
    x, chance = leader(figure)
    assert chance == pytest.approx(TUTORIAL[to](x))
    assert "exact pairs" in note(figure)


@pytest.mark.parametrize("model", ["dirichlet", "t"])
def test_many_predictors_end_at_the_results_own_pair(compared, model):
    values = np.random.default_rng(1).random((40, 150))
    result = compared(values, True, model=model, groups=np.arange(40) % 17, ess_ratio=0.5, draws=50)
    x, chance = leader(plots.plot_sensitivity(result, "examples"))
    assert x[-1] == 17
    assert chance[-1] == pytest.approx(result.pair(*result.summary().index[:2]).first)


@pytest.mark.parametrize("model", ["dirichlet", "t", "bootstrap"])
def test_without_bounds_or_a_prior_the_plot_says_what_it_shows(compared, model):
    text = note(plots.plot_sensitivity(compared(VALUES, model=model)))
    assert "spans the range of the table" in text
    assert ("this is the Dirichlet model" in text) == (model != "dirichlet")
    assert ("marks this result" in text) == (model == "dirichlet")


@pytest.mark.parametrize("to", figures.SETTINGS)
def test_identical_constant_columns_stay_level(compared, to):
    with pytest.warns(ab.DataWarning, match="differ on 0"):
        result = compared({"a": [2, 2], "b": [2, 2]})
    _, chance = leader(plots.plot_sensitivity(result, to))
    assert chance == pytest.approx(0.5, abs=4 * 0.5 / np.sqrt(2000))


def test_subsets_are_nested_whole_groups_in_a_shuffled_order():
    problem = Problem.of(np.arange(60.0).reshape(30, 2), groups=np.arange(30) // 3)
    few, more = (with_examples(problem, n, np.random.default_rng(0)) for n in (3, 6))
    assert (few.examples, len(few.table.values)) == (3, 9)
    assert set(few.table.values[:, 0]) < set(more.table.values[:, 0])
    assert few.table.values.max() > problem.table.values[8].max()
