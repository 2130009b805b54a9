"""The check shares no step with the run: corrupt any one, and the check fails."""

import inspect
from dataclasses import replace
from functools import cached_property

import numpy as np
import pandas as pd
import pytest

import ab_pymc as ab
from ab_pymc.agnostic import description, findings, margins, run
from ab_pymc.agnostic.models import cells, spread, student, weights
from ab_pymc.agnostic.models.cells import UnseenCorners, cells_of
from ab_pymc.agnostic.problem import Problem
from ab_pymc.agnostic.ranks import Contrasts, Wins
from ab_pymc.conjugate import NormalWishart
from tests.tables import direct, mcmc, real_valued, zero_one

LOSSES = zero_one(60, 3)
FEW = np.array([[0, 1, 0], [0, 1, 1], [1, 1, 0], [0, 0, 1], [0, 1, 1], [0, 0, 0]] * 2)
GROUPS = np.sqrt(np.arange(60)).astype(int)
slow_mcmc = pytest.param(mcmc, marks=pytest.mark.slow)


def in_cells(**changes):
    def wrong(problem):
        cells = cells_of(problem)
        return replace(cells, **{name: how(getattr(cells, name)) for name, how in changes.items()})

    return [(weights, "cells_of", wrong)]


def in_problem(name, value):
    return [(Problem, name, property(value))]


def on_the_way_in(**changes):
    """The posterior is built from other settings than the result reports."""
    asked = []

    def wrong(problem):
        asked.append(problem)
        return run.posterior_of(replace(problem, **changes))

    reported = property(lambda _: asked[-1])
    return [("ab_pymc.agnostic.compare.posterior_of", wrong), (run.Run, "problem", reported)]


def in_t_prior(name, how):
    right = student.StudentPosterior.prior.func

    def wrong(self):
        return replace(right(self), **{name: how(getattr(right(self), name))})

    return [(student.StudentPosterior, "prior", property(wrong))]


def in_t_statistic(name, how):
    right = student.StudentPosterior.__init__

    def wrong(self, problem):
        right(self, problem)
        setattr(self, name, how(getattr(self, name)))

    return [(student.StudentPosterior, "__init__", wrong)]


def in_t_update(name, how):
    right = NormalWishart.update_from_moments

    def wrong(*given):
        return replace(right(*given), **{name: how(getattr(right(*given), name))})

    return [(NormalWishart, "update_from_moments", wrong)]


def assert_caught(monkeypatch, patches, draw, losses, **options):
    for patch in patches:
        monkeypatch.setattr(*patch)
    table = draw(losses, draws=1000, **options).check().table
    assert not table["passed"].all()


EVERY_MODEL = {
    "groups ignored": (in_problem("group_codes", lambda _: None), {"groups": GROUPS}),
    "groups mixed up": (in_problem("group_codes", lambda _: np.arange(60) % 8), {"groups": GROUPS}),
    "direction": (in_problem("sign", lambda _: 1.0), {"higher_is_better": True}),
    "direction throughout": (on_the_way_in(higher_is_better=True), {}),
    "ratio": (on_the_way_in(ess_ratio=1.0), {"ess_ratio": 0.5}),
}
WEIGHTED = {
    "counts": (in_cells(counts=lambda k: np.minimum(k, 1)), {}),
    "group sizes": (in_cells(sizes=np.ones_like), {"groups": GROUPS}),
    "loss vectors": (in_cells(vectors=lambda v: v[:, ::-1]), {}),
}
DIRICHLET = {
    "prior mass": (in_cells(prior=lambda mass: 2 * mass), {}),
    "prior strength": (on_the_way_in(prior_strength=8.0), {}),
    "bounds": (in_problem("loss_bounds", lambda _: (0.0, 2.0)), {}),
}
T_PRIOR = {
    "kappa": in_t_prior("kappa", lambda x: 4 * x),
    "nu": in_t_prior("nu", lambda x: 4 * x),
    "mu": in_t_prior("mu", lambda x: x + 0.5),
    "scatter": in_t_prior("scatter", lambda x: 4 * x),
    "examples": in_t_statistic("examples", lambda x: 2 * x),
    "mean row": in_t_statistic("sample_mean", lambda x: x + 0.05),
    "covariance": in_t_statistic("deviations", lambda x: 1.3 * x),
}


@pytest.mark.parametrize("draw", [direct, mcmc])
@pytest.mark.parametrize("step", [*EVERY_MODEL, *WEIGHTED, *DIRICHLET])
def test_the_dirichlet_model(monkeypatch, step, draw):
    patches, options = (EVERY_MODEL | WEIGHTED | DIRICHLET)[step]
    assert_caught(monkeypatch, patches, draw, LOSSES, **options)


@pytest.mark.filterwarnings("ignore:The leaders")
@pytest.mark.parametrize("step", [*EVERY_MODEL, *WEIGHTED])
def test_efron_s_bootstrap(monkeypatch, step):
    patches, options = (EVERY_MODEL | WEIGHTED)[step]
    assert_caught(monkeypatch, patches, direct, LOSSES, model="bootstrap", **options)


@pytest.mark.parametrize("draw", [direct, slow_mcmc])
@pytest.mark.parametrize("step", [*EVERY_MODEL, *T_PRIOR])
def test_the_t_model(monkeypatch, step, draw):
    patches, options = EVERY_MODEL.get(step) or (T_PRIOR[step], {})
    assert_caught(monkeypatch, patches, draw, LOSSES if options else FEW, model="t", **options)


@pytest.mark.parametrize("name", ["kappa", "nu", "mu", "scatter"])
def test_the_t_model_s_update(monkeypatch, name):
    """Only direct draws take this step."""
    assert_caught(monkeypatch, in_t_update(name, lambda x: 4 * x), direct, FEW, model="t")


def test_the_merged_cell(monkeypatch):
    patch = UnseenCorners, "draw_means", lambda self, rng, n: rng.random((n, 8))
    assert_caught(monkeypatch, [patch], direct, zero_one(20, 8))


@pytest.mark.filterwarnings("ignore:The leaders")
@pytest.mark.parametrize("model", ["dirichlet", "bootstrap"])
@pytest.mark.parametrize("step", ["finding", "sharing"])
def test_ties(monkeypatch, model, step):
    right = Wins.__init__
    patches = {
        "finding": (
            weights.RiskMap,
            "_regret_among",
            lambda _, __, draws, rivals: np.tile(np.arange(len(rivals)) * 1e-20, (len(draws), 1)),
        ),
        "sharing": (Wins, "__init__", lambda self, risk: right(self, risk + 1e-9 * np.arange(3))),
    }
    twins = LOSSES[:, [0, 0, 1]]
    assert_caught(monkeypatch, [patches[step]], direct, twins, model=model, prior_strength=0)


@pytest.mark.parametrize("model", ["dirichlet", "t", "bootstrap"])
@pytest.mark.parametrize("options", [{"groups": GROUPS}, {"higher_is_better": True}, {}])
@pytest.mark.filterwarnings("ignore:The leaders")
def test_without_a_fault_the_same_tables_pass(model, options):
    for losses in [LOSSES] if options else [LOSSES, FEW, LOSSES[:, [0, 0, 1]]]:
        assert direct(losses, draws=1000, model=model, **options).check().passed


def after(owner, name, change):
    """The same method or property, with its answer changed."""
    right = getattr(owner, name)
    if isinstance(right, property | cached_property):
        get = right.fget if isinstance(right, property) else right.func
        return owner, name, property(lambda self: change(get(self)))
    return owner, name, lambda *given, **options: change(right(*given, **options))


def backwards(series):
    return pd.Series(series.to_numpy()[::-1], series.index)


AFTER_SAMPLING = {
    "Pr(best) reversed": after(run.Run, "prob_best", np.flip),
    "Pr(best) under other names": after(ab.Comparison, "prob_best", backwards),
    "observed": after(Problem, "observed", lambda x: x + 0.01),
    "interval": (run, "_describe", lambda x, _, right=run._describe: right(x, 0.05)),
    "regret": after(run.Run, "expected_regret", lambda x: 2 * x),
    "order": after(run.Run, "ranking", np.flip),
    "ranks": after(run.Run, "rank_chances", np.fliplr),
    "rank intervals": after(run.Run, "rank_intervals", lambda ends: ends[:, [1, 1]]),
    "set too small": after(run.Run, "best_set", lambda names: names[:1]),
    "set too large": (
        run.Run,
        "best_set",
        lambda self, _: [self.names[j] for j in self.ranking[:-1]],
    ),
    "set without the contrasts": (Contrasts, "_by_largest", lambda *_: np.ones((11, 2), int)),
    "pair": after(ab.Comparison, "pair", lambda pair: replace(pair, first=pair.second)),
    "rope": (run.Run, "pair", lambda self, i, j, _: self.exact.pair(i, j)),
    "difference": after(margins, "difference", lambda gap: replace(gap, mean=-gap.mean)),
    "printed risks": after(description, "_risk_texts", lambda rows: rows[::-1]),
    "printed chances": (description, "probability_text", lambda p, _: f"{p / 2:.3f}"),
    "verdict": (description, "_about_the_best", lambda r: f"{r.best_set(1)[0]} is very probably"),
    "verdict's leader": after(description, "_about_the_best", lambda text: "x" + text),
    "direction line": after(description, "problem_blocks", lambda blocks: blocks[::2]),
    "mcse": after(run.Run, "mcse", lambda x: x / 10),
    "pairwise": after(ab.Comparison, "pairwise", lambda table: table.T),
    "ranks left open": after(run.Run, "rank_intervals", lambda ends: 0 * ends + [1, 11]),
    "JSON": after(findings, "_by_name", lambda x: dict(zip(x, reversed(x.values()), strict=True))),
}
FIELD = np.random.default_rng(0).normal(np.append(np.linspace(0, 0.1, 9), [2, 3]), 1, (100, 11))


@pytest.mark.parametrize("step", AFTER_SAMPLING)
def test_the_check_ends_at_the_numbers_that_are_read(monkeypatch, step):
    assert_caught(monkeypatch, [AFTER_SAMPLING[step]], direct, FIELD)


@pytest.mark.parametrize(
    "options",
    [
        {"higher_is_better": True},
        {"model": "t"},
        {"prior_strength": 1},
        {"bounds": (0, 1.5)},
        {"ess_ratio": 0.5},
        {"groups": GROUPS},
        {"strata": np.arange(60) % 2},
        {"strata_weights": {0: 1, 1: 3}, "strata": np.arange(60) % 2},
        {"blocks": 5},
        {"counts": np.arange(60) % 3 + 1},
        {"runs": np.arange(60) // 20},
        {"prior_size": 3, "groups": GROUPS},
    ],
    ids=lambda options: next(iter(options)),
)
def test_the_check_starts_from_the_arguments(monkeypatch, options):
    assert direct(LOSSES, draws=200, **options).check().passed
    right, lost = Problem.of, next(iter(options))

    def without_it(*given, **named):
        call = inspect.signature(right).bind(*given, **named).arguments
        return right(**{name: x for name, x in call.items() if name != lost})

    monkeypatch.setattr(Problem, "of", without_it)
    table = direct(LOSSES, draws=200, **options).check().table
    assert table.loc[~table["passed"], "kind"].tolist() == ["arguments"]


def test_the_imaginary_examples_and_the_runs(monkeypatch):
    few = real_valued(4, 3)
    assert direct(few, draws=1000).check().passed
    with monkeypatch.context() as patch:
        assert_caught(patch, [(cells, "imaginary_cells", lambda _: None)], direct, few)
    with monkeypatch.context() as patch:
        assert_caught(patch, [(spread, "_reversal", lambda _: 0.0)], direct, few[:, :1] + [0, 1])
    luck = after(Problem, "run_errors", lambda found: (found[0] / 3, found[1]))
    assert_caught(monkeypatch, [luck], direct, LOSSES, runs=np.arange(60) // 20)
