"""The reference gives the published values, and the fast code gives the reference's."""

import ast
from pathlib import Path

import numpy as np
import pytest
from scipy import stats

import ab_pymc as ab
from ab_pymc import reference
from ab_pymc.agnostic.models.cells import cells_of
from ab_pymc.agnostic.problem import Problem
from tests import judged
from tests.criticism import evaluate
from tests.tables import FEW_EXAMPLES, ICML, SIGMAS, TUTORIAL, direct

pytestmark = pytest.mark.filterwarnings(FEW_EXAMPLES)
SEEDS = range(30)


def random_problem(seed):
    """A table and settings, under the reference's names and under compare's."""
    rng = np.random.default_rng(seed)
    shape = rng.integers([2, 2], [40, 9])
    levels = [[0, 1], [0, 1], [-1, 0.5, 2], rng.normal(size=50).clip(-1, 2)][seed % 4]
    losses = rng.choice(levels, shape, p=rng.dirichlet(np.ones(len(levels)))).astype(float)
    if rng.random() < 0.3:
        losses[:, -1] = losses[:, 0]
    bounds = (-1, 2) if seed % 8 > 5 else None
    s = rng.choice([None, 0, 0.5, 20]) if bounds or np.isin(losses, (0, 1)).all() else None
    rho = rng.choice([1, 1, 0.4])
    fast = {"prior_strength": s, "ess_ratio": rho, "bounds": bounds}
    return losses, {"s": s, "rho": rho, "bounds": bounds}, fast


def test_it_is_one_short_file_that_stands_alone():
    source = Path(reference.__file__).read_text("utf-8")
    imports = [n for n in ast.walk(ast.parse(source)) if isinstance(n, ast.Import | ast.ImportFrom)]
    assert len(source.splitlines()) <= 200
    assert not [n for n in imports if "ab_pymc" in ast.unparse(n) or getattr(n, "level", 0)]


@pytest.mark.parametrize(
    ("losses", "options", "expected"),
    [
        (TUTORIAL, {}, [11 / 16, 5 / 16]),
        (TUTORIAL, {"s": 0}, [0.75, 0.25]),
        (TUTORIAL, {"rho": 0.5}, [0.618718, 0.381282]),
        (ICML, {"s": 0}, [1 / 3, 1 / 3, 1 / 6, 1 / 6]),
    ],
)
def test_the_published_values(losses, options, expected):
    found = reference.prob_best(reference.draw(losses, 100_000, 0, **options))
    assert np.abs(found - expected).max() < SIGMAS * np.sqrt(0.25 / 100_000)


@pytest.mark.parametrize("seed", SEEDS)
def test_the_fast_code_counts_the_same(seed):
    losses, plain, fast = random_problem(seed)
    cells, k = reference.count(losses, plain["bounds"])
    ours = cells_of(Problem.of(losses, False, **fast))
    counted = {tuple(cell): n for cell, n in zip(ours.vectors, ours.counts, strict=True) if n}
    assert counted == {tuple(cell): n for cell, n in zip(cells, k, strict=True) if n}


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.filterwarnings("ignore:The prior moves")
def test_the_fast_code_draws_from_the_same_distribution(seed):
    losses, plain, fast = random_problem(seed)
    # The paper's prior, which the default would adapt to so small a table.
    fast["prior_strength"] = Problem.of(losses, False, **fast).prior_strength
    theirs, result = reference.draw(losses, 20_000, seed, **plain), direct(losses, **fast)
    ours, found = result.idata["posterior"]["risk"].to_numpy(), []
    mean, covariance = (each.to_numpy() for each in result.moments())
    for j, share in enumerate(reference.prob_best(theirs)):
        shares = np.full(10_000, result.prob_best.iloc[j])
        found.append(judged.probability(shares, share, sample_size=20_000))
        found.append(judged.mean(theirs[:, j], mean[j], tolerance=1e-12))
        products = (theirs[:, j] - mean[j]) * (theirs[:, 0] - mean[0])
        found.append(judged.mean(products, covariance[j, 0], tolerance=1e-12))
        for cut in np.quantile(theirs[:, j], [0.1, 0.9]) + 1e-12:
            share = (theirs[:, j] < cut).mean()
            found.append(judged.probability(ours[..., j] < cut, share, sample_size=20_000))
    beats = theirs[:, 0] < theirs[:, 1] - 1e-14
    found.append(judged.probability(beats, result.pair("f1", "f2").first))
    verdict = judged.judged(found, false_alarm=0.001 / len(SEEDS))
    assert verdict.passed, verdict


@pytest.mark.parametrize("seed", range(10))
def test_theorem_4_1_is_the_fast_code_s_pair(seed):
    rng = np.random.default_rng(seed)
    losses, s, rho = rng.integers(2, size=(30, 4)), rng.uniform(0.1, 9), rng.uniform(0.1, 1)
    k_h, k_g = (losses[:, 0] > losses[:, 1]).sum(), (losses[:, 1] > losses[:, 0]).sum()
    result = direct(losses, prior_strength=s, ess_ratio=rho, draws=1)
    expected = pytest.approx(reference.prob_beats(rho * k_h, rho * k_g, s / 4, s / 4))
    assert result.pair("f1", "f2").first == expected == result.pairwise().iloc[0, 1]
    assert ab.prob_beats(k_h, k_g, prior=(s, rho)) == reference.prob_beats(k_h, k_g, s, rho)


@pytest.mark.parametrize(
    ("options", "masses"),
    [({}, [3, 3, 2, 2]), ({"rho": 0.5}, [2, 2, 1.5, 1.5]), ({"s": 0}, [2, 2, 1, 1])],
)
def test_the_model_s_density_is_the_dirichlet_posterior_s(options, masses):
    model, gaps = reference.model(TUTORIAL, **options), []
    for z in np.random.default_rng(0).normal(size=(3, 3)):
        q, point = evaluate(model, model["q"], {"q": z}), {"q": z}
        gaps.append(
            evaluate(model, model.logp(jacobian=False), point) - stats.dirichlet(masses).logpdf(q)
        )
        np.testing.assert_allclose(
            evaluate(model, model["risk"], point), [q[2] + q[3], q[1] + q[3]]
        )
    assert np.ptp(gaps) < 1e-9


def test_it_passes_our_own_validation():
    ab.validate(reference.draw, draws=2000, calls=10, max_predictors=4).assert_passed()


@pytest.mark.parametrize(
    ("losses", "options", "reason"),
    [
        ([0, 1], {}, "each example"),
        ([[0, np.nan]], {}, "finite"),
        ([[0, 2]], {"s": 4}, "needs bounds"),
        ([[0, 2]], {"bounds": (0, 1)}, "outside"),
        (np.eye(17), {}, "too many"),
    ],
)
def test_refusals(losses, options, reason):
    with pytest.raises(ValueError, match=reason):
        reference.draw(losses, **options)
