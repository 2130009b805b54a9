"""The check of a best predictor's posterior: against exact laws, and fits by another method.

It starts from the user's arguments, and ends at the summary and the predictions.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from ab_pymc.agnostic.compare import compare_problem
from ab_pymc.agnostic.exact.closed_forms import DirichletReference
from ab_pymc.agnostic.exact.metrics import RawWeights
from ab_pymc.agnostic.problem import Problem
from ab_pymc.agnostic.result import run_of
from ab_pymc.arguments import Floats
from ab_pymc.errors import InputError
from ab_pymc.inference.check import recomputed
from ab_pymc.inference.judge import Estimate, Mean, Probability, Quantity, below
from ab_pymc.inference.sampling import Sampling
from ab_pymc.infinite.classes import COSTLY_BLOCK
from ab_pymc.infinite.refits import Refitter
from ab_pymc.parallel import results_of
from ab_pymc.progress import progress

_LEVELS = (0.05, 0.25, 0.5, 0.75, 0.95)
_MOST_PARAMETERS = 8
_MOST_THRESHOLDS = 200
_MOST_FITS, _MOST_COSTLY_FITS = 4000, 1000
_FRESH = "fresh fits"


def fresh_fits(
    refitter: Refitter, problem: Problem, sampling: Sampling, n_jobs: int | None
) -> tuple[Floats, Floats]:
    """The best members under new weights, and their predictions on a few rows."""
    from joblib import Parallel, delayed

    is_constant = refitter.given.X is None and refitter.kind == "pinball"
    is_cheap = is_constant or refitter.kind in ("squared", "zero-one")
    total, raw = (
        min(sampling.total, _MOST_FITS if is_cheap else _MOST_COSTLY_FITS),
        RawWeights(problem),
    )
    tasks = (
        delayed(refitter.fit)(
            raw.draw(sampling.rng(first), min(COSTLY_BLOCK, total - first)),
            sampling.rng("fit", first),
        )
        for first in range(0, total, COSTLY_BLOCK)
    )
    found = []
    with progress(
        f"Checking by {total:,} fresh fits", total, sampling.progressbar, delay=2
    ) as report:
        for some in results_of(tasks, Parallel, 1 if is_cheap else n_jobs):
            found += some
            report(len(found))
    if not found:
        raise InputError("Every fresh fit failed, so the draws cannot be checked. Ask for more.")
    theta, predicted = zip(*found, strict=True)
    return np.array(theta), np.array(predicted)


def of_the_draws(
    refitter: Refitter, problem: Problem, fresh: Floats, names: pd.Index, sampling: Sampling
) -> Iterator[Quantity]:
    """What the draws, as chains by draws by parameters, must agree with."""
    # The cuts come from a part of the fresh fits that is then set aside, so they favour neither.
    apart = max(len(fresh) // 5, 1)
    aside, fresh = fresh[:apart], fresh[apart:] if len(fresh) > 1 else fresh
    cuts = np.quantile(aside, _LEVELS, axis=0, method="nearest")
    # Two solvers agree only so far, and each cut must lie clear of a value that many draws share.
    slack = 0.01 * (cuts[3] - cuts[1]) + 1e-7 * np.ptp(cuts, axis=0) + refitter.rounding
    slack += 1e-12 * np.abs(cuts).max(axis=0) + 1e-300
    cuts += 2 * slack
    for j in np.unique(np.linspace(0, len(names) - 1, _MOST_PARAMETERS).astype(int)):
        for level, cut in zip(_LEVELS, cuts[:, j], strict=True):
            yield Probability(
                "quantile",
                f"{level:.0%} of {names[j]}",
                below(cut, (..., j)),
                (fresh[:, j] < cut - slack[j]).mean(),
                upper=(fresh[:, j] < cut + slack[j]).mean(),
                sample_size=len(fresh),
                source=_FRESH,
            )
    if refitter.kind == "zero-one":
        yield from _thresholds(refitter, problem, sampling)
    elif len(names) == 1 and refitter.kind in ("squared", "logistic", "pinball"):
        yield from _exact_laws(refitter, problem, cuts[:, 0])


def of_the_summary(
    summary: pd.DataFrame, draws: Floats, widening: tuple[int, float] | None
) -> Iterator[Quantity]:
    """The printed numbers, against the draws: in each column, the one that is furthest off."""
    from scipy import stats

    tail = stats.norm.sf(widening[1] * stats.t.isf(0.025, widening[0])) if widening else 0.025
    tail = max(tail, 0.001)
    ends = np.percentile(draws, [100 * tail, 100 - 100 * tail], axis=0)
    expected = np.column_stack([np.mean(draws, axis=0), np.std(draws, axis=0), *ends])
    shown = summary[["mean", "sd", "lower", "upper"]]
    sizes = np.abs(expected).max(axis=1)
    for column, values in zip(shown, expected.T, strict=True):
        worst = np.argmax(np.abs(shown[column].to_numpy() - values) / (sizes + 1e-300))
        name, number = f"{column} of {shown.index[worst]}", shown[column].iloc[worst]
        yield recomputed("summary", name, number, values[worst], 1e-9 * sizes[worst])


def of_the_text(rows: Sequence[Sequence[str]], summary: pd.DataFrame) -> Quantity:
    """The printed table, read back. Its digits reach a tenth of each deviation."""
    wrong = 0
    for (name, mean, sd, ends), (label, row) in zip(rows, summary.iterrows(), strict=False):
        read = [float(text) for text in (mean, sd, *ends.split(" to "))]
        right = row[["mean", "sd", "lower", "upper"]].to_numpy(float)
        wrong += name != str(label) or not np.allclose(read, right, 1e-5, row["sd"] / 10)
    return recomputed("summary", "rows that are misprinted", wrong, 0)


def of_the_predictions(
    result: Any, refitter: Refitter, fresh: Floats, draws: float
) -> Iterator[Mean]:
    """The result's ``predict`` on a few rows, which rests on so many effective ``draws``."""
    rows, X = refitter.rows, refitter.given.X
    if X is None:
        X, rows, fresh = None, rows[:1], fresh[:, :1]
    else:
        X = X.iloc[rows] if isinstance(X, pd.DataFrame | pd.Series) else np.asarray(X)[rows]
    if (means := result.predict(X)).ndim == 2:  # of several classes, the last
        means = means[:, -1]
        deviations = np.sqrt(np.abs(means * (1 - means)))
    else:
        deviations = result.band(X)["sd"]

    def one(mean: float, sd: float, own: Floats, row: int) -> Mean:
        found, sd = Estimate(mean, draws, sd), max(sd, own.std())
        slack = 0.01 * sd + 1e-9 * np.abs(fresh).max()
        errors = {"sd": sd, "error": sd / np.sqrt(len(own)), "tolerance": slack}
        return Mean(
            "prediction", f"row {row + 1}", lambda _: found, own.mean(), source=_FRESH, **errors
        )

    return map(one, means, deviations, fresh.T, rows)


def _with_columns(problem: Problem, columns: Floats) -> Problem:
    names = tuple(map(str, range(columns.shape[1])))
    return replace(problem, table=problem.table._part(values=columns, names=names))


def _exact_laws(refitter: Refitter, problem: Problem, cuts: Floats) -> Iterator[Quantity]:
    if problem.table.strata is not None:
        return
    x, y = refitter.x[:, 0], refitter.y
    is_plain_constant = refitter.given.X is None and problem.table.groups is None
    if is_plain_constant and refitter.kind == "squared":
        mean, variance = y.mean(), y.var() / (problem.ess_ratio * len(y) + 1)
        rounding, sd = 1e-12 * np.abs(y).max(), np.sqrt(variance)
        yield Mean("mean", "constant", lambda theta: theta[..., 0], mean, sd=sd, tolerance=rounding)
        fourth = DirichletReference(_with_columns(problem, np.column_stack([y, y]))).fourth_moment(
            0, 0
        )
        yield Mean(
            "variance",
            "constant",
            lambda theta: (theta[..., 0] - mean) ** 2,
            variance,
            sd=np.sqrt(max(fourth - variance**2, 0)),
            tolerance=rounding**2,
        )
    for cut in np.unique(cuts):
        law = partial(Probability, "below", f"{cut:.4g}", below(cut, (..., 0)))
        if refitter.kind == "pinball":
            slopes = (y < x * cut) - refitter.level
            if is_plain_constant and problem.ess_ratio == 1:
                lower = int((y < cut).sum())
                exact = special.bdtr(lower - 1, len(y) - 1, refitter.level) if lower else 0.0
                yield law(exact, source="binomial law")
                continue
        else:
            slopes = refitter.predicted(np.array([cut])) - y
        # The best is below the cut exactly when the weighted loss is rising there.
        pair = _with_columns(problem, np.column_stack([np.zeros(len(y)), slopes * x]))
        yield law(DirichletReference(pair).pair(0, 1).first, source="pair integral")


def _thresholds(refitter: Refitter, problem: Problem, sampling: Sampling) -> Iterator[Probability]:
    """They fall into finitely many kinds, so ``compare`` gives the very same answer."""

    def losses(members: Floats) -> Floats:
        return 1.0 * ((refitter.x > members) != refitter.y[:, None])

    values = np.unique(refitter.x)
    members = np.append(values[0] - 1 - abs(values[0]), values)
    if len(members) > _MOST_THRESHOLDS:  # those that could win, and the draws' own
        errors = np.concatenate([losses(x).sum(axis=0) for x in np.array_split(members, 50)])
        near = np.argsort(errors, kind="stable")[: 5 * _MOST_THRESHOLDS]
        members = members[np.union1d(near, np.searchsorted(values, refitter.draws))]
    among = _with_columns(problem, losses(members))
    chances = run_of(compare_problem(among, sampling.branch("grid"), "direct")).prob_best.cumsum()
    # A threshold is of a member's kind up to and including the next member.
    ends = np.nextafter(np.append(members[1:], np.inf), np.inf)
    for place in np.unique(np.searchsorted(chances, _LEVELS)):
        yield Probability(
            "below",
            f"{members[place]:.4g}",
            below(ends[place], (..., 0)),
            min(chances[place], 1),
            sample_size=sampling.total,
            source="compare",
        )
